"""The joint law of (x, y), and expectations under it by rules that follow the kernel."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..arguments import MAX_DENSITY_DIM, Array
from ..errors import Inconclusive
from ..functions.base import Derivative
from ..measures.blend import Normalised
from ..measures.combinations import Product
from ..measures.derived import Computed, log_density_with_error
from ..measures.gaussian import Gaussian
from ..measures.measure import Measure
from ..quadrature.grid import MAX_DEPTH
from ..quadrature.region import Integral, Integrand, Terms
from ..quadrature.rows import integrate_rows
from .gaussian import GaussianKernel
from .kernel import Kernel
from .step import StepKernel
from .transition import GaussianTransition, GeneralTransition, Transition, transition

INNER_TOLERANCE = 1e-9
DISTRUST = 1e6


class _JointPotential(Computed):
    def __init__(self, kernel: Kernel, rho: Measure) -> None:
        self._kernel, self._rho, self.dims = kernel, rho, (kernel.dim + rho.dim,)

    @cached_property
    def conditional(self) -> Transition:
        return transition(self._kernel, self._rho)

    def _evaluated(self, points: Array) -> tuple[Array, Array]:
        x, y = np.split(points, [self._kernel.dim], axis=1)
        with np.errstate(all="ignore"):
            prior, prior_error = log_density_with_error(self._rho, y)
            level, error = self.conditional.paired(x, y)
            return -np.where(prior == -np.inf, prior, level + prior), prior_error + error

    def values(self, *points: Array) -> Array:
        return self._evaluated(points[0])[0]

    def error(self, *points: Array) -> Array:
        return self._evaluated(points[0])[1]

    def gradient(self, *points: Array, argnum: int = 0) -> Derivative:
        x, y = np.split(points[0], [self._kernel.dim], axis=1)
        in_x, prior = self._kernel.potential.gradient(x, y), self._rho.score(y)
        score = self.conditional.score(x, y)
        errors = in_x.error + 0 * x, score.error + prior.error + 0 * y
        return Derivative(np.hstack([in_x.value, -score.value - prior.value]), np.hstack(errors))

    def fault(self, *point: Array) -> str | None:
        x, y = np.split(point[0], [self._kernel.dim])
        return self._rho.potential.fault(y) or self._kernel.potential.fault(x, y)


class Joint(Normalised):
    def __init__(self, kernel: Kernel, rho: Measure) -> None:
        self.kernel, self.mixing, self._density = kernel, rho, _JointPotential(kernel, rho)
        super().__init__(self._density, support=np.vstack([kernel.support, rho.support]))

    def integrate(
        self, integrand: Integrand, breaks: Sequence[float] = (), others: Sequence[Measure] = ()
    ) -> list[Integral]:
        return joint_integrals(self._density.conditional, self.mixing, integrand)

    def __repr__(self) -> str:
        return f"{self.kernel!r}.joint({self.mixing!r})"


def joint_integrals(conditional: Transition, rho: Measure, integrand: Integrand) -> list[Integral]:
    """Expectations of terms in (x, y), by rules that follow the kernel."""
    if conditional.dim + rho.dim > MAX_DENSITY_DIM:
        raise Inconclusive(
            f"x and y have {conditional.dim + rho.dim} dimensions together, past the limit of "
            f"{MAX_DENSITY_DIM} for a kernel that is not linear and Gaussian"
        )
    if isinstance(conditional, GaussianTransition):
        return _over_noise(conditional.kernel, rho, integrand)
    if isinstance(kernel := conditional.kernel, StepKernel):
        return _over_step(kernel, rho, integrand)
    if isinstance(conditional, GeneralTransition) and conditional.dim == 1:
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


def _over_step(kernel: StepKernel, rho: Measure, integrand: Integrand) -> list[Integral]:
    def terms(points: Array) -> Terms:
        z, y = np.split(points, [kernel.noise_dim], axis=1)
        return integrand(np.hstack([kernel.step.values(y, z), y]))

    return Product(*[Gaussian(0.0, 1.0)] * kernel.noise_dim, rho).integrate(terms)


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
    """Drop terms that overflow where the density underflows, and distrust their neighbours."""
    dropped = ~np.isfinite(log_weight + factor + noise) & (level < -MAX_DEPTH)
    if not dropped.any():
        return Terms(log_weight, factor, noise)
    distrusted = (dropped & (level > -np.inf)).any(axis=-1, keepdims=True)
    return Terms(
        np.where(dropped, -np.inf, log_weight),
        factor,
        noise + DISTRUST * distrusted * np.abs(factor),
    )
