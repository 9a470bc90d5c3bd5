"""The search for the modes of a density in several dimensions."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from ..arguments import Array
from ..errors import DefinitionError
from ..functions.base import Function
from ..functions.quadratics import Quadratic, quadratics
from .chart import Chart, charted
from .descent import RUNAWAY, Energy, Peaks, descend
from .ends import PLATEAU, levels_off, not_normalisable

_FIRST_RADII = np.geomspace(1e-6, 1e8, 29)
_FINE_RADII = np.geomspace(1e-6, 1e8, 400)
_RADII = np.concatenate([np.geomspace(1, 1e3, 38), np.geomspace(1e3, 1e8, 18)[1:]])
"""In widths of the peak from which the rays start."""
_RAYS = 40
_WALKERS = 24
_SWEEPS = 10
_NEGLIGIBLE = 600.0
"""A peak is forgotten when its mass is below exp(-this) of the heaviest."""
_FAINT = 15.0
"""The same for a component that is not a mode."""
MAX_PEAKS = 48


def find_peaks(potential: Function, chart: Chart, hints: Sequence[Array] = ()) -> Peaks:
    """The modes in the chart's coordinates, heaviest first. Walkers also start at the `hints`."""
    energy = charted(potential.values, chart)
    peaks = _heaviest(descend(energy, _first_starts(potential, chart)))
    written = quadratics(potential)
    if hints := [*hints, *(quadratic.centre for quadratic in written)]:
        points = chart.coordinates(np.unique(hints, axis=0))
        starts = Peaks(points, np.tile(peaks.shapes[0], (len(points), 1, 1)), energy(points))
        peaks = _heaviest(peaks.join(descend(energy, starts.take(np.isfinite(starts.heights)))))
    for sweep in range(_SWEEPS):
        _require_decay(energy, peaks)
        origin = peaks.take([sweep % len(peaks.points)])
        found = descend(energy, _starts_around(energy, origin, sweep), known=peaks)
        count, peaks = len(peaks.points), _heaviest(peaks.join(found))
        if not count < len(peaks.points) < MAX_PEAKS:
            break
    _require_decay(energy, peaks)
    for quadratic in written:
        if quadratic.is_bump and len(peaks.points) < MAX_PEAKS:
            peaks = _with_bump(peaks, quadratic, energy, chart)
    return peaks


@cache
def directions(dim: int, count: int, seed: int = 0) -> Array:
    """Unit vectors: the axes both ways, then `count` more, evenly spread in the plane."""
    random = np.random.default_rng(seed)
    if dim == 2:
        angles = 2 * np.pi * (np.arange(count) + random.random()) / count
        spread = np.column_stack([np.cos(angles), np.sin(angles)])
    else:
        spread = np.concatenate([np.ones((1, dim)), random.standard_normal((count - 1, dim))])
    units = np.concatenate([np.eye(dim), -np.eye(dim), spread])
    return np.asarray(units / np.linalg.norm(units, axis=1, keepdims=True))


def _first_starts(potential: Function, chart: Chart) -> Peaks:
    """The lowest point on each of a few rays from the origin."""
    dim, energy = len(chart.support), charted(potential.values, chart)
    for rays, radii in ((4, _FIRST_RADII), (10 * _RAYS, _FINE_RADII)):
        points = directions(dim, rays)[:, None] * radii[:, None]
        heights = energy(points.reshape(-1, dim)).reshape(points.shape[:2])
        lowest = heights.argmin(axis=1)
        points, heights = points[np.arange(len(points)), lowest], heights.min(axis=1)
        chosen = np.argsort(heights)[: min(4, np.isfinite(heights).sum())]
        if chosen.size:
            widths = np.maximum(radii[lowest[chosen]] / 4, 0.25)
            return Peaks(points[chosen], widths[:, None, None] * np.eye(dim), heights[chosen])
    fault = potential.fault(chart.points(np.zeros((1, dim)))[0][0])
    raise DefinitionError(
        f"the potential is not finite at any point tried{f' ({fault})' if fault else ''}; "
        "if its support is small or far away, pass a box around it as support="
    )


def _starts_around(energy: Energy, origin: Peaks, seed: int) -> Peaks:
    """Dips along rays from a peak, and points at several distances whatever their height."""
    dim, shape = origin.points.shape[1], origin.shapes[0]
    rays = directions(dim, _RAYS * min(dim - 1, 4), seed) @ shape.T
    points = origin.points[0] + rays[:, None] * _RADII[:, None]
    heights = energy(points.reshape(-1, dim)).reshape(points.shape[:2])
    dips = np.zeros(heights.shape, dtype=bool)
    dips[:, 1:] = heights[:, 1:] + 1e-9 * np.abs(heights[:, 1:]) < heights[:, :-1]
    dips[:, :-1] &= heights[:, :-1] <= heights[:, 1:]
    # The lowest dip at each distance, so that one near valley cannot use up the walkers.
    lowest = np.where(dips, heights, np.inf).argmin(axis=0)
    rings = np.flatnonzero(dips.any(axis=0))
    rings = rings[np.argsort(heights[lowest[rings], rings])][:_WALKERS]
    blind = np.arange(min(_WALKERS, 4 * dim))
    ray = np.concatenate([lowest[rings], -1 - blind * (len(rays) // len(blind))])
    ring = np.concatenate([rings, np.array([8, 12, 16, 24])[blind % 4]])
    starts = Peaks(points[ray, ring], np.tile(shape, (len(ray), 1, 1)), heights[ray, ring])
    return starts.take(np.isfinite(starts.heights))


def _with_bump(peaks: Peaks, bump: Quadratic, energy: Energy, chart: Chart) -> Peaks:
    """A component with mass need not be a mode: a slab under a spike is none."""
    point, dim = chart.coordinates(bump.centre[None]), len(bump.centre)
    shape = np.linalg.cholesky(bump.cov) / np.exp(chart.points(point)[1]).T
    height = np.median(energy(point + np.sqrt(dim) * directions(dim, 4) @ shape.T)) - dim / 2
    if not np.isfinite(height):
        return peaks
    new = Peaks(point, shape[None], np.array([height]))
    stretches = np.linalg.slogdet(peaks.shapes)[1] - np.linalg.slogdet(shape)[1]
    is_known = (peaks.distances(point)[:, 0] < 2) & (np.abs(stretches) < dim / 2)
    if is_known.any() or new.log_masses[0] < peaks.log_masses[0] - _FAINT:
        return peaks
    peaks = peaks.join(new)
    return peaks.take(np.argsort(-peaks.log_masses))


def _heaviest(peaks: Peaks) -> Peaks:
    peaks = peaks.distinct()
    masses = peaks.log_masses
    order = np.argsort(-masses)[:MAX_PEAKS]
    return peaks.take(order[masses[order] >= masses.max() - _NEGLIGIBLE])


def _require_decay(energy: Energy, peaks: Peaks) -> None:
    """Refuse a density whose walkers ran away, or that is as high far out as at its peak."""
    dim = peaks.points.shape[1]
    reach = np.abs(peaks.points[0]).max() + np.abs(peaks.shapes[0]).max()
    rays = directions(dim, 4) @ peaks.shapes[0].T
    if reach < RUNAWAY:
        far, farther = (energy(peaks.points[0] + radius * rays) for radius in (1e5, 1e7))
        if (far == farther).all() and peaks.heights[0] + PLATEAU < far.min() <= far.max() < np.inf:
            raise levels_off(far.min())
        # The mass of a shell grows unless the potential gains dim * log(radius).
        if not (farther - far < dim * np.log(1e2) * (1 + 1e-9)).all():
            return
    near = energy(directions(dim, 4))
    raise not_normalisable(None, falling=bool(peaks.heights[0] < near.min() - 1e3))
