"""Drawing in inline SVG. The style sheet gives each class its colour."""

import math
from collections.abc import Sequence
from html import escape
from typing import Any

import numpy as np
from numpy.typing import NDArray

Values = NDArray[Any]

_LEFT, _RIGHT, _TOP, _BOTTOM = 58, 22, 12, 26


def round_ticks(limit: float, most: int, least_step: float = 0) -> list[float]:
    """From 0 to `limit` in steps of 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(limit / most))
    step = max(least_step, next(n * power for n in (1, 2, 5, 10) if n * power * most >= limit))
    return [n * step for n in range(int(limit / step + 1e-9) + 1)]


def count_label(count: float) -> str:
    for size, unit in ((1e9, "G"), (1e6, "M")):
        if count >= size:
            return f"{count / size:g}{unit}"
    return f"{count:,.0f}"


class Plot:
    """Records run from left to right, and values from `bottom` to `top`."""

    def __init__(
        self,
        size: tuple[int, int],
        records: int,
        bottom: float,
        top: float,
        ticks: Sequence[tuple[float, str]],
    ) -> None:
        self._width, self._height = size
        self._records, self._bottom, self._top = records, bottom, top
        self._shapes: list[str] = []
        for value, label in ticks:
            self.rule("grid", value)
            self._text("end", _LEFT - 8, self._y(value) + 4, label)
        for tick in round_ticks(records, self._width // 110, least_step=1):
            self._text("middle", self._x(tick), self._height - 6, count_label(tick))

    def _x(self, record: Any) -> Any:
        return _LEFT + record / self._records * (self._width - _LEFT - _RIGHT)

    def _y(self, value: Any) -> Any:
        share = np.clip((self._top - value) / (self._top - self._bottom), 0, 1)
        return _TOP + share * (self._height - _TOP - _BOTTOM)

    def _text(self, anchor: str, x: float, y: float, label: str) -> None:
        self._shapes.append(f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{label}</text>')

    def _path(self, style: str, steps: str) -> None:
        if steps:
            self._shapes.append(f'<path class="{style}" d="{steps}"/>')

    def _points(self, records: Values, values: Values) -> str:
        pairs = zip(self._x(records), self._y(values), strict=True)
        return " ".join(f"{x:.1f} {y:.1f}" for x, y in pairs)

    def rule(self, style: str, value: float) -> None:
        self.line(style, np.array([0, self._records]), np.array([value, value]))

    def line(self, style: str, records: Values, values: Values) -> None:
        self._path(f"line {style}", f"M{self._points(records, values)}")

    def band(self, style: str, records: Values, low: Values, high: Values) -> None:
        there, back = self._points(records, low), self._points(records[::-1], high[::-1])
        self._path(f"area {style}", f"M{there} {back}Z")

    def shade(self, style: str, starts: Values, stops: Values) -> None:
        """The plot's whole height, from each start to its stop."""
        spans = zip(self._x(starts), self._x(stops), strict=True)
        floor = self._height - _BOTTOM
        self._path(
            f"area {style}", "".join(f"M{a:.1f} {_TOP}H{b:.1f}V{floor}H{a:.1f}Z" for a, b in spans)
        )

    def strokes(self, style: str, records: Values, starts: Values, stops: Values) -> None:
        """Upright strokes with round ends: one of no length is a dot."""
        ends = zip(self._x(records), self._y(starts), self._y(stops), strict=True)
        self._path(f"dots {style}", "".join(f"M{x:.1f} {a:.0f}V{b:.0f}" for x, a, b in ends))

    def figure(self, title: str, legend: Sequence[tuple[str, str]], note: str) -> str:
        """`legend` pairs classes with labels."""
        keys = "".join(
            f'<li><i class="{style}"></i>{escape(label)}</li>' for style, label in legend
        )
        return (
            f'<figure><h2>{escape(title)}</h2><ul class="legend">{keys}</ul>'
            f'<svg viewBox="0 0 {self._width} {self._height}" role="img" '
            f'aria-label="{escape(title)}">{"".join(self._shapes)}</svg>'
            f"<figcaption>{escape(note)}</figcaption></figure>"
        )
