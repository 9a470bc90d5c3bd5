"""Smooth features for a Ritz basis in any dimension: products of functions along directions."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...arguments import Array
from ...functions.base import Derivative
from ...quadrature.frame import Rule
from ..witness import Tabulated

_SATURATION = 6.0
"""Powers level off at this many standard deviations, so that no far point can dominate them."""
_CHUNK = 4096


class Atom(NamedTuple):
    """(width * tanh((t - shift) / width))^power, of t = direction · (x - centre).

    An infinite width leaves t itself.
    """

    direction: int
    power: int = 1
    shift: float = 0.0
    width: float = _SATURATION


Product = tuple[Atom, ...]


class Features:
    def __init__(self, centre: Array, directions: Array, products: list[Product]) -> None:
        """The columns of `directions` are the covectors to which atoms refer."""
        self.centre, self.directions, self.size = centre, directions, len(products)
        atoms = sorted({atom for product in products for atom in product})
        place = {atom: index for index, atom in enumerate(atoms)}
        self._along, self._powers, self._shifts, self._widths = map(
            np.array, zip(*atoms, strict=True)
        )
        self._slots = [
            np.array([(row, place[p[slot]]) for row, p in enumerate(products) if len(p) > slot]).T
            for slot in range(max(map(len, products)))
        ]

    def _atoms(self, points: Array) -> tuple[Array, Array]:
        t = (self.directions.T @ (points - self.centre).T)[self._along] - self._shifts[:, None]
        bent = np.isfinite(self._widths)
        level = np.tanh(t[bent] / self._widths[bent, None])
        values, slopes = t, np.ones_like(t)
        values[bent], slopes[bent] = level * self._widths[bent, None], 1 - level**2
        base = values.copy()
        for power in range(2, self._powers.max() + 1):
            higher = self._powers >= power
            slopes[higher] *= base[higher] * (power / (power - 1))
            values[higher] *= base[higher]
        return values, slopes

    def jet(self, points: Array) -> tuple[Array, list[tuple[Array, Array, Array]]]:
        """Values of shape (size, n), and gradients as sums over (rows, slopes, covectors)."""
        atoms, atom_slopes = self._atoms(points)
        values = np.ones((self.size, len(points)))
        parts: list[tuple[Array, Array, Array]] = []
        for rows, which in self._slots:
            for earlier, slopes, _ in parts:
                slopes[np.searchsorted(earlier, rows)] *= atoms[which]
            covectors = self.directions.T[self._along[which]]
            parts.append((rows, values[rows] * atom_slopes[which], covectors))
            values[rows] *= atoms[which]
        return values, parts

    def tabulate(self, rule: Rule, root: Array) -> tuple[Array, Array]:
        """The values at the nodes, and the matrix of E[∇f ∇g] under the metric."""
        columns, stiffness = [], np.zeros((self.size, self.size))
        for chunk in chunks(len(rule.weights)):
            values, parts = self.jet(rule.points[chunk])
            columns.append(values)
            scale = np.sqrt(rule.weights[chunk])
            scaled = [(rows, slopes * scale, covectors @ root) for rows, slopes, covectors in parts]
            for one, other in itertools.combinations_with_replacement(scaled, 2):
                block = (one[1] @ other[1].T) * (one[2] @ other[2].T)
                stiffness[np.ix_(one[0], other[0])] += block if one is other else 2 * block
        return np.concatenate(columns, axis=1), (stiffness + stiffness.T) / 2


def chunks(count: int) -> list[slice]:
    return [slice(start, start + _CHUNK) for start in range(0, max(count, 1), _CHUNK)]


@dataclass(frozen=True, eq=False, repr=False)
class Expansion(Tabulated):
    """offset + a linear combination of features."""

    features: Features
    coefficients: Array
    offset: float = 0.0

    @property
    def dims(self) -> tuple[int, ...]:  # type: ignore[override]
        return (len(self.features.centre),)

    def jet(self, points: Array) -> tuple[Array, Array]:
        values, gradients = np.empty(len(points)), np.zeros(points.shape)
        for chunk in chunks(len(points)):
            table, parts = self.features.jet(points[chunk])
            values[chunk] = self.coefficients @ table + self.offset
            for rows, slopes, covectors in parts:
                gradients[chunk] += slopes.T @ (self.coefficients[rows, None] * covectors)
        return values, gradients

    def values(self, *points: Array) -> Array:
        return self.jet(points[0])[0]

    def gradient(self, *points: Array, argnum: int = 0) -> Derivative:
        return Derivative(self.jet(points[0])[1])

    def __str__(self) -> str:
        main = self.features.directions[:, 0]
        unit = np.array2string(
            main / np.linalg.norm(main), precision=3, suppress_small=True, threshold=20
        )
        return f"a sum of {self.features.size} smooth terms, resolved most finely along {unit}"
