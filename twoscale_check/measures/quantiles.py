"""The distribution function and the quantiles of a measure on the line."""

import numpy as np
from scipy.special import ndtr

from ..arguments import Array
from ..quadrature.grid import Grid, interpolated, resolved_grid
from ..quadrature.line import Line
from .blend import landmarks, line_of
from .derived import potential_error
from .functionals import ROUNDING
from .measure import Measure

DEPTH = 90.0


class Distribution:
    """Tail probabilities and quantiles with their errors, across gaps in the support too."""

    def __init__(self, measure: Measure) -> None:
        self.measure, line = measure, line_of(measure)
        self.grid = grid = _spanning_grid(line)
        self.doubt = grid.doubt or measure.log_normaliser.doubt
        computed = grid.mean(
            np.resize(potential_error(measure.potential, grid.points), grid.x.shape)
        )
        self._relative = float(grid.errors @ grid.panel_mass) + 2 * computed
        ends = grid.edges[[0, -1]]
        beyond = np.exp(grid.log_density[[0, -1], [0, -1]]) * np.abs(ends - line.centre)
        self._cut_off = 10 * float(beyond @ (ends != [line.low, line.high]))

    def tail(self, x: Array, upper: Array) -> tuple[Array, Array]:
        """The mass above x where `upper` and below it elsewhere, and its error."""
        mass = np.where(upper, self.grid.sf(x), self.grid.cdf(x))
        return mass, self._relative * mass + self._cut_off

    def quantile(self, scores: Array) -> tuple[Array, Array]:
        """The quantiles that match these normal scores, and their errors."""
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
