"""The consumer that the manual points to, against the real broker."""

import asyncio
import json
import subprocess
import sys

from aiokafka import AIOKafkaProducer

from pipeline.stages.plan import Plan
from tests.kafka_support import send
from tests.streaming.helpers import create_topic, work_until
from tests.support import ROOT, eventually


async def abort_an_alert(deployment):
    options = deployment.connection.client_options()
    async with AIOKafkaProducer(**options, transactional_id=deployment.prefix) as producer:
        await producer.begin_transaction()
        alert = json.dumps({"vessel_id": "aborted", "late": False}).encode()
        await producer.send_and_wait(deployment.topic("alerts"), alert)
        await producer.abort_transaction()


def test_the_consumer_prints_old_and_new_alerts_and_no_aborted_one(deployment, tmp_path):
    create_topic(deployment, "observations")
    jump = {"p_value": 1e-9, "vessel_id": "219000606", "reason": "jumped 50 km"}
    send(deployment, [jump, jump, {"p_value": 0.4, "vessel_id": "219000607"}])
    work_until(deployment, Plan(), 3)
    asyncio.run(abort_an_alert(deployment))

    printed = tmp_path / "printed"
    example = [sys.executable, ROOT / "examples" / "consumer.py"]
    arguments = [deployment.connection.broker, deployment.topic("alerts")]
    with printed.open("w") as out, subprocess.Popen([*example, *arguments], stdout=out) as consumer:
        try:
            eventually(printed.read_text)
            send(deployment, [{"p_value": 1e-9, "vessel_id": "219000608"}])
            work_until(deployment, Plan(), 4)
            eventually(lambda: "219000608" in printed.read_text())
            assert consumer.poll() is None
        finally:
            consumer.terminate()
    assert printed.read_text().splitlines() == [
        "219000606 flagged at once: jumped 50 km",
        "219000608 flagged at once: no reason given",
    ]
