"""Each arithmetic encloses what NumPy computes, and integrals enclose their closed forms."""

import math
from operator import attrgetter

import numpy as np
import pytest
from flint import acb, arb, ctx
from scipy import special

from twoscale_check.certify import discs, integrals, spans
from twoscale_check.certify.integrals import Integrator
from twoscale_check.certify.spans import Span
from twoscale_check.certify.tails import Growth, Tail
from twoscale_check.certify.terms import Program, term_of
from twoscale_check.errors import Inconclusive
from twoscale_check.functions import graph
from twoscale_check.functions.user import as_function

INF = math.inf
NAME = attrgetter("__name__")
"""Sets of functions have another order in each process, and xdist needs one order."""
ENDS = [-INF, -40.0, -2.0, -1.0, -0.3, 0.0, 0.2, 1.0, 2.0, 3.0, 7.5, INF]
FLAGS = (0.0, 1.0)


@pytest.fixture(autouse=True)
def precise():
    with ctx.workprec(128), np.errstate(all="ignore"):
        yield


def arity(op):
    return 2 if op is graph.masked_product else getattr(op, "nin", 1)


def holds(span, value):
    if not math.isfinite(value):
        return span.partial or not span.is_finite
    slack = 1e-12 * abs(value) + 1e-300
    return span.low <= value + slack and span.high >= value - slack


def term(code):
    return term_of(as_function(lambda x: code(x[0]), 1), "function", np.array([0.5]))


@pytest.mark.parametrize("op", sorted(spans._RULES, key=NAME), ids=NAME)
def test_spans_enclose_every_value(op):
    rng = np.random.default_rng(0)
    for _ in range(150):
        ends = np.sort(rng.choice(FLAGS if op in graph.LOGICAL else ENDS, (arity(op), 2)))
        if np.isinf(ends).all(axis=1).any():
            continue
        span = spans.apply(op, *(Span(arb(low), arb(high)) for low, high in ends))
        finite = ends.clip(-50, 50)
        inside = rng.uniform(*finite.T)
        for point in (*finite.T, *([] if op in graph.LOGICAL else [inside])):
            value = float(op(*point))
            assert holds(span, value) or not math.isfinite(value), (ends, point)


@pytest.mark.parametrize("op", sorted(discs._RULES.keys() - {np.where}, key=NAME), ids=NAME)
def test_discs_agree_on_the_real_axis(op):
    rng, seen = np.random.default_rng(0), 0
    for _ in range(40):
        point = rng.choice(FLAGS, 2) if op in graph.LOGICAL else rng.uniform(-3, 3, 2)
        ball = discs.rule_for(op)(*map(acb, point[: arity(op)]))
        if ball is not None and ball.is_finite():
            seen += 1
            assert ball.imag.contains(0)
            assert holds(Span.of(ball.real), float(op(*point[: arity(op)])))
    assert seen


@pytest.mark.parametrize("code", [abs, np.sqrt, np.log, np.sign, np.floor, lambda x: max(x, 0)])
def test_no_disc_is_called_smooth_across_a_kink(code):
    program = Program(term(code))
    assert program.on_disc(acb(arb(0.01, 0.1), arb(0, 0.1))) == [None]
    assert program.on_disc(acb(arb(0.5, 0.1), arb(0, 0.1))) != [None]


def test_a_comparison_with_nan_is_not_decided():
    (span,) = Program(term(lambda x: np.sqrt(x) < 2)).on_span(Span(arb(-1), arb(1)))
    assert span == spans.UNIT


def random_code(rng, depth):
    if not depth:
        number = rng.choice([-2.0, -0.5, 0.0, 1.0, 3.0])
        return (lambda x: x) if rng.random() < 0.6 else (lambda x: number + 0 * x)
    a, b = random_code(rng, depth - 1), random_code(rng, rng.integers(depth))
    unary = [np.exp, np.abs, np.tanh, np.sin, np.negative, np.square, np.arcsinh, np.sqrt, np.log]
    unary += [np.cosh, np.sinh, np.log1p, np.expm1, np.sign, special.expit, lambda u: u**-1.5]
    unary += [np.floor, np.ceil]
    binary = [np.add, np.subtract, np.multiply, np.divide, np.maximum, np.minimum, np.logaddexp]
    binary += [np.hypot, lambda u, v: np.where(u > v, u * v, u), lambda u, v: np.exp(-u * u) + v]
    binary += [lambda u, v: np.exp(np.log1p(u * u) / -3 + 1.5 * np.log(abs(v)))]
    op = (unary + binary)[index := rng.integers(len(unary + binary))]
    return lambda x: op(a(x)) if index < len(unary) else op(a(x), b(x))


def at(growth, t):
    power = Span.of(t) ** (arb(growth.degree.numerator) / growth.degree.denominator)
    scale = spans.apply(np.exp, at(growth.exponent, t)) if growth.exponent else 1
    return growth.factor * power * scale


def test_tails_enclose_random_formulas():
    rng, informative = np.random.default_rng(3), 0
    for _ in range(600):
        program, sign = Program(term(random_code(rng, 4))), int(rng.choice([-1, 1]))
        (growth,) = program.on_tail(Tail(8.0), sign)
        informative += growth.factor.is_finite
        for t in (8.0, 9.3, 40.0, 1e4):
            (truth,), bound = program.on_span(Span.of(sign * t)), at(growth, t)
            assert truth.partial or (bound.low <= truth.high and truth.low <= bound.high)
    assert informative > 400


def test_the_area_under_a_tail():
    area = Tail(2.0).integral(Growth(spans.ONE, 1, Growth(-spans.ONE, 2)))
    assert float(area.high) == pytest.approx(math.exp(-4) / 2)


INTEGRALS = {
    "Gaussian": (lambda x: np.exp(-x * x), -INF, INF, math.sqrt(math.pi)),
    "far narrow peak": (
        lambda x: np.exp(-(((x - 3000) / 0.01) ** 2)),
        -INF,
        INF,
        0.01 * math.pi**0.5,
    ),
    "kink": (lambda x: np.exp(-abs(x - 0.3)), -INF, INF, 2.0),
    "jump": (lambda x: np.exp(-x) if x > 0.7 else 0.0, -INF, INF, math.exp(-0.7)),
    "double exponential": (lambda x: np.exp(-x - np.exp(-x)), -INF, INF, 1.0),
    "power tail": (lambda x: (1 + x * x) ** -2, -INF, INF, math.pi / 2),
    "power tail from a logarithm": (lambda x: np.exp(-np.log(1 + x * x)), -INF, INF, math.pi),
    "steps": (lambda x: np.trunc(x) + x // 2 + np.heaviside(x - 1, 0.5), -1.5, 3.0, 4.0),
    "root": (np.sqrt, 0.0, 4.0, 16 / 3),
    "infinite potential": (lambda x: np.exp(-(x if 0 < x < 1 else INF)), -INF, INF, 1 - 1 / math.e),
}


@pytest.mark.parametrize("name", INTEGRALS)
def test_integrals_enclose_their_closed_forms(name):
    code, low, high, truth = INTEGRALS[name]
    span = Integrator().over(term(code), low, high, [-1.0, 0.5, 2.0])
    assert holds(span, truth)
    assert span.high - span.low < 1e-3 * truth


@pytest.mark.parametrize(
    "code", [lambda x: 1 / (1 + abs(x)), lambda x: np.exp(-x * x + 1e-30 * x**4), lambda x: x**-2]
)
def test_a_divergent_integral_has_no_upper_bound(code):
    assert Integrator().over(term(code), -INF, INF, [-1.0, 1.0]).high == spans.INF


@pytest.mark.parametrize(("left", "right"), [(2 / 3, 1 / 3), (1 + 1e-9, 1.0), (INF, -1 / 3)])
def test_the_bounds_in_a_certificate_are_rounded_outward(left, right):
    words = integrals.require_above(Span(arb(left), spans.INF), Span.of(right)).split()
    assert left >= float(words[5]) > float(words[-1]) >= right


def test_the_work_is_limited(monkeypatch):
    monkeypatch.setitem(integrals.MAX_WORK, "default", 10_000)
    with pytest.raises(Inconclusive, match="limit"):
        Integrator().over(term(lambda x: np.sin(1e7 * x)), 0.0, 1.0, [])
