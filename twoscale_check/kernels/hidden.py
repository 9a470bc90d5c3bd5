"""The proximal sampler's density, summed over a lattice of the hidden point between its halves.

Write B for the backward law at y, and t = (u - y) / step for the hidden point u. The backward law
at u is B tilted by exp⟨t, x⟩, so one step has the density B(x) E[exp⟨t, x⟩ / M(t)], where M is
B's moment generating function and t is N(0, 1/step). Both sums split by coordinate.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..arguments import Array
from ..errors import Inconclusive
from ..evaluation import check_time, is_independent
from ..functions.base import Derivative
from ..measures.derived import Computed, Derived
from ..measures.measure import Measure
from .kernel import Kernel, by_current_point

HIDDEN_REACH = 8.5
"""In deviations. The law that is left out has probability about 1e-16."""
DEPTH = 36.0
ACCURACY, USABLE = 1e-7, 1e-2
"""The lattices are refined towards the first error, and refused beyond the second."""
BLOCK = 512
MOST_NODES = {1: 4097, 2: 513}


def _exp(exponents: Array) -> Array:
    """Zero where a product of two such numbers would be subnormal, and so very slow."""
    return np.where(exponents > -340, np.exp(np.maximum(exponents, -340)), 0.0)


def _transformed(logs: Array, exponents: Sequence[Array]) -> Array:
    """log Σ exp(logs + Σ exponents), where each matrix of exponents replaces one axis."""
    for exponent in exponents:
        top, peak = logs.max(axis=0, initial=-1e300), exponent.max(axis=0)
        summed = np.exp(logs - top).T @ np.exp(exponent - peak)
        logs = np.log(summed) + top[..., None] + peak
    return logs


class Tilts(NamedTuple):
    """Tilts t on each axis, and log(weight / M(t)) on their lattice. M is about `centre`."""

    t: Array
    logs: Array
    centre: Array
    error: float = 0.0

    def mixed(self, x: Array, slopes: bool) -> Array:
        """log E[exp⟨t, x⟩ / M(t)] at each point, or its gradient: the mean of t given x."""
        offsets = (x - self.centre).T
        peaks, top = np.maximum(offsets * self.t[0], offsets * self.t[-1]), self.logs.max()
        factors, table = _exp(offsets[..., None] * self.t - peaks[..., None]), _exp(self.logs - top)
        first = factors[0] * (table if len(factors) == 1 else factors[1] @ table.T)
        if not slopes:
            return np.asarray(np.log(first.sum(axis=1)) + top + peaks.sum(axis=0))
        marginals = [first, *(factor * (factors[0] @ table) for factor in factors[1:])]
        return np.stack([part @ self.t / part.sum(axis=1) for part in marginals], axis=1)


class Lattices:
    """Fits lattices in x and t to one y."""

    def __init__(self, backward: Kernel, step: float, y: Array) -> None:
        self._backward, self._step, self._y = backward, step, y

    def fitted(self) -> Tilts:
        box, nodes, spacing = self._box(), 65 if len(self._y) > 1 else 257, 0.5
        while True:
            axes, levels = self._levels(box, nodes)
            tilts, density = self._tilts(axes, levels, spacing)
            every_other = (slice(None, None, 2),) * len(axes)
            coarse = self._tilts([axis[::2] for axis in axes], levels[every_other], spacing)[0]
            in_x = _gap(density, self._density(axes, levels, coarse))
            # Halving the spacing squares the error of a sum over an analytic function of t.
            in_t = _gap(density, self._tilts(axes, levels, 2 * spacing)[1]) ** 1.8
            finer_x = in_x > ACCURACY and nodes < MOST_NODES[len(axes)]
            finer_t = in_t > ACCURACY and spacing > 0.1
            if not (finer_x or finer_t):
                break
            nodes, spacing = (
                2 * nodes - 1 if finer_x else nodes,
                spacing / 2 if finer_t else spacing,
            )
        if not in_x + in_t < USABLE:
            raise Inconclusive("no lattice resolves the target at this step size")
        return tilts._replace(error=in_x + in_t)

    def _box(self) -> Array:
        """Start wide round the backward law's centre, and fit the box to one step's mass."""
        region: Any = self._backward.at(self._y).region
        centre = region.moments[0] if len(self._y) > 1 else np.array([region.centre])
        spread = np.sqrt(np.diag(region.moments[1])) if len(self._y) > 1 else region.scale
        half = np.maximum(12 * spread, 3 * HIDDEN_REACH * math.sqrt(self._step))
        support = self._backward.support
        box = np.stack([centre - half, centre + half], axis=1)
        for _ in range(12):
            box = box.clip(support[:, :1], support[:, 1:])
            axes, levels = self._levels(box, 65 if len(self._y) > 1 else 257)
            density = self._tilts(axes, levels, 0.5)[1]
            kept = np.argwhere(density > density.max() - DEPTH)
            if not len(kept):
                break
            ends = np.stack([kept.min(axis=0) - 1.5, kept.max(axis=0) + 2.5], axis=1) / len(axes[0])
            spills = ((ends < 0) | (ends > 1)) & (box != support)
            box = box[:, :1] + np.ptp(box, axis=1, keepdims=True) * (ends + spills * [-0.5, 0.5])
            if not spills.any() and np.ptp(ends, axis=1).min() > 0.3:
                return np.asarray(box.clip(support[:, :1], support[:, 1:]))
        raise Inconclusive("no lattice holds the mass of one step")

    def _levels(self, box: Array, nodes: int) -> tuple[list[Array], Array]:
        """Midpoints along each axis, and the backward law's log density there up to a constant."""
        check_time()
        shares = (np.arange(nodes + 6 * is_independent()) + 0.5) / (nodes + 6 * is_independent())
        axes = [low + (high - low) * shares for low, high in box]
        points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
        levels = -self._backward.potential.values(points.reshape(-1, len(box)), self._y[None])
        levels = np.where(np.isfinite(levels), levels, -math.inf).reshape(points.shape[:-1])
        return axes, levels - levels.max()

    def _tilts(self, axes: list[Array], levels: Array, spacing: float) -> tuple[Tilts, Array]:
        count = math.floor(HIDDEN_REACH / spacing)
        z = spacing * (np.arange(-count, count + 1) + 0.3 * is_independent())
        t = z / math.sqrt(self._step)
        summit = np.unravel_index(levels.argmax(), levels.shape)
        centre = np.array([axis[i] for axis, i in zip(axes, summit, strict=True)])
        offsets = [np.outer(axis - c, t) for axis, c in zip(axes, centre, strict=True)]
        prior = sum(np.meshgrid(*[-(z**2) / 2] * len(axes), indexing="ij"))
        tilts = Tilts(t, prior - _transformed(levels, offsets), centre)
        return tilts, self._density(axes, levels, tilts)

    @staticmethod
    def _density(axes: list[Array], levels: Array, tilts: Tilts) -> Array:
        offsets = [np.outer(tilts.t, axis - c) for axis, c in zip(axes, tilts.centre, strict=True)]
        return np.asarray(levels + _transformed(tilts.logs, offsets))


def _gap(one: Array, other: Array) -> float:
    """The L¹ distance between two log densities on one lattice."""
    first, second = (np.exp(logs - logs.max()) for logs in (one, other))
    return float(np.abs(first / first.sum() - second / second.sum()).sum())


class _Potential(Computed):
    """G(x, y) of one whole step. Its gradient in y is minus the mean of t given x."""

    def __init__(self, backward: Kernel, step: float) -> None:
        self._inner, self.dims = backward.potential, backward.potential.dims

        @lru_cache(256)
        @np.errstate(all="ignore")
        def tilts(key: bytes, _independent: bool) -> Tilts:
            return Lattices(backward, step, np.frombuffer(key)).fitted()

        self._fitted: Callable[[bytes, bool], Tilts] = tilts

    @property
    def batched(self) -> bool:
        return False

    @np.errstate(all="ignore")
    def _mixed(self, x: Array, y: Array, slopes: bool) -> Array:
        result = np.empty((max(len(x), len(y)), *self.dims[:slopes]))
        for point, rows, xs in by_current_point(x, y):
            tilts, blocks = self.tilts(point), np.array_split(xs, math.ceil(len(xs) / BLOCK))
            result[rows] = np.concatenate([tilts.mixed(block, slopes) for block in blocks])
        return result

    def tilts(self, y: Array) -> Tilts:
        return self._fitted(y.tobytes(), is_independent())

    def values(self, *points: Array) -> Array:
        x, y = points
        with np.errstate(all="ignore"):
            return np.asarray(self._inner.values(x, y) - self._mixed(x, y, slopes=False))

    def error(self, *points: Array) -> float:
        return max(self.tilts(y).error for y in np.unique(points[1], axis=0))

    def gradient(self, *points: Array, argnum: int = 0) -> Derivative:
        means = self._mixed(points[0], points[1], slopes=True)
        if argnum:
            return Derivative(-means, self.error(*points) * np.abs(means))
        slope, error = self._inner.gradient(*points)
        return Derivative(slope - means, error)

    def fault(self, *point: Array) -> str | None:
        if np.isfinite(self._inner.values(*(part[None] for part in point))).all():
            return "underflow in the sum over the hidden point"
        return self._inner.fault(*point)


class _Step(Computed):
    """The potential at one y."""

    def __init__(self, whole: _Potential, y: Array) -> None:
        self._whole, self._y, self.dims = whole, y[None], whole.dims[:1]

    def values(self, *points: Array) -> Array:
        return self._whole.values(points[0], self._y)

    def error(self, *points: Array) -> float:
        return self._whole.tilts(self._y[0]).error

    def gradient(self, *points: Array, argnum: int = 0) -> Derivative:
        return self._whole.gradient(points[0], self._y)

    def fault(self, *point: Array) -> str | None:
        return self._whole.fault(point[0], self._y[0])


class LatticeSampler(Kernel):
    """The proximal sampler in one or two dimensions, right except in tails deeper than 1e-16."""

    potential: _Potential

    def __init__(self, backward: Kernel, step: float, y_range: Any) -> None:
        self._set_spaces(backward.dim, None, backward.support, y_range)
        self.potential = _Potential(backward, step)

    def _law(self, y: Array) -> Measure:
        return Derived(_Step(self.potential, y), support=self.support)
