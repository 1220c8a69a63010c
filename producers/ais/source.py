"""One source of fixes, a file or a receiver, and the count of what became of its lines."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from producers.ais.files import read_fixes
from producers.ais.fixes import UNTIMED, Fixes, Skipped, count, iso_time, track_order
from producers.ais.names import Names
from producers.ais.receiver import listen
from producers.ais.sorting import sorted_spans
from producers.ais.watermark import Silence, live_spans
from producers.ais.windows import Span, Windowing, Windows, cut
from producers.base.errors import BluewatchError


class Survey(NamedTuple):
    """What a source holds. `positions` includes the `untimed` ones, which cannot be tested."""

    positions: int
    vessels: int
    untimed: int
    first: str | None
    last: str | None
    skipped: Skipped


def _ignore(_: object) -> None:
    pass


@dataclass(slots=True)
class Source:
    """`name` is a path, "-", tcp://HOST:PORT or udp://HOST:PORT. A source is read once."""

    name: str
    day_first: bool | None = None
    lateness: int = 30
    """How many seconds a live feed's fixes may trail its clock."""
    stop: threading.Event = field(default_factory=threading.Event)
    """Set it to end a live feed."""
    notify: Callable[[str], None] = _ignore
    on_progress: Callable[[int], None] = _ignore
    skipped: Skipped = field(default_factory=Counter, init=False)
    untested: Skipped = field(default_factory=Counter, init=False)
    """Windows that got no p-value, by reason."""
    names: Names = field(default_factory=Names, init=False)

    @property
    def live(self) -> bool:
        return self.name.lower().startswith(("tcp://", "udp://"))

    def windows(
        self, windowing: Windowing, heard: Callable[[Fixes], Fixes] | None = None
    ) -> Iterator[Windows]:
        """`heard` leaves fixes out, for an exercise."""
        timed = False
        for_cutting = self._spans(
            windowing, lambda fixes: count(self.skipped, "no_time", len(fixes))
        )
        if heard:
            for_cutting = (Span(heard(span.fixes), span.last_slot) for span in for_cutting)
        for windows in cut(for_cutting, windowing, self.skipped, self.untested):
            timed = True
            yield windows
        if not (timed or self.untested or self.live):
            advice = (
                " Have the logger stamp each line, or read the receiver live."
                if self.skipped["no_time"]
                else ""
            )
            raise BluewatchError(
                f"{self.name} holds no position with a time "
                f"(skipped: {in_words(self.skipped)}).{advice}"
            )

    def survey(self) -> Survey:
        vessels: set[int] = set()
        positions = untimed = 0
        extremes: list[int] = []

        def note_untimed(fixes: Fixes) -> None:
            nonlocal untimed
            untimed += len(fixes)
            vessels.update(fixes["vessel"].tolist())

        for span in self._spans(Windowing(), note_untimed):
            if len(span.fixes):
                positions += len(track_order(span.fixes, self.skipped))
                vessels.update(np.unique(span.fixes["vessel"]).tolist())
                extremes += [span.fixes["time"].min(), span.fixes["time"].max()]
        first, last = map(iso_time, (min(extremes), max(extremes))) if extremes else (None, None)
        return Survey(positions + untimed, len(vessels), untimed, first, last, self.skipped)

    def _spans(self, windowing: Windowing, on_untimed: Callable[[Fixes], None]) -> Iterator[Span]:
        if self.live:
            return live_spans(self._heard(), windowing, self.lateness, self.skipped)
        return sorted_spans(self._timed(on_untimed), windowing)

    def _heard(self) -> Iterator[Fixes | Silence]:
        for item in listen(self.name, self.stop, self.skipped, self.names, self.notify):
            self.on_progress(0 if isinstance(item, Silence) else len(item))
            yield item

    def _timed(self, on_untimed: Callable[[Fixes], None]) -> Iterator[Fixes]:
        for fixes in read_fixes(self.name, self.day_first, self.skipped, self.names):
            self.on_progress(len(fixes))
            untimed = fixes["time"] == UNTIMED
            if untimed.any():
                on_untimed(fixes.compress(untimed))
                fixes = fixes.compress(~untimed)
            yield fixes


def in_words(counts: Skipped) -> str:
    parts = (f"{number:,} {reason.replace('_', ' ')}" for reason, number in counts.most_common())
    return ", ".join(parts) or "none"
