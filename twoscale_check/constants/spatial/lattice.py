"""Rayleigh-Ritz on splines whose knots adapt to the answer, in two and three dimensions."""

import math
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from ...arguments import Array
from ...evaluation import check_time, is_independent
from ...functions.base import Function
from ...functions.phi import Phi
from ...quadrature.boxes import tiled
from ...quadrature.cubature import Cubature, Goal
from ...quadrature.descent import Peaks
from ...quadrature.region import Integral, Integrand
from ..ascent import Ascent, Basis
from ..constant import Sides
from .knots import split, widened
from .mesh import Mesh
from .splines import TensorSpline, contracted
from .stiffness import Stiffness, affordable
from .trial import Outer, Verdict, sides_by, squared_lengths, weighted

_TOLERANCE = 3e-6
_ASCENT_TOLERANCE = 3e-5
_GOALS: dict[int, Goal] = {
    2: {1e5: 1e-6, 4e5: 1e-4, 1.5e6: 1e-3},
    3: {2e6: 2e-6, 4e6: 1e-4, 6e6: 1e-2},
}
_CUT_TOLERANCE = 2e-4
"""An edge of the support that crosses the elements blurs the rule by about this much."""
_RIVAL = 0.5
"""The second eigenfunction is checked too when its ratio is above this share of the first."""
_CRUDE = 0.3
_SWAMPED = 1e-4
"""The share of rounding in the energy at which an exact step is tried instead."""


class Lattice:
    freedom = 0

    def __init__(self, mesh: Mesh, peaks: Peaks) -> None:
        self.mesh, self.peaks, self.stiffness = mesh, peaks, mesh.stiffness()
        self.frame, self.axes, self.mass = mesh.frame, mesh.axes, mesh.mass.ravel()

    def _at_nodes(self, coefficients: Array) -> Array:
        return contracted(coefficients, self.stiffness.designs).ravel()

    def _load(self, coefficients: Array) -> Array:
        """Half the gradient of the variance in the values at the nodes."""
        f = self._at_nodes(coefficients)
        return np.asarray(self.mass * (f - self.mass @ f))

    @cached_property
    def _eigenpairs(self) -> tuple[Array, Array]:
        """The top two, largest first."""

        def green(z: Array) -> Array:
            check_time()
            return self.stiffness.reduce(self._load(self.stiffness.expand(z)))

        size = self.stiffness.size
        start = np.random.default_rng(0).standard_normal(size)
        operator = LinearOperator((size, size), green, dtype=float)
        values, vectors = eigsh(operator, 2, which="LA", v0=green(start), ncv=12, tol=1e-5)
        return values[::-1], vectors.T[::-1]

    @cached_property
    def _step(self) -> Array | None:
        """If rounding outweighs the energy across a barrier: a step of unit energy, exactly level
        in each well, which then spans the whole space."""
        coefficients = self.stiffness.expand(self._eigenpairs[1][0])
        if self.stiffness.rounding(coefficients) < _SWAMPED:
            return None
        step = TensorSpline(self.frame, self.axes, self.stiffness.step(coefficients))
        energy = self.mass @ squared_lengths(step.on_grids(self.mesh.nodes)[1], self.mesh.root)
        unit = step.coefficients / math.sqrt(max(energy, 1e-280))
        # Rounding also grows with the ratio of the widths, where no step would do.
        gain = self._load(unit) @ self._at_nodes(unit) / self._eigenpairs[0][0]
        return np.asarray(unit) if gain > 1 else None

    def _expand(self, z: Array) -> Array:
        return self.stiffness.expand(z) if self._step is None else z[0] * self._step

    @property
    def basis(self) -> Basis:
        def pull_back(load: Array) -> Array:
            if self._step is None:
                return self.stiffness.reduce(load)
            return np.array([self._at_nodes(self._step) @ load])

        return Basis(self.mass, lambda z: self._at_nodes(self._expand(z)), pull_back)

    @cached_property
    def top(self) -> tuple[float, Array]:
        z = self._eigenpairs[1][0] if self._step is None else np.ones(1)
        f, mass = self.basis.values(z), self.basis.mass
        return float(mass @ (f - mass @ f) ** 2), z

    @property
    def doubt(self) -> str | None:
        if self._step is not None and len(self.peaks.points) > 2:
            return "the barriers between three or more wells are too high to compare in floats"
        return None

    @cached_property
    def anchors(self) -> Array:
        return self.mesh.points([axis.anchors for axis in self.axes])

    def fit(self, values: Array) -> tuple[Array, float]:
        coefficients = values.reshape([axis.size for axis in self.axes])
        if self._step is None:
            return self.stiffness.coordinates(coefficients)
        fitted = self._at_nodes(coefficients)
        step, mass = self.basis.values(np.ones(1)), self.basis.mass
        z = mass @ (fitted * (step - mass @ step)) / self.top[0]
        return np.array([z]), float(mass @ (fitted - z * step))

    def function(self, z: Array, offset: float) -> TensorSpline:
        coefficients = self._expand(z) + offset
        for k in self.mesh.thin:
            middle = np.abs(self.axes[k].anchors).argmin()
            coefficients = coefficients.take(np.full(self.axes[k].size, middle), axis=k)
        return TensorSpline(self.frame, self.axes, coefficients)

    def sides(self, g: Function, outer: Outer, phi: Phi, centre: float) -> Callable[[], Sides]:
        assert isinstance(g, TensorSpline)
        measure, peaks = self.mesh.measure, self.peaks

        def expect(integrand: Integrand) -> list[Integral]:
            boxes = tiled([_cell_edges(axis.edges, measure.dim) for axis in g.axes])
            terms, goal = weighted(integrand, measure), _GOALS[measure.dim]
            return Cubature(terms, g.frame, measure.support, goal).run(boxes, [peaks], scout=False)

        return partial(sides_by, expect, g.on_cells, self.mesh.root, outer, phi, centre)

    def review(self, found: Ascent, load: Array | None) -> Verdict:
        tolerance = _TOLERANCE if load is None else _ASCENT_TOLERANCE
        if self.mesh.mass_at_edge() > _CUT_TOLERANCE:
            tolerance = _CUT_TOLERANCE
        staggered = self.mesh.stiffness(staggered=True)
        errors = self._errors(staggered, found.z, load)
        shortfall = sum(float(along.sum()) for along in errors)
        values, vectors = self._eigenpairs
        if load is None and self._step is None and values[1] > _RIVAL * values[0]:
            # The runner-up may be the true leader, held back by the knots.
            rival = self._errors(staggered, vectors[1], None)
            excess = sum(float(along.sum()) for along in rival) - (values[0] / values[1] - 1)
            if excess > 0:
                errors, shortfall = list(map(np.maximum, errors, rival)), max(shortfall, excess)
        del staggered  # It is large, and the next lattice is larger.
        if shortfall > _CRUDE:
            errors = list(map(_filled, errors))
        beyond = self.mesh.beyond(self.basis.values(found.z))
        shortfall += beyond.sum()
        return Verdict(
            shortfall, self._finer(errors, beyond, tolerance) if shortfall > tolerance else None
        )

    def _errors(self, staggered: Stiffness, z: Array, load: Array | None) -> list[Array]:
        f = TensorSpline(self.frame, self.axes, self._expand(z))
        load = self._load(f.coefficients) if load is None else load - self.mass * load.sum()
        response = staggered.expand(staggered.reduce(load))
        response = response if self._step is None else staggered.step(response)
        return self.mesh.errors(f, TensorSpline(self.frame, staggered.axes, response))

    def _finer(self, errors: list[Array], beyond: Array, tolerance: float) -> "Lattice | None":
        """With as many of the worst intervals halved as can be afforded, and a wider window."""
        mesh, worst = self.mesh, max(along.max() for along in errors)
        for share in (1e-3, 0.03, 0.3):
            least = max(tolerance / 20, share * worst)
            halved = [split(e, along >= least) for e, along in zip(mesh.edges, errors, strict=True)]
            edges = list(
                map(widened, halved, beyond > max(least, tolerance / 4), self.frame.limits)
            )
            grown = sum(map(len, edges)) > sum(map(len, mesh.edges))
            if grown and affordable(edges, self.axes[0].degree, mesh.order):
                return Lattice(mesh.on(edges, mesh.order), self.peaks)
        return None

    def steadier(self) -> "Lattice | None":
        edges, order = self.mesh.edges, 2 * self.mesh.order
        finer = affordable(edges, self.axes[0].degree, order)
        return Lattice(self.mesh.on(edges, order), self.peaks) if finer else None


def _filled(errors: Array) -> Array:
    """Knots too far apart on a barrier push the energy, and the blame, out to its flanks."""
    rising, falling = np.maximum.accumulate(errors), np.maximum.accumulate(errors[::-1])[::-1]
    return np.asarray(np.minimum(rising, falling))


def _cell_edges(edges: Array, dim: int) -> Array:
    """Every few knots; a confirmation takes other ones."""
    stride = dim if dim == 2 else max(len(edges) // 3, 1)
    return np.unique(np.append(edges[int(is_independent()) :: stride], edges[[0, -1]]))
