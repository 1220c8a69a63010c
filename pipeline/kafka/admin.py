"""Topics and consumer groups. aiokafka's admin client returns error codes; this one raises."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TypeVar

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewPartitions, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from pipeline.kafka.clients import started
from pipeline.kafka.connection import REQUEST_SECONDS, Connection
from producers.base.errors import BluewatchError

T = TypeVar("T")

REPLICAS = 3


@dataclass(frozen=True)
class TopicInfo:
    partitions: int
    replicas: int
    led: bool
    """Whether every partition has a leader."""


class Admin:
    def __init__(self, client: AIOKafkaAdminClient) -> None:
        self._client = client

    async def topics(self, names: Collection[str]) -> dict[str, TopicInfo]:
        """Those of `names` that exist. Asking by name would create them on some clusters."""
        return {
            topic["topic"]: TopicInfo(
                partitions=len(topic["partitions"]),
                replicas=min(len(part["replicas"]) for part in topic["partitions"]),
                led=all(part["leader"] >= 0 for part in topic["partitions"]),
            )
            for topic in await self._client.describe_topics()
            if topic["topic"] in names and topic["partitions"]
        }

    async def replicas(self) -> int:
        """The replication that suits this cluster."""
        return min(REPLICAS, len((await self._client.describe_cluster())["brokers"]))

    async def configs(self, names: Collection[str]) -> dict[str, dict[str, str]]:
        return await _retried(lambda: self._configs(names))

    async def _configs(self, names: Collection[str]) -> dict[str, dict[str, str]]:
        resources = [ConfigResource(ConfigResourceType.TOPIC, name) for name in names]
        configs = {}
        for response in await self._client.describe_configs(resources):
            for code, message, _, name, entries in response.resources:
                _check(code, f"read the settings of topic {name}", message)
                configs[name] = {entry[0]: entry[1] for entry in entries}
        return configs

    async def create(self, configs: Mapping[str, Mapping[str, str]], partitions: int) -> None:
        """Create topics, unless someone else just has."""
        if not configs:
            return
        replicas = await self.replicas()
        durable = {
            "min.insync.replicas": str(max(1, replicas - 1)),
            "unclean.leader.election.enable": "false",
        }
        topics = [
            NewTopic(name, partitions, replicas, topic_configs={**durable, **config})
            for name, config in configs.items()
        ]
        for name, code, message in (await self._client.create_topics(topics)).topic_errors:
            if code != errors.TopicAlreadyExistsError.errno:
                _check(code, f"create topic {name}", message)
        await self._await_leaders(configs, 1)

    async def grow(self, names: Collection[str], partitions: int) -> None:
        if names:
            await self._client.create_partitions(dict.fromkeys(names, NewPartitions(partitions)))
            await self._await_leaders(names, partitions)

    async def delete(self, names: Collection[str]) -> None:
        response = await self._client.delete_topics(list(names))
        for name, code in response.topic_error_codes:
            if code != errors.UnknownTopicOrPartitionError.errno:
                _check(code, f"delete topic {name}", None)

    async def members(self, group: str) -> int:
        return await _retried(lambda: self._members(group))

    async def _members(self, group: str) -> int:
        (response,) = await self._client.describe_consumer_groups([group])
        code, _, _, _, _, members, *_ = response.groups[0]
        _check(code, f"describe group {group}", None)
        return len(members)

    async def group_offsets(self, group: str, topic: str) -> dict[int, int]:
        await self.members(group)  # a coordinator that is still loading would seem to have none
        offsets = await _retried(lambda: self._client.list_consumer_group_offsets(group))
        return {
            tp.partition: at.offset
            for tp, at in offsets.items()
            if tp.topic == topic and at.offset >= 0
        }

    async def _await_leaders(self, names: Collection[str], partitions: int) -> None:
        async with asyncio.timeout(REQUEST_SECONDS):
            while True:
                found = (await self.topics(names)).values()
                if sum(info.led and info.partitions >= partitions for info in found) == len(names):
                    return
                await asyncio.sleep(0.02)


@asynccontextmanager
async def open_admin(connection: Connection) -> AsyncIterator[Admin]:
    await connection.check()
    async with started(AIOKafkaAdminClient(**connection.client_options())) as client:
        yield Admin(client)


async def _retried(call: Callable[[], Awaitable[T]]) -> T:
    """A new topic takes a moment to reach each broker, and a new cluster to get a coordinator."""
    async with asyncio.timeout(REQUEST_SECONDS):
        while True:
            try:
                return await call()
            except errors.KafkaError as error:
                if not error.retriable:
                    raise
            await asyncio.sleep(0.1)


def _check(code: int, action: str, message: str | None) -> None:
    if code:
        error = errors.for_code(code)(message or action)
        if error.retriable:
            raise error
        raise BluewatchError(f"Kafka would not {action}: {error}")
