"""From a source of fixes to observations: rate each window, rank it, and learn from it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from producers.ais import draws
from producers.ais.calibration import Calibration, Sample
from producers.ais.detector import Detector, Rating
from producers.ais.exercises import Exercise
from producers.ais.fixes import Skipped, count, iso_time
from producers.ais.names import Names
from producers.ais.observations import Ranked, observations
from producers.ais.reference import Reference
from producers.ais.source import Source
from producers.ais.windows import Windows
from producers.base.arrays import ALTERNATIVE, NULL, UNKNOWN, Flags
from producers.observation.batch import Batch

WARM_UP_WINDOWS, WARM_UP_PERIODS = 5000, 96
"""With no calibration, windows are held until there are this many, or for this many periods."""


class _Rated(NamedTuple):
    windows: Windows
    planted: Flags
    ratings: list[Rating]

    def select(self, which: Flags) -> "_Rated":
        ratings = [rating.select(which) for rating in self.ratings]
        return _Rated(self.windows.select(which), self.planted[which], ratings)


class Classifier:
    """For one feed. Equal settings and equal fixes give equal p-values, however they are chunked.

    `delta` makes the p-values calibration-conditional. `exercise` is planted for the detector
    named `target`, or for the first.
    """

    def __init__(
        self,
        calibration: Calibration,
        detectors: Sequence[Detector],
        seed: int = 0,
        delta: float | None = None,
        exercise: Exercise | None = None,
        target: str | None = None,
        grow: bool = True,
        notify: Callable[[str], None] = lambda _: None,
    ) -> None:
        self._calibration, self._detectors = calibration, detectors
        self._seed, self._delta, self._notify = seed, delta, notify
        self._exercise, self._target = exercise, target or detectors[0].sensor
        self._references = [Reference(d, calibration.of(d), grow, self._warn) for d in detectors]
        self._names, self._untested = Names(), Skipped()
        self.sent: Counter[str] = Counter()
        """Observations, by sensor."""
        self.impossible = 0
        self.warnings: list[str] = []

    def classify(self, source: Source) -> Iterator[Batch]:
        """An observation for each vessel, window and detector, once the window is complete."""
        self._names, self._untested = source.names, source.untested
        heard = partial(self._exercise.heard, seed=self._seed) if self._exercise else None
        return self.test(source.windows(self._calibration.windowing, heard), source.live)

    def test(self, groups: Iterable[Windows], live: bool = False) -> Iterator[Batch]:
        """In order of time, except that what is certain does not wait for a `live` warm-up."""
        rated = self._rated(groups)
        if not self._calibration.of(self._detectors[0]).size:
            yield from filter(len, self._warm_up(rated, live))
        yield from filter(len, (self._ranked(group, learn=True) for group in rated))

    def learned(self) -> Calibration:
        """The calibration as it stands, with all windows so far."""
        pairs = zip(self._detectors, self._references, strict=True)
        samples = {detector.score_name: reference.refresh() for detector, reference in pairs}
        return Calibration(self._calibration.windowing, self._calibration.samples | samples)

    def _rated(self, groups: Iterable[Windows]) -> Iterator[_Rated]:
        rates = [detector.start() for detector in self._detectors]
        for windows in groups:
            planted = np.zeros(len(windows), np.bool_)
            if self._exercise:
                windows, planted = self._exercise.plant(windows, self._seed)
            ratings = [rate(windows) for rate in rates]
            unrated = windows.full & np.isnan(ratings[0].score)
            count(self._untested, "no_score", np.count_nonzero(unrated))
            yield _Rated(windows, planted, ratings)

    def _warm_up(self, rated: Iterator[_Rated], live: bool) -> Iterator[Batch]:
        """Hold the first windows, and then rank them among each other."""
        hours = WARM_UP_PERIODS * self._calibration.windowing.seconds / 3600
        self._notify(
            f"Warming up: with no --calibration, the first {WARM_UP_WINDOWS:,} windows, or "
            f"{hours:g} hours of them, are held and then ranked among each other."
            + " Impossible moves are sent at once."
            * live
        )
        held: list[_Rated] = []
        rest = None
        size = periods = 0
        for group in rated:
            ends, which = np.unique(group.windows.end, return_inverse=True)
            sizes = size + np.cumsum(np.bincount(which, ~np.isnan(group.ratings[0].score)))
            last = min(int(np.searchsorted(sizes, WARM_UP_WINDOWS)), WARM_UP_PERIODS - periods - 1)
            early = group.select(which <= last)
            for reference, rating in zip(self._references, early.ratings, strict=True):
                reference.learn(_sample(early.windows, rating).select(~np.isnan(rating.score)))
            if live:
                urgent = np.any([rating.certain for rating in early.ratings], axis=0)
                yield self._ranked(early.select(urgent), learn=False)
                early = early.select(~urgent)
            held.append(early)
            if last < len(ends):
                rest = group.select(which > last)
                self._notify(f"Warmed up at {iso_time(ends[last])}, on {sizes[last]:,.0f} windows.")
                break
            size, periods = int(sizes[-1]), periods + len(ends)
        if held and rest is None:
            self._warn(
                f"The feed ended in its warm-up, with only {size:,} windows to rank among. "
                "A --calibration or a longer feed gives finer p-values."
            )
        for reference in self._references:
            reference.refresh()
        while held:
            yield self._ranked(held.pop(0), learn=False)
        if rest is not None:
            yield self._ranked(rest, learn=True)

    def _ranked(self, group: _Rated, learn: bool) -> Batch:
        windows = group.windows
        ranked: list[Ranked] = []
        if not len(windows):
            return Batch()
        for detector, reference, rating in zip(
            self._detectors, self._references, group.ratings, strict=True
        ):
            rows = np.flatnonzero(~np.isnan(rating.score))
            sample, ends = _sample(windows, rating).select(rows), windows.end[rows]
            ties = draws.ties(self._seed, detector.sensor, sample.vessels, ends)
            p_value, p_floor = np.full((2, len(windows)), np.nan)
            p_value[rows], p_floor[rows] = (
                reference.rank_and_learn(sample, ends, ties, self._delta)
                if learn
                else reference.rank(sample, ties, self._delta)
            )
            # A floor must be stated, or the tester's own --p-floor would redraw the 0.
            p_value[rating.certain] = 0.0
            p_floor[rating.certain & ~(p_floor < 1)] = 0.5
            sent = np.count_nonzero(~np.isnan(p_value))
            self.sent[detector.sensor] += int(sent)
            self.impossible += int(np.count_nonzero(rating.certain))
            if not ranked:
                count(self._untested, "no_other_vessel", len(rows) - sent)
            truth = np.full(len(windows), NULL if self._exercise else UNKNOWN, np.int8)
            truth[group.planted] = ALTERNATIVE if detector.sensor == self._target else UNKNOWN
            ranked.append(Ranked(detector, rating, p_value, p_floor, truth))
        return observations(windows, ranked, self._names)

    def _warn(self, warning: str) -> None:
        self.warnings.append(warning)
        self._notify(warning)


def _sample(windows: Windows, rating: Rating) -> Sample:
    return Sample(rating.score, windows.vessel, rating.kind)
