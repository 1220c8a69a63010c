"""`bluewatch`, rigged so that a fault can be aimed at its worst moments.

SIGUSR1   kill -9 itself when decisions are next written but not committed
SIGUSR2   SIGSTOP itself at that same moment
RIG=die-recovering   kill -9 itself between fencing the last owner and reading the checkpoint
RIG=forget-state     break recovery: keep the checkpoint's offset and drop its state
RIG=drop-batch       fail one batch of decisions, which aiokafka alone would commit without
"""

import asyncio
import os
import signal

from aiokafka import AIOKafkaProducer
from aiokafka.errors import LeaderNotAvailableError
from msgspec.structs import replace

from bluewatch.cli.main import main
from pipeline.checkpoints.journal import Stored
from pipeline.checkpoints.recovery import Inspector

RIG = os.environ.get("RIG")
armed = []
commit = AIOKafkaProducer.commit_transaction
send_batch = AIOKafkaProducer.send_batch
resume = Inspector.resume


async def rigged_commit(producer):
    if armed and any(
        tp.topic.endswith(".decisions") for tp in producer._txn_manager.txn_partitions
    ):
        os.kill(os.getpid(), armed.pop())
    await commit(producer)


async def rigged_resume(*arguments, fenced):
    if RIG == "die-recovering" and fenced:
        os.kill(os.getpid(), signal.SIGKILL)
    found = await resume(*arguments, fenced=fenced)
    if RIG == "forget-state":
        return {partition: replace(found[partition], state=Stored()) for partition in found}
    return found


async def dropping_send_batch(producer, batch, topic, *, partition):
    if not topic.endswith(".decisions"):
        return await send_batch(producer, batch, topic, partition=partition)
    AIOKafkaProducer.send_batch = send_batch
    failed = asyncio.Future()
    asyncio.get_running_loop().call_later(0.2, failed.set_exception, LeaderNotAvailableError())
    return failed


if __name__ == "__main__":
    signal.signal(signal.SIGUSR1, lambda *_: armed.append(signal.SIGKILL))
    signal.signal(signal.SIGUSR2, lambda *_: armed.append(signal.SIGSTOP))
    AIOKafkaProducer.commit_transaction = rigged_commit
    Inspector.resume = rigged_resume
    if RIG == "drop-batch":
        AIOKafkaProducer.send_batch = dropping_send_batch
    main(prog_name="bluewatch")
