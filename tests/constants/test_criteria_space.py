"""The criteria in several dimensions, and for sampler code."""

import math
from itertools import pairwise

import autograd.numpy as np
import numpy
import pytest
from autograd import grad
from scipy.integrate import quad
from scipy.stats import norm

import twoscale_check as ts
from tests.constants.kernel_checks import INF, SOLVERS, assert_meets, verdict

METRIC = numpy.array([[1.0, 0.5], [0.5, 0.5]])
ROOT = numpy.linalg.cholesky(METRIC).T


def rotation(dim):
    return numpy.linalg.qr(numpy.random.default_rng(dim).standard_normal((dim, dim)))[0]


def twisted_norm(matrix):
    return numpy.linalg.norm(ROOT @ matrix @ numpy.linalg.inv(ROOT), 2)


def test_ula_in_100_dimensions_has_its_worst_point_found():
    turn, heights, centres = rotation(100), numpy.linspace(1, 3, 100), numpy.linspace(-2, 2, 100)

    def potential(x):
        z = np.dot(turn, x)
        return np.sum(z**2 / 2 + heights * np.cos(z - centres))

    kernel = ts.ula(potential, 0.1, dim=100)
    assert verdict(kernel, "exc", 1.2 * (1 - 1e-4)) == "falsified"
    assert verdict(kernel, "exc", 1.2) == "survived"


@pytest.mark.parametrize("dim", [5, 60])
def test_a_step_that_overshoots_only_near_a_remote_mode(dim):
    """The Hessian of log(1 + t²) is at most 2, at t = 0; everywhere else Exc is about 1."""
    random = numpy.random.default_rng(dim)
    mode, features = 3 * random.standard_normal(dim), random.standard_normal((5 * dim, dim))
    step = 1.3 / numpy.linalg.norm(features, 2) ** 2
    kernel = ts.ula(lambda w: np.sum(np.log1p(np.dot(features, w - mode) ** 2)), step, dim=dim)
    assert_meets(kernel, "exc", 1.6, 1e-7)


def test_a_ridge_that_leaves_no_trace_at_home():
    turn, stiffness = rotation(100), numpy.linspace(1, 5, 100)

    def potential(x):
        z = np.dot(turn, x)
        return np.sum(stiffness * z**2) / 2 + 0.1 * np.exp(-8 * (z[0] - 2) ** 2)

    assert_meets(ts.ula(potential, 0.1, dim=100), "exc", 1 - 0.1 * (1 - 1.6), 1e-7)


def test_growth_in_many_dimensions():
    assert_meets(ts.ula(lambda x: np.sum(x**4), 0.1, dim=30), "exc", INF, 0)


@pytest.mark.parametrize("written_out", [False, True])
def test_a_linear_kernel_in_a_metric(written_out):
    matrix, cov = numpy.array([[0.5, 0.8], [-0.1, 0.3]]), numpy.array([[2.0, 0.3], [0.3, 0.5]])
    precision = numpy.linalg.inv(cov)
    kernel = ts.gaussian_kernel(lambda y: np.dot(matrix, y), cov, dim=2)
    if written_out:
        kernel = ts.Kernel(lambda x, y: (x - matrix @ y) @ precision @ (x - matrix @ y) / 2, dim=2)
    fisher = numpy.linalg.solve(METRIC, matrix.T @ precision @ matrix)
    for kind in ("exc", "exc_l1", "speed"):
        assert_meets(kernel, kind, twisted_norm(matrix), 1e-8, METRIC)
    assert_meets(kernel, "mgf", math.sqrt(numpy.linalg.eigvals(fisher).real.max()), 1e-8, METRIC)
    assert_meets(kernel, "poincare", numpy.linalg.eigvals(METRIC @ cov).real.max(), 1e-8, METRIC)


def test_a_covariance_that_depends_on_y():
    """For X = σ(y) Z the velocity is σ' Z, and the score is (σ'/σ)(|Z|² - dim)."""
    kernel = ts.gaussian_kernel(lambda y: 0 * y, lambda y: (3 + np.cos(y[0] + y[4])) ** 2, dim=5)
    constants = {"exc": 10**0.5, "var": 2.5**0.5, "mgf": INF, "exc_l1": INF, "poincare": 16.0}
    for kind, truth in constants.items():
        assert_meets(kernel, kind, truth, 1e-6)


def test_y_with_more_coordinates_than_x():
    def potential(x, y):
        return np.log(np.cosh(x[0] - np.sin(y[0]) - 2 * np.tanh(y[1] - 3)))

    kernel = ts.Kernel(potential, dim=1, y_dim=2)
    for kind, truth in {"exc": 5**0.5, "speed": 5**0.5, "var": 2.5**0.5}.items():
        assert_meets(kernel, kind, truth, 1e-6)


@pytest.mark.parametrize(("dim", "tolerance"), [(2, 1e-5), (4, 1e-2)])
def test_logistic_noise_that_moves_along_a_hidden_direction(dim, tolerance):
    turn = rotation(dim)

    def potential(x, y):
        z = np.dot(turn, x)
        gap = z[0] - 0.8 * np.tanh(y[0] - 1)
        return gap + 2 * np.logaddexp(0.0, -gap) + np.sum(z[1:] ** 4)

    kernel = ts.Kernel(potential, dim=dim, y_dim=1, y_range=(-2, 3))
    constants = {"exc": 0.8, "var": 0.8 / 3**0.5}
    if dim == 2:
        constants |= {"exc_l1": 0.8, "speed": 0.8, "mgf": 0.8 / 3**0.5}
    for kind, truth in constants.items():
        assert_meets(kernel, kind, truth, tolerance)


def test_a_rotated_product_has_the_constant_of_its_worse_factor():
    def well(x):
        return np.sum((x**2 - 1) ** 2)

    turn = rotation(2)
    line = ts.exc_constant(ts.proximal_backward(well, 0.2))
    plane = ts.proximal_backward(lambda x: well(turn[0] @ x - 0.7) + (turn[1] @ x) ** 2, 0.2, dim=2)
    assert_meets(plane, "exc", line.value, 1e-5)


def test_a_support_that_moves_in_the_plane():
    kernel = ts.Kernel(lambda x, y: np.where(np.max(np.abs(x - y)) < 1, 0.0, INF), dim=2)
    with pytest.raises(ts.DefinitionError, match="moves with y"):
        ts.var_constant(kernel)


def test_kinetic_langevin_contracts_only_in_a_twisted_norm():
    def step(y, z):
        position, velocity = y
        force = position + 0.3 * np.sin(position)
        return np.array([position + 0.1 * velocity, 0.8 * velocity - 0.1 * force + z[0]])

    kernel = ts.Kernel.from_step(step, dim=2, noise_dim=1)
    speed = max(twisted_norm([[1, 0.1], [-0.1 * stiffness, 0.8]]) for stiffness in (0.7, 1.3))
    assert speed < 1 < ts.exc_constant(kernel).lower
    for kind in ("exc", "speed"):
        assert_meets(kernel, kind, speed, 1e-7, METRIC)
    with pytest.raises(ts.DefinitionError, match="density"):
        ts.var_constant(kernel)


@pytest.mark.parametrize("dim", [2, 6])
def test_a_law_that_moves_across_the_directions_of_its_noise(dim):
    """Far out the force is constant, and the law lies in a plane that y moves sideways."""

    def step(y, z):
        position = y[: dim // 2] + 0.1 * (y[dim // 2 :] + z)
        return np.concatenate([position, 0.5 * y[dim // 2 :] + z - 0.05 * np.tanh(position)])

    truth = max(numpy.linalg.norm([[1, 0.1], [-k, 0.5 - k / 10]], 2) for k in (0, 0.05))
    assert_meets(ts.Kernel.from_step(step, dim=dim, noise_dim=dim // 2), "exc", truth, 1e-6)


def test_a_force_whose_derivative_underflows_far_out():
    """Automatic second derivatives of log cosh can be 1, and not 0, between 355 and 710."""
    force = grad(lambda x: np.sum(x**2 / 2 + np.log(np.cosh(x))))

    def step(y, z):
        momentum = 0.7 * y[1] + 0.7 * z[0] - 0.1 * force(y[0])
        position = y[0] + 0.2 * momentum
        return np.array([position, momentum - 0.1 * force(position)])

    kernel = ts.Kernel.from_step(step, dim=2, noise_dim=1, y_range=(20, 2000))
    assert_meets(kernel, "exc", twisted_norm([[0.98, 0.14], [-0.198, 0.686]]), 1e-6, METRIC)


def test_a_supremum_on_a_plateau_that_starts_late():
    """A wall only slows the step, and rare noise still reaches it from several deviations off."""
    kernel = ts.Kernel.from_step(lambda y, z: np.abs(0.9 * y + 0.4 * z), y_range=(0, INF))
    assert_meets(kernel, "exc", 0.9, 1e-6)
    assert_meets(kernel, "poincare", 0.16, 1e-6)


def test_an_exact_claim_survives_at_the_edge_of_y_range():
    kernel = ts.Kernel(
        lambda x, y: (x[0] - y[0]) ** 2 / (2 * np.exp(2 * y[1])),
        y_dim=2,
        y_range=[(-INF, INF), (-1, 0.5)],
    )
    assert verdict(kernel, "poincare", math.e) == "survived"


def test_a_step_that_is_not_affine_in_its_noise():
    """X = sinh(Z + y/2): the velocity is cosh(Z + y/2)/2, and the score is that of a shift."""
    kernel = ts.Kernel.from_step(lambda y, z: np.sinh(z + y / 2), y_range=(-1, 2))
    assert_meets(kernel, "exc", math.sqrt((1 + math.e**2 * math.cosh(2)) / 8), 1e-6)
    assert_meets(kernel, "speed", math.sqrt(math.e) * math.cosh(1) / 2, 1e-3)
    assert_meets(kernel, "var", 0.5, 1e-6)


def test_a_step_that_folds_its_noise():
    kernel = ts.Kernel.from_step(lambda y, z: (2 + np.sin(y)) * z**2)
    assert_meets(kernel, "exc", 3**0.5, 1e-4)
    assert_meets(kernel, "speed", 1.0, 1e-4)
    with pytest.raises(ts.DefinitionError, match="one to one"):
        ts.var_constant(kernel)


@pytest.mark.parametrize("dim", [2, 6])
def test_unadjusted_hmc(dim):
    """Far out the force is linear, and there each leapfrog step turns the state by one angle."""

    def step(y, z):
        for _ in range(2):
            z = z - 0.15 * (y + np.tanh(y))
            y = y + 0.3 * z
            z = z - 0.15 * (y + np.tanh(y))
        return y

    kernel, angle = ts.Kernel.from_step(step, dim=dim), math.acos(1 - 0.3**2 / 2)
    assert_meets(kernel, "exc", math.cos(2 * angle), 1e-3)
    if dim == 2:
        deviation = 0.3 * math.sin(2 * angle) / math.sin(angle)
        assert_meets(kernel, "var", math.cos(2 * angle) / deviation, 1e-3)


def test_curvature_of_a_metropolis_kernel():
    """Proposals from N(0, 1) for the target N(0, 1/2) have the explicit distribution below."""

    def below(x, y):
        def moves(t):
            return norm.pdf(t) * min(1.0, math.exp((y * y - t * t) / 2))

        stays = 1 - quad(moves, -9, 9, points=[-y, y])[0]
        return quad(moves, -9, x, points=[p for p in (-y, y) if p < x] or None)[0] + stays * (
            x >= y
        )

    proposal = ts.gaussian_kernel(lambda y: 0 * y, 1.0)
    kernel = ts.metropolis(proposal, lambda x: np.sum(x**2), y_range=(0.2, 0.4))
    found = ts.curvature(kernel)
    (first,), (second,) = found.witness
    nodes, weights = numpy.polynomial.legendre.leggauss(8)
    edges = [-7, -3, -1.5, -second, first, second, 1.5, 3, 7]
    distance = sum(
        weight * (b - a) / 2 * abs(below(x, first) - below(x, second))
        for a, b in pairwise(edges)
        for x, weight in zip((a + b) / 2 + (b - a) / 2 * nodes, weights, strict=True)
    )
    assert 1 - found.value == pytest.approx(distance / (second - first), rel=1e-2)
    for kind in ("exc", "var", "poincare"):
        with pytest.raises(ts.DefinitionError, match="outside the paper's setting"):
            SOLVERS[kind](kernel)
