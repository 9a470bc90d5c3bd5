"""The interface that quadrature offers in every dimension."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ..arguments import Array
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
        return self.scaled * Estimate(self.log_scale).apply(np.exp)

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
