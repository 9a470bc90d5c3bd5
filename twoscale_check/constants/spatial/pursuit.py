"""Test functions for a sampled measure or a pushforward: the pursuit of its slow directions."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ...arguments import Array
from ...functions.base import Function
from ...functions.phi import Phi
from ...measures.measure import Measure
from ...quadrature.frame import Rule
from ...quadrature.region import Integral, Integrand
from ...quadrature.space import MAX_MESHED_DIM, Sampled
from ..ascent import Ascent, Basis
from ..constant import Sides
from ..ritz import fixed_rule
from .cloud import Cloud, Span
from .features import Expansion
from .trial import Outer, Verdict, sides_by, squared_lengths, weighted

_STEPS = (15, 45, 51, 57, 63)
"""Along the main direction, round by round."""
_SETTLED = {True: 2e-3, False: 3e-5}
"""The gain at which to stop, on a random rule and on a deterministic one."""
_FAR_TAIL = 1e-9
_CANDIDATES = 20


class Source(NamedTuple):
    """Where points come from: a sampled `region`, or else the measure's own rules."""

    measure: Measure
    root: Array
    region: Sampled | None

    @property
    def is_random(self) -> bool:
        return bool(getattr(self.measure, "noise_dim", self.measure.dim) > MAX_MESHED_DIM)

    def cloud(self) -> Cloud:
        if self.region is not None:
            return Cloud(self.region.rule, self.root, self.region.peaks.points)
        rule = fixed_rule(self.measure)
        return Cloud(rule, self.root) if self.is_random else Cloud(rule, self.root, tail=_FAR_TAIL)

    def expect(self, integrand: Integrand) -> list[Integral]:
        if self.region is None:
            return self.measure.integrate(integrand)
        return self.region.integrate(weighted(integrand, self.measure))

    def focused(self, g: Expansion, variance: float, energy: float, leading: Array) -> "Source":
        """On where the centred function g has its variance and its energy."""

        def emphasis(points: Array) -> Array:
            values, gradients = g.jet(points)
            return np.asarray(values**2 / variance + squared_lengths(gradients, self.root) / energy)

        if self.region is None or not isinstance(whole := self.measure.region, Sampled):
            return self
        return self._replace(region=whole.focused(emphasis, leading))


class Pursuit:
    doubt = None

    def __init__(
        self,
        source: Source,
        cloud: Cloud,
        leading: Array,
        ratios: tuple[float, ...] = (),
        busy: Rule | None = None,
    ) -> None:
        """`ratios` are those that the earlier rounds reached, with most energy where `busy` is."""
        self.source, self.cloud, self._ratios = source, cloud, ratios
        features, _ = cloud.features(leading, _STEPS[min(len(ratios), len(_STEPS) - 1)], busy)
        self.span, self.anchors = Span(cloud, features), cloud.rule.points
        self.freedom = features.size if source.is_random else 0
        table, expand = self.span.table, self.span.expand
        self.basis = Basis(
            cloud.rule.weights, lambda z: (expand @ z) @ table, lambda load: table @ load @ expand
        )

    @staticmethod
    def begin(source: Source) -> "Pursuit":
        cloud = source.cloud()
        candidates = _candidates(source, cloud)
        ratios = np.array([cloud.ridge_ratio(direction) for direction in candidates])
        chosen: list[Array] = []
        for direction in candidates[np.argsort(-ratios)]:
            if all(abs(direction @ other) < 0.8 for other in chosen):
                chosen.append(direction)
        return Pursuit(source, cloud, cloud.whitener @ np.array(chosen[:3]).T)

    @cached_property
    def top(self) -> tuple[float, Array]:
        values, vectors = self.span.eigenpairs
        return float(values[0]), vectors[0]

    def fit(self, values: Array) -> tuple[Array, float]:
        (variances, vectors), mass = self.span.eigenpairs, self.basis.mass
        loads = vectors @ self.basis.pull_back(mass * values)
        return (loads / (variances + 1e-4 * variances[0])) @ vectors, float(mass @ values)

    def function(self, z: Array, offset: float) -> Expansion:
        return self.span.function(z, offset)

    def review(self, found: Ascent, load: Array | None) -> Verdict:
        """What this round added is taken as a bound on what further rounds would add."""
        ratios = (*self._ratios, found.ratio)
        gain = abs(ratios[-1] / ratios[-2] - 1) if self._ratios else 1.0
        settled = _SETTLED[self.source.is_random]
        if gain < settled or len(ratios) >= len(_STEPS) + (0 if load is None else 3):
            return Verdict(max(gain, settled), None)
        leaders = [self.function(z, 0.0) for z in (found.z, *self.span.eigenpairs[1][:2])]
        leading = self.cloud.main_directions(leaders)
        variance = self.basis.mass @ self.basis.values(found.z) ** 2
        source = self.source.focused(leaders[0], variance, float(found.z @ found.z), leading)
        busy = self.cloud.energy_of(leaders[0])
        cloud = self.cloud if source is self.source else source.cloud()
        return Verdict(gain, Pursuit(source, cloud, leading, ratios, busy))

    def steadier(self) -> None:
        return None

    def sides(self, g: Function, outer: Outer, phi: Phi, centre: float) -> Callable[[], Sides]:
        assert isinstance(g, Expansion)
        source = self.source
        return partial(sides_by, source.expect, g.jet, source.root, outer, phi, centre)


def _candidates(source: Source, cloud: Cloud) -> Array:
    """Unit rows: the widest directions, the coordinates, and the least Gaussian directions."""
    (points, weights), z = cloud.rule, cloud.z
    coordinates = cloud.slopes(np.eye(points.shape[1]))
    widest = np.argsort(-np.linalg.norm(coordinates, axis=1))[:_CANDIDATES]
    sizes = weights * (z**2).sum(axis=1)
    kurtic = np.linalg.eigh((z.T * sizes) @ z)[1].T
    rows = [np.eye(cloud.rank)[:3], coordinates[widest], kurtic[:2], kurtic[-2:], sizes[None] @ z]
    if source.region is not None:
        # The score of a Gaussian is -z, so what is left over shows where the density is not one.
        few = slice(None, None, 1 + len(z) // 8000)
        excess = cloud.slopes(source.measure.score(points[few]).value) + z[few]
        excess = np.nan_to_num(excess, posinf=0.0, neginf=0.0)
        rows.append(np.linalg.eigh((excess.T * weights[few]) @ excess)[1].T[-4:])
        rows.append(cloud.wells[1:5] - cloud.wells[0])
    stacked = np.concatenate(rows)
    lengths = np.linalg.norm(stacked, axis=1)
    return np.asarray(stacked[lengths > 1e-12] / lengths[lengths > 1e-12, None])
