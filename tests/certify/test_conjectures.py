"""A conjecture run again in ball arithmetic."""

import math

import autograd.numpy as np
import pytest
from scipy.special import ndtr

import twoscale_check as ts
import twoscale_strategies as tst
from twoscale_check.certify.conjectures import certify_relations

STANDARD, SHIFTED, WIDE = ts.gaussian(0.0, 1.0), ts.gaussian(1.0, 1.0), ts.gaussian(0.0, 4.0)
LAPLACE, EXPONENTIAL = ts.Measure(np.abs), ts.Measure(lambda x: x, support=(0, None))
STUDENT = ts.Measure(lambda x: 3 * np.log1p(x**2 / 5))
PAIR = tst.NormalMixture([1.0, 3.0], [-2.0, 2.0], [1.0, 1.0])
HALVING = ts.gaussian_kernel(lambda y: y / 2 + 1, 0.75)
SQUARING = ts.gaussian_kernel(lambda y: y**2, lambda y: 1 + np.tanh(y) / 2)


def uniform(low, high):
    return ts.Measure(lambda x: 0 * x, support=(low, high))


QUANTITIES = {
    "expect": (lambda: LAPLACE.expect(lambda x: x**4), 24.0),
    "probability": (lambda: STANDARD.expect(lambda x: x[0] > 1), ndtr(-1)),
    "variance": (lambda: PAIR.variance(lambda x: x), 4.0),
    "entropy": (lambda: STANDARD.entropy(np.exp), math.exp(0.5) / 2),
    "entropy with a zero": (lambda: EXPONENTIAL.entropy(lambda x: x), 1 - np.euler_gamma),
    "phi entropy": (lambda: EXPONENTIAL.phi_entropy(ts.Phi(lambda t: t**4), lambda x: x), 23.0),
    "energy": (lambda: STANDARD.energy(np.sin), (1 + math.exp(-2)) / 2),
    "weighted energy": (lambda: STANDARD.energy(np.exp, ts.XLOGX), math.exp(0.5)),
    "tv": (lambda: ts.tv(STANDARD, SHIFTED), 2 * ndtr(0.5) - 1),
    "tv across supports": (lambda: ts.tv(EXPONENTIAL, LAPLACE), 0.5),
    "kl": (lambda: ts.kl(STANDARD, WIDE), math.log(2) - 3 / 8),
    "renyi": (lambda: ts.renyi(SHIFTED, STANDARD, 2.5), 1.25),
    "chi squared": (lambda: ts.f_divergence(SHIFTED, STANDARD, ts.SQUARE), math.e - 1),
    "any divergence": (lambda: ts.f_divergence(SHIFTED, STANDARD, ts.Phi(np.square)), math.e - 1),
    "fisher": (lambda: ts.fisher(STANDARD, WIDE), 9 / 16),
    "w1": (lambda: ts.w1(STANDARD, WIDE), math.sqrt(2 / math.pi)),
    "w1 in general": (lambda: ts.w1(EXPONENTIAL, LAPLACE), 1.0),
    "w2": (lambda: ts.w2(SHIFTED, WIDE), math.sqrt(2)),
    "w2 in general": (lambda: ts.w2(uniform(0, 1), uniform(2, 4)), math.sqrt(19 / 3)),
    "Student's tail": (
        lambda: STUDENT.expect(np.square),
        5 / 3,
    ),
    "a remainder": (lambda: EXPONENTIAL.expect(lambda x: x % 1), 1 - 1 / (math.e - 1)),
    "a blurred law": (lambda: ts.convolve(SHIFTED, LAPLACE).expect(np.square), 4.0),
    "convolution": (lambda: ts.convolve(SHIFTED, WIDE).expect(np.square), 6.0),
    "at": (lambda: ts.ula(lambda x: x @ x, 0.25).at(3.0).expect(np.square), 2.75),
    "at a potential": (lambda: ts.Kernel(lambda x, y: abs(x - y)).at(3.0).expect(np.square), 11.0),
    "iterate": (lambda: HALVING.iterate(STANDARD, 2).expect(np.square), 3.25),
    "stationary": (lambda: HALVING.stationary().expect(np.square), 5.0),
    "mixture": (lambda: SQUARING.mixture(STANDARD).variance(lambda x: x), 3.0),
    "tilted mixture": (lambda: HALVING.mixture(LAPLACE).expect(np.exp), math.exp(1.375) / 0.75),
    "arithmetic": (lambda: np.log1p(abs(ts.exact(-3.0)) ** 1.5) / 2, math.log1p(3**1.5) / 2),
}


def certified(*claims, assuming=list):
    return certify_relations(lambda: ([claim() for claim in claims], assuming()))


@pytest.mark.parametrize("name", QUANTITIES)
def test_each_quantity_is_enclosed_tightly_from_both_sides(name):
    quantity, truth = QUANTITIES[name]
    for claim in (lambda: quantity() <= truth * 0.999, lambda: quantity() >= truth * 1.001):
        certificate = certified(claim)
        assert certificate.certified, certificate.note
    assert not certified(
        lambda: quantity() <= truth * (1 + 1e-5), lambda: quantity() >= truth * (1 - 1e-5)
    ).certified


def test_proposition_a4_below_two():
    def claim(q):
        t = ts.exact(2.0)
        return abs(t - 1) ** q <= t**q - 1 - q * (t - 1)

    assert certified(lambda: claim(1.5)).certified
    assert not certified(lambda: claim(2.0)).certified


def test_rounding_is_not_a_counterexample():
    assert not certified(lambda: ts.equal((ts.exact(1e-17) + 1) - 1, 1e-17)).certified


def test_one_false_claim_among_several_is_enough():
    assert certified(lambda: ts.exact(1) <= 2, lambda: ts.equal(ts.exact(1), 2)).certified


def test_a_numerical_result_is_never_trusted():
    wrong = ts.Estimate(5.0, 1e-12)
    for claim in (lambda: wrong <= ts.exact(1), lambda: STANDARD.expect(np.square) * wrong <= 2):
        certificate = certified(claim)
        assert not certificate.certified
        assert "only numerically" in certificate.note


def test_assumptions_and_branches_must_be_proved():
    def false():
        return ts.exact(2) <= 1

    def tie():
        return STANDARD.expect(np.square) <= 1

    assert certified(false, assuming=lambda: [STANDARD.expect(np.square) <= 1.1]).certified
    assert not certified(false, assuming=lambda: [tie()]).certified
    assert not certified(lambda: false() if tie() else ts.exact(3) <= 1).certified


@pytest.mark.parametrize(
    ("claim", "reason"),
    [
        (lambda: ts.poincare_constant(LAPLACE) <= 1, "no ball-arithmetic form"),
        (lambda: ts.exact(math.sqrt(WIDE.expect(np.square))) <= 1, "drops the error"),
        (lambda: ts.gaussian([0, 0], 1).expect(np.sum) <= -1, "one dimension"),
        (lambda: LAPLACE.expect(np.exp) >= 1e300, "no bound was proved"),
        (lambda: SQUARING.mixture(STANDARD).expect(np.sin) >= 2, "only polynomials"),
        (lambda: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_refusal_says_why(claim, reason):
    certificate = certified(claim)
    assert not certificate.certified
    assert reason in certificate.note


@pytest.mark.parametrize("divergence", [ts.tv, ts.kl, ts.fisher])
def test_equal_measures(divergence):
    assert certified(lambda: divergence(LAPLACE, ts.Measure(abs)) >= 1e-5).certified
