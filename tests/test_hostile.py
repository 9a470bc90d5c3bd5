"""Potentials and kernels written to fool the tool.

Each must get the right answer, `inconclusive` or a clear error: a claim 1% above the truth is never
falsified, and one 1% below never survives.
"""

import itertools
import math
import random

import autograd.numpy as np
import numpy as onp
import pytest
from scipy import integrate, special

import twoscale_check as ts
from twoscale_check.claims import parse_claims
from twoscale_check.search.claims import check_claim
from twoscale_check.settings import Settings, using

INF = math.inf


def brute_force(potential, low=-9.0, high=9.0):
    """The Poincaré constant by power iteration on 400,000 equal cells of a chosen interval."""
    x, step = onp.linspace(low, high, 400_001, retstep=True)
    v = potential(x + step / 2)
    p = onp.exp(v.min() - v)
    p /= p.sum()
    slope, left = p**-0.25, p.cumsum() < 0.5
    for _ in range(30):
        f = onp.where(left, -(slope * left)[::-1].cumsum()[::-1], (slope * ~left).cumsum()) * step
        f -= p @ f
        ratio = (p @ f**2) / (p @ slope**2)
        slope = onp.where(left, -(f * p).cumsum(), (f * p)[::-1].cumsum()[::-1]) / p
        slope /= onp.abs(slope).max()
    return ratio


def bump(t, centre, width):
    return np.exp(-(((t - centre) / width) ** 2))


def wells(t, centre, width, log_weight=0.0):
    return -np.logaddexp(-t * t / 2, log_weight - ((t - centre) / width) ** 2 / 2)


# The potential of one number, and the interval on which brute force gives the truth.
SHAPES = {
    "narrow well": (lambda t: t * t / 2 - 7 * bump(t, 1.337, 0.004), ()),
    "narrow wall": (lambda t: t * t / 2 + 12 * bump(t, 0.271, 0.003), ()),
    "wall in the tail": (lambda t: t * t / 2 + 9 * bump(t, 5.43, 0.02), (-9, 10)),
    "hidden mode": (lambda t: wells(t, 23.7, 1, -40), (-9, 33)),
    "hidden narrow mode": (lambda t: wells(t, 11.3, 0.02), (-9, 11.5)),
    "faint mode": (lambda t: wells(t, -19, 1, -110), (-28, 9)),
    "three modes": (lambda t: -np.logaddexp(-wells(t, 7, 0.3), -3 - (t + 9) ** 2), (-15, 10)),
    "plateau in the tail": (
        lambda t: np.where(t < 9, t * t, 81 + np.maximum(t - 14, 0) * 9),
        (-7, 19),
    ),
    "jump": (lambda t: t * t / 2 + 3.0 * (t > 0.4321), ()),
    "cliff": (lambda t: t * t / 2 + 22.0 * (np.abs(t - 1) < 0.3), ()),
    "staircase": (lambda t: np.floor(3 * t) ** 2 / 10, ()),
    "sawtooth": (lambda t: t * t / 2 + 2 * (t * 1.7 - np.floor(t * 1.7)), ()),
    "fast ripple": (lambda t: t * t / 2 + np.sin(200 * t), ()),
    "chirp": (lambda t: t * t / 2 + np.cos(3 * t * t), ()),
    "cusp": (lambda t: t * t / 2 + 3 * np.sqrt(np.abs(t - 0.77)), ()),
    "many kinks": (lambda t: t * t / 2 + 3 * np.abs(np.sin(4 * t)), ()),
    "hard wall": (lambda t: t**60, (-1.07, 1.07)),
    "removable NaN": (lambda t: t * t / 2 + 3 * np.sin(t) / t, ()),
    "NaN in the unused branch": (lambda t: t * t + np.where(t > 0, np.abs(t) ** 1.5, 0), ()),
    "double exponential": (lambda t: np.exp(np.exp(t)) + t * t, (-7, 1.6)),
    "tabulated": (lambda t: onp.interp(t, [-1, 0, 2], [0, 3, 0]) + t * t / 2, ()),
}

BUFFER = onp.zeros(1)


def through_a_buffer(x):
    BUFFER[:] = x
    return BUFFER**2 / 2


def by_quadrature(x):
    return integrate.quad(lambda t: t, 0, x[0])[0]


def spoils_its_argument(x):
    x *= 2
    return x @ x / 8


def raises_far_out(x):
    return math.log(math.exp(x[0] ** 2 / 2))


def counting(x, calls=itertools.count()):  # noqa: B008
    return x @ x / 2 * (1 + next(calls) % 2)


def gaussian_about(mean):
    return ts.Kernel(lambda x, y: (x[0] - mean(y[0])) ** 2 / 2)


def measure(potential, **options):
    return lambda: ts.Measure(potential, **options)


# What is built, the kind of constant, and its exact value.
EXACT = {
    "single precision": (measure(lambda x: onp.float32(x[0]) ** 2 / 2), "poincare", 1),
    "rounded output": (measure(lambda x: round(x[0] ** 2 / 2, 6)), "poincare", 1),
    "huge constant": (measure(lambda x: x**2 / 2 + 1e11), "poincare", 1),
    "cancellation": (measure(lambda x: (x**2 - 2e5 * x + 1e10) / 2), "poincare", 1),
    "buffer": (measure(through_a_buffer), "log_sobolev", 1),
    "inner quadrature": (measure(by_quadrature), "poincare", 1),
    "changed argument": (measure(spoils_its_argument), "poincare", 1),
    "exception far out": (measure(raises_far_out), "log_sobolev", 1),
    "early overflow": (measure(lambda x: np.log(np.cosh(300 * x)) / 300), "poincare", 4),
    "underflow": (measure(lambda x: -np.log(special.expit(x) * special.expit(-x))), "poincare", 4),
    "tiny scale": (measure(lambda x: (x / 1e-9) ** 2 / 2), "poincare", 1e-18),
    "vast scale": (measure(lambda x: (x / 1e11) ** 2 / 2), "poincare", 1e22),
    "far centre": (measure(lambda x: (x - 3.21e9) ** 2 / 2), "poincare", 1),
    "far box": (measure(lambda x: 0 if 777 < x[0] < 778 else INF), "poincare", math.pi**-2),
    "late heavy tail": (
        measure(lambda x: np.minimum(x**2 / 2, 500 + 3 * np.log1p(x**2))),
        "poincare",
        INF,
    ),
    "late linear tail": (
        measure(lambda x: np.where(np.abs(x) < 300, x**2 / 2, 300 * np.abs(x) - 45e3)),
        "log_sobolev",
        INF,
    ),
    "split support": (measure(lambda x: x @ x if abs(x[0]) > 0.01 else INF), "poincare", INF),
    "growing barriers": (measure(lambda x: x**2 * (2 + np.sin(x))), "poincare", INF),
    "barely heavy": (measure(lambda x: np.abs(x) ** 0.98), "poincare", INF),
    "mean with a spike": (
        lambda: gaussian_about(lambda y: 0.5 * y + 0.01 * np.tanh((y - 2.345) / 0.01)),
        "exc",
        1.5,
    ),
    "mean with a jump": (lambda: gaussian_about(lambda y: 0.5 * y + 0.01 * (y > 1.1)), "exc", INF),
    "mean with a cusp": (lambda: gaussian_about(lambda y: np.cbrt(y - 0.3)), "exc", INF),
    "mean that grows late": (
        lambda: gaussian_about(lambda y: 0.5 * y + 1e-12 * y**3),
        "exc",
        INF,
    ),
    "mean that overflows": (lambda: gaussian_about(lambda y: math.log(math.cosh(y))), "exc", 1),
    "mean with a fast ripple": (lambda: gaussian_about(lambda y: np.sin(500 * y) / 250), "var", 2),
    "mean that is clipped": (lambda: gaussian_about(lambda y: max(min(3 * y, 0.1), 0)), "exc", 3),
    "mean with a hidden gradient": (
        lambda: gaussian_about(lambda y: 0.2 * y + 0.5 * float(np.sin(y))),
        "exc",
        0.7,
    ),
    "noise with a kink": (lambda: ts.Kernel(lambda x, y: np.abs(x - y / 2)), "var", 0.5),
    "noise with a heavy tail": (
        lambda: ts.Kernel(lambda x, y: np.log1p((x - y) ** 2)),
        "var",
        math.sqrt(0.5),
    ),
    "variance that grows slowly": (
        lambda: ts.Kernel(lambda x, y: x**2 / (2 + np.log1p(y**2))),
        "poincare",
        INF,
    ),
    "normaliser that overflows": (
        lambda: ts.Kernel(lambda x, y: x**2 / 2 - x * y + y**4),
        "mgf",
        1,
    ),
}

FAULTY = {
    "random": (measure(lambda x: x @ x + random.random()), "same point"),
    "state": (measure(counting), "same point"),
    "complex": (measure(lambda x: (x[0] + 0j) ** 1.5), "complex"),
    "nothing": (measure(lambda x: None), "None"),
    "hole": (measure(lambda x: x**2 + np.sqrt(np.abs(x - 1) - 0.1)), "has mass"),
    "late fall": (measure(lambda x: x**2 - 1e-9 * x**4), "normalised"),
    "moving support": (
        lambda: ts.Kernel(lambda x, y: (x[0] - y[0]) if x[0] > y[0] else INF),
        "support",
    ),
}


def result(subject, kind, claimed):
    with using(Settings(certify=False)):
        return check_claim(parse_claims(subject, {kind: claimed})[0])


def assert_not_fooled(make, kind, truth):
    if truth < INF:
        assert result(make(), kind, 1.01 * truth).verdict in ("survived", "inconclusive")
    too_small = result(make(), kind, 0.99 * truth if truth < INF else 1e3)
    assert too_small.verdict in ("falsified", "inconclusive"), too_small
    return too_small.verdict


@pytest.mark.parametrize("name", SHAPES)
def test_awkward_shapes(name):
    potential, interval = SHAPES[name]
    truth = brute_force(potential, *interval)
    assert assert_not_fooled(measure(lambda x: potential(x[0])), "poincare", truth) == "falsified"


@pytest.mark.parametrize("name", EXACT)
def test_awkward_code(name):
    assert_not_fooled(*EXACT[name])


def test_a_late_wide_tail_is_worst_where_it_begins():
    """Far out the ratio tends to 9. Here f = t exp(3t), at the distance t beyond the crossing."""
    wide = ts.Measure(lambda x: np.minimum(x**2 / 2, 2000 + x**2 / 18))
    rate = 4500**0.5 / 9 - 6

    def mean(h):  # In units of exp(-2250), by which the entropy's logarithm is at least 2240.
        return integrate.quad(lambda t: h(t) * math.exp(-rate * t - t * t / 18), 0, 60)[0]

    forced = 2240 * mean(lambda t: t * t) / (2 * mean(lambda t: (1 + 3 * t) ** 2))
    assert result(wide, "log_sobolev", forced).verdict == "falsified"


@pytest.mark.parametrize("name", FAULTY)
def test_faulty_definitions(name):
    make, message = FAULTY[name]
    subject = make()
    outcome = result(subject, "exc" if subject.is_kernel else "poincare", 1.0)
    assert outcome.verdict == "error"
    assert message in outcome.reason
