"""A real single-node Kafka for demos, tests and small sites."""
