"""Kernels that add Gaussian noise to a function of the current point."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import autograd.numpy as anp
import numpy as np

from ..arguments import MAX_DIM, Array, checked_dim, checked_matrix, checked_positive
from ..errors import DefinitionError
from ..functions.base import Derivative, Function
from ..functions.derivatives import gradient_function
from ..functions.differences import aligned
from ..functions.user import as_function
from ..measures.gaussian import Gaussian
from .kernel import Kernel

MAX_VARYING_DIM = 100
"""A covariance that depends on y has dim² × y_dim derivatives at each point."""


class GaussianKernel(Kernel):
    """N(mean(y), cov). `cov` is a matrix, or a `Function` of y with matrix values."""

    def __init__(
        self,
        mean: Callable[..., Any],
        cov: Any,
        dim: int | None = None,
        y_dim: int | None = None,
        y_range: Any = None,
    ) -> None:
        self._set_spaces(dim, y_dim, None, y_range, limit=MAX_DIM)
        given = dim is not None
        self.mean = as_function(mean, self.y_dim, shape=(self.dim,), role="mean", dim_given=given)
        self.cov: Array | Function
        if callable(cov):
            if max(self.dim, self.y_dim) > MAX_VARYING_DIM:
                raise ValueError(
                    f"a covariance that depends on y is limited to {MAX_VARYING_DIM} dimensions; "
                    f"a constant one may have up to {MAX_DIM}"
                )
            written = as_function(cov, self.y_dim, shape=None, role="covariance", dim_given=given)
            self.cov = _Covariance(written, self.dim)
        else:
            self.cov = checked_matrix(cov, self.dim, "cov")
        self.potential = _Potential(self)

    def _law(self, y: Array) -> Gaussian:
        mean = self.mean.values(y[None])[0]
        if not np.isfinite(mean).all():
            cause = self.mean.fault(y) or f"it is {mean}"
            raise DefinitionError(
                f"the kernel's mean is not finite at y = {y} ({cause}); "
                "correct it, or pass y_range= to leave such points out"
            )
        if not isinstance(self.cov, Function):
            return Gaussian(mean, self.cov)
        try:
            cov = checked_matrix(self.cov.values(y[None])[0], self.dim, f"cov at y = {y}")
        except DefinitionError:
            raise
        except ValueError as error:
            raise DefinitionError(
                f"{error}; correct it, or pass y_range= to leave such points out"
            ) from None
        return Gaussian(mean, cov)

    @cached_property
    def _constant_whitener(self) -> Array:
        assert not isinstance(self.cov, Function)
        return whiteners(self.cov[None])

    def whitener(self, y: Array) -> Array:
        """Lower triangular W with W cov Wᵀ = I: one for each y, or a batch of one if constant."""
        if isinstance(self.cov, Function):
            return whiteners(self.cov.values(y))
        return self._constant_whitener

    def log_density(self, x: Array, y: Array) -> Array:
        return -self.potential.values(x, y)

    def score(self, x: Array, y: Array) -> Derivative:
        slope, error = self.potential.gradient(x, y, argnum=1)
        return Derivative(-slope, error)


def whiteners(covariances: Array) -> Array:
    """The inverse Cholesky factor of each matrix, and NaN for one that has none."""
    with np.errstate(all="ignore"):
        if covariances.shape[-1] == 1:
            return np.where((covariances > 0) & (covariances < math.inf), covariances**-0.5, np.nan)
        try:
            return np.linalg.inv(np.linalg.cholesky(covariances))
        except np.linalg.LinAlgError:
            if len(covariances) == 1:
                return np.full_like(covariances, np.nan)
            return np.concatenate([whiteners(half) for half in np.array_split(covariances, 2)])


def _times(matrices: Array, vectors: Array) -> Array:
    if len(matrices) == 1:
        return np.asarray(vectors @ matrices[0].T)
    return np.asarray((matrices @ vectors[..., None])[..., 0])


class _Potential(Function):
    """Minus the normalised log density."""

    def __init__(self, kernel: GaussianKernel) -> None:
        self._kernel, self.dims = kernel, (kernel.dim, kernel.y_dim)
        self._constant = kernel.dim * math.log(2 * math.pi) / 2

    def __call__(self, *point: Any) -> Any:
        (x, y), kernel = point, self._kernel
        gap = x - anp.reshape(kernel.mean(y), (kernel.dim,))
        cov = kernel.cov(y) if isinstance(kernel.cov, Function) else kernel.cov
        if kernel.dim == 1:
            return (gap[0] ** 2 / cov[0, 0] + anp.log(cov[0, 0])) / 2 + self._constant
        quadratic = anp.dot(gap, anp.dot(anp.linalg.inv(cov), gap))
        return (quadratic + anp.linalg.slogdet(cov)[1]) / 2 + self._constant

    @property
    def batched(self) -> bool:
        cov = self._kernel.cov
        return self._kernel.mean.batched and (not isinstance(cov, Function) or cov.batched)

    def _whitened(self, x: Array, y: Array) -> tuple[Array, Array]:
        whitener = self._kernel.whitener(y)
        return whitener, _times(whitener, x - self._kernel.mean.values(y))

    def values(self, *points: Array) -> Array:
        with np.errstate(all="ignore"):
            whitener, z = self._whitened(*points)
            log_volume = -np.log(np.diagonal(whitener, axis1=1, axis2=2)).sum(1)
            return np.asarray((z**2).sum(1) / 2 + log_volume + self._constant)

    def gradient(self, *points: Array, argnum: int = 0) -> Derivative:
        with np.errstate(all="ignore"):
            whitener, z = self._whitened(*points)
            pull = _times(whitener.mT, z)
            if argnum == 0:
                return Derivative(pull)
            y, cov = aligned(points)[1], self._kernel.cov
            value, error = self._kernel.mean.pullback((y,), -pull)
            if not isinstance(cov, Function):
                return Derivative(value, error)
            stretch = (whitener.mT @ whitener - pull[:, :, None] * pull[:, None, :]) / 2
            more, more_error = cov.pullback((y,), stretch)
            return Derivative(value + more, error + more_error)

    def fault(self, *point: Array) -> str | None:
        return self._kernel.mean.fault(point[1])


class _Covariance(Function):
    """A matrix from a function that returns it whole, as its diagonal or as one variance."""

    def __init__(self, written: Function, dim: int) -> None:
        self._written, self._dim = written, dim
        self.dims, self.shape = written.dims, (dim, dim)

    @property
    def batched(self) -> bool:
        return self._written.batched

    def _is_whole(self, shape: tuple[int, ...]) -> bool:
        if math.prod(shape) == 1 or shape == (self._dim,):
            return False
        if shape == self.shape:
            return True
        raise DefinitionError(
            f"the covariance function returns shape {shape}, but the dimension is {self._dim}; "
            f"return a number, {self._dim} variances or a {self._dim} by {self._dim} matrix, "
            "or set dim"
        )

    def __call__(self, *point: Any) -> Any:
        value = self._written(*point)
        return value if self._is_whole(anp.shape(value)) else anp.ravel(value) * np.eye(self._dim)

    def values(self, *points: Array) -> Array:
        values = self._written.values(*points)
        if self._is_whole(values.shape[1:]):
            return values
        return np.where(np.eye(self._dim), values.reshape(len(values), 1, -1), 0.0)

    def gradient(self, *points: Array, argnum: int = 0) -> Derivative:
        value, error = self._written.gradient(*points)
        if self._is_whole(value.shape[1:-1]):
            return Derivative(value, error)
        diagonal, shape = np.eye(self._dim)[..., None], (len(value), 1, -1, self.dims[0])
        error = np.broadcast_to(error, value.shape)
        return Derivative(*(np.where(diagonal, a.reshape(shape), 0.0) for a in (value, error)))

    def fault(self, *point: Array) -> str | None:
        return self._written.fault(*point)


def gaussian_kernel(
    mean: Callable[..., Any],
    cov: Any,
    dim: int | None = None,
    y_dim: int | None = None,
    y_range: Any = None,
) -> GaussianKernel:
    """N(mean(y), cov), where `cov` is a variance, a diagonal or a matrix, or a function of y."""
    return GaussianKernel(mean, cov, dim, y_dim, y_range)


class _GradientStep(Function):
    """y - step ∇V(y)."""

    def __init__(self, potential: Function, step: float) -> None:
        self._potential, self._step = potential, step
        self._force = gradient_function(potential)
        self.dims = self.shape = potential.dims

    def __call__(self, *point: Any) -> Any:
        return point[0] - self._step * self._force(*point)

    def values(self, *points: Array) -> Array:
        with np.errstate(all="ignore"):
            return points[0] - self._step * self._force.values(*points)

    def gradient(self, *points: Array, argnum: int = 0) -> Derivative:
        hessian, error = self._force.gradient(*points)
        return Derivative(np.eye(self.dims[0]) - self._step * hessian, self._step * error)

    def along(self, points: Sequence[Array], direction: Array, argnum: int = 0) -> Derivative:
        bend, error = self._force.along(points, direction)
        return Derivative(direction - self._step * bend, self._step * error)

    def pullback(self, points: Sequence[Array], cotangent: Array, argnum: int = 0) -> Derivative:
        """The Jacobian is symmetric."""
        return self.along(points, cotangent)

    @property
    def batched(self) -> bool:
        return self._force.batched

    @property
    def breaks(self) -> tuple[float, ...]:  # type: ignore[override]
        return self._potential.breaks

    def fault(self, *point: Array) -> str | None:
        return self._potential.fault(*point)


def ula(
    V: Callable[..., Any], step: float, dim: int | None = None, y_range: Any = None
) -> GaussianKernel:
    """The unadjusted Langevin algorithm for exp(-V): N(y - step ∇V(y), 2 step)."""
    step, size = checked_positive(step, "step"), checked_dim(1 if dim is None else dim)
    potential = as_function(V, size, dim_given=dim is not None)
    return GaussianKernel(_GradientStep(potential, step), 2 * step, size, y_range=y_range)


def proximal_forward(step: float, dim: int = 1, y_range: Any = None) -> GaussianKernel:
    """The proximal sampler's forward half: N(y, step)."""
    return GaussianKernel(lambda y: y, checked_positive(step, "step"), dim, y_range=y_range)
