"""The fields of an observation. A line in `FIELDS` is all that a new optional field needs.

The readers, their `--*-column` options, the topics and every table follow from it.
"""

from enum import Enum, auto
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple

import msgspec

MAX_RECORD_BYTES = 64 << 10
"""As JSON."""
MAX_DEPTH = 128


class Kind(Enum):
    """A record with a bad value of one of the first three kinds is invalid."""

    PROBABILITY = auto()
    LABEL = auto()
    TRUTH = auto()
    # These only describe a record, which is tested whatever they hold.
    TEXT = auto()
    NUMBER = auto()
    OBJECT = auto()
    # Only stages write these.
    COUNT = auto()
    FLAG = auto()
    ALARM = auto()
    """A flag that the topics show only while it is true."""


class Field(NamedTuple):
    name: str
    kind: Kind
    option: str = ""
    """The X of `--X-column`."""
    usual: str = ""
    """Its usual names in a table, in small letters and without punctuation; the best first."""

    @property
    def describes(self) -> bool:
        return self.kind in (Kind.TEXT, Kind.NUMBER, Kind.OBJECT)


FIELDS = (
    Field("p_value", Kind.PROBABILITY, "p", "pvalue pvalues pval pvals p rawp praw prt prz"),
    Field(
        "vessel_id", Kind.LABEL, "vessel", "vesselid mmsi vessel shipid ship vesselname shipname"
    ),
    Field("time", Kind.LABEL, "time", "time timestamp datetime basedatetime timeutc date"),
    Field("id", Kind.LABEL, "id", "id recordid"),
    Field("truth", Kind.TRUTH, "truth", "truth groundtruth isalternative isanomaly label"),
    Field("sensor", Kind.TEXT, "sensor", "sensor sensorid sensorname"),
    Field("name", Kind.TEXT, "name", "name vesselname shipname"),
    Field("lat", Kind.NUMBER, "lat", "lat latitude"),
    Field("lon", Kind.NUMBER, "lon", "lon longitude lng long"),
    Field("reason", Kind.TEXT, "reason", "reason"),
    Field("details", Kind.OBJECT, "details", "details"),
    Field("p_floor", Kind.NUMBER, "p_floor", "pfloor"),
    Field("p_ceiling", Kind.NUMBER, "p_ceiling", "pceiling"),
)
BY_NAME = {field.name: field for field in FIELDS}

NO_OBJECT = msgspec.Raw()
_IN_JSON: dict[Kind, tuple[Any, ...]] = {
    Kind.PROBABILITY: (Annotated[float, msgspec.Meta(ge=0, le=1)],),
    Kind.LABEL: (str | int | float | None, None),
    Kind.TRUTH: (bool | Literal[0, 1] | None, None),
    Kind.TEXT: (str | int | float | None, None),
    Kind.NUMBER: (float | None, None),
    Kind.OBJECT: (msgspec.Raw, NO_OBJECT),
    Kind.COUNT: (int | None, None),
    Kind.FLAG: (bool | None, None),
    Kind.ALARM: (bool, False),
}
"""Each kind's type, and the value that is left out."""


@cache
def record_type(fields: tuple[Field, ...]) -> Any:
    """The class of a JSON record with these fields."""
    typed: Any = [(field.name, *_IN_JSON[field.kind]) for field in fields]
    return msgspec.defstruct("Record", typed, omit_defaults=True, gc=False)


Observation = record_type(FIELDS)
