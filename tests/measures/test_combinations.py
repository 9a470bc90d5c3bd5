import math

import autograd.numpy as np
import pytest

import twoscale_check as ts
from tests.laws import STANDARD, assert_matches, cauchy, first, laplace, normal, uniform


def test_gaussians_stay_gaussian():
    both = ts.product(ts.gaussian(1, 2), ts.gaussian([0, 3], [4, 5]))
    assert (both.mean.tolist(), np.diag(both.cov).tolist()) == ([1, 0, 3], [2, 4, 5])
    assert ts.convolve(both, both).cov[2, 2] == 10


def test_a_product_of_a_kink_and_a_box():
    law = ts.product(laplace(), uniform(0, 1))
    assert_matches(law.variance(np.sum), 2 + 1 / 12, relative=1e-6)


def test_a_product_finds_an_integrand_that_lives_far_out():
    law = ts.product(STANDARD, laplace())
    mass = law.expect(lambda x: x[0] ** 2 * np.maximum(x[1] - 60, 0) ** 3)
    assert_matches(mass, 3 * math.exp(-60), relative=1e-4)


@pytest.mark.parametrize(
    ("a", "b", "variance"),
    [
        (normal(1, 2), normal(3, 1e-6), 2 + 1e-6),
        (laplace(), STANDARD, 3.0),
        (laplace(), laplace(), 4.0),
        (uniform(0, 1), uniform(0, 2), 5 / 12),
        (normal(1e4, 1), uniform(0, 1), 13 / 12),
    ],
)
def test_variances_add_under_convolution(a, b, variance):
    assert_matches(ts.convolve(a, b).variance(first), variance)


def test_a_convolution_survives_a_cliff_and_a_pole():
    cliff = ts.FiniteMixture([1, 1], [ts.gaussian(-30, 1), uniform(0, 1)])
    spread = (1 + 1 / 12) / 2 + 15.25**2
    assert_matches(ts.convolve(uniform(0, 1), cliff).variance(first), spread + 1 / 12)
    pole = ts.Measure(lambda x: x + np.log(x) / 2, support=(0, None))
    assert_matches(ts.convolve(pole, pole).variance(first), 1.0, relative=1e-2)


def test_slight_noise_keeps_a_narrow_feature():
    dented = ts.Measure(lambda x: x**2 / 2 + np.exp(-(((x - 0.7) / 1e-5) ** 2)) / 10)
    blurred = ts.convolve(dented, ts.gaussian(0, 1e-12))
    assert_matches(blurred.variance(first), dented.variance(first).value + 1e-12, relative=1e-8)


def test_a_convolution_is_accurate_in_its_tails():
    law = ts.convolve(normal(0, 0.5), laplace(0.05))
    assert_matches(law.expect(lambda x: np.exp(15 * x)), math.exp(56.25) / (1 - 0.75**2))
    assert_matches(ts.tv(ts.convolve(cauchy(1), cauchy(2)), cauchy(3)), 0.0, absolute=1e-9)


def test_a_convolution_has_constants():
    law = ts.convolve(normal(0, 1), normal(2, 3))
    assert ts.poincare_constant(law).value == pytest.approx(4.0)


def test_a_finite_mixture_sees_a_narrow_remote_component():
    law = ts.FiniteMixture([0.999, 0.001], [STANDARD, normal(500, 1e-8)])
    assert_matches(law.expect(first), 0.5, relative=1e-6)
    plane = ts.FiniteMixture([1, 1], [ts.gaussian([0, 0], 1), ts.gaussian([500, 0], 1e-4)])
    assert_matches(plane.expect(first), 250.0, relative=1e-6)


def test_bad_arguments():
    with pytest.raises(ValueError, match="one dimension"):
        ts.convolve(STANDARD, ts.gaussian([0, 0], 1))
    with pytest.raises(ValueError, match="weights"):
        ts.FiniteMixture([1, -1], [STANDARD, STANDARD])
    with pytest.raises(ts.Inconclusive, match="limited to 20"):
        ts.product(*[laplace()] * 30).expect(first)


def test_a_convolution_in_space_refuses_a_density_at_once():
    noise = ts.gaussian(np.zeros(3), 1.0)
    law = ts.convolve(ts.Measure(lambda x: np.sum(x**4), 3), noise)
    with pytest.raises(ts.Inconclusive, match="at most two"):
        ts.kl(law, noise)


def test_the_error_of_a_table_is_not_capped_deep_in_a_rippled_tail():
    # A 1-Lipschitz image of N(0, 1), plus noise of variance 0.4.
    law = ts.ula(lambda x: np.sum(x**2 / 2 + np.cos(x)), 0.2).mixture(ts.gaussian(0, 1))
    assert ts.poincare_constant(law).lower <= 1.4


def test_what_lies_past_a_stationary_table_is_not_called_zero_or_infinite():
    # Under this law, which is close to N(0, 1/2) in the bulk, every bump has a mean in (0, 1).
    law = ts.ula(lambda x: np.sum(x**2 / 2 + np.log(np.cosh(x))), 0.1).stationary()
    end = law.region.ends[1].at
    for centre in end + np.array([2.0, 3.0, 9.0]):
        mean = law.expect(lambda x, c=centre: np.exp(-50 * (x - c) ** 2))
        assert mean.doubt or (mean.value < 1 and mean.upper > 1e-300)
