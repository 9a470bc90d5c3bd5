"""Wasserstein distances: on the line, between Gaussians, and W2 between products."""

import math

import numpy as np

from ..arguments import Array
from ..errors import Inconclusive
from ..evaluation import overridable
from ..quadrature.estimate import Estimate
from ..quadrature.region import Terms
from .blend import line_of
from .combinations import checked_measures, matched_factors
from .functionals import ROUNDING
from .gaussian import Gaussian
from .gaussian_pairs import GaussianPair
from .measure import Measure
from .pairs import Densities, integrate_pair, sign_changes
from .quantiles import Distribution

LAST_SCORE = 11.0
"""W2 couples quantiles out to this normal score, and bounds the rest by second moments."""


@overridable
def w1(a: Measure, b: Measure) -> Estimate:
    """The Wasserstein distance of order 1."""
    checked_measures((a, b), "w1")
    if isinstance(a, Gaussian) and isinstance(b, Gaussian):
        pair = GaussianPair(a, b)
        if a.dim == 1 or pair.same_cov:
            return pair.w1()
    if a.dim > 1:
        raise _out_of_reach("W1", a.dim, "Gaussians of equal covariance")
    return _dual_w1(a, b)


@overridable
def w2(a: Measure, b: Measure) -> Estimate:
    """The Wasserstein distance of order 2."""
    checked_measures((a, b), "w2")
    if isinstance(a, Gaussian) and isinstance(b, Gaussian):
        return GaussianPair(a, b).w2()
    if factors := matched_factors(a, b):
        return sum((w2(*pair) ** 2 for pair in factors), Estimate(0.0)).apply(np.sqrt)
    if a.dim > 1:
        raise _out_of_reach("W2", a.dim, "Gaussians and products")
    return _quantile_cost(Distribution(a), Distribution(b)).apply(np.sqrt)


def _out_of_reach(name: str, dim: int, exceptions: str) -> Inconclusive:
    return Inconclusive(
        f"{name} is computed in one dimension, and above that only between {exceptions}; "
        f"these measures have {dim} dimensions"
    )


def _dual_w1(a: Measure, b: Measure) -> Estimate:
    """∫ f (p - q) for the best 1-Lipschitz f, whose slope is the sign of G - F."""
    first, second = Distribution(a), Distribution(b)
    centre = (line_of(a).centre + line_of(b).centre) / 2

    def gap(x: Array) -> tuple[Array, Array]:
        """G - F from the nearer tail, and its noise."""
        upper = x > centre
        (f, f_error), (g, g_error) = first.tail(x, upper), second.tail(x, upper)
        return np.where(upper, f - g, g - f), f_error + g_error

    x = np.union1d(first.grid.x, second.grid.x)
    turns = sign_changes(gap, x)
    knots = np.union1d(turns, centre)
    # The sign on each stretch is read where the gap is widest.
    gaps, stretch = gap(x)[0], np.searchsorted(knots, x)
    slopes = np.sign(np.bincount(stretch, gaps, knots.size + 1))
    heights = np.concatenate([[0.0], np.cumsum(slopes[1:-1] * np.diff(knots))])
    heights -= np.interp(centre, knots, heights)

    def terms(both: Densities) -> Terms:
        x = both.points[:, 0]
        piece = np.searchsorted(knots, x)
        anchor = np.maximum(piece - 1, 0)
        f = heights[anchor] + slopes[piece] * (x - knots[anchor])
        difference = -np.sign(both.log_ratio) * np.expm1(-np.abs(both.log_ratio))
        # Where the gap is lost in its noise, so is the sign of the slope.
        noise = np.abs(f) * (both.noise + ROUNDING) + 2e-13 * np.abs(x - centre)
        return Terms(both.log_larger, f * difference, noise)

    return abs(integrate_pair(a, b, terms, tuple(knots)).estimate())


def _quantile_cost(first: Distribution, second: Distribution) -> Estimate:
    """∫ (F⁻¹ - G⁻¹)² over normal scores."""

    def terms(scores: Array) -> Terms:
        z = scores[:, 0]
        (x, x_error), (y, y_error) = first.quantile(z), second.quantile(z)
        gap, slack = np.abs(x - y), x_error + y_error
        return Terms(
            np.where(np.abs(z) <= LAST_SCORE, 0.0, -np.inf), gap**2, slack * (2 * gap + slack)
        )

    standard, breaks = Gaussian(0.0, 1.0), (-LAST_SCORE, LAST_SCORE)
    cost = standard.integrate(terms, breaks)[0].estimate()
    centre = line_of(first.measure).centre
    rest = [_outer_moment(law, centre) for law in (first, second)]
    if all(moment.value == math.inf for moment in rest):
        raise Inconclusive("W2 is not computed between two measures that both lack a variance")
    if any(moment.value == math.inf for moment in rest):
        return Estimate(math.inf, lower=cost.lower)
    # By Minkowski's inequality the tails cost between (√A - √B)² and (√A + √B)².
    doubt = first.doubt or second.doubt
    return (
        cost
        + rest[0]
        + rest[1]
        + Estimate(0.0, 2 * math.sqrt(rest[0].upper * rest[1].upper), doubt)
    )


def _outer_moment(law: Distribution, centre: float) -> Estimate:
    """E (x - centre)² over the two tails beyond `LAST_SCORE`."""
    low, high = law.quantile(np.array([-LAST_SCORE, LAST_SCORE]))[0]
    line = line_of(law.measure)
    low, high = (
        x if abs(x - end) > 1e-9 * line.scale else end
        for x, end in ((low, line.low), (high, line.high))
    )

    def terms(points: Array) -> Terms:
        x = points[:, 0]
        # The bulk is kept in faintly, so that the tails need no relative accuracy of their own.
        return Terms(np.where((x < low) | (x > high), 0.0, -60.0), (x - centre) ** 2)

    return law.measure.integrate(terms, (low, high))[0].estimate()
