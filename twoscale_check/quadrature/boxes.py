"""Partitions of a box into smaller boxes, in the coordinates of a frame."""

import itertools
from collections.abc import Sequence

import numpy as np

from ..arguments import Array
from .descent import Peaks
from .frame import Frame

Boxes = tuple[Array, Array]
"""The low corners and the high corners."""

GROWTH = 4.0
"""Each slab reaches this many times further than the last."""
HORIZON = 1e12


def hull_of(boxes: Boxes) -> Array:
    return np.column_stack([boxes[0].min(axis=0), boxes[1].max(axis=0)])


def tiled(edges: Sequence[Array]) -> Boxes:
    """The boxes between consecutive edges on each axis."""
    spans = np.array(list(itertools.product(*map(itertools.pairwise, edges))))
    return spans[..., 0], spans[..., 1]


def bisected(boxes: Boxes, marked: Array) -> Boxes:
    """Each box halved along its marked axes."""
    low, high = boxes[0].copy(), boxes[1].copy()
    for axis in range(low.shape[1]):
        chosen = marked[:, axis]
        upper_low, upper_high = low[chosen], high[chosen]
        upper_low[:, axis] = high[chosen, axis] = (low[chosen, axis] + high[chosen, axis]) / 2
        low, high = np.concatenate([low, upper_low]), np.concatenate([high, upper_high])
        marked = np.concatenate([marked, marked[chosen]])
    return low, high


def extended(boxes: Boxes, axis: int, side: int, limits: Array, ridge: Array) -> Boxes:
    """With a slab on one side, cut where a `ridge` enters so that nodes lie along it."""
    hull = hull_of(boxes)
    edges = [np.unique([low, at, high]) for (low, high), at in zip(hull, ridge, strict=True)]
    end, width = hull[axis, side], hull[axis, 1] - hull[axis, 0]
    step = abs(end) * (GROWTH - 1) if abs(end) > 12 else min(width, 8.0)
    edges[axis] = np.sort([end, np.clip(end + (step if side else -step), *limits[axis])])
    low, high = tiled(edges)
    return np.concatenate([boxes[0], low]), np.concatenate([boxes[1], high])


def covering(boxes: Boxes, z: Array, limits: Array) -> Boxes:
    """With as many slabs as it takes to contain the points z."""
    z = np.clip(z, *np.clip(limits, -HORIZON, HORIZON).T)
    while len(z):
        hull = hull_of(boxes)
        short = np.column_stack([z.min(axis=0) < hull[:, 0], z.max(axis=0) > hull[:, 1]])
        if not short.any():
            break
        for axis, side in zip(*np.nonzero(short), strict=True):
            boxes = extended(boxes, axis, side, limits, np.clip(0.0, *hull.T))
    return boxes


def resolving(boxes: Boxes, peaks: Peaks, frame: Frame) -> Boxes:
    """Boxes that cover the peaks, and are no more than ten of their widths across near them."""
    centres, widths = peaks.within(frame)
    widths = np.maximum(widths, 1e-9 * (1 + np.abs(centres)))
    boxes = covering(boxes, np.vstack([centres - 3 * widths, centres + 3 * widths]), frame.limits)
    while True:
        low, high = (end[:, None] for end in boxes)
        gaps = (np.maximum(low - centres, centres - high) / widths).max(axis=2, keepdims=True)
        # A flank needs less than a summit, but must not hide in the corner of a large box.
        longest = np.select([gaps < 3, gaps < 6], [10.0, 40.0], np.inf)
        marked = (high - low > longest * widths).any(axis=1)
        if not marked.any():
            return boxes
        boxes = bisected(boxes, marked)
