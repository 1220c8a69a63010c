"""What a stage is.

A stage serves one partition. It is a deterministic function of its state and its input, however
that input is cut into batches, and knows nothing of Kafka, clocks or files. So a replay, a
simulation, a worker and a worker that has just recovered all make the same decisions.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import msgspec

from pipeline.fdr.health import Sensor
from pipeline.stages.outputs import Output
from pipeline.stages.tally import Reading, Tally, VesselReading
from producers.observation.batch import Batch

NO_PROMISE = (
    "These vessels came nearest to an alert. The list promises nothing: all may be innocent."
)


class Flow(NamedTuple):
    """A batch on its way down the chain."""

    batch: Batch
    """The records that go on, with the columns that stages have added."""
    unseen: Tally = Tally()
    """What no procedure gets to see: invalid records, and Red's strikes."""
    outputs: Mapping[Output, Batch] = {}
    """What stages have set aside for topics of their own."""

    def add(self, **columns: Any) -> "Flow":
        return Flow(self.batch.add(**columns), self.unseen, self.outputs)

    def emit(self, output: Output, batch: Batch) -> "Flow":
        return Flow(self.batch, self.unseen, {**self.outputs, output: batch})


class Sighting(NamedTuple):
    key: int
    vessel_id: str
    test: int
    """The index of its latest test."""


class Status(msgspec.Struct):
    """How a partition stands. Each stage fills in its part."""

    blue: Reading | None = None
    shadows: dict[str, Reading] = {}
    unattacked: Reading | None = None
    """How Blue would stand on the same feed with no Red."""
    sensors: Sequence[Sensor] = ()
    """The feed's health. Records that name no sensor count as one."""
    alerts: VesselReading | None = None
    unattacked_alerts: VesselReading | None = None
    alert_level: float | None = None
    """What a new vessel's first report would meet."""
    mean_weight: float = 0.0
    """What a record has cost the alerts, in first reports of a vessel."""
    watchlist: Sequence[Mapping[str, Any]] = ()
    """The unflagged vessels nearest to an alert, the nearest first."""
    untimed: bool = False
    """Whether the allowance is idle, for want of times in the records."""
    sightings: Sequence[Sighting] = ()
    """Vessels to look for on the other partitions, the likeliest last."""

    def figures(self) -> dict[str, int | float]:
        """What `state show` prints."""
        if not self.blue:
            return {}
        counts = {"tests": self.blue.tally.tests, "discoveries": self.blue.tally.discoveries}
        counts |= {"alerts": self.alerts.flagged} if self.alerts else {}
        return {**counts, "level": self.blue.level, "wealth": self.blue.wealth}


class Stage(Protocol):
    def process(self, flow: Flow) -> Flow: ...

    def save(self) -> object:
        """All its state, as anything that msgspec encodes."""

    def restore(self, saved: Any) -> None:
        """Take back what `save` gave, as plain dicts, lists and bytes. Raises ValueError."""

    def report(self, status: Status) -> None: ...


@runtime_checkable
class Journaled(Stage, Protocol):
    """A stage whose state is too large to save with each batch, such as a table of vessels.

    It is saved now and then, and recovers by redoing the entries that it has written since.
    """

    def entry(self) -> object:
        """What the last `process` took in, as far as the state depends on it. Asked once."""

    def redo(self, entry: Any) -> None: ...
