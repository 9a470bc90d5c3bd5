"""Finding the jumps of a function along lines, which its derivative does not show."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..arguments import Array

ZOOMS = 17
_FRACTIONS = np.linspace(0, 1, 9)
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


def unexplained(x: Array, values: Array, slopes: Array, least: float) -> Array:
    """The intervals between increasing x over which the change exceeds what the slopes allow."""
    width, bend = np.diff(x), np.pad(np.abs(np.diff(slopes)), 1, mode="edge")
    defect = np.abs(np.diff(values) - width * (slopes[1:] + slopes[:-1]) / 2)
    allowed = width * (bend[:-2] + bend[1:-1] + bend[2:]) + 1e-9 * np.abs(values[1:]) + least
    return np.flatnonzero(defect > allowed)
