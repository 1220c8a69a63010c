"""What each alarm means and what to do, in the same words for the summary and the worker's log."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pipeline.fdr.health import LAYERS, OTHERS, SYMPTOMS, UNNAMED, Blindness, Sensor, Sight

MUCH = 1 / 4
"""A run is told of a trouble that has ended, if it took this share of a sensor's records."""
FEWEST = 20
"""Records of which most must be suspect, for a run too short to raise the alarm."""
NAMED = 5
"""Sensors that one warning names."""


def troubles(sensor: Sensor) -> Iterator[tuple[str, str, dict[str, object]]]:
    """Those that stand now, each as an event for the log, its advice and its other fields."""
    if sensor.symptom:
        yield "feed is miscalibrated", _miscalibrated([sensor]), {"symptom": sensor.symptom}
    if sensor.mostly_suspect:
        yield "feed is mostly suspect", _mostly_suspect([sensor.name]), {}
    if sensor.starved:
        yield "feed is starved", _starved([sensor]), {"p_floor": sensor.starved.floor}
    for layer, sight in sensor.sights.items():
        if sight.now:
            yield f"{layer} are blind", _blind(layer, [sensor.name], sight.now), {}


def blind_now(sensors: Iterable[Sensor], layer: str) -> Blindness | None:
    sights = (sensor.sights.get(layer) for sensor in sensors)
    return _worst(sight.now for sight in sights if sight and sight.now)


def starved_floor(sensors: Iterable[Sensor]) -> float | None:
    return max((sensor.starved.floor for sensor in sensors if sensor.starved), default=None)


def _worst(spells: Iterable[Blindness]) -> Blindness | None:
    """With a cure for them all."""
    if len(found := list(spells)) < 2:
        return found[0] if found else None
    return Blindness(
        max(each.one_in for each in found),
        max(each.calibration_size for each in found),
        max((each.allowance for each in found if each.allowance), default=None),
    )


class BlindRun(NamedTuple):
    sensors: list[str]
    share: float
    """Of those sensors' records with a floor."""
    at_the_end: bool
    worst: Blindness


class Review:
    """A whole run's health, over all partitions."""

    def __init__(self, sensors: Iterable[Sensor]) -> None:
        self._all = sorted((s for s in sensors if s.tests), key=lambda sensor: sensor.name)
        self._by_name: dict[str, list[Sensor]] = {}
        for sensor in self._all:
            self._by_name.setdefault(sensor.name, []).append(sensor)

    def total(self, count: str, name: str | None = None) -> int:
        return sum(getattr(s, count) for s in (self._all if name is None else self._by_name[name]))

    def counts(self) -> dict[str, dict[str, int]]:
        """By sensor, unless no record names one."""
        shown = {"tests": "tests", "discoveries": "discoveries", "miscalibrated": "marked"}
        shown["above_ceiling"] = "above_ceiling"
        names = self._by_name if any(self._by_name) else ()
        return {name: {key: self.total(c, name) for key, c in shown.items()} for name in names}

    def starved_floor(self) -> float | None:
        return starved_floor(self._all)

    def mostly_suspect(self) -> list[str]:
        return [
            name
            for name, parts in self._by_name.items()
            if any(part.mostly_suspect for part in parts)
            or self.total("crowded", name) >= MUCH * (tests := self.total("tests", name))
            or 2 * self.total("small", name) > tests >= FEWEST
        ]

    def blind(self, layer: str) -> BlindRun | None:
        blind: dict[str, list[Sight]] = {}
        for name, parts in self._by_name.items():
            sights = [part.sights[layer] for part in parts if layer in part.sights]
            if any(sight.now for sight in sights) or _blind_share(sights) >= MUCH:
                blind[name] = sights
        sights = [sight for each in blind.values() for sight in each]
        worst = _worst(spell for s in sights for spell in (s.worst, s.now) if spell)
        ends = any(sight.now for sight in sights)
        return BlindRun(list(blind), _blind_share(sights), ends, worst) if worst else None

    def warnings(self) -> Iterator[str]:
        for layer in reversed(LAYERS):
            if run := self.blind(layer):
                when = f"for {max(run.share, 0.01):.0%} of the run"
                when += " and at its end" if run.at_the_end else ""
                yield _blind(layer, run.sensors, run.worst, f" {when}")
        if starved := [sensor for sensor in self._all if sensor.starved]:
            yield _starved(starved)
        faults: dict[tuple[str | None, float | None], list[Sensor]] = {}
        for parts in self._by_name.values():
            if marked := [part for part in parts if part.marked]:
                most = max(marked, key=lambda part: part.marked)
                faults.setdefault((most.last_symptom, most.cliff_at), []).extend([most, *marked])
        for sensors in faults.values():
            marks = sum(self.total("marked", name) for name in {sensor.name for sensor in sensors})
            yield _miscalibrated(sensors, f"{marks:,} ")
        if crowded := self.mostly_suspect():
            yield _mostly_suspect(crowded)
        if over := [sensor.name for sensor in self._all if sensor.above_ceiling]:
            yield (
                f"Above the ceiling{_of(over)}: {self.total('above_ceiling'):,} p-values exceed "
                "the ceiling that was declared, and were tested as 1. That is safe, but a ceiling "
                "costs power. Declare one only for a sensor that sends nothing above it."
            )


def _blind_share(sights: Sequence[Sight]) -> float:
    return sum(s.judged_blind for s in sights) / max(sum(s.judged for s in sights), 1)


def _of(sensors: Iterable[str]) -> str:
    """Nothing, where it is only the records that name no sensor."""
    names = list(dict.fromkeys(sensors))
    if names == [UNNAMED]:
        return ""
    words = {UNNAMED: "records that name no sensor", OTHERS: "sensors beyond the limit"}
    shown = [words.get(name, f'sensor "{name}"') for name in names[:NAMED]]
    more = f" and {len(names) - NAMED:,} more" if len(names) > NAMED else ""
    return f" ({', '.join(shown)}{more})"


def _blind(layer: str, sensors: Sequence[str], spell: Blindness, when: str = "") -> str:
    state = (
        f"is under the smallest p-value that the feed can send, so {'at worst ' * bool(when)}the "
        f"clearest suspect has a 1 in {spell.one_in:,} chance for each report."
    )
    calibrate = (
        f"calibrate on {spell.calibration_size:,} ordinary scores (fewer may do where suspects are "
        "common, and a longer silence needs more)"
    )
    if layer == "tests":
        return (
            f"Discoveries are out of reach{_of(sensors)}{when}: the level of single reports, "
            f"which is not that of alerts, {state} To reach it, {calibrate}."
        )
    allow = "give the records times and set --allowance"
    if spell.allowance:
        allow = f"set --allowance {spell.allowance:.10g} to accept that many false alerts a day"
    return (
        f"Blind{_of(sensors)}{when}: the level of alerts {state} No alert does not mean no "
        f"suspect. To cure it, {allow}, or {calibrate}."
    )


def _starved(sensors: Sequence[Sensor]) -> str:
    floor = starved_floor(sensors)
    then = _worst(sensor.starved.then for sensor in sensors if sensor.starved)
    assert then is not None
    remedy = f"set --p-floor {floor:g}"
    if any(sensor.name for sensor in sensors):
        remedy = f"have the sensor send it as p_floor, or {remedy} for all"
    odds = f"would still have only a 1 in {then.one_in:,} chance for each report"
    return (
        f"Starved{_of(sensor.name for sensor in sensors)}: p-values pile up at {floor:g}, above "
        f"the level, so suspects are being missed. If that is the classifier's smallest p-value, "
        f"{remedy}. That may not be enough: at this level the clearest suspect "
        f"{odds if then.one_in > 1 else 'could still be missed'}. Calibrating on "
        f"{then.calibration_size:,} ordinary scores or more would reach the level."
    )


def _miscalibrated(sensors: Sequence[Sensor], marks: str = "") -> str:
    first, remedy = sensors[0], ""
    if first.last_symptom == SYMPTOMS[0]:
        remedy = (
            " If only p-values up to some T are forwarded, declare that with --p-ceiling T or, for "
            "one sensor among others, the field p_ceiling."
        )
        if first.cliff_at:
            remedy += f" The largest that came suggests --p-ceiling {first.cliff_at:g}."
    return (
        f"Miscalibrated{_of(sensor.name for sensor in sensors)}: {first.last_symptom}. "
        f"The guarantee may not hold for the {marks}decisions that are marked.{remedy}"
    )


def _mostly_suspect(sensors: Sequence[str]) -> str:
    return (
        f"Mostly suspect{_of(sensors)}: most records were discovered or have p <= 0.05. That can "
        "be real, but more often class probabilities or scores were sent as p-values, the wrong "
        "tail was taken, or only small p-values are forwarded. Turn scores into p-values with "
        "--score-column and --calibration, and check --score-tail."
    )
