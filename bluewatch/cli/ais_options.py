"""What the AIS commands share: how to read a source, and how to cut and score its tracks."""

import signal
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import click

from bluewatch.cli import options as shared
from bluewatch.cli.terminal import say
from producers.ais import catalogue

if TYPE_CHECKING:
    from producers.ais.calibration import Calibration, Sample
    from producers.ais.detector import Detector
    from producers.ais.source import Source

_DAY = 86_400


@dataclass(frozen=True)
class Reading:
    day_first: bool | None
    lateness: int
    duration: float | None

    def source(self, name: str, on_progress: Callable[[int], None]) -> "Source":
        from producers.ais.source import Source

        return Source(name, self.day_first, self.lateness, notify=say, on_progress=on_progress)

    @contextmanager
    def until_stopped(self, sources: Sequence["Source"]) -> Iterator[None]:
        """Make Ctrl-C, SIGTERM and --duration end live sources as a file ends, losing nothing."""
        live = [source for source in sources if source.live]

        def stop() -> None:
            for source in live:
                source.stop.set()

        def on_signal(*_: object) -> None:
            if live[0].stop.is_set():
                raise KeyboardInterrupt  # asked twice
            stop()

        with ExitStack() as stack:
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if live else ():
                if signal.getsignal(number) is not signal.SIG_IGN:
                    stack.callback(signal.signal, number, signal.signal(number, on_signal))
            if live and self.duration:
                timer = threading.Timer(self.duration, stop)
                stack.callback(timer.cancel)
                timer.start()
            yield


@dataclass(frozen=True)
class Scoring:
    detectors: Sequence["Detector"]
    seconds: int | None
    min_fixes: int | None

    def calibrate(self, sources: Sequence["Source"]) -> "Calibration":
        from producers.ais.calibrating import calibrate

        return calibrate(sources, self.detectors, self.seconds, self.min_fixes)


def _scoring(
    score: str | None, detector: tuple[str, ...], window: float | None, min_fixes: int | None
) -> Scoring:
    detectors = catalogue.detectors(catalogue.NAMES if "all" in detector else detector, score)
    if len({one.sensor for one in detectors}) < len(detectors):
        raise click.UsageError("Your --score has the name of a --detector. Rename the function.")
    return Scoring(detectors, round(60 * window) if window else None, min_fixes)


reading = shared.bundle(
    "reading",
    Reading,
    day_first=click.option(
        "--day-first/--month-first", default=None, help="How to read a date such as 01/02/2024."
    ),
    lateness=click.option(
        "--lateness",
        type=click.IntRange(0, _DAY),
        metavar="SECONDS",
        default=30,
        help="How long to wait for a receiver's delayed reports.",
    ),
    duration=click.option(
        "--duration",
        type=shared.Number(0, 1e9, min_open=True),
        metavar="SECONDS",
        help="Leave a receiver after this long, not at Ctrl-C.",
    ),
)
scoring = shared.bundle(
    "scoring",
    _scoring,
    window=click.option(
        "--window",
        type=shared.Number(0.5, _DAY / 60),
        metavar="MINUTES",
        help="A window's length: 15, or a saved calibration's.",
    ),
    min_fixes=click.option(
        "--min-fixes",
        type=click.IntRange(3, _DAY),
        metavar="N",
        help="The fixes that a window needs: 5, or a saved calibration's.",
    ),
    detector=click.option(
        "--detector",
        type=click.Choice([*catalogue.NAMES, "all"]),
        multiple=True,
        help=f"What to look for, in place of {' and '.join(catalogue.DEFAULT)}. May be repeated.",
    ),
    score=click.option(
        "--score",
        metavar="FILE.py:FUNCTION",
        help="Your own score: alone, or beside each --detector that is given.",
    ),
)


def describe(
    sample: "Sample", alpha: float, delta: float | None = None
) -> tuple[dict[str, object], str]:
    """A calibration's size and reach, as figures and as a sentence."""
    import numpy as np

    vessels = len(np.unique(sample.vessels))
    share = sample.rarest_share(alpha, delta)
    reach = (
        f"it can detect suspects that make up {100 * share:.2g}% of windows or more"
        if share < 1
        else "it is too small to detect anything by rank"
    )
    figures: dict[str, object] = {
        "windows": sample.size,
        "vessels": vessels,
        "rarest_share": min(share, 1.0),
    }
    return figures, (
        f"The calibration has {sample.size:,} windows of {vessels:,} vessels. "
        f"At alpha {alpha:g} {reach}."
    )


def losses(sources: Sequence["Source"]) -> str:
    from producers.ais.source import in_words

    untested = in_words(sum((source.untested for source in sources), Counter()))
    skipped = in_words(sum((source.skipped for source in sources), Counter()))
    return f"Windows left out: {untested}. Input skipped: {skipped}."
