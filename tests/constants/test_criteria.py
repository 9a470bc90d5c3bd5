"""The criteria of kernels on the line, against closed forms and plain quadrature."""

import math

import autograd
import autograd.numpy as np
import numpy
import pytest
from scipy.integrate import quad
from scipy.optimize import minimize_scalar
from scipy.special import hyp1f1, polygamma

import twoscale_check as ts
from tests.constants.kernel_checks import INF, SOLVERS, assert_meets, verdict


def drifting(mean, variance=0.5):
    return lambda x, y: (x - mean(y)) ** 2 / (2 * variance)


def skewed(x, y):
    """Its score is 3 B - 1, where B is Beta(1, 2)."""
    return y - x + 3 * np.logaddexp(0.0, x - y)


def skewed_mgf():
    def ratio(u):
        return -2 * (math.log(hyp1f1(1, 3, 3 * u)) - u) / u**2

    return math.sqrt(-minimize_scalar(ratio, bounds=(0.1, 9), method="bounded").fun)


# name -> (G, constants). Curvature is listed as the speed 1 - κ.
KERNELS = {
    "rippled mean": (
        drifting(lambda y: 0.7 * y + 0.2 * np.sin(y - 2)),
        {"exc": 0.9, "exc_l1": 0.9, "speed": 0.9, "var": 0.9 * 2**0.5, "mgf": 0.9 * 2**0.5},
    ),
    "steepest at infinity": (drifting(lambda y: 0.8 * y - 0.3 * np.tanh(y)), {"exc": 0.8}),
    "narrow far step": (
        drifting(lambda y: y / 2 + 0.02 * np.tanh((y + 61) / 0.04)),
        {"exc": 1.0, "speed": 1.0},
    ),
    "cubic mean": (drifting(lambda y: y - y**3 / 5), {"exc": INF, "var": INF, "speed": INF}),
    "skewed noise": (
        skewed,
        {"exc": 1.0, "exc_l1": 1.0, "speed": 1.0, "var": 0.5**0.5, "mgf": skewed_mgf()},
    ),
    "breathing": (
        lambda x, y: (x / (3 + np.cos(y))) ** 2 / 2,
        {"exc": 1.0, "var": 0.5, "speed": math.sqrt(2 / math.pi), "mgf": INF, "exc_l1": INF},
    ),
    # A move of weight dw = w(1 - w) dy over the distance 2 is fastest at w = 1/2.
    "switching": (
        lambda x, y: -np.logaddexp(y - (x - 1) ** 2 / 2, -((x + 1) ** 2) / 2),
        {"speed": 0.5, "exc_l1": math.erf(0.5**0.5) / 4 * math.sqrt(2 * math.pi * math.e)},
    ),
}


@pytest.mark.parametrize(("shift", "scale"), [(0.0, 1.0), (1e4, 1.0), (0.3, 1e-4), (-50.0, 1e4)])
@pytest.mark.parametrize("name", KERNELS)
def test_closed_forms_wherever_the_kernel_lives(name, shift, scale):
    potential, constants = KERNELS[name]
    kernel = ts.Kernel(lambda x, y: potential((x - shift) / scale, (y - shift) / scale))
    for kind, truth in constants.items():
        unit = scale if kind in ("var", "mgf") else 1.0
        tolerance = 1e-6 if kind in ("exc", "var") else 1e-4
        assert_meets(kernel, kind, truth / unit, tolerance, large=1e3 / unit)


@pytest.mark.parametrize("name", ["rippled mean", "steepest at infinity", "skewed noise"])
def test_exact_claims_survive_and_slightly_smaller_ones_do_not(name):
    potential, constants = KERNELS[name]
    kernel = ts.Kernel(potential)
    for kind, truth in constants.items():
        assert verdict(kernel, kind, truth) == "survived"
        assert verdict(kernel, kind, truth * (1 - 1e-5)) == "falsified"


def test_a_mean_that_is_constant_but_for_one_jump():
    assert ts.var_constant(ts.gaussian_kernel(np.sign, 1.0)).value == INF


def test_growth_towards_both_ends_of_y_range():
    def potential(x, y):
        return np.sum((x - np.log(y / (1 - y))) ** 4)

    assert_meets(ts.Kernel(potential, y_range=(0, 1)), "var", INF, 0)


@pytest.mark.parametrize("least", [0.5, 0.3, 0.15])
def test_a_score_that_diverges_at_a_pole_of_the_density(least):
    """The Fisher information of a gamma law's shape is the trigamma function."""
    gamma = ts.Kernel(lambda x, y: x - (y - 1) * np.log(x), support=(0, INF), y_range=(least, 4))
    found, truth = ts.var_constant(gamma), polygamma(1, least) ** 0.5
    assert found.lower <= truth <= found.upper
    assert verdict(gamma, "var", 0.9 * truth) != "survived"


def test_the_exc_witness_holds_up_under_plain_quadrature():
    step = 0.4
    exc = ts.exc_constant(ts.proximal_backward(lambda x: np.sum((x**2 - 1) ** 2 + x / 2), step))
    slope = autograd.grad(exc.witness)

    def mean(h, y):
        def weight(x):
            return math.exp(-((x**2 - 1) ** 2) - x / 2 - (x - y) ** 2 / (2 * step))

        return quad(lambda x: h(np.array([x])) * weight(x), -4, 4)[0] / quad(weight, -4, 4)[0]

    (y,) = exc.at
    rate = (mean(exc.witness, y + 1e-4) - mean(exc.witness, y - 1e-4)) / 2e-4
    assert abs(rate) / math.sqrt(mean(lambda x: slope(x)[0] ** 2, y)) == pytest.approx(exc.value)


@pytest.mark.parametrize(
    ("kernel", "constants"),
    [
        (
            ts.Kernel(lambda x, y: -x * y, support=(0, 1)),
            {"exc": 120**-0.5, "exc_l1": 1 / 8, "speed": 1 / 12, "mgf": 12**-0.5},
        ),
        (
            ts.Kernel(lambda x, y: x * y, support=(0, None), y_range=(2, 5)),
            {"exc": 2**0.5 / 4, "var": 0.5, "speed": 0.25, "mgf": INF, "poincare": 1.0},
        ),
        (ts.Kernel(lambda x, y: x * y, support=(0, None), y_range=(0, 1)), {"var": INF}),
        (ts.Kernel(lambda x, y: np.log1p((x - y / 3) ** 2)), {"exc_l1": 1 / 3, "poincare": INF}),
        (ts.Kernel(lambda x, y: 3 * np.log1p((x / (2 + np.sin(y))) ** 2)), {"exc": 3**-0.5}),
        (ts.Kernel(lambda x, y: x**4 + 0 * y), {"exc": 0.0, "mgf": 0.0, "speed": 0.0}),
        (ts.proximal_forward(0.25), {"exc": 1.0, "var": 2.0, "log_sobolev": 0.25}),
        (
            ts.gaussian_kernel(lambda y: y / 2, lambda y: (2 + np.sin(y)) ** 2),
            {"exc": 1.25**0.5, "mgf": INF, "exc_l1": INF, "poincare": 9.0},
        ),
        (
            ts.gaussian_kernel(lambda y: y / 2, lambda y: np.sin(y) ** 2 + np.cos(y) ** 2),
            {"mgf": 0.5},
        ),
        (
            ts.Kernel(lambda x, y: (x / (2 + np.sin(y - 1))) ** 2 / 2),
            {"poincare": 9.0, "log_sobolev": 9.0},
        ),
    ],
)
def test_supports_tails_and_varying_spread(kernel, constants):
    for kind, truth in constants.items():
        assert_meets(kernel, kind, truth, 1e-3)


@pytest.mark.parametrize(
    "mean",
    [
        lambda y: y / 2 + 1e-3 * np.sign(y - 3.3),
        lambda y: np.floor(y) / 2,
        lambda y: np.sqrt(np.abs(y - 2)),
        lambda y: 1e-3 * y * np.sin(y),
        lambda y: np.exp(y),
    ],
)
def test_a_mean_that_is_not_lipschitz_breaks_any_claim(mean):
    kernel = ts.gaussian_kernel(mean, 1.0)
    for kind in ("exc", "var", "speed"):
        assert verdict(kernel, kind, 1e4) == "falsified"


@pytest.mark.parametrize(
    "kernel",
    [
        ts.Kernel(lambda x, y: x**4 + x * np.where(y > 7, 0.1, 0.0)),
        ts.gaussian_kernel(lambda y: y / 2, lambda y: 1.0 if y[0] > 2 else 1.1),
    ],
)
def test_a_law_that_jumps_has_a_pair_of_points_as_witness(kernel):
    exc = ts.exc_constant(kernel)
    first, second = exc.witness
    assert exc.value == INF
    assert first < exc.at < second


def test_slow_growth_never_survives():
    kernel = ts.gaussian_kernel(lambda y: 0.01 * y * np.log1p(y**2), 1.0)
    assert ts.exc_constant(kernel).value == INF
    assert [verdict(kernel, "exc", claim) for claim in (2, 1e3)] == ["falsified", "inconclusive"]


def likelihood(w):
    """1 - p loses its digits beyond |w| = 20, and the gradient then moves in steps."""
    p = 1 / (1 + np.exp(-np.array([1.5, -0.7]) * w[0]))
    return w[0] ** 2 / 2 - np.log(p[0]) - np.log(1 - p[0]) - np.log(1 - p[1])


@pytest.mark.parametrize(
    ("kernel", "exc"),
    [
        (ts.ula(lambda x: np.sum(x**2 / 2 - np.log(np.cosh(x)) / 2), 0.1), 0.95),
        (ts.ula(likelihood, 0.1), 0.9),
        (ts.gaussian_kernel(lambda y: (y + 0.25) ** 2 - y**2, 1.0), 0.5),
        (ts.gaussian_kernel(lambda y: np.sign(y) * np.maximum(np.abs(y) - 0.2, 0), 1.0), 1.0),
        (ts.gaussian_kernel(lambda y: y - 0.5 * np.sign(y) * np.abs(y), 1.0), 0.5),
        (ts.gaussian_kernel(lambda y: y / 2 + 0.01 * np.tanh((y - 1234.5) / 0.01), 1.0), 1.5),
        (ts.gaussian_kernel(lambda y: numpy.interp(y, [0, 1, 3], [0, 0.5, 2]), 1.0), 0.75),
    ],
)
def test_overflow_rounding_and_kinks_are_not_growth(kernel, exc):
    assert_meets(kernel, "exc", exc, 1e-6)


def test_a_narrow_bump_that_leaves_no_step_is_found_from_the_formula():
    def mean(y):
        return y / 2 + 1e-3 * np.exp(-(((y - 537) / 1e-3) ** 2) / 2)

    for kernel in (ts.gaussian_kernel(mean, 1.0), ts.Kernel(lambda x, y: (x - mean(y)) ** 4)):
        assert_meets(kernel, "exc", 0.5 + math.exp(-0.5), 1e-5)


def test_a_potential_that_is_gaussian_only_near_home_is_not_taken_for_one():
    def potential(x, y):
        return x**2 / 2 - np.where(np.abs(y - 20) < 5, np.log(np.cosh(3 * x)), 0.0)

    assert ts.poincare_constant(ts.Kernel(potential)).lower > 10


def test_y_range_limits_the_search_and_is_reported():
    exc = ts.exc_constant(ts.ula(lambda x: np.sum(x**4 / 4), 0.1, y_range=(-1, 4)))
    assert exc.value == pytest.approx(3.8)
    assert exc.at == pytest.approx([4])
    assert "[-1, 4]" in exc.searched


def test_a_metric_rescales_var_but_not_exc():
    kernel = ts.Kernel(skewed)
    assert_meets(kernel, "exc", 1.0, 1e-6, metric=4.0)
    assert_meets(kernel, "speed", 1.0, 1e-4, metric=4.0)
    assert_meets(kernel, "var", 0.5**0.5 / 2, 1e-6, metric=4.0)


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (ts.Kernel(lambda x, y: np.where(np.abs(x - y) < 1, 0.0, INF)), "support .* moves"),
        (ts.Kernel(lambda x, y: x - y - 2 * np.log(x - y)), "support .* moves"),
        (ts.Kernel(lambda x, y: -((x - y) ** 2)), "log density"),
        (ts.gaussian_kernel(lambda y: y, lambda y: 50 - y), "positive definite.*y_range"),
        (ts.gaussian_kernel(lambda y: np.sqrt(100 - y), 1.0), "not finite.*y_range"),
    ],
)
def test_faulty_definitions_name_their_cause(kernel, message):
    with pytest.raises(ts.DefinitionError, match=message):
        ts.exc_constant(kernel)


@pytest.mark.parametrize("kind", ["exc", "exc_l1", "var", "mgf", "speed"])
def test_bad_arguments(kind):
    with pytest.raises(TypeError, match="expected a kernel"):
        SOLVERS[kind](ts.gaussian(0, 1))
    with pytest.raises(ValueError, match="metric"):
        SOLVERS[kind](ts.proximal_forward(1.0), metric=-1.0)
