"""From sources of fixes to a calibration, and from a source and a calibration to p-values."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from producers.ais import draws, saved
from producers.ais.calibration import Calibration
from producers.ais.fixes import Skipped, count, iso_time
from producers.ais.injection import Jumps
from producers.ais.score import Score
from producers.ais.source import Source, in_words
from producers.ais.windows import Windowing, Windows
from producers.base.arrays import ALTERNATIVE, NULL, UNKNOWN, Flags, Floats, Ints
from producers.base.errors import BluewatchError
from producers.observation.batch import Batch
from producers.observation.columns import from_numpy, texts


def calibrate(
    sources: Sequence[Source],
    score: Score,
    seconds: int | None = None,
    min_fixes: int | None = None,
) -> Calibration:
    """One calibration from tracks, from saved calibrations, or from both.

    A window setting that is None comes from the saved calibrations, or else is the default.
    """
    stored = {
        source.name: saved.load(source.name) for source in sources if saved.is_saved(source.name)
    }
    usual = next((part.windowing for part in stored.values()), Windowing())
    windowing = Windowing(seconds or usual.seconds, min_fixes or usual.min_fixes)
    for name, part in stored.items():
        _require_match(name, part, score, windowing)
    parts = [(part.scores, part.vessels) for part in stored.values()]
    untested = Skipped()
    for source in sources:
        if source.name not in stored:
            parts.extend(_rated(source, score, windowing))
            untested += source.untested
    if not any(len(scores) for scores, _ in parts):
        raise BluewatchError(
            f"the calibration tracks fill no window of {_spelled(windowing)} (left out: "
            f"{in_words(untested)}). Give longer tracks, or a smaller --window or --min-fixes."
        )
    scores, vessels = map(np.concatenate, zip(*parts, strict=True))
    return Calibration(score.name, windowing, scores, vessels, score.ceiling)


def _rated(source: Source, score: Score, windowing: Windowing) -> Iterator[tuple[Floats, Ints]]:
    for windows in source.windows(windowing):
        scores = score.rate(windows)
        rated = _have_scores(scores, source.untested)
        yield scores[rated], windows.vessel[rated]


def _have_scores(scores: Floats, untested: Skipped) -> Flags:
    count(untested, "no_score", np.count_nonzero(np.isnan(scores)))
    return ~np.isnan(scores)


def _require_match(name: str, part: Calibration, score: Score, windowing: Windowing) -> None:
    if part.score_name != score.name:
        raise BluewatchError(
            f"{name} was built with the score {part.score_name}, not {score.name}. "
            "Give the same --score, unedited, or build the calibration again."
        )
    if part.windowing != windowing:
        raise BluewatchError(
            f"{name} was built for windows of {_spelled(part.windowing)}, not of "
            f"{_spelled(windowing)}. Use its settings, or build it again."
        )


def _spelled(windowing: Windowing) -> str:
    return f"{windowing.seconds / 60:g} minutes with {windowing.min_fixes} fixes"


@dataclass(frozen=True, slots=True)
class Classifier:
    """Equal settings and equal fixes give equal p-values, in the same order."""

    calibration: Calibration
    score: Score
    seed: int = 0
    delta: float | None = None
    """Makes the p-values calibration-conditional; see `Calibration.p_values`."""
    jumps: Jumps | None = None

    def __post_init__(self) -> None:
        _require_match("the calibration", self.calibration, self.score, self.calibration.windowing)

    def classify(self, source: Source) -> Iterator[Batch]:
        """One observation per vessel and window, as soon as the window is complete."""
        return self.test(source.windows(self.calibration.windowing), source.untested)

    def test(self, groups: Iterable[Windows], untested: Skipped) -> Iterator[Batch]:
        for windows in groups:
            truth = np.full(len(windows), UNKNOWN, np.int8)
            if self.jumps:
                windows, planted = self.jumps.plant(windows, self.seed)
                truth[:] = np.where(planted, ALTERNATIVE, NULL)
            scores = self.score.rate(windows)
            rated = _have_scores(scores, untested)
            if rated.any():
                vessel, end = windows.vessel[rated], windows.end[rated]
                smoothing = draws.uniform(self.seed, draws.SMOOTHING, vessel, end)
                p_value = self.calibration.p_values(scores[rated], vessel, smoothing, self.delta)
                yield Batch(
                    p_value=p_value,
                    truth=truth[rated],
                    vessel_id=from_numpy(vessel).cast(pa.string()),
                    time=_spell_times(end),
                )


def _spell_times(seconds: Ints) -> pa.StringArray:
    distinct, which = np.unique(seconds, return_inverse=True)
    return texts([iso_time(second) for second in distinct]).take(from_numpy(which))
