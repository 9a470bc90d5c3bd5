"""A cheap first comparison of two kernels, at thousands of points y."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ..arguments import EPSILON, Array
from ..errors import DefinitionError, Inconclusive
from ..evaluation import OutOfTime
from ..quadrature.frame import inside
from .forms import moments
from .kernel import Kernel
from .step import StepKernel

SLOPPINESS = 1e3 * EPSILON
"""Two ways of writing a formula may differ by this much, relative to the size of its value."""
DIFFERENCED = 1e-8
"""The same for code that cannot be recorded, whose gradients come from differences."""
POINTS, SLOW_POINTS, MAX_ENTRIES = 3000, 40, 2_000_000
DRAWS = 12
SECANT = 2.0**20
"""So long a stride in z that rounding in the mean does not blur the slope."""


@contextmanager
def if_computable() -> Iterator[None]:
    """Give up on something optional that cannot be evaluated, unless the time has run out."""
    try:
        yield
    except OutOfTime:
        raise
    except (DefinitionError, Inconclusive):
        return


def is_batched(kernel: Kernel) -> bool:
    return (kernel.step if isinstance(kernel, StepKernel) else kernel.potential).batched


class Screen:
    """`gaps` is a sign of disagreement at each of the points `y`, and NaN where one fails.

    If `is_conclusive`, the kernels agree wherever the gap is 0.
    """

    def __init__(self, a: Kernel, b: Kernel, box: Array) -> None:
        self.batched = is_batched(a) and is_batched(b)
        self.sloppiness = SLOPPINESS if self.batched else DIFFERENCED
        count = min(POINTS, MAX_ENTRIES // a.dim**2) if self.batched else 0
        self.y = _current_points(box, max(count, SLOW_POINTS))
        self._size = np.abs(self.y).max(axis=1, keepdims=True)
        self.gaps, self.is_conclusive = np.zeros(len(self.y)), False
        with np.errstate(all="ignore"):
            self._compare(a, b)

    def _compare(self, a: Kernel, b: Kernel) -> None:
        first, second = (moments(k, self.y) or self._secant_moments(k) for k in (a, b))
        steps = [k for k in (a, b) if isinstance(k, StepKernel)]
        y = self.y.repeat(DRAWS, axis=0)
        z = _noise(len(y), steps[0].noise_dim if steps else a.dim)
        if first and second:
            self._compare_moments(first, second)
        elif len(steps) < 2:
            x = steps[0].step.values(y, z) if steps else z**3 + y[:, :1] * (z > 0)
            with if_computable():
                self._compare_potentials(*(_potential(k, x, y).reshape(-1, DRAWS) for k in (a, b)))
                # On the line and in the plane, a narrow feature in x is worth a closer look.
                self.is_conclusive &= a.dim > 2 and np.array_equal(a.support, b.support)
        elif steps[0].noise_dim == steps[1].noise_dim:
            here, *theres = (
                k.step.values(y, sign * z).reshape(len(self.y), -1)
                for k, sign in ((steps[0], 1), (steps[1], 1), (steps[1], -1))
            )
            gaps = [self._excess(here, there, self._size).max(axis=1) for there in theres]
            self.gaps, self.is_conclusive = np.minimum(*gaps), True

    def _compare_moments(self, first: tuple[Array, Array], second: tuple[Array, Array]) -> None:
        variance = np.maximum(first[1], second[1]).max(axis=(1, 2))
        shift = self._excess(first[0], second[0], self._size).max(axis=1)
        stretch = self._excess(first[1], second[1], variance[:, None, None]).max(axis=(1, 2))
        self.gaps, self.is_conclusive = shift / np.sqrt(variance) + stretch / variance, True

    def _compare_potentials(self, first: Array, second: Array) -> None:
        """Equal laws have potentials that differ by a function of y alone."""
        offsets = np.clip(first - second, -1e300, 1e300)
        level = np.abs(np.nan_to_num([first, second], posinf=0.0)).max(axis=(0, 2))[:, None]
        size = level + np.sqrt(level) * self._size + 1e3
        gaps = self._excess(offsets, np.fmin.reduce(offsets, axis=1, keepdims=True), size)
        failed = np.isnan(first).all(axis=1) | np.isnan(second).all(axis=1)
        self.gaps = np.where(failed, np.nan, np.nan_to_num(gaps).max(axis=1))
        self.is_conclusive = bool(np.isfinite(first[0] - second[0]).all())

    def _secant_moments(self, kernel: Kernel) -> tuple[Array, Array] | None:
        """The same as `moments`, for sampler code that could not be recorded but acts affinely."""
        if not isinstance(kernel, StepKernel) or kernel.step.batched:
            return None
        trials = _noise(DRAWS, kernel.noise_dim)
        z = np.vstack([0 * trials[0], trials, SECANT * np.eye(kernel.noise_dim)])
        means, covs = [], []
        for point in self.y:
            mean, tried, far = np.split(kernel.step.values(point[None], z), [1, DRAWS + 1])
            root = (far - mean) / SECANT
            if (self._excess(tried, mean + trials @ root, np.abs(tried).max()) > 0).any():
                return None
            means.append(mean[0])
            covs.append(root.T @ root)
        return np.array(means), np.array(covs)

    def _excess(self, first: Array, second: Array, size: Array) -> Array:
        """How far two results differ, beyond the rounding of numbers of their size."""
        allowed = self.sloppiness * (np.abs(first) + size)
        return np.asarray(np.maximum(np.abs(first - second) - allowed, 0.0))


def _noise(count: int, dim: int) -> Array:
    scales = np.resize([0.5, 1.0, 2.5], (count, 1))
    return np.random.default_rng(0).normal(0.0, scales, (count, dim))


def _current_points(box: Array, count: int) -> Array:
    """Points of the box at every scale, by increasing distance from an ordinary one."""
    random, (low, high), dim = np.random.default_rng(0), box.T, len(box)
    margin = np.minimum((high - low) / 2, 0.7)
    centre = np.clip(0.7 * np.cos(np.arange(dim)), low + margin, high - margin)
    radii = np.append(np.linspace(0, 20, count - count // 3), np.geomspace(1e-3, 1e5, count // 3))
    directions = random.standard_normal((count, dim)) / math.sqrt(dim)
    y = centre + radii[:, None] * (directions if dim > 1 else np.resize([1, -1], (count, 1)))
    # What falls outside is drawn uniformly from a finite range, and else mirrored.
    uniform = random.uniform(np.maximum(low, -1e300), np.minimum(high, 1e300), y.shape)
    redrawn = np.where(np.isfinite(high - low), uniform, 2 * centre - y)
    y = np.where((y > low) & (y < high), y, redrawn)
    return np.asarray(y[np.argsort(np.abs(y - centre).max(axis=1))])


def _potential(kernel: Kernel, x: Array, y: Array) -> Array:
    if isinstance(kernel, StepKernel):
        return -kernel.log_density(x, y)
    within = inside(x, kernel.support)
    levels = np.full(len(x), np.inf)
    if within.any():
        levels[within] = kernel.potential.values(x[within], y[within])
    return levels
