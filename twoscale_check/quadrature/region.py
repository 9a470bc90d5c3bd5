"""The interface that quadrature offers in every dimension."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ..arguments import EPSILON, Array
from .estimate import Estimate


class Terms(NamedTuple):
    """The integrands exp(log_weight) * factor, where each factor is known to within `noise`.

    The fields broadcast to shape (k, n), for k integrands at n points. A term whose
    `log_weight` is -inf is zero, whatever its factor.
    """

    log_weight: Array | float = 0.0
    factor: Array | float = 1.0
    noise: Array | float = 0.0


Integrand = Callable[[Array], Terms]


class Integral(NamedTuple):
    """exp(log_scale) * scaled, kept apart because the product may overflow."""

    log_scale: float
    scaled: Estimate

    def estimate(self) -> Estimate:
        if abs(self.log_scale) < 300:
            return self.times(math.exp(self.log_scale), 0.0).scaled
        return self.scaled * Estimate(self.log_scale).apply(np.exp)

    def times(self, factor: float, error: float, doubt: str | None = None) -> "Integral":
        """`scaled` times a positive factor with a relative error, without interval arithmetic
        where the result is an ordinary number: this runs for every integral."""
        x, error = self.scaled, error + 4 * EPSILON
        if 1e-150 < abs(x.value) + x.error < 1e150 and (x.lower, x.upper) == (
            x.value - x.error,
            x.value + x.error,
        ):
            spread = x.error + (abs(x.value) + x.error) * error
            product = Estimate(x.value * factor, spread * factor, x.doubt or doubt)
        else:
            product = x * Estimate(factor, factor * error, doubt)
        return Integral(self.log_scale, product)

    def log(self) -> Estimate:
        return self.scaled.apply(np.log) + self.log_scale


class Region(Protocol):
    """Where a density exp(-potential) has its mass, and a rule that resolves it."""

    @property
    def log_normaliser(self) -> Estimate:
        """The logarithm of the integral of exp(-potential)."""

    def integrate(
        self, integrand: Integrand, *, others: Sequence["Region"] = (), breaks: Sequence[float] = ()
    ) -> list[Integral]:
        """Lebesgue integrals over this region's support, adapted to the integrand.

        The rule also resolves the features of `others`, and splits at `breaks` in one dimension.
        A divergent integral is infinite, and one that did not converge carries a doubt.
        """
