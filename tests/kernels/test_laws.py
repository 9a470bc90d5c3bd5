import math

import autograd.numpy as np
import pytest
from scipy.integrate import quad

import twoscale_check as ts
from tests.laws import STANDARD, assert_matches, first, laplace, normal, soft_well, uniform
from twoscale_check.evaluation import independently
from twoscale_check.kernels.composed import ComposedKernel


def gaussian_mean(g):
    """E g(Z) by SciPy."""
    parts = quad(
        lambda z: g(z) * math.exp(-z * z / 2), -14, 16, points=[0, 4], epsabs=0, epsrel=1e-13
    )
    return parts[0] / math.sqrt(2 * math.pi)


def spread(y):
    return 0.75 + np.tanh(y - 4) / 4


def logistic_step(rate):
    """x = rate y + logistic noise of variance π²/3, with a normaliser that depends on y."""
    return ts.Kernel(lambda x, y: 2 * np.logaddexp(0, x[0] - rate * y[0]) - x[0] + np.sin(y[0]))


@pytest.mark.parametrize(
    "kernel",
    [
        ts.gaussian_kernel(lambda y: y / 2, 1.0),
        ts.ula(lambda x: np.sum(x**2) / 2, 0.5),
        ts.Kernel(lambda x, y: (x[0] - y[0] / 2) ** 2 / 2 + y[0] ** 2),
        ts.Kernel.from_step(lambda y, z: y / 2 - z),
    ],
)
def test_linear_gaussian_kernels_give_closed_forms(kernel):
    start = ts.gaussian(4, 2)
    assert kernel.joint(start).cov.tolist() == [[1.5, 1.0], [1.0, 2.0]]
    assert kernel.iterate(start, 2).mean.item() == 1
    assert kernel.iterate(start, 10**6).cov.item() == pytest.approx(4 / 3)
    assert kernel.stationary().cov.item() == pytest.approx(4 / 3)


def test_a_remote_bump_is_not_mistaken_for_a_line():
    kernel = ts.gaussian_kernel(lambda y: y / 2 + np.exp(-((y - 50) ** 2)), 1.0)
    assert_matches(kernel.mixture(ts.gaussian(50, 0.5)).expect(first), 25 + math.sqrt(0.5))


@pytest.mark.parametrize("law", ["mixture", "joint"])
def test_a_tilt_whose_mass_is_far_in_the_mixing_tail(law):
    law = getattr(ts.gaussian_kernel(lambda y: 0 * y, lambda y: spread(y) ** 2), law)(STANDARD)
    mean = gaussian_mean(lambda y: math.exp(32 * spread(y) ** 2))
    moment = gaussian_mean(lambda y: 64 * spread(y) ** 2 * math.exp(32 * spread(y) ** 2))
    entropy = law.entropy(lambda x: np.exp(8 * x[0]))
    assert_matches(entropy, moment - mean * math.log(mean), relative=1e-6)


@pytest.mark.parametrize("law", ["mixture", "joint"])
def test_a_function_that_vanishes_on_the_whole_bulk(law):
    kernel = ts.gaussian_kernel(lambda y: np.maximum(y - 6, 0), 1e-6)
    law = getattr(kernel, law)(laplace(0.1))
    found = law.expect(lambda x: np.maximum(x[0] - 0.5, 0) ** 3)
    assert_matches(found, 0.003 * math.exp(-65 + 5e-5), relative=1e-4)


@pytest.mark.parametrize("law", ["mixture", "joint"])
def test_a_kernel_given_by_its_potential(law):
    law = getattr(logistic_step(0.5), law)(uniform(0, 6))
    assert_matches(law.variance(first), 0.75 + math.pi**2 / 3, relative=1e-7)
    tilt = 0.3 * math.pi / math.sin(0.3 * math.pi) * math.expm1(0.9) / 0.9
    with independently():
        assert_matches(law.expect(lambda x: np.exp(0.3 * x[0])), tilt, relative=1e-7)


def test_a_support_that_moves_with_y():
    kernel = ts.Kernel(lambda x, y: np.where(np.abs(x[0] - y[0]) < 0.01, 0.0, np.inf))
    assert_matches(kernel.mixture(STANDARD).variance(first), 1 + 1e-4 / 3, relative=1e-6)


def test_derived_laws_have_constants():
    kernel = ts.gaussian_kernel(lambda y: 2 * y, 1.0)
    assert ts.log_sobolev_constant(kernel.mixture(normal(0, 1))).value == pytest.approx(5)
    assert ts.poincare_constant(kernel.joint(normal(0, 1))).value == pytest.approx(3 + 8**0.5)


def test_errors_do_not_compound_along_a_chain():
    law = ts.Kernel(lambda x, y: 2 * np.logaddexp(0, x[0] - y[0]) - x[0]).iterate(STANDARD, 12)
    assert_matches(law.variance(first), 1 + 4 * math.pi**2)


def test_a_mixture_in_the_plane():
    law = ts.gaussian_kernel(np.tanh, 0.5, dim=2).mixture(ts.gaussian([0, 0], 1))
    truth = 0.5 + gaussian_mean(lambda z: math.tanh(z) ** 2)
    assert_matches(law.variance(first), truth, relative=1e-4)


def test_stationary_laws():
    assert_matches(logistic_step(0.5).stationary().variance(first), 4 * math.pi**2 / 9, 1e-7)
    kinked = ts.Kernel(lambda x, y: np.abs(x[0] - y[0] / 2 - 5e3))
    assert_matches(kinked.stationary().variance(first), 8 / 3, relative=1e-4)


def test_a_stationary_law_is_far_from_a_remote_one():
    limit = ts.gaussian_kernel(lambda y: 100 + np.sin(y - 100) / 2, 0.01).stationary()
    assert_matches(ts.w1(STANDARD, limit), 100.0, relative=1e-6)
    with pytest.raises(ts.Inconclusive, match="cannot be evaluated"):
        ts.kl(STANDARD, limit)


def test_the_two_halves_of_the_proximal_sampler_keep_the_target():
    target = ts.Measure(soft_well)
    sampler = ComposedKernel(ts.proximal_forward(0.5), ts.proximal_backward(soft_well, 0.5))
    assert_matches(ts.tv(sampler.mixture(target), target), 0.0, absolute=1e-8)
    assert_matches(ts.tv(sampler.stationary(), target), 0.0, absolute=1e-7)
    x, y, h = np.array([[-1.0], [2.0]]), np.array([[0.4]]), 1e-4
    slope = (sampler.log_density(x, y + h) - sampler.log_density(x, y - h)) / (2 * h)
    assert sampler.score(x, y).value[:, 0] == pytest.approx(slope, rel=1e-6)


@pytest.mark.parametrize(
    ("kernel", "error"),
    [
        (ts.proximal_forward(1.0), ts.DefinitionError),
        (ts.ula(lambda x: np.sum(x**4), 0.01), ts.DefinitionError),
        (ts.Kernel(lambda x, y: (x[0] - y[0] - 3) ** 4), ts.Inconclusive),
    ],
)
def test_chains_without_a_stationary_law(kernel, error):
    with pytest.raises(error, match="no stationary law"):
        kernel.stationary().expect(first)


@pytest.mark.parametrize(("distance", "tilt"), [(8, 0.0), (12, 0.0), (12, 0.1)])
def test_wells_that_hardly_communicate_are_not_guessed_at(distance, tilt):
    kernel = ts.gaussian_kernel(lambda y: 0.9 * y + distance / 10 * np.tanh(y - tilt), 0.2)
    with pytest.raises(ts.Inconclusive, match="wells"):
        kernel.stationary().expect(first)


def test_stationary_laws_with_two_wells_or_heavy_tails():
    wells = ts.gaussian_kernel(lambda y: 0.9 * y + 0.3 * np.tanh(y), 0.2)
    assert_matches(wells.stationary().expect(first), 0.0, absolute=1e-5)
    volatile = ts.gaussian_kernel(lambda y: 0 * y, lambda y: 1 + y**2 / 5)
    assert_matches(volatile.stationary().variance(first), 1.25)


def test_a_faulty_kernel_fails_only_when_its_law_is_used():
    law = ts.gaussian_kernel(np.log, 1.0).mixture(STANDARD)
    with pytest.raises(ts.DefinitionError, match="not finite"):
        law.expect(first)


def test_bad_arguments():
    kernel = logistic_step(0.5)
    with pytest.raises(ValueError, match="dimension"):
        kernel.mixture(ts.gaussian([0, 0], 1))
    with pytest.raises(ValueError, match="past the limit"):
        kernel.iterate(STANDARD, 10**4)
