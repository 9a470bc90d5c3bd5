"""Kernels whose law only moves with y: every criterion is a norm of the mean's Jacobian J.

Exc, its L¹ form and the speed in W1 are |J|, whatever the noise. For Gaussian noise Var and MGF
are |cov^(-1/2) J|.
"""

import math
from collections.abc import Iterator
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
from ..scan.table import DENSE, SPARSE, Fatal, Objective, Sweep
from ..scan.terrain import REACH
from .base import Reading, Response, Trial, top_singular, unit_vectors
from .probes import linear
from .recognise import Recognised

DENSE_JACOBIAN = 24
"""Up to this dimension a screen forms whole Jacobians; beyond it, only their products."""
LANCZOS_STEPS = 20
ZOOMS = (2.0**-8, 2.0**-16)
CHUNK = 2**20
_ACCIDENTS = ("overflow", "underflow", "divi", "Overflow")


class Translation(Response):
    kernel: GaussianKernel
    products_suffice = True
    """Whether a size can be had from products with the mean's Jacobian alone."""

    @cached_property
    def _hints(self) -> dict[bytes, Array]:
        """The best directions that ascents found, which a short Lanczos run would miss."""
        return {}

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
        climbs = size > 1 and self.products_suffice
        climb = partial(self._climb, self._root(kind)) if climbs else None
        budget = SPARSE
        if self.terrain.batched and size <= DENSE_JACOBIAN:
            budget = DENSE if size <= 3 else 4 * SPARSE
        # Raising the stretch of one generic direction lifts every singular value at once.
        seeds = (climb(self.terrain.centres[0], turning=False),) if climb else ()
        return Objective(partial(self._screen, kind), budget, 1e-13, climb, seeds)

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
                directions = self._lanczos(root, y) @ self.norms.y_basis.T
                moves = mean.along((y,), directions).value
            again, slack = checked_by_differences(mean, y, directions, moves)
            errors = lengths((again - moves) @ root.T) + lengths(slack @ np.abs(root.T))
            sizes = np.where(np.isfinite(errors), lengths(moves @ root.T), math.nan)
        return sizes, errors + 8 * EPSILON * sizes, directions

    def _push(self, root: Array, y: Array, u: Array) -> Array:
        return np.asarray(self.kernel.mean.along((y,), u @ self.norms.y_basis.T).value @ root.T)

    def _pull(self, root: Array, y: Array, v: Array) -> Array:
        return self.kernel.mean.pullback((y,), v @ root).value

    def _lanczos(self, root: Array, y: Array) -> Array:
        """For each y, the most stretched direction within a Krylov space."""
        start = np.random.default_rng(0).standard_normal(y.shape[1:])
        # Where automatic derivatives overflow, pullbacks take dim differences each. Skip those y.
        probed = np.vstack([self.terrain.centres[:1], y])
        value, error = self.kernel.mean.along((probed,), start[None])
        differenced = (~(error + 0 * value == 0)).any(axis=1)
        y = np.where((differenced[1:] & ~differenced[0])[:, None], math.nan, y)
        starts = np.array([self._hints.get(point.tobytes(), start) for point in y])
        basis, images = unit_vectors(starts)[:, None] + 0 * y[:, None], []
        for _ in range(min(LANCZOS_STEPS, y.shape[1] - 1)):
            images.append(self._push(root, y, basis[:, -1]))
            new = self._pull(root, y, unit_vectors(images[-1])) @ self.norms.y_basis
            for _ in range(3):  # Once the space is invariant, rounding supplies the new direction.
                new = unit_vectors(new)
                new -= ((new[:, None] @ basis.mT) @ basis)[:, 0]
            basis = np.concatenate([basis, unit_vectors(new)[:, None]], axis=1)
        images.append(self._push(root, y, basis[:, -1]))
        weights = top_singular(np.stack(images, axis=-1))[1]
        return np.asarray(unit_vectors((weights[:, None] @ basis)[:, 0]) + 0 * y)

    def _climb(self, root: Array, start: Array, turning: bool = True) -> Array:
        """Maximise log |J(y) u| over y and, if `turning`, the unit vector u."""
        from scipy.optimize import minimize

        terrain, size = self.terrain, len(start)
        scale = terrain.scales[0] + np.linalg.norm(start - terrain.home) / (10 * math.sqrt(size))
        step = 1e-4 * terrain.scales[0] + 1e-9 * np.abs(start).max()

        def descent(state: Array) -> tuple[float, Array]:
            check_time()
            y, u = start + scale * state[None, :size], unit_vectors(state[None, size:])
            image = self._push(root, y, u)
            square, move = float((image**2).sum()), u @ self.norms.y_basis.T
            # Second derivatives commute, so the gradient in y is a difference of pullbacks along u.
            gap = step / np.linalg.norm(move)
            behind, here, ahead = self._pull(
                root, y + np.outer([-gap, 0, gap], move), image.repeat(3, 0)
            )
            in_u = (here @ self.norms.y_basis - square * u[0]) / np.linalg.norm(state[size:])
            slope = np.concatenate([scale * (ahead - behind) / (2 * gap), in_u * turning]) / square
            return (-math.log(square) / 2, -slope) if np.isfinite(slope).all() else (1e3, 0 * state)

        inside = np.nextafter(terrain.box, terrain.box[:, ::-1]).clip(-REACH, REACH)
        free = np.full((size, 2), [-math.inf, math.inf])
        limits = np.where(np.isfinite(terrain.box), (inside - start[:, None]) / scale, free)
        options = {"maxfun": 150, "ftol": 1e-13, "gtol": 1e-9}
        y, state, bounds = start, np.zeros(2 * size), np.vstack([limits, free])
        with np.errstate(all="ignore"):
            for _ in range(1 + turning):
                state[size:] = (
                    self._lanczos(root, y[None])[0] if turning else np.resize([1, 1, -1], size)
                )
                state = minimize(descent, state, jac=True, bounds=bounds, options=options).x
                y = np.clip(start + scale * state[:size], *inside.T)
                self._hints[y.tobytes()] = state[size:].copy()
        return y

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
