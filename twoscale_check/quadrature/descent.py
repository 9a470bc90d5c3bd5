"""Newton descent of many walkers at once, from values alone."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from ..arguments import Array
from ..evaluation import check_time
from .frame import Frame

Energy = Callable[[Array], Array]
"""A batched potential, with +inf wherever it is not a number."""

_ROUNDS = 60
_RISE = 0.05
"""The second difference that a stencil aims for: wide enough to step over kinks and noise."""
_STRETCH = 8.0
"""The most that a stencil grows in one round."""
_SETTLED = 0.01
_STEPS = np.array([1 / 256, 1 / 32, 1 / 8, 0.5, 1.0, 2.0, 4.0, 16.0])
RUNAWAY = 1e30


class Peaks(NamedTuple):
    """Near each point, the potential is about height + |z|²/2 at point + shape @ z."""

    points: Array
    shapes: Array
    heights: Array

    def take(self, index: Array | slice | list[int]) -> "Peaks":
        return Peaks(*(field[index] for field in self))

    def join(self, other: "Peaks") -> "Peaks":
        return Peaks(*map(np.concatenate, zip(self, other, strict=True)))

    @property
    def log_masses(self) -> Array:
        masses: Array = np.linalg.slogdet(self.shapes)[1] - self.heights
        return masses

    def distinct(self) -> "Peaks":
        """Lowest first, without any that is within a width of a lower one."""
        peaks = self.take(np.argsort(self.heights))
        close = peaks.distances(peaks.points) < 1
        kept: list[int] = []
        for index in range(len(close)):
            if not close[index, kept].any():
                kept.append(index)
        return peaks.take(kept)

    def within(self, frame: Frame) -> tuple[Array, Array]:
        """The coordinates of the peaks, and their widths along each axis."""
        widths = np.linalg.norm(np.linalg.solve(frame.axes, self.shapes), axis=2)
        return frame.coordinates(self.points), widths

    def distances(self, points: Array) -> Array:
        """Shape (peaks, points), in widths of each peak."""
        offsets = points.T[None] - self.points[:, :, None]
        distances: Array = np.linalg.norm(np.linalg.pinv(self.shapes, 1e-15) @ offsets, axis=1)
        return distances


def descend(energy: Energy, starts: Peaks, known: Peaks | None = None) -> Peaks:
    """Walk each start down to a minimum, dropping those that reach a `known` one."""
    points, heights = starts.points.copy(), starts.heights.copy()
    stencils = starts.shapes * np.sqrt(_RISE)
    walking, kept = np.arange(len(points)), np.ones(len(points), dtype=bool)
    for _ in range(_ROUNDS):
        if not walking.size:
            break
        check_time()
        before = heights[walking]
        points[walking], heights[walking], stencils[walking], fitted = _step(
            energy, points[walking], before, stencils[walking]
        )
        if known is not None:
            kept[walking] = (known.distances(points[walking]) > 1).all(axis=0)
        settled = fitted & (before - heights[walking] < _SETTLED)
        lost = np.abs(points[walking]).max(axis=1) + np.abs(stencils[walking]).max(axis=(1, 2))
        walking = walking[kept[walking] & ~settled & (lost < RUNAWAY)]
    return Peaks(points, stencils / np.sqrt(_RISE), heights).take(kept)


@cache
def _offsets(dim: int) -> tuple[Array, Array, Array]:
    rows, columns = np.triu_indices(dim, 1)
    unit = np.eye(dim)
    forward = np.concatenate([unit, unit[rows] + unit[columns]])
    return np.concatenate([forward, -forward]), rows, columns


def _step(
    energy: Energy, points: Array, heights: Array, stencils: Array
) -> tuple[Array, Array, Array, Array]:
    """New points, heights and stencils, and whether the old stencils fitted the curvature."""
    count, dim = points.shape
    offsets, rows, columns = _offsets(dim)
    around = points[:, None] + offsets @ stencils.transpose(0, 2, 1)
    levels = energy(around.reshape(-1, dim)).reshape(count, -1)
    # Far above a minimum the differences must stay clear of rounding.
    aim = np.maximum(_RISE, 1e-9 * np.abs(heights))[:, None]
    rises = (levels - heights[:, None]) / aim
    blocked = ~(np.abs(rises) < 1e100)
    ahead, behind = np.split(np.where(blocked, 0.0, rises), 2, axis=1)
    bends = ahead + behind
    hessian = bends[:, :dim, None] * np.eye(dim)
    mixed = (bends[:, dim:] - bends[:, rows] - bends[:, columns]) / 2
    hessian[:, rows, columns] = hessian[:, columns, rows] = mixed
    curvatures, turns = np.linalg.eigh(hessian)
    curvatures = np.maximum(np.abs(curvatures), _STRETCH**-2)
    slopes = ((ahead - behind)[:, None, :dim] / 2 @ turns)[:, 0]
    turned = stencils @ turns
    newton = (turned @ (-slopes / curvatures)[:, :, None])[:, None, :, 0]
    tried = points[:, None] + _STEPS[:, None] * newton
    places = np.concatenate([points[:, None], tried, around], axis=1)
    along = energy(tried.reshape(-1, dim)).reshape(count, -1)
    values = np.concatenate([heights[:, None], along, levels], axis=1)
    best = np.arange(count), values.argmin(axis=1)

    walled = blocked.any(axis=1)
    refitted = turned / np.sqrt(np.minimum(curvatures, _STRETCH**4))[:, None]
    stencils = np.where(walled[:, None, None], stencils / 4, refitted)
    fitted = (np.abs(np.log(curvatures)) < 2).all(axis=1) & ~walled
    return places[best], values[best], stencils, fitted | (walled & (blocked.mean(axis=1) < 0.7))
