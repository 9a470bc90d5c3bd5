"""The function of y to be maximised, and the record of where it was evaluated."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...arguments import Array
from ...errors import DefinitionError, Inconclusive
from ...evaluation import OutOfTime, check_time
from ...quadrature.estimate import Estimate

Screen = Callable[[Array], tuple[Array, Array]]
"""Values and their errors at a batch of points, NaN where there are none."""

DENSE, SPARSE, SCANT = 4096, 120, 40
"""How many evaluations of a screen are affordable: batched, milliseconds each, or slower."""
RELIABLE = 0.05
"""A value whose error exceeds this share of the largest value tells nothing."""
NEGLIGIBLE = 1e-9
ENOUGH_INFINITIES = 3
"""The first may be at a point where the kernel barely moves, and so have feeble witnesses."""


@dataclass(frozen=True)
class Objective:
    """`climb(y)` returns a local maximum near y, where a gradient makes that cheap.

    `seeds` are points that a cheaper search found promising.
    """

    screen: Screen
    budget: int
    tolerance: float = 1e-10
    climb: Callable[[Array], Array] | None = None
    seeds: tuple[Array, ...] = ()
    failures: list[tuple[Array, Exception]] = field(default_factory=list)


def pointwise(estimate: Callable[[Array], Estimate], budget: int, tolerance: float) -> Objective:
    """An objective from one that takes a point at a time, and may fail far from home."""
    known: dict[bytes, tuple[float, float]] = {}
    failures: list[tuple[Array, Exception]] = []

    def attempt(y: Array) -> tuple[float, float]:
        check_time()
        try:
            result = estimate(y)
            if result.doubt:
                raise Inconclusive(result.doubt)
        except (DefinitionError, Inconclusive) as error:
            if isinstance(error, OutOfTime | Fatal):
                raise
            failures.append((y, error))
            return math.nan, math.nan
        return result.value, 0.0 if result.value == math.inf else result.error

    def screen(points: Array) -> tuple[Array, Array]:
        for y in points:
            if y.tobytes() not in known:
                known[y.tobytes()] = attempt(y)
        values, errors = np.reshape([known[y.tobytes()] for y in points], (-1, 2)).T
        return values, errors

    return Objective(screen, budget, tolerance, failures=failures)


class Fatal(DefinitionError):
    """A fault of the definition that floating point cannot explain, however far out it is."""


def shown(y: Array) -> str:
    y = np.where(np.abs(y) < 1e-8, 0.0, y) if np.abs(y).max() < 1e-8 else y
    text = ", ".join(f"{coordinate:.6g}" for coordinate in y[:6]) + (", ..." * (len(y) > 6))
    return text if len(y) == 1 else f"({text})"


class Rows(NamedTuple):
    points: Array
    values: Array
    errors: Array

    @property
    def best_lower(self) -> float:
        return float(np.fmax.reduce(self.values - self.errors, initial=0.0))

    @property
    def reliable(self) -> Array:
        scale = np.maximum(self.values, self.best_lower)
        return np.asarray(self.errors <= RELIABLE * scale + NEGLIGIBLE)

    @property
    def scores(self) -> Array:
        """What each point guarantees, and -inf where it is unreliable."""
        return np.where(self.reliable, self.values - self.errors, -math.inf)

    def select(self, index: Array) -> "Rows":
        return Rows(*(column[index] for column in self))


def joined(parts: list[Rows]) -> Rows:
    return Rows(*(np.concatenate(column) for column in zip(*parts, strict=True)))


class Table:
    """Evaluates a screen and remembers the results. A few infinite values end the search."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._parts: list[Rows] = []
        self._infinities = 0

    @property
    def is_infinite(self) -> bool:
        return self._infinities > 0

    def __call__(self, points: Array) -> Rows:
        check_time()
        if self._infinities >= ENOUGH_INFINITIES or not len(points):
            return Rows(points, *np.full((2, len(points)), math.nan))
        rows = Rows(points, *self._screen(points))
        self._parts.append(rows)
        self._infinities += int(np.count_nonzero(rows.values == math.inf))
        return rows

    @property
    def rows(self) -> Rows:
        self._parts = [joined(self._parts)]
        return self._parts[0]


class Sweep(NamedTuple):
    """The outcome of a search. `limit` is where the values head beyond it, if they still rise."""

    rows: Rows
    limit: float
    onward: Array
    """Points, ever more remote, along which they rise."""
    searched: str
    objective: Objective
    crucial: Array | None = None
    """A point at which a failure cannot be passed over, since a guide was highest there."""

    @property
    def is_unbounded(self) -> bool:
        return self.limit == math.inf or bool((self.rows.values == math.inf).any())
