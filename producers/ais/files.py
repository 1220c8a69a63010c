"""Telling an AIS file's format from its content, and reading its fixes in the file's order."""

import zipfile
import zlib
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO, cast

from producers.ais.fixes import Fixes, Skipped
from producers.ais.names import Names
from producers.ais.nmea import LOOKS_LIKE_NMEA, Decoder
from producers.ais.table import NAMES, REQUIRED, best_header, read_table
from producers.base.errors import BluewatchError
from producers.recording.layout import HEAD_LINES
from producers.tables.stream import Stream, line_chunks, naming_errors, open_stream

_ZIP = b"PK\x03\x04"
_DOCUMENTS = (".xml", ".pdf", ".html", ".md", "readme.txt", ".ds_store", "/")


def read_fixes(
    source: str, day_first: bool | None, skipped: Skipped, names: Names
) -> Iterator[Fixes]:
    """The fixes of a file, or of standard input for "-"."""
    damage = EOFError, zlib.error, zipfile.BadZipFile
    with naming_errors(source, *damage), open_stream(source) as stream:
        for content in _members(stream) if stream.head.startswith(_ZIP) else [stream]:
            yield from _read(line_chunks(content, None), day_first, skipped, names)


def _members(stream: Stream) -> Iterator[Stream]:
    """The data files in a zip archive, which is how both agencies publish a day."""
    if not stream.file.seekable():
        raise BluewatchError("a zip archive cannot be read from a pipe. Give its path.")
    with zipfile.ZipFile(stream.file) as archive:
        if "[Content_Types].xml" in archive.namelist():
            raise BluewatchError("it is a workbook. Save it as CSV.")
        for name in archive.namelist():
            if name.lower().endswith(_DOCUMENTS) or name.startswith("__MACOSX/"):
                continue
            try:
                file = archive.open(name)
            except RuntimeError as error:  # a password, or a method that Python lacks
                raise BluewatchError(f"{error}. Unpack it first.") from error
            with file:
                yield Stream(file.read(4), cast(BinaryIO, file), live=False)


def _read(
    chunks: Iterator[bytes], day_first: bool | None, skipped: Skipped, names: Names
) -> Iterator[Fixes]:
    head = b""
    for chunk in chunks:
        head += chunk
        if head.count(b"\n") >= HEAD_LINES:
            break
    lines = head.split(b"\n", HEAD_LINES)[:-1]
    header = best_header([line.decode(errors="replace") for line in lines])
    if not header.missing:
        below = head.split(b"\n", header.line + 1)[-1]
        yield from read_table(chain([below], chunks), header, day_first, skipped, names)
    elif LOOKS_LIKE_NMEA.search(head):
        decoder = Decoder(skipped, names)
        for chunk in chain([head], chunks):
            decoder.feed(chunk)
            yield decoder.take()
        decoder.finish()
    elif not head.strip():
        raise BluewatchError("it is empty.")
    elif len(header.missing) < len(REQUIRED):
        wanted = ", and none called ".join(
            " or ".join(NAMES[field][:2]) for field in header.missing
        )
        raise BluewatchError(f"its header, line {header.line + 1}, has no column called {wanted}.")
    else:
        raise BluewatchError(
            "it is neither an NMEA log nor a CSV table whose header names "
            "MMSI, time, latitude and longitude."
        )
