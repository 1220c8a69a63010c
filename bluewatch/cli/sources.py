"""Reading a recording for a command."""

from collections.abc import Iterator
from itertools import chain, islice

from bluewatch.cli.terminal import say
from producers.observation.batch import Batch
from producers.recording import ReadOptions, read_recording
from producers.tables.stream import source_name

INVALID_SHOWN = 100


def open_recording(
    source: str, options: ReadOptions, *, omissions: bool = False
) -> Iterator[Batch]:
    """Report invalid rows as they pass. An unreadable file fails before anything is set up."""
    batches = _reporting(source, read_recording(source, options), omissions)
    return chain(list(islice(batches, 1)), batches)


def _reporting(source: str, batches: Iterator[Batch], omissions: bool) -> Iterator[Batch]:
    name = source_name(source)
    invalid, told = 0, set[str]()
    for batch in batches:
        for row in batch.invalid[: max(0, INVALID_SHOWN - invalid)]:
            say(f"{name}, line {row.line}: not tested: {row.reason}")
        for field in batch.omitted.keys() - told if omissions else ():
            say(f"{name}: {batch.omitted[field].as_omission()}")
            told.add(field)
        invalid += len(batch.invalid)
        yield batch
    if invalid > INVALID_SHOWN:
        say(f"{name}: {invalid - INVALID_SHOWN:,} more rows were not tested.")
