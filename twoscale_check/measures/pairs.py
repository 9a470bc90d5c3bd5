"""Lebesgue integrals of expressions in the densities of two measures."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arguments import Array
from ..errors import Inconclusive
from ..quadrature.ends import IRRELEVANT
from ..quadrature.estimate import Estimate
from ..quadrature.region import Integral, Terms
from .bulk import bulk_of, line_of
from .derived import log_density_with_error, summed
from .measure import Measure
from .quantiles import distribution

EDGE_STEPS = np.array([1e-9, 1e-6, 1e-3])
"""How far past the end of one support, relative to its scale, the other density is looked at."""
UNSEEN = 30.0
"""A density this far below its bulk, in logarithm, has no mass to speak of."""
ROOT_ZOOMS = 2
"""A root only places the end of a panel, so its error enters an integral squared."""
_SECTIONS = np.linspace(0, 1, 65)


class Densities(NamedTuple):
    """log p and log q at `points`, and a bound on the error of their difference."""

    points: Array
    log_p: Array
    log_q: Array
    noise: Array

    @property
    def log_ratio(self) -> Array:
        return np.where(self.log_p == self.log_q, 0.0, self.log_p - self.log_q)

    @property
    def log_larger(self) -> Array:
        return np.asarray(np.maximum(self.log_p, self.log_q))

    def swapped(self) -> "Densities":
        return self._replace(log_p=self.log_q, log_q=self.log_p)


class Singular(Exception):
    """One measure has mass where the other has none, and that makes the divergence infinite."""


def densities(a: Measure, b: Measure, points: Array) -> Densities:
    log_p, p_error = log_density_with_error(a, points)
    log_q, q_error = log_density_with_error(b, points)
    # A density that cannot be evaluated any more has all but vanished; see `dominated`.
    return Densities(points, np.fmax(log_p, -np.inf), np.fmax(log_q, -np.inf), p_error + q_error)


def integrate_pair(
    a: Measure, b: Measure, integrand: Callable[[Densities], Terms], breaks: Sequence[float] = ()
) -> Integral:
    """The integral of one term over the union of the supports."""

    def whole(points: Array) -> Terms:
        return integrand(densities(a, b, points))

    def share(sign: int) -> Callable[[Array], Terms]:
        def terms(points: Array) -> Terms:
            both = densities(a, b, points)
            term = integrand(both)
            log_share = -np.logaddexp(0, -sign * both.log_ratio)
            return term._replace(
                log_weight=np.where(log_share == -np.inf, -np.inf, term.log_weight + log_share)
            )

        return terms

    with np.errstate(all="ignore"):
        wide = next(((m, n) for m, n in ((a, b), (b, a)) if m.dim == 1 and _covers(m, n)), None)
        # Otherwise each measure's rule takes the part where its own density is the larger.
        parts = [(*wide, whole)] if wide else [(a, b, share(1)), (b, a, share(-1))]
        integrals = [
            own.region.integrate(terms, others=[other.region], breaks=breaks)[0]
            for own, other, terms in parts
        ]
    total = summed(integrals)
    doubt = total.scaled.doubt or a.log_normaliser.doubt or b.log_normaliser.doubt
    return total._replace(scaled=total.scaled + Estimate(0.0, doubt=doubt)) if doubt else total


def dominated(both: Densities, a: Measure, b: Measure) -> Densities:
    """For terms that grow with p/q: raise `Singular` if p > 0 = q on some of the points.

    Where q only could not be evaluated, it becomes NaN, unless p has mass there.
    """
    alone = (both.log_q == -np.inf) & (both.log_p > -np.inf)
    if not alone.any():
        return both
    row = np.flatnonzero(alone)[both.log_p[alone].argmax()]
    likeliest = both.points[row]
    is_inside = ((likeliest > b.support[:, 0]) & (likeliest < b.support[:, 1])).all()
    if is_inside and (fault := b.potential.fault(likeliest)):
        if both.log_p[row] > -UNSEEN - np.linalg.slogdet(bulk_of(a)[1])[1] / 2 - a.dim:
            raise Inconclusive(
                f"one density is needed at x = {likeliest}, where the other has mass, but it "
                f"cannot be evaluated there: {fault}"
            )
        return both._replace(log_q=np.where(alone, np.nan, both.log_q))
    # One point is an isolated zero, and a noisy p is at the blurred edge of its own support.
    if len(np.unique(both.points[alone & (both.noise < 1)], axis=0)) > 1:
        raise Singular
    return both._replace(log_q=np.where(alone, both.log_p, both.log_q))


def check_edges(a: Measure, b: Measure) -> None:
    """Raise `Singular` if a continues past an end of b's support, however far out that is."""
    with np.errstate(all="ignore"):
        for points in edge_points(b, around=a):
            dominated(densities(a, b, points), a, b)


def edge_points(measure: Measure, around: Measure, side: int = 1) -> list[Array]:
    """For each finite face of the support, points just outside it (inside, for `side` = -1)."""
    region: Any = measure.region
    if measure.dim == 1:
        box, centre, scale = np.array([[region.low, region.high]]), np.zeros(1), [region.scale]
    elif np.isfinite(region.support).any():
        host: Any = around.region
        box, centre, scale = region.support, host.moments[0], np.sqrt(np.diag(region.moments[1]))
    else:
        return []
    batches = []
    for axis, end in zip(*np.nonzero(np.isfinite(box)), strict=True):
        points = np.tile(centre, (len(EDGE_STEPS), 1))
        points[:, axis] = box[axis, end] + side * (2 * end - 1) * scale[axis] * EDGE_STEPS
        batches.append(points)
    return batches


def nodes(*measures: Any) -> Array:
    """Increasing points that resolve each of these one-dimensional measures."""
    return np.unique(np.concatenate([distribution(m).nodes for m in measures]))


def density_crossings(a: Measure, b: Measure) -> Array:
    """In one dimension, the points at which p - q changes sign beyond its noise."""

    def gap(x: Array) -> tuple[Array, Array]:
        both = densities(a, b, x[:, None])
        return np.tanh(both.log_ratio), both.noise

    return sign_changes(gap, nodes(a, b))


def sign_changes(function: Callable[[Array], tuple[Array, Array]], x: Array) -> Array:
    """The roots of a function, which returns values and their noise, between the points `x`."""
    with np.errstate(all="ignore"):
        values, noise = function(x)
        clear = np.abs(values) > noise
        x, values = x[clear], values[clear]
        left = np.flatnonzero(np.sign(values[1:]) != np.sign(values[:-1]))
        low, high, before, after = x[left], x[left + 1], values[left], values[left + 1]
        rows = np.arange(left.size)
        for _ in range(ROOT_ZOOMS if left.size else 0):
            t = low[:, None] + (high - low)[:, None] * _SECTIONS
            inner = function(t[:, 1:-1].ravel())[0].reshape(left.size, -1)
            found = np.column_stack([before, inner, after])
            past = (found * before[:, None] <= 0).argmax(axis=1)
            low, high, before, after = (a[rows, past + k] for a in (t, found) for k in (-1, 0))
        return np.asarray(low + (high - low) * np.nan_to_num(before / (before - after)))


def _covers(host: Measure, other: Measure) -> bool:
    """Whether the host's rule reaches all of the other's mass; a formula may overflow first."""
    wide, narrow = line_of(host), line_of(other)
    if wide.low > narrow.low or wide.high < narrow.high:
        return False
    low, high = narrow.x[np.flatnonzero(narrow.depth < IRRELEVANT)[[0, -1]]]
    return bool(wide.ends[0].at <= low and high <= wide.ends[1].at)


INFINITE = Estimate(math.inf)
