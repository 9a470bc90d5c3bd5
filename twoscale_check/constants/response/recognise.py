"""Seeing from its values that a kernel's law only moves with y.

That is so if G(x, y) is quadratic in x with a fixed Hessian, or if sampler code adds its noise.
Values, unlike the form of the code, also serve for functions that cannot be recorded.
"""

import math
from abc import abstractmethod

import numpy as np

from ...arguments import EPSILON, Array
from ...functions.base import Derivative, Function
from ...functions.user import as_function
from ...kernels.gaussian import GaussianKernel
from ...kernels.kernel import Kernel
from ...kernels.step import StepKernel
from .averaged import AveragedStep
from .base import unit_vectors

RADII = np.array([0.5, 1.5, 4.0, 12.0, 40.0, 300.0])
"""The potential is compared with the quadratic at random points up to so many deviations out."""
TOLERANCE = 1e-9
FAR = 1e100


class Misrecognised(Exception):
    """A kernel that seemed to have a simple form does not have it at some y."""


class Recognised(Function):
    """The mean of a kernel that seems to have a simple form."""

    @abstractmethod
    def verify(self, y: Array) -> None:
        """Raise Misrecognised unless the form holds at each y where the kernel is finite."""


class Vertex(Recognised):
    """The x that minimises G(x, y), given G's constant Hessian in x."""

    def __init__(self, potential: Function, start: Array, cov: Array) -> None:
        self._potential, self._start, self._cov = potential, start, cov
        self._factor = np.linalg.cholesky(cov)
        self.dims, self.shape = potential.dims[1:], potential.dims[:1]

    @property
    def batched(self) -> bool:
        return self._potential.batched

    @property
    def breaks(self) -> tuple[float, ...]:  # type: ignore[override]
        return in_y(self._potential, self._start).breaks

    def __call__(self, *point: Array) -> Array:
        return np.asarray(self.values(np.reshape(point[0], (1, -1)))[0])

    def _newton(self, x: Array, y: Array) -> Array:
        return np.asarray(x - self._potential.gradient(x, y).value @ self._cov)

    def values(self, *points: Array) -> Array:
        with np.errstate(all="ignore"):
            return self._newton(self._newton(self._start[None], points[0]), points[0])

    def _strides(self, mean: Array) -> Array:
        """The number of deviations that floats resolve comfortably at this mean."""
        return np.asarray((1e-4 * np.abs(mean) / np.diag(self._factor)).max(axis=1, initial=1.0))

    def gradient(self, *points: Array, argnum: int = 0) -> Derivative:
        """-cov ∇ₓ∇_y G, where central differences in x are exact."""
        (y,), mean = points, self.values(*points)
        with np.errstate(all="ignore"):
            strides = self._strides(mean)[:, None, None]
            x = mean[:, None] + strides * np.vstack([self._factor.T, -self._factor.T])
            slopes = self._potential.gradient(*_pairs(x, y), argnum=1).value
            ahead, behind = np.split(slopes.reshape(len(y), x.shape[1], -1), 2, axis=1)
            return Derivative(self._factor @ (behind - ahead) / (2 * strides))

    def fault(self, *point: Array) -> str | None:
        return self._potential.fault(self._start, *point) or "overflow in the potential"

    def verify(self, y: Array) -> None:
        with np.errstate(all="ignore"):
            y = y[(np.abs(self._newton(self._start[None], y)) < FAR).all(axis=1)]
            mean, random = self.values(y), np.random.default_rng(len(y))
            radii = np.outer(self._strides(mean), RADII) * random.uniform(
                0, 1, (len(y), len(RADII))
            )
            z = radii[..., None] * unit_vectors(random.standard_normal((*radii.shape, *self.shape)))
            x = np.concatenate([mean[:, None], mean[:, None] + z @ self._factor.T], axis=1)
            levels = self._potential.values(*_pairs(x, y)).reshape(x.shape[:2])
            distance = (np.abs(mean) / np.diag(self._factor)).max(axis=1, keepdims=True)
            rounding = 64 * EPSILON * (np.abs(levels[:, :1]) + (distance + radii) ** 2)
            misfit = np.abs(levels[:, 1:] - levels[:, :1] - radii**2 / 2)
            if not (misfit <= TOLERANCE * (1 + radii**2) + rounding).all():
                raise Misrecognised


def in_y(potential: Function, x: Array) -> Function:
    """G(x, ·), recorded afresh so that its `breaks` are those in y."""
    return as_function(lambda y: potential(x, y), potential.dims[1])


def _pairs(x: Array, y: Array) -> tuple[Array, Array]:
    """Several x for each y, as two flat batches."""
    return x.reshape(-1, x.shape[-1]), y.repeat(x.shape[1], axis=0)


def gaussian_twin(kernel: Kernel, y: Array) -> GaussianKernel | None:
    """The Gaussian kernel that agrees with this one near y, if there is one."""
    if np.isfinite(kernel.support).any():
        return None
    x = y if kernel.y_dim == kernel.dim else np.zeros(kernel.dim)
    factor: Array = np.eye(kernel.dim)
    try:
        with np.errstate(all="ignore"):
            for _ in range(3):
                stride = 8 + 1e-3 * np.abs(np.linalg.solve(factor, x)).max()
                around = x + stride * np.vstack([factor.T, -factor.T])
                ahead, behind = np.split(kernel.potential.gradient(around, y[None]).value, 2)
                hessian = (ahead - behind) @ factor / (2 * stride)
                cov = factor @ np.linalg.inv((hessian + hessian.T) / 2) @ factor.T
                x, factor = x - cov @ (ahead + behind).mean(axis=0) / 2, np.linalg.cholesky(cov)
        if not math.isfinite(cov.sum() + x.sum()) or np.abs(x).max() > FAR:
            return None
        mean = Vertex(kernel.potential, x, cov)
        mean.verify(y + np.outer(np.linspace(0, 1e-3, 8), np.diag(factor).min() + 0 * y))
    except (Misrecognised, np.linalg.LinAlgError):
        return None
    return GaussianKernel(mean, cov, kernel.dim, kernel.y_dim, kernel.y_range)


class Drift(AveragedStep, Recognised):
    """The step without noise, where noise adds the same at every y as at `reference`."""

    def __init__(self, step: Function, reference: Array) -> None:
        super().__init__(step, np.zeros((1, step.dims[1])))
        self._reference = reference[None]

    def verify(self, y: Array) -> None:
        random = np.random.default_rng(len(y))
        z = random.standard_normal((len(y), self._step.dims[1])) * random.uniform(0, 3, (len(y), 1))
        with np.errstate(all="ignore"):
            ends = np.array(
                [
                    self._step.values(at, noise)
                    for at in (y, self._reference)
                    for noise in (z, 0 * z)
                ]
            )
            added, usual = ends[0] - ends[1], ends[2] - ends[3]
            rounding = (
                64 * EPSILON * (np.abs(ends).sum(axis=0) + np.abs(y)).max(axis=1, keepdims=True)
            )
            fits = np.abs(added - usual) <= TOLERANCE * np.abs(usual) + rounding
        if not fits[np.abs(ends[1]) < FAR].all():
            raise Misrecognised


def additive_twin(kernel: StepKernel, reference: Array) -> GaussianKernel:
    """A kernel with the same drift, to be verified. Its noise is only a placeholder."""
    return GaussianKernel(Drift(kernel.step, reference), 1.0, kernel.dim, y_range=kernel.y_range)
