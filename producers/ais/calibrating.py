"""From sources of fixes, and from saved calibrations, to one calibration."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from producers.ais import saved
from producers.ais.calibration import Calibration, Sample, joined, ordinary
from producers.ais.detector import Detector
from producers.ais.fixes import Skipped, count
from producers.ais.source import Source, in_words
from producers.ais.windows import Windowing, Windows
from producers.base.errors import BluewatchError


def calibrate(
    sources: Sequence[Source],
    detectors: Sequence[Detector],
    seconds: int | None = None,
    min_fixes: int | None = None,
) -> Calibration:
    """The calibration is empty if there is no source. Any other must serve the first detector.

    A window setting that is None comes from the saved calibrations, or else is the default.
    """
    stored = {
        source.name: saved.load(source.name) for source in sources if saved.is_saved(source.name)
    }
    usual = next((part.windowing for part in stored.values()), Windowing())
    windowing = Windowing(seconds or usual.seconds, min_fixes or usual.min_fixes)
    parts: dict[str, list[Sample]] = defaultdict(list)
    for name, part in stored.items():
        _require_match(name, part, detectors[0], windowing)
        for score_name, sample in part.samples.items():
            parts[score_name].append(sample)
    untested = Skipped()
    for source in sources:
        if source.name not in stored:
            found = sampled(source.windows(windowing), detectors, source.untested)
            for score_name, sample in found.items():
                parts[score_name].append(sample)
            untested += source.untested
    calibration = Calibration(windowing, {name: joined(part) for name, part in parts.items()})
    if sources and not calibration.of(detectors[0]).size:
        raise BluewatchError(
            f"the calibration tracks fill no window of {_spelled(windowing)} (left out: "
            f"{in_words(untested)}). Give longer tracks, or a smaller --window or --min-fixes."
        )
    return calibration


def sampled(
    groups: Iterable[Windows], detectors: Sequence[Detector], untested: Skipped
) -> dict[str, Sample]:
    """One feed's ordinary windows, by the name of their score."""
    rates = [detector.start() for detector in detectors]
    parts: list[list[Sample]] = [[] for _ in detectors]
    for windows in groups:
        for rate, part in zip(rates, parts, strict=True):
            rating = rate(windows)
            rated = ~np.isnan(rating.score)
            part.append(Sample(rating.score, windows.vessel, rating.kind).select(rated))
            if part is parts[0]:
                count(untested, "no_score", np.count_nonzero(windows.full & ~rated))
    samples = {}
    for detector, part in zip(detectors, parts, strict=True):
        sample = samples[detector.score_name] = ordinary(whole := joined(part), detector)
        if part is parts[0]:
            count(untested, "not_ordinary", whole.size - sample.size)
    return samples


def _require_match(name: str, part: Calibration, detector: Detector, windowing: Windowing) -> None:
    if detector.score_name not in part.samples:
        raise BluewatchError(
            f"{name} was built with the score {' and '.join(part.samples)}, not "
            f"{detector.score_name}. Give the same --score, unedited, and the same --detector, "
            "or build the calibration again."
        )
    if part.windowing != windowing:
        raise BluewatchError(
            f"{name} was built for windows of {_spelled(part.windowing)}, not of "
            f"{_spelled(windowing)}. Use its settings, or build it again."
        )


def _spelled(windowing: Windowing) -> str:
    return f"{windowing.seconds / 60:g} minutes with {windowing.min_fixes} fixes"
