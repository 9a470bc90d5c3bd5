"""Maps from all of space onto a box, one coordinate at a time."""

from dataclasses import dataclass, replace

import numpy as np

from ..arguments import Array
from .descent import Energy, Peaks
from .frame import Rule

_LEVELS = np.linspace(-3.0, 3.0, 19)
_LARGEST_LOG = 300.0


@dataclass(frozen=True, eq=False)
class Chart:
    """By the normal law between two walls, and by exp from one.

    Before that, each coordinate may be warped along a broken line through the columns (u, t).
    """

    support: Array
    warps: tuple[Array, ...] = ()

    def points(self, u: Array) -> tuple[Array, Array]:
        """The images of u, and the logarithm of the derivative in each coordinate."""
        points, log_slopes = u.copy(), np.zeros_like(u)
        for axis, (knots, images) in enumerate(self.warps):
            points[:, axis], slopes = _broken_line(u[:, axis], knots, images)
            log_slopes[:, axis] = np.log(slopes)
        for axis in self._walled():
            (low, high), t = self.support[axis], points[:, axis].copy()
            if np.isfinite(high - low):
                from scipy.special import ndtr

                gap = (high - low) * ndtr(-np.abs(t))
                points[:, axis] = np.where(t < 0, low + gap, high - gap)
                log_slopes[:, axis] += np.log((high - low) / np.sqrt(2 * np.pi)) - t**2 / 2
            else:
                gap = np.exp(np.minimum(t, _LARGEST_LOG))
                points[:, axis] = low + gap if np.isfinite(low) else high - gap
                log_slopes[:, axis] += np.minimum(t, _LARGEST_LOG)
        return points, log_slopes

    def coordinates(self, points: Array) -> Array:
        """The inverse map, which is not finite outside the box."""
        from scipy.special import ndtri

        u = points.copy()
        for axis in self._walled():
            (low, high), x = self.support[axis], points[:, axis]
            if np.isfinite(high - low):
                u[:, axis] = ndtri((x - low) / (high - low))
            else:
                u[:, axis] = np.log(x - low if np.isfinite(low) else high - x)
        for axis, (knots, images) in enumerate(self.warps):
            u[:, axis] = _broken_line(u[:, axis], images, knots)[0]
        return u

    def placed(self, peaks: Peaks) -> Peaks:
        """From the chart's coordinates to those of the box."""
        points, log_slopes = self.points(peaks.points)
        shapes = np.exp(log_slopes)[:, :, None] * peaks.shapes
        return Peaks(points, shapes, peaks.heights + log_slopes.sum(axis=1))

    def _walled(self) -> Array:
        return np.flatnonzero(np.isfinite(self.support).any(axis=1))

    def gaussianising(self, rule: Rule) -> "Chart":
        """The chart in which each marginal of this rule is nearly standard normal."""
        plain = replace(self, warps=()).coordinates(rule.points)
        return replace(self, warps=tuple(_warp(t, rule.weights) for t in plain.T))


def charted(energy: Energy, chart: Chart) -> Energy:
    """The potential in the chart's coordinates, with +inf wherever it is not finite."""
    trivial = not (np.isfinite(chart.support).any() or chart.warps)

    def pulled_back(u: Array) -> Array:
        if trivial:
            values = energy(u)
        else:
            points, log_slopes = chart.points(u)
            values = energy(points) - log_slopes.sum(axis=1)
        return np.where(np.isfinite(values), values, np.inf)

    return pulled_back


def _warp(t: Array, weights: Array) -> Array:
    """Its corners are half at quantiles and half evenly spaced, so that it follows a barrier."""
    from scipy.special import ndtr, ndtri

    order = np.argsort(t)
    order = order[np.isfinite(t[order])]
    t, cdf = t[order], weights[order].cumsum() - weights[order] / 2
    quantiles = np.interp(ndtr(_LEVELS), cdf, t)
    even = np.linspace(quantiles[0], quantiles[-1], len(_LEVELS))
    images = np.sort(np.append(quantiles, even[1:-1]))
    images = np.append(images[:-1:2], images[-1])
    share = 1e-3 * np.interp(images, images[[0, -1]], ndtr(_LEVELS[[0, -1]]))
    knots = ndtri(0.999 * np.interp(images, t, cdf) + share)
    return np.array([knots, images])


def _broken_line(u: Array, knots: Array, images: Array) -> tuple[Array, Array]:
    """Values and slopes. The end pieces go on for ever."""
    piece = np.searchsorted(knots[1:-1], u)
    slopes = (np.diff(images) / np.diff(knots))[piece]
    return images[piece] + slopes * (u - knots[piece]), slopes
