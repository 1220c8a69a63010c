"""Keeping text from running as a formula: an apostrophe goes in front, and comes off on reading."""

import pyarrow as pa
import pyarrow.compute as pc

from producers.observation.columns import text_buffers

_FORMULA = r"['\s]*[=+\-@]"
_FIRST_BYTES = b"'=+-@ \t\n\f\r"


def _may_start_with(column: pa.StringArray, characters: bytes) -> bool:
    """A quick look at first bytes, which spares most columns the regular expression."""
    if column.null_count == len(column):
        return False
    offsets, data = text_buffers(column)
    first = data.take(offsets[:-1], mode="clip").tobytes() if len(data) else b""
    return any(character in first for character in characters)


def defuse(column: pa.StringArray) -> pa.StringArray:
    if not _may_start_with(column, _FIRST_BYTES):
        return column
    return pc.replace_substring_regex(column, f"^({_FORMULA})", r"'\1")


def restore(column: pa.StringArray) -> pa.StringArray:
    """Undo `defuse`."""
    if not _may_start_with(column, b"'"):
        return column
    return pc.replace_substring_regex(column, f"^'({_FORMULA})", r"\1")
