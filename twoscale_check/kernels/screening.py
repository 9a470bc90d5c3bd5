"""A cheap first comparison of two kernels, at thousands of points y."""

import math

import numpy as np

from ..arguments import Array
from ..errors import DefinitionError, Inconclusive
from ..evaluation import OutOfTime
from ..functions.phi import EPSILON
from .forms import moments
from .kernel import Kernel
from .step import StepKernel

SLOPPINESS = 1e3 * EPSILON
"""Two ways of writing a formula may differ by this much, relative to the size of its value."""
DRAWS = 12
SECANT = 2.0**20
"""So long a stride in z that rounding in the mean does not blur the slope."""


def current_points(box: Array, count: int) -> Array:
    """Points of the box at every scale, by increasing distance from an ordinary one."""
    random, (low, high) = np.random.default_rng(0), box.T
    margin = np.minimum((high - low) / 2, 0.7)
    centre = np.clip(0.7 * np.cos(np.arange(len(box))), low + margin, high - margin)
    radii = np.concatenate(
        [np.linspace(0, 20, count - count // 3), np.geomspace(1e-3, 1e5, count // 3)]
    )
    directions = random.standard_normal((count, len(box)))
    directions = (
        np.resize([[1.0], [-1.0]], (count, 1))
        if len(box) == 1
        else directions / math.sqrt(len(box))
    )
    y = centre + radii[:, None] * directions
    # What falls outside is drawn again inside, uniformly if the range is finite.
    inside = np.where(
        np.isfinite(high - low),
        np.nan_to_num(low) + np.nan_to_num(high - low, posinf=0) * random.uniform(size=y.shape),
        2 * centre - y,
    )
    y = np.where((y > low) & (y < high), y, inside)
    return np.asarray(y[np.argsort(np.abs(y - centre).max(axis=1))])


def screened(a: Kernel, b: Kernel, y: Array) -> tuple[Array, bool]:
    """A cheap sign of disagreement at each y, and whether its absence shows that they agree."""
    first, second = (moments(k, y) or _secant_moments(k, y) for k in (a, b))
    if first and second:
        spread = np.sqrt(np.diagonal(first[1] + second[1], axis1=1, axis2=2).max(axis=1))
        scale = np.abs(first[1]).max(axis=(1, 2), keepdims=True)
        shift = _excess(first[0], second[0], np.abs(y).max(axis=1, keepdims=True)).max(axis=1)
        return shift / spread + (_excess(first[1], second[1], scale) / scale).max(axis=(1, 2)), True
    ys, steps = y.repeat(DRAWS, axis=0), [k for k in (a, b) if isinstance(k, StepKernel)]
    z = np.random.default_rng(0).standard_normal((len(ys), steps[0].noise_dim if steps else a.dim))
    z *= np.resize([0.5, 1.0, 2.0], (len(ys), 1))
    if len(steps) == 2:
        if steps[0].noise_dim != steps[1].noise_dim:
            return np.zeros(len(y)), False
        here, there = (kernel.step.values(ys, z) for kernel in steps)
        gaps = _excess(here, there, np.abs(ys).max(axis=1, keepdims=True))
        return gaps.reshape(len(y), -1).max(axis=1), True
    x = steps[0].step.values(ys, z) if steps else z**3 + (ys if a.y_dim == a.dim else 0) * (z > 0)
    try:
        levels = [_potential(k, x, ys).reshape(-1, DRAWS) for k in (a, b)]
    except OutOfTime:
        raise
    except (DefinitionError, Inconclusive):
        return np.zeros(len(y)), False
    # Equal laws have potentials that differ by a function of y alone.
    size = np.abs(np.nan_to_num(levels, posinf=0.0)).max(axis=(0, 2))[:, None]
    blur = size + np.sqrt(size) * np.abs(y).max(axis=1, keepdims=True) + 1e3
    offsets = np.clip(levels[0] - levels[1], -1e300, 1e300)
    gaps = np.fmax.reduce(_excess(offsets, offsets[:, :1], blur), axis=1)
    return np.where(
        np.isnan(levels).all(axis=2).any(axis=0), np.nan, np.nan_to_num(gaps)
    ), a.dim > 2 and np.array_equal(a.support, b.support)


def _secant_moments(kernel: Kernel, y: Array) -> tuple[Array, Array] | None:
    """The same as `moments`, for sampler code that could not be recorded but acts affinely."""
    if not isinstance(kernel, StepKernel) or kernel.step.batched:
        return None
    count = kernel.noise_dim
    trials = np.random.default_rng(0).standard_normal((DRAWS, count)) * np.resize(
        [1, 3], (DRAWS, 1)
    )
    z = np.vstack([np.zeros(count), trials, SECANT * np.eye(count)])
    means, covs = [], []
    for point in y:
        x = kernel.step.values(point[None], z)
        root = (x[DRAWS + 1 :] - x[0]) / SECANT
        if (
            _excess(x[1 : DRAWS + 1], x[0] + trials @ root, np.abs(x[: DRAWS + 1]).max()) > 0
        ).any():
            return None
        means.append(x[0])
        covs.append(root.T @ root)
    return np.array(means), np.array(covs)


def _potential(kernel: Kernel, x: Array, y: Array) -> Array:
    if isinstance(kernel, StepKernel):
        return -kernel.log_density(x, y)
    low, high = kernel.support.T
    inside = ((x > low) & (x < high)).all(axis=1)
    levels = np.full(len(x), np.inf)
    if inside.any():
        levels[inside] = kernel.potential.values(x[inside], y[inside])
    return levels


def _excess(first: Array, second: Array, size: Array) -> Array:
    """How far two results differ, beyond the rounding of numbers of their size."""
    gap = np.abs(first - second)
    return np.asarray(np.maximum(gap - SLOPPINESS * (np.abs(first) + size), 0.0))
