"""A file or a pipe as bytes, and text as chunks of whole lines."""

import codecs
import io
import json
import re
import select
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np
import pyarrow as pa

from producers.base.errors import BluewatchError

CHUNK_BYTES = 1 << 20
MAX_LINE_BYTES = 16 << 20
_CODECS = {b"\x1f\x8b\x08": "gzip", b"BZh[1-9]1AY&": "bz2", b"\\(\xb5\x2f\xfd": "zstd"}
HEAD_BYTES = 8
_GATHER_SECONDS = 0.01
"""How long lines from a pipe wait for others to join their chunk."""


@dataclass(frozen=True, slots=True)
class Stream:
    """`head` is the content's first bytes, already taken from `file`."""

    head: bytes
    file: BinaryIO
    live: bool
    """Whether `file` is a pipe or a terminal, whose next bytes may be long in coming."""

    def blocks(self) -> Iterator[bytes]:
        yield self.head
        while block := self._available() if self.live else self.file.read(CHUNK_BYTES):
            yield block

    def _available(self) -> bytes:
        read = cast(io.BufferedReader, self.file).read1
        block = bytearray(read(CHUNK_BYTES))
        deadline = time.monotonic() + _GATHER_SECONDS
        while block and len(block) < CHUNK_BYTES and (wait := deadline - time.monotonic()) > 0:
            if not (select.select([self.file], [], [], wait)[0] and (more := read(CHUNK_BYTES))):
                break
            block += more
        return bytes(block)


class _Rewound(io.RawIOBase):
    """A stream's content from its first byte, as a file."""

    def __init__(self, stream: Stream) -> None:
        self._head, self._file = stream.head, stream.file

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1, /) -> bytes:
        head, self._head = self._head, b""
        return head or self._file.read(size)


def source_name(source: object) -> str:
    if not isinstance(source, str):
        return "the table"
    return "standard input" if source == "-" else source


@contextmanager
def naming_errors(source: object, *damage: type[Exception]) -> Iterator[None]:
    """Say which file an error is about. `damage` is what else a broken file of its kind raises."""
    name = source_name(source)
    unreadable: tuple[type[Exception], ...] = (OSError, pa.ArrowException, *damage)
    try:
        yield
    except BluewatchError as error:
        raise BluewatchError(f"{name}: {error}") from error
    except unreadable as error:
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise BluewatchError(f"cannot read {name}: {cause}.") from error


@contextmanager
def open_stream(source: str) -> Iterator[Stream]:
    """Open a path, or standard input for "-", and undo any compression."""
    with ExitStack() as stack:
        file = sys.stdin.buffer if source == "-" else stack.enter_context(Path(source).open("rb"))
        stream = Stream(file.read(HEAD_BYTES), file, live=not file.seekable())
        for magic, codec in _CODECS.items():
            if re.match(magic, stream.head):
                raw = pa.PythonFile(_Rewound(stream), "r")
                file = stack.enter_context(pa.CompressedInputStream(raw, codec))
                stream = Stream(file.read(HEAD_BYTES), file, live=False)
        yield stream


def _utf8(stream: Stream, encoding: str | None) -> Iterator[bytes]:
    encoding = codecs.lookup(encoding or json.detect_encoding(stream.head)).name
    if encoding.startswith("utf-8"):
        head = stream.head.removeprefix(codecs.BOM_UTF8)
        yield from Stream(head, stream.file, stream.live).blocks()
        return
    try:
        yield from map(str.encode, codecs.iterdecode(stream.blocks(), encoding))
    except UnicodeError as error:
        raise BluewatchError(f"it is not {encoding} text. Name its --encoding.") from error


def line_chunks(stream: Stream, encoding: str | None) -> Iterator[bytes]:
    """The content in UTF-8, in pieces that end with a line. Every line ends with one "\\n"."""
    rest = b""
    for block in _utf8(stream, encoding):
        # A final "\r" may be half of "\r\n".
        end = (block.rfind(b"\n") + 1) or (block.rfind(b"\r", 0, -1) + 1)
        if end:
            yield _unix(b"".join((rest, memoryview(block)[:end])))
            rest = b""
        rest += block[end:]
        if len(rest) > MAX_LINE_BYTES:
            raise BluewatchError(
                f"a line is longer than {MAX_LINE_BYTES >> 20} MiB. Put each record on its own."
            )
    if rest:
        yield _unix(rest + b"\n")


def _unix(chunk: bytes) -> bytes:
    if b"\r" not in chunk:
        return chunk
    codes = np.frombuffer(chunk, np.uint8)
    if ((codes[:-1] == ord("\r")) & (codes[1:] != ord("\n"))).any() or chunk.endswith(b"\r"):
        return chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return chunk.replace(b"\r", b"")  # the same for Windows's line ends, and much faster
