"""The energy of tensor splines as a banded matrix, and coordinates in which it is |z|²."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded
from scipy.linalg.blas import dtbmv, dtbsv

from ...arguments import Array
from .splines import Axis, contracted

_FLOOR = 1e-9
"""Against the heaviest node of its element, the least weight of a node in the energy. It stops a
spline from looking cheap by varying only between the nodes that count."""
_RIDGE = 1e-13
"""Added to the diagonal, against rounding in the factorisation."""
_MOST_WORK = {2: 1e9, 3: 1e11}
_MOST_NODES = 3e6


def affordable(edges: Sequence[Array], degree: int, order: int) -> bool:
    sizes = sorted(len(along) + degree - 1 for along in edges)
    band = degree * math.prod(sizes[:-1])
    nodes = math.prod(order * (len(along) - 1) for along in edges)
    return math.prod(sizes) * band**2 <= _MOST_WORK[len(edges)] and nodes <= _MOST_NODES


class Stiffness:
    """E[∇fᵀ conductivity ∇f], plus the square of one coefficient to fix the free constant."""

    def __init__(
        self, axes: Sequence[Axis], nodes: Sequence[Array], mass: Array, conductivity: Array
    ) -> None:
        self.axes, self.designs = axes, [a.design(z) for a, z in zip(axes, nodes, strict=True)]
        self.shape = tuple(axis.size for axis in axes)
        self.size = math.prod(self.shape)
        self._offsets, self._entries = _diagonals(axes, nodes, mass, conductivity)
        self._scale, self._width = self._entries[0] ** -0.5, int(self._offsets[-1])
        self._ground = int(self._entries[0].argmax())
        rows = np.minimum(np.arange(self.size) + self._offsets[:, None], self.size - 1)
        band = np.zeros((self._width + 1, self.size), order="F")
        band[self._offsets] = self._entries * self._scale * self._scale[rows]
        band[0] += _RIDGE
        band[0, self._ground] += 1
        self._factor = cholesky_banded(band, overwrite_ab=True, lower=True, check_finite=False)

    def expand(self, z: Array) -> Array:
        """The coefficients of the spline with these coordinates."""
        solved = dtbsv(self._width, self._factor, z, lower=1, trans=1)
        return np.asarray(self._scale * solved).reshape(self.shape)

    def reduce(self, load: Array) -> Array:
        """From a load on the nodes: the transpose of `expand` and evaluation."""
        designs = self.designs
        load = contracted(load.reshape([len(d) for d in designs]), [d.T for d in designs])
        return np.asarray(dtbsv(self._width, self._factor, self._scale * load.ravel(), lower=1))

    def coordinates(self, coefficients: Array) -> tuple[Array, float]:
        """The inverse of `expand`, and the constant that is left over."""
        offset = float(coefficients.flat[self._ground])
        scaled = (coefficients.ravel() - offset) / self._scale
        return dtbmv(self._width, self._factor, scaled, lower=1, trans=1), offset

    def step(self, sketch: Array) -> Array:
        """The cheapest step from the heaviest well to the one at the other end of this sketch.

        A sharp step is corrected again and again from a residual that is exactly zero where it
        is level, so the wells stay level to the last bit, however high the barrier.
        """
        heights = sketch.ravel() - sketch.flat[self._ground]
        far = int(np.argmax(self._entries[0] * heights**2))
        step, energy = 1.0 * (heights / heights[far] > 0.5), np.inf
        while 0 < (lower := step @ (residual := self._applied(step))) < energy / 2:
            step -= self._scale * cho_solve_banded((self._factor, True), self._scale * residual)
            step, energy = step / step[far], lower
        return np.asarray(step).reshape(self.shape)

    def _applied(self, coefficients: Array) -> Array:
        """The matrix times a vector, from differences, since each row sums to zero."""
        product = np.zeros(self.size)
        for offset, entries in zip(self._offsets[1:], self._entries[1:], strict=True):
            flow = entries[:-offset] * (coefficients[offset:] - coefficients[:-offset])
            product[:-offset] += flow
            product[offset:] -= flow
        return product

    def rounding(self, coefficients: Array) -> float:
        """The part of the energy that comes from the ridge."""
        return _RIDGE * float(((coefficients.ravel() / self._scale) ** 2).sum())


def floored(mass: Array, axes: Sequence[Axis]) -> Array:
    """The weights of the nodes in the energy."""
    heaviest = mass
    for k, axis in enumerate(axes):
        starts = np.arange(0, mass.shape[k], mass.shape[k] // (len(axis.edges) - 1))
        heaviest = np.maximum.reduceat(heaviest, starts, axis=k)
    for k, axis in enumerate(axes):
        heaviest = heaviest.repeat(mass.shape[k] // (len(axis.edges) - 1), axis=k)
    return np.asarray(mass + (_FLOOR * heaviest + 1e-290))


def _diagonals(
    axes: Sequence[Axis], nodes: Sequence[Array], mass: Array, conductivity: Array
) -> tuple[Array, Array]:
    """The offsets of the diagonals on and below the main one, and their entries."""
    dim, p = len(axes), axes[0].degree
    designs = [[axis.design(z, n).T for n in (0, 1)] for axis, z in zip(axes, nodes, strict=True)]
    spread = np.sqrt(np.diag(conductivity))
    entries: Array = np.zeros(1)
    for i, j in np.argwhere(np.abs(conductivity) > 1e-12 * np.outer(spread, spread)):
        pairs = [
            _products(design[int(k == i)], design[int(k == j)], range(-p if k else 0, p + 1))
            for k, design in enumerate(designs)
        ]
        entries = entries + conductivity[i, j] * contracted(mass, pairs)
    entries = entries.reshape(-1, *[n for axis in axes for n in (2 * p + 1, axis.size)][1:])
    entries = entries.transpose(*range(0, 2 * dim, 2), *range(1, 2 * dim, 2))
    shifts = np.array(list(itertools.product(range(p + 1), *[range(-p, p + 1)] * (dim - 1))))
    offsets = shifts @ [math.prod(axis.size for axis in axes[k + 1 :]) for k in range(dim)]
    return offsets[offsets >= 0], entries.reshape(len(offsets), -1)[offsets >= 0]


def _products(first: Array, second: Array, shifts: range) -> Array:
    """Row (shift, i) is first[i] * second[i + shift]."""
    reach = shifts[-1]
    padded = np.zeros((len(second) + 2 * reach, second.shape[1]))
    padded[reach:-reach] = second
    shifted = padded[np.add.outer(np.array(shifts) + reach, np.arange(len(first)))]
    return np.asarray(first * shifted).reshape(-1, first.shape[1])
