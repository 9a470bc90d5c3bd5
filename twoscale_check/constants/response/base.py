"""What every kind of kernel supplies, so that one search over y serves them all.

The kinds of size are "exc", "exc_l1", "var", "mgf" and "speed", the rate of change of W1.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...arguments import EPSILON, Array
from ...kernels.kernel import Kernel
from ...quadrature.estimate import Estimate
from ..constant import Sides
from ..scan.search import sweep
from ..scan.table import SPARSE, Sweep, pointwise
from ..scan.terrain import Terrain


class Norms:
    """|v|² = vᵀMv for x, and for y too where it has the same dimension.

    `x_root` takes a vector in x to coordinates where its norm is Euclidean, and `y_basis` takes a
    Euclidean unit vector to a unit vector in y.
    """

    def __init__(self, kernel: Kernel, metric: Array | None) -> None:
        self.metric = metric
        self.x_root = np.eye(kernel.dim) if metric is None else np.linalg.cholesky(metric).T
        self.x_basis = self.x_root if metric is None else np.linalg.inv(self.x_root)
        shared = kernel.y_dim == kernel.dim
        self.y_root = self.x_root if shared else np.eye(kernel.y_dim)
        self.y_basis = self.x_basis if shared else self.y_root

    def y_length(self, move: Array) -> Estimate:
        length = float(np.linalg.norm(self.y_root @ move))
        return Estimate(length, 4 * len(move) * EPSILON * length)


class Reading(NamedTuple):
    """A size at one y, and the unit move of y that attains it."""

    size: Estimate
    direction: Array


class Trial(NamedTuple):
    witness: Any
    sides: Callable[[], Sides]


class Response(ABC):
    budget = SPARSE
    tolerance = 1e-9
    pair_gaps: tuple[float, ...] = (1e-4, 1e-2, 1e-6, 1.0)
    """Distances between the two points of a witness, in units, in the order that they are tried."""

    def __init__(self, kernel: Kernel, norms: Norms, terrain: Terrain) -> None:
        self.kernel, self.norms, self.terrain = kernel, norms, terrain

    @abstractmethod
    def read(self, kind: str, y: Array) -> Reading:
        """The size has `upper` infinite unless the supremum over witnesses is solved exactly."""

    @abstractmethod
    def trials(self, kind: str, y: Array) -> Iterator[Trial]:
        """Witnesses for any kind but "speed", from the mildest to the most extreme."""

    @abstractmethod
    def distance(self, first: Array, second: Array) -> Estimate:
        """W1 between the laws at two points, or a lower bound on it."""

    def equivalent(self, kind: str) -> str:
        """A kind that has the same size at every y, so that one search serves both."""
        return kind

    def search(self, kind: str) -> Sweep:
        objective = pointwise(lambda y: self.read(kind, y).size, self.budget, self.tolerance)
        return sweep(objective, self.terrain)

    def pair_trials(self, y: Array) -> Iterator[Trial]:
        """Pairs that straddle y in the direction in which the law moves fastest."""
        direction = self.read("speed", y).direction
        direction = direction / np.abs(direction).max()
        reach = np.abs(y - self.terrain.home).max()
        for length in dict.fromkeys((self.terrain.scales[0], max(reach, self.terrain.scales[0]))):
            for gap in self.pair_gaps:
                moves = np.outer([-0.5, 0.5], gap * length * direction)
                first, second = np.clip(y + moves, *self.terrain.box.T)
                yield Trial((first, second), partial(self.pair_sides, first, second))

    def pair_sides(self, first: Array, second: Array) -> Sides:
        return Sides(self.distance(first, second), self.norms.y_length(second - first))


def top_singular(matrices: Array) -> tuple[Array, Array]:
    """The norm of each matrix and a unit vector that attains it; NaN where it is not finite."""
    scale = np.abs(matrices).max(axis=(-2, -1), initial=np.finfo(float).tiny)
    usable = scale < math.inf
    with np.errstate(all="ignore"):
        scaled = np.where(usable[..., None, None], matrices / scale[..., None, None], 0.0)
        gram = scaled.mT @ scaled
        if gram.shape[-1] == 1:
            norms = np.where(usable, np.sqrt(gram[..., 0, 0]) * scale, math.nan)
            return norms, np.ones_like(gram[..., 0])
        values, vectors = np.linalg.eigh(gram)
        return np.where(usable, np.sqrt(values[..., -1]) * scale, math.nan), vectors[..., -1]


def unit_vectors(vectors: Array) -> Array:
    """Along the last axis, with an arbitrary direction for zero."""
    with np.errstate(all="ignore"):
        scaled = np.nan_to_num(vectors / np.abs(vectors).max(axis=-1, keepdims=True), nan=1.0)
    return np.asarray(scaled / np.linalg.norm(scaled, axis=-1, keepdims=True))
