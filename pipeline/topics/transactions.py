"""The one writer of a stage's partition."""

import asyncio
from collections.abc import Iterable, Mapping

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from pipeline.kafka.clients import DENIED, describe
from pipeline.kafka.connection import REQUEST_SECONDS
from pipeline.kafka.fastpath import TransactionalProducer, pack
from pipeline.kafka.outbox import Outbox
from pipeline.topics.deployment import Deployment, Topic
from pipeline.topics.roles import Role


class TransactionError(KafkaError):  # type: ignore[misc]
    """The transaction may or may not have committed. Only the checkpoint can tell."""


class Writer:
    def __init__(
        self, deployment: Deployment, role: Role, partition: int, batch_bytes: int
    ) -> None:
        self._deployment = deployment
        self._group = deployment.group(role.name)
        self._checkpoints = deployment.topic(role.checkpoints)
        self.producer = TransactionalProducer(
            transactional_id=deployment.transactional_id(role.name, partition),
            transaction_timeout_ms=2 * REQUEST_SECONDS * 1000,
            max_batch_size=batch_bytes,
            **deployment.connection.client_options(),
        )

    async def fence(self) -> None:
        """Become the writer: the last one's open transaction is aborted, and it can start none."""
        async with asyncio.timeout(REQUEST_SECONDS):
            await self.producer.start()
            # A producer that knows no topic keeps fetching the metadata of all of them.
            await self.producer.client.add_topic(self._checkpoints)

    async def commit(
        self,
        outputs: Iterable[tuple[Topic, int, Iterable[Outbox]]],
        offsets: Mapping[TopicPartition, int],
    ) -> None:
        """Write all of it or none. After an error this writer must be closed, never used again."""
        producer, queues = self.producer, list(outputs)
        try:
            async with asyncio.timeout(REQUEST_SECONDS):
                await producer.begin_transaction()
                # Await every send: aiokafka would commit even after a batch has failed.
                await asyncio.gather(*(self._send(*queue) for queue in queues))
                # Not at the same time, or the broker would turn the records away for a retry.
                if offsets:
                    await producer.send_offsets_to_transaction(offsets, self._group)
                await producer.commit_transaction()
        except DENIED:
            raise
        except Exception as error:  # a fenced producer also fails by assertion
            topics = ", ".join(self._deployment.topic(topic) for topic, _, _ in queues)
            raise TransactionError(f"writing to {topics}: {describe(error)}") from None

    async def _send(self, topic: Topic, partition: int, boxes: Iterable[Outbox]) -> None:
        name = self._deployment.topic(topic)
        for batch in (batch for box in boxes for batch in pack(self.producer, box)):
            await (await self.producer.send_batch(batch, name, partition=partition))
            batch.release()
