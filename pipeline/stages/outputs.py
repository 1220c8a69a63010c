"""The records that come out: each is an observation with more fields, on a topic or in a table."""

from typing import NamedTuple

from producers.observation.schema import Field, Kind


class Output(NamedTuple):
    topic: str
    added: tuple[Field, ...]


_PARTITION, _RUN = Field("partition", Kind.COUNT), Field("run", Kind.COUNT)
_INDEX = Field("index", Kind.COUNT)
_LEVEL, _TESTED_P = Field("level", Kind.NUMBER), Field("tested_p", Kind.NUMBER)

DELIVERED = Output("delivered", (_TESTED_P,))
DECISIONS = Output(
    "decisions",
    (
        _PARTITION,
        _INDEX,
        _LEVEL,
        Field("rejected", Kind.FLAG),
        _TESTED_P,
        Field("miscalibrated", Kind.ALARM),
        _RUN,
    ),
)
CORRUPTIONS = Output(
    "corruptions",
    (
        _TESTED_P,
        _PARTITION,
        Field("ordinal", Kind.COUNT),
        _LEVEL,
        Field("action", Kind.TEXT),
        Field("forwarded_p", Kind.NUMBER),
        _RUN,
    ),
)
ALERTS = Output(
    "alerts",
    (
        _PARTITION,
        _INDEX,
        _LEVEL,
        Field("late", Kind.FLAG),
        Field("raised_at_index", Kind.COUNT),
        _TESTED_P,
        _RUN,
    ),
)
