"""Reading a recording for a command."""

from collections.abc import Iterator
from itertools import chain, islice

from bluewatch.cli.console import say
from producers.observation.batch import Batch
from producers.recording import ReadOptions, read_recording
from producers.tables.stream import source_name

INVALID_SHOWN = 100


def open_recording(source: str, options: ReadOptions) -> Iterator[Batch]:
    """Report invalid rows as they pass. An unreadable file fails before anything is set up."""
    batches = _reporting(source, read_recording(source, options))
    return chain(list(islice(batches, 1)), batches)


def _reporting(source: str, batches: Iterator[Batch]) -> Iterator[Batch]:
    name = source_name(source)
    invalid = 0
    for batch in batches:
        for row in batch.invalid[: max(0, INVALID_SHOWN - invalid)]:
            say(f"{name}, line {row.line}: not tested: {row.reason}")
        invalid += len(batch.invalid)
        yield batch
    if invalid > INVALID_SHOWN:
        say(f"{name}: {invalid - INVALID_SHOWN:,} more rows were not tested.")
