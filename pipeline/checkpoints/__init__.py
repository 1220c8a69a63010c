"""The stages' state on Kafka: its format, recovering it, and what an operator may do to it."""
