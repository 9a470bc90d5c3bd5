"""Divergences between two measures, as integrals of terms that are never negative."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import expit, exprel, factorial

from ..arguments import Array, checked_positive
from ..errors import DefinitionError
from ..evaluation import overridable
from ..functions.phi import TINY, Phi, checked_phi
from ..quadrature.chords import Chords
from ..quadrature.estimate import Estimate
from ..quadrature.jumps import abrupt_changes
from ..quadrature.region import Integral, Terms
from .combinations import checked_measures, matched_factors
from .functionals import ROUNDING, squared_norm_terms
from .gaussian import Gaussian
from .gaussian_pairs import GaussianPair
from .measure import Measure
from .pairs import (
    INFINITE,
    Densities,
    Singular,
    check_edges,
    densities,
    density_crossings,
    dominated,
    edge_points,
    integrate_pair,
)

SERIES_RADIUS = 0.05
_DEGREES = np.arange(2, 12)
LARGEST_LOG_RATIO = 200.0
"""Past this a user's Φ might overflow, so its term is continued linearly in log(p/q)."""
RUNAWAY_LOG = 1e12
FLAT = 1e-3
"""A log density that changes less than this on the way to the support's end jumps there."""


@overridable
def tv(a: Measure, b: Measure) -> Estimate:
    """Total variation: half the L¹ distance between the densities."""
    checked_measures((a, b), "tv")
    if isinstance(a, Gaussian) and isinstance(b, Gaussian) and GaussianPair(a, b).same_cov:
        return GaussianPair(a, b).tv()

    def terms(both: Densities) -> Terms:
        return Terms(both.log_larger, -np.expm1(-np.abs(both.log_ratio)) / 2, both.noise / 2)

    breaks = tuple(density_crossings(a, b)) if a.dim == 1 else ()
    return integrate_pair(a, b, terms, breaks).estimate()


@overridable
def kl(a: Measure, b: Measure) -> Estimate:
    """KL(a | b) = E_a log(da/db)."""
    checked_measures((a, b), "kl")
    return _renyi(a, b, 1.0)


@overridable
def renyi(a: Measure, b: Measure, q: float) -> Estimate:
    """The Rényi divergence log E_b[(da/db)^q] / (q - 1), of order q > 0. Order 1 is KL."""
    checked_measures((a, b), "renyi")
    return _renyi(a, b, checked_positive(q, "the order q"))


@overridable
def f_divergence(a: Measure, b: Measure, phi: Phi) -> Estimate:
    """E_b Φ(da/db) - Φ(1): χ² for ts.SQUARE and KL for ts.XLOGX."""
    checked_measures((a, b), "f_divergence")
    power = checked_phi(phi).power
    if power is None:
        return _general_divergence(a, b, phi)
    divergence = _renyi(a, b, power)
    return divergence if power == 1 else (divergence * (power - 1)).apply(np.expm1)


@overridable
def fisher(a: Measure, b: Measure) -> Estimate:
    """The relative Fisher information E_a |∇ log(da/db)|², infinite where da/db jumps."""
    checked_measures((a, b), "fisher")
    if isinstance(a, Gaussian) and isinstance(b, Gaussian):
        return GaussianPair(a, b).fisher()
    if factors := matched_factors(a, b):
        return sum((fisher(*pair) for pair in factors), Estimate(0.0))

    # Chords cross the edge of a's support, where log(1 + √(p/q)) stays finite.
    chords = Chords(lambda points: np.logaddexp(0.0, densities(a, b, points).log_ratio / 2))

    def terms(points: Array) -> Terms:
        log_ratio = dominated(densities(a, b, points), a, b).log_ratio
        (first, first_error), (second, second_error) = a.score(points), b.score(points)
        damping = expit(log_ratio / 2)[:, None] / 2 if a.dim > 1 else 1.0
        chords.note(points, np.where(damping > 0, damping * (first - second), 0.0))
        error = first_error + second_error + ROUNDING * (np.abs(first) + np.abs(second))
        return squared_norm_terms(first - second, error)

    try:
        check_edges(a, b)
        with np.errstate(all="ignore"):
            if _ends_abruptly(a, inside=b):
                return INFINITE
            information = a.integrate(terms, others=[b])[0].estimate()
            if a.dim == 1:
                jumps = abrupt_changes(lambda x: densities(a, b, x).log_ratio, chords.seen)[0]
            else:
                jumps = chords.abrupt_changes()[0]
            return INFINITE if _ratio_jumps(a, b, jumps) else information
    except Singular:
        return INFINITE


def _ratio_jumps(a: Measure, b: Measure, pairs: Array) -> bool:
    """Whether p/q changes beyond its noise across any of the pairs of points, where a has mass."""
    if not pairs.size:
        return False
    both = densities(a, b, pairs.reshape(-1, a.dim))
    log_p, log_q, ratio, noise = (
        part.reshape(-1, 2) for part in (both.log_p, both.log_q, both.log_ratio, both.noise)
    )
    # The normalisers shift both sides of a jump alike.
    noise = noise - a.log_normaliser.error - b.log_normaliser.error
    is_clear = np.ptp(ratio, axis=1) > FLAT + 100 * noise.max(axis=1)
    # Well short of where a density written without logarithms underflows.
    has_mass = (log_p.max(axis=1) > math.log(TINY) / 2) & np.isfinite(log_q).all(axis=1)
    return bool((is_clear & has_mass).any())


def _ends_abruptly(a: Measure, inside: Measure) -> bool:
    """Whether a's density drops from a positive value to zero where the other's does not."""
    for within, beyond in zip(edge_points(a, a, side=-1), edge_points(a, a), strict=True):
        nearest, near, _ = a.log_density(within)
        if abs(nearest - near) < FLAT and np.isfinite(inside.log_density(beyond[:2])).all():
            return True
    return False


def _renyi(a: Measure, b: Measure, order: float) -> Estimate:
    if isinstance(a, Gaussian) and isinstance(b, Gaussian):
        return GaussianPair(a, b).renyi(order)
    if factors := matched_factors(a, b):
        return sum((_renyi(*pair, order) for pair in factors), Estimate(0.0))

    def terms(both: Densities) -> Terms:
        return _power_terms(dominated(both, a, b) if order >= 1 else both, order)

    try:
        if order >= 1:
            check_edges(a, b)
        integral = integrate_pair(a, b, terms)
    except Singular:
        return INFINITE
    if order == 1:
        return integral.estimate()
    degree = Estimate(order) - 1
    excess = Integral(integral.log_scale, integral.scaled * order * degree)
    if order > 1 and excess.log_scale > 0 and excess.scaled.lower > 0:
        return excess.log().apply(np.logaddexp, 0.0) / degree
    if order > 1 and excess.log_scale > RUNAWAY_LOG:
        # The terms grew until rounding swamped them. The divergence rises with its order.
        return Estimate(math.inf, lower=_renyi(a, b, 1.0).lower)
    if excess.estimate().value < -0.5:
        return _log_affinity(a, b, order) / degree
    return excess.estimate().apply(np.log1p) / degree


def _log_affinity(a: Measure, b: Measure, order: float) -> Estimate:
    """log ∫ p^α q^(1-α), directly, for measures that hardly overlap."""
    return integrate_pair(
        a, b, lambda both: Terms(order * both.log_p + (1 - order) * both.log_q, 1.0, both.noise)
    ).log()


def _power_terms(both: Densities, order: float) -> Terms:
    """q (t^α - 1 - α(t - 1)) / (α(α - 1)) at t = p/q = e^r, or its limit at α = 1."""
    r = np.clip(both.log_ratio, -1e150, 1e150)
    excess = order - 1
    growth = max(excess, 0.0) * np.maximum(r, 0.0)
    # Each part is divided by the largest of 1, t and t^α.
    bend = r * exprel(-np.abs(excess * r)) * np.exp(min(order, 1.0) * np.minimum(r, 0.0))
    line = -np.sign(r) * np.expm1(-np.abs(r)) * np.exp(-growth)
    coefficients = np.cumsum(order ** (_DEGREES - 2.0)) / factorial(_DEGREES)
    series = r**2 * np.polynomial.polynomial.polyval(r, coefficients)
    near = np.abs(r) * max(order, 1.0) < SERIES_RADIUS
    factor = np.where(near, series * np.exp(-np.maximum(r, 0.0) - growth), (bend - line) / order)
    cancelled = np.where(near, 0.0, ROUNDING * (np.abs(bend) + np.abs(line)) / order)
    noise = both.noise * (np.abs(bend) + both.noise + factor) + cancelled
    return Terms(both.log_larger + growth, factor, noise)


def _general_divergence(a: Measure, b: Measure, phi: Phi) -> Estimate:
    if phi.domain[0] > 0 or phi.domain[1] < math.inf:
        raise DefinitionError(
            f"a density ratio may take any positive value, but Φ = {phi} has the domain "
            f"{phi.domain}; use ts.Phi(function, (0, None))"
        )

    def scaled(r: Array) -> tuple[Array, Array]:
        """B(e^r, 1) / max(1, e^r) and its error."""
        value, error = phi.bregman_with_error(np.exp(r), 1.0)
        return value * np.exp(-np.maximum(r, 0.0)), error * np.exp(-np.maximum(r, 0.0))

    above, below = _continuation(scaled, 1), _continuation(scaled, -1)

    def terms(both: Densities) -> Terms:
        both = dominated(both, a, b) if above[0] else both
        both = dominated(both.swapped(), b, a).swapped() if below[0] else both
        r = np.clip(both.log_ratio, -LARGEST_LOG_RATIO, LARGEST_LOG_RATIO)
        beyond = np.minimum(np.abs(both.log_ratio - r), 1e100)
        slope, curvature = np.where(r > 0, np.c_[list(above)], np.c_[list(below)])
        value, error = scaled(r)
        steepness = np.abs(phi.first(np.exp(r)) - phi.first(1.0)) * np.exp(np.minimum(r, 0.0))
        noise = (both.noise + ROUNDING) * (
            np.nan_to_num(steepness) + np.abs(value) + both.noise
        ) + error
        return Terms(both.log_larger, value + slope * beyond, noise + curvature * beyond**2)

    try:
        for (slope, _), pair in ((above, (a, b)), (below, (b, a))):
            if slope:
                check_edges(*pair)
        breaks = tuple(density_crossings(a, b)) if a.dim == 1 else ()
        return integrate_pair(a, b, terms, breaks).estimate()
    except Singular:
        return INFINITE


def _continuation(term: Callable[[Array], tuple[Array, Array]], side: int) -> tuple[float, float]:
    """The outward slope of a term at the largest log ratio, and the size of its curvature."""
    with np.errstate(all="ignore"):
        values, errors = term(side * (LARGEST_LOG_RATIO - np.array([2.0, 1.0, 0.0])))
        slope, curvature = values[2] - values[1], abs(np.diff(values, 2)[0])
        noise = 4 * errors.max()
    return (0.0, 0.0) if abs(slope) <= noise else (slope, curvature * (curvature > noise))
