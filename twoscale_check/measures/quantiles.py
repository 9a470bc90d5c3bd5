"""The distribution function and the quantiles of a measure on the line."""

from typing import Protocol

import numpy as np
from scipy.special import ndtr

from ..arguments import Array
from ..errors import Inconclusive
from ..quadrature.grid import Grid, interpolated, resolved_grid
from ..quadrature.line import Line
from .bulk import landmarks, line_of
from .derived import potential_error
from .functionals import ROUNDING
from .gaussian import Gaussian
from .measure import Measure
from .pushforward import Lazy

DEPTH = 90.0


class Distribution(Protocol):
    """`nodes` are increasing points that resolve the law."""

    nodes: Array
    doubt: str | None

    def tail(self, x: Array, upper: Array) -> tuple[Array, Array]:
        """The mass above x where `upper` and up to it elsewhere, and its error."""

    def quantile(self, scores: Array) -> tuple[Array, Array]:
        """The quantiles that match these normal scores, and their errors."""


def distribution(measure: Measure) -> Distribution:
    if isinstance(measure, Gaussian):
        return _Normal(measure)
    return _WithAtom(measure) if isinstance(measure, Lazy) else _Gridded(measure)


class _Normal:
    doubt: str | None = None

    def __init__(self, measure: Gaussian) -> None:
        self._mean, self._spread = measure.mean[0], measure.cholesky[0, 0]
        self.nodes = self.quantile(np.linspace(-13, 13, 261))[0]

    def tail(self, x: Array, upper: Array) -> tuple[Array, Array]:
        z = (x - self._mean) / self._spread
        mass = ndtr(np.where(upper, -z, z))
        return mass, ROUNDING * (4 + z**2) * mass

    def quantile(self, scores: Array) -> tuple[Array, Array]:
        offsets = self._spread * scores
        return self._mean + offsets, ROUNDING * (abs(self._mean) + np.abs(offsets))


class _WithAtom:
    def __init__(self, measure: Lazy) -> None:
        self._moves, self._chance = _Gridded(measure.moves), measure.moving_chance
        self._point, self.doubt = measure.point[0], self._moves.doubt
        self.nodes = np.union1d(self._moves.nodes, np.nextafter(self._point, [-np.inf, np.inf]))

    def tail(self, x: Array, upper: Array) -> tuple[Array, Array]:
        (mass, error), chance = self._moves.tail(x, upper), self._chance.value
        staying = (1 - chance) * (upper == (x < self._point))
        return chance * mass + staying, error + self._chance.error

    def quantile(self, scores: Array) -> tuple[Array, Array]:
        raise Inconclusive("W2 is not computed for a law with an atom; W1 is")


class _Gridded:
    """From the panels of a density, across gaps in its support too."""

    def __init__(self, measure: Measure) -> None:
        line = line_of(measure)
        self.grid = grid = _spanning_grid(line)
        self.nodes = grid.x.ravel()
        self.doubt = grid.doubt or measure.log_normaliser.doubt
        computed = grid.mean(
            np.resize(potential_error(measure.potential, grid.points), grid.x.shape)
        )
        self._relative = float(grid.errors @ grid.panel_mass) + 2 * computed
        ends = grid.edges[[0, -1]]
        beyond = np.exp(grid.log_density[[0, -1], [0, -1]]) * np.abs(ends - line.centre)
        self._cut_off = 10 * float(beyond @ (ends != [line.low, line.high]))

    def tail(self, x: Array, upper: Array) -> tuple[Array, Array]:
        mass = np.where(upper, self.grid.sf(x), self.grid.cdf(x))
        return mass, self._relative * mass + self._cut_off

    def quantile(self, scores: Array) -> tuple[Array, Array]:
        grid, mass, upper = self.grid, ndtr(-np.abs(scores)), scores > 0
        x = np.empty(scores.shape)
        for side in (False, True):
            x[upper == side] = grid.quantile(mass[upper == side], upper=side)
        reached, error = self.tail(x, upper)
        log_density = interpolated(grid.edges, grid.log_density @ grid.rule.series, x)
        error = (error + np.abs(reached - mass)) * np.exp(-log_density) + ROUNDING * np.abs(x)
        return x, np.minimum(error, grid.edges[-1] - grid.edges[0])


def _spanning_grid(line: Line) -> Grid:
    """The line's own grid, unless that stops at a gap: then one that fills each gap faintly."""
    first, last = np.flatnonzero(line.depth < DEPTH)[[0, -1]]
    if line.basin[0] <= first and last <= line.basin[1]:
        return line.grid(DEPTH)
    low, high = line.x[max(first - 1, 0)], line.x[min(last + 1, line.x.size - 1)]
    steps = np.flatnonzero(np.diff(np.minimum(line.depth, DEPTH) // 10))
    edges = np.union1d(landmarks(line), line.x[np.append(steps, steps + 1)]).clip(low, high)

    def filled(x: Array) -> Array:
        return np.asarray(-np.logaddexp(-line.potential_at(x), -line.floor - DEPTH - 20))

    return resolved_grid(np.unique(edges), filled, [None, None], None)
