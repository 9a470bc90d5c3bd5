"""Kernels whose law only moves with y: every criterion is a norm of the mean's Jacobian J.

Exc, its L¹ form and the speed in W1 are |J|, whatever the noise. For Gaussian noise Var and MGF
are |cov^(-1/2) J|.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from ...arguments import EPSILON, Array
from ...errors import DefinitionError
from ...evaluation import check_time
from ...functions.base import Derivative, Function
from ...functions.differences import difference_along
from ...kernels.gaussian import GaussianKernel
from ...quadrature.estimate import Estimate
from ..constant import Sides
from ..scan.search import sweep
from ..scan.table import DENSE, SPARSE, Fatal, Objective, Rows, Sweep
from .base import Reading, Response, Trial, top_singular, unit_vectors
from .jacobian import Jacobian
from .probes import linear
from .recognise import Recognised

DENSE_JACOBIAN = 24
"""Up to this dimension a screen forms whole Jacobians; beyond it, only their products."""
ZOOMS = (2.0**-8, 2.0**-16)
CHUNK = 2**20
_ACCIDENTS = ("overflow", "underflow", "divi", "Overflow")


class Translation(Response):
    kernel: GaussianKernel
    products_suffice = True
    """Whether a size can be had from products with the mean's Jacobian alone."""

    @cached_property
    def _jacobians(self) -> dict[str, Jacobian]:
        mean, basis = self.kernel.mean, self.norms.y_basis
        return {k: Jacobian(mean, self._root(k), basis, self.terrain) for k in ("exc", "var")}

    def equivalent(self, kind: str) -> str:
        return "var" if kind in ("var", "mgf") else "exc"

    def _root(self, kind: str) -> Array:
        """Takes a move of the mean to coordinates in which its size is the Euclidean norm."""
        if self.equivalent(kind) == "var":
            return np.asarray(self.kernel.whitener(self.terrain.centres)[0])
        return self.norms.x_root

    def search(self, kind: str) -> Sweep:
        return sweep(self.objective(kind), self.terrain)

    def objective(self, kind: str) -> Objective:
        size = self.kernel.y_dim
        budget = SPARSE
        if self.terrain.batched and size <= DENSE_JACOBIAN:
            budget = DENSE if size <= 3 else 4 * SPARSE
        objective = Objective(partial(self._screen, kind), budget, 1e-13)
        if size == 1 or not self.products_suffice:
            return objective
        jacobian = self._jacobians[self.equivalent(kind)]
        return replace(objective, climb=jacobian.climb, seeds=jacobian.seeds())

    def peak_near(self, kind: str, start: Array) -> Rows:
        y = self._jacobians[self.equivalent(kind)].climb(start)[None]
        return Rows(y, *self._screen(kind, y))

    def _screen(self, kind: str, points: Array) -> tuple[Array, Array]:
        size = max(self.kernel.dim, self.kernel.y_dim)
        whole = size <= DENSE_JACOBIAN
        entries = size * min(size, DENSE_JACOBIAN) if self.products_suffice else size**3
        chunks = np.array_split(points, min(math.ceil(len(points) * entries / CHUNK), len(points)))
        sizes, errors, _ = map(
            np.concatenate, zip(*(self._sizes(kind, y, whole) for y in chunks), strict=True)
        )
        if isinstance(self.kernel.mean, Recognised):
            self.kernel.mean.verify(points[:: 1 + len(points) // 1000])
        self._refuse_undefined(points[np.isnan(sizes)])
        return sizes, errors

    def _sizes(self, kind: str, y: Array, whole: bool) -> tuple[Array, Array, Array]:
        """Norms, errors and directions. The error includes the gap to differences of values."""
        check_time()
        root, mean = self._root(kind), self.kernel.mean
        with np.errstate(all="ignore"):
            if whole:
                jacobians = mean.gradient(y).value
                directions = top_singular(root @ jacobians @ self.norms.y_basis)[1]
                directions = directions @ self.norms.y_basis.T
                moves = (jacobians @ directions[..., None])[..., 0]
            else:
                directions = self._jacobians[self.equivalent(kind)].lanczos(y)
                directions = directions @ self.norms.y_basis.T
                moves = mean.along((y,), directions).value
            again, slack = checked_by_differences(mean, y, directions, moves)
            errors = lengths((again - moves) @ root.T) + lengths(slack @ np.abs(root.T))
            sizes = np.where(np.isfinite(errors), lengths(moves @ root.T), math.nan)
        return sizes, errors + 8 * EPSILON * sizes, directions

    def _refuse_undefined(self, points: Array) -> None:
        """A mean may overflow far out, but it may not be undefined on a whole stretch of y."""
        if not len(points):
            return
        points = points[self._undefined(points)]
        nearest = points[np.argsort(np.abs(points - self.terrain.home).max(axis=1))[:4]]
        causes = " ".join(self._fault(y) for y in nearest)
        # A likelihood that rounds to zero gives an infinite potential with no fault to show for it.
        is_real = causes.strip() or any(map(self.terrain.is_central, nearest))
        if len(nearest) == 4 and is_real and not any(word in causes for word in _ACCIDENTS):
            try:
                self.kernel.at(nearest[-1])
            except DefinitionError as error:
                raise Fatal(str(error)) from None

    def _undefined(self, points: Array) -> Array:
        return np.asarray(~np.isfinite(self.kernel.mean.values(points)).all(axis=1))

    def _fault(self, y: Array) -> str:
        return self.kernel.mean.fault(y) or ""

    def read(self, kind: str, y: Array) -> Reading:
        size, error, direction = self._sizes(kind, y[None], whole=True)
        return Reading(Estimate(size[0], error[0]), direction[0])

    def trials(self, kind: str, y: Array) -> Iterator[Trial]:
        direction, root, mean = self.read(kind, y).direction, self._root(kind), self.kernel.mean
        expected = mean.along((y[None],), direction[None]).value

        def sides() -> Sides:
            move, slack = checked_by_differences(mean, y[None], direction[None], expected)
            return Sides(_length(root, move[0], np.ravel(slack)), self.norms.y_length(direction))

        if self.equivalent(kind) == "var":
            yield Trial(direction, sides)
        else:
            yield Trial(
                linear(unit_vectors(root @ expected[0]) @ root, mean.values(y[None])[0]), sides
            )

    def distance(self, first: Array, second: Array) -> Estimate:
        """The gap between the means, with each one's noise read off a short run of neighbours."""
        run = np.multiply.outer(np.arange(7) / 97, second - first)
        means = self.kernel.mean.values(np.concatenate([first - run, second + run]))
        means = means.reshape(2, len(run), -1)
        with np.errstate(all="ignore"):
            noise = np.fmax.reduce(np.abs(np.diff(means, 4, axis=1)), axis=1, initial=0.0)
            noise += 4 * EPSILON * np.abs(means[:, 0])
            return _length(self.norms.x_root, means[1, 0] - means[0, 0], noise.sum(axis=0))


def checked_by_differences(f: Function, y: Array, directions: Array, expected: Array) -> Derivative:
    """The derivative from values alone. Where it is not as `expected`, shorter steps are tried.

    The usual steps stride over a feature that is narrow and leaves no trace on either side.
    """
    value, error = map(np.array, difference_along(f.values, (y,), directions))
    for zoom in ZOOMS:
        misfit = lengths(value - expected)
        if len(rows := np.flatnonzero(misfit > 1e-3 * lengths(expected))):
            zoomed = partial(lambda scale, points: f.values(scale * points), zoom)
            closer, slack = map(
                np.array, difference_along(zoomed, (y[rows] / zoom,), directions[rows] / zoom)
            )
            better = lengths(closer - expected[rows]) + lengths(slack) < misfit[rows] / 10
            value[rows[better]], error[rows[better]] = closer[better], slack[better]
    return Derivative(value, error)


def lengths(vectors: Array) -> Array:
    return np.asarray(np.hypot.reduce(np.abs(vectors), axis=-1))


def _length(root: Array, vector: Array, slack: Array) -> Estimate:
    length = float(lengths(root @ vector))
    return Estimate(length, float(lengths(np.abs(root) @ slack)) + 8 * EPSILON * length)
