"""Where the knots of a lattice start, and how they are refined."""

import numpy as np

from ...arguments import Array
from ...quadrature.frame import Frame, whitening_frame
from ...quadrature.space import Space

_INTERVALS = {2: 12, 3: 7}
_TAIL_MASS = 1e-10
_PEAK_REACH = 6.0
"""In widths of the peak."""
_WIDENING = np.array([0.12, 0.25])


def first_knots(region: Space) -> tuple[Frame, list[Array]]:
    """A window that holds the mass and every well, with knots that see each peak."""
    frame = whitening_frame(*region.moments, region.support, tolerated=1e-3)
    z = frame.coordinates(region.rule.heaviest(_TAIL_MASS).points)
    centres, widths = region.peaks.within(frame)
    # A peak against a wall of infinite potential has no meaningful width.
    widths = np.minimum(widths, 1.0)
    edges = []
    for along, centre, width, limits in zip(z.T, centres.T, widths.T, frame.limits, strict=True):
        margin = 0.02 * np.ptp(along)
        reach = _PEAK_REACH * width * (len(centre) > 1)
        low = min(along.min() - margin, (centre - reach).min())
        high = max(along.max() + margin, (centre + reach).max())
        ends = np.clip([low, high], *limits)
        start, stop = np.arcsinh(ends / 3)
        knots = 3 * np.sinh(np.linspace(start, stop, _INTERVALS[len(z.T)] + 1))
        knots[[0, -1]] = ends
        edges.append(_around_peaks(knots, centre, width))
    return frame, edges


def _around_peaks(edges: Array, centres: Array, widths: Array) -> Array:
    for _ in range(12):
        low, high = edges[:-1, None], edges[1:, None]
        near = (low < centres + 2 * widths) & (high > centres - 2 * widths)
        edges = split(edges, (near & (high - low > 4 * widths)).any(axis=1))
    return edges


def split(edges: Array, marked: Array) -> Array:
    """Halve the marked intervals, and any that is left far longer than its neighbour."""
    while marked.any():
        edges = np.sort(np.append(edges, ((edges[1:] + edges[:-1]) / 2)[marked]))
        widths = np.pad(np.diff(edges), 1, constant_values=np.inf)
        marked = widths[1:-1] > 3 * np.minimum(widths[2:], widths[:-2])
    return edges


def widened(edges: Array, sides: Array, limits: Array) -> Array:
    reach = (edges[-1] - edges[0]) * _WIDENING
    below, above = (edges[0] - reach) if sides[0] else [], (edges[-1] + reach) if sides[1] else []
    return np.unique(np.concatenate([below, edges, above]).clip(*limits))
