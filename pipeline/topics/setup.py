"""Creating a deployment's topics with safe settings, and checking the ones that exist."""

import logging
from collections.abc import Iterable, Mapping

from pipeline.kafka.admin import Admin
from pipeline.topics.deployment import Deployment, Topic
from pipeline.topics.refusal import RefusedError

log = logging.getLogger(__name__)

MAX_BATCH_BYTES = 1_000_000
MIN_MESSAGE_BYTES = 256 << 10
"""Room for the largest decision, dead letter or piece of a checkpoint."""
CHECKPOINTS = (Topic.CHECKPOINTS, Topic.RED_CHECKPOINTS)

_COMPACTED = {
    "cleanup.policy": "compact",
    "segment.bytes": str(32 << 20),
    "max.message.bytes": str(8 << 20),
}
# Retention goes by timestamp, so a sensor's old or wrong clock must not set it.
_STREAM = {
    "cleanup.policy": "delete",
    "message.timestamp.type": "LogAppendTime",
    "max.message.bytes": "1048588",
}
_CONFIGS = {
    **dict.fromkeys((*CHECKPOINTS, Topic.WATCHLIST), _COMPACTED),
    # A vessel is flagged once, so its alert must outlive the feed's retention.
    Topic.ALERTS: _STREAM | {"retention.ms": "-1", "retention.bytes": "-1"},
}


async def create_missing(
    admin: Admin, deployment: Deployment, topics: Iterable[Topic], partitions: int
) -> None:
    configs = {deployment.topic(t): _CONFIGS.get(t, _STREAM) for t in topics}
    existing = await admin.topics(configs)
    await admin.create({n: c for n, c in configs.items() if n not in existing}, partitions)


async def feed_partitions(admin: Admin, deployment: Deployment) -> int | None:
    """How many partitions the observations topic has, if it exists."""
    name = deployment.topic(Topic.OBSERVATIONS)
    info = (await admin.topics([name])).get(name)
    return info.partitions if info else None


async def provide(admin: Admin, deployment: Deployment, partitions: int) -> None:
    """Make every topic exist, with a partition for each of the feed's."""
    await create_missing(admin, deployment, Topic, partitions)
    found = await admin.topics([deployment.topic(topic) for topic in Topic])
    await admin.grow([n for n, info in found.items() if info.partitions < partitions], partitions)


async def prepare(admin: Admin, deployment: Deployment, partitions: int) -> None:
    """Provide a worker's topics, or refuse if one that exists could lose records or state."""
    await create_missing(admin, deployment, [Topic.OBSERVATIONS], partitions)
    found = await feed_partitions(admin, deployment)
    if found is not None and found != partitions:
        raise RefusedError(wrong_partitions(deployment, found, partitions))
    await provide(admin, deployment, partitions)

    names = {deployment.topic(topic): topic for topic in Topic}
    problems = [
        f"{name} has {setting}={config[setting]}, {harm}. Set {setting}={remedy}."
        for name, config in (await admin.configs(names)).items()
        for setting, harm, remedy in _unsafe(names[name], config)
    ]
    if problems:
        raise RefusedError("\n".join([*problems, "Kafka's kafka-configs.sh changes a topic."]))
    replicas = await admin.replicas()
    for name, info in (await admin.topics(names)).items():
        if info.replicas < replicas:
            fields = {"topic": name, "replicas": info.replicas, "advised": replicas}
            log.warning("topic has too few replicas to survive a broker's loss", extra=fields)


async def batch_bytes(admin: Admin, names: Iterable[str]) -> int:
    """The largest batch that all of these topics take."""
    configs = (await admin.configs(list(names))).values()
    return min(MAX_BATCH_BYTES, *(int(config["max.message.bytes"]) for config in configs))


def wrong_partitions(deployment: Deployment, found: int, wanted: int) -> str:
    remedy = (
        f"To go up to {wanted}, run `bluewatch state reset --partitions {wanted}`."
        if wanted > found
        else "Kafka cannot take partitions away: for fewer, use a new --prefix."
    )
    return (
        f"--partitions is {wanted}, but {deployment.topic(Topic.OBSERVATIONS)} has {found}, and "
        f"the budget must be split over exactly those. Start with --partitions {found}. {remedy}"
    )


def _unsafe(topic: Topic, config: Mapping[str, str]) -> Iterable[tuple[str, str, object]]:
    policy = config["cleanup.policy"]
    if topic in CHECKPOINTS:
        if policy != "compact":
            yield "cleanup.policy", "so retention could delete the state", "compact"
        if config["unclean.leader.election.enable"] == "true":
            yield "unclean.leader.election.enable", "so committed state could be lost", "false"
    elif "compact" in policy and topic not in (Topic.METRICS, Topic.WATCHLIST):
        yield "cleanup.policy", "so all but a vessel's last record could vanish", "delete"
    if int(config["max.message.bytes"]) < MIN_MESSAGE_BYTES:
        yield "max.message.bytes", "too small for the largest record", MIN_MESSAGE_BYTES
