import math

import autograd
import autograd.numpy as np
import pytest
from scipy import stats
from scipy.integrate import quad, solve_ivp
from scipy.optimize import brentq

import twoscale_check as ts
from tests.known import KNOWN
from twoscale_check.evaluation import independently

PLACES = [(0.0, 1.0), (1e4, 1.0), (-0.3, 1e-4), (77.0, 1e4)]


def confirmed(constant):
    with independently():
        left, right, _ = constant.confirm()
    return (left / right).lower


def assert_meets(constant, truth, tolerance):
    assert constant.doubt is None
    assert constant.value == pytest.approx(truth, rel=tolerance)
    assert constant.lower <= truth * (1 + 1e-12) <= constant.upper * (1 + 2e-12)
    floor = truth * (1 - 3 * tolerance) if truth < math.inf else 0.0
    assert min(constant.lower, confirmed(constant)) > floor


@pytest.mark.parametrize(("shift", "scale"), PLACES)
@pytest.mark.parametrize("name", KNOWN)
def test_poincare_closed_forms(name, shift, scale):
    case = KNOWN[name]
    constant = ts.poincare_constant(case.measure(shift, scale))
    assert_meets(constant, case.poincare * scale**2, 1e-9 if case.attained else 1e-3)


@pytest.mark.parametrize(("shift", "scale"), PLACES[1:3])
@pytest.mark.parametrize("name", [name for name in KNOWN if KNOWN[name].log_sobolev])
def test_log_sobolev_closed_forms(name, shift, scale):
    case = KNOWN[name]
    constant = ts.log_sobolev_constant(case.measure(shift, scale))
    assert_meets(constant, case.log_sobolev * scale**2, 1e-3)


def by_shooting(potential, low, high, near):
    """The c for which f' = flux / p, flux' = -f p / c has no flux at either end."""

    def final_flux(c):
        def rates(t, state):
            p = math.exp(-potential(t))
            return state[1] / p, -state[0] * p / c

        ends = [
            solve_ivp(rates, (end, 0.1), (1.0, 0.0), "DOP853", rtol=1e-12, atol=1e-40).y[:, -1]
            for end in (low, high)
        ]
        return ends[0][0] * ends[1][1] - ends[0][1] * ends[1][0]

    return brentq(final_flux, 0.99 * near, 1.01 * near, rtol=1e-13)


@pytest.mark.parametrize(
    ("potential", "low", "high"),
    [
        (lambda t: 3 * (t * t - 1) ** 2 - 0.7 * t, -2.2, 2.2),
        (lambda t: 18 * (t * t - 1) ** 2, -1.6, 1.6),
        (lambda t: t * t / 2 + 2 * np.abs(t + 0.4142), -8, 8),
        (lambda t: t * t / 2 + np.cos(7 * t), -9, 9),
    ],
)
def test_poincare_agrees_with_shooting(potential, low, high):
    constant = ts.poincare_constant(ts.Measure(lambda x: potential(x[0])))
    assert constant.value == pytest.approx(by_shooting(potential, low, high, constant.value), 1e-8)


@pytest.mark.parametrize(("distance", "log_weight"), [(25, -3), (74, 0), (60, -900)])
def test_a_far_well_has_the_two_point_constant(distance, log_weight):
    """With a high barrier, c is the product of the two masses times the integral of 1/p."""

    def potential(t):
        return -np.logaddexp(-t * t / 2, log_weight - (t - distance) ** 2 / 2)

    top = distance / 2 - log_weight / distance
    resistance = quad(lambda t: math.exp(potential(t) - potential(top)), top - 5, top + 5)[0]
    log_mass = log_weight - math.log1p(math.exp(log_weight)) + math.log(2 * math.pi) / 2
    constant = ts.poincare_constant(ts.Measure(lambda x: potential(x[0])))
    assert math.log(constant.lower) == pytest.approx(
        log_mass + potential(top) + math.log(resistance), abs=1e-6
    )


@pytest.mark.parametrize(
    "potential",
    [
        lambda x: np.where(np.abs(x) > 1, x**2, np.inf),
        lambda x: x**2 - 2 * np.log(np.abs(x)),
        lambda x: np.abs(x) ** 0.5,
    ],
    ids=["gap", "zero", "stretched tail"],
)
def test_no_poincare_inequality(potential):
    constant = ts.poincare_constant(ts.Measure(potential))
    assert constant.value == math.inf
    assert constant.lower > 1e6


@pytest.mark.parametrize("claimed", [10.0, 1e6, 1e100])
def test_a_heavy_tail_beats_any_claim(claimed):
    constant = ts.poincare_constant(KNOWN["student"].measure()).escalate(claimed)
    assert claimed < confirmed(constant) < 1e3 * claimed


def test_the_witness_has_its_ratio_under_scipy_quadrature():
    def potential(t):
        return 2 * (t * t - 1) ** 2 + t

    def mean(f):
        return quad(lambda t: f(np.array([t])) * math.exp(-potential(t)), -3, 3)[0]

    constant = ts.log_sobolev_constant(ts.Measure(lambda x: potential(x[0])))
    f, slope = constant.witness, autograd.grad(constant.witness)
    size = mean(lambda x: f(x) ** 2) / mean(lambda x: 1.0)
    entropy = mean(lambda x: f(x) ** 2 * math.log(f(x) ** 2 / size))
    assert entropy / (2 * mean(lambda x: slope(x)[0] ** 2)) == pytest.approx(constant.lower, 1e-6)
    assert constant.lower > 1.2 * ts.poincare_constant(constant.subject).upper


@pytest.mark.parametrize("p", [1.0, 1.5, 1.9])
def test_powers_on_an_exponential_tail(p):
    constant = ts.phi_sobolev_constant(KNOWN["exponential"].measure(), ts.power_phi(p))
    assert_meets(constant, 4 / (2 - p), 1e-3)


USERS_PHIS = {
    "power": ts.Phi(lambda t: t**1.5, (0, math.inf)),
    "shifted": ts.Phi(lambda t: (1 + t) * np.log(1 + t), (-1, math.inf)),
    "binary": ts.Phi(lambda t: t * np.log(t) + (1 - t) * np.log(1 - t), (0, 1)),
    "sum": ts.Phi(lambda t: t * np.log(t) + t * t, (0, math.inf)),
}


@pytest.mark.parametrize("name", USERS_PHIS)
def test_any_admissible_phi_lies_between_equal_constants(name):
    assert_meets(ts.phi_sobolev_constant(ts.gaussian(1, 3), USERS_PHIS[name]), 3.0, 1e-3)
    for case in (KNOWN["normal"], KNOWN["uniform"]):
        assert_meets(ts.phi_sobolev_constant(case.measure(), USERS_PHIS[name]), case.poincare, 1e-3)


@pytest.mark.parametrize("name", ["shifted", "binary", "sum"])
def test_phi_that_rescales_to_entropy_has_the_log_sobolev_constant(name):
    measure = ts.Measure(lambda x: 2 * (x**2 - 1) ** 2 + x)
    expected = ts.log_sobolev_constant(measure).value
    assert ts.phi_sobolev_constant(measure, USERS_PHIS[name]).lower == pytest.approx(expected, 1e-3)


def test_inadmissible_phi_is_refused():
    with pytest.raises(ValueError, match="not admissible"):
        ts.phi_sobolev_constant(ts.gaussian(0, 1), ts.Phi(lambda t: t**4, (0, math.inf)))


def test_a_metric_scales_squared_lengths():
    assert_meets(ts.poincare_constant(KNOWN["normal"].measure(), metric=5), 15.0, 1e-9)
    gaussian = ts.gaussian([0, 0], [1.0, 4.0])
    assert_meets(ts.log_sobolev_constant(gaussian, metric=[9.0, 1.0]), 9.0, 1e-9)


def test_witnesses_on_a_staircase_can_be_confirmed():
    """On the stair at depth n², a quarter of a sine wave has a log-Sobolev ratio near 2n²/π²."""
    stairs = ts.Measure(lambda x: np.floor(np.abs(x[0])) ** 2)
    poincare = ts.poincare_constant(stairs)
    left, right, _ = poincare.confirm()
    assert left.value / right.value == pytest.approx(poincare.value, rel=1e-5)
    assert left.lower / right.upper > (1 - 1e-4) * poincare.value
    assert ts.log_sobolev_constant(stairs).lower > 2 * 4**2 / math.pi**2


@pytest.mark.parametrize("side", [1, -1])
def test_a_ledge_far_below_the_range_of_floats_is_found(side):
    """Between steep walls, a flat stretch of length L has about the constant (2L/π)²."""
    ledge = ts.Measure(lambda x: x**2 / 2 - np.clip(side * x, 200, 205) ** 2 / 2)
    constant = ts.poincare_constant(ledge)
    assert constant.lower == pytest.approx((10 / math.pi) ** 2, rel=0.01)
    assert constant.upper == math.inf
    assert "ledge" in constant.doubt


def test_the_gaussian_isoperimetric_phi_is_tight_for_a_gaussian():
    phi = ts.Phi(lambda t: -stats.norm.pdf(stats.norm.ppf(t)), (0, 1))
    constant = ts.phi_sobolev_constant(ts.Measure(lambda x: x**2 / 6), phi)
    assert 3 * (1 - 1e-4) < constant.lower <= 3


def test_a_power_near_t_log_t_has_a_witness_deep_in_an_exponential_tail():
    """Tilts of the Laplace law have ratios that tend to 4 / (2 - p)."""
    constant = ts.phi_sobolev_constant(ts.Measure(np.abs), ts.power_phi(1.999))
    assert 4000 * (1 - 1e-3) < constant.lower <= 4000


def test_a_pole_that_holds_much_of_the_mass():
    """Gamma(k) has the constant 4 for k <= 1."""
    gamma = ts.Measure(lambda x: x + 0.9 * np.log(x), support=(0, None))
    assert ts.poincare_constant(gamma).value == pytest.approx(4.0)
