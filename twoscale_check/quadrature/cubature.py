"""Adaptive integration in two and three dimensions, over a box that grows as it must."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from ..arguments import EPSILON, Array
from ..evaluation import check_time, is_independent
from .boxes import GROWTH, HORIZON, Boxes, bisected, covering, extended, hull_of, resolving
from .cells import ORDER, Cells, measured, nodes_in
from .descent import Peaks
from .estimate import Estimate
from .frame import Frame, inside
from .peaks import directions
from .region import Integral, Integrand, Terms

Goal = Mapping[float, float]
"""The relative error that is good enough after so many points. The last count is the budget."""

GOALS: dict[int, Goal] = {
    2: {2e4: 1e-8, 1e5: 1e-6, 3e5: 1e-4, 1e6: 1e-3},
    3: {2e5: 2e-5, 1e6: 1e-4, 3e6: 1e-2},
}
_CONFIRMING = 3.0
"""How many times more points a confirmation may spend."""
_UNCONVERGED = 0.1
"""The relative error beyond which a result carries a doubt."""
_SLIVER, _SINGULAR = 1e-6, 5e-3
"""So it does when cells thinner than the first still have a relative error above the second."""
_BRINK = 1e-7
"""How large, against its integral, an integrand may be where it stops being a number."""
_REMOTE = 200.0
"""An infinite value is taken for overflow when its weight is below exp(-this) of the largest."""
_SCOUT_RADII = np.geomspace(12, 3e3, 9)
_SCOUTED = 15.0
"""A scout is followed if the integrand there is above exp(-this) of the integral so far."""
_UNSEEN = 1e-14
"""About the probability outside the first cells: the error of an integrand seen only as zero."""
_ROUNDS = 120
_CHUNK = 2**15


class Cubature:
    """One adaptive integration. It bisects the worst cells, and adds slabs on open sides."""

    def __init__(
        self, integrand: Integrand, frame: Frame, support: Array, goal: Goal | None = None
    ):
        self._integrand, self._frame, self._support = integrand, frame, support
        self._dim, self._spent = len(support), 0
        self._schedule = np.log(list((goal or GOALS[self._dim]).items())).T
        self._masked = (np.isfinite(support) & ~np.isfinite(frame.limits)).any()

    def run(self, boxes: Boxes, peaks: Sequence[Peaks] = (), scout: bool = True) -> list[Integral]:
        """Without `scout`, the integrand only ever sees whole cells, laid out by `nodes_in`."""
        with np.errstate(all="ignore"):
            for some in peaks:
                boxes = resolving(boxes, some, self._frame)
            self.cells = first = self._measure(boxes)
            self._decay = np.ones(len(first.value[0]))
            if scout:
                self._follow_scouts()
            for _ in range(_ROUNDS):
                if not self._improve():
                    break
            return self._integrals(first)

    def _terms(self, z: Array) -> Terms:
        check_time()
        self._spent += len(z)
        points = self._frame.points(z)
        log_weight, factor, noise = self._integrand(points)
        if self._masked:
            log_weight = np.where(inside(points, self._support), log_weight, -np.inf)
        return Terms(log_weight, factor, noise)

    def _measure(self, boxes: Boxes) -> Cells:
        step = _CHUNK // ORDER**self._dim
        chunks = [[end[at : at + step] for end in boxes] for at in range(0, len(boxes[0]), step)]
        return Cells.joined([measured(a, b, self._terms(nodes_in(a, b))) for a, b in chunks])

    def _follow_scouts(self) -> None:
        """Cover any far point at which the integrand rises again."""
        rays = directions(self._dim, 8 * self._dim)
        z = np.concatenate([radius * rays for radius in _SCOUT_RADII])
        z = z[inside(z, self._frame.limits) & ~inside(z, hull_of(self.cells[:2]))]
        if len(z):
            log_weight, factor, _ = self._terms(z)
            levels = np.atleast_2d(log_weight + np.log(np.abs(factor)) + np.zeros(len(z)))
            high = np.isfinite(levels) & (levels > self._log_total()[:, None] - _SCOUTED)
            self._add(covering(self.cells[:2], z[high.any(axis=0)], self._frame.limits))

    def _add(self, boxes: Boxes) -> None:
        """Measure those of the boxes that follow the present cells."""
        count = len(self.cells.low)
        if len(boxes[0]) > count:
            added = self._measure((boxes[0][count:], boxes[1][count:]))
            self.cells = Cells.joined([self.cells, added])

    def _log_total(self) -> Array:
        return np.asarray(np.logaddexp.reduce(self.cells.log_size, axis=0))

    def _account(self) -> None:
        """Sum up the cells, in units of the integral of each absolute value."""
        cells, hull = self.cells, hull_of(self.cells[:2])
        self._log_unit = np.nan_to_num(self._log_total(), neginf=0.0)
        self._shares = shares = np.exp(cells.log_size - self._log_unit)
        hidden = np.exp(np.minimum(cells.log_hidden - self._log_unit[:, None], 0.0))
        self._errors = np.maximum(cells.errors * shares[..., None], hidden)
        self._noise = (cells.noise * shares).sum(axis=0)
        outer = (np.stack(cells[:2], axis=-1) == hull) & (hull != self._frame.limits)
        # What lies beyond a face, if it goes on at that height for as far again.
        reach = outer * (hull[:, 1] - hull[:, 0])[:, None] / (cells.high - cells.low)[..., None]
        self._outflow = cells.faces * shares[..., None, None] * reach[:, None]
        self._beyond = self._outflow.sum(axis=0)
        heaviest = self._log_unit + np.log(np.maximum(shares.sum(axis=0), EPSILON))
        self._burst = cells.log_burst.max(axis=0) > np.minimum(heaviest, 0.0) - _REMOTE
        self._stranded = (self._beyond * (np.abs(hull) >= HORIZON)).sum(axis=(1, 2))

    def _improve(self) -> bool:
        self._account()
        log_spent = math.log(self._spent / (_CONFIRMING if is_independent() else 1))
        tolerance = math.exp(np.interp(log_spent, *self._schedule))
        live = ~self._burst & (self._stranded < _UNCONVERGED)
        allowed = np.where(live, tolerance + 2 * self._noise, np.inf)
        if log_spent >= self._schedule[0, -1]:
            return False
        return self._grow(allowed) or self._bisect(allowed)

    def _grow(self, allowed: Array) -> bool:
        cells, hull = self.cells, hull_of(self.cells[:2])
        leaking = (self._beyond > allowed[:, None, None] / 20).any(axis=0) & (abs(hull) < HORIZON)
        if not leaking.any():
            return False
        before = np.log(self._beyond.sum(axis=(1, 2))) + self._log_unit
        boxes = cells[:2]
        for axis, side in zip(*np.nonzero(leaking), strict=True):
            density = self._outflow[..., axis, side].max(axis=1) / np.prod(
                np.delete(cells.high - cells.low, axis, axis=1), axis=1
            )
            ridge = np.clip(0.0, cells.low, cells.high)[density.argmax()]
            boxes = extended(boxes, axis, side, self._frame.limits, ridge)
        self._add(boxes)
        self._account()
        after = np.log(self._beyond.sum(axis=(1, 2))) + self._log_unit
        self._decay = np.nan_to_num((before - after) / math.log(GROWTH), nan=1.0)
        return True

    def _bisect(self, allowed: Array) -> bool:
        cells, totals = self.cells, self._errors.sum(axis=(0, 2))
        if (totals <= allowed).all():
            return False
        excess = (self._errors / allowed[:, None])[:, totals > allowed].max(axis=1)
        excess[cells.high - cells.low < 1e-9 * np.maximum(abs(cells.low), abs(cells.high))] = 0.0
        ranked = np.sort(excess, axis=None)
        # Leave the smallest errors, up to half of the allowance, and any far below the worst.
        least = ranked[np.searchsorted(np.cumsum(ranked[:-1]), 0.5)]
        marked = (excess >= max(least, min(ranked[-1] / 30, 1e3))) & (excess > 0)
        marked &= excess >= excess.max(axis=1, keepdims=True) / 10
        split = marked.any(axis=1)
        if not split.any():
            return False
        halves = bisected((cells.low[split], cells.high[split]), marked[split])
        self.cells = Cells.joined([cells.take(~split), self._measure(halves)])
        return True

    def _integrals(self, first: Cells) -> list[Integral]:
        self._account()
        cells, log_volume = self.cells, self._frame.log_volume
        values = (cells.value * self._shares).sum(axis=0)
        errors = self._errors.sum(axis=(0, 2))
        errors += self._beyond.sum(axis=(1, 2)) / np.clip(self._decay, 1e-3, 1.0)
        rounding = 8 * EPSILON * (1 + np.abs(self._log_unit)) * self._shares.sum(axis=0)
        brinks = cells.log_brink.max(axis=0) - self._log_unit
        in_slivers = self._errors[(cells.high - cells.low).min(axis=1) < _SLIVER].sum(axis=(0, 2))
        integrals = []
        for k, log_unit in enumerate(self._log_unit):
            if self._burst[k] or (self._stranded[k] > 1e-3 and self._decay[k] < 1e-3):
                integrals.append(
                    _divergent(first, k, 1.0 if self._burst[k] else values[k], log_volume)
                )
                continue
            if abs(values[k]) + errors[k] == 0:
                blur = self._noise[k] * math.exp(min(log_unit + log_volume, 700))
                integrals.append(Integral(0.0, Estimate(0.0, _UNSEEN + blur)))
                continue
            doubt = None
            if brinks[k] > math.log(_BRINK):
                doubt = self._not_a_number(k)
            elif errors[k] > _UNCONVERGED + 4 * self._noise[k]:
                doubt = f"the integral did not converge on {self._spent} points"
            elif in_slivers[k] > _SINGULAR:
                doubt = "the integrand has a pole, and its integral may be infinite"
            estimate = Estimate(values[k], errors[k] + self._noise[k] + rounding[k], doubt)
            integrals.append(Integral(float(log_unit + log_volume), estimate))
        return integrals

    def _not_a_number(self, k: int) -> str:
        worst = self.cells.log_brink[:, k].argmax()
        z = nodes_in(self.cells.low[[worst]], self.cells.high[[worst]])
        log_weight, factor, _ = self._terms(z)
        broken = np.atleast_2d(np.isnan(log_weight) | ~np.isfinite(factor)).any(axis=0)
        place = self._frame.points(z[broken.argmax()])
        return f"the integrand is not a number near x = {np.array2string(place, precision=4)}"


def _divergent(first: Cells, k: int, balance: float, log_volume: float) -> Integral:
    """Infinite, and at least what the first cells hold, unless both signs diverge."""
    if abs(balance) < 0.99:
        return Integral(0.0, Estimate(math.nan, doubt="the integral diverges with both signs"))
    sizes = np.exp(np.minimum(first.log_size[:, k] + log_volume, 300.0))
    errors = first.errors[:, k].sum(axis=1) + first.noise[:, k]
    values = np.sign(balance) * first.value[:, k]
    least = Estimate(math.inf, lower=sizes @ np.maximum(values - errors, np.minimum(values, 0)))
    return Integral(0.0, least if balance > 0 else -least)
