"""Adaptive integration of terms in log space over panels, with what lies beyond the last panel."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arguments import EPSILON, Array
from .estimate import Estimate
from .panels import Rule, adapt, current_rule
from .region import Integral, Integrand

TOLERANCE = 2e-11
"""For each panel's error, relative to the integral of the absolute value."""
DOUBTFUL = 1e-4
"""Past this relative error, beyond the integrand's own noise, an integral has not converged."""
LOG_HUGE = math.log(np.finfo(float).max)


class Remainder(NamedTuple):
    """The integral goes on past the first or last edge, as a power of the distance to `pole`."""

    last: bool
    pole: float


def evaluated(integrand: Integrand, x: Array) -> Array:
    """Log weight, factor and noise, stacked to shape (3, integrands, points)."""
    terms = integrand(x.reshape(-1, 1))
    count = max(len(field) if np.ndim(field) == 2 else 1 for field in terms)  # type: ignore[arg-type]
    table = np.empty((3, count, x.size))
    table[0], table[1], table[2] = terms
    return table


def integrate_panels(
    edges: Array,
    integrand: Integrand,
    remainders: Sequence[Remainder] = (),
    known: Array | None = None,
) -> tuple[list[Integral], Array]:
    """The integrals, and the edges that resolved them. `known` is `evaluated` at the nodes."""
    rule = current_rule()
    sums: list[_Sums] = []

    def sample(low: Array, high: Array) -> Array:
        table = evaluated(integrand, rule.place(low, high))
        return table.reshape(3, -1, low.size, rule.nodes.size)

    def excess(low: Array, high: Array, table: Array) -> Array:
        sums[:] = [_Sums(rule, low, high, table)]
        return sums[0].excess()

    with np.errstate(all="ignore"):
        first = None if known is None else known.reshape(3, -1, edges.size - 1, rule.nodes.size)
        edges, table = adapt(edges, sample, excess, first)
        return [sums[0].integral(row, remainders) for row in range(table.shape[1])], edges


class _Sums:
    """The panel sums of several integrands, each scaled by its largest term."""

    def __init__(self, rule: Rule, low: Array, high: Array, table: Array) -> None:
        self.rule, self.low, self.high = rule, low, high
        log_weight, factor, noise = table
        self.broken: Array | None = None
        if not math.isfinite(table.sum()):
            log_weight, factor, noise = self._mend(log_weight, factor, noise)
        size = np.abs(factor) + noise
        self.level = log_weight + np.log(size)
        peak = self.level.max(axis=(1, 2), keepdims=True)
        peak[peak == -math.inf] = 0.0
        self.peak = peak.ravel()
        bound = np.exp(self.level - peak)
        size[size == 0] = 1.0
        self.terms = rule.undo_rounding(bound * (factor / size), low, high)
        rounding = EPSILON * (16 + 2 * np.minimum(np.abs(log_weight), 1e300))
        width = high - low
        self.value = (self.terms @ rule.weights) @ width
        self.size = (bound @ rule.weights) @ width
        self.noise = ((bound * (noise / size + rounding)) @ rule.weights) * width
        self.error = rule.roughness(self.terms) * width

    def _mend(self, log_weight: Array, factor: Array, noise: Array) -> tuple[Array, Array, Array]:
        """Set aside the terms that are not finite, noting how large the infinite ones must be."""
        absent = log_weight == -math.inf
        self.broken = ~absent & ~np.isfinite(log_weight + factor + noise)
        infinite = self.broken & np.isinf(factor) & ~np.isnan(log_weight)
        infinite |= log_weight == math.inf
        self.overflow = np.where(infinite, np.minimum(log_weight, 1e300) + LOG_HUGE, -math.inf)
        self.signs = np.where(infinite, np.sign(factor), math.nan)
        skip = absent | self.broken
        return (
            np.where(skip, -math.inf, log_weight),
            np.where(skip, 0.0, factor),
            np.where(skip, 0.0, noise),
        )

    def excess(self) -> Array:
        allowed = TOLERANCE * self.size[:, None] + 4 * self.noise + 1e-300
        return np.asarray((self.error / allowed).max(axis=0))

    def integral(self, row: int, remainders: Sequence[Remainder]) -> Integral:
        value, peak = float(self.value[row]), float(self.peak[row])
        error, noise = float(self.error[row].sum()), float(self.noise[row].sum())
        # A jump between two panels can be placed only to within a few floats.
        jumps = np.abs(self.terms[row, 1:, 0] - self.terms[row, :-1, -1])
        noise += 4 * EPSILON * float(jumps @ np.abs(self.low[1:]))
        where = self.low[self.error[row].argmax()]
        doubt = None
        if self.broken is not None and self.broken[row].any():
            spill, where, sign = self._spill(row)
            if spill >= peak - 5:
                doubt = f"the integrand overflows or is not a number near x = {where:.6g}"
                if sign:
                    sure = spill > peak + 50 or self._accelerates(row, where)
                    total = _infinite(sign, value, error + noise, None if sure else doubt)
                    return Integral(peak, total)
            error += math.exp(min(spill - peak, 0.0)) * self._span(row, where)
        for remainder in remainders:
            rest, rest_error = self._remainder(row, remainder)
            if math.isinf(rest):
                return Integral(peak, _infinite(rest, value, error + noise))
            if rest_error > error:
                where = self.high[-1] if remainder.last else self.low[0]
            value, error = value + rest, error + rest_error
        if doubt is None and not error <= DOUBTFUL * self.size[row] + 10 * noise:
            doubt = f"the integral did not converge near x = {where:.6g}"
        return Integral(peak, Estimate(value, error + noise, doubt))

    def _spill(self, row: int) -> tuple[float, float, float]:
        """The log of the largest term in or beside the broken ones, its place, and ±1 if those
        are infinite."""
        assert self.broken is not None
        broken, overflow = self.broken[row].ravel(), self.overflow[row].ravel()
        beside = np.convolve(broken, np.ones(5), "same") > 0
        level = np.maximum(np.where(beside, self.level[row].ravel(), -math.inf), overflow)
        worst = int(level.argmax())
        if broken.all():
            level[worst] = max(level[worst], 0.0)
        nearby = slice(max(worst - 2, 0), worst + 3)
        sign = 0.0
        if overflow[nearby].max() > -math.inf:
            hints = (self.signs[row].ravel()[nearby], self.terms[row].ravel()[nearby])
            sign = -1.0 if np.nansum(hints) < 0 else 1.0
        return float(level[worst]), float(self.low[worst // self.rule.nodes.size]), sign

    def _accelerates(self, row: int, where: float) -> bool:
        """Whether the log of the terms is convex up to here, so that they will not come down."""
        x, level = self.rule.place(self.low, self.high).ravel(), self.level[row].ravel()
        x, level = x[level > -math.inf], level[level > -math.inf]
        picks = np.abs(x - where - np.outer([0.0, 0.05, 0.1], (x[0] + x[-1]) / 2 - where)).argmin(1)
        near, far = np.diff(level[picks]) / -np.abs(np.diff(x[picks]))
        return bool(near >= far - 1e-6 * abs(far) - 1e-9 and near > -1e-9)

    def _span(self, row: int, where: float) -> float:
        """A generous length for what was lost at this place: its distance from the peak."""
        panel = self.level[row].max(axis=1).argmax()
        return float(abs(where - self.low[panel]) + self.high[panel] - self.low[panel])

    def _remainder(self, row: int, remainder: Remainder) -> tuple[float, float]:
        """The integral beyond an end and its error, from the power law of the last terms."""
        inward = slice(None, None, -1 if remainder.last else 1)
        edge = self.high[-1] if remainder.last else self.low[0]
        outermost = float(self.terms[row].ravel()[inward][0])
        rough = abs(outermost * (edge - remainder.pole))
        if rough <= 1e-6 * TOLERANCE * self.size[row]:
            return 0.0, 1e3 * rough
        distance = np.abs(self.rule.place(self.low, self.high).ravel()[inward] - remainder.pole)
        towards_pole = distance[1] > distance[0]
        spread = np.abs(np.log(distance / distance[0]))
        picks = [0, *(int(np.argmax(spread > step)) for step in (0.5, 1.0))]
        level = self.level[row].ravel()[inward][picks]
        powers = np.diff(level) / np.diff(np.log(distance[picks]))
        decay, drift = (powers[0] + 1) * (1 if towards_pole else -1), abs(powers[0] - powers[1])
        if not math.isfinite(decay + drift):
            return 0.0, 1e3 * rough
        if decay > 1e-6 + 3 * drift * (decay < 1):
            rest = math.copysign(rough / decay, outermost)
            return rest, abs(rest) * (3 * drift * (1 + 1 / decay) / decay + 1e-9)
        # A tail that grows, but ever more slowly, may yet turn round beyond what can be evaluated.
        slopes = np.diff(level) / np.diff(distance[picks])
        if decay <= 1e-6 and (towards_pole or drift < 1e-3 or slopes[0] >= 0.999 * slopes[1]):
            return math.copysign(math.inf, outermost), 0.0
        return 0.0, math.inf


def _infinite(sign: float, partial: float, error: float, doubt: str | None = None) -> Estimate:
    """A divergent integral, which is sure only to exceed the part that was summed."""
    if sign > 0:
        return Estimate(math.inf, doubt=doubt, lower=partial - error, upper=math.inf)
    return Estimate(-math.inf, doubt=doubt, lower=-math.inf, upper=partial + error)
