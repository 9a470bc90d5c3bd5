"""The density ∫ p(x | y) ρ(dy), which mixtures, convolutions and chains all need."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ..arguments import Array
from ..errors import Inconclusive
from ..evaluation import check_time, independently, is_independent, per_evaluation
from ..functions.base import Derivative
from ..quadrature.ends import IRRELEVANT
from ..quadrature.estimate import Estimate
from ..quadrature.frame import Rule
from ..quadrature.line import BULK_DEPTH, Line
from ..quadrature.locate import locate
from ..quadrature.region import Region, Terms
from ..quadrature.rows import RowIntegrals, integrate_rows
from ..quadrature.table import REACH, Table, ladder, reach, tabulated
from .derived import Computed, Derived, log_density_with_error
from .gaussian import Gaussian
from .measure import Measure

LOST_MASS = 1e-6
"""A computed density whose total mass is further than this from 1 is not used."""
CUT_OFF = 25.0
"""At the end of the range of y, the integrand must be this far below its integral, in logarithm."""
ROWS_AT_ONCE = 1000
PAIRS_AT_ONCE = 100_000
CLOUD_CUT = 1e-12
Weights = Callable[[Array], Derivative]


class Conditional(ABC):
    """A normalised density p(x | y), in the form in which integration over y needs it."""

    dim: int
    support: Array
    reach = REACH
    """How far below its peak the mixing density is followed."""

    @abstractmethod
    def log_density(self, x: Array, y: Array, which: Array) -> tuple[Array, Array | float]:
        """log p(x[i] | y[which[i], j]) with shape (n, m), for y of shape (groups, m, y_dim),
        and its error."""

    def paired(self, x: Array, y: Array) -> tuple[Array, Array]:
        """log p(x[i] | y[i]) and its error."""
        level, error = self.log_density(x, y[:, None], np.arange(len(y)))
        return level[:, 0], np.ravel(error)

    def against(self, y: Array) -> Callable[[Array], Array]:
        """The function that gives log p(x[i] | y[j]) for every pair, never NaN."""

        def levels(x: Array) -> Array:
            return np.asarray(
                np.fmax(self.log_density(x, y[None], np.zeros(len(x), dtype=int))[0], -np.inf)
            )

        return levels

    @abstractmethod
    def bulks(self, y: Array) -> tuple[Array, Array]:
        """For x on the line: a centre and a scale of its law at each y."""

    def check(self, y: Array) -> None:  # noqa: B027
        """Raise DefinitionError if there is no law at this y."""

    def edges(self, x: Array) -> Array:
        """For y on the line: where panels in y should end, in one row for each x."""
        return np.empty((len(x), 0))


def line_of(measure: Measure) -> Line:
    line = measure.region
    assert isinstance(line, Line)
    return line


def bulk_of(measure: Measure) -> tuple[Array, Array]:
    """A centre and a covariance that give the place and size of a measure with a density."""
    if isinstance(measure, Gaussian):
        return measure.mean, measure.cov
    if measure.dim == 1:
        line = line_of(measure)
        return np.array([line.centre]), np.array([[line.scale**2]])
    region: Any = measure.region
    return region.moments  # type: ignore[no-any-return]


def anchors(measure: Measure) -> Array:
    """The centre of the bulk, then points on either side of it along each axis."""
    centre, cov = bulk_of(measure)
    steps = 0.7 * np.linalg.cholesky(cov).T
    return np.asarray((centre + np.vstack([0 * centre, -steps, steps])).clip(*measure.support.T))


def landmarks(line: Line, depth: float = REACH) -> Array:
    """Edges that span a density's whole reach and end at each of its features."""
    kept = np.flatnonzero(line.depth < 1.5 * depth)
    low, high = line.x[max(kept[0] - 1, 0)], line.x[min(kept[-1] + 1, line.x.size - 1)]
    low, high = (
        end.at if end.kind != "open" and sample in line.x[[0, -1]] else sample
        for end, sample in zip(line.ends, (low, high), strict=True)
    )
    features = np.append(line.marks, line.modes if line.modes.size > 1 else [])
    return np.union1d(ladder(line.centre, line.scale, low, high), features.clip(low, high))


class Mixing:
    """Integrals over y of p(x | y) ρ(y), for many x at once."""

    def __init__(self, conditional: Conditional, rho: Measure) -> None:
        self.conditional, self.rho = conditional, rho

    def log_density(self, x: Array, with_error: bool = True) -> tuple[Array, Array]:
        """The logarithm of the integral and its error; NaN where the range of y is too short."""
        with np.errstate(all="ignore"):
            values, errors = self._integrals(x, None, with_error).logarithms()
            if self.rho.dim == 1:
                short = self._at_open_ends(x) > values - CUT_OFF
                # A chain's tables would shrink at every step if their deepest values were dropped.
                values[short & (values > -IRRELEVANT)] = np.nan
                errors[short] = np.abs(values[short])
        return values, errors

    def posterior_mean(self, x: Array, weights: Weights) -> Derivative:
        """E[weights(y) | x], with one column for each of the weights."""
        with np.errstate(all="ignore"):
            log_scale, value, error = self._integrals(x, weights)
            unit = np.exp(log_scale[1:] - log_scale[0]) / value[0]
            mean = value[1:] * unit
            return Derivative(mean.T, (error[1:] * unit + np.abs(mean) * error[0] / value[0]).T)

    def _integrals(
        self, x: Array, weights: Weights | None, with_error: bool = True
    ) -> RowIntegrals:
        if self.rho.dim == 1:
            return _in_chunks(lambda some: self._over_line(some, weights), x, ROWS_AT_ONCE)
        found = self._over_cloud(self._cloud, x, weights)
        if not with_error:
            return found
        other = self._over_cloud(self._other_cloud, x, weights)
        gap = found.value - other.value * np.exp(np.minimum(other.log_scale - found.log_scale, 1.0))
        return found._replace(error=2 * np.abs(gap))

    def _over_line(self, x: Array, weights: Weights | None) -> RowIntegrals:
        shared = np.broadcast_to(self._edges, (len(x), self._edges.size))
        own = self.conditional.edges(x).clip(self._edges[0], self._edges[-1])

        def terms(row: Array, nodes: Array) -> Terms:
            # Rows share most of their panels, and what depends on y alone is found once for each.
            keys = nodes[:, 0] + 1j * nodes[:, -1]
            _, first, which = np.unique(keys, return_index=True, return_inverse=True)
            return self._terms(x[row], nodes[first, :, None], which, weights)

        return integrate_rows(np.sort(np.hstack([shared, own]), axis=1), terms, graded=True)

    def _terms(self, x: Array, y: Array, which: Array, weights: Weights | None) -> Terms:
        points = y.reshape(-1, y.shape[-1])
        prior, prior_error = (
            a.reshape(y.shape[:2]) for a in log_density_with_error(self.rho, points)
        )
        level, error = self.conditional.log_density(x, y, which)
        level = level + prior[which]
        if np.isnan(level).any():
            self._reject_undefined(y, which, np.isnan(level))
            level[np.isnan(level)] = -np.inf
        noise = np.minimum(prior_error, 1.0)[which] + error
        if weights is None:
            return Terms(level, 1.0, noise)
        value, slack = weights(points)
        factor, slack = (
            np.vstack([np.full(len(points), first), rest.T]).reshape(-1, *y.shape[:2])[:, which]
            for first, rest in ((1.0, value), (0.0, np.broadcast_to(slack, value.shape)))
        )
        return Terms(level, factor, slack + np.abs(factor) * noise)

    def _reject_undefined(self, y: Array, which: Array, failed: Array) -> None:
        """Far out, NaN is overflow. If it fills a y in the bulk, let the law there say why."""
        sound = np.zeros(y.shape[:2], dtype=bool)
        np.logical_or.at(sound, which, ~failed)
        if not sound.all():
            suspects = y[~sound]
            levels = np.nan_to_num(self.rho.log_density(suspects), nan=-np.inf)
            if levels.max() > self.rho.log_density(bulk_of(self.rho)[0][None])[0] - BULK_DEPTH / 2:
                self.conditional.check(suspects[levels.argmax()])

    def _at_open_ends(self, x: Array) -> Array:
        """The level of the integrand where the range of y stops short of ρ's support."""
        line = line_of(self.rho)
        ends = self._edges[[0, -1]]
        ends = ends[ends != [line.low, line.high]]
        if not ends.size:
            return np.full(len(x), -np.inf)
        terms = self._terms(x, ends[None, :, None], np.zeros(len(x), dtype=int), None)
        return np.asarray(np.max(terms.log_weight, axis=1) + math.log(line.scale))

    @cached_property
    def _edges(self) -> Array:
        return landmarks(line_of(self.rho), self.conditional.reach)

    @cached_property
    def _cloud(self) -> Rule:
        """A fixed rule for ρ in several dimensions."""
        return _rule_of(self.rho).heaviest(CLOUD_CUT)

    @cached_property
    def _other_cloud(self) -> Rule:
        """Another, on other nodes and further out. Their difference is the error."""
        with independently(not is_independent()):
            return _rule_of(self.rho).heaviest(CLOUD_CUT / 100)

    def _over_cloud(self, cloud: Rule, x: Array, weights: Weights | None) -> RowIntegrals:
        levels, log_mass = self.conditional.against(cloud.points), np.log(cloud.weights)
        factors = np.ones((len(log_mass), 1))
        if weights:
            factors = np.hstack([factors, weights(cloud.points).value])

        def sums(some: Array) -> RowIntegrals:
            check_time()
            level = levels(some)
            level += log_mass
            top = np.nan_to_num(level.max(axis=1, keepdims=True))
            level -= top
            value = (np.exp(level, out=level) @ factors).T
            return RowIntegrals(np.broadcast_to(top.T, value.shape), value, 0 * value)

        return _in_chunks(sums, x, max(PAIRS_AT_ONCE // len(log_mass), 1))


def _rule_of(measure: Measure) -> Rule:
    return measure.region.rule  # type: ignore[attr-defined,no-any-return]


def _in_chunks(solve: Callable[[Array], RowIntegrals], x: Array, size: int) -> RowIntegrals:
    parts = [solve(x[start : start + size]) for start in range(0, len(x), size)]
    return RowIntegrals(*np.concatenate(parts, axis=-1))


class Tabulated(Computed):
    """A potential on the line, read from a table of the log density that is built on first use."""

    dims = (1,)

    def __init__(
        self, build: Callable[[], tuple[Table, tuple[float, float]]], support: Array
    ) -> None:
        self._build, self._support = build, support[0]

    @per_evaluation
    def built(self) -> tuple[Table, tuple[float, float]]:
        """The table, and the centre and scale of the density."""
        return self._build()

    @property
    def breaks(self) -> tuple[float, ...]:  # type: ignore[override]
        table, near = self.built
        plain = ladder(*near, table.edges[0], table.edges[-1])
        return tuple(np.union1d(np.setdiff1d(table.edges, plain), table.edges[[0, -1]]))

    def values(self, *points: Array) -> Array:
        x = points[0][:, 0]
        outside = (x < self._support[0]) | (x > self._support[1])
        return np.where(outside, np.inf, -self.built[0].values(x))

    def gradient(self, *points: Array, argnum: int = 0) -> Derivative:
        slope, error = self.built[0].slopes(points[0][:, 0])
        return Derivative(-slope[:, None], error[:, None])

    def error(self, *points: Array) -> Array:
        return self.built[0].errors(points[0][:, 0])

    def fault(self, *point: Array) -> str | None:
        if np.isnan(self.values(point[0][None])[0]):
            return "this is further out than the derived density could be computed"
        return None


class _Untabulated(Computed):
    """The potential in several dimensions, where every value is an integral of its own."""

    def __init__(self, blend: "Blend", dim: int) -> None:
        self._blend, self.dims = blend, (dim,)

    def values(self, *points: Array) -> Array:
        return -self._blend.integrals.log_density(points[0], with_error=False)[0]

    def error(self, *points: Array) -> Array:
        return self._blend.integrals.log_density(points[0])[1]


class Normalised(Derived):
    """A computed density that should have mass 1, which checks the computation."""

    def _locate(self) -> Region:
        near = self.potential.built[1] if isinstance(self.potential, Tabulated) else None
        region = locate(self.potential, self.support, near)
        total = region.log_normaliser
        if abs(total.value) > LOST_MASS + (total.error if near else 10 * total.error + 1e-3):
            raise Inconclusive(
                f"the density of {self!r} could not be computed: the logarithm of its mass came "
                f"out as {total.value:.3g}, not 0"
            )
        return region

    @property
    def log_normaliser(self) -> Estimate:
        total = self.region.log_normaliser
        return Estimate(total.value, total.error + abs(total.value), total.doubt)

    def log_density(self, points: Array) -> Array:
        if self.dim > 1:
            return super().log_density(points)
        return -self.region.log_normaliser.value - self.potential.values(points)


class Blend(Normalised):
    """The law of x when y follows `mixing` and x follows `conditional`."""

    def __init__(self, mixing: Measure, support: Array) -> None:
        self.mixing, dim = mixing, len(support)
        potential = Tabulated(self._tabulate, support) if dim == 1 else _Untabulated(self, dim)
        super().__init__(potential, support=support)

    @property
    @abstractmethod
    def conditional(self) -> Conditional:
        """The density of x given y."""

    @per_evaluation
    def integrals(self) -> Mixing:
        return Mixing(self.conditional, self.mixing)

    def _tabulate(self) -> tuple[Table, tuple[float, float]]:
        def log_density(x: Array) -> tuple[Array, Array]:
            return self.integrals.log_density(x[:, None])

        chain = [self.mixing]
        while isinstance(chain[-1], Blend):
            chain.append(chain[-1].mixing)
        for earlier in reversed(chain):
            _ = earlier.region  # In order, since a long chain would exhaust the stack.
        centre, scale, hints = self._layout()
        low, high = reach(
            log_density, (centre, scale), self.support[0], hints, self.conditional.reach
        )
        edges = np.union1d(ladder(centre, scale, low, high), hints[(hints > low) & (hints < high)])
        return tabulated(log_density, edges), (centre, scale)

    def _layout(self) -> tuple[float, float, Array]:
        """A centre and a scale for x, and the places where other modes may be."""
        region: Any = self.mixing.region
        around = anchors(self.mixing)
        modes = region.modes[:, None] if self.mixing.dim == 1 else region.peaks.points
        modes = modes if len(modes) > 1 else modes[:0]
        centres, scales = self.conditional.bulks(np.vstack([around, modes]))
        spread = np.ptp(centres[: len(around)]) / 1.4
        scale = math.hypot(spread, scales[: len(around)].max())
        return float(centres[0]), scale, centres[len(around) :]
