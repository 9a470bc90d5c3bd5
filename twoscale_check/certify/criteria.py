"""Both sides of Exc, Var, MGF and curvature at one current point y.

A claim of c says left <= c · right. Lengths are those of the metric M, or Euclidean without one.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from flint import arb

from ..arguments import Array
from ..constants.evidence import line_of
from ..errors import Inconclusive
from ..functions.base import Function
from ..functions.graph import Node, apply
from ..kernels.gaussian import GaussianKernel
from ..kernels.kernel import Kernel
from . import spans
from .divergences import total_variation, wasserstein
from .gaussians import NEIGHBOURHOOD, quadratic
from .integrals import Integrator, Piece
from .laws import Law, law_at, moments_at
from .spans import INF, ONE, ZERO, Span, root
from .terms import Program, derivative, exp, known, may_jump
from .windows import fitted, profile_of

Sides = tuple[Span, Span]

_SIDESTEP = 1e-12
_FAR_OUT, _CELL_WIDTHS = np.geomspace(1e-2, 1e12, 200), np.geomspace(1e-12, 1, 13)
"""In units of the width of a law's bulk."""
_ONE_CELL_SUFFICES = 1e4
"""Beside a logarithm of this size, it hardly matters how wide the peak is."""


def beside(kernel: Kernel, y: Array) -> Array:
    """A point of y_range next to `y`, since the worst y often lies on a kink."""
    step = _SIDESTEP * (1 + np.abs(y)) * np.linspace(1, 2, len(y))
    low, high = kernel.y_range.T
    return np.asarray(np.where(y + step < high, y + step, np.maximum(y - step, low)))


def line_sides(
    kernel: Kernel, kind: str, y: Array, witness: Any, metric: Array | None, integrator: Integrator
) -> Sides:
    """For any G(x, y) on the line, from the score s = E ∇_y G - ∇_y G."""
    if kernel.y_dim > 1:
        raise Inconclusive("beyond Gaussian kernels, ball arithmetic covers one dimension")
    source = known(arb(y.item(), NEIGHBOURHOOD))  # On a kink, this holds both slopes.
    law = law_at(kernel, y, integrator, [source])
    if may_jump(law.potential, source):
        raise Inconclusive("the kernel is not proved to be continuous in y")
    slope = derivative(law.potential, source)
    score = known(law.expect(slope)) - slope
    unit = root(quadratic(metric, [ONE]))
    if kind == "var":
        return root(law.expect(score**2)), unit
    if kind == "mgf":
        u = Span.of(np.asarray(witness).item())
        return root(_log_integral(law, known(u) * score + law.log_density) * 2), root(u**2) * unit
    return _excursion_sides(law, score, kernel, y, witness, 1 if kind == "exc_l1" else 2)


def _log_integral(law: Law, level: Node) -> Span:
    """A lower bound on log ∫ exp(level). It may be infinite, or come from far out in a tail."""
    program, reach = Program(level), np.ptp(law.hints) * _FAR_OUT
    points = np.concatenate([law.hints, law.hints[0] - reach, law.hints[-1] + reach])

    def least(low: float, high: float) -> arb:
        (values,) = program.on_span(Span(arb(low), arb(high)))
        return -INF if values.partial or low < law.low or high > law.high else values.low

    peak = max(points, key=lambda x: least(x, x))
    ends = peak + np.ptp(law.hints) * _CELL_WIDTHS
    bound = max((spans.apply(np.log, Span.of(end) - peak) + least(peak, end)).low for end in ends)
    if bound < _ONE_CELL_SUFFICES:
        whole = spans.apply(np.maximum, law.integral(exp(level), [peak]), ZERO)
        bound = max(bound, -INF if whole.partial else spans.apply(np.log, whole).low)
    return Span(bound, INF)


def _excursion_sides(
    law: Law, score: Node, kernel: Kernel, y: Array, witness: Function, order: int
) -> Sides:
    """|E s f| and the L¹ or L² norm of f', for f constant outside its panels."""
    panels = fitted(profile_of(witness), line_of(kernel.at(y)), witness.breaks)
    first, last, density = panels[0], panels[-1], exp(law.log_density)
    integrator = law.integrator
    pull = sum(integrator.pieces([Piece(g * score * density, a, b) for a, b, g, _ in panels]), ZERO)
    for panel, end, ends in (
        (first, first.low, (law.low, float(first.low))),
        (last, last.high, (float(last.high), law.high)),
    ):
        level = Program(panel.value).on_span(Span.of(end))[0]
        pull += integrator.over(known(level) * score * density, *ends, law.hints, beside=pull)
    sizes = [
        Piece((apply(np.absolute, slope) if order == 1 else slope**2) * density, a, b)
        for a, b, _, slope in panels
        if slope
    ]
    return root(pull**2), sum(integrator.pieces(sizes), ZERO) ** (1 / order)


def curvature_sides(
    kernel: Kernel, pair: Sequence[Array], metric: Array | None, integrator: Integrator
) -> Sides:
    """A lower bound on W1 between the laws at two points, and the distance between the points."""
    if isinstance(kernel, GaussianKernel) and kernel.dim > 1:
        means = [moments_at(kernel, y, [known(entry) for entry in y])[0] for y in pair]
        shift = Program(*(means[0] - means[1])).on_span(spans.LINE)
    else:
        first, second = (law_at(kernel, y, integrator) for y in pair)
        shift = [wasserstein(first, second, 1)]
    return root(quadratic(metric, shift)), _distance(kernel, pair, metric)


def variation_sides(
    kernel: Kernel, pair: Sequence[Array], metric: Array | None, integrator: Integrator
) -> Sides:
    """Twice the total variation between the laws at two points, and the points' distance."""
    first, second = (law_at(kernel, y, integrator) for y in pair)
    return total_variation(first, second) * 2, _distance(kernel, pair, metric)


def _distance(kernel: Kernel, pair: Sequence[Array], metric: Array | None) -> Span:
    apart = [Span.of(a) - b for a, b in zip(*pair, strict=True)]
    return root(quadratic(metric if kernel.y_dim == kernel.dim else None, apart))
