import math

import autograd.numpy as np
import pytest

import twoscale_check as ts
from tests.laws import STANDARD, assert_matches, cauchy, first, laplace, normal, uniform
from twoscale_check.evaluation import independently


@pytest.mark.parametrize("slope", [1e-5, 1.0, 8.0, 20.0])
def test_exponential_tilts_of_a_gaussian(slope):
    def tilt(x):
        return np.exp(slope * x[0])

    law, mean = normal(0, 1), math.exp(slope**2 / 2)
    assert_matches(law.expect(tilt), mean)
    assert_matches(law.entropy(tilt), slope**2 / 2 * mean)
    assert_matches(law.energy(tilt, ts.XLOGX), slope**2 * mean)


def test_a_power_entropy():
    truth = math.exp(8 / 9) - math.exp(2 / 3)
    assert_matches(STANDARD.phi_entropy(ts.power_phi(1.5), np.exp), truth)
    assert_matches(STANDARD.phi_entropy(ts.Phi(lambda t: t ** (4 / 3), (0, None)), np.exp), truth)


@pytest.mark.parametrize("size", [1e-3, 1e-8])
def test_nearly_constant_functions(size):
    assert_matches(STANDARD.variance(lambda x: 1 + size * x), size**2, relative=1e-14 / size)


def test_constant_functions_have_no_entropy():
    for level in (0.0, 3.0):
        assert_matches(STANDARD.entropy(lambda x, level=level: level), 0.0, absolute=1e-25)


def test_a_confirmation_sees_cancellation_inside_the_function():
    with independently():
        variance = STANDARD.variance(lambda x: (1 + 1e-15 * x[0]) - 1)
    assert variance.lower <= 1e-30 <= variance.upper


def test_cancellation_inside_phi():
    binary = ts.Phi(lambda t: t * np.log(t) + (1 - t) * np.log(1 - t), (0, 1))
    entropy = STANDARD.phi_entropy(binary, lambda x: 1e-17 * np.exp(x / 10))
    assert_matches(entropy, 1e-17 * 0.005 * math.exp(0.005), relative=1e-4)


def test_divergent_functionals_are_infinite():
    assert cauchy().variance(first).value == math.inf
    assert laplace().variance(lambda x: np.exp(0.6 * x)).value == math.inf
    assert laplace().entropy(lambda x: np.exp(1.5 * x)).value == math.inf


def test_a_jump_has_infinite_energy_only_where_there_is_mass():
    assert STANDARD.energy(lambda x: x[0] + 1e-3 * (x[0] > 1.234)).value == math.inf
    assert_matches(uniform(0, 1).energy(lambda x: x + np.sign(x)), 1.0)
    assert_matches(STANDARD.energy(lambda x: np.abs(x - 0.3)), 1.0)


def test_a_steep_step_between_the_nodes_is_found():
    energy = STANDARD.energy(lambda x: np.tanh(1e6 * (x - 0.3)))
    assert energy.value == pytest.approx(4e6 / 3 * math.exp(-0.045) / math.sqrt(2 * math.pi))


def test_two_dimensions():
    law = ts.Measure(lambda x: (x[0] - x[1]) ** 2 / 2 + x[1] ** 2 / 8, dim=2)
    assert_matches(law.variance(first), 5.0, relative=1e-6)
    assert_matches(law.energy(lambda x: x[0] * x[1]), 9.0, relative=1e-6)


def test_the_domain_matters_only_where_there_is_mass():
    assert STANDARD.entropy(lambda x: 1 + x / 100).value == pytest.approx(5e-5, rel=1e-3)
    with pytest.raises(ts.DefinitionError, match="leaves the domain"):
        STANDARD.entropy(lambda x: 1 + x / 5)
    with pytest.raises(ts.DefinitionError, match="not a number"):
        STANDARD.expect(np.log)


def test_swapped_arguments_are_refused():
    with pytest.raises(TypeError, match="phi must be"):
        STANDARD.phi_entropy(np.exp, ts.XLOGX)
