"""A replay as one self-contained HTML page, whose size does not grow with the recording."""

from pipeline.replay.report.page import Report

__all__ = ["Report"]
