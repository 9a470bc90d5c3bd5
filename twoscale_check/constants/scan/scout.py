"""Finding narrow features and jumps of a cheap function, from its values alone.

A feature far narrower than the grid still shifts the values on either side of it. That shows as
an outlier among the fourth differences, and zooming in on the outlier finds the feature.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...arguments import Array
from ...evaluation import check_time
from .trend import still_to_gain

OUTLIER = 20.0
"""How many times rougher than its surroundings a feature is."""
NEIGHBOURHOOD = 65
ZOOM_POINTS = 33
ZOOM = 8
MAX_ZOOMS = 13
Signature = Callable[[Array], Array]


class Feature(NamedTuple):
    """`points` are worth a visit. `cells` close in on a jump or cusp, and are empty if none."""

    points: Array
    cells: Array


def scout(signature: Signature, grids: list[Array], precision: float, most: int) -> list[Feature]:
    """The `most` striking features of `signature(t) -> (n, k)` on grids of smooth spacing."""
    with np.errstate(all="ignore"):
        found = [site for t in grids for site in _outliers(t, signature(t), precision)]
        features: list[Feature] = []
        taken: list[tuple[float, float]] = []
        for _, low, high, column, near_failure in sorted(found, reverse=True):
            if len(features) < most and not any(a <= low and high <= b for a, b in taken):
                taken.append((low, high))
                points, cells = _zoom(signature, column, low, high, precision)
                # A formula that is about to overflow moves in steps that are only rounding.
                features.append(Feature(points, cells[:0] if near_failure else cells))
    return features


def _outliers(
    t: Array, values: Array, precision: float
) -> list[tuple[float, float, float, int, bool]]:
    """For each isolated rough spot: its strength, its ends, its column, and if values fail near."""
    rough = np.abs(np.diff(values, 4, axis=0))
    usable = np.isfinite(rough)
    rough = np.where(usable, rough, 0.0)
    padded = np.pad(rough, ((NEIGHBOURHOOD // 2,), (0,)), mode="reflect")
    windows = sliding_window_view(padded, NEIGHBOURHOOD, axis=0)[::8]
    usual = np.repeat(np.median(windows, axis=-1), 8, axis=0)[: len(rough)]
    rounding = precision * np.abs(values[2:-2]) + np.finfo(float).tiny
    strength = np.where(usable, rough / (usual + rounding), 0.0)
    strongest = strength.max(axis=1)
    nearby = sliding_window_view(np.pad(strongest, 6), 13).max(axis=1)
    failed = t[~np.isfinite(values).all(axis=1)]
    middle = t[len(t) // 2]
    return [
        (
            strongest[i],
            t[max(i - 1, 0)],
            t[min(i + 5, len(t) - 1)],
            int(strength[i].argmax()),
            bool(np.count_nonzero(np.abs(failed - t[i]) < abs(t[i] - middle) / 2) > 2),
        )
        for i in np.flatnonzero((strongest > OUTLIER) & (strongest == nearby)).tolist()
    ]


def _zoom(signature: Signature, column: int, low: float, high: float, precision: float) -> Feature:
    """Narrow the window until the feature fills it, or floats cannot tell its points apart."""
    cells: list[tuple[float, float]] = []
    slopes: list[float] = []
    visits = []
    for _ in range(MAX_ZOOMS):
        check_time()
        t = np.linspace(low, high, ZOOM_POINTS)
        values = signature(t)[:, column]
        steps = np.diff(values)
        if not np.isfinite(steps).all():
            break
        bends, jolts = np.abs(np.diff(steps)), np.abs(np.diff(steps, 3))
        if bends.max() < 16 * precision * np.abs(values).max():
            break
        odd = int(np.abs(steps - np.median(steps)).argmax())
        middles = (t[1:] + t[:-1]) / 2
        visits.append([low, middles[steps.argmin()], middles[steps.argmax()], high])
        if jolts.max() < bends.max() / 2:  # It is smooth after all.
            cells, slopes = [], []
            break
        if jolts.max() < 8 * np.median(jolts):  # Only noise is left.
            break
        cells.append((t[max(odd - 1, 0)], t[min(odd + 2, ZOOM_POINTS - 1)]))
        slopes.append(np.abs(steps[max(odd - 1, 0) : odd + 2]).sum() / (high - low))
        centre, half = t[jolts.argmax() + 2], (high - low) / ZOOM / 2
        low, high = max(centre - half, low), min(centre + half, high)
        if half < 1e4 * np.spacing(abs(centre)):
            break
    ends = np.reshape(cells, (-1, 2))
    widths = ends[:, 1] - ends[:, 0]
    if still_to_gain(1 / widths, np.array(slopes), 0 * widths, stride=ZOOM**2) == math.inf:
        return Feature(np.ravel(visits[::2]), ends)
    return Feature(np.ravel(visits[:1] + visits[1:][-1:]), ends[:0])
