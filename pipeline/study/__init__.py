"""Measuring the procedures: by simulation, on a recording, and as the thesis does."""
