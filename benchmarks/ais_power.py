"""Prints the figures in docs/feeds.md: how honest and how strong the AIS classifier is.

python -m benchmarks.ais_power CALIBRATION_TRACKS TEST_TRACKS [SEEDS]
"""

import sys
from collections import Counter
from collections.abc import Iterable
from itertools import chain

import numpy as np

from pipeline.replay.engine import LocalEngine
from pipeline.replay.summary import Summary
from pipeline.stages.plan import Plan
from producers.ais.calibration import Calibration
from producers.ais.classifier import Classifier, calibrate
from producers.ais.files import read_fixes
from producers.ais.injection import Jumps
from producers.ais.score import reference_score
from producers.ais.sorting import sorted_spans
from producers.ais.source import Source
from producers.ais.windows import Windowing, Windows, cut
from producers.observation.batch import Batch

ALPHA = 0.05
KINDS = {"marginal": None, "conditional": 0.1}
LEVELS = (0.001, 0.01, 0.05)


def outcome(batches: Iterable[Batch]) -> tuple[float, float, float, float]:
    """Power and FDP of `paced` over windows, then of the alerts over vessels.

    Power is NaN with no suspect.
    """
    plan = Plan(alpha=ALPHA)
    summary = Summary(plan, LocalEngine(plan))
    for batch in batches:
        summary.decide(batch)
    windows, alerts = summary.main().tally, summary.alerts()
    power, alert_power = (windows.power, alerts.power) if windows.alternatives else (np.nan, np.nan)
    return power, windows.fdp or 0.0, alert_power, alerts.fdp or 0.0


def _row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|")


def _header(*names: str) -> None:
    print()
    _row(*names)
    _row(*["---"] * len(names))


def null_rates(calibration: Calibration, windows: list[Windows], seeds: int) -> None:
    _header("P-values", *(f"Share at or under {level}" for level in LEVELS))
    for kind, delta in KINDS.items():
        classifiers = (Classifier(calibration, reference_score(), s, delta) for s in range(seeds))
        p = np.concatenate([b.p_value for c in classifiers for b in c.test(windows, Counter())])
        _row(kind, *(f"{np.mean(p <= level):.4f}" for level in LEVELS))


def planted(splits: list[tuple[Calibration, list[Windows]]], sizes: tuple[int, ...]) -> None:
    """One run for each split, whose position is its seed."""
    _header("Vessels", "Jump", "P-values", "Window power", "Window FDP", "Alert power", "Alert FDP")
    errors = []
    for share in (0.1, 0.01):
        for km in sizes:
            for kind, delta in KINDS.items():
                runs = []
                for seed, (calibration, windows) in enumerate(splits):
                    classifier = Classifier(
                        calibration, reference_score(), seed, delta, Jumps(share, km)
                    )
                    runs.append(outcome(classifier.test(windows, Counter())))
                errors.append(np.nanstd(runs, axis=0) / np.sqrt(len(runs)))
                power, fdp, vessel_power, vessel_fdp = np.nanmean(runs, axis=0)
                cells = f"{power:.2f} {fdp:.3f} {vessel_power:.2f} {vessel_fdp:.3f}".split()
                _row(f"{share:.0%}", f"{km} km", kind, *cells)
    print("\nLargest standard error in each column:", np.max(errors, axis=0).round(3))


def resplit(files: list[str], seeds: int) -> None:
    """As `planted`, but each seed also draws which two thirds of all vessels calibrate."""
    fixes = chain.from_iterable(read_fixes(file, None, Counter()) for file in files)
    groups = list(cut(sorted_spans(fixes, Windowing()), Windowing(), Counter(), Counter()))
    score = reference_score()
    scores = np.concatenate([score.rate(windows) for windows in groups])
    order = np.argsort(scores)
    scores, vessels = scores[order], np.concatenate([w.vessel for w in groups])[order]

    def split(seed: int) -> tuple[Calibration, list[Windows]]:
        tested = np.random.default_rng(seed).permutation(np.unique(vessels))[::3]
        kept = ~np.isin(vessels, tested)
        windows = [group.select(np.isin(group.vessel, tested)) for group in groups]
        return Calibration(score.name, Windowing(), scores[kept], vessels[kept]), windows

    planted([split(seed) for seed in range(seeds)], sizes=(50, 2))


def rarity(runs: int = 100, tests: int = 200_000) -> None:
    """A perfect score on independent windows, with a fresh calibration for every run."""
    _header("Calibration windows", "Suspects", "P-values", "Power", "FDP", "Runs with FDP > 0.1")
    rng = np.random.default_rng(0)
    for size, share in ((5_000, 0.016), (5_000, 0.004), (80_000, 0.001), (1_000_000, 0.001)):
        results = {kind: [] for kind in KINDS}
        for _ in range(runs):
            scores = np.sort(rng.random(size))
            calibration = Calibration("perfect", Windowing(), scores, np.zeros(size, np.int64))
            suspect = rng.random(tests) < share
            scores, vessels = rng.random(tests) + suspect, np.ones(tests, np.int64)
            for kind, delta in KINDS.items():
                p_value = calibration.p_values(scores, vessels, rng.random(tests), delta)
                _, rejected = Plan(alpha=ALPHA).tester().test_many(p_value)
                false = np.count_nonzero(rejected & ~suspect)
                results[kind].append((rejected[suspect].mean(), false / max(rejected.sum(), 1)))
        for kind, result in results.items():
            power, fdp = np.transpose(result)
            figures = f"{power.mean():.2f} {fdp.mean():.3f} {np.mean(fdp > 0.1):.0%}".split()
            _row(f"{size:,}", f"{share:.1%}", kind, *figures)


def main(calibration_tracks: str, test_tracks: str, seeds: str = "200") -> None:
    calibration = calibrate([Source(calibration_tracks)], reference_score())
    windows = list(Source(test_tracks).windows(calibration.windowing))
    print(f"{len(calibration):,} calibration windows, {sum(map(len, windows)):,} test windows")
    null_rates(calibration, windows, int(seeds))
    planted([(calibration, windows)] * int(seeds), sizes=(50, 10, 2))
    resplit([calibration_tracks, test_tracks], int(seeds))
    rarity()


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*sys.argv[1:])
