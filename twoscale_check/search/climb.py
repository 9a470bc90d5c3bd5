"""Local optimisers that push one example toward a violation."""

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..arguments import Array
from .axes import Axis
from .hunt import Hunt
from .recipes import Address, Gene
from .trials import FAR, NO_RATIO, Trial, slack

TIE = 1e-7
"""Scores this close to zero are equality cases, and gains this small are not progress."""
_PROGRESS = 0.02
"""The share of the remaining way that a method must cover to count as having helped."""
_STRIDE = 0.08
_INSIDE = 1e-9
"""How far inside its hypotheses the gradient method aims to stay."""


@dataclass(eq=False)
class Climber:
    """Keeps the best trial for one goal, so a method can be stopped at any evaluation."""

    hunt: Hunt
    goal: int
    best: Trial
    held: Collection[Address] = ()
    """Choices that it leaves as they are."""
    stage: int = 0
    stalls: int = 0

    @property
    def score(self) -> float:
        return self.best.score(self.goal)

    @property
    def finished(self) -> bool:
        return self.stalls >= (2 if abs(self.score) < TIE else len(_METHODS))

    def climb(self) -> None:
        """Alternate the two cheap methods; when both stall, try the dear one; then stop."""
        while not self.finished:
            before, method = self.score, _METHODS[2 if self.stalls == 2 else self.stage % 2]
            # Cut short, a sweep has done its work, whereas the gradient method is to carry on.
            self.stage += method is _sweep
            method(self)
            self.stage += method is not _sweep
            remaining = min(abs(self.score), abs(self.score - NO_RATIO), 1)
            helped = self.score - before > max(TIE, _PROGRESS * remaining)
            self.stalls = 0 if helped else self.stalls + 1

    def visit(self, base: Trial, changes: dict[Address, Any]) -> Trial:
        trial = self.hunt.changed(base, changes)
        if trial.score(self.goal) > self.score:
            self.best = trial
        return trial

    def improves(self, address: Address, value: Any) -> bool:
        before = self.score
        self.visit(self.best, {address: value})
        return self.score > before + TIE * min(1.0, abs(before))


def _sweep(climber: Climber) -> None:
    """One choice at a time, in long steps, since extremes tend to lie at ends and simple values."""
    addresses = [address for address in climber.best.recipe if address not in climber.held]
    climber.hunt.random.shuffle(addresses)
    for address in addresses:
        gene = climber.best.recipe.get(address)
        if gene is None or (gene.value != gene.simplest and climber.improves(address, None)):
            continue
        if gene.axis and (gene.continuous or gene.axis.high - gene.axis.low > 8):
            _walk(climber, address, gene, gene.axis)
        else:
            for value in _alternatives(gene, climber):
                climber.improves(address, value)


def _alternatives(gene: Gene, climber: Climber) -> Iterator[Any]:
    if isinstance(gene.value, bool):
        yield not gene.value
    elif gene.axis:
        others = set(range(int(gene.axis.low), int(gene.axis.high) + 1)) - {gene.value}
        yield from climber.hunt.random.sample(sorted(others), min(len(others), 2))


def _walk(climber: Climber, address: Address, gene: Gene, axis: Axis) -> None:
    """Lengthen the step for as long as it helps."""
    start, sign = axis.position(gene.value), climber.hunt.random.choice((-1, 1))
    stride = _STRIDE * climber.hunt.random.uniform(0.5, 1.5) / (1 + climber.stage // 4) ** 2

    def value(step: float) -> float:
        if gene.continuous:
            return axis.at(start + step)
        whole: int = gene.value + round(axis.at(start + step) - gene.value)
        return whole if whole != gene.value else whole + int(math.copysign(1, step))

    for direction in (sign, -sign):
        step = direction * stride
        while climber.improves(address, value(step)):
            step *= 3
        if abs(step) > stride:
            return


class _Chart:
    """The continuous choices of one example as a point of the unit cube."""

    def __init__(self, climber: Climber) -> None:
        self.climber, self.base = climber, climber.best
        genes = [(a, g) for a, g in self.base.recipe.items() if a not in climber.held]
        self.axes = {a: g.axis for a, g in genes if g.continuous and g.axis}
        self.start = np.array([x.position(self.base.recipe[a].value) for a, x in self.axes.items()])
        self._trials = {self.start.tobytes(): self.base}

    def trial(self, point: Array) -> Trial:
        if point.tobytes() not in self._trials:
            places = zip(self.axes.items(), point.tolist(), self.start, strict=True)
            changes = {a: axis.at(p) for (a, axis), p, start in places if p != start}
            self._trials[point.tobytes()] = self.climber.visit(self.base, changes)
        return self._trials[point.tobytes()]

    def has_score(self, point: Array) -> bool:
        floor = -math.inf if self.base.rejected else -FAR
        return self.trial(point).score(self.climber.goal) > floor

    def loss(self, point: Array) -> float:
        """Where there is no score, a little worse than the start, so that searches turn back."""
        if self.has_score(point):
            return -self.trial(point).score(self.climber.goal)
        return 0.01 - self.base.score(self.climber.goal)

    def slacks(self, point: Array) -> Array:
        """Hypotheses after one that failed were never reached, and keep their starting values."""
        assumed = self.trial(point).assumed[: len(self.base.assumed)]
        assumed += self.base.assumed[len(assumed) :]
        return np.array([slack(relation) - _INSIDE for relation in assumed])

    def slope(
        self, function: Callable[[Array], Any], point: Array, usable: Callable[[Array], bool]
    ) -> Array:
        """One-sided differences, each on a side that is `usable`."""
        columns = []
        for place, offset in zip(point, np.eye(len(point)) * self._step, strict=True):
            sides = (s for s in (1, -1) if 0 <= place + s * self._step <= 1)
            side = next((s for s in sides if usable(point + s * offset)), 0)
            columns.append(side * (function(point + side * offset) - function(point)) / self._step)
        return np.array(columns).T

    @cached_property
    def _step(self) -> float:
        sides = [side for r in self.base.relations for side in (r.left, r.right) if side.value]
        noise = max((side.error / abs(side.value) for side in sides), default=0.0)
        return min(max(math.sqrt(noise), 1e-6), 0.02) if noise < math.inf else 0.02


def _quasi_newton(climber: Climber) -> None:
    """Follows curved ridges, and slides along the edge of the hypotheses."""
    from scipy.optimize import minimize

    chart = _Chart(climber)
    if not chart.axes or climber.score == -FAR:
        return
    anchor, tangent = chart.start, chart.slope(chart.loss, chart.start, chart.has_score)
    constrained = bool(chart.base.assumed) and not chart.base.rejected
    # SLSQP's first step is the gradient, so the loss is scaled to make that a modest step.
    scale = _STRIDE / max(float(np.linalg.norm(tangent)), TIE)

    def loss(point: Array) -> float:
        # SLSQP steps outside its constraints, where the last tangent plane stands in.
        if constrained and chart.slacks(point).min() < -_INSIDE:
            return scale * (chart.loss(anchor) + float(tangent @ (point - anchor)))
        return scale * chart.loss(point)

    def gradient(point: Array) -> Array:
        nonlocal anchor, tangent
        if chart.has_score(point):
            anchor, tangent = point.copy(), chart.slope(chart.loss, point, chart.has_score)
        return scale * tangent

    edge = {"type": "ineq", "fun": chart.slacks}
    edge["jac"] = lambda point: chart.slope(chart.slacks, point, lambda _: True)
    minimize(
        loss,
        chart.start,
        jac=gradient,
        method="SLSQP",
        bounds=[(0, 1)] * len(chart.start),
        constraints=[edge] if constrained else [],
        options={"maxiter": 25, "ftol": 1e-3 * TIE * scale},
    )


def _simplex(climber: Climber) -> None:
    """Needs no gradient, so it gets into kinks and along walls."""
    from scipy.optimize import minimize

    chart = _Chart(climber)
    if size := len(chart.start):
        steps = np.diag(np.where(chart.start > 0.5, -_STRIDE, _STRIDE)) / (1 + climber.stage)
        simplex = chart.start + np.vstack([np.zeros(size), steps])
        options = {"initial_simplex": simplex, "maxfev": 60 * size, "xatol": 1e-10, "fatol": TIE}
        bounds = [(0, 1)] * size
        minimize(chart.loss, chart.start, method="Nelder-Mead", bounds=bounds, options=options)


_METHODS = (_sweep, _quasi_newton, _simplex)
