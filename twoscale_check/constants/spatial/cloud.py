"""Rayleigh-Ritz on a weighted cloud of points, refined along the directions that matter."""

import collections
import itertools
import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ...arguments import Array
from ...errors import Inconclusive
from ...quadrature.frame import Rule
from .features import Atom, Expansion, Features, Product
from .trial import squared_lengths

_POLYNOMIALS = {1: (1, 10), 2: (2, 8), 3: (3, 5)}
"""By dimension: in how many directions, and to what degree."""
_FEW_POLYNOMIALS = (3, 3)
_TURNS = 20
"""Towards how many other directions the main one may turn."""
_SIDE_STEPS = 7
_OVERLAP = 1.3
_RANK = 1e-11


class Cloud:
    """A rule in coordinates z = (x - mean) @ whitener that have unit covariance.

    They are ordered from the widest under the metric, and leave out directions with no spread.
    """

    def __init__(
        self, rule: Rule, root: Array, wells: Array | None = None, tail: float = 1e-3
    ) -> None:
        """Steps are spread over all but a `tail` of the rule, and reach all the points `wells`."""
        self.rule, self.root, self._tail = rule, root, tail
        self.mean, cov = rule.moments()
        varying = np.diag(cov) > (1e-14 * self.mean) ** 2
        spread = np.where(varying, np.sqrt(np.diag(cov)), np.inf)
        variances, turn = np.linalg.eigh(cov / np.outer(spread, spread))
        kept = variances > 1e-13 * variances[-1]
        if not kept.any():
            raise Inconclusive("all the mass seems to be at one point, so nothing can be fitted")
        axes = (varying * np.sqrt(np.diag(cov)))[:, None] * turn[:, kept] * np.sqrt(variances[kept])
        units, widths, _ = np.linalg.svd(np.linalg.solve(root, axes), full_matrices=False)
        self.whitener = np.linalg.solve(root.T, units / widths)
        self.widths, self.rank = widths, len(widths)
        self.z = (rule.points - self.mean) @ self.whitener
        self.wells = self.z[:0] if wells is None else (wells - self.mean) @ self.whitener

    def slopes(self, gradients: Array) -> Array:
        """Gradients in x, as gradients in z."""
        return np.asarray(gradients @ self.root @ (self.root.T @ self.whitener) * self.widths**2)

    def steps(self, direction: Array, index: int, count: int, busy: Rule | None) -> list[Atom]:
        """Smooth steps over the range of one direction, half where `busy` is heavy."""
        along = self.z @ direction
        ends = _quantiles(along, self.rule.weights, np.array([self._tail, 1 - self._tail]))
        ends = np.append(self.wells @ direction, ends)
        shifts = np.linspace(ends.min(), ends.max(), count)
        if busy is not None:
            t = (busy.points - self.mean) @ (self.whitener @ direction)
            crowded = _quantiles(t, busy.weights, (np.arange(count) + 0.5) / count)
            merged = np.sort(np.append(shifts, np.clip(crowded, shifts[0], shifts[-1])))
            shifts = np.interp(np.linspace(0, 1, count), np.linspace(0, 1, 2 * count), merged)
        shifts = _thinned(shifts, np.sort(along))
        widths = _OVERLAP * np.gradient(shifts)
        return [Atom(index, 1, shift, width) for shift, width in zip(shifts, widths, strict=True)]

    def features(
        self, leading: Array, steps: int, busy: Rule | None = None
    ) -> tuple[Features, int]:
        """For the covectors `leading`, most important first; and how many are coarse."""
        count, degree = _POLYNOMIALS.get(self.rank, _FEW_POLYNOMIALS)
        directions = np.linalg.qr(np.hstack([self.slopes(leading.T).T, np.eye(self.rank)]))[0]
        lines = [Atom(k, width=math.inf) for k in range(self.rank)]
        coarse: list[Product] = [(line,) for line in lines]
        fine: list[Product] = []
        for total in range(2, degree + 1):
            (coarse if total <= degree - 1 - (degree > 4) else fine).extend(
                _monomials(count, total)
            )
        for k in range(min(self.rank, 3)):
            ridge = self.steps(
                directions[:, k], k, _SIDE_STEPS if k else steps, None if k else busy
            )
            coarse += [(atom,) for atom in ridge[::2]]
            fine += [(atom,) for atom in ridge[1::2]]
        for atom in self.steps(directions[:, 0], 0, 6, None)[1:-1]:
            fine += [(atom, Atom(k)) for k in range(1, min(self.rank, _TURNS))]
        for k in range(count, min(self.rank, _TURNS)):
            # Under a round law, the slowest mode also varies with the distance from its axis.
            fine += [(Atom(k, 2),), (Atom(0), Atom(k, 2))]
        return Features(self.mean, self.whitener @ directions, coarse + fine), len(coarse)

    def ridge_ratio(self, direction: Array) -> float:
        """The Poincaré ratio of the best function of this one direction."""
        atoms = [Atom(0, width=math.inf), *self.steps(direction, 0, 10, None)]
        covector = (self.whitener @ direction)[:, None]
        features = Features(self.mean, covector, [(atom,) for atom in atoms])
        return float(Span(self, features).eigenpairs[0][0])

    def energy_of(self, function: Expansion) -> Rule:
        """The points, weighted by the energy that the function has there."""
        points, weights = self.rule
        return Rule(points, weights * squared_lengths(function.jet(points)[1], self.root))

    def main_directions(self, functions: list[Expansion]) -> Array:
        """Covectors along which these functions vary most, the first function counting most."""
        points, weights = self.rule
        spread = np.zeros((self.rank, self.rank))
        for place, function in enumerate(functions):
            slopes = self.slopes(function.gradient(points).value)
            moments = (slopes.T * weights) @ slopes
            spread += 1e-3**place * moments / np.trace(moments)
        return np.asarray(self.whitener @ np.linalg.eigh(spread)[1][:, :-4:-1])


def _thinned(shifts: Array, nodes: Array) -> Array:
    """No closer than twice the nodes: a step between two nodes would seem to cost nothing."""
    around = np.searchsorted(nodes[1:-1], np.linspace(shifts - 0.05, shifts + 0.05, 5))
    kept = [shifts[0]]
    for shift, gap in zip(shifts, np.diff(nodes)[around].max(axis=0), strict=True):
        if shift - kept[-1] > 2 * gap:
            kept.append(shift)
    return np.array(kept) if len(kept) > 1 else shifts[0] + np.arange(2.0)


def _quantiles(t: Array, weights: Array, levels: Array) -> Array:
    order = np.argsort(t)
    return np.asarray(np.interp(levels * weights.sum(), weights[order].cumsum(), t[order]))


def _monomials(count: int, degree: int) -> Iterator[Product]:
    for picks in itertools.combinations_with_replacement(range(count), degree):
        yield tuple(Atom(k, power) for k, power in collections.Counter(picks).items())


class Span:
    """Features on a cloud, centred, in coordinates whose energy is |z|²."""

    def __init__(self, cloud: Cloud, features: Features) -> None:
        self.cloud, self.features = cloud, features
        self.table, self._stiffness = features.tabulate(cloud.rule, cloud.root)
        self._means = self.table @ cloud.rule.weights
        self.table -= self._means[:, None]
        self.expand = self.leading(features.size)

    def leading(self, count: int) -> Array:
        """From coordinates to coefficients, for the span of the first `count` features."""
        stiffness = self._stiffness[:count, :count]
        scale = np.maximum(np.diag(stiffness), 1e-300) ** -0.5
        energies, vectors = np.linalg.eigh(stiffness * np.outer(scale, scale))
        kept = energies > _RANK * energies[-1]
        expand = scale[:, None] * vectors[:, kept] / np.sqrt(energies[kept])
        return np.pad(expand, ((0, self.features.size - count), (0, 0)))

    @cached_property
    def covariance(self) -> Array:
        scaled = self.table * np.sqrt(self.cloud.rule.weights)
        return np.asarray(scaled @ scaled.T)

    @cached_property
    def eigenpairs(self) -> tuple[Array, Array]:
        """Largest first, with a vector in each row."""
        values, vectors = np.linalg.eigh(self.expand.T @ self.covariance @ self.expand)
        return values[::-1], vectors.T[::-1]

    def function(self, z: Array, offset: float = 0.0) -> Expansion:
        coefficients = self.expand @ z
        return Expansion(self.features, coefficients, offset - float(self._means @ coefficients))
