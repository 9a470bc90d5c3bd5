"""Derivatives from values alone, with a step chosen for each point and an honest error."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..arguments import EPSILON, Array
from .base import Derivative

Batched = Callable[..., Array | Derivative]
"""Values on batches, which may come with errors of their own."""

_FIRST_STEP = 21 / 2**14
"""Few binary digits, so that x + step is exact, yet in phase with no round frequency."""
_STEP_FACTOR = 16.0
_MAX_CHANGES = 14
_GOOD_ENOUGH = 1e-10
_NOISE = 1e-6
"""Relative roughness below this, which a shorter step does not reduce, is the code's rounding."""
_INSIDE = 2.0**-22
"""How far from an edge a stencil has room, while the slope is still nearly the same."""
_ROUNDING = 4 * EPSILON
_OFFSETS = np.array([0.0, 1, 2, 4, -1, -2, -4, 0.6180339887])
"""The last is off the lattice of the others, on which rounded values can look smooth by chance."""
_INTERPOLATION = np.linalg.solve(np.vander(_OFFSETS[:-1]).T, np.vander(_OFFSETS[-1:], 7)[0])


def aligned(points: Sequence[Array]) -> list[Array]:
    """The batches at one common length, repeating any that holds a single point."""
    batches = [np.asarray(batch, dtype=float) for batch in points]
    count = max({len(batch) for batch in batches} - {1}, default=1)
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
    found, cramped = _centred(values, points, direction, argnum)
    if not cramped.any():
        return found
    # Right beside an edge of the domain only a tiny stencil fits, so also look just inside.
    slope, error = found.value, np.asarray(found.error)
    points, direction = [batch[cramped] for batch in points], direction[cramped]
    start = points[argnum]
    nudge = _INSIDE * np.maximum(np.abs(start).max(axis=1, keepdims=True), 1.0)
    nudge = nudge * direction / np.abs(direction).max(axis=1, keepdims=True)

    def moved(nudges: int) -> Derivative:
        points[argnum] = start + nudges * nudge
        return _centred(values, points, direction, argnum)[0]

    for side in (1, -1):
        near, far = moved(side), moved(2 * side)
        blur = 2 * (np.abs(near.value - far.value) + near.error + far.error)
        better = (blur < error[cramped]) & (np.abs(near.value - slope[cramped]) < error[cramped])
        slope[cramped] = np.where(better, near.value, slope[cramped])
        error[cramped] = np.where(better, blur, error[cramped])
    return Derivative(slope, error)


def _centred(
    values: Batched, points: Sequence[Array], direction: Array, argnum: int
) -> tuple[Derivative, Array]:
    """The derivative, and the points at which an edge of the domain spoilt it."""
    length = np.abs(direction).max(axis=1, initial=np.finfo(float).tiny)
    unit = direction / length[:, None]
    reach = np.abs(points[argnum] * unit).max(axis=1)

    def stencil(rows: Array, step: Array) -> _Stencil:
        moved = [np.tile(batch[rows], (len(_OFFSETS), 1)) for batch in points]
        shifts = np.multiply.outer(_OFFSETS, step[:, None] * unit[rows])
        moved[argnum] += shifts.reshape(moved[argnum].shape)
        found = values(*moved)
        samples, errors = found if isinstance(found, Derivative) else (found, 0.0)
        shape = (len(_OFFSETS), len(rows), *samples.shape[1:])
        errors = np.broadcast_to(errors, samples.shape).reshape(shape)
        return _extrapolate(samples.reshape(shape).T, errors.T, step, reach[rows])

    with np.errstate(all="ignore"):
        first_step = _FIRST_STEP * 2.0 ** np.maximum(0, np.frexp(reach)[1] - 20)
        first = stencil(np.arange(len(unit)), first_step)
        outside = _largest(first.truncation) == np.inf
        slope, error = _tune(stencil, first, first_step)
        cramped = outside & (_largest(error) > _NOISE * _largest(slope))
        return Derivative((slope * length).T, (error * length).T), cramped


class _Stencil(NamedTuple):
    """A slope, its two kinds of error and the size of the values. Points run along the end."""

    slope: Array
    truncation: Array
    rounding: Array
    size: Array


def _tune(
    stencil: Callable[[Array, Array], _Stencil], first: _Stencil, step: Array
) -> tuple[Array, Array]:
    rows = np.arange(len(step))
    slope, truncation, rounding, size = first
    error, roughness = truncation + rounding, truncation * step
    shrink = _largest(truncation) >= _largest(rounding)
    for _ in range(_MAX_CHANGES):
        rows = rows[_largest(error[..., rows]) > _GOOD_ENOUGH * _largest(slope[..., rows])]
        if not len(rows):
            break
        down, old_slope, old_error = shrink[rows], slope[..., rows], error[..., rows]
        step[rows] *= np.where(down, 1 / _STEP_FACTOR, _STEP_FACTOR)
        new = stencil(rows, step[rows])
        new_error, new_roughness = new.truncation + new.rounding, new.truncation * step[rows]
        noisy = down & (4 * new_roughness > roughness[..., rows])
        noisy &= new_roughness < _NOISE * size[..., rows]
        # A longer step may stride over a feature, so it must agree with the shorter one.
        # A shorter step that disagrees has found such a feature, and overrules.
        differs = np.abs(new.slope - old_slope) > new_error + old_error
        better = new_error < old_error
        take = np.where(down, (better | differs) & ~noisy, better & ~differs)
        old_error = old_error + np.where(noisy, 4 * new_error / _STEP_FACTOR, 0.0)
        slope[..., rows] = np.where(take, new.slope, old_slope)
        error[..., rows] = np.where(take, new_error, old_error)
        roughness[..., rows], size[..., rows] = new_roughness, new.size
        rough = _largest(np.where(noisy, 0.0, new.truncation)) > _largest(new.rounding)
        improving = (_largest(take) > 0) & ~rough & (_largest(new.slope) > 0)
        rows = rows[np.where(down, rough, improving)]
    return slope, error


def _extrapolate(samples: Array, errors: Array, step: Array, reach: Array) -> _Stencil:
    """Richardson's slope from samples at `_OFFSETS`, which run along the last axis."""
    centre, right, left = samples[..., :1], samples[..., 1:4], samples[..., 4:7]
    odd = (right - left) / (2 * _OFFSETS[1:4])
    fine, coarse = (4 * odd[..., 0] - odd[..., 1]) / 3, (4 * odd[..., 1] - odd[..., 2]) / 3
    slope = (fine + (fine - coarse) / 15) / step
    # The even part of a smooth function has only even powers; a kink, spike or noise shows here.
    roughness = ((right - centre) + (left - centre)) @ np.array([64.0, -20.0, 1.0]) / 24
    stray = (samples - centre)[..., :7] @ _INTERPOLATION - (samples - centre)[..., 7]
    truncation = (np.abs(fine - coarse) + np.abs(roughness) + 4 * np.abs(stray)) / step
    size = np.abs(samples).max(axis=-1)
    rounding = (_ROUNDING * (size + np.abs(slope) * reach) + 2 * errors.max(axis=-1)) / step
    failed = ~np.isfinite(truncation + rounding)
    hopeless = ~np.isfinite(centre[..., 0])
    truncation = np.where(failed, np.where(hopeless, np.nan, np.inf), truncation)
    return _Stencil(
        np.where(failed, np.nan, slope), truncation, np.where(failed, 0, rounding), size
    )


def _largest(entries: Array) -> Array:
    """The largest size among each point's entries, ignoring NaN."""
    sizes = np.abs(entries.astype(float))
    largest: Array = np.fmax.reduce(sizes, axis=tuple(range(sizes.ndim - 1)), initial=0.0)
    return largest
