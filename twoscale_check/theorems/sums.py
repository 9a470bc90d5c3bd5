"""The law of a sum f(X₁) + … + f(X_N) on the line, by quadrature and with no sampling."""

import math
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from ..arguments import Array
from ..evaluation import is_independent, overridable
from ..kernels.kernel import Kernel
from ..measures.bulk import line_of
from ..measures.measure import Measure
from ..quadrature.estimate import Estimate
from ..search.conjecture import assume
from .quantities import Drawn

LEVELS = 96
"""The values of f are rounded to this many levels, so that their sums lie on a lattice."""
CELLS_PER_SCALE, MAX_CELLS = 3, 400
"""Cells in one standard deviation of a step. A chain that needs too many is skipped."""
DEPTH = 40.0
"""Mass below exp(-DEPTH) is left out, and counted as error."""
COARSENING = 0.7


class _Lattice(NamedTuple):
    """On the i-th cell, f is within `slack` of low + spacing * steps[i]."""

    steps: Array
    low: float
    spacing: float
    slack: float

    @classmethod
    def of(cls, f: Drawn, centres: Array) -> "_Lattice":
        values = f.values(centres[:, None])
        spacing = np.ptp(values) / (LEVELS - 1) or 1.0
        steps = np.rint((values - values.min()) / spacing).astype(int)
        wander = min(f.lipschitz * (centres[1] - centres[0]) / 2, f.oscillation)
        return cls(steps, values.min(), spacing, spacing / 2 + wander)

    def tail(self, masses: Array, samples: int, level: float) -> Estimate:
        """The chance that the mean exceeds `level`, given the law of the sum of the steps."""
        means = self.low + self.spacing * np.arange(masses.size) / samples
        lower, value, upper = (masses[means > level + k * self.slack].sum() for k in (1, 0, -1))
        upper += samples * math.exp(-DEPTH)
        return Estimate(value, upper - lower, None, lower, upper)


@overridable
def independent_tail(law: Measure, f: Drawn, samples: int, level: float) -> Estimate:
    """The chance that the mean of f over independent samples exceeds `level`."""
    grid = line_of(law).grid(DEPTH)
    edges = np.linspace(grid.edges[0], grid.edges[-1], MAX_CELLS + is_independent())
    below, above = grid.cdf(edges), grid.sf(edges)
    cells = np.where(below[1:] < 0.5, np.diff(below), -np.diff(above)).clip(0)
    lattice = _Lattice.of(f, (edges[1:] + edges[:-1]) / 2)
    masses = reduce(np.convolve, [np.bincount(lattice.steps, cells)] * samples)
    return lattice.tail(masses, samples, level)


class _Cells(NamedTuple):
    """A chain on evenly spaced points: the law of its first sample, and the hop to the next."""

    x: Array
    first: Array
    hop: Array

    def laws(self, samples: int) -> Array:
        laws = [self.first]
        while len(laws) < samples:
            laws.append(laws[-1] @ self.hop)
        return np.array(laws)


@dataclass(frozen=True)
class Run:
    """The samples of Scheme 2: after `burn_in` >= 1 steps, one in every `thinning`."""

    kernel: Kernel
    start: Measure
    burn_in: int
    samples: int
    thinning: int

    @overridable
    def deviations(self, f: Drawn, t: float, rate: float) -> tuple[Estimate, Estimate]:
        """With D the mean of f less its expectation: P(D > t) and log E exp(rate · D)."""
        fine = self._covering_cells()
        coarse = self._cells(fine.x[0], fine.x[-1], round(COARSENING * fine.x.size))
        value, other = (self._log_mgf(cells, f, rate) for cells in (fine, coarse))
        error = 4 * abs(value - other) + math.exp(-DEPTH / 2)
        return self._tail(fine, f, t), Estimate(value, error)

    def _covering_cells(self) -> _Cells:
        """Widen the range until no sample reaches its ends."""
        step = line_of(self.kernel.at(line_of(self.start).centre))
        low, high = step.grid(DEPTH).edges[[0, -1]]
        while True:
            count = math.ceil(CELLS_PER_SCALE * (high - low) / step.scale) + is_independent()
            assume(count <= MAX_CELLS)
            cells = self._cells(low, high, count)
            reached = cells.laws(self.samples)[:, [0, -1]].max(axis=0) > math.exp(-DEPTH)
            if not reached.any():
                return cells
            low, high = [low, high] + (high - low) / 3 * reached * [-1, 1]

    def _cells(self, low: float, high: float, count: int) -> _Cells:
        x, start = np.linspace(low, high, count), line_of(self.start).grid(DEPTH)

        def moves(y: Array) -> Array:
            pairs = np.tile(x, y.size)[:, None], np.repeat(y, count)[:, None]
            levels = -self.kernel.potential.values(*pairs).reshape(y.size, count)
            return np.asarray(softmax(levels, axis=1))

        step, first = moves(x), start.mass.ravel() @ moves(start.x.ravel())
        first = reduce(np.matmul, [step] * (self.burn_in - 1), first)
        return _Cells(x, first, np.linalg.matrix_power(step, self.thinning))

    def _mean(self, cells: _Cells, f: Drawn) -> float:
        return float(cells.laws(self.samples).mean(axis=0) @ f.values(cells.x[:, None]))

    def _log_mgf(self, cells: _Cells, f: Drawn, rate: float) -> float:
        tilt = rate * (f.values(cells.x[:, None]) - self._mean(cells, f)) / self.samples
        law, total = cells.first, 0.0
        for _ in range(self.samples):
            growth = logsumexp(tilt, b=law)
            law, total = (law * np.exp(tilt - growth)) @ cells.hop, total + growth
        return float(total)

    def _tail(self, cells: _Cells, f: Drawn, t: float) -> Estimate:
        lattice, rows = _Lattice.of(f, cells.x), np.arange(cells.x.size)[:, None]
        arriving = cells.first[:, None]  # By point, and by the sum of the earlier steps.
        for _ in range(self.samples):
            sums = np.arange(arriving.shape[1])
            joint = np.zeros((rows.size, sums.size + LEVELS))
            joint[rows, sums + lattice.steps[:, None]] = arriving
            arriving = cells.hop.T @ joint
        return lattice.tail(joint.sum(axis=0), self.samples, self._mean(cells, f) + t)
