"""Panels on which a density keeps its relative accuracy, with calculus on their nodes."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from numpy.polynomial import legendre

from ..arguments import EPSILON, Array
from ..errors import Inconclusive
from .panels import Rule, adapt, current_rule

MAX_DEPTH = 660.0
"""The density and its reciprocal must both fit in a float, with room to spare."""
TOLERANCE = 1e-10
ANALYTIC_SLACK = 300.0
MAX_FALL = 12.0
"""How far the potential may vary on one panel."""
DOUBTFUL = 1e-4
_accumulate = np.add.accumulate


class Grid:
    """A density cut off at the outer `edges` and normalised. Arrays have shape (panels, order).

    `errors` holds each panel's relative error in the density.
    """

    def __init__(self, rule: Rule, edges: Array, potential: Array, errors: Array) -> None:
        self.rule, self.edges, self.errors = rule, edges, errors
        self.widths: Array = (edges[1:] - edges[:-1])[:, None]
        self.weights: Array = self.widths * rule.weights
        fall = potential.min() - potential
        if not fall.min() > -MAX_DEPTH - 45:
            raise Inconclusive("the density spans more orders of magnitude than floats can hold")
        mass = self.weights * np.exp(fall)
        total = mass.sum()
        self.mass: Array = mass / total
        self.log_density: Array = fall - math.log(total)
        self.panel_mass: Array = self.mass.sum(axis=1)
        self.middle = int(np.searchsorted(self.panel_mass.cumsum(), 0.5))
        """The panel that holds the median."""

    @cached_property
    def x(self) -> Array:
        return self.rule.place(self.edges[:-1], self.edges[1:])

    @property
    def points(self) -> Array:
        return self.x.reshape(-1, 1)

    @property
    def doubt(self) -> str | None:
        errors = self.errors * self.panel_mass
        if errors.sum() <= DOUBTFUL:
            return None
        return f"the density could not be resolved near x = {self.edges[errors.argmax()]:.6g}"

    def mean(self, h: Array) -> float:
        return float(np.vdot(self.mass, h))

    def antiderivative(self, g: Array) -> Array:
        """The integral of g from near the median, so that no tail swamps the bulk."""
        within = (g * self.widths).dot(self.rule.running)
        steps, k = within[:, -1], self.middle
        starts = np.zeros(steps.size)
        _accumulate(steps[k:-1], out=starts[k + 1 :])
        _accumulate(-steps[:k][::-1], out=starts[:k][::-1])
        within += starts[:, None]
        return np.asarray(within)

    def pull_back(self, load: Array) -> Array:
        """The transpose of `antiderivative`: each panel sums the load of the nearer tail."""
        sums, k = load.dot(self.rule.ones), self.middle
        beyond = np.zeros(load.shape)
        _accumulate(sums[:k:-1], out=beyond[k:-1, -1][::-1])
        _accumulate(-sums[:k], out=beyond[:k, -1])
        return np.asarray((load + beyond).dot(self.rule.running.T) * self.widths)

    def flux(self, h: Array) -> Array:
        """(1/p(x)) ∫ₓ^∞ (h - E h) p."""
        return np.asarray(self.pull_back(self.mass * (h - self.mean(h))) / self.mass)

    def cdf(self, x: Array) -> Array:
        return interpolated(self.edges, self._tails[0], x).clip(0.0, 1.0)

    def sf(self, x: Array) -> Array:
        return interpolated(self.edges, self._tails[1], x).clip(0.0, 1.0)

    def quantile(self, u: Array, upper: bool = False) -> Array:
        """The points with probability u below them, or above them if `upper`."""
        sign, tail = (-1, self.sf) if upper else (1, self.cdf)
        known = (self._tails[upper] @ np.linalg.inv(self.rule.series)).ravel()[::sign]
        with np.errstate(all="ignore"):
            levels = np.log(np.maximum.accumulate(known.clip(1e-320)))
            x = np.interp(np.log(u), levels, self.x.ravel()[::sign])
            cell = np.searchsorted(levels, np.log(u)).clip(1, levels.size - 1)
            bracket = np.sort(self.x.ravel()[::sign][np.stack([cell - 1, cell])], axis=0)
            density = self.log_density @ self.rule.series
            for _ in range(5):
                step = sign * (tail(x) - u) * np.exp(-interpolated(self.edges, density, x))
                x = np.clip(x - step, *bracket)
        return np.asarray(x)

    @cached_property
    def _tails(self) -> tuple[Array, Array]:
        """Legendre series of the mass below and above each point, each summed from its own end."""
        density, running = self.mass / self.rule.weights, self.rule.running
        below = np.concatenate([[0.0], self.panel_mass[:-1].cumsum()])
        above = np.concatenate([self.panel_mass[:0:-1].cumsum()[::-1], [0.0]])
        return (
            (below[:, None] + density @ running) @ self.rule.series,
            (above[:, None] + density @ running[::-1, ::-1]) @ self.rule.series,
        )


def interpolated(edges: Array, series: Array, x: Array) -> Array:
    """A piecewise Legendre series at x, held constant outside the edges."""
    panel = np.searchsorted(edges, x).clip(1, edges.size - 1) - 1
    low, high = edges[panel], edges[panel + 1]
    t = (2 * (np.clip(x, low, high) - low) / (high - low)) - 1
    return np.asarray(legendre.legval(t, np.moveaxis(series[panel], -1, 0), tensor=False))


def resolved_grid(
    edges: Array,
    potential: Callable[[Array], Array],
    poles: Sequence[float | None],
    resolve: Callable[[Array], Array] | None,
) -> Grid:
    """Refine the edges. `poles` gives the singular edge, if any, just beyond each end."""
    rule, spans = current_rule(), edges[1:] - edges[:-1]

    def sample(low: Array, high: Array) -> Array:
        x = rule.place(low, high).ravel()
        rows = [potential(x)] if resolve is None else [potential(x), resolve(x[:, None])]
        table = np.array(rows).reshape(len(rows), low.size, -1)
        if not np.isfinite(table[0]).all():
            # An isolated zero of the density: keep it finite, so that refinement closes in on it.
            finite = np.isfinite(table[0])
            highest = np.where(finite, table[0], table[0][finite].min()).max(axis=1, keepdims=True)
            table[0] = np.where(finite, table[0], highest)
        return rule.undo_rounding(table, low, high)

    def excess(low: Array, high: Array, table: Array) -> Array:
        v, width = table[0], high - low
        lowest, highest = v.min(axis=1), v.max(axis=1)
        # A panel counts by its share of the one it was cut from, so that kinks are let go in time.
        roots, root = low.searchsorted(edges[:-1]), edges.searchsorted(low, "right") - 1
        tested = np.empty((len(table) + 1, *v.shape))
        tested[0] = np.exp(np.minimum.reduceat(lowest, roots)[root, None] - v)
        tested[1] = np.exp(v - np.maximum.reduceat(highest, roots)[root, None])
        if resolve is not None:
            tested[2] = tested[0] * np.nan_to_num(table[1], posinf=0.0, neginf=0.0)
        parts = np.abs(tested).dot(rule.weights) * width
        sizes = np.add.reduceat(parts, roots, axis=1)
        if resolve is not None:
            sizes[2] += sizes[0] * np.median(sizes[2] / sizes[0]) + 1e-300
        sizes = sizes[:, root]
        errors = rule.roughness(tested) * width / sizes
        # Where the potential is resolved its exponential is analytic, and errors are squared.
        errors[:2] = errors[:2] / ANALYTIC_SLACK + rule.roughness(v) * parts[:2] / sizes[:2]
        rounding = 8 * EPSILON * np.abs(highest) + (np.spacing(low) / spans[root]) ** 2
        over = errors.max(axis=0) / (TOLERANCE + rounding)
        return np.asarray(np.where(highest - lowest > MAX_FALL, np.maximum(over, 1e9), over))

    with np.errstate(all="ignore"):
        refined, table = adapt(edges, sample, excess)
    v = table[0]
    errors = np.minimum(rule.roughness(v), 1.0) + 2 * EPSILON * (np.abs(v[:, 0]) + 50)
    for side, pole in enumerate(poles):
        if pole is not None:
            refined, v, errors = _with_stub(side, pole, refined, v, errors)
    return Grid(rule, refined, v, errors)


def _with_stub(
    side: int, pole: float, edges: Array, v: Array, errors: Array
) -> tuple[Array, Array, Array]:
    """Close the gap to a singular edge with a flat panel that has the power law's mass."""
    outer, inner = (-1, -2) if side else (0, 1)
    outer_value, inner_value = v[outer, outer], v[outer, -1 - outer]
    power = (outer_value - inner_value) / math.log((edges[inner] - pole) / (edges[outer] - pole))
    level = outer_value + math.log1p(power)
    row, stub = v.shape[0] if side else 0, abs(edges[outer] - pole)
    return (
        np.insert(edges, row + side, pole),
        np.insert(v, row, level, axis=0),
        np.insert(errors, row, errors[outer] * 10 / (1 + power) + 10 * stub / np.ptp(edges)),
    )
