"""Proved enclosures of distances and divergences between two measures on the line."""

import math
from itertools import accumulate, pairwise

import numpy as np
from flint import arb

from ..errors import Inconclusive
from ..functions.graph import apply
from ..functions.phi import Phi
from . import spans
from .integrals import Piece
from .laws import Law, Normal, phi_of, value_of
from .spans import ONE, ZERO, Span
from .terms import X, derivative, exp, known, may_jump

_CELLS_PER_BIT = 0.25


def total_variation(a: Law, b: Law) -> Span:
    low, high = max(a.low, b.low), min(a.high, b.high)
    if low >= high:
        return ONE
    integrator, hints = a.integrator, [*a.hints, *b.hints]
    affinity = integrator.over(exp((a.log_density + b.log_density) / 2), low, high, hints)
    if affinity.high >= 1:  # Too close to say which density is larger, so use Hellinger's bound.
        return spans.UNIT * spans.apply(np.sqrt, ONE - Span.of(affinity.low) ** 2)
    return ONE - integrator.over(
        exp(apply(np.minimum, a.log_density, b.log_density)), low, high, hints
    )


def renyi_divergence(a: Law, b: Law, order: Span) -> Span:
    """Order 1 is the Kullback-Leibler divergence."""
    if a.low < b.low or a.high > b.high:
        raise Inconclusive("the first measure is not supported inside the second")
    log_ratio = a.log_density - b.log_density
    if order == ONE:
        return a.integral(log_ratio * exp(a.log_density), b.hints, beside=ONE)
    moment = a.integral(
        exp(known(order) * a.log_density - known(order - 1) * b.log_density), b.hints
    )
    return spans.apply(np.log, moment) / (order - 1)


def phi_divergence(a: Law, b: Law, phi: Phi) -> Span:
    if phi.power is not None:
        order = Span.of(phi.power)
        divergence = renyi_divergence(a, b, order)
        return divergence if order == ONE else spans.apply(np.expm1, divergence * (order - 1))
    _require_same_support(a, b)
    ratio = exp(a.log_density - b.log_density)
    return b.expect(phi_of(phi, ratio), a.hints) - value_of(phi_of(phi, known(1)))


def fisher_information(a: Law, b: Law) -> Span:
    _require_same_support(a, b)
    if may_jump(a.potential - b.potential):
        raise Inconclusive("the densities are not proved to be continuous")
    square = derivative(a.potential - b.potential) ** 2
    return a.integral(square * exp(a.log_density), b.hints, beside=ONE)


def wasserstein(a: Law, b: Law, order: int) -> Span:
    """Gaussians are coupled through one standard normal Z, at the distance |shift + stretch Z|."""
    if not (isinstance(a, Normal) and isinstance(b, Normal)):
        if order == 2:
            raise Inconclusive("W2 is enclosed only between Gaussians")
        return _area_between(a, b)
    shift, stretch = a.mean - b.mean, a.deviation - b.deviation
    if order == 2:
        return spans.apply(np.hypot, shift, stretch)
    distance = apply(np.absolute, known(shift) + known(stretch) * X)
    centred = Normal(ZERO, ONE, a.integrator)
    slack = spans.apply(np.absolute, shift) + spans.apply(np.absolute, stretch)
    return centred.expect(distance) if slack.low > 1e-25 else slack * spans.UNIT


def _require_same_support(a: Law, b: Law) -> None:
    if (a.low, a.high) != (b.low, b.high):
        raise Inconclusive("the measures have different supports")


def _area_between(a: Law, b: Law) -> Span:
    """W1 = ∫ |F - G|. On a cell, F - G has one sign or else is small, since F and G increase."""
    marks = np.unique(
        [x for x in (a.low, b.low, a.high, b.high, *a.hints, *b.hints) if abs(x) < math.inf]
    )
    splits = round(_CELLS_PER_BIT * a.integrator.bits)
    edges = np.unique([np.linspace(*ends, splits + 1) for ends in pairwise(marks)]).tolist()
    (first, first_areas, first_tails), (second, second_areas, second_tails) = (
        _distribution(law, edges) for law in (a, b)
    )
    total = ZERO
    for i, (low, high) in enumerate(pairwise(edges)):
        gaps = spans.hull(first[i] - second[i + 1], first[i + 1] - second[i])
        least = spans.apply(np.absolute, first_areas[i] - second_areas[i])
        # ∫|u| exceeds |∫u| by twice the smaller of the positive and the negative part.
        excess = max(min(gaps.high, -gaps.low), arb(0))
        total += least + (Span.of(high) - low) * Span(arb(0), excess) * 2
    return total + (first_tails + second_tails) * spans.UNIT


def _distribution(law: Law, edges: list[float]) -> tuple[list[Span], list[Span], Span]:
    """F at the edges, its integral over each cell, and the integrals of F and 1 - F outside."""
    density, integrator = exp(law.log_density), law.integrator
    cells = [(arb(low), arb(high), law.low <= low < law.high) for low, high in pairwise(edges)]
    masses, moments = (
        integrator.pieces([Piece(h(b) * density if on else known(0), a, b) for a, b, on in cells])
        for h in (lambda _: 1, lambda end: known(end) - X)
    )
    below, above = (law.low, max(edges[0], law.low)), (min(edges[-1], law.high), law.high)
    levels = list(accumulate(masses, initial=integrator.over(density, *below, (), ONE)))
    areas = [
        level * (high - low) + moment
        for level, (low, high, _), moment in zip(levels, cells, moments, strict=False)
    ]
    width = Span.of(edges[-1] - edges[0])
    tails = integrator.over((edges[0] - X) * density, *below, (), width * 1e-3)
    return (
        levels,
        areas,
        tails + integrator.over((X - edges[-1]) * density, *above, (), width * 1e-3),
    )
