"""Coordinates that suit a density in several dimensions, and a fixed rule for it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arguments import Array

_FAR_WALL = 40.0
"""A wall this many standard deviations away need not lie along the axes of a frame."""


class Rule(NamedTuple):
    """Fixed nodes with probability weights, to fit or optimise on. It states no error."""

    points: Array
    weights: Array

    @staticmethod
    def from_logs(points: Array, log_weights: Array) -> "Rule":
        rows = np.flatnonzero(np.isfinite(log_weights))
        weights = np.exp(log_weights[rows] - log_weights[rows].max(initial=-np.inf))
        positive = weights > 0
        return Rule(points.take(rows[positive], axis=0), weights[positive] / weights.sum())

    def moments(self) -> tuple[Array, Array]:
        mean = self.weights @ self.points
        centred = self.points - mean
        return mean, (centred.T * self.weights) @ centred

    def heaviest(self, dropped: float) -> "Rule":
        """Without the lightest nodes, of total weight `dropped`."""
        ascending = np.sort(self.weights)
        kept = self.weights >= ascending[np.searchsorted(np.cumsum(ascending), dropped)]
        weights = self.weights[kept]
        return Rule(self.points.compress(kept, axis=0), weights / weights.sum())


@dataclass(frozen=True, eq=False)
class Frame:
    """x = centre + axes @ z, where z stays in the box `limits`."""

    centre: Array
    axes: Array
    limits: Array

    def points(self, z: Array) -> Array:
        points: Array = z @ self.axes.T
        points += self.centre
        return points

    def coordinates(self, points: Array) -> Array:
        z: Array = (points - self.centre) @ np.linalg.inv(self.axes).T
        return z

    @property
    def log_volume(self) -> float:
        return float(np.linalg.slogdet(self.axes)[1])


def inside(points: Array, box: Array) -> Array:
    return np.asarray(((points >= box[:, 0]) & (points <= box[:, 1])).all(axis=-1))


def principal_axes(cov: Array) -> Array:
    """Orthogonal columns A with A Aᵀ = cov, widest first, accurate whatever the units."""
    spread = np.sqrt(np.diag(cov))
    variances, turn = np.linalg.eigh(cov / np.outer(spread, spread))
    root = spread[:, None] * turn * np.sqrt(np.maximum(variances, 1e-15))
    axes: Array = root @ np.linalg.svd(root)[2].T
    return axes


def near_walls(mean: Array, cov: Array, support: Array) -> Array:
    """Which ends of the support the mass can feel."""
    return np.asarray(np.abs(support.T - mean) < _FAR_WALL * np.sqrt(np.diag(cov))).T


def whitening_frame(mean: Array, cov: Array, support: Array, tolerated: float) -> Frame:
    """Principal axes, except that near walls stay along the axes.

    So do all coordinates if no correlation exceeds `tolerated`: kinks tend to lie along them.
    """
    spread = np.sqrt(np.diag(cov))
    walled = near_walls(mean, cov, support).any(axis=1)
    correlation = cov / np.outer(spread, spread) - np.eye(len(mean))
    aligned = walled | (np.abs(correlation).max() <= tolerated)
    axes = np.diag(spread)
    if not aligned.all():
        free = ~aligned
        slope = np.linalg.solve(cov[aligned][:, aligned], cov[aligned][:, free]).T
        axes[np.ix_(free, aligned)] = slope * spread[aligned]
        axes[np.ix_(free, free)] = principal_axes(
            cov[free][:, free] - slope @ cov[aligned][:, free]
        )
    centre = np.where(aligned & (np.abs(mean) < spread), 0.0, mean)
    walls = (support - centre[:, None]) / spread[:, None]
    return Frame(centre, axes, np.where(aligned[:, None], walls, [-np.inf, np.inf]))
