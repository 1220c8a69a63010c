"""Prints the tables in docs/evidence/ais.md: how honest and how strong the AIS classifier is.

python -m benchmarks.ais_power TABLE FOLDER [SEEDS]

TABLE is impossible, jumps, fit, detectors or rarity. FOLDER holds the files named in `FILES`.
"""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from benchmarks.power import heading, row
from pipeline.replay.engine import LocalEngine
from pipeline.stages.plan import Plan
from producers import calibration as ranking
from producers.ais import catalogue, clocks, reference
from producers.ais.calibrating import sampled
from producers.ais.calibration import Calibration
from producers.ais.classifier import Classifier
from producers.ais.exercises import Jumps
from producers.ais.files import read_fixes
from producers.ais.fixes import Fixes, join
from producers.ais.geometry import travel
from producers.ais.jumps import CEILING
from producers.ais.names import Names
from producers.ais.sorting import sorted_spans
from producers.ais.windows import Windowing, Windows, cut
from producers.base.arrays import ALTERNATIVE
from producers.observation.batch import Batch

FILES = {
    "coast A": "noaa_tracks_2020-06-30_calibration.csv.gz",
    "coast B": "noaa_tracks_2020-06-30_test.csv.gz",
    "Virginia": "noaa_tracks_virginia_2020-06-04_3_days.csv.gz",
    "New York": "noaa_nyharbor_2020-06-30_first_hour.csv.gz",
}
LEVELS = (0.001, 0.01, 0.05)
WINDOWING = Windowing()
NONE = Calibration(WINDOWING, {})
JUMPS = catalogue.detectors(["jumps"])


class Outcome(NamedTuple):
    """Of the alerts, over vessels, and then of `paced`, over reports."""

    power: float
    fdp: float
    fdp_aside: float
    """Without the vessels whose untouched tracks reach the ceiling."""
    flagged: int
    report_fdp: float


def outcome(batches: Iterable[Batch], seed: int, aside: Iterable[str] = ()) -> Outcome:
    engine, flagged, suspect = LocalEngine(Plan(seed=seed)), set(), set()
    false = found = 0
    for batch in batches:
        decided = engine.decide(batch)
        flagged.update(decided.alerts.vessel_id.to_pylist())
        suspect.update(batch.where(batch.truth == ALTERNATIVE).vessel_id.to_pylist())
        truth = decided.decisions.truth[decided.decisions.rejected]
        false, found = false + np.count_nonzero(truth != ALTERNATIVE), found + len(truth)
    kept = flagged - (set(aside) - suspect)
    fdps = (len(some - suspect) / max(len(some), 1) for some in (flagged, kept))
    power = len(flagged & suspect) / len(suspect) if suspect else np.nan
    return Outcome(power, *fdps, len(flagged), false / max(found, 1))


@cache
def _fixes(folder: str, *names: str) -> Fixes:
    paths = (str(Path(folder, FILES[name])) for name in names)
    return join([part for path in paths for part in read_fixes(path, None, Counter(), Names())])


def _cut(fixes: Fixes) -> list[Windows]:
    return list(cut(sorted_spans([fixes], WINDOWING), WINDOWING, Counter(), Counter()))


def _calibrated(groups: list[Windows], detectors: Sequence = JUMPS) -> Calibration:
    return Calibration(WINDOWING, sampled(groups, detectors, Counter()))


def _at_ceiling(groups: list[Windows]) -> list[str]:
    rate = JUMPS[0].start()
    return [str(vessel) for g in groups for vessel in g.vessel[rate(g).score >= CEILING]]


def _certain(fixes: Fixes) -> int:
    rate = JUMPS[0].start()
    return sum(int(rate(group).certain.sum()) for group in _cut(fixes))


def _mean(values: Iterable[float]) -> str:
    known = np.array([value for value in values if not np.isnan(value)])
    if not len(known):
        return ""
    error = known.std() / np.sqrt(len(known))
    return f"{known.mean():.3f} ({1000 * error:.0f})".removeprefix("0")


def _rates(batches: Iterable[Batch]) -> list[str]:
    p = np.concatenate([batch.p_value for batch in batches])
    return [f"{len(p):,}", *(f"{np.mean(p <= level):.4f}".removeprefix("0") for level in LEVELS)]


def _faulty(time: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    rng, middle = np.random.default_rng(0), np.median(time)
    yield "untouched", time
    for minutes in (1, 5):
        yield f"rounded down to {minutes} min", time - time % (60 * minutes)
    for minutes in (2, 10, 60, 30, 120):  # the last two had no part in choosing the rules
        late = 60 * minutes
        yield f"clock set back {minutes} min", time - late * (time > middle)
        yield f"3% of reports {minutes} min late", time + late * (rng.random(len(time)) < 0.03)
        yield f"two receivers {minutes} min apart", time + late * (rng.random(len(time)) < 0.5)
        yield f"the same {minutes} min apart, in long turns", time + late * (time // 3000 % 2)


def impossible(folder: str, seeds: int) -> None:
    sources = {name: _fixes(folder, name) for name in FILES}
    counts: dict[str, list[str]] = {}
    for fixes in sources.values():
        for fault, time in _faulty(fixes["time"].astype(np.int64)):
            changed = fixes.copy()
            changed["time"] = time
            with patch.object(clocks, "CROWD", 10**9):
                alone = _certain(changed)
            counts.setdefault(fault, []).append(f"{_certain(changed)} ({alone})")
    heading("Stamps", *sources)
    for fault, numbers in counts.items():
        row(fault, *numbers)

    heading("Tracks", "Jump", "Certain, any step", "Certain, steps up to 200 s")
    for name in ("coast B", "Virginia"):
        fixes, rng = sources[name], np.random.default_rng(0)
        for km in (2, 8, 50):
            found = []
            while len(found) < 5 * seeds:
                track = fixes[fixes["vessel"] == rng.choice(fixes["vessel"])]
                track = track[np.argsort(track["time"], kind="stable")]
                if len(track) > 40:
                    at = rng.integers(15, len(track) - 15)
                    moved, bearing = track[at:], np.array(rng.uniform(0, 2 * np.pi))
                    moved["lat"], moved["lon"] = travel(moved, bearing, km)
                    seconds = track["time"][at] - track["time"][at - 1]
                    found.append((_certain(track) > 0, seconds <= 200))
            certain, short = np.transpose(found)
            row(name, f"{km} km", f"{certain.mean():.0%}", f"{certain[short].mean():.0%}")

    heading("Tracks", "Windows with a jump", "Certain", "Vessels with a certain one")
    for name in ("coast B", "Virginia"):
        groups, windows, vessels = _cut(sources[name]), [], []
        for seed in range(seeds):
            rate, caught = JUMPS[0].start(), Counter[int]()
            for group, planted in (Jumps(0.1, 8).plant(group, seed) for group in groups):
                certain = rate(group).certain[planted].tolist()
                windows += certain
                for vessel, one in zip(group.vessel[planted].tolist(), certain, strict=True):
                    caught[vessel] += one
            vessels += map(bool, caught.values())
        row(name, f"{len(windows):,}", f"{np.mean(windows):.1%}", f"{np.mean(vessels):.1%}")


def jumps(folder: str, seeds: int) -> None:
    a, b, port = (_cut(_fixes(folder, name)) for name in ("coast A", "coast B", "Virginia"))
    coast = _cut(_fixes(folder, "coast A", "coast B"))
    vessels = np.unique(np.concatenate([group.vessel for group in coast]))
    thirds, rests = [], []
    for seed in range(seeds):
        third = np.random.default_rng(seed).permutation(vessels)[::3]
        thirds.append([g.select(np.isin(g.vessel, third)) for g in coast])
        rests.append(_calibrated([g.select(~np.isin(g.vessel, third)) for g in coast]))
    saved, aside = _calibrated(a), _at_ceiling(coast + port)
    print("At the ceiling, untouched:", aside)
    cases = {
        ("a third of the coast", "none"): [(groups, NONE) for groups in thirds],
        ("a third of the coast", "the rest"): list(zip(thirds, rests, strict=True)),
        ("coast A", "none"): [(a, NONE)] * seeds,
        ("coast B", "none"): [(b, NONE)] * seeds,
        ("coast B", "coast A"): [(b, saved)] * seeds,
        ("Virginia", "none"): [(port, NONE)] * seeds,
        ("Virginia", "coast A"): [(port, saved)] * seeds,
    }
    for exercise in (Jumps(0.1, 2), Jumps(0.01, 10), None):
        print(f"\n{exercise}")
        columns = ("Power", "FDP", "FDP, set aside") if exercise else ("Alerts in a run",)
        heading("Tracks", "Calibration", *columns)
        for names, runs in cases.items():
            found = [
                outcome(Classifier(given, JUMPS, seed, None, exercise).test(groups), seed, aside)
                for seed, (groups, given) in enumerate(runs)
            ]
            figures = list(map(_mean, zip(*found, strict=True)))
            row(*names, *(figures[:3] if exercise else figures[3:4]))


def fit(folder: str, seeds: int) -> None:
    groups = {name: _cut(_fixes(folder, name)) for name in FILES}
    heading("Calibration", "Grows", "Misfit reported", "Share <= .01", "Window FDP", "Vessel FDP")
    for name in ("coast A", "Virginia", "New York"):
        for grow in (False, True):
            make = partial(Classifier, _calibrated(groups[name]), JUMPS, grow=grow)
            rates = _rates((plain := make()).test(groups["coast B"]))
            runs = [
                outcome(make(seed, None, Jumps(0.1, 2)).test(groups["coast B"]), seed)
                for seed in range(seeds)
            ]
            fdps = _mean(run.report_fdp for run in runs), _mean(run.fdp for run in runs)
            row(
                name, *("yes" if fact else "no" for fact in (grow, plain.warnings)), rates[2], *fdps
            )

    heading("Tracks", "Ranked", "Moored", "Slow", "Fast")
    for name in ("coast A", "Virginia"):
        ratings = list(map(JUMPS[0].start(), groups[name]))
        kinds = np.concatenate([rating.kind[~np.isnan(rating.score)] for rating in ratings])
        for ranked, least in (("all together", 10**9), ("by class", reference.MIN_CLASS)):
            with patch.object(reference, "MIN_CLASS", least):
                p = np.concatenate([b.p_value for b in Classifier(NONE, JUMPS).test(groups[name])])
            row(name, ranked, *(f"{np.mean(p[kinds == kind] <= 0.01):.4f}" for kind in range(3)))


def detectors(folder: str, seeds: int) -> None:
    places = dict.fromkeys(catalogue.NAMES, ("coast A", "Virginia")) | {"mismatch": ("New York",)}
    heading(
        "Detector",
        "Tracks",
        "Tests",
        *(f"<= {n}" for n in LEVELS),
        "Alerts",
        "Power",
        "FDP",
        "Hits",
    )
    for name, sources in places.items():
        chosen = catalogue.detectors([name])
        for source in sources:
            fixes, exercise = _fixes(folder, source), chosen[0].exercise(0.1)
            groups, quiet, planted = _cut(fixes), [], []
            for seed in range(seeds):
                quiet.append(outcome(Classifier(NONE, chosen, seed).test(groups), seed).flagged)
                heard = exercise.heard(fixes, seed)
                tested = groups if heard is fixes else _cut(heard)
                planted.append(
                    outcome(Classifier(NONE, chosen, seed, None, exercise).test(tested), seed)
                )
            power, fdp, *_ = map(_mean, zip(*planted, strict=True))
            rates = _rates(Classifier(NONE, chosen).test(groups))
            last = Classifier(NONE, chosen, seed, None, exercise).test(tested)
            hits = _rates(batch.where(batch.truth == ALTERNATIVE) for batch in last)
            row(f"`{name}`", source, *rates, _mean(quiet), power, fdp, f"{hits[2]} of {hits[0]}")

    heading("Beside `jumps`", "Tracks", "Power", "FDP")
    for name in catalogue.NAMES[1:]:
        for source in places[name]:
            groups = _cut(_fixes(folder, source))
            for names in (["jumps"], ["jumps", name])[name == "place" :]:
                make = partial(Classifier, NONE, catalogue.detectors(names), exercise=Jumps(0.1, 2))
                runs = [outcome(make(seed).test(groups), seed) for seed in range(seeds)]
                figures = list(map(_mean, zip(*runs, strict=True)))
                row(f"`{name}`" if names[1:] else "nothing", source, *figures[:2])


def rarity(_: str, seeds: int, tests: int = 200_000) -> None:
    """A perfect score on independent windows, with a fresh calibration for every run."""
    heading("Calibration windows", "Suspects", "P-values", "Power", "FDP", "Runs with FDP > 0.1")
    rng, kinds = np.random.default_rng(0), {"marginal": None, "conditional": 0.1}
    for size, share in ((5_000, 0.016), (5_000, 0.004), (80_000, 0.001), (1_000_000, 0.001)):
        results = {kind: [] for kind in kinds}
        for _ in range(seeds):
            calibration = ranking.Calibration(np.sort(rng.random(size)))
            suspect = rng.random(tests) < share
            scores = rng.random(tests) + suspect
            for kind, delta in kinds.items():
                p_value = calibration.p_values(scores, None, rng.random(tests), delta)
                _, rejected = Plan().tester().test_many(p_value)
                false = np.count_nonzero(rejected & ~suspect)
                results[kind].append((rejected[suspect].mean(), false / max(rejected.sum(), 1)))
        for kind, result in results.items():
            power, fdp = np.transpose(result)
            figures = f"{power.mean():.2f} {fdp.mean():.3f} {np.mean(fdp > 0.1):.0%}".split()
            row(f"{size:,}", f"{share:.1%}", kind, *figures)


if __name__ == "__main__":
    tables = {table.__name__: table for table in (impossible, jumps, fit, detectors, rarity)}
    if len(sys.argv) not in (3, 4) or sys.argv[1] not in tables:
        sys.exit(__doc__)
    tables[sys.argv[1]](sys.argv[2], int(sys.argv[3]) if sys.argv[3:] else 100)
