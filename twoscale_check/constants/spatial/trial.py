"""What a solver needs from a space of test functions, and both sides of the inequality."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ...arguments import Array
from ...functions.base import Function
from ...functions.phi import Phi
from ...measures.functionals import ROUNDING, bregman_terms, stacked
from ...measures.measure import Measure
from ...quadrature.estimate import Estimate
from ...quadrature.region import Integral, Integrand, Terms
from ..ascent import Ascent, Basis
from ..constant import Sides

Jet = Callable[[Array], tuple[Array, Array]]
"""Values and gradients on a batch."""
Outer = Callable[[Array], tuple[Array, Array]]
"""ψ and dψ/dg from g."""

_MEAN_ACCURACY = 1e-4
"""The mean only enters squared, so it need not hold up the rule."""


class Verdict(NamedTuple):
    """How far below the supremum a ratio may be, relatively, and a space that would do better."""

    shortfall: float
    better: "Trial | None"


class Trial(Protocol):
    """A finite space of test functions g = offset + basis.values(z)."""

    freedom: int
    """How many coefficients could be fitted to the noise of a random rule."""

    @property
    def basis(self) -> Basis: ...

    @property
    def top(self) -> tuple[float, Array]:
        """The largest Poincaré ratio in the space, and its z."""

    @property
    def anchors(self) -> Array:
        """The points at which `fit` wants values."""

    @property
    def doubt(self) -> str | None: ...

    def fit(self, values: Array) -> tuple[Array, float]:
        """The z and offset of a function close to these values."""

    def function(self, z: Array, offset: float) -> Function: ...

    def review(self, found: Ascent, load: Array | None) -> Verdict:
        """Judge the best function found. `load` is the gradient of the left side in its values;
        there is none for `top`.
        """

    def steadier(self) -> "Trial | None":
        """The same space on a finer rule, if there is one."""

    def sides(self, g: Function, outer: Outer, phi: Phi, centre: float) -> Callable[[], Sides]:
        """At ψ = outer(g), whose mean is near `centre`, on a rule that g was not fitted to.

        The result outlives the search, so it must not hold on to the space.
        """


def sides_by(
    expect: Callable[[Integrand], Sequence[Integral]],
    jet: Jet,
    root: Array,
    outer: Outer,
    phi: Phi,
    centre: float,
) -> Sides:
    """E Φ(ψ) - Φ(E ψ) and E[Φ''(ψ) |∇ψ|²] / 2, in one pass."""

    def terms(points: Array) -> Terms:
        g, gradient = jet(points)
        squares = squared_lengths(gradient, root)
        if phi.power == 2:
            rows = np.stack([g - centre, (g - centre) ** 2, squares])
            return Terms(0.0, rows, np.abs(rows) * [[_MEAN_ACCURACY], [ROUNDING], [ROUNDING]])
        psi, slope = outer(g)
        weight = np.nan_to_num(phi.second(psi) * slope**2 / 2, posinf=0.0)
        return stacked(
            Terms(0.0, psi - centre, _MEAN_ACCURACY * np.abs(psi - centre)),
            bregman_terms(phi, psi, centre),
            Terms(0.0, weight * squares, ROUNDING * weight * squares),
        )

    with np.errstate(all="ignore"):
        offset, spread, energy = (integral.estimate() for integral in expect(terms))
        shifted = np.clip(
            centre + np.array([offset.value, offset.lower, offset.upper]), *phi.domain
        )
        excess = phi.bregman(shifted, centre)
    return Sides(spread - Estimate(excess[0], excess.max()), energy)


def weighted(integrand: Integrand, measure: Measure) -> Integrand:
    """Times the density. The normaliser's error is left out, since both sides share it."""

    def terms(points: Array) -> Terms:
        log_weight, factor, noise = integrand(points)
        return Terms(log_weight + measure.log_density(points), factor, noise)

    return terms


def squared_lengths(gradients: Array, root: Array) -> Array:
    return np.asarray(((root.T @ gradients.T) ** 2).sum(axis=0))


def dual_root(metric: Array | None, dim: int) -> Array:
    """R such that a gradient v has the length |v @ R|."""
    return np.eye(dim) if metric is None else np.linalg.inv(np.linalg.cholesky(metric)).T
