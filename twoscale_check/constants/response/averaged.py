"""Sampler code averaged over a few fixed draws of its noise."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...arguments import Array
from ...functions.base import Derivative, Function
from ...functions.differences import aligned

DRAWS = 16


def few_draws(noise_dim: int, count: int = DRAWS) -> Array:
    """Draws in opposite pairs with exactly unit variance, on which averages are smooth in y."""
    half = np.random.default_rng(0).standard_normal((count // 2, noise_dim))
    half /= np.sqrt((half**2).mean(axis=0))
    return np.vstack([half, -half])


class AveragedStep(Function):
    """The mean of T(y, z) over some fixed draws of z."""

    def __init__(self, step: Function, draws: Array) -> None:
        self._step, self._draws = step, draws
        self.dims, self.shape = step.dims[:1], step.shape

    @property
    def batched(self) -> bool:
        return self._step.batched

    def __call__(self, *point: Any) -> Any:
        return self.values(np.reshape(point[0], (1, -1)))[0]

    def _each(self, *batches: Array) -> tuple[tuple[Array, Array], list[Array]]:
        y, *others = (batch.repeat(len(self._draws), axis=0) for batch in aligned(batches))
        return (y, np.tile(self._draws, (len(y) // len(self._draws), 1))), others

    def _mean(self, values: Array) -> Array:
        return np.asarray(values.reshape(-1, len(self._draws), *values.shape[1:]).mean(axis=1))

    def _averaged(self, derivative: Derivative) -> Derivative:
        return Derivative(*map(self._mean, np.broadcast_arrays(*derivative)))

    def values(self, *points: Array) -> Array:
        return self._mean(self._step.values(*self._each(*points)[0]))

    def gradient(self, *points: Array, argnum: int = 0) -> Derivative:
        return self._averaged(self._step.gradient(*self._each(*points)[0]))

    def along(self, points: Sequence[Array], direction: Array, argnum: int = 0) -> Derivative:
        pairs, (direction,) = self._each(*points, direction)
        return self._averaged(self._step.along(pairs, direction))

    def pullback(self, points: Sequence[Array], cotangent: Array, argnum: int = 0) -> Derivative:
        pairs, (cotangent,) = self._each(*points, cotangent)
        return self._averaged(self._step.pullback(pairs, cotangent))

    def fault(self, *point: Array) -> str | None:
        return next(filter(None, (self._step.fault(*point, z) for z in self._draws)), None)
