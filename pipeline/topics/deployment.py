"""The names that one deployment owns on a cluster."""

from dataclasses import dataclass
from enum import StrEnum

from pipeline.kafka.connection import Connection


class Topic(StrEnum):
    OBSERVATIONS = "observations"
    DELIVERED = "delivered"
    CORRUPTIONS = "corruptions"
    DECISIONS = "decisions"
    DISCOVERIES = "discoveries"
    ALERTS = "alerts"
    WATCHLIST = "watchlist"
    METRICS = "metrics"
    DEAD_LETTERS = "dead-letters"
    CHECKPOINTS = "checkpoints"
    RED_CHECKPOINTS = "red-checkpoints"


@dataclass(frozen=True)
class Deployment:
    connection: Connection
    prefix: str = "bluewatch"

    def topic(self, topic: Topic) -> str:
        return f"{self.prefix}.{topic}"

    def group(self, stage: str) -> str:
        return f"{self.prefix}.{stage}"

    def transactional_id(self, stage: str, partition: int) -> str:
        """The same for every owner of the partition, so that each fences the one before."""
        return f"{self.prefix}.{stage}.{partition}"
