"""Measures whose density is itself the result of quadrature, and so has an error."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arguments import Array
from ..evaluation import is_independent
from ..functions.base import Derivative, Function
from ..functions.differences import difference_gradient
from ..quadrature.region import Integral, Integrand, Terms
from .functionals import ROUNDING
from .gaussian import Gaussian, GaussianPotential
from .measure import Measure


class Computed(Function):
    """A potential that knows the error of its values."""

    @abstractmethod
    def error(self, *points: Array) -> Array | float:
        """A bound on the absolute error of `values`, beyond rounding."""

    def __call__(self, *point: Any) -> Any:
        return self.values(*(np.asarray(part, dtype=float).reshape(1, -1) for part in point))[0]

    def gradient(self, *points: Array, argnum: int = 0) -> Derivative:
        return difference_gradient(self.values, points, argnum)


def potential_error(potential: Function, *points: Array) -> Array | float:
    return potential.error(*points) if isinstance(potential, Computed) else 0.0


def log_density_with_error(measure: Measure, points: Array) -> tuple[Array, Array]:
    values, normaliser = measure.log_density(points), measure.log_normaliser
    error = ROUNDING * (np.abs(values) + abs(normaliser.value) + 1) + normaliser.error
    if is_independent():
        error = error + measure.potential.rounding(np.clip(points, *measure.support.T))
    return values, np.where(
        np.isfinite(values), error + potential_error(measure.potential, points), 0.0
    )


class Derived(Measure):
    """A measure that adds the error of its potential to that of each integral."""

    def integrate(
        self, integrand: Integrand, breaks: Sequence[float] = (), others: Sequence[Measure] = ()
    ) -> list[Integral]:
        def noisy(points: Array) -> Terms:
            terms, error = integrand(points), potential_error(self.potential, points)
            if not np.any(error):
                return terms
            slack = np.expm1(np.minimum(np.nan_to_num(error), 50.0))
            return terms._replace(noise=terms.noise + np.abs(terms.factor) * slack)

        return super().integrate(noisy, breaks, others)


def summed(integrals: Sequence[Integral]) -> Integral:
    if len(integrals) == 1:
        return integrals[0]
    top = max(
        (part.log_scale for part in integrals if part.scaled.upper or part.scaled.lower),
        default=0.0,
    )
    parts = [
        part._replace(log_scale=min(part.log_scale - top, 0.0)).estimate() for part in integrals
    ]
    return Integral(top, sum(parts[1:], parts[0]))


class _Blurred(GaussianPotential, Computed):
    blur = 0.0

    def error(self, *points: Array) -> Array:
        radius = np.sqrt(2 * self.values(*points))
        remoteness = np.linalg.norm(np.abs(self.whitener) @ np.abs(self.mean))
        return np.asarray(self.blur * (len(self.mean) + radius * (radius + remoteness)))


class RoundedGaussian(Derived, Gaussian):
    """A Gaussian whose mean and covariance were computed, with the relative error `rounding`."""

    def __init__(self, mean: Array, cov: Array, rounding: float) -> None:
        super().__init__(mean, (cov + cov.T) / 2)
        self.potential = blurred = _Blurred(self.mean, self.cov)
        self.rounding = blurred.blur = rounding


def rounding_of(*laws: Gaussian) -> float:
    """The relative error in the parameters, which for plain floats is that of the last bits."""
    return sum(law.rounding if isinstance(law, RoundedGaussian) else ROUNDING for law in laws)
