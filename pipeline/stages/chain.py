"""The one place that lines the stages up, and so wires Red to Blue."""

from collections.abc import Iterable
from typing import Any

import msgspec

from pipeline.fdr.vessels import vessel_keys
from pipeline.stages.alerts import AlertCounts, Alerts, UnattackedAlerts
from pipeline.stages.blue import Blue, Shadow, Unattacked
from pipeline.stages.floor import Floor
from pipeline.stages.health import Health
from pipeline.stages.injector import Injector
from pipeline.stages.plan import Plan
from pipeline.stages.sightings import Sightings
from pipeline.stages.stage import Flow, Journaled, Stage, Status
from producers.observation.columns import text_buffers

FIRST_RUN = 1


def legs(plan: Plan, partition: int, *, watched: bool = True) -> dict[str, dict[str, Stage]]:
    """A partition's stages in order, by the agent that runs them. Checkpoints hold their names.

    Unless `watched`, only the stages that a simulation's counts need are there.
    """
    red: dict[str, Stage] = {"floor": Floor(plan, partition)}
    blue: dict[str, Stage] = {"blue": Blue(plan.tester())}
    if watched:
        blue |= {f"shadow {name}": Shadow(plan.shadow(name), name) for name in plan.shadows}
        blue["alerts"] = Alerts(plan)
        blue["health"] = Health(plan)
        if plan.alerts and plan.partitions > 1:
            blue["sightings"] = Sightings(plan)
    elif plan.alerts:
        blue["alerts"] = AlertCounts(plan)
    if not plan.attack:
        return {"tester": red | blue}
    if watched:
        red["unattacked"] = Unattacked(plan.tester())
    if watched or plan.alerts:
        red["unattacked alerts"] = UnattackedAlerts(plan)
    red["injector"] = Injector(plan, partition)
    return {"red": red, "tester": blue}


class Frame(msgspec.Struct):
    """The stages' state after a batch: whole, or as an entry to redo after the frames before."""

    states: dict[str, Any] = {}
    entries: dict[str, Any] = {}


class Chain:
    """One agent's leg or, with no `leg` given, all of them."""

    def __init__(
        self,
        plan: Plan,
        partition: int,
        leg: str | None = None,
        run: int = FIRST_RUN,
        *,
        watched: bool = True,
    ) -> None:
        self.stages = {
            name: stage
            for agent, stages in legs(plan, partition, watched=watched).items()
            for name, stage in stages.items()
            if leg in (None, agent)
        }
        self._place = {"partition": partition, "run": run}

    def process(self, flow: Flow) -> Flow:
        """Stages find the columns `partition`, `run` and `vessel`: its id's key, or 0."""
        batch = flow.batch
        vessel = batch.vessel if "vessel" in batch else vessel_keys(*text_buffers(batch.vessel_id))
        flow = flow.add(vessel=vessel, **self._place)
        for stage in self.stages.values():
            flow = stage.process(flow)
        return flow

    def status(self) -> Status:
        status = Status()
        for stage in self.stages.values():
            stage.report(status)
        return status

    def save(self, *, whole: bool) -> Frame:
        frame = Frame()
        for name, stage in self.stages.items():
            if not whole and hasattr(stage, "entry"):
                frame.entries[name] = stage.entry()
            else:
                frame.states[name] = stage.save()
        return frame

    def restore(self, frames: Iterable[Frame]) -> None:
        """A stage that the frames lack starts fresh, so shadows may come and go."""
        newest: dict[str, Any] = {}
        for frame in frames:
            newest |= frame.states
            for name, entry in frame.entries.items():
                if isinstance(stage := self.stages.get(name), Journaled):
                    if name in newest:
                        stage.restore(newest.pop(name))
                    stage.redo(entry)
        for name in newest.keys() & self.stages.keys():
            self.stages[name].restore(newest[name])
