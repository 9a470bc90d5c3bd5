"""A probability measure given by its potential."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..arguments import MAX_DENSITY_DIM, Array, checked_box, checked_dim
from ..claims import Claimable
from ..evaluation import per_evaluation
from ..functions.base import Derivative, Function
from ..functions.compose import negated
from ..functions.quadratics import quadratics
from ..functions.user import as_function
from ..quadrature.estimate import Estimate
from ..quadrature.line import Line
from ..quadrature.locate import locate
from ..quadrature.region import Integral, Integrand, Region, Terms
from .functionals import Functionals

_MOST_BUMPS = 4


class Measure(Claimable, Functionals):
    """The measure with density proportional to exp(-potential) on `support`.

    The potential takes one point of shape (dim,) and may return inf outside the support.
    """

    max_dim = MAX_DENSITY_DIM
    near: tuple[float, float] | None = None
    """In one dimension, a subclass's (centre, scale) if `potential.breaks` has all its features."""

    def __init__(
        self, potential: Callable[..., Any], dim: int | None = None, support: Any = None
    ) -> None:
        self.potential = _as_potential(potential, dim, "potential", self.max_dim)
        self.dim = self.potential.dims[0]
        self.support = checked_box(support, self.dim, "support")

    @staticmethod
    def from_log_density(
        log_density: Callable[..., Any], dim: int | None = None, support: Any = None
    ) -> "Measure":
        """The measure with this log density, up to a constant."""
        function = _as_potential(log_density, dim, "log density", MAX_DENSITY_DIM)
        return Measure(negated(function), support=support)

    @per_evaluation
    def region(self) -> Region:
        return self._locate()

    def _locate(self) -> Region:
        return locate(self.potential, self.support, self.near)

    @property
    def log_normaliser(self) -> Estimate:
        """The logarithm of the integral of exp(-potential)."""
        return self.region.log_normaliser

    def log_density(self, points: Array) -> Array:
        """On a batch of shape (n, dim): -inf outside the support, NaN where it overflows."""
        if self.dim == 1 and isinstance(line := self.region, Line):
            return np.asarray(-self.log_normaliser.value - line.potential_at(points[:, 0]))
        inside = ((points >= self.support[:, 0]) & (points <= self.support[:, 1])).all(axis=1)
        values = np.full(len(points), math.inf)
        if inside.any():
            values[inside] = self.potential.values(points if inside.all() else points[inside])
        return np.asarray(-self.log_normaliser.value - values)

    def score(self, points: Array) -> Derivative:
        """The gradient of the log density, on a batch."""
        value, error = self.potential.gradient(points)
        return Derivative(-value, error)

    def integrate(
        self, integrand: Integrand, breaks: Sequence[float] = (), others: Sequence["Measure"] = ()
    ) -> list[Integral]:
        """The expectation of each term, on a rule that also resolves the `others`."""

        def weighted(points: Array) -> Terms:
            log_density = self.log_density(points)
            log_weight, factor, noise = integrand(points)
            if not np.isfinite(log_weight).all():
                # An overflow must still be weighed against the density, so it moves to the factor.
                overflow = log_weight == math.inf
                factor = np.where(overflow, np.where(factor < 0, -math.inf, math.inf), factor)
                log_weight = np.where(overflow | (log_density == -math.inf), 0.0, log_weight)
            return Terms(log_weight + log_density, factor, noise)

        normaliser = self.log_normaliser
        error = math.expm1(min(normaliser.error, 0.5))
        regions = [other.region for other in others]
        integrals = self.region.integrate(weighted, others=regions, breaks=breaks)
        return [integral.times(1.0, error, normaliser.doubt) for integral in integrals]

    def _bumps_of(self, f: Function) -> list["Measure"]:
        from .gaussian import Gaussian

        if not 1 < self.dim <= MAX_DENSITY_DIM:
            return []
        bumps = [quadratic for quadratic in quadratics(f) if quadratic.is_bump]
        bumps.sort(key=lambda bump: np.trace(bump.cov))
        return [Gaussian(bump.centre, bump.cov) for bump in bumps[:_MOST_BUMPS]]

    def __repr__(self) -> str:
        bounded = np.isfinite(self.support).any()
        support = f", support={self.support.tolist()}" if bounded else ""
        return f"ts.Measure({self.potential!r}, dim={self.dim}{support})"


def _as_potential(function: Callable[..., Any], dim: int | None, role: str, limit: int) -> Function:
    if dim is None and isinstance(function, Function):
        dim = function.dims[0]
    size = checked_dim(1 if dim is None else dim, limit=limit)
    return as_function(function, size, role=role, dim_given=dim is not None)
