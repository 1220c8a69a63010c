"""What a run came to: for `--json`, for the terminal and for the report."""

from collections.abc import Mapping
from dataclasses import asdict
from itertools import chain
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np

from pipeline.fdr.health import LAYERS
from pipeline.replay.engine import Engine, Outcome
from pipeline.stages.advice import BlindRun, Review
from pipeline.stages.alerts import nearest
from pipeline.stages.outputs import ALERTS
from pipeline.stages.plan import Plan
from pipeline.stages.stage import NO_PROMISE, Status
from pipeline.stages.tally import Reading, VesselReading, merge
from producers.observation.batch import Batch, InvalidRow
from producers.observation.encoding import as_dicts

INVALID_LISTED = 100
STRONGEST = 5
NEEDS_TRUTH = ("single", "informed", "forge")


class Summary:
    def __init__(self, plan: Plan, engine: Engine) -> None:
        self.plan = plan
        self._engine = engine
        self._tester = plan.tester()
        self._invalid = 0
        self._invalid_rows: list[InvalidRow] = []
        self._omitted: dict[str, InvalidRow] = {}
        self.strongest: list[dict[str, Any]] = []
        """The few alerts with the smallest p-values."""
        self._statuses: list[Status] | None = None

    def decide(self, batch: Batch) -> Outcome:
        """Run the batch through the engine, and count it."""
        outcome = self._engine.decide(batch)
        self._statuses = None
        self._invalid += len(batch.invalid)
        self._invalid_rows += batch.invalid[: INVALID_LISTED - len(self._invalid_rows)]
        self._omitted = {**batch.omitted, **self._omitted}
        if outcome.alerts:
            best = outcome.alerts.take(
                np.argsort(outcome.alerts.p_value, kind="stable")[:STRONGEST]
            )
            rivals = self.strongest + as_dicts(best, ALERTS.added)
            self.strongest = sorted(rivals, key=itemgetter("p_value"))[:STRONGEST]
        return outcome

    @property
    def guarantee(self) -> str:
        return self.plan.guarantee(self.health().total("scaled") > 0)

    @property
    def alert_guarantee(self) -> str | None:
        return self.plan.alert_guarantee(self.health().total("scaled") > 0)

    def main(self) -> Reading:
        return merge(self._all("blue"))

    def shadows(self) -> dict[str, Reading]:
        return {name: merge(s[name] for s in self._all("shadows")) for name in self.plan.shadows}

    def unattacked(self) -> Reading | None:
        return merge(self._all("unattacked")) if self.plan.attack else None

    def alerts(self, part: str = "alerts") -> VesselReading | None:
        """None with alerts off, or for `unattacked_alerts` with no Red."""
        return sum(readings, VesselReading()) if (readings := self._all(part)) else None

    def watchlist(self) -> list[Mapping[str, Any]]:
        return nearest(self._all("watchlist"))

    def health(self) -> Review:
        return Review(chain(*self._all("sensors")))

    def _all(self, part: str) -> list[Any]:
        """One part of each status that has it."""
        self._statuses = self._statuses or self._engine.statuses()
        return [found for status in self._statuses if (found := getattr(status, part))]

    def warnings(self) -> list[str]:
        warnings = [row.as_omission() for row in self._omitted.values()]
        warnings += self.health().warnings()
        horizon = self._tester.horizon
        if horizon and any(reading.tally.tests > horizon for reading in self._all("blue")):
            warnings.append(
                f"The feed outran the horizon: nothing is found after test {horizon:,}."
            )
        if self.plan.attack in NEEDS_TRUTH and not self.main().tally.labelled:
            warnings.append(f"Red did nothing: the {self.plan.attack} attack needs a truth column.")
        if self._all("untimed"):
            warnings.append("--allowance is idle: the records have no time that can be read.")
        return warnings

    def result(self) -> dict[str, object]:
        """The object that `--json` prints."""
        main, unattacked = self.main(), self.unattacked()
        alerts, calm = self.alerts(), self.alerts("unattacked_alerts")
        health = self.health()
        blind = {layer: _blind(health.blind(layer)) for layer in LAYERS}
        return {
            "procedure": self._tester.name,
            "guarantee": self.guarantee,
            "tests": main.tally.tests,
            "invalid": self._invalid,
            "stolen": main.tally.stolen,
            "altered": main.tally.altered,
            **_figures(main),
            "per_vessel": alerts.figures() if alerts else dict.fromkeys(VesselReading().figures()),
            "alert_guarantee": self.alert_guarantee,
            "watchlist": self.watchlist(),
            "watchlist_note": NO_PROMISE,
            "unattacked": unattacked
            and {**_figures(unattacked), "per_vessel": calm and calm.figures()},
            "shadows": {name: _figures(reading) for name, reading in self.shadows().items()},
            "miscalibrated": health.total("marked"),
            "starved_floor": health.starved_floor(),
            "blind": blind if any(blind.values()) else None,
            "mostly_suspect": bool(health.mostly_suspect()),
            "above_ceiling": health.total("above_ceiling"),
            "sensors": health.counts(),
            "warnings": self.warnings(),
            "invalid_rows": [asdict(row) for row in self._invalid_rows],
        }

    def vessel_facts(self) -> list[tuple[str, str]]:
        """The same for people, as labelled lines: first those about vessels."""
        alerts = self.alerts()
        if not (alerts and alerts.vessels):
            return [("Alerts", "none: no record names a vessel" if alerts else "off")]
        late = f", {alerts.late:,} of them late" if alerts.late else ""
        flagged = f"{alerts.flagged:,} of {alerts.vessels:,} vessels flagged{late}"
        facts = [
            ("Alerts", flagged + _rates(alerts.fdp, alerts.power)),
            ("Promise", str(self.alert_guarantee)),
        ]
        if blind := self.health().blind("alerts"):
            odds = (
                f"at worst, the clearest suspect had a 1 in {blind.worst.one_in:,} chance a report"
            )
            facts.append(("Blind", f"{max(blind.share, 0.01):.0%} of the run; {odds}"))
        if calm := self.alerts("unattacked_alerts"):
            facts.append(("Alerts without Red", f"{calm.flagged:,}{_rates(calm.fdp, calm.power)}"))
        return facts

    def report_facts(self) -> list[tuple[str, str]]:
        """Then those about single reports."""
        plan, main = self.plan, self.main()
        split = f" over {plan.partitions} partitions" if plan.partitions > 1 else ""
        facts = [("Tests", f"{main.tally.tests:,}, by {self._tester.name}{split}")]
        if self._invalid:
            facts.append(("Invalid rows", f"{self._invalid:,}, not tested"))
        if plan.attack:
            struck = f"{main.tally.stolen:,} stolen, {main.tally.altered:,} altered"
            facts.append((f"Red ({plan.attack})", struck))
        facts += [
            ("Discoveries", _sentence(main)),
            ("Guarantee", f"{self.guarantee} (over reports)"),
            ("Budget spent", f"{main.estimated_fdp:.4f} for each discovery (not a measured FDP)"),
        ]
        if unattacked := self.unattacked():
            facts.append(("Without Red", _sentence(unattacked)))
        facts += [(f"Shadow {name}", _sentence(r)) for name, r in self.shadows().items()]
        for name, counts in self.health().counts().items():
            line = f"{counts['tests']:,} tests, {counts['discoveries']:,} discoveries"
            if marked := counts["miscalibrated"]:
                line += f", {marked:,} marked miscalibrated"
            facts.append((f"Sensor {name}" if name else "No sensor", line))
        return facts


def _blind(run: BlindRun | None) -> dict[str, object] | None:
    if run is None:
        return None
    when = {"sensors": run.sensors, "share": run.share, "at_the_end": run.at_the_end}
    return when | msgspec.structs.asdict(run.worst)


def _figures(reading: Reading) -> dict[str, float | None]:
    return {
        "discoveries": reading.tally.discoveries,
        "estimated_fdp": reading.estimated_fdp,
        "fdp": reading.tally.fdp,
        "power": reading.tally.power,
    }


def _sentence(reading: Reading) -> str:
    return f"{reading.tally.discoveries:,}{_rates(reading.tally.fdp, reading.tally.power)}"


def _rates(fdp: float | None, power: float | None) -> str:
    return "" if fdp is None else f" (FDP {fdp:.4f}, power {power:.4f})"
