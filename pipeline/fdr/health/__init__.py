"""Noticing when a sensor's p-values endanger the guarantee or the power.

The state moves one record at a time, so how the input is cut into batches changes nothing.
No alarm feeds back into a decision. docs/evidence/health.md gives their measured rates.
"""

from pipeline.fdr.health.reach import LAYERS, Blindness, Sight
from pipeline.fdr.health.sensors import (
    MAX_SENSORS,
    OTHERS,
    UNNAMED,
    FeedHealth,
    Sensor,
    State,
    Tests,
    from_format_1,
)
from pipeline.fdr.health.shape import SYMPTOMS

__all__ = [
    "LAYERS",
    "MAX_SENSORS",
    "OTHERS",
    "SYMPTOMS",
    "UNNAMED",
    "Blindness",
    "FeedHealth",
    "Sensor",
    "Sight",
    "State",
    "Tests",
    "from_format_1",
]
