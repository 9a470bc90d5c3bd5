"""Rayleigh-Ritz on splines whose knots adapt to the answer, in two and three dimensions."""

import itertools
import math
from collections.abc import Sequence
from functools import cached_property, reduce

import numpy as np
from scipy.ndimage import binary_dilation
from scipy.sparse.linalg import LinearOperator, eigsh

from ...arguments import Array
from ...evaluation import check_time, is_independent
from ...functions.base import Function
from ...functions.phi import Phi
from ...measures.measure import Measure
from ...quadrature.boxes import tiled
from ...quadrature.cubature import Cubature, Goal
from ...quadrature.descent import Peaks
from ...quadrature.frame import Frame
from ...quadrature.region import Integral, Integrand
from ..ascent import Ascent, Basis
from ..constant import Sides
from .knots import split, widened
from .splines import Axis, TensorSpline, contracted
from .stiffness import Stiffness, affordable, floored
from .trial import Outer, Verdict, sides_by, squared_lengths, weighted

DEGREES = {2: 5, 3: 4}
_TOLERANCE = 3e-6
_ASCENT_TOLERANCE = 3e-5
_GOALS: dict[int, Goal] = {
    2: {1e5: 1e-6, 4e5: 1e-4, 1.5e6: 1e-3},
    3: {2e6: 2e-6, 4e6: 1e-4, 6e6: 1e-2},
}
_CUT_TOLERANCE = 2e-4
"""An edge of the support that crosses the elements blurs the rule by about this much."""
_THIN = 2e3
"""Along an axis this many times narrower than another, rounding would swamp the energy. It is
widened for the solve, and the witness is then made constant along it."""
_RIVAL = 0.5
_CRUDE = 0.3


class Lattice:
    """The splines on these edges, with a Gauss rule of `order` nodes between each two."""

    def __init__(
        self,
        measure: Measure,
        peaks: Peaks,
        root: Array,
        frame: Frame,
        edges: Sequence[Array],
        order: int,
    ) -> None:
        self.freedom = 0
        # The band of the stiffness matrix is narrowest with the longest axis first.
        turn = np.argsort([-len(along) for along in edges], kind="stable")
        self.measure, self.peaks, self.root, self.order = measure, peaks, root, order
        self.frame = Frame(frame.centre, frame.axes[:, turn], frame.limits[turn])
        self.axes = [Axis(edges[k], DEGREES[measure.dim]) for k in turn]
        nodes, weights = np.polynomial.legendre.leggauss(order)
        halves = [np.diff(axis.edges)[:, None] / 2 for axis in self.axes]
        self.nodes = [
            (axis.edges[:-1, None] + half * (nodes + 1)).ravel()
            for axis, half in zip(self.axes, halves, strict=True)
        ]
        logs = measure.log_density(self._points(self.nodes))
        logs = np.where(np.isfinite(logs), logs, -np.inf)
        volumes = reduce(np.multiply.outer, [(half * weights).ravel() for half in halves])
        self._logs = (logs - logs.max()).reshape(volumes.shape)
        mass = np.exp(self._logs) * volumes
        self.mass = mass / mass.sum()
        slopes = np.linalg.solve(self.frame.axes, root)
        lengths = np.linalg.norm(slopes, axis=1)
        self._thin = np.flatnonzero(lengths > _THIN * lengths.min())
        slopes[self._thin] *= (_THIN / 10 * lengths.min() / lengths[self._thin])[:, None]
        self.conductivity = slopes @ slopes.T
        self._weights = floored(self.mass, self.axes)
        self.stiffness = Stiffness(self.axes, self.nodes, self._weights, self.conductivity)

    def _points(self, nodes: Sequence[Array]) -> Array:
        z = np.stack(np.meshgrid(*nodes, indexing="ij", copy=False))
        return self.frame.points(z.reshape(len(nodes), -1).T)

    def _at_nodes(self, coefficients: Array) -> Array:
        return contracted(coefficients, self.stiffness.designs).ravel()

    def _load(self, coefficients: Array) -> Array:
        """Half the gradient of the variance in the values at the nodes."""
        f, mass = self._at_nodes(coefficients), self.mass.ravel()
        return np.asarray(mass * (f - mass @ f))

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
        if self.stiffness.rounding(coefficients) < 1e-4:
            return None
        step = TensorSpline(self.frame, self.axes, self.stiffness.step(coefficients))
        energy = self.mass.ravel() @ squared_lengths(step.on_grids(self.nodes)[1], self.root)
        unit = step.coefficients / math.sqrt(max(energy, 1e-280))
        # Rounding also grows with the ratio of the widths, where no step would do.
        gain = self._load(unit) @ self._at_nodes(unit) / self._eigenpairs[0][0]
        return np.asarray(unit) if gain > 1 else None

    def _expand(self, z: Array) -> Array:
        return self.stiffness.expand(z) if self._step is None else z[0] * self._step

    @cached_property
    def basis(self) -> Basis:
        def pull_back(load: Array) -> Array:
            if self._step is None:
                return self.stiffness.reduce(load)
            return np.array([self._at_nodes(self._step) @ load])

        return Basis(self.mass.ravel(), lambda z: self._at_nodes(self._expand(z)), pull_back)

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
        return self._points([axis.anchors for axis in self.axes])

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
        for k in self._thin:
            middle = np.abs(self.axes[k].anchors).argmin()
            coefficients = coefficients.take(np.full(self.axes[k].size, middle), axis=k)
        return TensorSpline(self.frame, self.axes, coefficients)

    def sides(self, g: Function, outer: Outer, phi: Phi, centre: float) -> Sides:
        assert isinstance(g, TensorSpline)
        measure, root, peaks = self.measure, self.root, self.peaks
        boxes = tiled([_cell_edges(axis.edges, measure.dim) for axis in self.axes])

        def expect(integrand: Integrand) -> list[Integral]:
            terms, goal = weighted(integrand, measure), _GOALS[measure.dim]
            return Cubature(terms, g.frame, measure.support, goal).run(boxes, [peaks], scout=False)

        return sides_by(expect, g.on_cells, root, outer, phi, centre)

    def review(self, found: Ascent, load: Array | None) -> Verdict:
        linear = load is None
        tolerance = _TOLERANCE if linear else _ASCENT_TOLERANCE
        if self._is_cut():
            tolerance = _CUT_TOLERANCE
        errors = self._errors(found.z, load)
        shortfall = sum(float(along.sum()) for along in errors)
        values, vectors = self._eigenpairs
        if linear and self._step is None and values[1] > _RIVAL * values[0]:
            # The runner-up may be the true leader, held back by the knots.
            rival = self._errors(vectors[1], None)
            lead = values[0] / values[1] - 1
            rival_shortfall = sum(float(along.sum()) for along in rival)
            if rival_shortfall > lead:
                errors = [np.maximum(*pair) for pair in zip(errors, rival, strict=True)]
                shortfall = max(shortfall, rival_shortfall - lead)
        if shortfall > _CRUDE:
            # Knots too far apart on a barrier push the energy, and the blame, out to its flanks.
            errors = [
                np.minimum(*(np.maximum.accumulate(e[::way])[::way] for way in (1, -1)))
                for e in errors
            ]
        cuts = self._cuts(found.z)
        shortfall += cuts.sum()
        if shortfall < tolerance:
            return Verdict(shortfall, None)
        for share in (1e-3, 0.03, 0.3):
            least = max(tolerance / 20, share * max(along.max() for along in errors))
            edges = [
                widened(split(axis.edges, along >= least), cut > max(least, tolerance / 4), limits)
                for axis, along, cut, limits in zip(
                    self.axes, errors, cuts, self.frame.limits, strict=True
                )
            ]
            grown = sum(map(len, edges)) > sum(len(axis.edges) for axis in self.axes)
            if grown and affordable(edges, self.axes[0].degree, self.order):
                return Verdict(shortfall, self.on(edges, self.order))
        return Verdict(shortfall, None)

    def _is_cut(self) -> bool:
        """Whether the density drops to zero at once, from where it has some mass."""
        outside = np.isinf(self._logs)
        return bool(outside.any() and self.mass[binary_dilation(outside)].sum() > _CUT_TOLERANCE)

    def steadier(self) -> "Lattice | None":
        edges = [axis.edges for axis in self.axes]
        finer = affordable(edges, self.axes[0].degree, 2 * self.order)
        return self.on(edges, 2 * self.order) if finer else None

    def on(self, edges: Sequence[Array], order: int) -> "Lattice":
        return Lattice(self.measure, self.peaks, self.root, self.frame, edges, order)

    @cached_property
    def _staggered(self) -> Stiffness:
        """On the same nodes, with each knot moved to the middle of its interval."""
        axes = [
            Axis(np.r_[a.edges[0], (a.edges[1:] + a.edges[:-1]) / 2, a.edges[-1]], a.degree)
            for a in self.axes
        ]
        return Stiffness(axes, self.nodes, self._weights, self.conductivity)

    def _errors(self, z: Array, load: Array | None) -> list[Array]:
        """The share of the energy that is lost on each interval of each axis.

        One part is what changes when the same load is put on staggered knots. The other is from
        ripples in the density that are too fine for either set of knots to follow.
        """
        f = TensorSpline(self.frame, self.axes, self._expand(z))
        load = self._load(f.coefficients) if load is None else load - self.basis.mass * load.sum()
        staggered = self._staggered
        response = staggered.expand(staggered.reduce(load))
        response = response if self._step is None else staggered.step(response)
        other = TensorSpline(self.frame, staggered.axes, response)
        scale = np.sqrt(np.diag(self.conductivity)[:, None] * self.mass.ravel())
        slopes, again = (scale * g.slopes_on_grids(self.nodes) for g in (f, other))
        slopes, again = (s / max(np.linalg.norm(s), 1e-150) for s in (slopes, again))
        again *= np.sign(np.vdot(slopes, again))
        errors = []
        for k in range(len(self.axes)):
            change, energy = (self._by_interval(s**2, k) for s in (slopes[k] - again[k], slopes[k]))
            errors.append(
                change.sum(axis=(0, 2, 3))
                + (energy.sum(axis=2) * self._ripples[k]).sum(axis=(0, 2))
            )
        return errors

    def _by_interval(self, values: Array, k: int) -> Array:
        """Shape (nodes of earlier axes, intervals, order, nodes of later axes)."""
        before = math.prod(self.mass.shape[:k])
        return values.reshape(before, len(self.axes[k].edges) - 1, self.order, -1)

    @cached_property
    def _ripples(self) -> list[Array]:
        """The mean square of the two finest terms of the log density, along each axis."""
        nodes, weights = np.polynomial.legendre.leggauss(self.order)
        finest = (np.polynomial.legendre.legvander(nodes, self.order - 1).T * weights)[-2:]
        terms = (
            np.einsum("tq,aiqb->taib", finest, self._by_interval(self._logs, k), optimize=True)
            for k in range(len(self.axes))
        )
        squares = ((term**2).sum(axis=0) * self.order / 2 for term in terms)
        return [np.minimum(np.nan_to_num(square, posinf=0.0), 1.0) for square in squares]

    def _cuts(self, z: Array) -> Array:
        """The share of the variance in the outermost nodes, on each side that is not a wall."""
        f = self.basis.values(z)
        shares = (self.basis.mass * (f - self.basis.mass @ f) ** 2).reshape(self.mass.shape)
        cuts = np.zeros((len(self.axes), 2))
        for k, side in itertools.product(range(len(self.axes)), range(2)):
            if self.axes[k].edges[-side] != self.frame.limits[k, side]:
                cuts[k, side] = 30 * shares.take(-side, axis=k).sum() / shares.sum()
        return cuts


def _cell_edges(edges: Array, dim: int) -> Array:
    """Every few knots; a confirmation takes other ones."""
    stride = dim if dim == 2 else max(len(edges) // 3, 1)
    return np.unique(np.append(edges[int(is_independent()) :: stride], edges[[0, -1]]))
