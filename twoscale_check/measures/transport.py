"""Wasserstein distances: on the line, between Gaussians, and W2 between products."""

import math

import numpy as np

from ..arguments import Array
from ..errors import Inconclusive
from ..evaluation import overridable
from ..functions.base import Function
from ..functions.compose import Vectorised
from ..quadrature.estimate import Estimate
from ..quadrature.interval import integrate_panels
from ..quadrature.region import Terms
from .bulk import line_of
from .combinations import checked_measures, matched_factors
from .functionals import ROUNDING
from .gaussian import Gaussian
from .gaussian_pairs import GaussianPair
from .measure import Measure
from .pairs import Densities, integrate_pair, sign_changes
from .pushforward import Lazy
from .quantiles import Distribution, distribution
from .waves import rough_moments

LAST_SCORE = 11.0
"""W2 couples quantiles out to this normal score, and bounds the rest by second moments."""
UNRESOLVED_GAP = 2e-13
"""The relative gap between two distribution functions below which its sign is not known."""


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
    return _quantile_cost(a, b).apply(np.sqrt)


def _out_of_reach(name: str, dim: int, exceptions: str) -> Inconclusive:
    return Inconclusive(
        f"{name} is computed in one dimension, and above that only between {exceptions}; "
        f"these measures have {dim} dimensions"
    )


def _dual_w1(a: Measure, b: Measure) -> Estimate:
    """E_a f - E_b f for the best 1-Lipschitz f."""
    f = _best_lipschitz(a, b)
    if isinstance(a, Lazy) or isinstance(b, Lazy):
        return abs(a.expect(f) - b.expect(f))

    def terms(both: Densities) -> Terms:
        values = f.values(both.points)
        difference = -np.sign(both.log_ratio) * np.expm1(-np.abs(both.log_ratio))
        # Where the gap between the distribution functions is lost in noise, so is f's slope.
        drift = UNRESOLVED_GAP * np.abs(both.points[:, 0] - f.breaks[0])
        noise = np.abs(values) * (both.noise + ROUNDING) + drift
        return Terms(both.log_larger, values * difference, noise)

    return abs(integrate_pair(a, b, terms, f.breaks).estimate())


def _best_lipschitz(a: Measure, b: Measure) -> Function:
    """The function whose slope is the sign of G - F. It is 0 at its first break, in the bulk."""
    first, second = distribution(a), distribution(b)
    centre = float(rough_moments(a)[0][0] + rough_moments(b)[0][0]) / 2

    def gap(x: Array) -> tuple[Array, Array]:
        """G - F from the nearer tail, and its noise."""
        upper = x > centre
        (f, f_error), (g, g_error) = first.tail(x, upper), second.tail(x, upper)
        return np.where(upper, f - g, g - f), f_error + g_error

    x = np.union1d(first.nodes, second.nodes)
    atoms = [law.point[0] for law in (a, b) if isinstance(law, Lazy)]
    knots = np.union1d(sign_changes(gap, x), [centre, *atoms])
    x = np.union1d(x, (knots[1:] + knots[:-1]) / 2)
    slopes = np.sign(np.bincount(np.searchsorted(knots, x), gap(x)[0], knots.size + 1))
    heights = np.concatenate([[0.0], np.cumsum(slopes[1:-1] * np.diff(knots))])
    heights -= np.interp(centre, knots, heights)

    def values(points: Array) -> Array:
        piece = np.searchsorted(knots, points[:, 0])
        anchor = np.maximum(piece - 1, 0)
        return np.asarray(heights[anchor] + slopes[piece] * (points[:, 0] - knots[anchor]))

    f = Vectorised(values, (1,))
    f.breaks = (centre, *knots)
    return f


def _quantile_cost(a: Measure, b: Measure) -> Estimate:
    """∫ (F⁻¹ - G⁻¹)² over normal scores."""
    first, second = distribution(a), distribution(b)

    def terms(scores: Array) -> Terms:
        z = scores[:, 0]
        (x, x_error), (y, y_error) = first.quantile(z), second.quantile(z)
        gap, slack = np.abs(x - y), x_error + y_error
        return Terms(-(z**2 + math.log(2 * math.pi)) / 2, gap**2, slack * (2 * gap + slack))

    edges = LAST_SCORE * np.array([-1, -0.7, -0.45, -0.3, -0.15, 0, 0.15, 0.3, 0.45, 0.7, 1])
    cost = integrate_panels(edges, terms)[0][0].estimate()
    centre = line_of(a).centre
    rest = [_outer_moment(*pair, centre) for pair in ((a, first), (b, second))]
    if all(moment.value == math.inf for moment in rest):
        raise Inconclusive("W2 is not computed between two measures that both lack a variance")
    if any(moment.value == math.inf for moment in rest):
        return Estimate(math.inf, lower=cost.lower)
    # By Minkowski's inequality the tails cost between (√A - √B)² and (√A + √B)².
    cross = Estimate(0.0, 2 * math.sqrt(rest[0].upper * rest[1].upper), first.doubt or second.doubt)
    return cost + rest[0] + rest[1] + cross


def _outer_moment(measure: Measure, law: Distribution, centre: float) -> Estimate:
    """At least E (x - centre)² over the two tails beyond `LAST_SCORE`."""
    line = line_of(measure)
    ends = np.array([law.nodes[0], law.nodes[-1]])
    if isinstance(measure, Gaussian) or np.allclose(ends, [line.low, line.high]):
        bound = 2 * math.erfc(LAST_SCORE / math.sqrt(2)) * np.max((ends - centre) ** 2)
        return Estimate(bound / 2, bound / 2)
    low, high = law.quantile(np.array([-LAST_SCORE, LAST_SCORE]))[0]
    low, high = (
        x if abs(x - end) > 1e-9 * line.scale else end
        for x, end in ((low, line.low), (high, line.high))
    )

    def terms(points: Array) -> Terms:
        x = points[:, 0]
        # The bulk is kept in faintly, so that the tails need no relative accuracy of their own.
        return Terms(np.where((x < low) | (x > high), 0.0, -55.0), (x - centre) ** 2)

    moment = measure.integrate(terms, (low, high))[0].estimate()
    return moment if moment.value == math.inf else moment + Estimate(0.0, moment.value)
