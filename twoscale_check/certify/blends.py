"""The law after one step of a Gaussian kernel from any law on the line.

Under a Gaussian, sums of c x^k exp(λx) have closed-form means. For such test functions only the
integral over the current point remains.
"""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..errors import Inconclusive
from ..functions import graph
from ..functions.graph import Node, apply, lift
from . import spans
from .laws import Law, value_of
from .spans import Span
from .terms import X, exp

_MAX_MONOMIALS, _MAX_POWER = 256, 8
_NO_RATE = lift(0)


class Monomial(NamedTuple):
    """factor · x^degree · exp(rate · x)"""

    factor: Node
    degree: int = 0
    rate: Node = _NO_RATE


class Blend(Law):
    """N(mean, variance), where both are terms in a point drawn from `mixing`."""

    def __init__(self, mean: Node, variance: Node, mixing: Law) -> None:
        self._mean, self._variance, self._mixing = mean, variance, mixing
        self.hints, self.integrator = mixing.hints, mixing.integrator
        self.low, self.high = -np.inf, np.inf

    @property
    def log_density(self) -> Node:
        raise Inconclusive("the density is itself an integral, which is not enclosed")

    potential = log_density

    def expect(self, term: Node, hints: Iterable[float] = ()) -> Span:
        means = [self._gaussian_mean(monomial) for monomial in expanded(term)]
        return self._mixing.expect(sum(means[1:], means[0]))

    def _gaussian_mean(self, monomial: Monomial) -> Node:
        """The exponential shifts the mean, and Stein's identity gives the moments."""
        factor, degree, rate = monomial
        shifted = self._mean + rate * self._variance
        moments = [lift(1), shifted]
        for k in range(1, degree):
            moments.append(shifted * moments[k] + k * self._variance * moments[k - 1])
        return factor * moments[degree] * exp(rate * (self._mean + shifted) / 2)


def expanded(term: Node) -> list[Monomial]:
    sums = {X: [Monomial(lift(1), 1)]}
    varying = {X}
    for node in graph.ancestry([term]):
        if any(arg in varying for arg in node.args):
            varying.add(node)
            sums[node] = _expand(node, [sums[arg] for arg in node.args])
            if len(sums[node]) > _MAX_MONOMIALS:
                raise _refusal()
        sums.setdefault(node, [Monomial(node)])
    return sums[term]


def _expand(node: Node, args: list[list[Monomial]]) -> list[Monomial]:
    op, a = node.op, args[0]
    if op is np.add:
        return a + args[1]
    if op in (np.subtract, np.negative):
        return [*(a if op is np.subtract else ()), *_product(args[-1], [Monomial(lift(-1))])]
    if op in (np.multiply, graph.masked_product):
        return _product(*args)
    if op is np.divide:
        return _product(a, _power(args[1], lift(-1)))
    if op is np.power and len(args[1]) == 1 and args[1][0].factor is node.args[1]:
        return _power(a, node.args[1])
    if op is np.exp and all(m.degree < 2 and m.rate is _NO_RATE for m in a):
        level, rate = (sum((m.factor for m in a if m.degree == k), lift(0)) for k in (0, 1))
        return [Monomial(exp(level), 0, rate)]
    if op in (np.log, spans.x_log_x):
        factor, _, rate = _exponential(a)
        logarithm = [Monomial(apply(np.log, factor)), Monomial(rate, 1)]
        return logarithm if op is np.log else _product(a, logarithm)
    raise _refusal()


def _product(a: list[Monomial], b: list[Monomial]) -> list[Monomial]:
    return [
        Monomial(
            m.factor * n.factor, m.degree + n.degree, m.rate + n.rate if _tilted(m, n) else m.rate
        )
        for m in a
        for n in b
    ]


def _tilted(*monomials: Monomial) -> bool:
    return any(monomial.rate is not _NO_RATE for monomial in monomials)


def _power(a: list[Monomial], exponent: Node) -> list[Monomial]:
    for count in range(1, _MAX_POWER + 1):
        if value_of(exponent).point == count and len(a) ** count <= _MAX_MONOMIALS:
            return reduce(_product, [a] * count)
    base = _exponential(a)
    return [Monomial(base.factor**exponent, 0, base.rate * exponent if _tilted(base) else _NO_RATE)]


def _exponential(a: list[Monomial]) -> Monomial:
    live = [monomial for monomial in a if value_of(monomial.factor) != spans.ZERO]
    if len(live) != 1 or live[0].degree:
        raise _refusal()
    return live[0]


def _refusal() -> Inconclusive:
    return Inconclusive(
        "under a mixture, only polynomials and exponentials of linear functions are enclosed"
    )
