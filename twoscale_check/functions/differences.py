"""Derivatives from values alone, with a step chosen for each point and an honest error."""

from collections.abc import Callable, Sequence

import numpy as np

from ..arguments import Array
from .base import Derivative

Batched = Callable[..., Array]

_FIRST_STEP = 21 / 2**14
"""Few binary digits, so that x + step is exact, yet in phase with no round frequency."""
_STEP_FACTOR = 16.0
_MAX_CHANGES = 14
_GOOD_ENOUGH = 1e-10
_ROUNDING = 4 * np.finfo(float).eps
_OFFSETS = np.array([0.0, 1, 2, 4, -1, -2, -4])


def aligned(points: Sequence[Array]) -> list[Array]:
    """The batches at one common length, repeating any that holds a single point."""
    batches = [np.asarray(batch, dtype=float) for batch in points]
    (count,) = np.broadcast_shapes(*(batch.shape[:1] for batch in batches))
    return [
        batch if len(batch) == count else np.broadcast_to(batch, (count, *batch.shape[1:]))
        for batch in batches
    ]


def difference_gradient(values: Batched, points: Sequence[Array], argnum: int = 0) -> Derivative:
    """The partial derivatives of `values(*points)`, along the last axis."""
    axes = np.eye(points[argnum].shape[1])
    partials = [difference_along(values, points, axis[None], argnum) for axis in axes]
    return Derivative(*(np.stack(part, axis=-1) for part in zip(*partials, strict=True)))


def difference_along(
    values: Batched, points: Sequence[Array], direction: Array, argnum: int = 0
) -> Derivative:
    """The derivative along `direction`. Each step shrinks or grows until its error is least."""
    *points, direction = aligned([*points, direction])
    length = np.abs(direction).max(axis=1, initial=np.finfo(float).tiny)
    unit = direction / length[:, None]
    reach = np.abs(points[argnum] * unit).max(axis=1)

    def stencil(rows: Array) -> tuple[Array, Array, Array]:
        moved = [np.tile(batch[rows], (len(_OFFSETS), 1)) for batch in points]
        shifts = np.multiply.outer(_OFFSETS, step[rows, None] * unit[rows])
        moved[argnum] += shifts.reshape(moved[argnum].shape)
        samples = values(*moved)
        samples = samples.reshape(len(_OFFSETS), len(rows), *samples.shape[1:])
        slope, truncation, rounding = _extrapolate(samples.T, step[rows], reach[rows])
        return slope.T, truncation.T, rounding.T

    with np.errstate(all="ignore"):
        step = _FIRST_STEP * 2.0 ** np.maximum(0, np.frexp(reach)[1] - 20)
        rows = np.arange(len(step))
        slope, truncation, rounding = stencil(rows)
        error = truncation + rounding
        shrink = _largest(truncation) >= _largest(rounding)
        for _ in range(_MAX_CHANGES):
            rows = rows[_largest(error[rows]) > _GOOD_ENOUGH * _largest(slope[rows])]
            if not len(rows):
                break
            step[rows] *= np.where(shrink[rows], 1 / _STEP_FACTOR, _STEP_FACTOR)
            again, truncation, rounding = stencil(rows)
            # A longer step may stride over a feature, so it must agree with the shorter one.
            # A shorter step that disagrees has found such a feature, and overrules.
            wrong = np.abs(again - slope[rows]) > truncation + rounding + error[rows]
            better = truncation + rounding < error[rows]
            take = np.where(shrink[rows], (better | wrong).T, (better & ~wrong).T).T
            slope[rows] = np.where(take, again, slope[rows])
            error[rows] = np.where(take, truncation + rounding, error[rows])
            rough = _largest(truncation) > _largest(rounding)
            useful = (_largest(take) > 0) & ~rough & (_largest(again) > 0)
            rows = rows[np.where(shrink[rows], rough, useful)]
        return Derivative((slope.T * length).T, (error.T * length).T)


def _extrapolate(samples: Array, step: Array, reach: Array) -> tuple[Array, Array, Array]:
    """Richardson's slope from samples at `_OFFSETS` (last axis), its truncation and rounding."""
    centre, right, left = samples[..., :1], samples[..., 1:4], samples[..., 4:]
    odd = (right - left) / (2 * _OFFSETS[1:4])
    fine, coarse = (4 * odd[..., 0] - odd[..., 1]) / 3, (4 * odd[..., 1] - odd[..., 2]) / 3
    slope = (fine + (fine - coarse) / 15) / step
    # The even part of a smooth function has only even powers; a kink, spike or noise shows here.
    roughness = ((right - centre) + (left - centre)) @ np.array([64.0, -20.0, 1.0]) / 45
    truncation = (np.abs(fine - coarse) + np.abs(roughness)) / step
    rounding = _ROUNDING * (np.abs(samples).max(axis=-1) + np.abs(slope) * reach) / step
    failed = ~np.isfinite(truncation + rounding)
    hopeless = ~np.isfinite(centre[..., 0])
    truncation = np.where(failed, np.where(hopeless, np.nan, np.inf), truncation)
    return np.where(failed, np.nan, slope), truncation, np.where(failed, 0.0, rounding)


def _largest(entries: Array) -> Array:
    """The largest size among each point's entries, ignoring NaN."""
    sizes = np.abs(entries.astype(float))
    largest: Array = np.fmax.reduce(sizes, axis=tuple(range(1, sizes.ndim)), initial=0.0)
    return largest
