"""What a user can say about a recording, and how its columns are found otherwise."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from producers.base.errors import BluewatchError

USUAL_NAMES = {
    "p_value": ("pvalue", "pvalues", "pval", "pvals", "p", "rawp", "praw", "prt", "prz"),
    "vessel_id": ("vesselid", "mmsi", "vessel", "shipid", "ship", "vesselname", "shipname"),
    "time": ("time", "timestamp", "datetime", "basedatetime", "timeutc", "date"),
    "id": ("id", "recordid"),
    "truth": ("truth", "groundtruth", "isalternative", "isanomaly", "label"),
}
"""Each field's column names as `fold` gives them, the preferred one first."""
_SHOWN_COLUMNS = 20
_PUNCTUATION = re.compile(r"[\W_]+")


def fold(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return _PUNCTUATION.sub("", name.casefold())


def shown(value: object) -> str:
    """A value of the file, short enough for a message."""
    text = repr(value)
    return text if len(text) <= 42 else f"{text[:39]}..."


@dataclass(frozen=True, slots=True)
class ReadOptions:
    """A column is given by name or by number from 1; "none" leaves an optional field out."""

    p_column: str | None = None
    z_column: str | None = None
    z_tail: Literal["upper", "lower", "both"] = "upper"
    vessel_column: str | None = None
    time_column: str | None = None
    id_column: str | None = None
    truth_column: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.p_column and self.z_column:
            raise BluewatchError("give --p-column or --z-column, not both.")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise BluewatchError(f"--encoding: {self.encoding!r} is not known.") from None

    def asked(self, field: str) -> str | None:
        """The column that the user named for a field."""
        return {
            "p_value": self.p_column or self.z_column,
            "vessel_id": self.vessel_column,
            "time": self.time_column,
            "id": self.id_column,
            "truth": self.truth_column,
        }[field]

    def position(self, field: str) -> int:
        """The number that the user gave for the field's column, or 0."""
        asked = self.asked(field) or ""
        return int(asked) if asked.isdecimal() else 0

    def requires(self, field: str) -> bool:
        return field == "p_value" or (self.asked(field) or "none").casefold() != "none"

    def matches(self, field: str, names: Sequence[str]) -> list[int]:
        """Which of the names could be the field's, the best first."""
        asked = self.asked(field)
        if asked and (asked in names or not fold(asked).strip("0123456789")):
            return [column for column, name in enumerate(names) if name == asked]
        wanted = [fold(asked)] if asked else USUAL_NAMES[field]
        folded = list(map(fold, names))
        found = [column for column, name in enumerate(folded) if name in wanted]
        return sorted(found, key=lambda column: wanted.index(folded[column]))

    def p_column_among(self, names: Sequence[str]) -> list[int]:
        """`matches` for the p-values, where a guess between two columns will not do."""
        found = self.matches("p_value", names)
        found = [column for column in found if names[column] == "p_value"] or found
        if len(found) > 1:
            rivals = " and ".join(f"{n + 1} ({shown(names[n])})" for n in sorted(found)[:5])
            raise BluewatchError(
                f"columns {rivals} could each hold the p-values. Choose with --p-column."
            )
        return found

    def locate(self, names: Sequence[str], unnamed_p: int | None = None) -> dict[str, int]:
        """The column of each field that the table has; of p-values, `unnamed_p` failing all."""
        columns = {}
        for field in USUAL_NAMES:
            if 1 <= self.position(field) <= len(names):
                columns[field] = self.position(field) - 1
            elif found := (
                self.p_column_among(names) if field == "p_value" else self.matches(field, names)
            ):
                columns[field] = found[0]
            elif field == "p_value" and unnamed_p is not None and not self.asked(field):
                columns[field] = unnamed_p
            elif self.requires(field):
                raise self.missing(field, names)
        return columns

    def missing(self, field: str, names: Sequence[str]) -> BluewatchError:
        listed = ", ".join(map(shown, names[:_SHOWN_COLUMNS]))
        listed += ", ..." if len(names) > _SHOWN_COLUMNS else ""
        if asked := self.asked(field):
            return BluewatchError(f"there is no column {asked!r}. The columns are: {listed}.")
        return BluewatchError(
            f"found no column of p-values among: {listed}. "
            "Name it with --p-column, or a column of z-scores with --z-column."
        )
