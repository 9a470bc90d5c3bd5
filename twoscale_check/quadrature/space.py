"""Regions in two dimensions and more: meshed up to three, and sampled beyond."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from ..arguments import EPSILON, MAX_DENSITY_DIM, Array
from ..errors import DefinitionError
from ..evaluation import is_independent, per_evaluation
from ..functions.base import Function
from .boxes import HORIZON, Boxes, tiled
from .cells import nodes_in, unit_rule
from .chart import Chart
from .crests import Watched
from .cubature import Cubature, Goal
from .descent import Energy, Peaks
from .ends import not_normalisable
from .estimate import Estimate
from .frame import Frame, Rule, inside, whitening_frame
from .peaks import MAX_PEAKS, find_peaks
from .proposal import laplace
from .region import Integral, Integrand, Region, Terms
from .sampler import Sampler, fitted_sampler, replicates
from .sampling import INTEGRATE, OVERFLOWS, REPLICATES, RULE, Replicate, sampled_integrals

MAX_MESHED_DIM = 3
_CORE_EDGES = {
    2: np.array([-8.0, -4.0, -2.0, 0.0, 2.0, 4.0, 8.0]),
    3: np.array([-7.0, -2.0, 2.0, 7.0]),
}
"""In standard deviations."""
_OTHER_NODES = 1.0713, 0.1379
"""The stretch and shift of the cells in a confirmation."""
_CORRELATION = 0.4
_ROUGH = {1e5: 1e-2, 3e5: 0.1}
_BULK = 12.0
"""The bulk is where the density is above exp(-this) of its level at a typical point."""
_RULE_REPLICATES = 8
_FOLLOWED_TERMS = 8
"""With more terms than this, their crests are not searched for: each would cost a fit."""
_BARRIER = 3.0
_TOO_MANY_WELLS = (
    f"the density has more than {MAX_PEAKS} separate wells; if its coordinates are independent, "
    "build it with ts.product"
)


def locate_in_space(potential: Function, support: Array, hints: Sequence[Array] = ()) -> "Space":
    """Find where exp(-potential) has its mass. There may be wells near the points `hints`."""
    chart = Chart(support)
    with np.errstate(all="ignore"):
        charted = find_peaks(potential, chart, hints)
        peaks = chart.placed(charted)
        if len(support) <= MAX_MESHED_DIM:
            return _meshed(potential, support, peaks)
        space = Sampled(potential.values, peaks, fitted_sampler(potential.values, chart, charted))
        mass = _log_mass(space.integrate(_density(potential.values)))
        # With too many wells to list, each fresh look finds more.
        doubt = _TOO_MANY_WELLS if len(peaks.points) >= MAX_PEAKS and _are_apart(space) else None
        space.log_normaliser = mass + Estimate(0.0, doubt=doubt) if doubt else mass
        return space


def _are_apart(space: "Sampled") -> bool:
    """Whether points drawn for one well would miss the others, for the barriers between them."""
    points, heights = space.peaks.points, space.peaks.heights
    nearest = np.argsort(space.peaks.distances(points), axis=1)[:, 1]
    barriers = space.energy((points + points[nearest]) / 2) - np.maximum(heights, heights[nearest])
    return bool(np.median(barriers) > _BARRIER)


def gaussian_region(mean: Array, cholesky: Array) -> "Space":
    """The region of the normalised Gaussian density, which needs no search."""
    dim = len(mean)
    support = np.full((dim, 2), [-np.inf, np.inf])
    height = float(np.log(np.abs(np.diag(cholesky))).sum() + dim / 2 * math.log(2 * math.pi))
    peaks = Peaks(mean[None], cholesky[None], np.array([height]))

    def energy(points: Array) -> Array:
        z = np.linalg.solve(cholesky, (points - mean).T)
        return np.asarray(height + (z**2).sum(axis=0) / 2)

    space: Space
    if dim <= MAX_MESHED_DIM:
        frame = whitening_frame(mean, cholesky @ cholesky.T, support, _CORRELATION)
        space = Meshed(energy, support, peaks, frame, _core(frame))
    else:
        space = Sampled(energy, peaks, Sampler(Chart(support), laplace(peaks)))
    space.log_normaliser = Estimate(0.0, EPSILON * (dim + abs(height)))
    return space


class Space(ABC):
    """What both kinds of region know about their density."""

    log_normaliser: Estimate
    support: Array
    peaks: Peaks
    energy: Energy

    @abstractmethod
    def integrate(
        self, integrand: Integrand, *, others: Sequence[Region] = (), breaks: Sequence[float] = ()
    ) -> list[Integral]:
        """As in `Region`."""

    @abstractmethod
    def nodes(self) -> Replicate:
        """Points that resolve the density, and the logarithms of their Lebesgue weights."""

    @per_evaluation
    def _weighed(self) -> tuple[Rule, Rule]:
        points, log_weights = self.nodes()
        with np.errstate(all="ignore"):
            levels = np.where(inside(points, self.support), -self.energy(points), -np.inf)
            logs = np.where(np.isfinite(levels), log_weights + levels, -np.inf)
            if not np.isfinite(logs).any():
                raise DefinitionError(
                    "the potential is finite only on a set without volume; "
                    "write the measure in coordinates on that set"
                )
            typical = np.average(
                np.where(logs > -np.inf, levels, 0), weights=np.exp(logs - logs.max())
            )
            bulk = np.where(levels > typical - _BULK - len(self.support), logs, -np.inf)
            return Rule.from_logs(points, logs), Rule.from_logs(points, bulk)

    @property
    def rule(self) -> Rule:
        return self._weighed[0]

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """The mean and covariance of the bulk, which are finite whatever the tails."""
        return self._weighed[1].moments()


class Meshed(Space):
    """Cells that resolve the density, from which each integral starts."""

    def __init__(self, energy: Energy, support: Array, peaks: Peaks, frame: Frame, boxes: Boxes):
        self.energy, self.support, self.peaks = energy, support, peaks
        self.frame, self.boxes = frame, boxes

    def integrate(
        self, integrand: Integrand, *, others: Sequence[Region] = (), breaks: Sequence[float] = ()
    ) -> list[Integral]:
        peaks = [other.peaks for other in others if isinstance(other, Space)]
        return Cubature(integrand, self.frame, self.support).run(self.boxes, peaks)

    @per_evaluation
    def _pruned(self) -> Rule:
        return super().rule.heaviest(1e-16)

    @property
    def rule(self) -> Rule:
        return self._pruned

    def nodes(self) -> Replicate:
        low, high = self.boxes
        weights = np.outer((high - low).prod(axis=1), unit_rule(len(self.support))[1]).ravel()
        return self.frame.points(nodes_in(low, high)), np.log(weights) + self.frame.log_volume


class Sampled(Space):
    """A sampler that fits the density, from which each integral draws."""

    def __init__(self, energy: Energy, peaks: Peaks, sampler: Sampler) -> None:
        self.energy, self.support, self.peaks = energy, sampler.chart.support, peaks
        self.sampler = sampler

    def integrate(
        self, integrand: Integrand, *, others: Sequence[Region] = (), breaks: Sequence[float] = ()
    ) -> list[Integral]:
        samplers = [other.sampler for other in others if isinstance(other, Sampled)]
        watched = Watched(integrand)
        with np.errstate(all="ignore"):
            first = sampled_integrals(watched, self._pooled(samplers))
            if len(self.support) > MAX_DENSITY_DIM or len(first) > _FOLLOWED_TERMS:
                return first
            extra = watched.samplers(self.sampler, self.energy, first)
            if not extra:
                return first
            second = sampled_integrals(integrand, self._pooled([*samplers, *extra]))
            outliers = watched.outliers([self.sampler, *samplers, *extra], second)
        return list(map(_revised, first, second, outliers))

    def _pooled(self, others: list[Sampler]) -> Iterable[Replicate]:
        if not others:
            return self._replicates
        pooled = replicates([self.sampler, *others], REPLICATES, INTEGRATE)
        return ((x, np.where(inside(x, self.support), logs, -np.inf)) for x, logs in pooled)

    def focused(self, emphasis: Energy, covectors: Array) -> "Sampled":
        """Suited to integrands like `emphasis` that vary along the columns of `covectors`."""
        with np.errstate(all="ignore"):
            sampler = self.sampler.focused(
                lambda x: self.energy(x) - np.log(emphasis(x)), covectors
            )
        return Sampled(self.energy, self.peaks, sampler)

    @per_evaluation
    def _replicates(self) -> list[Replicate]:
        return list(replicates([self.sampler], REPLICATES, INTEGRATE))

    def nodes(self) -> Replicate:
        points, log_weights = zip(*replicates([self.sampler], _RULE_REPLICATES, RULE), strict=True)
        return np.concatenate(points), np.concatenate(log_weights) - math.log(_RULE_REPLICATES)


def _revised(first: Integral, second: Integral, has_outlier: bool) -> Integral:
    """The `second` attempt, unless it has lost sight of a peak or has run into overflow."""
    if not math.isfinite(first.scaled.value) or (has_outlier and first.scaled.doubt):
        return first
    if math.isfinite(second.scaled.value) and second.log_scale < HORIZON:
        return second
    return first._replace(scaled=first.scaled + Estimate(0.0, doubt=OVERFLOWS))


def _density(energy: Energy) -> Integrand:
    return lambda points: Terms(-energy(points))


def staggered(edges: Array) -> Array:
    """Other edges, if this is a confirmation."""
    stretch, shift = _OTHER_NODES if is_independent() else (1.0, 0.0)
    return edges * stretch + shift


def _core(frame: Frame) -> Boxes:
    core, edges = staggered(_CORE_EDGES[len(frame.limits)]), []
    for low, high in frame.limits:
        within = core[(core > low + 0.5) & (core < high - 0.5)]
        walls = [wall for wall in (low, high) if abs(wall) < core[-1] + 2]
        edges.append(np.unique([*within, *walls]))
    return tiled(edges)


def _meshed(potential: Function, support: Array, peaks: Peaks) -> Meshed:
    """Integrate roughly in the frame of the peaks, and again until the frame fits the mass."""
    shares = np.exp(peaks.log_masses - peaks.log_masses.max())
    mean, cov = Rule(peaks.points, shares / shares.sum()).moments()
    cov = cov + np.einsum("k,kij,klj->il", shares / shares.sum(), peaks.shapes, peaks.shapes)
    for _ in range(6):
        frame = whitening_frame(mean, cov, support, _CORRELATION)
        space = Meshed(potential.values, support, peaks, frame, _core(frame))
        _adapt(space, _ROUGH)
        mean, cov = Meshed(space.energy, support, peaks, frame, space.boxes).moments
        whitener = np.linalg.inv(frame.axes)
        variances = np.linalg.eigvalsh(whitener @ cov @ whitener.T)
        if variances[0] > 0.3 and variances[-1] < 3 and np.abs(frame.coordinates(mean)).max() < 1.5:
            break
        cov = cov + 1e-6 * frame.axes @ frame.axes.T
    _adapt(space)
    return space


def _adapt(space: Meshed, goal: Goal | None = None) -> None:
    cubature = Cubature(_density(space.energy), space.frame, space.support, goal)
    space.log_normaliser = _log_mass(cubature.run(space.boxes, [space.peaks]))
    space.boxes = cubature.cells[:2]


def _log_mass(integrals: list[Integral]) -> Estimate:
    (mass,) = integrals
    if mass.scaled.value == math.inf:
        raise not_normalisable(None, falling=False)
    if "not a number" in (mass.scaled.doubt or ""):
        raise DefinitionError(
            f"{(mass.scaled.doubt or '').replace('integrand', 'potential')}, where the density is "
            "not negligible; return inf outside the support, or pass support="
        )
    return mass.log()
