"""Proofs that a measure on the line breaks a Φ-Sobolev inequality, with no bound on any tail.

A Φ-entropy is the least over c of the integral of a Bregman divergence, which is not negative.
Dropping mass from where the test function is constant therefore lowers the entropy and keeps the
energy, and the normalising constant cancels. The test function is a polynomial on each panel, built
exactly and continuously from the witness; how well it fits bears only on whether the proof closes.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from flint import arb, arb_poly
from numpy.polynomial import chebyshev

from ..arguments import Array
from ..errors import Inconclusive
from ..functions.base import Function
from ..functions.graph import Node, apply
from ..functions.phi import Phi
from ..quadrature.line import Line
from . import spans
from .integrals import Overlap, Piece
from .laws import Law, curvature_of, phi_of, value_of
from .spans import ZERO, Entire, Span
from .terms import Program, X, derivative, exp, known, may_jump

Profile = Callable[[Array], tuple[Array, Array]]
"""Values and slopes at some points."""

_NODES = chebyshev.chebpts1(14)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, len(_NODES) - 1))
_TO_POWERS = np.array(
    [
        np.pad(chebyshev.cheb2poly(row[: k + 1]), (0, len(row) - k - 1))
        for k, row in enumerate(np.eye(len(_NODES)))
    ]
)
_FIT, _ROUNDING, _STEEP = 1e-5, 1e-14, 150.0
_MAX_PANELS, _MAX_HALVINGS = 600, 12
_INSET = 2.0**-70
"""The share of the outermost panel that is left out, since the density may be singular there."""
_NARROW = arb(2.0**-100)
_MARGINS = 2.0 ** np.arange(-6, 3, 2)


class Panel(NamedTuple):
    """A test function and its slope between two points. `slope` is None where it is constant."""

    low: arb
    high: arb
    value: Node
    slope: Node | None


def sobolev_sides(
    law: Law, line: Line, phi: Phi, witness: Function, root: bool
) -> tuple[Span, Span]:
    """J and half the weighted energy, on a window. If `root`, the witness is ψ^(power/2)."""
    profile = profile_of(witness, 1.0 if root or phi.power is None else phi.power / 2)
    panels = fitted(profile, line, witness.breaks)
    panels[0] = panels[0]._replace(low=_inset(panels[0].low, panels[0].high))
    panels[-1] = panels[-1]._replace(high=_inset(panels[-1].high, panels[-1].low))
    density = exp(-law.potential)
    masses = law.integrator.pieces([Piece(density, *panel[:2]) for panel in panels])
    # Where the function is constant, any part of the mass will do.
    masses = [
        m if p.slope else Span.of(max(m.low, arb(0))) for p, m in zip(panels, masses, strict=True)
    ]
    sloped = [panel for panel in panels if panel.slope]

    def total(h: Callable[[Node], Node]) -> Span:
        flat = [
            value_of(h(p.value)) * m for p, m in zip(panels, masses, strict=True) if not p.slope
        ]
        pieces = [Piece(h(p.value) * density, p.low, p.high) for p in sloped]
        return sum([*flat, *law.integrator.pieces(pieces)], ZERO)

    def energy(weight: Callable[[Node], Node | int]) -> Span:
        pieces = [Piece(weight(g) * dg**2 * density, a, b) for a, b, g, dg in panels if dg]
        return sum(law.integrator.pieces(pieces), ZERO) / mass

    mass = sum(masses, ZERO)
    if phi.power is None:
        _require_convex(phi, panels)
        entropy = total(lambda g: phi_of(phi, g)) / mass
        entropy -= value_of(phi_of(phi, known(total(lambda g: g) / mass)))
        return entropy, energy(lambda g: curvature_of(phi, g)) / 2
    square, slopes = total(lambda g: g**2) / mass, energy(lambda _: 1)
    if phi.power == 2:
        return square - (total(lambda g: g) / mass) ** 2, slopes
    if phi.power == 1:
        entropy = total(lambda g: apply(spans.x_log_x, g**2)) / mass
        return entropy - spans.apply(spans.x_log_x, square), slopes * 2
    p = Span.of(2) / phi.power
    mean = total(lambda g: apply(np.absolute, g) ** known(p)) / mass
    return square - mean**phi.power, slopes * (-p + 2)


def _inset(end: arb, other: arb) -> arb:
    return (end + (other - end) * _INSET).mid()


def profile_of(witness: Function, exponent: float = 1.0) -> Profile:
    """The witness to a power."""

    def profile(x: Array) -> tuple[Array, Array]:
        values, slopes = witness.values(x[:, None]), witness.gradient(x[:, None]).value[:, 0]
        if exponent == 1:
            return values, slopes
        with np.errstate(all="ignore"):
            powers = np.abs(values) ** exponent
            return powers, np.where(values == 0, 0.0, exponent * powers * (slopes / values))

    return profile


def fitted(profile: Profile, line: Line, breaks: tuple[float, ...]) -> list[Panel]:
    """A continuous piecewise polynomial near `profile`. It starts from the value at the mode."""
    anchor = float(line.x[line.summit])
    edges = _window(line, np.array(breaks), anchor)
    for halvings in range(_MAX_HALVINGS + 1):
        middle, radius = (edges[1:] + edges[:-1]) / 2, np.diff(edges) / 2
        x = middle[:, None] + radius[:, None] * _NODES
        values, slopes = (part.reshape(x.shape) for part in profile(x.ravel()))
        series = np.where(np.isfinite(slopes), slopes, 0.0) @ _TO_SERIES.T
        misfit = np.abs(series[:, -2:]).max(axis=1)
        rough = misfit > _FIT * np.abs(series).max(axis=1)
        rough &= misfit * radius > _ROUNDING * np.abs(values).max(axis=1)
        rough |= _is_steep(values) & _is_steep(slopes)
        if not rough.any() or halvings == _MAX_HALVINGS or len(edges) + rough.sum() > _MAX_PANELS:
            break
        edges = np.unique([*edges, *middle[rough]])
    ends, start = [arb(edge) for edge in edges], int(np.searchsorted(edges, anchor))
    powers = series @ _TO_POWERS
    level = arb(float(profile(np.array([anchor]))[0][0]))
    leftward = _outward(ends[start::-1], powers[:start][::-1], level)
    return [*leftward[::-1], *_outward(ends[start:], powers[start:], level)]


def _is_steep(samples: Array) -> Array:
    """On such a panel a polynomial loses the small values, where the density may be largest."""
    return np.asarray(np.abs(samples).max(axis=1) > _STEEP * np.abs(samples).min(axis=1))


def _window(line: Line, breaks: Array, anchor: float) -> Array:
    """Edges that cover the bulk, the witness, and any well on which the witness ends."""
    bulk = line.grid().edges
    if breaks.size:
        bulk = np.concatenate([bulk[bulk < breaks[0]][::4], bulk[bulk > breaks[-1]][::-4]])
        margins = (breaks[-1] - breaks[0]) * _MARGINS
        bulk = np.concatenate([bulk, breaks[0] - margins, breaks[-1] + margins])
    edges = np.unique(np.clip([*bulk, *breaks, anchor], line.low, line.high))
    if len(edges) < 2:
        raise Inconclusive("the witness is constant on the support")
    return edges


def _outward(ends: list[arb], powers: Array, level: arb) -> list[Panel]:
    """Integrate the slope, given in powers of a coordinate on [-1, 1], from the first end on."""
    panels = []
    for (near, far), coefficients in zip(pairwise(ends), powers, strict=True):
        low, high = min(near, far), max(near, far)
        if not coefficients.any():
            panels.append(Panel(low, high, known(level), None))
            continue
        middle, radius, side = (low + high) / 2, (high - low) / 2, 1 if near < far else -1
        slope = arb_poly(coefficients.tolist())
        rise = slope.integral() * radius
        value = rise + (level - rise(arb(-side)))
        t = (X - known(middle)) / known(radius)
        panels.append(Panel(low, high, _polynomial(value, t), _polynomial(slope, t)))
        level = value(arb(side))
    return panels


def _polynomial(polynomial: arb_poly, t: Node) -> Node:
    slope = polynomial.derivative()

    def on_ball(z: Any) -> Any:
        if z.rad() < _NARROW:
            return polynomial(z)
        return polynomial(z.mid()) + slope(z) * (z - z.mid())  # Tighter near a zero.

    return apply(Entire(on_ball), t)


def _require_convex(phi: Phi, panels: list[Panel]) -> None:
    """Prove that the test function stays inside the domain of Φ, and that Φ is convex there."""
    if may_jump(derivative(phi_of(phi, X))):
        raise Inconclusive("Φ is defined in pieces, and is not proved to be convex")
    curvature = Program(curvature_of(phi, X))

    def prove(function: Program, part: Span, depth: int) -> None:
        (values,) = function.on_span(part)
        (bend,) = curvature.on_span(values)
        inside = phi.domain[0] < values.low and values.high < phi.domain[1]
        if inside and bend.low >= 0 and bend.is_finite and not bend.partial:
            return
        if not depth:
            raise Overlap("Φ is not proved to be convex on the range of the witness")
        middle = part.ball.mid()
        for half in (Span(part.low, middle), Span(middle, part.high)):
            prove(function, half, depth - 1)

    for panel in panels:
        prove(Program(panel.value), Span(panel.low, panel.high), _MAX_HALVINGS)
