"""The laws that a kernel makes from a mixing measure. They are Gaussian when they can be."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arguments import MAX_DENSITY_DIM, Array, checked_count
from ..errors import DefinitionError, Inconclusive
from ..functions.base import Derivative
from ..measures.blend import Blend, Conditional, Normalised
from ..measures.combinations import (
    FiniteMixture,
    Product,
    checked_measures,
    is_gaussian_mixture,
)
from ..measures.derived import Computed, log_density_with_error
from ..measures.gaussian import Gaussian
from ..measures.measure import Measure
from ..quadrature.grid import MAX_DEPTH
from ..quadrature.region import Integral, Integrand, Terms
from ..quadrature.rows import integrate_rows
from .gaussian import GaussianKernel
from .kernel import Kernel
from .transition import GaussianTransition, GeneralTransition, linear_form, transition

MAX_STEPS = 200
"""Each step of a chain that is not linear and Gaussian costs one more table of its density."""
INNER_TOLERANCE = 1e-9
DISTRUST = 1e6


def mixture(kernel: Kernel, rho: Measure) -> Measure:
    """The law of x when y is drawn from `rho` and x from the kernel at y."""
    from .composed import ComposedKernel

    _check_mixing(kernel, rho, "mixture")
    if isinstance(kernel, ComposedKernel):
        return mixture(kernel.second, mixture(kernel.first, rho))
    if _is_normal(rho) and (linear := linear_form(kernel)):
        return _mapped(rho, *linear)
    return Mixture(kernel, rho)


def joint(kernel: Kernel, rho: Measure) -> Measure:
    """The law of (x, y) when y is drawn from `rho` and x from the kernel at y."""
    _check_mixing(kernel, rho, "joint")
    if _is_normal(rho) and (linear := linear_form(kernel)):
        (matrix, offset, cov), extra = linear, (0, kernel.y_dim)
        return _mapped(
            rho, np.vstack([matrix, np.eye(rho.dim)]), np.pad(offset, extra), np.pad(cov, extra)
        )
    return Joint(kernel, rho)


def iterate(kernel: Kernel, rho: Measure, steps: int) -> Measure:
    """The law of the chain `steps` steps after starting from `rho`."""
    _check_mixing(kernel, rho, "iterate")
    check_chain(kernel)
    if checked_count(steps, "steps", least=0) == 0:
        return rho
    if linear := linear_form(kernel):
        matrix, offset, cov = _repeated(linear, steps)
        if _is_normal(rho):
            return _mapped(rho, matrix, offset, cov)
        return Mixture(affine_kernel(matrix, offset, cov), rho)
    if steps > MAX_STEPS:
        raise ValueError(
            f"steps={steps} is past the limit of {MAX_STEPS} for a kernel that is not linear and "
            "Gaussian; for the law after many steps, use kernel.stationary()"
        )
    for _ in range(steps):
        rho = mixture(kernel, rho)
    return rho


def stationary(kernel: Kernel) -> Measure:
    """The law that one step leaves unchanged."""
    from .stationary import stationary_law

    check_chain(kernel)
    return stationary_law(kernel)


def compose(first: Kernel, second: Kernel) -> Kernel:
    """One step of `first`, then one of `second`."""
    from .composed import ComposedKernel

    if first.dim != second.y_dim:
        raise ValueError(
            f"the first kernel gives points of dimension {first.dim}, but the second starts from "
            f"points of dimension {second.y_dim}"
        )
    if (later := linear_form(second)) and (earlier := linear_form(first)):
        return affine_kernel(*_chained(earlier, later), y_range=first.y_range)
    return ComposedKernel(first, second)


def check_chain(kernel: Kernel) -> None:
    if kernel.dim != kernel.y_dim:
        raise ValueError(
            f"a chain needs x and y of one dimension, but they have {kernel.dim} and {kernel.y_dim}"
        )


def _check_mixing(kernel: Kernel, rho: Measure, name: str) -> None:
    checked_measures([rho], name)
    if rho.dim != kernel.y_dim:
        raise ValueError(
            f"{name} needs a measure of the kernel's y, which has dimension {kernel.y_dim}, "
            f"but this one has dimension {rho.dim}"
        )


Linear = tuple[Array, Array, Array]
"""(A, b, C), for the kernel N(A y + b, C)."""


def affine_kernel(matrix: Array, offset: Array, cov: Array, y_range: Any = None) -> GaussianKernel:
    import autograd.numpy as anp

    return GaussianKernel(lambda y: anp.dot(matrix, y) + offset, cov, *matrix.shape, y_range)


def _chained(first: Linear, second: Linear) -> Linear:
    matrix, offset, cov = second
    return matrix @ first[0], matrix @ first[1] + offset, matrix @ first[2] @ matrix.T + cov


def _repeated(linear: Linear, steps: int) -> Linear:
    if steps == 1:
        return linear
    half = _repeated(linear, steps // 2)
    with np.errstate(all="ignore"):
        whole = _chained(_chained(half, half), linear) if steps % 2 else _chained(half, half)
    if not all(np.isfinite(part).all() for part in whole):
        raise DefinitionError(f"the chain diverges: its law overflows within {steps} steps")
    return whole


def _is_normal(rho: Measure) -> bool:
    return isinstance(rho, Gaussian) or is_gaussian_mixture(rho)


def _mapped(rho: Measure, matrix: Array, offset: Array, cov: Array) -> Measure:
    if isinstance(rho, FiniteMixture):
        return FiniteMixture(rho.weights, [_mapped(m, matrix, offset, cov) for m in rho.components])
    assert isinstance(rho, Gaussian)
    return Gaussian(matrix @ rho.mean + offset, matrix @ rho.cov @ matrix.T + cov)


class Mixture(Blend):
    def __init__(self, kernel: Kernel, rho: Measure) -> None:
        self.kernel = kernel
        super().__init__(transition(kernel, rho), rho)

    def integrate(
        self, integrand: Integrand, breaks: Sequence[float] = (), others: Sequence[Measure] = ()
    ) -> list[Integral]:
        if self.dim == 1:
            return super().integrate(integrand, breaks, others)
        return joint_integrals(
            self.conditional, self.mixing, lambda xy: integrand(xy[:, : self.dim])
        )

    def __repr__(self) -> str:
        return f"{self.kernel!r}.mixture({self.mixing!r})"


class _JointPotential(Computed):
    def __init__(self, kernel: Kernel, conditional: Conditional, rho: Measure) -> None:
        self._kernel, self._conditional, self._rho = kernel, conditional, rho
        self.dims = (kernel.dim + rho.dim,)

    def _evaluated(self, points: Array) -> tuple[Array, Array]:
        x, y = np.split(points, [self._kernel.dim], axis=1)
        with np.errstate(all="ignore"):
            prior, prior_error = log_density_with_error(self._rho, y)
            level, error = self._conditional.log_density(x, y[:, None], np.arange(len(y)))
            total = np.where(prior == -np.inf, prior, level[:, 0] + prior)
        return -total, prior_error + np.ravel(error)

    def values(self, *points: Array) -> Array:
        return self._evaluated(points[0])[0]

    def error(self, *points: Array) -> Array:
        return self._evaluated(points[0])[1]

    def gradient(self, *points: Array, argnum: int = 0) -> Derivative:
        x, y = np.split(points[0], [self._kernel.dim], axis=1)
        in_x, prior = self._kernel.potential.gradient(x, y), self._rho.score(y)
        score = self._conditional.score(x, y)  # type: ignore[attr-defined]
        errors = in_x.error + 0 * x, score.error + prior.error + 0 * y
        return Derivative(np.hstack([in_x.value, -score.value - prior.value]), np.hstack(errors))

    def fault(self, *point: Array) -> str | None:
        x, y = np.split(point[0], [self._kernel.dim])
        return self._rho.potential.fault(y) or self._kernel.potential.fault(x, y)


class Joint(Normalised):
    def __init__(self, kernel: Kernel, rho: Measure) -> None:
        self.kernel, self.mixing, self.conditional = kernel, rho, transition(kernel, rho)
        potential = _JointPotential(kernel, self.conditional, rho)
        super().__init__(potential, support=np.vstack([kernel.support, rho.support]))

    def integrate(
        self, integrand: Integrand, breaks: Sequence[float] = (), others: Sequence[Measure] = ()
    ) -> list[Integral]:
        return joint_integrals(self.conditional, self.mixing, integrand)

    def __repr__(self) -> str:
        return f"{self.kernel!r}.joint({self.mixing!r})"


def joint_integrals(conditional: Conditional, rho: Measure, integrand: Integrand) -> list[Integral]:
    """Expectations of terms in (x, y), by rules that follow the kernel."""
    if conditional.dim + rho.dim > MAX_DENSITY_DIM:
        raise Inconclusive(
            f"x and y have {conditional.dim + rho.dim} dimensions together, past the limit of "
            f"{MAX_DENSITY_DIM} for a kernel that is not linear and Gaussian"
        )
    if isinstance(conditional, GaussianTransition):
        return _over_noise(conditional.kernel, rho, integrand)
    assert isinstance(conditional, GeneralTransition)
    if conditional.dim == 1:
        return _nested(conditional, rho, integrand)
    return Normalised.integrate(Joint(conditional.kernel, rho), integrand)


def _over_noise(kernel: GaussianKernel, rho: Measure, integrand: Integrand) -> list[Integral]:
    """Over y and the standard normal z that gives x = mean(y) + L(y) z."""

    def terms(points: Array) -> Terms:
        z, y = np.split(points, [kernel.dim], axis=1)
        whitener = kernel.whitener(y)
        root = (
            1 / whitener if kernel.dim == 1 else np.linalg.inv(np.nan_to_num(whitener, nan=1e300))
        )
        x = kernel.mean.values(y) + (root * z[:, None]).sum(axis=2)
        return integrand(np.hstack([x, y]))

    return Product(*[Gaussian(0.0, 1.0)] * kernel.dim, rho).integrate(terms)


def _nested(conditional: GeneralTransition, rho: Measure, integrand: Integrand) -> list[Integral]:
    """Over x on the line for each y, and then over y."""

    def inner(y: Array) -> Terms:
        def terms(row: Array, x: Array) -> Terms:
            rows = np.repeat(row, x.shape[1])
            level, error = conditional.log_density(x.reshape(-1, 1), y[:, None], rows)
            level = np.where(level < np.inf, level, -np.inf)[:, 0]
            log_weight, factor, noise = integrand(np.column_stack([x.ravel(), y[rows]]))
            noise = noise + np.abs(factor) * np.ravel(error)
            fields = np.broadcast_arrays(log_weight + level, factor, noise, level)
            return _without_remote_overflow(*(field.reshape(-1, *x.shape) for field in fields))

        return Terms(*integrate_rows(conditional.x_edges(y), terms, INNER_TOLERANCE))

    return rho.integrate(inner)


def _without_remote_overflow(log_weight: Array, factor: Array, noise: Array, level: Array) -> Terms:
    """Drop terms that overflow where the density underflows, and distrust the rest of their panel."""
    dropped = ~np.isfinite(log_weight + factor + noise) & (level < -MAX_DEPTH)
    if not dropped.any():
        return Terms(log_weight, factor, noise)
    distrusted = (dropped & (level > -np.inf)).any(axis=-1, keepdims=True)
    return Terms(
        np.where(dropped, -np.inf, log_weight),
        factor,
        noise + DISTRUST * distrusted * np.abs(factor),
    )
