"""Kernels given by a potential G(x, y), with x in two dimensions or more."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, lru_cache, partial

import numpy as np

from ...arguments import EPSILON, MAX_DENSITY_DIM, Array
from ...errors import Inconclusive
from ...functions.base import Function
from ...kernels.kernel import per_point
from ...measures.derived import Computed
from ...measures.functionals import stacked
from ...quadrature.estimate import Estimate
from ...quadrature.frame import Rule
from ...quadrature.region import Terms
from ...quadrature.space import MAX_MESHED_DIM
from ..constant import Sides
from ..ritz import Dual, dual_norm
from ..scan.search import sweep
from ..scan.space import ascend
from ..scan.table import SCANT, SPARSE, Sweep, Table, pointwise
from .base import unit_vectors
from .fitted import Fit, Fitted
from .probes import linear
from .sample import Scored, thinned
from .shapes import resolved_rule
from .sides import Score, slope_at
from .support import refuse_lost_points

LIGHTEST = 1e-11
ROUGH_POINTS = 16384
CARRIED_POINTS = 4096
"""The size of the sample that is carried to nearby y during an ascent."""
LEAST_OVERLAP = 0.2
"""The share of its effective size that a carried sample must keep."""
_BOUNDS: dict[str, Callable[[Scored], float]] = {
    "linear": lambda sample: sample.moments.linear_bound(sample.norms),
    "quadratic": lambda sample: sample.moments.quadratic_bound(sample.norms),
    "fisher": lambda sample: float(sample.fisher[0]),
}
_GUIDES = {
    "exc": ("quadratic",),
    "exc_l1": ("quadratic",),
    "speed": ("linear", "quadratic"),
    "var": ("fisher",),
    "mgf": ("fisher",),
}


class SpaceResponse(Fitted):
    @property
    def is_meshed(self) -> bool:
        return self.kernel.dim <= MAX_MESHED_DIM

    def _slopes(self, x: Array, y: Array) -> Array:
        return self.kernel.potential.gradient(x, y[None], argnum=1).value

    def _scored(self, rule: Rule, y: Array) -> Scored:
        return Scored.from_slopes(rule, self.norms, self._slopes(rule.points, y))

    @cached_property
    def _samples(self) -> Callable[[Array], Scored]:
        return per_point(self._new_sample, 4)

    def sample(self, y: Array) -> Scored:
        return self._samples(y)

    def _new_sample(self, y: Array) -> Scored:
        if self.kernel.dim > MAX_DENSITY_DIM:
            raise Inconclusive(
                f"beyond {MAX_DENSITY_DIM} dimensions this constant needs Gaussian noise whose "
                "covariance does not depend on y"
            )
        rule = resolved_rule(self.kernel.at(y))[0].heaviest(LIGHTEST)
        if not isinstance(self.kernel.potential, Computed):
            few = rule.points[:: 1 + len(rule.points) // 500]
            refuse_lost_points(self.kernel, few, y, self.terrain)
        return self._scored(rule, y)

    @cached_property
    def _bounds(self) -> Callable[[Array], dict[str, float]]:
        return per_point(lambda y: {name: f(self.sample(y)) for name, f in _BOUNDS.items()})

    @cached_property
    def _guide(self) -> Callable[[str], Sweep]:
        def search(name: str) -> Sweep:
            def estimate(y: Array) -> Estimate:
                size = self._bounds(y)[name]
                return Estimate(size, self.rule_error * size)

            potential = self.kernel.potential
            quick = self.kernel.dim == 2 and potential.batched
            objective = pointwise(estimate, SPARSE if quick else SCANT, self.rule_error)
            if not isinstance(potential, Computed):
                objective = replace(objective, climb=partial(self._climb, _BOUNDS[name]))
            return sweep(objective, self.terrain)

        return lru_cache(None)(search)

    def guides(self, kind: str) -> list[Sweep]:
        return [self._guide(name) for name in _GUIDES[kind]]

    def _climb(self, bound: Callable[[Scored], float], y: Array) -> Array:
        """Ascend on a sample that is carried along, which is far cheaper than finding each law."""
        for _ in range(4):
            try:
                carried = self._carrier(y)
            except Inconclusive:
                break

            def height(point: Array, carry: Callable[[Array], Scored] = carried) -> Estimate:
                return Estimate(bound(carry(point)))

            objective = pointwise(height, SPARSE * len(y), 1e-6)
            start, y = y, ascend(Table(objective.screen), objective, self.terrain, y)
            if np.abs(y - start).max() < 0.1 * self.terrain.unit:
                break
        return y

    def _carrier(self, anchor: Array) -> Callable[[Array], Scored]:
        """Importance weights for nearby y, on points that follow the mean if the support allows."""
        sample, potential = self.sample(anchor), self.kernel.potential
        points, weights = thinned(sample.rule, CARRIED_POINTS)
        levels = np.log(weights) + potential.values(points, anchor[None])
        drift = sample.moments.shift @ self.norms.y_root * np.isinf(self.kernel.support).all()
        spread = -(weights @ np.log(weights)) / weights.sum() + math.log(weights.sum())

        def carried(y: Array) -> Scored:
            moved = points + drift @ (y - anchor)
            rule = Rule.from_logs(moved, levels - potential.values(moved, y[None]))
            if not -(rule.weights @ np.log(rule.weights)) > spread + math.log(LEAST_OVERLAP):
                raise Inconclusive("the sample has been carried too far")
            return self._scored(rule, y)

        return carried

    def rough_sample(self, y: Array) -> Scored:
        return self._scored(thinned(self.sample(y).rule, ROUGH_POINTS), y)

    def scored(self, y: Array) -> Scored:
        return self.sample(y)

    def score(self, y: Array, u: Array) -> Score:
        return Score(
            self.kernel.at(y), slope_at(self.kernel, y), self.norms, u, self.sample(y).offset
        )

    def dual(self, y: Array) -> Dual:
        def source(x: Array) -> Array:
            return np.asarray(np.nan_to_num(offset - self._slopes(x, y)) @ self.norms.y_basis)

        offset = self.sample(y).offset
        return dual_norm(self.kernel.at(y), source, self.norms.metric)

    def exchange(self, y: Array, u: Array, f: Function, power: int) -> Sides:
        return self.score(y, u).exchange(f, power)

    def fit(self, kind: str, y: Array) -> Fit:
        fit = super().fit(kind, y)
        if kind == "exc_l1":
            law = self.kernel.at(y)
            if any(tail.speed_limit(law)[0] == math.inf for tail in self.tails(y)):
                return fit._replace(reading=fit.reading._replace(size=Estimate(math.inf)))
        return fit

    def distance(self, first: Array, second: Array) -> Estimate:
        """The change in the mean of one 1-Lipschitz function."""
        law, sample = self.kernel.at(first), self.rough_sample(first)
        gains = self._gains(sample.rule.points, first, second)[0]
        level = sample.rule.weights @ gains
        if not sample.rule.weights @ (gains - level) ** 2 < 1:
            other = self.sample(second).moments.mean
            theta = unit_vectors(self.norms.x_root @ (other - sample.moments.mean))
            f: Function = linear(theta @ self.norms.x_root, other)
            return abs(law.expect(f) - self.kernel.at(second).expect(f))
        f = Scored(sample.rule, self.norms, (gains - level)[:, None], np.zeros(1)).fastest()[1]

        def terms(x: Array) -> Terms:
            # With p₂/p₁ ∝ 1 + d, the change is Cov(f, d) / E[1 + d], whose error shrinks with d.
            (gain, noise), values = self._gains(x, first, second), f.values(x)
            d, noise = np.expm1(gain - level), noise * np.exp(gain - level)
            return stacked(
                Terms(0.0, values),
                Terms(0.0, d, noise),
                Terms(0.0, values * d, np.abs(values) * noise),
            )

        with np.errstate(all="ignore"):
            mean, drift, product = (integral.estimate() for integral in law.integrate(terms))
        return abs(product - mean * drift) / (1 + drift)

    def _gains(self, x: Array, first: Array, second: Array) -> tuple[Array, Array]:
        """log p₂/p₁ up to a constant, and its rounding."""
        before, after = (self.kernel.potential.values(x, y[None]) for y in (first, second))
        return before - after, 4 * EPSILON * (np.abs(before) + np.abs(after))
