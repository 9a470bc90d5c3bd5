"""A graph's operations on complex balls, for the error bounds of Gaussian quadrature.

Each gives None unless it is holomorphic on the whole ball. A branch is chosen by real parts, so
on the real axis it agrees with the real function.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from flint import acb, arb
from scipy import special

from ..functions import graph
from .spans import Entire, normal_cdf, x_log_x

Rule = Callable[..., acb | None]

_FALSE, _TRUE = acb(0), acb(1)


def rule_for(op: Any) -> Rule:
    """The rule takes finite balls. Without one, the function is never known to be smooth."""
    return op.on_ball if isinstance(op, Entire) else _RULES.get(op, lambda *_: None)


def tolerant(op: Any, args: list[acb | None]) -> acb | None:
    """The operations that can do without an operand."""
    if op is np.where and args[0] is not None:
        return args[2] if args[0].is_zero() else args[1]
    if op in (graph.masked_product, np.logical_and):
        return _FALSE if any(arg is not None and arg.is_zero() for arg in args) else None
    return None


def _by_sign(z: acb, negative: Any, zero: Any, positive: Any) -> Any:
    real = z.real
    return positive if real > 0 else negative if real < 0 else zero if z.is_zero() else None


def _comparison(negative: bool, zero: bool, positive: bool) -> Rule:
    outcomes = [_TRUE if outcome else _FALSE for outcome in (negative, zero, positive)]
    return lambda a, b: _by_sign(a - b, *outcomes)


def _to_the_right(function: Callable[[acb], acb], edge: int = 0) -> Rule:
    return lambda z: function(z) if z.real > edge else None


def _in_the_strip(function: Callable[[acb], acb]) -> Rule:
    return lambda z: function(z) if abs(z.real) < 1 else None


def _off_the_axis(function: Callable[[acb], acb]) -> Rule:
    """For branch cuts that run along the imaginary axis, outward from ±i."""
    return lambda z: function(z) if abs(z.imag) < 1 or z.real != 0 else None


def _log(z: acb) -> acb:
    return z.log(analytic=True)


def _power(a: acb, b: acb) -> acb | None:
    if b.is_exact() and b.real.is_integer():
        return a**b
    if a.is_zero():
        return _FALSE if b.real > 0 else None
    return (b * _log(a)).exp()


def _logaddexp(a: acb, b: acb) -> acb | None:
    if a.real.mid() < b.real.mid():
        a, b = b, a
    share = (b - a).exp()
    return a + share.log1p() if share.real > -1 else None


def _log_cosh(z: acb) -> acb | None:
    total = _logaddexp(z, -z)
    return None if total is None else total - arb.const_log2()


def _floor(z: acb) -> acb:
    return z.real_floor(analytic=True)


_RULES: dict[Any, Rule] = {
    np.add: acb.__add__,
    np.subtract: acb.__sub__,
    **dict.fromkeys((np.multiply, graph.masked_product, np.logical_and), acb.__mul__),
    np.divide: acb.__truediv__,
    np.power: _power,
    np.negative: acb.__neg__,
    graph.as_float: lambda a: a,
    np.where: lambda condition, a, b: b if condition.is_zero() else a,
    np.logical_or: lambda a, b: a + b - a * b,
    np.logical_not: lambda a: 1 - a,
    np.less: _comparison(True, False, False),
    np.less_equal: _comparison(True, True, False),
    np.greater: _comparison(False, False, True),
    np.greater_equal: _comparison(False, True, True),
    np.equal: _comparison(False, True, False),
    np.not_equal: _comparison(True, False, True),
    np.sign: lambda a: _by_sign(a, -_TRUE, _FALSE, _TRUE),
    np.absolute: lambda a: _by_sign(a, -a, a, a),
    np.maximum: lambda a, b: _by_sign(a - b, b, a, a),
    np.minimum: lambda a, b: _by_sign(a - b, a, a, b),
    np.floor: _floor,
    np.ceil: lambda a: -_floor(-a),
    np.exp: acb.exp,
    np.expm1: acb.expm1,
    np.log: _log,
    np.log1p: _to_the_right(acb.log1p, -1),
    np.sqrt: lambda a: a if a.is_zero() else a.sqrt(analytic=True),
    np.hypot: lambda a, b: (a * a + b * b).sqrt(analytic=True),
    np.logaddexp: _logaddexp,
    graph.log_cosh: _log_cosh,
    x_log_x: lambda a: a if a.is_zero() else a * _log(a),
    np.sin: acb.sin,
    np.cos: acb.cos,
    np.tan: acb.tan,
    np.sinh: acb.sinh,
    np.cosh: acb.cosh,
    np.tanh: acb.tanh,
    np.arctan: _off_the_axis(acb.atan),
    np.arcsinh: _off_the_axis(acb.asinh),
    np.arcsin: _in_the_strip(acb.asin),
    np.arccos: _in_the_strip(acb.acos),
    np.arccosh: _to_the_right(acb.acosh, 1),
    np.cbrt: lambda a: _by_sign(a, -(-a).root(3), None, a.root(3)),
    np.arctanh: _in_the_strip(acb.atanh),
    special.expit: lambda a: 1 / (1 + (-a).exp()) if a.real.mid() > 0 else (e := a.exp()) / (1 + e),
    special.erf: acb.erf,
    special.erfc: acb.erfc,
    special.ndtr: normal_cdf,
    special.log_ndtr: lambda a: _log(normal_cdf(a)),
    special.gamma: acb.gamma,
    special.gammaln: _to_the_right(acb.lgamma),
    special.psi: acb.digamma,
}
