"""A graph's operations on whole half-lines, which bound the tails of integrals."""

from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from ..functions import graph
from . import spans
from .spans import INF, LINE, ONE, UNDEFINED, UNIT, ZERO, Span

_LOG_DEGREE, _LOG_FACTOR = Fraction(1, 8), Span(arb(0), arb(3))
"""For t >= 1, log t lies between 0 and (8/e) t^(1/8)."""
_HOMOGENEOUS = (np.add, np.subtract, np.maximum, np.minimum, np.hypot)


class Growth(NamedTuple):
    """At every t of the tail, the value lies in factor · t^degree · exp(exponent(t))."""

    factor: Span
    degree: Fraction = Fraction(0)
    exponent: "Growth | None" = None

    def scaled(self, factor: Span) -> "Growth":
        return self._replace(factor=self.factor * factor)


class Logged(NamedTuple):
    """rest + logs · log t. Kept apart, the logarithm gives a Student-t its power of t back."""

    rest: Growth
    logs: Span = ZERO

    @property
    def is_bounded(self) -> bool:
        return self == Logged(Growth(self.rest.factor)) and self.rest.factor.is_finite


class Tail:
    """The points t >= `start` >= 1."""

    def __init__(self, start: float) -> None:
        self.start = arb(start)

    def integral(self, g: Growth) -> Span:
        """An enclosure of the integral over the tail."""
        power, decay = _number(g.degree + 1), g.exponent
        if decay is not None and decay.degree > 0 and -INF < decay.factor.high < 0:
            rate, order = -decay.factor.high, _number(decay.degree)
            area = (rate * self.start**order).gamma_upper(power / order)
            return g.factor * UNIT * (area / order / rate ** (power / order))
        under = Span.of(-(self.start**power) / power) if power < 0 else Span(arb(0), INF)
        return g.factor * self._exponential(decay) * under

    def step(self, op: Any, *args: Logged) -> Logged:
        """As `apply`, but multiples of log t pass through linear operations exactly."""
        a, b, rests = args[0], args[-1], [arg.rest for arg in args]
        if op in (np.add, np.subtract, np.negative):
            return Logged(self.apply(op, *rests), spans.apply(op, *(arg.logs for arg in args)))
        if op in (np.multiply, graph.masked_product) and a.is_bounded:
            a, b = b, a
        if op in (np.multiply, graph.masked_product, np.divide) and b.is_bounded:
            logs = ZERO if a.logs == ZERO else spans.apply(op, a.logs, b.rest.factor)
            if logs.is_finite:
                return Logged(self.apply(op, *rests), logs)
        if op is np.exp and a.logs != ZERO:
            power = self.apply(np.power, Growth(ONE, Fraction(1)), Growth(a.logs))
            return Logged(self.apply(np.multiply, self.apply(op, a.rest), power))
        wholes = [self.whole(arg) for arg in args]
        if op is np.log or (op is np.log1p and wholes[0].degree > 0):
            inside = wholes[0] if op is np.log else self._sum(Growth(ONE), wholes[0])
            rest = self.apply(np.log, inside._replace(degree=Fraction(0)))
            return Logged(rest, Span.of(_number(inside.degree)))
        return Logged(self.apply(op, *wholes))

    def whole(self, g: Logged) -> Growth:
        if g.logs == ZERO:
            return g.rest
        return self._sum(g.rest, _logarithm(Fraction(1)).scaled(g.logs))

    def apply(self, op: Any, *args: Growth) -> Growth:
        a = args[0]
        if op is np.where:
            first, second, scale = self._aligned(*args[1:])
            if (known := a.factor.point) is not None:
                return args[1 if known == 1 else 2]
            return scale._replace(factor=spans.hull(first, second))
        if any(arg.factor.partial for arg in args):
            return Growth(UNIT if op in graph.BOOLEAN else UNDEFINED)
        if op in _HOMOGENEOUS or op in graph.COMPARISONS:
            first, second, scale = self._aligned(*args)
            result = spans.apply(op, first, second)
            return scale._replace(factor=result) if op in _HOMOGENEOUS else Growth(result)
        if op in (np.negative, np.absolute):
            return a._replace(factor=spans.apply(op, a.factor))
        if op in (np.multiply, graph.masked_product):
            return self._product(*args)
        if op is np.divide:
            return self._product(a, self._power(args[1], Growth(-ONE)))
        if op is np.power or op is np.sqrt:
            return self._power(a, args[1] if op is np.power else Growth(Span.of(0.5)))
        bounded = spans.apply(op, *map(self.range, args))
        return (
            Growth(bounded)
            if bounded.is_finite and op is not np.exp
            else self._unbounded(op, *args)
        )

    def range(self, g: Growth) -> Span:
        if g.exponent and g.degree > 0:  # Let the exponential beat the power, if it can.
            g = Growth(g.factor, exponent=self._sum(g.exponent, _logarithm(g.degree)))
        powers = Span(self.start, INF) ** _number(g.degree) if g.degree else ONE
        return g.factor * powers * self._exponential(g.exponent)

    def _unbounded(self, op: Any, a: Growth, *others: Growth) -> Growth:
        if op is np.exp:
            flat = self._flattened(a)
            return (
                Growth(ONE, exponent=flat) if flat.degree > 0 else Growth(self._exponential(flat))
            )
        if op is np.log:
            rest = self._sum(_logarithm(a.degree), a.exponent)
            return self._sum(Growth(spans.apply(np.log, a.factor)), rest)
        if op is np.log1p:
            return self.apply(np.log, self._sum(Growth(ONE), a))
        if op is np.expm1:
            return self._sum(Growth(-ONE), self.apply(np.exp, a))
        if op is np.logaddexp:
            return self._sum(Growth(UNIT), self.apply(np.maximum, a, *others))
        if op is graph.log_cosh:
            return self._sum(Growth(-UNIT), self.apply(np.absolute, a))
        if op in (np.cosh, np.sinh):
            sizes = Span(arb(0.5), arb(1)) if op is np.cosh else Span(arb(-1), arb(1))
            return self.apply(np.exp, self.apply(np.absolute, a)).scaled(sizes)
        if op is spans.x_log_x:
            if a.factor.low > 0:
                return self._product(a, self.apply(np.log, a))
            return self._sum(Growth(ONE), self._product(a, a)).scaled(Span(arb(-1), arb(1)))
        if op in (np.floor, np.ceil):
            return self._sum(a, Growth(-UNIT if op is np.floor else UNIT))
        if op is np.arcsinh:
            return a.scaled(UNIT)
        return Growth(spans.apply(op, *map(self.range, (a, *others))))

    def _sum(self, a: Growth | None, b: Growth | None) -> Growth:
        return self.apply(np.add, a or Growth(ZERO), b or Growth(ZERO))

    def _product(self, a: Growth, b: Growth) -> Growth:
        exponent = self._sum(a.exponent, b.exponent) if a.exponent or b.exponent else None
        return Growth(a.factor * b.factor, a.degree + b.degree, exponent)

    def _power(self, a: Growth, b: Growth) -> Growth:
        order = self.range(b)
        if not order.is_finite:
            return self.apply(np.exp, self._product(b, self.apply(np.log, a)))
        degrees = sorted(a.degree * _fraction(end) for end in order.ends)
        factor = a.factor**order * (ONE if degrees[0] == degrees[1] else UNIT)
        return Growth(factor, degrees[1], a.exponent and a.exponent.scaled(order))

    def _exponential(self, exponent: Growth | None) -> Span:
        return spans.apply(np.exp, self.range(exponent)) if exponent else ONE

    def _flattened(self, g: Growth) -> Growth:
        """The same values, without an exponent. It uses exp(u) >= u."""
        if g.exponent is None:
            return g
        if g.exponent.factor.low > 0 and g.exponent.degree > 0:
            at_least = Span(g.exponent.factor.low, INF)
            return Growth(g.factor * at_least, g.degree + g.exponent.degree)
        return Growth(g.factor * self._exponential(g.exponent), g.degree)

    def _aligned(self, a: Growth, b: Growth) -> tuple[Span, Span, Growth]:
        """The factors of `a` and `b` over one common, positive scale."""
        if ZERO in (a.factor, b.factor):
            return a.factor, b.factor, b if a.factor == ZERO else a
        scale, shares = Growth(LINE, max(a.degree, b.degree)), ONE
        if a.exponent or b.exponent:
            first, second = a.exponent or Growth(ZERO), b.exponent or Growth(ZERO)
            lead = self.apply(np.subtract, first, second)
            if lead.factor.low > 0:
                return (
                    a.factor,
                    self.range(Growth(b.factor, b.degree - a.degree, lead.scaled(-ONE))),
                    a,
                )
            if lead.factor.high < 0:
                return self.range(Growth(a.factor, a.degree - b.degree, lead)), b.factor, b
            scale, shares = scale._replace(exponent=self.apply(np.maximum, first, second)), UNIT
        left, right = (self.range(Growth(g.factor, g.degree - scale.degree)) for g in (a, b))
        return left * shares, right * shares, scale


def _logarithm(degree: Fraction) -> Growth:
    """The logarithm of t^degree."""
    return Growth(_LOG_FACTOR * _number(degree), _LOG_DEGREE)


def _number(fraction: Fraction) -> arb:
    return arb(fraction.numerator) / fraction.denominator


def _fraction(exact: arb) -> Fraction:
    mantissa, exponent = exact.man_exp()
    return int(mantissa) * Fraction(2) ** int(exponent)
