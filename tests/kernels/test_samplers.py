import math

import autograd.numpy as np
import numpy
import pytest
from autograd import grad
from scipy.integrate import quad
from scipy.special import ndtr

import twoscale_check as ts
from tests.laws import STANDARD, assert_matches, first, soft_well
from twoscale_check.claims import parse_claims
from twoscale_check.kernels.invariance import invariance_defect
from twoscale_check.search.claims import check_claim

H = 0.1
force = grad(soft_well)
from_step = ts.Kernel.from_step


def check(kernel, **claim):
    return check_claim(parse_claims(kernel, claim)[0])


def log_proposal(x, y):
    return -np.sum((x - y + H * force(y)) ** 2) / (4 * H)


def log_ratio(x, y, sign=1):
    return soft_well(y) - soft_well(x) + sign * (log_proposal(y, x) - log_proposal(x, y))


def unrecordable(y, z, noise):
    return numpy.array([t - H * (t + math.tanh(t)) for t in y]) + math.sqrt(noise) * z


LANGEVIN = {
    "right": (lambda y, z: y - H * force(y) + np.sqrt(2 * H) * z, "survived"),
    "mirrored noise": (lambda y, z: y - H * force(y) - np.sqrt(2 * H) * z[::-1], "survived"),
    "half the variance": (lambda y, z: y - H * force(y) + np.sqrt(H) * z, "falsified"),
    "flipped sign": (lambda y, z: y + H * force(y) + np.sqrt(2 * H) * z, "falsified"),
    "clipped": (lambda y, z: y - H * np.clip(force(y), -50, 50) + (2 * H) ** 0.5 * z, "falsified"),
    "plain right": (lambda y, z: unrecordable(y, z, 2 * H), "survived"),
}


@pytest.mark.parametrize("name", LANGEVIN)
@pytest.mark.parametrize("dim", [1, 2, 50])
def test_slips_in_a_langevin_step(name, dim):
    step, verdict = LANGEVIN[name]
    assert check(from_step(step, dim), same_as=ts.ula(soft_well, H, dim)).verdict == verdict


def test_a_slip_in_code_that_cannot_be_recorded_shows_in_the_variance():
    result = check(from_step(lambda y, z: unrecordable(y, z, H)), same_as=ts.ula(soft_well, H))
    assert "variance 0.1 against 0.2" in result.counterexample.formulas["what"]


@pytest.mark.parametrize("transposed", [False, True])
def test_a_transposed_preconditioner(transposed):
    root = np.array([[1.0, 0.0], [0.3, 0.8]])
    matrix, precision = root @ root.T, np.linalg.inv(root @ root.T)

    def step(y, z):
        return y - H * matrix @ force(y) + np.sqrt(2 * H) * (root.T if transposed else root) @ z

    def potential(x, y):
        gap = x - y + H * matrix @ force(y)
        return gap @ precision @ gap / (4 * H)

    result = check(from_step(step, 2), same_as=ts.Kernel(potential, 2))
    assert result.verdict == ("falsified" if transposed else "survived")


@pytest.mark.parametrize(("stretch", "verdict"), [(1.0, "survived"), (0.999, "falsified")])
def test_a_step_that_is_not_affine(stretch, verdict):
    def potential(x, y):
        return np.sum(np.arcsinh(x - y / 2) ** 2 + np.log1p((x - y / 2) ** 2)) / 2

    sampler = from_step(lambda y, z: y / 2 + np.sinh(stretch * z))
    assert check(sampler, same_as=ts.Kernel(potential)).verdict == verdict


def test_mirrored_noise_in_many_dimensions():
    def step(y, z):
        return y + z - H * force(y + z)

    mirrored = from_step(lambda y, z: step(y, -z), 50)
    assert check(from_step(step, 50), same_as=mirrored).verdict == "survived"


def test_a_gradient_by_differences_is_not_a_slip():
    ula = ts.ula(lambda x: x[0] ** 2 / 2 + math.hypot(1, x[0]), H)
    sampler = from_step(lambda y, z: y - H * (y + y / np.sqrt(1 + y**2)) + np.sqrt(2 * H) * z)
    assert check(sampler, same_as=ula).verdict == "survived"


def test_points_where_a_definition_fails():
    def remote(x):
        return soft_well((x - 1000) / 2)

    def step(y, z):
        return y - H * grad(remote)(y) + np.sqrt(2 * H) * z

    assert check(from_step(step), same_as=ts.ula(remote, H)).verdict == "survived"
    half_defined = from_step(lambda y, z: np.sqrt(y) ** 2 + z)
    assert check(half_defined, same_as=ts.proximal_forward(1.0)).verdict == "error"


def test_the_density_and_score_of_a_step():
    lognormal = from_step(lambda y, z: np.exp(y + z))
    assert_matches(ts.kl(lognormal.at(1.0), lognormal.at(0.0)), 0.5)
    x, y = np.array([[0.5], [20.0]]), np.array([[1.0]])
    assert lognormal.score(x, y).value == pytest.approx(np.log(x) - 1)


def test_steps_without_a_density():
    folded, thin = from_step(lambda y, z: y + z**2), from_step(lambda y, z: y + z[0], 2, 1)
    assert_matches(folded.at(1.0).variance(first), 2.0)
    for law in (folded.at(1.0), thin.at([0, 0])):
        with pytest.raises(ts.DefinitionError, match="needs a smooth density"):
            ts.kl(law, law)


def with_branch(y, z):
    x = y - 1e-3 * force(y) + math.sqrt(2e-3) * z[:1]
    return x if ndtr(z[1]) < math.exp(min(soft_well(y) - soft_well(x), 0)) else y


def with_remote_wall(y, z):
    return np.where(np.abs(y + 0.1 * z[0]) < 50, y + 0.1 * z[0], y)


@pytest.mark.parametrize(
    "step", [with_branch, with_remote_wall, lambda y, z: np.sign(z[1] - y) + z[0]]
)
def test_a_branch_that_depends_on_y_points_to_metropolis(step):
    result = check(from_step(step, noise_dim=2), exc=1.0)
    assert (result.verdict, "ts.metropolis" in result.reason) == ("error", True)


def test_a_branch_on_the_noise_alone_is_allowed():
    kernel = from_step(lambda y, z: y / 2 + np.sign(z[1]) + z[0], noise_dim=2)
    assert_matches(kernel.at(0.0).variance(first), 2.0, relative=1e-4)


def test_the_bias_of_ula_on_a_gaussian():
    ula = ts.ula(lambda x: np.sum(x**2) / 2, 0.5)
    found = invariance_defect(ula, STANDARD)
    crossing = math.sqrt(5 * math.log(1.25))
    assert_matches(found.size, 2 * (ndtr(crossing) - ndtr(crossing / 1.25**0.5)), relative=1e-7)
    assert "variance 1.3333 against 1" in found.description
    assert check(ula, invariant=ts.gaussian(0, 4 / 3)).verdict == "survived"


@pytest.mark.parametrize("dim", [1, 2, 4])
def test_invariance_of_unadjusted_and_exact_samplers(dim):
    target, gaussian = ts.Measure(soft_well, dim), ts.Measure(lambda x: np.sum(x**2) / 2, dim)
    exact = from_step(lambda y, z: 0.8 * y + 0.6 * z, dim)
    assert check(ts.ula(soft_well, H, dim), invariant=target).verdict == "falsified"
    assert check(exact, invariant=gaussian).verdict == "survived"
    proximal = ts.proximal_sampler(soft_well, 0.5, dim)
    assert check(proximal, invariant=target).verdict == "survived"
    assert check(proximal, invariant=gaussian).verdict == "falsified"


@pytest.mark.parametrize(("noise", "verdict"), [(0.6, "survived"), (0.61, "falsified")])
def test_invariance_with_noise_in_the_momentum_alone(noise, verdict):
    def step(y, z):
        momentum = 0.8 * y[1] + noise * z[0]
        return np.array([0.28 * momentum + 0.96 * y[0], 0.96 * momentum - 0.28 * y[0]])

    kernel = from_step(step, dim=2, noise_dim=1)
    assert check(kernel, invariant=ts.gaussian([0, 0], 1)).verdict == verdict


@pytest.mark.parametrize(("shift", "verdict"), [(0.0, "survived"), (0.01, "falsified")])
def test_invariance_of_a_step_that_is_not_affine(shift, verdict):
    kernel = from_step(lambda y, z: np.sinh(0.8 * np.arcsinh(y) + 0.6 * z + shift))
    target = ts.Measure(lambda x: np.sum(np.arcsinh(x) ** 2 + np.log1p(x**2)) / 2)
    assert check(kernel, invariant=target).verdict == verdict


@pytest.mark.parametrize("dim", [1, 2])
@pytest.mark.parametrize(
    ("acceptance", "verdict"),
    [
        (None, "survived"),
        (lambda x, y: np.exp(log_ratio(x, y)), "survived"),
        (lambda x, y: 1 / (1 + np.exp(-log_ratio(x, y))), "survived"),
        (lambda x, y: np.exp(log_ratio(x, y, sign=-1)), "falsified"),
        (log_ratio, "error"),
    ],
)
def test_acceptance_rules(dim, acceptance, verdict):
    target = ts.Measure(soft_well, dim)
    mala = ts.metropolis(ts.ula(soft_well, H, dim), target, acceptance)
    assert check(mala, invariant=target).verdict == verdict


def test_metropolis_on_a_bounded_support_keeps_only_its_own_target():
    target = ts.Measure(first, support=(0, None))
    walk = ts.metropolis(ts.proximal_forward(1.0), target)
    assert check(walk, invariant=target).verdict == "survived"
    other = ts.Measure(lambda x: 1.01 * x[0], support=(0, None))
    assert check(walk, invariant=other).verdict == "falsified"


def test_transport_between_laws_with_an_atom():
    def moved(x, y):
        return math.exp(-((x - y) ** 2) / 2 + min(y * y - x * x, 0) / 2) / math.sqrt(2 * math.pi)

    def cdf(t, y):
        low, high = (y - 9, t) if t < y else (t, y + 9)
        part = quad(moved, low, high, (y,), points=[-y, y])[0]
        return part if t < y else 1 - part

    truth = quad(lambda t: abs(cdf(t, 0.5) - cdf(t, 1.0)), -7, 7, points=[-1, -0.5, 0.5, 1])[0]
    walk = ts.metropolis(ts.proximal_forward(1.0), STANDARD)
    assert ts.w1(walk.at(0.5), walk.at(1.0)).value == pytest.approx(truth, rel=1e-6)


@pytest.mark.parametrize("kind", ["poincare", "log_sobolev", "exc", "var", "mgf"])
def test_metropolis_is_outside_the_setting_of_the_criteria(kind):
    result = check(ts.metropolis(ts.proximal_forward(1.0), STANDARD), **{kind: 1.0})
    assert (result.verdict, "outside the paper's setting" in result.reason) == ("error", True)
