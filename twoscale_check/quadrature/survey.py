"""Sampling a potential on the line until its mass, wells and ends are all in view."""

import math
from typing import NamedTuple

import numpy as np

from ..arguments import EPSILON, Array
from ..errors import DefinitionError
from ..evaluation import is_independent
from ..functions.base import Function
from .ends import End, close_in, judged_ends, not_normalisable, outer_probes
from .samples import Samples

_ROUND = np.outer(10.0 ** np.arange(-9, 13), np.arange(1, 10)).ravel()
_ROUND = np.concatenate([_ROUND[_ROUND < 0.95], np.arange(10, 100) / 10, _ROUND[_ROUND >= 10]])
ROUND_NUMBERS = np.concatenate([-_ROUND[::-1], [0.0], _ROUND])
"""The first probes: every scale, at the places where people put things."""
FINE_STEP = 1 / 128
FINE_REACH = 8.0
"""The fine scan is uniform in asinh((x - centre) / scale), out to about 1,500 scales."""
STEEP = 2.0
"""A well is in view once the samples beside its bottom are no higher than this."""
MAX_WELLS = 32
MAX_FEATURES = 200
_SIXTH_DIFFERENCE = np.array([1.0, -6, 15, -20, 15, -6, 1])
_ZOOM = np.linspace(0, 1, 41)[1:-1]


def _ladder(*stretches: tuple[float, float]) -> Array:
    """sinh of an even ladder about zero, whose step changes at the end of each stretch."""
    starts = [0.0, *(end for end, _ in stretches)]
    steps = [np.arange(a + h / 2, b, h) for a, (b, h) in zip(starts, stretches, strict=False)]
    return np.asarray(np.sinh(np.concatenate([-np.concatenate(steps)[::-1], *steps])))


_FINE = _ladder((FINE_REACH, FINE_STEP), (16, 1 / 32), (36, 1 / 4))
_FINE_COUNT = round(2 * FINE_REACH / FINE_STEP)
_COARSE = _ladder((4, 1 / 16), (10, 1 / 4), (36, 1))


class Survey(NamedTuple):
    """Samples from one end to the other; `v` is infinite in the gaps of the support."""

    x: Array
    v: Array
    centre: float
    scale: float
    ends: tuple[End, End]
    marks: Array
    """Where a panel must end: narrow wells, kinks, spikes and the edges of gaps."""


def survey(
    potential: Function, low: float, high: float, near: tuple[float, float] | None = None
) -> Survey:
    """Look at the potential. `near` = (centre, scale) vouches that `breaks` has all features."""
    samples = Samples(potential, low, high)
    marks = [np.array(potential.breaks, dtype=float)]
    first = ROUND_NUMBERS if near is None else near[0] + near[1] * _COARSE
    samples.add(np.concatenate([first, outer_probes(low, high), marks[0]]))
    _find_any_mass(samples)
    marks += _sharpen(samples)
    centre, scale = _bulk(samples)
    if near is None:
        offset = 0.37 * FINE_STEP if is_independent() else 0.0
        scan = centre + scale * (_FINE + offset)
        values = samples.add(scan)
        start = (scan.size - _FINE_COUNT) // 2
        seen = samples.x.size
        marks += [_features(scan[start:-start], values[start:-start]), *_sharpen(samples)]
        if samples.x.size > seen:
            centre, scale = _bulk(samples)
    ends, x, v, gaps = judged_ends(samples, scale)
    return Survey(x, v, centre, scale, ends, np.concatenate([*marks, gaps]))


def _find_any_mass(samples: Samples) -> None:
    """Search ever more densely for a support that the first probes missed."""
    for per_decade in (200, 5_000) if samples.potential.batched else (40, 300):
        if np.isfinite(samples.v).any():
            return
        distance = np.geomspace(1e-6, 1e8, 14 * per_decade)
        inside = np.linspace(max(samples.low, -1e5), min(samples.high, 1e5), 40 * per_decade + 1)
        samples.add(np.concatenate([-distance, distance, inside]))
    if not np.isfinite(samples.v).any():
        point = samples.x[np.argmin(np.abs(samples.x))]
        raise DefinitionError(
            f"the potential is not finite at any of {samples.x.size} points tried; at "
            f"x = {point:.6g} {samples.complaint(point)}. If the density lives on a narrow "
            "interval, pass it as support=(low, high)"
        )


def _sharpen(samples: Samples) -> list[Array]:
    """Pin down each boundary of the support and the bottom of each well; return the bottoms."""
    close_in(samples)
    v = samples.v
    if v[0] < v[1] - STEEP or v[-1] < v[-2] - STEEP:
        for outer, inner, bound in ((0, 1, samples.low), (-1, -2, samples.high)):
            if math.isinf(bound) and v[outer] < v[inner] and v[outer] <= np.nanmin(v):
                raise not_normalisable(samples.x[outer], falling=True)
    wells = _steep_wells(samples.v)
    if not wells.size:
        return []
    for _ in range(16):
        left, right = samples.x[wells - 1], samples.x[wells + 1]
        wide = right - left > 200 * np.spacing(np.abs(left))
        if not wide.any():
            break
        samples.add((left[wide, None] + (right - left)[wide, None] * _ZOOM).ravel())
        wells = _steep_wells(samples.v)
    close_in(samples)
    return [samples.x[_steep_wells(samples.v, 1e-3)]]


def _steep_wells(v: Array, rise: float = STEEP) -> Array:
    """The lowest local minima that have a neighbour more than `rise` above them."""
    change = v[1:] - v[:-1]
    index = np.flatnonzero((change[:-1] < 0) & (change[1:] >= 0))
    if not index.size:
        return index
    depth = np.maximum(-change[index], change[index + 1])
    steep = (depth > rise + 1e-12 * np.abs(v[index + 1])) & (depth < math.inf)
    index, depth = index[steep] + 1, depth[steep]
    return np.asarray(index[np.argsort(v[index] - depth)[:MAX_WELLS]])


def _bulk(samples: Samples) -> tuple[float, float]:
    """A rough median, and a rough standard deviation from the quartiles."""
    x, v = samples.x, np.where(np.isfinite(samples.v), samples.v, math.inf)
    # The higher end of each cell, so that a wide cell beside a narrow well does not count as mass.
    level = np.maximum(v[1:], v[:-1]) - np.log(x[1:] - x[:-1])
    if level.min() == math.inf:
        raise DefinitionError(
            f"the potential is finite only at isolated points such as x = {x[np.argmin(v)]:.6g}, "
            "so it has no density"
        )
    mass = np.concatenate([[0.0], np.exp(level.min() - level).cumsum()])
    lower, centre, upper = np.interp(mass[-1] * _QUARTILES, mass, x)
    return float(centre), float(max((upper - lower) / 1.35, 1e3 * EPSILON * abs(centre)))


_QUARTILES = np.array([0.25, 0.5, 0.75])


def _features(x: Array, v: Array) -> Array:
    """Places where the fine scan is much rougher than it is nearby, each with a round number."""
    rough = np.abs(np.convolve(v, _SIXTH_DIFFERENCE, "valid"))
    inner = rough[8:-8]
    stands_out = inner > 30 * (rough[:-16] + rough[16:]) + 1e-10 * (1 + np.abs(v[11:-11]))
    index = np.flatnonzero(stands_out) + 8
    if not index.size:
        return np.empty(0)
    index = index[(rough[index] >= rough[index - 1]) & (rough[index] > rough[index + 1])]
    index = index[np.argsort(v[index + 3])[:MAX_FEATURES]] + 3
    # People put kinks at round numbers, and a kink on the edge of a panel costs nothing.
    unit = 10 ** np.ceil(np.log10(x[index + 1] - x[index - 1]))
    return np.concatenate([x[index], np.round(x[index] / unit) * unit])
