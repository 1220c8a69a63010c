"""`bluewatch`, with every commit held up for half a second, as by an overloaded broker."""

import asyncio

from aiokafka import AIOKafkaProducer

from bluewatch.cli.main import main

commit = AIOKafkaProducer.commit_transaction


async def slow_commit(producer):
    await asyncio.sleep(0.5)
    await commit(producer)


AIOKafkaProducer.commit_transaction = slow_commit
main()
