"""A density on the nodes of a tensor mesh, and what the mesh fails to resolve."""

import itertools
import math
from collections.abc import Sequence
from functools import cached_property, reduce

import numpy as np
from numpy.polynomial import legendre
from scipy.ndimage import binary_dilation

from ...arguments import Array
from ...measures.measure import Measure
from ...quadrature.frame import Frame
from .splines import Axis, TensorSpline
from .stiffness import Stiffness, floored

DEGREES = {2: 5, 3: 4}
_THIN = 2e3
"""Along an axis this many times narrower than another, rounding would swamp the energy. It is
widened for the solve, and the witness is then made constant along it."""
_BEYOND = 30.0
"""How many times the outermost layer of nodes is taken to lie outside the window."""


class Mesh:
    """Splines on these edges, with a Gauss rule of `order` nodes between each two."""

    def __init__(
        self, measure: Measure, root: Array, frame: Frame, edges: Sequence[Array], order: int
    ) -> None:
        self.measure, self.root, self.order = measure, root, order
        # The band of the stiffness matrix is narrowest with the longest axis first.
        turn = np.argsort([-len(along) for along in edges], kind="stable")
        self.frame = Frame(frame.centre, frame.axes[:, turn], frame.limits[turn])
        self.edges = [edges[k] for k in turn]
        self.axes = [Axis(along, DEGREES[measure.dim]) for along in self.edges]
        nodes, weights = legendre.leggauss(order)
        self.nodes = [
            (e[:-1, None] + np.outer(np.diff(e), nodes + 1) / 2).ravel() for e in self.edges
        ]
        volumes = reduce(
            np.multiply.outer, [np.outer(np.diff(e), weights).ravel() for e in self.edges]
        )
        logs = measure.log_density(self.points(self.nodes)).reshape(volumes.shape)
        logs = np.where(np.isfinite(logs), logs, -np.inf)
        self._logs = logs - logs.max()
        mass = np.exp(self._logs) * volumes
        self.mass = mass / mass.sum()
        slopes = np.linalg.solve(self.frame.axes, root)
        lengths = np.linalg.norm(slopes, axis=1)
        self.thin = np.flatnonzero(lengths > _THIN * lengths.min())
        slopes[self.thin] *= (_THIN / 10 * lengths.min() / lengths[self.thin])[:, None]
        self._conductivity = slopes @ slopes.T

    def on(self, edges: Sequence[Array], order: int) -> "Mesh":
        return Mesh(self.measure, self.root, self.frame, edges, order)

    def points(self, nodes: Sequence[Array]) -> Array:
        z = np.stack(np.meshgrid(*nodes, indexing="ij", copy=False))
        return self.frame.points(z.reshape(len(nodes), -1).T)

    def stiffness(self, staggered: bool = False) -> Stiffness:
        """If `staggered`, on the same nodes but with each knot in the middle of its interval."""
        axes, degree = self.axes, self.axes[0].degree
        if staggered:
            axes = [Axis(np.r_[e[0], (e[1:] + e[:-1]) / 2, e[-1]], degree) for e in self.edges]
        return Stiffness(axes, self.nodes, floored(self.mass, self.axes), self._conductivity)

    def errors(self, f: TensorSpline, other: TensorSpline) -> list[Array]:
        """The share of the energy of f that is lost on each interval of each axis.

        One part is its difference from the `other` solution, on staggered knots. The other is from
        ripples in the density that are too fine for either set of knots to follow.
        """
        scale = np.sqrt(np.diag(self._conductivity)[:, None] * self.mass.ravel())
        slopes, again = (scale * g.slopes_on_grids(self.nodes) for g in (f, other))
        slopes, again = (s / max(float(np.linalg.norm(s)), 1e-150) for s in (slopes, again))
        changes = slopes - np.sign(np.vdot(slopes, again)) * again
        errors = []
        for k, ripples in enumerate(self._ripples):
            change, energy = (
                self._by_interval(s[k] ** 2, k).sum(axis=2) for s in (changes, slopes)
            )
            errors.append((change + energy * ripples).sum(axis=(0, 2)))
        return errors

    def _by_interval(self, values: Array, k: int) -> Array:
        """Shape (nodes of earlier axes, intervals, order, nodes of later axes)."""
        return values.reshape(
            math.prod(self.mass.shape[:k]), len(self.edges[k]) - 1, self.order, -1
        )

    @cached_property
    def _ripples(self) -> list[Array]:
        """The mean square of the two finest terms of the log density, along each axis."""
        nodes, weights = legendre.leggauss(self.order)
        finest = (legendre.legvander(nodes, self.order - 1).T * weights)[-2:]
        terms = (
            np.tensordot(finest, self._by_interval(self._logs, k), (1, 2))
            for k in range(len(self.axes))
        )
        squares = ((term**2).sum(axis=0) * self.order / 2 for term in terms)
        return [np.minimum(np.nan_to_num(square, posinf=0.0), 1.0) for square in squares]

    def beyond(self, f: Array) -> Array:
        """The share of the variance of f that may lie past each side that is not a wall."""
        shares = self.mass * ((f - self.mass.ravel() @ f) ** 2).reshape(self.mass.shape)
        beyond = np.zeros((len(self.axes), 2))
        for k, side in itertools.product(range(len(self.axes)), range(2)):
            if self.edges[k][-side] != self.frame.limits[k, side]:
                beyond[k, side] = _BEYOND * shares.take(-side, axis=k).sum() / shares.sum()
        return beyond

    def mass_at_edge(self) -> float:
        """That of the nodes beside which the density drops to zero."""
        outside = np.isinf(self._logs)
        return float(self.mass[binary_dilation(outside)].sum()) if outside.any() else 0.0
