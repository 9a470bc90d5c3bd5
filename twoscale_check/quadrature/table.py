"""A costly log density on the line, as a piecewise polynomial with its error."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ..arguments import EPSILON, Array
from ..errors import Inconclusive
from .grid import MAX_DEPTH, interpolated
from .panels import Rule, adapt, current_rule
from .rows import NOISE_SHARE

Noisy = Callable[[Array], tuple[Array, Array]]
"""Values at points of the line, and their errors."""

TOLERANCE = 1e-10
REACH = 1e4
"""A table ends where the log density is this far below its peak."""
_SLIVER = 1e-9
"""A panel that is still rough at this share of the table's span holds a jump."""
_SCOUTS = np.split(2.0 ** np.arange(42), [9, 18])
_LADDER = np.concatenate([[0.0, 4.0, 12.0], 48.0 * 6.0 ** np.arange(14)])


class Table:
    """`values` and their `errors` have shape (panels, order). Beyond `span` nothing is known."""

    def __init__(self, rule: Rule, edges: Array, values: Array, errors: Array) -> None:
        self.rule, self.edges, self.span = rule, edges, edges[[0, -1]]
        finite = np.isfinite(values)
        self._empty = np.where(np.isnan(values).any(axis=1), np.nan, -np.inf)
        self._filled = finite.any(axis=1) & ~np.isnan(self._empty)
        # The support ends inside a panel that is partly empty, which by now is very narrow.
        lowest = np.where(finite, values, np.inf).min(axis=1, keepdims=True)
        self._values = np.where(self._filled[:, None], np.where(finite, values, lowest), 0.0)
        roughness = rule.roughness(self._values)
        # Across a cliff the polynomial would overshoot, and make mass out of nothing.
        cliffs = (roughness > 1) & (np.diff(edges) < _SLIVER * np.ptp(edges))
        self._values[cliffs] = self._values[cliffs].max(axis=1, keepdims=True)
        self._series = self._values @ rule.series
        rounding = 64 * EPSILON * np.abs(self._values).max(axis=1)
        self._own_errors = np.where(cliffs, 1.0, roughness) + rounding
        self._nodes = rule.place(edges[:-1], edges[1:]).ravel()
        self._inherited = np.where(finite, errors, 1.0).ravel()

    def values(self, x: Array) -> Array:
        panel = self._panel(x)
        values = interpolated(self.edges, self._series, x)
        values = np.where(self._filled[panel], values, self._empty[panel])
        return np.where((x >= self.span[0]) & (x <= self.span[1]), values, np.nan)

    def errors(self, x: Array) -> Array:
        return np.asarray(
            self._own_errors[self._panel(x)] + np.interp(x, self._nodes, self._inherited)
        )

    def slopes(self, x: Array) -> tuple[Array, Array]:
        """The derivative and its error, which Markov's inequality bounds."""
        width = np.diff(self.edges)[self._panel(x)]
        slopes = interpolated(self.edges, self._slope_series, x) / width
        known = (x >= self.span[0]) & (x <= self.span[1])
        return np.where(known, slopes, np.nan), self.errors(x) * self.rule.nodes.size**2 / width

    @cached_property
    def _slope_series(self) -> Array:
        return np.asarray((self._values - self._values[:, :1]) @ self.rule.slope @ self.rule.series)

    def _panel(self, x: Array) -> Array:
        return np.asarray(np.searchsorted(self.edges, x).clip(1, self.edges.size - 1) - 1)


def ladder(centre: float, scale: float, low: float, high: float) -> Array:
    """Edges from `low` to `high`, ever further apart away from the centre."""
    edges = centre + scale * np.concatenate([-_LADDER[:0:-1], _LADDER])
    margin = 0.3 * np.abs(edges - centre)
    return np.concatenate([[low], edges[(edges - margin > low) & (edges + margin < high)], [high]])


def tabulated(
    function: Noisy, edges: Array, depth_at: Callable[[Array], Array] | None = None
) -> Table:
    """Refine the edges, asking less the deeper a point lies: by default, below the top value."""
    rule = current_rule()

    def sample(low: Array, high: Array) -> Array:
        table = np.reshape(function(rule.place(low, high).ravel()), (2, low.size, -1))
        if np.isfinite(table[0]).all():
            table[0] = rule.undo_rounding(table[0], low, high)
        return table

    def excess(low: Array, high: Array, table: Array) -> Array:
        values, errors = table
        finite = np.isfinite(values)
        highest = np.where(finite, values, -np.inf).max(axis=1)
        depth = highest.max() - highest
        if depth_at is not None:
            depth = depth_at(rule.place(low, high)).min(axis=1)
        allowed = TOLERANCE * np.where(depth > MAX_DEPTH, 1e3 * depth, 1 + depth)
        noise = NOISE_SHARE * errors + 128 * EPSILON * np.abs(values)
        allowed += np.median(np.where(finite, noise, 0.0), axis=1)
        rough = np.where(finite.all(axis=1), rule.roughness(values), finite.any(axis=1))
        # A panel counts by its share of the one it was cut from, so that kinks are let go in time.
        share = (high - low) / np.diff(edges)[np.searchsorted(edges, low, side="right") - 1]
        over: Array = np.minimum(rough, 1e3) * np.minimum(100 * share, 1.0) / allowed
        return np.nan_to_num(over)

    with np.errstate(all="ignore"):
        refined, (values, errors) = adapt(edges, sample, excess)
        return Table(rule, refined, values, errors)


def reach(
    function: Noisy, near: tuple[float, float], support: Array, hints: Array, limit: float
) -> Array:
    """How far each way a log density can be evaluated and is within `limit` of its peak."""
    centre, scale = near
    x, values = np.empty(0), np.empty(0)
    sides, extra = np.array([-1.0, 1.0]), np.append(hints, centre)
    for distances in _SCOUTS:
        new = np.append(extra, centre + scale * np.outer(sides, distances))
        new = new[(new > support[0]) & (new < support[1])]
        if new.size:
            x, unique = np.unique(np.append(x, new), return_index=True)
            values = np.append(values, function(new)[0])[unique]
        if not np.isfinite(values).any():
            raise Inconclusive("the mass of a derived density could not be found")
        depth = np.nanmax(values) - values
        first, last = np.flatnonzero(depth < limit)[[0, -1]]
        sides, extra = np.array([-1.0, 1.0])[[first == 0, last == x.size - 1]], np.empty(0)

    def end(inner: int, outer: int, bound: float) -> float:
        if not 0 <= outer < x.size:
            return bound if np.isfinite(bound) else x[inner]
        if np.isnan(depth[outer]):
            between = np.linspace(x[inner], x[outer], 17)
            return float(between[np.append(np.isnan(function(between[1:-1])[0]), True).argmax()])
        if np.isinf(depth[outer]):
            return float(x[outer])
        heights = np.sqrt(depth[[inner, outer]])
        return float(np.interp(np.sqrt(limit), heights, x[[inner, outer]]))

    return np.array([end(first, first - 1, support[0]), end(last, last + 1, support[1])])
