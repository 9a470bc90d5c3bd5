"""A kernel's normalised density on large batches, for integration against a mixing measure."""

import math
from functools import cached_property

import numpy as np

from ..arguments import Array
from ..errors import Inconclusive
from ..evaluation import per_evaluation
from ..functions.base import Derivative
from ..measures.blend import Conditional, landmarks, line_of
from ..measures.measure import Measure
from ..quadrature.region import Terms
from ..quadrature.rows import integrate_rows
from ..quadrature.table import Noisy, Table, tabulated
from .forms import gaussian_form
from .gaussian import GaussianKernel
from .kernel import Kernel

AGREEMENT = 1e-8
"""Normalisers found in a batch must match this closely those that a full search finds."""
FAR = 1e12


def transition(kernel: Kernel, rho: Measure) -> "Transition":
    """The kernel's density, ready for the points y that `rho` reaches."""
    gaussian = gaussian_form(kernel)
    return GaussianTransition(gaussian) if gaussian else GeneralTransition(kernel, rho)


class GaussianTransition(Conditional):
    def __init__(self, kernel: GaussianKernel) -> None:
        self.kernel, self.dim, self.support = kernel, kernel.dim, kernel.support

    def log_density(self, x: Array, y: Array, which: Array) -> tuple[Array, Array | float]:
        points, dim = y.reshape(-1, y.shape[-1]), self.dim
        mean = self.kernel.mean.values(points).reshape(*y.shape[:2], dim)
        whitener = np.broadcast_to(self.kernel.whitener(points), (len(points), dim, dim))
        whitener = whitener.reshape(*y.shape[:2], dim, dim)
        log_height = np.log(np.diagonal(whitener, 0, 2, 3) / math.sqrt(2 * math.pi)).sum(axis=-1)
        index = which if len(y) > 1 else slice(None)
        gaps = [x[:, None, j] - mean[index, :, j] for j in range(dim)]
        level = log_height[index]
        for i in range(dim):
            level = level - sum(whitener[index, :, i, j] * gaps[j] for j in range(i + 1)) ** 2 / 2
        return level, 0.0

    def score(self, x: Array, y: Array) -> Derivative:
        return self.kernel.score(x, y)

    def bulks(self, y: Array) -> tuple[Array, Array]:
        laws = [self.kernel.at(point) for point in y]
        return np.array([law.near for law in laws]).T  # type: ignore[return-value]


class GeneralTransition(Conditional):
    """A kernel that may need its normaliser Z(y), which is then tabulated over the range of ρ."""

    def __init__(self, kernel: Kernel, rho: Measure) -> None:
        self.kernel, self.rho, self.dim, self.support = kernel, rho, kernel.dim, kernel.support
        self._is_normalised = type(kernel).log_density is not Kernel.log_density

    def log_density(self, x: Array, y: Array, which: Array) -> tuple[Array, Array | float]:
        shape = len(x), y.shape[1]
        xs, ys = np.repeat(x, shape[1], axis=0), y[which].reshape(-1, y.shape[-1])
        if self._is_normalised:
            return self.kernel.log_density(xs, ys).reshape(shape), 0.0
        log_z, error = (
            a.reshape(y.shape[:2]) for a in self.log_normalisers(y.reshape(-1, y.shape[-1]))
        )
        return -self.kernel.potential.values(xs, ys).reshape(shape) - log_z[which], error[which]

    def score(self, x: Array, y: Array) -> Derivative:
        if self._is_normalised or self.rho.dim > 1:
            return self.kernel.score(x, y)
        slope, error = self.kernel.potential.gradient(x, y, argnum=1)
        z_slope, z_error = self._table.slopes(y[:, 0])
        return Derivative(-slope - z_slope[:, None], error + z_error[:, None])

    def bulks(self, y: Array) -> tuple[Array, Array]:
        lines = [line_of(self.kernel.at(point)) for point in y]
        return np.array([line.centre for line in lines]), np.array([line.scale for line in lines])

    def edges(self, x: Array) -> Array:
        """If the support moves with y, the y at which it is centred on x; no slope leads there."""
        if self.dim > 1:
            return super().edges(x)
        y, centres = self._anchors
        line, slope = line_of(self.kernel.at(y[1])), (centres[2] - centres[0]) / np.ptp(y)
        if not slope or [line.low, line.high] == self.support[0].tolist():
            return super().edges(x)
        return np.asarray(y[1] + (x - centres[1] + line.scale * np.array([-3, 0, 3])) / slope)

    def x_edges(self, y: Array) -> Array:
        """For each y, panels in x that follow the mass and span the support."""
        anchors, centres = self._anchors
        line, (low, high) = line_of(self.kernel.at(anchors[1])), self.support[0]
        shift = (y - anchors[1]) @ ((centres[2] - centres[0]) / np.ptp(anchors, axis=0))[:, None]
        fixed = np.append(line.marks, line.centre + line.scale * np.array([-FAR, FAR]))
        edges = np.hstack([landmarks(line) + shift / y.shape[1], np.tile(fixed, (len(y), 1))])
        return np.sort(edges.clip(low, high), axis=1)

    @cached_property
    def _anchors(self) -> tuple[Array, Array]:
        """Three points y in the bulk of ρ, and the centres of their laws."""
        steps = np.array([[-0.7], [0.0], [0.7]])
        if self.rho.dim == 1:
            line = line_of(self.rho)
            y = (line.centre + line.scale * steps).clip(line.x[0], line.x[-1])
        else:
            mean, cov = self.rho.region.moments  # type: ignore[attr-defined]
            y = mean + np.sqrt(np.diag(cov)) * steps
        return y, self.bulks(y)[0]

    def log_normalisers(self, y: Array) -> tuple[Array, Array]:
        if self.rho.dim == 1:
            return self._table.values(y[:, 0]), self._table.errors(y[:, 0])
        if self.dim > 1:
            raise Inconclusive(
                "a kernel given by its potential can be mixed only if x or y has one dimension; "
                "in more, it must be Gaussian"
            )
        return self._batched(y)

    @per_evaluation
    def _table(self) -> Table:
        solve = self._one_by_one
        if self.dim == 1:
            y = self._anchors[0]
            if np.abs(self._batched(y)[0] - self._one_by_one(y)[0]).max() < AGREEMENT:
                solve = self._batched
        line = line_of(self.rho)
        normalisers: Noisy = lambda y: solve(y[:, None])  # noqa: E731
        return tabulated(normalisers, landmarks(line), lambda y: np.interp(y, line.x, line.depth))

    def _one_by_one(self, y: Array) -> tuple[Array, Array]:
        totals = [self.kernel.at(point).log_normaliser for point in y]
        return np.array([z.value for z in totals]), np.array([z.error for z in totals])

    def _batched(self, y: Array) -> tuple[Array, Array]:
        def terms(row: Array, x: Array) -> Terms:
            ys = np.repeat(y[row], x.shape[1], axis=0)
            level = -self.kernel.potential.values(x.reshape(-1, 1), ys).reshape(x.shape)
            return Terms(np.where(level < np.inf, level, -np.inf))

        values, errors = integrate_rows(self.x_edges(y), terms).logarithms()
        return np.where(values > -np.inf, values, np.nan), errors


Transition = GaussianTransition | GeneralTransition
