"""What a run came to: for `--json`, for the terminal and for the report."""

from dataclasses import asdict
from typing import Any

from pipeline.replay.engine import Engine, Outcome
from pipeline.replay.vessels import MAX_VESSELS, VesselTally
from pipeline.stages.plan import Plan
from pipeline.stages.tally import Reading, count, merge
from producers.observation.batch import Batch, InvalidRow

INVALID_LISTED = 100
NEEDS_TRUTH = ("single", "informed", "forge")


class Summary:
    def __init__(self, plan: Plan, engine: Engine) -> None:
        self.plan = plan
        self.vessels = VesselTally()
        self._engine = engine
        self._tester = plan.tester()
        self._invalid = 0
        self._invalid_rows: list[InvalidRow] = []
        self._omitted: dict[str, InvalidRow] = {}
        self._miscalibrated = 0

    def decide(self, batch: Batch) -> Outcome:
        """Run the batch through the engine, and count it."""
        outcome = self._engine.decide(batch)
        self.vessels.add(outcome.records)
        self._invalid += len(batch.invalid)
        self._invalid_rows += batch.invalid[: INVALID_LISTED - len(self._invalid_rows)]
        self._omitted = {**batch.omitted, **self._omitted}
        self._miscalibrated += count(outcome.records.miscalibrated)
        return outcome

    @property
    def guarantee(self) -> str:
        return self._tester.guarantee.describe(self.plan.attack)

    def main(self) -> Reading:
        return merge(self._all("blue"))

    def shadows(self) -> dict[str, Reading]:
        return {name: merge(s[name] for s in self._all("shadows")) for name in self.plan.shadows}

    def unattacked(self) -> Reading | None:
        return merge(self._all("unattacked")) if self.plan.attack else None

    def starved_floor(self) -> float | None:
        return max(self._all("starved_floor"), default=None)

    def _all(self, part: str) -> list[Any]:
        """One part of each status that has it."""
        return [found for status in self._engine.statuses() if (found := getattr(status, part))]

    def warnings(self) -> list[str]:
        warnings = [row.as_omission() for row in self._omitted.values()]
        if floor := self.starved_floor():
            warnings.append(
                f"Starved: p-values pile up at {floor:g}, above the level, so they cannot be "
                "discovered. If that is the classifier's smallest p-value, "
                f"set --p-floor {floor:g}."
            )
        if self._miscalibrated:
            symptoms = iter(self._all("symptom"))
            symptom = next(symptoms, "for a while, large p-values did not look like valid nulls")
            warnings.append(
                f"Miscalibrated: {symptom}. The guarantee may not hold for the "
                f"{self._miscalibrated:,} decisions that are marked."
            )
        horizon = self._tester.horizon
        if horizon and any(reading.tally.tests > horizon for reading in self._all("blue")):
            warnings.append(
                f"The feed outran the horizon: nothing is found after test {horizon:,}."
            )
        if self.plan.attack in NEEDS_TRUTH and not self.main().tally.labelled:
            warnings.append(f"Red did nothing: the {self.plan.attack} attack needs a truth column.")
        return warnings

    def result(self) -> dict[str, object]:
        """The object that `--json` prints."""
        main, unattacked = self.main(), self.unattacked()
        return {
            "procedure": self._tester.name,
            "guarantee": self.guarantee,
            "tests": main.tally.tests,
            "invalid": self._invalid,
            "stolen": main.tally.stolen,
            "altered": main.tally.altered,
            **_figures(main),
            "per_vessel": self.vessels.summary(),
            "unattacked": unattacked and _figures(unattacked),
            "shadows": {name: _figures(reading) for name, reading in self.shadows().items()},
            "miscalibrated": self._miscalibrated,
            "starved_floor": self.starved_floor(),
            "warnings": self.warnings(),
            "invalid_rows": [asdict(row) for row in self._invalid_rows],
        }

    def facts(self) -> list[tuple[str, str]]:
        """The same for people, as labelled lines."""
        plan, main = self.plan, self.main()
        split = f" over {plan.partitions} partitions" if plan.partitions > 1 else ""
        facts = [
            ("Procedure", f"{self._tester.name}{split}"),
            ("Guarantee", f"{self.guarantee} (per test, not per vessel)"),
            ("Tests", f"{main.tally.tests:,}"),
        ]
        if self._invalid:
            facts.append(("Invalid rows", f"{self._invalid:,}, not tested"))
        if plan.attack:
            struck = f"{main.tally.stolen:,} stolen, {main.tally.altered:,} altered"
            facts.append((f"Red ({plan.attack})", struck))
        facts.append(("Discoveries", _sentence(main)))
        facts.append(("Estimated FDP", f"{main.estimated_fdp:.4f}"))
        vessels = self.vessels.summary()
        if vessels["vessels"] is None:
            facts.append(("Vessels flagged", f"not counted: there are over {MAX_VESSELS:,}"))
        elif vessels["vessels"]:
            flagged = f"{vessels['flagged']:,} of {vessels['vessels']:,}"
            facts.append(("Vessels flagged", flagged + _rates(vessels["fdp"], vessels["power"])))
        if unattacked := self.unattacked():
            facts.append(("Without Red", _sentence(unattacked)))
        return facts + [(f"Shadow {name}", _sentence(r)) for name, r in self.shadows().items()]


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
