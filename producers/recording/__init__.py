"""Recorded p-values: CSV and its relatives, JSON Lines and Parquet. See docs/reference/files.md."""

from producers.recording.options import ReadOptions
from producers.recording.reader import read_recording

__all__ = ["ReadOptions", "read_recording"]
