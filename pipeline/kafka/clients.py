"""Starting and closing aiokafka's clients without hanging, and naming their failures."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient

from pipeline.kafka.connection import Connection, UnreachableError
from producers.base.errors import BluewatchError

CLOSE_SECONDS = 2
DENIED = (
    errors.TopicAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.ClusterAuthorizationFailedError,
    errors.TransactionalIdAuthorizationFailed,
)

_closing: set[asyncio.Task[None]] = set()


async def close(*clients: Any) -> None:
    """A client cannot finish closing while its broker is down; it then does so by itself, later."""
    tasks = [asyncio.create_task(_close(client)) for client in clients]
    for task in tasks:
        _closing.add(task)
        task.add_done_callback(_closing.discard)
    if tasks:
        await asyncio.wait(tasks, timeout=CLOSE_SECONDS)


async def _close(client: Any) -> None:
    closing = client.close() if isinstance(client, AIOKafkaAdminClient) else client.stop()
    with suppress(Exception):  # it may fail with the error that already ended its work
        await closing


@asynccontextmanager
async def started(client: Any) -> AsyncIterator[Any]:
    try:
        await client.start()
        yield client
    finally:
        await close(client)


def describe(error: BaseException) -> str:
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    cause = f" ({error.__cause__!r})" if isinstance(error.__cause__, errors.KafkaError) else ""
    return f"{error}{cause}" or repr(error)


@contextmanager
def explained(connection: Connection) -> Iterator[None]:
    """Turn the client's exceptions into messages for the user."""
    try:
        yield
    except DENIED as error:
        raise BluewatchError(
            f"Kafka at {connection.broker} denied access: {error}. "
            "docs/operations.md lists the rights that bluewatch needs."
        ) from error
    except (errors.KafkaError, TimeoutError) as error:
        raise UnreachableError(f"Kafka at {connection.broker} failed: {describe(error)}") from error
