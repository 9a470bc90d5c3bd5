"""Sharp constants in two dimensions and more, against closed forms and tensorisation."""

import math

import autograd.numpy as np
import numpy as onp
import pytest
from scipy.special import jnp_zeros

import twoscale_check as ts
from twoscale_check.constants.ritz import cloud_dual, dual_norm, normal_rule
from twoscale_check.evaluation import independently

SKEW = onp.array([[2.0, 0.6], [0.6, 1.0]])


def well(t):
    return 2 * (t**2 - 1) ** 2 + t


def on_line(profile):
    """The solvers on the line share no numerics with those under test."""
    return ts.Measure(lambda x: profile(x[0]))


def hidden(profile, dim, others=0.5, scale=1.0, shift=0.0):
    """The profile along a random direction, and a Gaussian of width `others` across it."""
    turn = onp.linalg.qr(onp.random.default_rng(dim).standard_normal((dim, dim)))[0] / scale

    def potential(x):
        z = np.dot(turn, x - shift)
        return profile(z[0]) + np.sum(z[1:] ** 2) / (2 * others**2)

    return ts.Measure(potential, dim)


def banana(bend):
    return ts.Measure(lambda x: x[0] ** 2 / 2 + (x[1] - bend * x[0] ** 2) ** 2 / 2, 2)


def assert_sharp(found, truth, accuracy, gap=None):
    assert found.doubt is None
    assert found.value == pytest.approx(truth, rel=accuracy)
    assert abs(found.value - truth) <= found.error + 1e-12 * truth
    assert truth * (1 - (gap or accuracy)) <= found.lower <= truth * (1 + 1e-12)


def confirmed_ratio(found):
    with independently():
        left, right, _ = found.confirm()
    return (left / right).lower


@pytest.mark.parametrize(
    ("dim", "others", "scale", "shift", "accuracy"),
    [(2, 1.0, 1e-4, 100.0, 1e-5), (2, 1e-6, 1e3, 0.0, 1e-5), (3, 0.7, 1.0, -40.0, 1e-5)],
)
def test_poincare_of_a_hidden_well(dim, others, scale, shift, accuracy):
    truth = ts.poincare_constant(on_line(well)).value * scale**2
    found = ts.poincare_constant(hidden(well, dim, others, scale, shift))
    assert_sharp(found, truth, accuracy)
    assert confirmed_ratio(found) == pytest.approx(truth, rel=accuracy)


@pytest.mark.parametrize("solve", [ts.poincare_constant, ts.log_sobolev_constant])
def test_the_slow_direction_need_not_be_the_widest(solve):
    truth, found = solve(on_line(well)).value, solve(hidden(well, 10, others=1.2))
    assert_sharp(found, truth, 1e-2)
    assert 0 < found.resolution < 1e-2
    assert 0.99 * truth < confirmed_ratio(found) <= truth


@pytest.mark.parametrize(
    "profile",
    [
        lambda t: 60 * (t**2 - 1) ** 2,
        lambda t: -np.logaddexp(-((t - 14) ** 2) / 2, -((t + 14) ** 2) / 2),
        lambda t: -np.logaddexp(-(t**2) / 2, -((t - 9) ** 2) / 2 - 20),
        lambda t: t**2 / 2 + np.cos(12 * t) / 2,
    ],
    ids=["high barrier", "wide gap", "light well", "ripples"],
)
def test_what_a_coarse_basis_misses(profile):
    truth = ts.poincare_constant(on_line(profile)).value
    assert_sharp(ts.poincare_constant(hidden(profile, 2)), truth, 1e-5)


def test_what_has_not_converged_says_so():
    def cusp(t):
        return -np.logaddexp(-((t - 16) ** 2) / 2, -((t + 16) ** 2) / 2)

    truth, found = ts.poincare_constant(on_line(cusp)).value, ts.poincare_constant(hidden(cusp, 4))
    assert found.lower <= truth
    assert found.doubt or found.value + found.error >= truth


def test_a_curved_density():
    assert_sharp(ts.poincare_constant(banana(0.2)), 1 / (1 - 4 * 0.2**2), 1e-5)


def test_a_disc():
    disc = ts.Measure(lambda x: np.where(np.sum(x**2) < 1, 0 * x[0], np.inf), 2)
    assert_sharp(ts.poincare_constant(disc), jnp_zeros(1, 1)[0] ** -2, 3e-3)


def test_a_box():
    box = ts.Measure(lambda x: 0 * x[0], 3, support=[(0, 1), (-1, 2), (0, 2)])
    assert_sharp(ts.log_sobolev_constant(box), 9 / math.pi**2, 1e-5)


def test_a_constant_that_is_reached_only_far_along_a_valley():
    found = ts.poincare_constant(banana(0.5))
    assert_sharp(found, 4.0, 1e-6, gap=1e-2)
    assert confirmed_ratio(found) > 3.96


@pytest.mark.parametrize(
    ("solve", "measure"),
    [
        (ts.log_sobolev_constant, banana(0.2)),
        (ts.log_sobolev_constant, hidden(np.abs, 5)),
        (ts.poincare_constant, hidden(lambda t: 3 * np.log(1 + t**2), 2)),
    ],
)
def test_an_infinite_constant_beats_any_claim(solve, measure):
    found = solve(measure)
    assert found.value == math.inf
    assert confirmed_ratio(found.escalate(1e5)) > 1e5


@pytest.mark.parametrize(
    "phi", [ts.XLOGX, ts.power_phi(1.5), ts.Phi(lambda t: t * np.log(t) + t**2, (0, math.inf))]
)
def test_phi_sobolev_witnesses_force_the_lower_bound(phi):
    measure = hidden(well, 2)
    found = ts.phi_sobolev_constant(measure, phi)
    assert found.value == pytest.approx(ts.phi_sobolev_constant(on_line(well), phi).value, rel=1e-3)
    ratio = 2 * measure.phi_entropy(phi, found.witness) / measure.energy(found.witness, phi)
    assert ratio.value == pytest.approx(found.lower, rel=1e-4)


def test_a_metric_undoes_a_linear_map():
    root = onp.linalg.cholesky(SKEW).T
    measure = ts.Measure(lambda x: np.sum(well(np.dot(root, x))), 2)
    truth = ts.log_sobolev_constant(on_line(well)).value
    assert ts.log_sobolev_constant(measure, metric=SKEW).value == pytest.approx(truth, rel=1e-4)


def test_a_product_has_the_constant_of_its_worst_factor():
    factor = on_line(well)
    product = ts.product(ts.gaussian(onp.zeros(499), 1.0), *[factor] * 501)
    found, alone = ts.poincare_constant(product), ts.poincare_constant(factor)
    assert found.value == alone.value
    assert found.witness(onp.eye(1000)[499]) == pytest.approx(alone.witness(onp.ones(1)))
    assert ts.poincare_constant(product, metric=[9.0] + [1.0] * 999).value == pytest.approx(9)
    with pytest.raises(ts.Inconclusive, match="block diagonal"):
        ts.poincare_constant(product, metric=onp.eye(1000) + 1e-4)


@pytest.mark.parametrize(
    ("step", "noise_dim", "poincare"),
    [
        (lambda y, z: y + onp.array([1.0, 2.0]) * z[0], 1, 5.0),
        (lambda y, z: y + np.array([z[0], z[1] + 0.2 * z[0] ** 2]), 2, 1 / (1 - 4 * 0.2**2)),
        (lambda y, z: y + np.exp(z), 2, math.inf),
        (lambda y, z: y + 0 * z, 2, 0.0),
    ],
    ids=["on a line", "curved", "log-normal", "no noise"],
)
def test_pushforwards(step, noise_dim, poincare):
    law = ts.Kernel.from_step(step, dim=2, noise_dim=noise_dim).at([1.0, -1.0])
    found = ts.poincare_constant(law)
    assert found.value == pytest.approx(poincare, rel=1e-4)
    assert found.lower <= poincare


@pytest.mark.parametrize(("dim", "accuracy"), [(2, 1e-4), (6, 2e-2)])
def test_dual_norms_of_a_shift_and_a_stretch(dim, accuracy):
    """The fields e₁ and x₁e₁ are gradients, so each norm is the field's own, which is 1."""
    normal = ts.gaussian(onp.zeros(dim), 1.0)
    by_score = dual_norm(normal, lambda x: onp.column_stack([x[:, 0], x[:, 0] ** 2 - 1]))
    points, weights = normal_rule(dim)
    velocity = onp.zeros((len(points), dim, 2))
    velocity[:, 0, 0], velocity[:, 0, 1] = 1.0, points[:, 0]
    for dual in (by_score, cloud_dual(points, weights, velocity)):
        assert dual.matrix == pytest.approx(onp.eye(2), abs=accuracy)


def test_a_thin_oblique_valley_gives_a_sharp_witness_in_many_dimensions():
    laplace = ts.poincare_constant(hidden(np.abs, 5, others=0.02))
    assert 4 * (1 - 1e-3) < laplace.lower <= 4


def test_a_round_law_needs_more_than_a_few_directions():
    # The Coulomb spectrum gives exp(-|x|) the constant (d + 1)²/d.
    found = ts.poincare_constant(ts.Measure(lambda x: np.sqrt(np.sum(x**2)), 8))
    assert found.lower <= 81 / 8
    assert found.value == pytest.approx(81 / 8, rel=1e-2)


def test_log_sobolev_on_an_oblique_half_plane():
    half = ts.Measure(lambda x: np.where(x[0] + x[1] > 1, np.sum(x**2) / 2, np.inf), 2)
    assert ts.log_sobolev_constant(half).value == pytest.approx(1, rel=1e-3)
