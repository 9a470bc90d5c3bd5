"""The range of each elementary function over intervals of floats, rounded outward."""

import math
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..arguments import EPSILON

Interval = tuple[float, float]

REAL_LINE = (-math.inf, math.inf)
_HALF_LINE = (0.0, math.inf)
_LARGEST = sys.float_info.max
_SMALLEST = math.ulp(0.0)


class Rule(NamedTuple):
    """`image` maps intervals to an interval; `domain` restricts the first argument."""

    image: Callable[..., Interval]
    domain: Interval = REAL_LINE
    rounding: float = 4 * EPSILON

    def enclose(self, arguments: Sequence[Interval]) -> Interval:
        """Call it with NumPy's warnings off."""
        (low, high), *others = arguments
        low, high = self.image((self.clip(low), self.clip(high)), *others)
        if not low <= high:
            return REAL_LINE
        if not self.rounding:
            return low, high
        if low == high == 0:  # It may have underflowed.
            return -_SMALLEST, _SMALLEST
        if math.isinf(low) and all(math.isfinite(end) for ends in arguments for end in ends):
            low, high = min(low, _LARGEST), max(high, -_LARGEST)  # It overflowed.
        return widened((low, high), self.rounding)

    def clip(self, t: float) -> float:
        return min(max(t, self.domain[0]), self.domain[1])


def widened(interval: Interval, relative: float) -> Interval:
    low, high = interval
    return low * (1 - math.copysign(relative, low)), high * (1 + math.copysign(relative, high))


def _hull(values: Sequence[float]) -> Interval:
    return REAL_LINE if any(map(math.isnan, values)) else (min(values), max(values))


def _sum(a: Interval, b: Interval) -> Interval:
    return a[0] + b[0], a[1] + b[1]


def _difference(a: Interval, b: Interval) -> Interval:
    return a[0] - b[1], a[1] - b[0]


def _product(a: Interval, b: Interval) -> Interval:
    return _hull([s * t if s and t else 0.0 for s in a for t in b])


def _reciprocal(a: Interval) -> Interval:
    low, high = a
    if low < 0 < high or low == high == 0:
        return REAL_LINE
    return 1 / high if high else -math.inf, 1 / low if low else math.inf


def _quotient(a: Interval, b: Interval) -> Interval:
    return _product(a, _reciprocal(b))


def _magnitude(a: Interval) -> Interval:
    return max(a[0], -a[1], 0.0), max(-a[0], a[1])


def _monotone(ufunc: np.ufunc) -> Callable[..., Interval]:
    """For a function that rises in every argument, or falls in every argument."""
    return lambda *arguments: _hull([float(ufunc(*ends)) for ends in zip(*arguments, strict=True)])


def _even(ufunc: np.ufunc) -> Callable[..., Interval]:
    rising = _monotone(ufunc)
    return lambda *arguments: rising(*map(_magnitude, arguments))


def _wave(ufunc: np.ufunc) -> Callable[[Interval], Interval]:
    """Sine and cosine have slope at most 1."""

    def image(a: Interval) -> Interval:
        start, width = float(ufunc(a[0])), a[1] - a[0]
        return max(-1.0, start - width), min(1.0, start + width)

    return image


def _tangent(a: Interval) -> Interval:
    return _quotient(_wave(np.sin)(a), _wave(np.cos)(a))


def _power(base: Interval, exponent: Interval) -> Interval:
    if not is_whole(exponent):
        base = max(base[0], 0.0), max(base[1], 0.0)
    elif exponent[0] < 0:
        return _reciprocal(_power(base, _magnitude(exponent)))
    elif exponent[0] % 2 == 0:
        base = _magnitude(base)
    return _hull([float(np.power(s, t)) for s in base for t in exponent])


def is_whole(interval: Interval) -> bool:
    return interval[0] == interval[1] and interval[0].is_integer()


_DOMAINS: dict[np.ufunc, Interval] = {
    **dict.fromkeys((np.exp, np.exp2, np.expm1, np.cbrt, np.logaddexp), REAL_LINE),
    **dict.fromkeys((np.sinh, np.tanh, np.arcsinh, np.arctan), REAL_LINE),
    **dict.fromkeys((np.sqrt, np.log, np.log2, np.log10), _HALF_LINE),
    **dict.fromkeys((np.arcsin, np.arccos, np.arctanh), (-1.0, 1.0)),
    np.log1p: (-1.0, math.inf),
    np.arccosh: (1.0, math.inf),
}
_EXACT = (np.negative, np.positive, np.maximum, np.minimum, np.sign, np.floor, np.ceil)

RULES: dict[np.ufunc, Rule] = {
    np.add: Rule(_sum, rounding=EPSILON),
    np.subtract: Rule(_difference, rounding=EPSILON),
    np.multiply: Rule(_product, rounding=EPSILON),
    np.divide: Rule(_quotient, rounding=2 * EPSILON),
    np.reciprocal: Rule(_reciprocal, rounding=EPSILON),
    np.tan: Rule(_tangent),
    **dict.fromkeys((np.power, np.float_power), Rule(_power)),
    **dict.fromkeys((np.absolute, np.fabs), Rule(_magnitude, rounding=0.0)),
    **{ufunc: Rule(_wave(ufunc)) for ufunc in (np.sin, np.cos)},
    **{ufunc: Rule(_even(ufunc)) for ufunc in (np.square, np.cosh, np.hypot)},
    **{ufunc: Rule(_monotone(ufunc), rounding=0.0) for ufunc in _EXACT},
    **{ufunc: Rule(_monotone(ufunc), domain) for ufunc, domain in _DOMAINS.items()},
}


def rule_for(ufunc: np.ufunc, arguments: Sequence[Interval]) -> Rule:
    if ufunc not in RULES:
        known = ", ".join(sorted(known.__name__ for known in RULES))
        raise TypeError(f"{ufunc.__name__} cannot carry an error; write it in terms of {known}")
    rule = RULES[ufunc]
    if rule.image is _power and not is_whole(arguments[1]):
        return rule._replace(domain=_HALF_LINE)
    return rule
