"""Kernels that know upper bounds on their constants, each valid for every y."""

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import autograd.numpy as anp
import numpy as np
from numpy.typing import ArrayLike

from twoscale_check.arguments import Array, checked_array, checked_point, checked_positive
from twoscale_check.functions.base import Derivative, Function
from twoscale_check.functions.compose import Vectorised
from twoscale_check.kernels.gaussian import GaussianKernel, ula
from twoscale_check.kernels.kernel import Kernel
from twoscale_check.kernels.proximal import proximal_backward

from .formula import Formula
from .known_measures import KnownMeasure
from .notation import call, grouped, multiple, number
from .sobolev import Proved, Sobolev, gaussian_bounds, gibbs_bounds
from .spans import Span, above, exp_above, norm_above, padded, times, total
from .terms import PROFILES, Quadratic, Ridge


class Criteria(NamedTuple):
    exc: float
    exc_l1: float
    var: float
    mgf: float


class KnownKernel(Proved, Kernel):
    @abstractmethod
    def _criteria(self) -> Criteria: ...

    @cached_property
    def criteria(self) -> Criteria:
        return self._criteria()

    @property
    def exc(self) -> float:
        return self.criteria.exc

    @property
    def exc_l1(self) -> float:
        return self.criteria.exc_l1

    @property
    def var(self) -> float:
        return self.criteria.var

    @property
    def mgf(self) -> float:
        return self.criteria.mgf


def _square(matrix: ArrayLike, dim: int | None = None) -> Array:
    square = np.atleast_2d(checked_array(matrix, "matrix"))
    size = dim or len(square)
    if square.shape != (size, size):
        raise ValueError(f"matrix must have shape {(size, size)}, not {square.shape}")
    return square


def _linear_map(matrix: Array) -> Function:
    def apply(y: Any) -> Any:
        return anp.dot(y, matrix.T)

    def jacobian(y: Array) -> Array:
        return np.broadcast_to(matrix, (len(y), *matrix.shape))

    return Vectorised(apply, [len(matrix)], jacobian, apply, shape=(len(matrix),))


class Linear(KnownKernel, GaussianKernel):
    """N(matrix · y, cov). Every constant is sharp."""

    cov: Array

    def __init__(self, matrix: ArrayLike, cov: ArrayLike) -> None:
        self.matrix = _square(matrix)
        super().__init__(_linear_map(self.matrix), checked_array(cov, "cov"), len(self.matrix))

    def _sobolev(self) -> Sobolev:
        return gaussian_bounds(self.cov)

    def _criteria(self) -> Criteria:
        exc = norm_above(self.matrix)
        whitened = np.linalg.solve(np.linalg.cholesky(self.cov), self.matrix)
        var = padded(norm_above(whitened), np.linalg.cond(self.cov))
        return Criteria(exc, exc, var, var)

    def __str__(self) -> str:
        return f"N({multiple(self.matrix, 'y')}, {number(self.cov)})"

    def __repr__(self) -> str:
        return call(self, self.matrix, self.cov)


class ULA(KnownKernel, GaussianKernel):
    """N(y - step ∇V(y), 2 step). The constants are as sharp as those of V."""

    def __init__(self, V: Formula, step: float) -> None:
        plain = ula(V, step, V.dim)
        super().__init__(plain.mean, plain.cov, V.dim)
        self.V, self.step = V, float(step)

    def _sobolev(self) -> Sobolev:
        return Sobolev.of_all(2 * self.step)

    def _criteria(self) -> Criteria:
        exc = above(total([Span(1, 1), self.V.curvature.scaled(-self.step)]).magnitude)
        var = padded(exc / math.sqrt(2 * self.step))
        return Criteria(exc, exc, var, var)

    def __str__(self) -> str:
        return f"ULA with step {number(self.step)} for V(x) = {self.V}"

    def __repr__(self) -> str:
        return call(self, self.V, self.step)


class Heteroscedastic(KnownKernel, GaussianKernel):
    """matrix · y + scale(y) Z. Its score is quadratic in Z: Exc and Var hold, but MGF does not."""

    def __init__(self, matrix: ArrayLike, scale: Formula) -> None:
        if not scale.infimum > 0:
            raise ValueError(f"scale must stay above a positive number, unlike {scale}")
        self.matrix, self.scale = _square(matrix, scale.dim), scale

        def variance(y: Any) -> Any:
            return scale(y) ** 2

        def slope(y: Array) -> Array:
            return np.asarray(2 * scale(y)[:, None] * scale.grad(y))

        cov = Vectorised(variance, scale.dims, slope, variance)
        cov.breaks = scale.breaks
        super().__init__(_linear_map(self.matrix), cov, scale.dim)

    def _sobolev(self) -> Sobolev:
        return Sobolev.of_all(above(times(self.scale.supremum, self.scale.supremum)))

    def _criteria(self) -> Criteria:
        drift, swell = norm_above(self.matrix), self.scale.lipschitz
        exc = padded(math.hypot(drift, math.sqrt(self.dim) * swell))
        var = padded(math.hypot(drift, math.sqrt(2 * self.dim) * swell) / self.scale.infimum)
        return Criteria(exc, math.inf, var, math.inf) if swell else Criteria(exc, exc, var, var)

    def __str__(self) -> str:
        return f"N({multiple(self.matrix, 'y')}, {grouped(self.scale.text('y'))}²)"

    def __repr__(self) -> str:
        return call(self, self.matrix, self.scale)


class ProximalBackward(KnownKernel):
    """∝ exp(-V(x) - |x - y|² / (2 step)). The constants are sharp for a quadratic V."""

    def __init__(self, V: Formula, step: float) -> None:
        super().__init__(proximal_backward(V, step, V.dim).potential, V.dim)
        self.V, self.step = V, float(step)
        self._at_zero = V + Quadratic(np.eye(V.dim) / step)

    def _sobolev(self) -> Sobolev:
        return Sobolev.of_all(padded(gibbs_bounds(self._at_zero).any_phi))

    def _criteria(self) -> Criteria:
        # The score is (x - E x) / step. Coupling two diffusions gives the L¹ form.
        convexity = self._at_zero.strong_convexity
        exc_l1 = padded(1 / (convexity * self.step)) if convexity > 0 else math.inf
        var = padded(math.sqrt(self.log_sobolev) / self.step)
        return Criteria(padded(self.poincare / self.step), exc_l1, var, var)

    def __str__(self) -> str:
        return f"proximal backward step {number(self.step)} for V(x) = {self.V}"

    def __repr__(self) -> str:
        return call(self, self.V, self.step)


class _Potential(Function):
    """G(x, y) and its two gradients, written along the last axis."""

    def __init__(self, dim: int, value: Callable[..., Any], slopes: Callable[..., Any]) -> None:
        self.dims, self._value, self._slopes = (dim, dim), value, slopes

    def __call__(self, *point: Any) -> Any:
        return self._value(*point)

    def values(self, *points: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(self._value(*points))

    def gradient(self, *points: Array, argnum: int = 0) -> Derivative:
        with np.errstate(all="ignore"):
            return Derivative(self._slopes(*points)[argnum])


class _EqualMass(KnownKernel):
    """A kernel whose potential has the same normaliser at every y."""

    def log_density(self, x: Array, y: Array) -> Array:
        return -self.potential.values(x, y) - self.at(np.zeros(self.dim)).log_normaliser.value

    def score(self, x: Array, y: Array) -> Derivative:
        return Derivative(-self.potential.gradient(x, y, argnum=1).value)


class Location(_EqualMass):
    """matrix · y + noise. Both forms of Exc are sharp."""

    def __init__(self, matrix: ArrayLike, noise: KnownMeasure) -> None:
        if np.isfinite(noise.support).any():
            raise ValueError(f"the noise must cover the whole space, unlike {noise}")
        self.matrix, self.noise = _square(matrix, noise.dim), noise

        def value(x: Any, y: Any) -> Any:
            residual = x - anp.dot(y, self.matrix.T)
            return (noise.potential if anp.ndim(x) == 1 else noise.potential.values)(residual)

        def slopes(x: Array, y: Array) -> tuple[Array, Array]:
            slope = noise.potential.gradient(x - y @ self.matrix.T).value
            return slope, -slope @ self.matrix

        super().__init__(_Potential(noise.dim, value, slopes), noise.dim)

    def _sobolev(self) -> Sobolev:
        return self.noise.sobolev

    def _criteria(self) -> Criteria:
        exc = norm_above(self.matrix)
        var = above(times(exc, self.noise.score_scale))
        return Criteria(exc, exc, var, var)

    def __str__(self) -> str:
        return f"{multiple(self.matrix, 'y')} + noise, where the noise is {self.noise}"

    def __repr__(self) -> str:
        return call(self, self.matrix, self.noise)


class Switching(_EqualMass):
    """N(offset, variance) with the log-odds logit(y), and otherwise N(-offset, variance)."""

    def __init__(self, offset: ArrayLike, variance: float, logit: Formula) -> None:
        self.offset, self.logit = checked_point(offset, logit.dim, "offset"), logit
        self.variance = checked_positive(variance, "variance")
        log_cosh, tilt = PROFILES["logcosh"].value, self.offset / self.variance

        def value(x: Any, y: Any) -> Any:
            half = logit(y) / 2
            bell = anp.sum(x * x, axis=-1) / (2 * self.variance)
            return bell - log_cosh(anp.dot(x, tilt) + half) + log_cosh(half)

        def slopes(x: Array, y: Array) -> tuple[Array, Array]:
            half = logit(y)[:, None] / 2
            vote = np.tanh((x @ tilt)[:, None] + half)
            return x / self.variance - vote * tilt, (np.tanh(half) - vote) * logit.grad(y) / 2

        super().__init__(_Potential(logit.dim, value, slopes), logit.dim)

    def _sobolev(self) -> Sobolev:
        wells: Formula = Quadratic(1 / self.variance)
        if self.offset.any():
            wells -= Ridge("logcosh", width=self.variance / norm_above(self.offset))
        return Sobolev.of_all(padded(gibbs_bounds(wells).any_phi))

    def _criteria(self) -> Criteria:
        # The score is ∇logit times a posterior probability less its mean, so Hoeffding applies.
        var, reach = self.logit.lipschitz / 2, norm_above(self.offset)
        # Between the two bells, no shifted bell is more than this much above the higher one.
        excess = exp_above(reach**2 / (2 * self.variance))
        exc_l1 = above(times(self.logit.lipschitz, 2, reach, excess))
        exc = min(exc_l1, above(times(var, padded(math.sqrt(self.poincare)))))
        return Criteria(exc, exc_l1, var, var)

    def __str__(self) -> str:
        up, down = (f"N({number(s * self.offset)}, {number(self.variance)})" for s in (1, -1))
        return f"{up} with log-odds {self.logit.text('y')}, and otherwise {down}"

    def __repr__(self) -> str:
        return call(self, self.offset, self.variance, self.logit)
