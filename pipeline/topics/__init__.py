"""What is on Kafka: the topics' names and settings, their records, and writing and reading them."""
