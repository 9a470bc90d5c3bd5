"""A chain on the line restricted to a window, and its stationary density there."""

import math
from functools import reduce

import numpy as np
from scipy.linalg import lu_solve
from scipy.linalg.lapack import dgetrf

from ..arguments import Array
from ..errors import Inconclusive
from ..evaluation import check_time
from ..measures.blend import Tabulated
from ..measures.derived import Derived
from ..measures.measure import Measure
from ..measures.mixing import Conditional, Mixing
from ..quadrature.panels import current_rule
from ..quadrature.table import Table
from .composed import ComposedKernel
from .kernel import Kernel
from .transition import transition

ACCURACY = 1e-10
CORRECTIONS = 6
TRUSTED = 1e-2
"""The largest error at which a value of the log density is given."""


def stages_of(kernel: Kernel) -> list[Kernel]:
    if isinstance(kernel, ComposedKernel):
        return [*stages_of(kernel.first), *stages_of(kernel.second)]
    return [kernel]


class Window:
    """The chain on the nodes of these panels, by Nyström's method."""

    def __init__(self, kernel: Kernel, edges: Array) -> None:
        check_time()
        self.kernel, self.ends, self.rule = kernel, edges[[0, -1]], current_rule()
        self.edges = np.union1d(edges, kernel.support[0].clip(*self.ends))
        self.x = self.rule.place(self.edges[:-1], self.edges[1:]).ravel()
        self.weights = np.outer(np.diff(self.edges), self.rule.weights).ravel()
        even = Measure(lambda y: 0 * y[0], support=self.ends)
        self.stages = [transition(stage, even) for stage in stages_of(kernel)]
        matrices = [self._matrix(stage) for stage in self.stages]
        self.mass = self._fixed_point(reduce(lambda first, second: second @ first, matrices))
        passing, depths = self.mass, []
        for matrix in matrices:
            passing = matrix @ passing
            density = passing / self.weights
            depths.append(np.log(density.max() / np.maximum(density[[0, -1]], 0.0)))
        self.end_depths: Array = np.nan_to_num(np.min(depths, axis=0), posinf=700.0)

    @property
    def near(self) -> tuple[float, float]:
        centre = float(self.mass @ self.x)
        return centre, math.sqrt(self.mass @ (self.x - centre) ** 2)

    def _matrix(self, stage: Conditional) -> Array:
        """Column j holds the chances of moving from node j to each node."""
        level = stage.against(self.x[:, None])(self.x[:, None])
        inside = (self.x >= stage.support[0, 0]) & (self.x <= stage.support[0, 1])
        matrix = np.exp(level) * (self.weights * inside)[:, None]
        staying = matrix.sum(axis=0)
        return np.asarray(matrix / np.where(staying > 0.9, staying, 1.0))

    def _fixed_point(self, matrix: Array) -> Array:
        """Pinning one node leaves an M-matrix, whose solution is accurate even in the tails."""
        guess = self.weights
        for _ in range(30):
            guess = matrix @ guess
        self._pin = int(guess.argmax())
        for _ in range(2):
            system = np.eye(self.x.size) - matrix
            system[self._pin] = system[:, self._pin] = 0.0
            system[self._pin, self._pin] = 1.0
            *self._factors, is_singular = dgetrf(system)
            if is_singular:
                raise Inconclusive("the stationary law could not be computed: the chain gets stuck")
            self._into_pin = matrix[self._pin].copy()
            mass = np.abs(self._solved(matrix[:, self._pin]))
            mass[self._pin] = 1.0
            if mass.max() < 100:
                break
            pinned, self._pin = self._pin, int(mass.argmax())
        else:
            self._pin = pinned
        return np.asarray(mass / mass.sum())

    def _solved(self, source: Array) -> Array:
        source = np.where(np.arange(source.size) == self._pin, 0.0, source)
        return np.asarray(lu_solve(self._factors, source, check_finite=False))

    def corrected(self) -> Table:
        """Remove the rule's error by taking exact steps, and bound what is left of it."""
        mass = self.mass
        for _ in range(CORRECTIONS):
            mass = mass / mass.sum()
            moved, slack = self._exact_step(self._table(mass, np.zeros_like(mass)))
            change = self._solved(np.where(np.isfinite(moved), moved - mass, 0.0))
            mass = np.maximum(mass + change, mass / 2)
            if np.abs(change).sum() < ACCURACY:
                break
        error = np.abs(change) + np.abs(self._solved(np.nan_to_num(slack) * mass))
        density, open_ends = mass / self.weights, self.ends != self.kernel.support[0]
        # What would have come in from beyond the window is at most what leaves it.
        inflow = density.max() * np.exp(-self.end_depths[open_ends]).sum()
        self.mass = mass / mass.sum()
        return self._table(
            self.mass, np.fmin((error + 10 * inflow * self.weights) / mass, 1e3) + error.sum()
        )

    def _exact_step(self, table: Table) -> tuple[Array, Array]:
        law: Measure = _tabulated_law(table, self.near)
        for stage in self.stages:
            values, errors = Mixing(stage, law).log_density(self.x[:, None])
            values = values + law.log_normaliser.value
            if stage is not self.stages[-1]:
                passing = self._table(np.exp(values) * self.weights, errors)
                law = _tabulated_law(passing, self.near)
        return np.exp(values) * self.weights, errors

    def _table(self, mass: Array, errors: Array) -> Table:
        shape = -1, self.rule.nodes.size
        values = np.log(np.maximum(mass / self.weights, 1e-300))
        return Table(self.rule, self.edges, values.reshape(shape), errors.reshape(shape))

    def trusted(self, table: Table) -> Table:
        """The table without its ends, where the inflow from beyond the window is missing."""
        errors = table.errors(self.x)
        if not (self.mass @ np.fmin(errors, 1.0) < TRUSTED / 10 and self._wells_connect()):
            raise Inconclusive(
                "the stationary law could not be computed accurately: the chain passes between its "
                "wells too rarely, or the density of a step is too rough"
            )
        trusted = self.x[errors < TRUSTED][[0, -1]]
        table.span = np.where(np.isin(self.ends, self.kernel.support), self.ends, trusted)
        return table

    def _wells_connect(self) -> bool:
        """Whether the chain reaches the pinned node from behind each barrier, as it must."""
        level = np.log(np.maximum(self.mass / self.weights, 1e-300))
        sides = level[: self._pin][::-1], level[self._pin :]
        left, right = (side - np.minimum.accumulate(side) for side in sides)
        height = np.concatenate([left[::-1], right])
        if height.max() < 2:
            return True
        reaching = lu_solve(self._factors, self._into_pin, trans=1, check_finite=False)
        return bool(abs(reaching[height.argmax()] - 1) < TRUSTED / 100)

    def finer_edges(self, table: Table) -> Array:
        """With the panels cut in three on which the density is too rough for its mass."""
        shape = -1, self.rule.nodes.size
        errors = self.rule.roughness(table.values(self.x).reshape(shape))
        errors = np.nan_to_num(errors) * self.mass.reshape(shape).sum(axis=1)
        rough = errors > max(ACCURACY, errors.max() / 100)
        thirds = self.edges[:-1][rough] + np.outer([1 / 3, 2 / 3], np.diff(self.edges)[rough])
        return np.union1d(self.edges, thirds)


def _tabulated_law(table: Table, near: tuple[float, float]) -> Measure:
    support = table.edges[None, [0, -1]]
    return Derived(Tabulated(lambda: (table, near), support), support=support)
