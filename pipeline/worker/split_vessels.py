"""Noticing a vessel whose reports arrive on several partitions, where each can flag it.

Every partition offers a sample of its vessels (`Sightings`), and each worker looks for those in
the tables of its own partitions. Other workers' samples come from their checkpoints.
"""

import asyncio
import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
from aiokafka.errors import KafkaError

from pipeline.checkpoints.format import FORMAT
from pipeline.kafka.log import open_log
from pipeline.stages.alerts import Alerts
from pipeline.stages.stage import Sighting
from pipeline.worker.supervisor import Supervisor
from producers.base.errors import BluewatchError

log = logging.getLogger(__name__)

LOOK_SECONDS = 3
ALARM_SECONDS = 900
"""How long a vessel counts after it was last seen to be split."""
REMEDY = "Have every feed use vessel_id as the key, and the same partitioner."
_LOGGED = 5


class SplitVessels:
    def __init__(self, tester: Supervisor) -> None:
        self._tester = tester
        self._found: set[Sighting] = set()
        self._noticed: dict[int, float] = {}

    def __len__(self) -> int:
        return len(self._noticed)

    async def run(self) -> None:
        job = self._tester.job
        topic = job.deployment.topic(job.role.checkpoints)
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            samples = {p: owner.status.sightings for p, owner in self._tester.owners.items()}
            if samples and (others := set(range(job.plan.partitions)) - set(samples)):
                # The agents report these troubles, and the next look may succeed.
                with suppress(KafkaError, OSError, BluewatchError):
                    async with open_log(job.deployment.connection) as reader:
                        for p, record in (await reader.last(topic, others)).items():
                            samples[p] = FORMAT.open(record.value or b"").sightings
            self._look(samples)

    def _look(self, samples: Mapping[int, Sequence[Sighting]]) -> None:
        seen = [(partition, each) for partition in samples for each in samples[partition]]
        keys = np.array([each.key for _, each in seen], np.uint64)
        found: dict[Sighting, list[int]] = {}
        for here, owner in self._tester.owners.items():
            stage = owner.chain.stages["alerts"]
            assert isinstance(stage, Alerts)
            for row in np.flatnonzero(stage.alerter.knows(keys)).tolist():
                there, sighting = seen[row]
                if there != here:
                    found[sighting] = sorted((here, there))
        now = time.monotonic()
        recent = {key: at for key, at in self._noticed.items() if at > now - ALARM_SECONDS}
        again = {each.key: each for each in found.keys() - self._found}
        if new := [again[key] for key in again.keys() - recent.keys()]:
            vessels = {each.vessel_id: found[each] for each in new[:_LOGGED]}
            fields = {"count": len(new), "partitions_by_vessel": vessels, "remedy": REMEDY}
            log.warning("a vessel's reports arrive on several partitions", extra=fields)
        self._found, self._noticed = set(found), recent | dict.fromkeys(again, now)
