"""What a user can say about a recording, and how its columns are found otherwise."""

import re
from collections.abc import Sequence
from typing import Literal

from producers.base.errors import BluewatchError
from producers.calibration import Calibration
from producers.observation.schema import BY_NAME

_SHOWN_COLUMNS = 20
_PUNCTUATION = re.compile(r"[\W_]+")


def fold(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return _PUNCTUATION.sub("", name.casefold())


def shown(value: object) -> str:
    """A value of the file, short enough for a message."""
    text = repr(value)
    return text if len(text) <= 42 else f"{text[:39]}..."


class ReadOptions:
    """`X_column` gives a field's column by name or by number from 1; "none" leaves it out."""

    def __init__(
        self,
        z_column: str | None = None,
        z_tail: Literal["upper", "lower", "both"] = "upper",
        encoding: str | None = None,
        score_column: str | None = None,
        score_tail: Literal["upper", "lower"] = "upper",
        calibration: str | Calibration | None = None,
        **columns: str | None,
    ) -> None:
        self.z_column, self.z_tail, self.encoding = z_column, z_tail, encoding
        self.score_tail, self.calibration = score_tail, calibration
        self.unbounded = bool(z_column or score_column)
        """Whether the column that stands for the p-values may hold any number."""
        self.by_name_only = False
        fields = {f"{field.option}_column": name for name, field in BY_NAME.items()}
        self._asked = {fields[option]: column for option, column in columns.items() if column}
        if len(given := [*filter(None, (self.asked("p_value"), z_column, score_column))]) > 1:
            raise BluewatchError("give only one of --p-column, --z-column and --score-column.")
        self._asked |= dict(zip(["p_value"], given, strict=False))
        if bool(score_column) != (calibration is not None):
            raise BluewatchError("--score-column and --calibration go together.")
        try:
            "".encode(encoding or "utf-8")
        except LookupError:
            raise BluewatchError(f"--encoding: {encoding!r} is not known.") from None

    def asked(self, field: str) -> str | None:
        """The column that the user named for a field."""
        return self._asked.get(field)

    def files(self, source: object) -> list[str]:
        """Those that reading `source` opens."""
        return [name for name in (source, self.calibration) if isinstance(name, str)]

    def for_calibration(self, column: str | None) -> "ReadOptions":
        """To read ordinary scores as they stand, into `p_value`. With no column, from a list."""
        truth = None if self.requires("truth") else self.asked("truth")
        options = ReadOptions(encoding=self.encoding, p_column=column, truth_column=truth)
        options.unbounded = options.by_name_only = True
        return options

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
        if self.by_name_only and field == "p_value" and not asked:
            return []
        wanted = [fold(asked)] if asked else BY_NAME[field].usual.split()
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
        for field in BY_NAME:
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
            "Name it with --p-column, or a column of scores with --z-column or --score-column."
        )
