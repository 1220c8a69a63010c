"""Print each alert as it is raised, with a plain Kafka client. Ctrl-C stops it.

python examples/consumer.py 127.0.0.1:9092 bluewatch.alerts
"""

import asyncio
import json
import sys
from contextlib import suppress

from aiokafka import AIOKafkaConsumer


async def main(broker: str, topic: str) -> None:
    # With no group_id, every run starts at the oldest alert.
    consumer = AIOKafkaConsumer(
        topic,
        bootstrap_servers=broker,
        isolation_level="read_committed",  # or alerts of aborted transactions show too
        auto_offset_reset="earliest",
    )
    async with consumer:
        async for record in consumer:
            alert = json.loads(record.value)
            when = "late" if alert["late"] else "at once"
            reason = alert.get("reason", "no reason given")
            print(f"{alert['vessel_id']} flagged {when}: {reason}", flush=True)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        asyncio.run(main(*sys.argv[1:]))
