"""Prints the tables of power and false alerts in docs/evidence/alerts.md.

python -m benchmarks.alert_power fleets | theft
"""

import sys
import zlib
from collections.abc import Iterable, Iterator

import numpy as np
from scipy.stats import false_discovery_control

from benchmarks.fleets import FITTED, HELD_OUT, Fleet, Reports
from benchmarks.power import cell, heading, row
from pipeline import fdr
from pipeline.fdr.alerts import Alerter
from pipeline.stages.red import STOLEN, Red
from pipeline.study.simulation import Estimate
from producers.base.arrays import ALTERNATIVE, Ints

COLUMNS = "Power", "FDR", "mFDR", "Late", "Offline power", "Offline FDR"

Run = tuple[Reports, Reports]
"""What was sent, and what arrived."""


def offline(reports: Reports, alpha: float) -> Ints:
    """The vessels flagged by Bonferroni within each, then Benjamini-Hochberg over them."""
    sent = np.bincount(reports.vessel)
    least, vessels = np.ones(len(sent)), np.flatnonzero(sent)
    np.minimum.at(least, reports.vessel, reports.p)
    return vessels[false_discovery_control(np.minimum(sent * least, 1)[vessels]) <= alpha]


def measure(name: str, runs: Iterable[Run], alpha: float = 0.05, partitions: int = 1) -> None:
    """Print a row. A run without a suspect has no power."""
    samples = []
    for sent, arrived in runs:
        suspect = np.bincount(sent.vessel, sent.truth == ALTERNATIVE) > 0
        flagged, late = [], 0
        for partition in range(partitions):
            part = arrived.take(arrived.vessel % partitions == partition)
            raised = Alerter(alpha, partitions).observe(*part)
            flagged.append(part.vessel[raised.report])
            late += raised.late.sum()
        both = suspect[np.concatenate(flagged)], suspect[offline(arrived, alpha)]
        samples.append((suspect.sum(), late, *map(len, both), *map(np.sum, both)))
    suspects, late, found, found_offline, true, true_offline = np.transpose(samples)

    def figures(found: Ints, true: Ints) -> tuple[str, str]:
        some = suspects > 0
        power = cell(Estimate.of(true[some] / suspects[some])) if some.any() else ""
        return power, cell(Estimate.of((found - true) / np.maximum(found, 1)))

    mfdr = f"{(found - true).sum() / np.maximum(found, 1).sum():.3f}".removeprefix("0")
    lateness = f"{late.sum() / max(found.sum(), 1):.0%}"
    row(name, *figures(found, true), mfdr, lateness, *figures(found_offline, true_offline))


def drawn(name: str, fleet: Fleet) -> Iterator[Reports]:
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    return (fleet.draw(rng) for _ in range(fleet.runs))


def fleets() -> None:
    for streams in (FITTED, HELD_OUT):
        heading("Stream", *COLUMNS)
        for name, fleet in streams.items():
            runs = ((reports, reports) for reports in drawn(name, fleet))
            measure(name, runs, fleet.alpha, fleet.partitions)


def attacked(reports: Reports, attack: str, zeta: float, seed: int) -> Reports:
    """What Red forwards when it aims at the discoveries of `paced`."""
    red = Red(attack, zeta, seed, 0, fdr.create("paced"))
    result = red.attack(reports.p, reports.truth, 0, reports.vessel.astype(np.uint64))
    return reports._replace(p=result.p_value).take(result.move != STOLEN)


def theft() -> None:
    heading("Stream and attack", *COLUMNS)
    attacks = [("single", 1), ("informed", 0.5), ("informed", 0.9), ("blind", 0.5), ("mask", 0.5)]
    for name in ("rho 0.5", "10 in a row, rho 0.9", "1% of 5,000", "no suspects"):
        for attack, zeta in attacks if FITTED[name].share else attacks[-2:]:
            sent = enumerate(drawn(name, FITTED[name]))
            runs = ((reports, attacked(reports, attack, zeta, seed)) for seed, reports in sent)
            measure(f"{name}: {attack}" + f" {zeta}" * (attack != "single"), runs)


if __name__ == "__main__":
    tables = {table.__name__: table for table in (fleets, theft)}
    if len(sys.argv) != 2 or sys.argv[1] not in tables:
        sys.exit(__doc__)
    tables[sys.argv[1]]()
