"""Test functions for a sampled measure or a pushforward: the pursuit of its slow directions."""

from functools import cached_property

import numpy as np

from ...arguments import Array
from ...functions.base import Function
from ...functions.phi import Phi
from ...measures.measure import Measure
from ...quadrature.region import Integral, Integrand, Terms
from ...quadrature.space import Space
from ..ascent import Ascent, Basis
from ..constant import Sides
from ..ritz import NEGLIGIBLE_WEIGHT, fixed_rule
from .cloud import Cloud, Span
from .features import Expansion
from .trial import Outer, Verdict, sides_by

_STEPS = (11, 15, 21, 31, 45, 61)
"""Along the main direction, round by round."""
_SETTLED = 1e-3
_CANDIDATES = 20


class Pursuit:
    def __init__(
        self,
        measure: Measure,
        cloud: Cloud,
        leading: Array,
        round_: int = 0,
        before: float | None = None,
    ) -> None:
        self.measure, self.cloud, self.round, self._before = measure, cloud, round_, before
        features, self._coarse = cloud.features(leading, _STEPS[round_])
        self.span, self.anchors = Span(cloud, features), cloud.rule.points
        table, expand = self.span.table, self.span.expand
        self.basis = Basis(
            cloud.rule.weights, lambda z: (expand @ z) @ table, lambda load: table @ load @ expand
        )
        self.doubt = None

    @staticmethod
    def begin(measure: Measure, root: Array) -> "Pursuit":
        cloud = Cloud(fixed_rule(measure).heaviest(NEGLIGIBLE_WEIGHT), root)
        candidates = _candidates(measure, cloud)
        ratios = np.array([cloud.ridge_ratio(direction) for direction in candidates])
        chosen: list[Array] = []
        for direction in candidates[np.argsort(-ratios)]:
            if all(abs(direction @ other) < 0.8 for other in chosen):
                chosen.append(direction)
        return Pursuit(measure, cloud, np.array(chosen[:3]).T)

    @cached_property
    def top(self) -> tuple[float, Array]:
        values, vectors = self.span.eigenpairs
        return float(values[0]), vectors[0]

    def fit(self, values: Array) -> tuple[Array, float]:
        variances, vectors = self.span.eigenpairs
        loads = vectors @ self.basis.pull_back(self.basis.mass * values)
        return (loads / (variances + 1e-4 * variances[0])) @ vectors, float(
            self.basis.mass @ values
        )

    def function(self, z: Array, offset: float) -> Expansion:
        return self.span.function(z, offset)

    def review(self, found: Ascent, load: Array | None) -> Verdict:
        """What this round added is taken as a bound on what further rounds would add."""
        before = self._before
        if before is None:
            coarse = self.span.leading(self._coarse)
            before = np.linalg.eigvalsh(coarse.T @ self.span.covariance @ coarse)[-1]
        gain = abs(found.ratio / before - 1)
        if gain < _SETTLED or self.round + 1 == len(_STEPS):
            return Verdict(gain, None)
        leaders = [
            self.function(found.z, 0.0),
            *map(self.span.function, self.span.eigenpairs[1][:2]),
        ]
        leading = self.cloud.main_directions(leaders)
        return Verdict(
            gain, Pursuit(self.measure, self.cloud, leading, self.round + 1, found.ratio)
        )

    def steadier(self) -> None:
        return None

    def sides(self, g: Function, outer: Outer, phi: Phi, centre: float) -> Sides:
        assert isinstance(g, Expansion)
        measure, root = self.measure, self.cloud.root

        def jet(points: Array) -> tuple[Array, Array]:
            values, gradients = g.jet(points)
            return values, gradients @ root

        def expect(integrand: Integrand) -> list[Integral]:
            if hasattr(measure, "transform"):
                return measure.integrate(integrand)

            # Both sides share the normaliser, so its error is left out.
            def weighted(points: Array) -> Terms:
                terms = integrand(points)
                return terms._replace(log_weight=terms.log_weight + measure.log_density(points))

            return measure.region.integrate(weighted)

        return sides_by(expect, jet, outer, phi, centre)


def _candidates(measure: Measure, cloud: Cloud) -> Array:
    """Unit rows: the widest directions, the coordinates, and the least Gaussian directions."""
    (points, weights), z = cloud.rule, cloud.z
    coordinates = cloud.slopes(np.eye(measure.dim))
    widest = np.argsort(-np.linalg.norm(coordinates, axis=1))[:_CANDIDATES]
    sizes = weights * (z**2).sum(axis=1)
    kurtic = np.linalg.eigh((z.T * sizes) @ z)[1].T
    rows = [np.eye(cloud.rank)[:3], coordinates[widest], kurtic[:2], kurtic[-2:], [sizes @ z]]
    if not hasattr(measure, "transform") and isinstance(region := measure.region, Space):
        # The score of a Gaussian is -z, so what is left over shows where the density is not one.
        few = slice(None, None, 1 + len(z) // 8000)
        excess = np.nan_to_num(
            cloud.slopes(measure.score(points[few]).value) + z[few], posinf=0, neginf=0
        )
        rows.append(np.linalg.eigh((excess.T * weights[few]) @ excess)[1].T[-4:])
        rows.append((region.peaks.points[1:5] - region.peaks.points[0]) @ cloud.whitener)
    stacked = np.concatenate(rows)
    lengths = np.linalg.norm(stacked, axis=1)
    return np.asarray(stacked[lengths > 1e-12] / lengths[lengths > 1e-12, None])
