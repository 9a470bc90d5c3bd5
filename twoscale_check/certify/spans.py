"""Real interval arithmetic with proved rounding, whose ends may be infinite.

Balls are quicker, but cannot hold [0, ∞) and so fail at edges, at zeros and in tails.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from flint import arb
from scipy import special

from ..errors import Inconclusive
from ..functions import graph

INF = arb.pos_inf()


@dataclass(frozen=True, slots=True)
class Span:
    """Holds the value wherever it is defined. If `partial`, it may be NaN somewhere."""

    low: arb
    high: arb
    partial: bool = False

    @staticmethod
    def of(value: Any) -> "Span":
        return value if isinstance(value, Span) else _around(arb(value))

    @property
    def ball(self) -> arb:
        return self.low.union(self.high)

    @property
    def is_finite(self) -> bool:
        return bool(self.low.is_finite() and self.high.is_finite())

    @property
    def point(self) -> arb | None:
        return self.low if self.low == self.high else None

    def __add__(self, other: Any) -> "Span":
        return apply(np.add, self, other)

    def __sub__(self, other: Any) -> "Span":
        return apply(np.subtract, self, other)

    def __mul__(self, other: Any) -> "Span":
        return apply(np.multiply, self, other)

    def __truediv__(self, other: Any) -> "Span":
        return apply(np.divide, self, other)

    def __pow__(self, other: Any) -> "Span":
        return apply(np.power, self, other)

    def __neg__(self) -> "Span":
        return Span(-self.high, -self.low, self.partial)

    def __str__(self) -> str:
        if self.is_finite:
            return str(self.ball.str(8))
        ends = [end.str(8, radius=False) if end.is_finite() else float(end) for end in self.ends]
        return f"[{ends[0]}, {ends[1]}]"

    @property
    def ends(self) -> tuple[arb, arb]:
        return self.low, self.high


ZERO, ONE, UNIT = Span(arb(0), arb(0)), Span(arb(1), arb(1)), Span(arb(0), arb(1))
LINE, UNDEFINED = Span(-INF, INF), Span(-INF, INF, True)


def apply(op: Any, *operands: Any) -> Span:
    """An enclosure of a graph's elementwise operation."""
    args = [Span.of(operand) for operand in operands]
    if op is np.where:
        return _where(*args)
    if isinstance(op, Entire):
        result = _around(op.on_ball(args[0].ball))
    elif op in _RULES:
        result = _RULES[op](*args)
    else:
        raise Inconclusive(f"{op.__name__} has no ball-arithmetic form")
    if not any(arg.partial for arg in args):
        return result
    if op is graph.masked_product and ZERO in args:
        return ZERO
    return UNIT if op in graph.BOOLEAN else Span(result.low, result.high, True)


@dataclass(frozen=True, eq=False)
class Entire:
    """An operation given by a function that takes real and complex balls alike."""

    on_ball: Callable[[Any], Any]


def x_log_x(t: Any) -> Any:
    """The operation t log t, which is 0 at 0."""
    return special.xlogy(t, t)


def hull(a: Span, b: Span) -> Span:
    return Span(min(a.low, b.low), max(a.high, b.high), a.partial or b.partial)


def root(square: Span) -> Span:
    """Of a quantity that cannot be negative, though its enclosure may be."""
    return square if square.low == INF else apply(np.sqrt, apply(np.maximum, square, ZERO))


def _around(*balls: arb) -> Span:
    """The hull of some balls. An infinity counts as a number if it is exact."""
    if any(b.is_nan() or not (b.is_finite() or b.is_exact()) for b in balls):
        return LINE
    return Span(
        min(b if b.is_exact() else b.lower() for b in balls),
        max(b if b.is_exact() else b.upper() for b in balls),
    )


def _add(a: Span, b: Span) -> Span:
    return Span(_around(a.low + b.low).low, _around(a.high + b.high).high)


def _multiply(a: Span, b: Span) -> Span:
    return _around(*[x * y if x != 0 and y != 0 else arb(0) for x in a.ends for y in b.ends])


def _reciprocal(a: Span) -> Span:
    if a.low > 0 or a.high < 0:
        return _around(1 / a.low, 1 / a.high)
    if a.low == 0 < a.high:
        return Span(_around(1 / a.high).low, INF)
    return -_reciprocal(-a) if a.low < 0 == a.high else LINE


def _absolute(a: Span) -> Span:
    return Span(max(a.low, -a.high, arb(0)), max(-a.low, a.high))


def _power(a: Span, b: Span) -> Span:
    if b.point is None or not (b.point.is_integer() and abs(b.point) < 2**30):
        if a.low < 0 and not (b.is_finite and b.high.floor() < b.low):
            return UNDEFINED  # At a whole exponent, a negative base has a power too.
        return apply(np.exp, apply(np.log, a) * b)
    if b.point <= 0:
        return _reciprocal(_power(a, -b)) if b.point < 0 else ONE
    count = int(float(b.point))
    base = a if count % 2 else _absolute(a)
    return _around(
        *[end**count if end.is_finite() else end if count % 2 else INF for end in base.ends]
    )


def _increasing(
    function: Callable[[arb], arb],
    a: Span,
    domain: tuple[Any, Any] = (-INF, INF),
    limits: tuple[Any, Any] = (-INF, INF),
) -> Span:
    """`limits` bound the function, and are its limits at the ends of the domain or beyond them."""
    if a.high < domain[0] or a.low > domain[1]:
        return UNDEFINED
    least, most = map(arb, limits)
    if a.high == domain[0] and least == -INF:
        return Span(least, least, bool(a.low < domain[0]))
    low = _around(function(a.low)).low if domain[0] < a.low < INF else least
    high = _around(function(a.high)).high if -INF < a.high < domain[1] else most
    return Span(max(least, low), min(most, high), bool(a.low < domain[0] or a.high > domain[1]))


def _exp(a: Span) -> Span:
    return ZERO if a.high == -INF else _increasing(arb.exp, a, limits=(0, INF))


def _logaddexp(a: Span, b: Span) -> Span:
    def at(x: arb, y: arb) -> Span:
        if not (x.is_finite() and y.is_finite()):
            return _around(max(x, y))
        return _around(max(x, y) + (-abs(x - y)).exp().log1p())

    return Span(at(a.low, b.low).low, at(a.high, b.high).high)


def _x_log_x(a: Span) -> Span:
    """It is convex, with its least value at 1/e."""
    if not a.is_finite or a.high < 0:
        return Span(arb(-1), INF, bool(a.low < 0))
    values = [t * t.log() if t > 0 else arb(0) for t in a.ends]
    bottom = arb(-1).exp()
    found = _around(*values, *([] if a.high < bottom or a.low > bottom else [-bottom]))
    return Span(found.low, found.high, bool(a.low < 0))


def _oscillating(function: Callable[[arb], arb], a: Span) -> Span:
    found = _around(function(a.ball))
    return Span(max(found.low, arb(-1)), min(found.high, arb(1)))


def _on_ball(function: Callable[[arb], arb], a: Span) -> Span:
    return _around(function(a.ball))


def _decided(true: bool, false: bool) -> Span:
    return ONE if true else ZERO if false else UNIT


def _equal(a: Span, b: Span) -> Span:
    return _decided(a.low == a.high == b.low == b.high, a.high < b.low or b.high < a.low)


def _where(condition: Span, a: Span, b: Span) -> Span:
    return a if condition.low == 1 else b if condition.high == 0 else hull(a, b)


def _maximum(a: Span, b: Span) -> Span:
    return Span(max(a.low, b.low), max(a.high, b.high))


def _minimum(a: Span, b: Span) -> Span:
    return Span(min(a.low, b.low), min(a.high, b.high))


def normal_cdf(t: Any) -> Any:
    return (-t / arb(2).sqrt()).erfc() / 2


_POSITIVE, _SIGNED, _PROBABILITY = (0, INF), (-1, 1), (0, 1)
_RULES: dict[Any, Callable[..., Span]] = {
    np.add: _add,
    np.subtract: lambda a, b: _add(a, -b),
    np.multiply: _multiply,
    graph.masked_product: _multiply,
    np.divide: lambda a, b: _multiply(a, _reciprocal(b)),
    np.power: _power,
    np.negative: lambda a: -a,
    **dict.fromkeys((np.positive, graph.as_float), lambda a: a),
    **dict.fromkeys((np.absolute, np.fabs), _absolute),
    np.square: lambda a: a**2,
    np.reciprocal: _reciprocal,
    np.hypot: lambda a, b: apply(np.sqrt, a**2 + b**2),
    np.sign: lambda a: Span(a.low.sgn(), a.high.sgn()),
    np.floor: partial(_increasing, arb.floor),
    np.ceil: partial(_increasing, arb.ceil),
    np.exp: _exp,
    np.exp2: lambda a: _exp(a * arb(2).log()),
    np.cbrt: partial(_increasing, lambda t: t.sgn() * abs(t).root(3)),
    np.expm1: partial(_increasing, arb.expm1, limits=(-1, INF)),
    np.log: partial(_increasing, arb.log, domain=_POSITIVE),
    np.log1p: partial(_increasing, arb.log1p, domain=(-1, INF)),
    np.log2: lambda a: apply(np.log, a) / arb(2).log(),
    np.log10: lambda a: apply(np.log, a) / arb(10).log(),
    np.sqrt: partial(_increasing, arb.sqrt, domain=_POSITIVE, limits=_POSITIVE),
    np.logaddexp: _logaddexp,
    x_log_x: _x_log_x,
    np.sin: partial(_oscillating, arb.sin),
    np.cos: partial(_oscillating, arb.cos),
    np.tan: partial(_on_ball, arb.tan),
    np.arctan: partial(_increasing, arb.atan, limits=(-2, 2)),
    np.arcsin: partial(_increasing, arb.asin, domain=_SIGNED, limits=(-2, 2)),
    np.arccos: lambda a: _around(a.ball.acos()) if a.low >= -1 and a.high <= 1 else UNDEFINED,
    np.sinh: partial(_increasing, arb.sinh),
    np.cosh: lambda a: _increasing(arb.cosh, _absolute(a), limits=(1, INF)),
    np.tanh: partial(_increasing, arb.tanh, limits=_SIGNED),
    np.arcsinh: partial(_increasing, arb.asinh),
    np.arccosh: partial(_increasing, arb.acosh, domain=(1, INF), limits=_POSITIVE),
    np.arctanh: partial(_increasing, arb.atanh, domain=_SIGNED),
    graph.log_cosh: lambda a: _logaddexp(_absolute(a), -_absolute(a)) - arb(2).log(),
    special.expit: partial(_increasing, lambda t: 1 / (1 + (-t).exp()), limits=_PROBABILITY),
    special.erf: partial(_increasing, arb.erf, limits=_SIGNED),
    special.erfc: lambda a: _increasing(lambda t: (-t).erfc(), -a, limits=(0, 2)),
    special.ndtr: partial(_increasing, normal_cdf, limits=_PROBABILITY),
    special.log_ndtr: lambda a: apply(np.log, apply(special.ndtr, a)),
    special.gamma: partial(_on_ball, arb.gamma),
    special.gammaln: partial(_on_ball, arb.lgamma),
    special.psi: partial(_on_ball, arb.digamma),
    np.less: lambda a, b: _decided(a.high < b.low, a.low >= b.high),
    np.less_equal: lambda a, b: _decided(a.high <= b.low, a.low > b.high),
    np.greater: lambda a, b: apply(np.less, b, a),
    np.greater_equal: lambda a, b: apply(np.less_equal, b, a),
    np.equal: _equal,
    np.not_equal: lambda a, b: ONE - _equal(a, b),
    np.logical_not: lambda a: ONE - a,
    **dict.fromkeys((np.maximum, np.logical_or), _maximum),
    **dict.fromkeys((np.minimum, np.logical_and), _minimum),
}
