"""Integrals of p(x | y) ρ(dy) for many x at once, which mixtures and convolutions share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np

from ..arguments import Array
from ..evaluation import check_time, independently, is_independent
from ..functions.base import Derivative
from ..quadrature.ends import IRRELEVANT
from ..quadrature.frame import Rule
from ..quadrature.grid import MAX_DEPTH
from ..quadrature.line import BULK_DEPTH
from ..quadrature.region import Terms
from ..quadrature.rows import RowIntegrals, integrate_rows
from ..quadrature.table import REACH
from .bulk import bulk_of, landmarks, line_of
from .derived import log_density_with_error
from .measure import Measure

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
    is_smooth = False
    """Whether it is Gaussian, so that a fixed rule for y is both cheap and accurate."""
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
    def bulk(self, y: Array) -> tuple[Array, Array]:
        """A centre and a covariance of the law at y. Raises DefinitionError if there is none."""

    def bulks(self, y: Array) -> tuple[Array, Array]:
        """For x on the line: a centre and a scale of its law at each y."""
        centres, variances = np.array([[part.item() for part in self.bulk(point)] for point in y]).T
        return centres, np.sqrt(variances)

    def features(self, edges: Array) -> Array:
        """For y on the line: points between these edges where panels should end for every x."""
        return np.empty(0)

    def x_features(self, scale: float) -> Array:
        """For x on the line: features that the noise leaves too narrow to see at this scale."""
        return np.empty(0)

    def edges(self, x: Array) -> Array:
        """For y on the line: where panels in y should end, in one row for each x."""
        return np.empty((len(x), 0))


def gaussian_levels(means: Array, whitener: Array) -> Callable[[Array], Array]:
    """`Conditional.against` for Gaussians of one covariance, as a single matrix product."""
    centre = np.median(means, axis=0)
    white = whitener @ (means - centre).T
    log_height = np.log(np.diag(whitener) / math.sqrt(2 * math.pi)).sum()
    columns = np.vstack([white, np.ones(len(means)), log_height - (white**2).sum(axis=0) / 2])

    def levels(x: Array) -> Array:
        z = (x - centre) @ whitener.T
        return np.asarray(np.column_stack([z, -(z**2).sum(axis=1) / 2, np.ones(len(z))]) @ columns)

    return levels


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
                self.conditional.bulk(suspects[levels.argmax()])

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
        line = line_of(self.rho)
        features = self.conditional.features(landmarks(line, MAX_DEPTH))
        return np.union1d(landmarks(line, self.conditional.reach), features)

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
