"""The range of one drawn number: how it is sampled, moved and rounded."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from functools import cached_property
from random import Random
from typing import Any, Literal

from hypothesis.strategies import SearchStrategy

_CELLS = 48
_FINE = 128
"""Under a plain @given a number is a cell and a place within it. The lower places are round."""
_MAX_DIGITS = 12
_SCALES: dict[str, tuple[Callable[[float], float], Callable[[float], float]]] = {
    "linear": (float, float),
    "log": (math.log, math.exp),
    "wide": (math.asinh, math.sinh),
}


@dataclass(frozen=True)
class Axis:
    """Numbers from `low` to `high`, at positions from 0 to 1."""

    low: float
    high: float
    simplest: float
    scale: Literal["linear", "log", "wide"] = "linear"

    @cached_property
    def _ends(self) -> tuple[float, float]:
        forward = _SCALES[self.scale][0]
        return forward(self.low), forward(self.high)

    def clip(self, value: float) -> float:
        return min(max(value, self.low), self.high)

    def at(self, position: float) -> float:
        if not 0 < position < 1:
            return self.low if position <= 0 else self.high
        start, end = self._ends
        return self.clip(_SCALES[self.scale][1]((1 - position) * start + position * end))

    def position(self, value: float) -> float:
        start, end = self._ends
        if start == end or math.isnan(value):
            return 0.0
        return (_SCALES[self.scale][0](self.clip(value)) - start) / (end - start)

    def round_near(self, position: float) -> float:
        """The roundest number within half a cell."""
        return next(
            value
            for value in self.roundings(self.at(position))
            if abs(self.position(value) - position) <= 0.5 / _CELLS or self.low == self.high
        )

    def roundings(self, value: float) -> Iterator[float]:
        """Numbers that might stand in for `value`, the simplest first and itself last."""
        yield self.simplest
        yield from (n for n in (0.0, 1.0, -1.0, 2.0, 0.5) if self.low <= n <= self.high)
        for digits in range(1, _MAX_DIGITS):
            either = [
                float(Context(digits, rounding).plus(Decimal(value)))
                for rounding in (ROUND_FLOOR, ROUND_CEILING)
            ]
            either.sort(key=lambda n: abs(n - value))
            yield from (n for n in either if self.low <= n <= self.high)
        yield value

    def clutter(self, value: float) -> float:
        """How much there is to read: nothing for the simplest number, then about 1 a digit."""
        if value == self.simplest:
            return 0.0
        if value in (0, 1):
            return 0.5
        if not math.isfinite(value):
            return _MAX_DIGITS
        digits = len(Decimal(repr(value)).normalize().as_tuple().digits)
        return digits + math.tanh(abs(math.log10(abs(value))) / 10) + 0.01 * (value < 0)

    def sample(self, random: Random) -> float:
        """Equality cases sit at the ends and at round numbers, so those get weight of their own."""
        kind, position = random.random(), random.random()
        if kind < 0.12:
            return self.at(round(position))
        if kind < 0.16 and self.low < 0 < self.high:
            return 0.0
        if kind < 0.3:
            centre = self.position(self.simplest)
            return self.at(centre + (position - centre) * 10 ** (-2 * random.random()))
        return self.round_near(position) if kind < 0.45 else self.at(position)


class Numbers(SearchStrategy[float]):
    def __init__(self, axis: Axis) -> None:
        super().__init__()
        self.axis = axis

    def __repr__(self) -> str:
        log = ", log=True" if self.axis.scale == "log" else ""
        return f"numbers({self.axis.low!r}, {self.axis.high!r}{log})"

    def do_draw(self, data: Any) -> float:
        axis = self.axis
        if hasattr(data.provider, "draw_number"):
            return float(data.provider.draw_number(axis))
        # Integers, because target() climbs them, and from the simplest, where shrinking leads.
        centre = axis.position(axis.simplest)
        cell = data.draw_integer(-math.ceil(centre * _CELLS), math.ceil((1 - centre) * _CELLS))
        place = data.draw_integer(0, 2 * _FINE - 1)
        if place < _FINE:
            return axis.round_near(min(max(centre + cell / _CELLS, 0.0), 1.0))
        return axis.at(centre + (cell + place / _FINE - 1.5) / _CELLS)


def numbers(
    low: float, high: float, *, log: bool = False, simplest: float | None = None
) -> SearchStrategy[float]:
    """Floats that a conjecture's search moves finely. They shrink to `simplest`, or to 0 or 1."""
    low, high = float(low), float(high)
    if not (low <= high and math.isfinite(high - low)):
        raise ValueError(f"need finite bounds with low <= high, not {low} and {high}")
    if log and low <= 0:
        raise ValueError(f"a logarithmic scale needs a positive lower bound, not {low}")
    start = float(log if simplest is None else simplest)
    return Numbers(Axis(low, high, min(max(start, low), high), "log" if log else "linear"))
