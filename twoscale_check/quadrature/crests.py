"""Where an integrand has mass that the points drawn for a density would seldom reach."""

import numpy as np

from ..arguments import Array
from .chart import charted
from .descent import Energy, Peaks, descend
from .proposal import fitted, laplace, log_sum
from .region import Integral, Integrand, Terms
from .sampler import GUARD, Sampler
from .sampling import FIT, replicate_size, stream

_WALKERS = 8
_STRETCHES = np.geomspace(1, 10, 2048)
"""Scouts are drawn like any other point, and then moved this many times further out."""
_MINOR = np.log(1e-4)
"""A crest is ignored when it holds less than about exp(this) of the integral."""
_LEAST_RISE = 0.1
"""One width from a smooth crest, the logarithm of an integrand has fallen by about a half."""
_AMPLE = 300
"""With this many points on each crest, a term shares the sampler of an earlier one."""
_FIT_ROUNDS = 10


class Watched:
    """An integrand that remembers the points at which each of its terms was largest."""

    def __init__(self, integrand: Integrand) -> None:
        self._integrand = integrand
        self._leaders: list[Array] = []

    def __call__(self, points: Array) -> Terms:
        terms = self._integrand(points)
        self._leaders.append(points[_levels(terms).argmax(axis=1)])
        return terms

    def samplers(self, own: Sampler, energy: Energy, integrals: list[Integral]) -> list[Sampler]:
        """For the terms that `own`, which was fitted to exp(-energy), does not suit."""
        points = np.concatenate([*self._leaders, _scouts(own)])
        all_levels, heights = _levels(self._integrand(points)), energy(points)
        extra: list[Sampler] = []
        for row, (levels, integral) in enumerate(zip(all_levels, integrals, strict=True)):
            # The largest terms lead to the crest that was seen, and those largest against the
            # density to any that lies further out.
            chosen = np.union1d(_largest(levels), _largest(levels + heights))
            if not (chosen.size and np.isfinite(integral.scaled.value)):
                continue
            depth = charted(self._depth(row), own.chart)
            crests = _crests(depth, own.chart.coordinates(points[chosen]), own.proposal.roots[0])
            if not len(crests.points):
                continue
            is_needed = integral.scaled.doubt or _least_points(crests, own, integral) < 1
            if is_needed and all(_least_points(crests, s, integral) < _AMPLE for s in extra):
                proposal = fitted(depth, laplace(crests), stream(FIT), _FIT_ROUNDS)
                extra.append(Sampler(own.chart, proposal.guarded(GUARD).turned()))
        return extra

    def outliers(self, samplers: list[Sampler], integrals: list[Integral]) -> Array:
        """For each term, whether a point that was seen would still dominate a replicate."""
        points = np.concatenate(self._leaders)
        size = replicate_size(points.shape[1])
        rates = log_sum(np.array([sampler.log_rate(points, size) for sampler in samplers]))
        largest = np.fmax.reduce(_levels(self._integrand(points)) - rates, axis=1)
        return np.asarray(largest > [_log_size(integral) for integral in integrals])

    def _depth(self, row: int) -> Energy:
        return lambda points: -_levels(self._integrand(points))[row]


def _scouts(own: Sampler) -> Array:
    random, centre = stream(FIT), own.proposal.means[0]
    drawn = random.choice(own.proposal.draw(len(_STRETCHES), random)[0], len(_STRETCHES))
    return own.chart.points(centre + (drawn - centre) * _STRETCHES[:, None])[0]


def _levels(terms: Terms) -> Array:
    levels = np.atleast_2d(terms.log_weight + np.log(np.abs(terms.factor)))
    return np.where(np.isfinite(levels), levels, -np.inf)


def _crests(depth: Energy, starts: Array, shape: Array) -> Peaks:
    """Heaviest first. Against a jump a walker's stencil collapses, and `shape` is used instead."""
    begun = Peaks(starts, np.tile(shape, (len(starts), 1, 1)), depth(starts))
    points, shapes, heights = descend(depth, begun.take(np.isfinite(begun.heights)))
    around = points[:, None] + np.concatenate([shapes, -shapes], axis=2).transpose(0, 2, 1)
    rises = depth(around.reshape(-1, len(shape))).reshape(around.shape[:2]) - heights[:, None]
    collapsed = (rises < _LEAST_RISE).mean(axis=1) > 1 / 3
    crests = Peaks(points, np.where(collapsed[:, None, None], shape, shapes), heights).distinct()
    return crests.take(np.argsort(-crests.log_masses))


def _log_size(integral: Integral) -> float:
    return float(integral.log_scale + np.log(abs(integral.scaled.value) + integral.scaled.error))


def _largest(levels: Array) -> Array:
    finite = np.flatnonzero(np.isfinite(levels))
    return np.asarray(finite[np.argsort(-levels[finite])[:_WALKERS]])


def _least_points(crests: Peaks, sampler: Sampler, integral: Integral) -> float:
    """How many points of a replicate fall on the worst served of the crests that matter."""
    dim = crests.points.shape[1]
    log_volumes = np.linalg.slogdet(crests.shapes)[1] + dim / 2 * np.log(2 * np.pi)
    matters = log_volumes - crests.heights > _log_size(integral) + _MINOR
    log_points = sampler.proposal.log_rate(crests.points, replicate_size(dim)) + log_volumes
    return float(np.exp(log_points.min(where=matters, initial=np.inf)))
