"""False claims are certified, and true ones are refused whatever the solver says."""

import math
from dataclasses import replace

import autograd.numpy as np
import pytest
from scipy import stats

import twoscale_check as ts
from tests.functions.test_derivatives import opaque
from tests.known import KNOWN
from twoscale_check.certify.claims import certify_claim

FINITE = [name for name, known in KNOWN.items() if known.poincare < math.inf]


def against(constant, claimed):
    return constant.escalate(claimed) if constant.escalate else constant


def assert_sharp(constant, truth, *options, margin=0.01):
    """Certified just below the truth, and refused at it though the numerics are made to lie."""
    constant = against(constant, (1 - margin) * truth)
    certificate = certify_claim(constant, (1 - margin) * truth, *options)
    assert certificate.certified, certificate.note
    lying = replace(constant, value=9 * truth, lower=9 * truth, upper=math.inf)
    assert not certify_claim(lying, truth * (1 + 1e-12), *options).certified


@pytest.mark.parametrize("name", FINITE)
def test_poincare(name):
    assert_sharp(ts.poincare_constant(KNOWN[name].measure()), KNOWN[name].poincare)


@pytest.mark.parametrize(("shift", "scale"), [(1e4, 1.0), (0.0, 1e-4), (-3e5, 1e4)])
def test_poincare_far_away_and_with_a_slim_margin(shift, scale):
    constant = ts.poincare_constant(KNOWN["gamma"].measure(shift, scale))
    assert_sharp(constant, KNOWN["gamma"].poincare * scale**2, margin=1e-6)


@pytest.mark.parametrize("name", ["half normal", "uniform", "latitude"])
def test_log_sobolev(name):
    assert_sharp(ts.log_sobolev_constant(KNOWN[name].measure()), KNOWN[name].log_sobolev)


@pytest.mark.parametrize(
    "phi", [ts.power_phi(1.5), ts.XLOGX, ts.Phi(lambda t: t**2 + t * np.log(t), (0, None))], ids=str
)
def test_phi_sobolev(phi):
    assert_sharp(ts.phi_sobolev_constant(KNOWN["latitude"].measure(), phi), 1 / 4, phi)


def test_a_metric_scales_the_claim():
    constant = ts.poincare_constant(KNOWN["tent"].measure(), metric=4.0)
    assert_sharp(constant, 4 * KNOWN["tent"].poincare, None, 4.0)


def test_a_gaussian_in_several_dimensions():
    gaussian = ts.gaussian([0, 1], [[2.0, 1.0], [1.0, 2.0]])
    assert_sharp(ts.log_sobolev_constant(gaussian), 3.0, margin=1e-9)
    assert_sharp(ts.poincare_constant(gaussian, metric=2.0), 6.0, None, 2.0)


@pytest.mark.parametrize(
    ("potential", "claimed"),
    [
        (lambda x: 2 * np.log1p(x**2 / 3), 1e9),
        (lambda x: 40 * (x**2 - 1) ** 2, 1e15),
        (lambda x: math.inf if abs(x[0]) < 1 else x[0] ** 2, 1e9),
        (lambda x: x[0] ** 2 / 2 if abs(x[0]) < 1 else math.fabs(x[0]) - 0.5, 3.9),
    ],
    ids=["Student", "metastable", "disconnected", "Huber"],
)
def test_large_constants(potential, claimed):
    constant = against(ts.poincare_constant(ts.Measure(potential)), claimed)
    certificate = certify_claim(constant, claimed)
    assert certificate.certified, certificate.note


@pytest.mark.parametrize(
    "witness",
    [lambda x: x[0], lambda x: 1.0 * (x[0] > 0), lambda x: 3.0, lambda x: np.nan, np.exp, None],
)
def test_a_bogus_witness_proves_nothing(witness):
    constant = replace(ts.poincare_constant(KNOWN["normal"].measure()), witness=witness, lower=99.0)
    assert not certify_claim(constant, 3.0).certified


def test_a_potential_that_cannot_be_recorded_says_so():
    constant = ts.poincare_constant(ts.Measure(opaque(lambda x: x @ x)))
    certificate = certify_claim(constant, 0.1)
    assert not certificate.certified
    assert "cannot be followed" in certificate.note


def wavy(x):
    return np.sum(x**2 / 2 + 3 * np.cos(x))


ULA = {"exc": 1.2, "exc_l1": 1.2, "var": 1.2 / 0.2**0.5, "mgf": 1.2 / 0.2**0.5}


@pytest.mark.parametrize("kind", ULA)
@pytest.mark.parametrize(
    "kernel",
    [
        ts.ula(wavy, 0.1),
        ts.ula(wavy, 0.1, dim=3),
        ts.Kernel(lambda x, y: (x - 0.9 * y - 0.3 * np.sin(y)) ** 2 / 0.4),
        ts.Kernel.from_step(lambda y, z: 0.9 * y + 0.3 * np.sin(y) + 0.2**0.5 * z),
    ],
    ids=["ula", "ula in three dimensions", "potential", "step"],
)
def test_criteria(kernel, kind):
    assert_sharp(getattr(ts, f"{kind}_constant")(kernel), ULA[kind])


def test_a_variance_that_moves():
    kernel = ts.gaussian_kernel(lambda y: 0 * y, lambda y: np.exp(2 * y), y_range=(0, 1))
    assert_sharp(ts.exc_constant(kernel), math.e)
    assert_sharp(ts.var_constant(kernel), math.sqrt(2))
    assert_sharp(ts.poincare_constant(kernel), math.e**2)
    assert certify_claim(against(ts.mgf_constant(kernel), 50.0), 50.0).certified
    outside = replace(ts.exc_constant(kernel), at=np.array([2.0]))
    assert "y_range" in certify_claim(outside, math.e * 1.01).note


def test_a_covariance_that_moves_in_the_plane():
    """In turned axes, the means are y/2 and the deviations are exp(y[0]) and 1."""
    turn = np.array([[0.6, -0.8], [0.8, 0.6]])

    def cov(y):
        return np.exp(2 * y[0]) * np.outer(turn[:, 0], turn[:, 0]) + np.outer(*[turn[:, 1]] * 2)

    kernel = ts.gaussian_kernel(lambda y: turn @ y / 2, cov, dim=2, y_range=(0, 1))
    assert_sharp(ts.exc_constant(kernel), math.hypot(0.5, math.e))
    assert_sharp(ts.exc_constant(kernel, metric=3.0), math.hypot(0.5, math.e), None, 3.0)
    assert_sharp(ts.var_constant(kernel), 1.5)
    for constant in (ts.mgf_constant(kernel), ts.exc_l1_constant(kernel)):
        assert certify_claim(against(constant, 50.0), 50.0).certified


def test_curvature_and_the_papers_claim_about_ula():
    kernel = ts.ula(wavy, 0.1)
    assert certify_claim(ts.curvature(kernel), -0.19).certified
    assert not certify_claim(ts.curvature(kernel), -0.2001).certified
    assert_sharp(ts.log_sobolev_constant(kernel), 0.2)


def test_a_kink_at_the_worst_point_is_not_differentiated():
    kernel = ts.gaussian_kernel(lambda y: np.maximum(y, 0) + np.maximum(-y, 0) * -1, 1.0)
    assert_sharp(replace(ts.exc_constant(kernel), at=np.zeros(1)), 1.0)
    general = ts.Kernel(lambda x, y: (x - np.maximum(0, y) - np.minimum(0, y)) ** 2 / 2)
    assert_sharp(replace(ts.var_constant(general), at=np.zeros(1)), 1.0)


def test_scipy_distributions():
    assert certify_claim(
        against(ts.poincare_constant(ts.from_scipy(stats.t(5))), 1e3), 1e3
    ).certified
    assert_sharp(ts.poincare_constant(ts.from_scipy(stats.gamma(4, scale=2))), 25.0)


@pytest.mark.parametrize("kind", ULA)
def test_a_kernel_that_jumps_has_no_finite_constant(kind):
    constant = getattr(ts, f"{kind}_constant")(ts.ula(lambda x: np.sum(np.abs(x)), 0.1))
    assert certify_claim(against(constant, 100.0), 100.0).certified
    smooth = replace(constant, subject=ts.ula(wavy, 0.1))
    assert not certify_claim(smooth, ULA[kind] * (1 + 1e-9)).certified


@pytest.mark.parametrize(
    "kernel",
    [
        ts.Kernel(lambda x, y: x * y, support=(0, None), y_range=(1, 2)),
        ts.Kernel(lambda x, y: (x - y / 2) ** 4),
    ],
    ids=["exponential", "quartic"],
)
def test_a_score_that_is_not_sub_gaussian(kernel):
    certificate = certify_claim(against(ts.mgf_constant(kernel), 10.0), 10.0)
    assert certificate.certified, certificate.note
