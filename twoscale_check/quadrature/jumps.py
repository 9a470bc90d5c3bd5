"""Finding the jumps of a function along lines, which its derivative does not show."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..arguments import Array

ZOOMS = 17
_FRACTIONS = np.linspace(0, 1, 9)
_AROUND = np.array([-4096.0, -512, -64, -8, 0, 8, 64, 512, 4096])
MAX_SUSPECTS = 64
SMALLEST = 1e-6
"""A change below this share of a function's spread may be rounding inside it."""
FADING = 3.0
"""A defect that shrinks by this factor in one zoom is a kink or a smooth step, not a jump."""


class Located(NamedTuple):
    """For each line, the last interval that was looked at, and whether it holds a jump."""

    low: Array
    high: Array
    is_jump: Array


def zoom(
    values: Callable[[Array, Array], Array], low: Array, high: Array, least: Array | float
) -> Located:
    """Close in on the most abrupt change in each interval, while that is above `least`.

    `values(lines, t)` takes line numbers (n,) and positions (n, m), and has shape (n, m, k).
    """
    low, high, lines = low.copy(), high.copy(), np.arange(low.size)
    before, least = np.zeros(low.size), np.broadcast_to(least, low.shape)
    is_jump = np.zeros(low.size, dtype=bool)
    for zooms_left in range(ZOOMS, -1, -1):
        if not lines.size:
            break
        t = low[lines, None] + (high - low)[lines, None] * _FRACTIONS
        samples = values(lines, t)
        steps = np.diff(samples, axis=1)
        defects = np.abs(steps - np.median(steps, axis=1, keepdims=True))
        defects = np.where(defects > 1e-9 * np.abs(samples[:, 1:]), defects, 0.0).max(axis=2)
        worst, size, rows = defects.argmax(axis=1), defects.max(axis=1), np.arange(lines.size)
        # The first look may be dominated by smooth change, so the second is not compared with it.
        lasting = (size > least[lines]) & (size * FADING > before[lines] * (zooms_left < ZOOMS - 1))
        lines, rows, worst = lines[lasting], rows[lasting], worst[lasting]
        low[lines], high[lines], before[lines] = t[rows, worst], t[rows, worst + 1], size[lasting]
        narrow = (high - low)[lines] < 32 * np.spacing(np.abs(low[lines]))
        is_jump[lines] = narrow | (not zooms_left)
        lines = lines[~is_jump[lines]]
    return Located(low, high, is_jump)


def abrupt_changes(
    values: Callable[[Array], Array], slopes: Sequence[tuple[Array, Array]]
) -> tuple[Array, Array]:
    """Compare a function on the line with its slopes, given as batches of points and gradients.

    Returns intervals (n, 2) that hold a jump, and breaks round the steps that the points missed.
    """
    x, slope = (np.concatenate(parts)[:, 0] for parts in zip(*slopes, strict=True))
    order = x.argsort()
    x, slope = x[order], slope[order]
    with np.errstate(all="ignore"):
        f, width, bend = values(x[:, None]), np.diff(x), np.abs(np.diff(slope))
        defect = np.abs(np.diff(f) - width * (slope[1:] + slope[:-1]) / 2)
        allowed = width * np.convolve(bend, np.ones(3), "same") + 1e-9 * np.abs(f[1:])
        suspects = np.flatnonzero(defect > allowed)
        if suspects.size:
            quartiles = np.nanquantile(np.where(np.isfinite(f), f, np.nan), [0.2, 0.8])
            least = max(SMALLEST * float(np.ptp(quartiles)), 1e-14 * min(np.nanmax(np.abs(f)), 1.0))
            suspects = suspects[(defect - allowed)[suspects] > least][:MAX_SUSPECTS]
        if not suspects.size:
            return np.empty((0, 2)), np.empty(0)
        low, high, is_jump = zoom(
            lambda _, t: values(t.reshape(-1, 1)).reshape(*t.shape, 1),
            x[suspects],
            x[suspects + 1],
            least,
        )
    around = ((low + high)[~is_jump, None] + np.outer((high - low)[~is_jump], _AROUND)) / 2
    return np.column_stack([low, high])[is_jump], around.ravel()
