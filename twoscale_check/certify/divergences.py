"""Proved enclosures of distances and divergences between two measures on the line."""

from itertools import accumulate, pairwise, permutations
from typing import NamedTuple

import numpy as np
from flint import arb

from ..errors import Inconclusive
from ..evaluation import check_time
from ..functions.graph import apply
from ..functions.phi import Phi
from . import spans
from .integrals import Piece
from .laws import Law, Normal, phi_of, value_of
from .spans import ONE, ZERO, Span
from .terms import X, derivative, exp, known, may_jump

_CELLS_PER_BIT = 0.25
_NEGLIGIBLE = 1e-3
"""Tails are enclosed as if they were added to this share of the span of the edges."""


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
        return (_area_between if order == 1 else _quadratic_cost)(a, b)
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


class _Cell(NamedTuple):
    """A distribution function on one cell: it lies in `levels`, and averages `mean`."""

    levels: Span
    mean: Span


def _area_between(a: Law, b: Law) -> Span:
    """W1 = ∫ |F - G|."""
    edges = _shared_edges(a, b)
    cells = zip(_widths(edges), _cells(a, edges), _cells(b, edges), strict=True)
    inside = sum((width * (_excess(f, g) + _excess(g, f)) for width, f, g in cells), ZERO)
    return inside + (_overhang(a, edges, 1) + _overhang(b, edges, 1)) * spans.UNIT


def _quadratic_cost(a: Law, b: Law) -> Span:
    """W2² = 2 ∫∫ (F(x) - G(y))₊ + (G(x) - F(y))₊ over x < y, for the laws clipped to the edges."""
    edges = _shared_edges(a, b)
    widths, square = _widths(edges), ZERO
    for first, second in permutations([_cells(a, edges), _cells(b, edges)]):
        for i, f in enumerate(first):
            check_time()
            row = widths[i] / 2 * spans.apply(np.maximum, f.levels - second[i].levels, ZERO)
            for width, g in zip(widths[i + 1 :], second[i + 1 :], strict=True):
                if g.levels.low >= f.levels.high:  # and so for the rest, since G increases
                    break
                row += width * _excess(f, g)
            square += widths[i] * row * 2
    clipping = spans.root(_overhang(a, edges, 2)) + spans.root(_overhang(b, edges, 2))
    return spans.root(square) + spans.hull(-clipping, clipping)


def _excess(f: _Cell, g: _Cell) -> Span:
    """The mean of (F - G)₊. It exceeds (mean F - mean G)₊ by the smaller of the two parts."""
    gaps = f.levels - g.levels
    smaller_part = Span(arb(0), max(min(gaps.high, -gaps.low), arb(0)))
    return spans.apply(np.maximum, f.mean - g.mean, ZERO) + smaller_part


def _shared_edges(a: Law, b: Law) -> list[float]:
    marks = np.unique([a.low, b.low, a.high, b.high, *a.hints, *b.hints])
    splits = round(_CELLS_PER_BIT * a.integrator.bits)
    parts = [np.linspace(*ends, splits + 1) for ends in pairwise(marks[np.isfinite(marks)])]
    return list(map(float, np.unique(parts)))


def _widths(edges: list[float]) -> list[Span]:
    return [Span.of(high) - low for low, high in pairwise(edges)]


def _cells(law: Law, edges: list[float]) -> list[_Cell]:
    density, integrator = exp(law.log_density), law.integrator
    cells = [(arb(low), arb(high), law.low <= low < law.high) for low, high in pairwise(edges)]
    masses, moments = (
        integrator.pieces([Piece(h(b) * density if on else known(0), a, b) for a, b, on in cells])
        for h in (lambda _: 1, lambda end: known(end) - X)
    )
    below = integrator.over(density, law.low, max(edges[0], law.low), (), ONE)
    levels = pairwise(accumulate(masses, initial=below))
    return [
        _Cell(spans.hull(start, end), start + moment / width)
        for (start, end), moment, width in zip(levels, moments, _widths(edges), strict=True)
    ]


def _overhang(law: Law, edges: list[float], power: int) -> Span:
    """The mean of that power of the distance from a point to the span of the edges."""
    first, last, density, over = edges[0], edges[-1], exp(law.log_density), law.integrator.over
    size = Span.of(_NEGLIGIBLE * (last - first)) ** power
    below = over((first - X) ** power * density, law.low, max(first, law.low), (), size)
    return below + over((X - last) ** power * density, min(last, law.high), law.high, (), size)
