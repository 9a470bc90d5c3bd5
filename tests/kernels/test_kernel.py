import math

import autograd
import autograd.numpy as np
import numpy
import pytest
from scipy.integrate import quad
from scipy.stats import multivariate_normal

import twoscale_check as ts
from tests.constants.kernel_checks import assert_meets

X = numpy.array([[0.3, -1.0], [2.0, 0.5], [0.1, 0.1]])
Y = numpy.array([[1.0, 0.2], [-0.4, 0.7], [1.0, 0.2]])


def test_a_general_kernel_is_normalised_and_its_score_is_centred():
    kernel = ts.Kernel(lambda x, y: x**2 / 2 - x * y + np.cos(y))
    x, y = X[:, :1], Y[:, :1]
    expected = -((x - y)[:, 0] ** 2 + math.log(2 * math.pi)) / 2
    assert kernel.log_density(x, y) == pytest.approx(expected)
    assert kernel.score(x, y).value == pytest.approx(x - y)


@pytest.mark.parametrize(
    ("cov", "matrix"),
    [
        (0.5, lambda y: 0.5 * np.eye(2)),
        ([[2.0, 0.3], [0.3, 1.0]], lambda y: np.array([[2.0, 0.3], [0.3, 1.0]])),
        (lambda y: 1 + y[0] ** 2, lambda y: (1 + y[0] ** 2) * np.eye(2)),
        (lambda y: np.exp(y), lambda y: np.diag(np.exp(y))),
        (lambda y: np.eye(2) + np.outer(y, y), lambda y: np.eye(2) + np.outer(y, y)),
    ],
)
def test_gaussian_kernels_take_a_covariance_in_any_form(cov, matrix):
    kernel = ts.gaussian_kernel(np.sin, cov, dim=2)

    def log_density(x, y):
        return multivariate_normal(np.sin(y), matrix(y)).logpdf(x)

    for x, y, level, score in zip(
        X, Y, kernel.log_density(X, Y), kernel.score(X, Y).value, strict=True
    ):
        slopes = [(log_density(x, y + h) - log_density(x, y - h)) / 2e-6 for h in 1e-6 * np.eye(2)]
        assert level == pytest.approx(log_density(x, y))
        assert score == pytest.approx(slopes, abs=1e-6)
        assert -autograd.grad(kernel.potential, 1)(x, y) == pytest.approx(score)
        assert kernel.at(y).cov == pytest.approx(matrix(y))


def test_the_samplers_steps():
    def potential(x):
        return np.sum(x**2)

    ula = ts.ula(potential, 0.1).at(3.0)
    assert (ula.mean.item(), ula.cov.item()) == pytest.approx((2.4, 0.2))
    assert ts.proximal_forward(0.1).at(3.0).cov.item() == 0.1
    backward = ts.proximal_backward(potential, 0.5).at(3.0)
    assert backward.expect(lambda x: x).value == pytest.approx(1.5)
    assert backward.variance(lambda x: x).value == pytest.approx(0.25)


def well(x):
    return (x**2 - 1) ** 2 + x / 3


def sampler_density(x, y, step):
    """By nested quadrature over the hidden point u."""

    def tether(point, u):
        return math.exp(-well(point) - (point - u) ** 2 / (2 * step))

    def path(u):
        return math.exp(-((u - y) ** 2) / (2 * step)) * tether(x, u) / quad(tether, -4, 4, (u,))[0]

    return quad(path, y - 5, y + 5)[0] / math.sqrt(2 * math.pi * step)


def test_the_proximal_sampler_in_the_plane_is_a_product_for_a_product_target():
    kernel = ts.proximal_sampler(lambda x: np.sum(well(x)), 0.3, dim=2)
    expected = sampler_density(0.4, -0.5, 0.3) * sampler_density(-1.1, 0.8, 0.3)
    x, y = numpy.array([[0.4, -1.1]]), numpy.array([[-0.5, 0.8]])
    assert math.exp(kernel.log_density(x, y)[0]) == pytest.approx(expected, rel=1e-6)
    ahead, behind = (math.log(sampler_density(0.4, -0.5 + h, 0.3)) for h in (1e-4, -1e-4))
    assert kernel.score(x, y).value[0, 0] == pytest.approx((ahead - behind) / 2e-4, rel=1e-5)


def test_constants_of_the_proximal_sampler():
    quadratic = ts.proximal_sampler(lambda x: np.sum(x**2 / 2), 0.5)
    assert_meets(quadratic, "exc", 2 / 3, 1e-9)
    assert_meets(quadratic, "poincare", 1 / 3 + 0.5 * (2 / 3) ** 2, 1e-9)
    # Far out V'' falls to 1, so the same constant is approached there.
    softened = ts.proximal_sampler(lambda x: np.sum(x**2 / 2 + np.log(np.cosh(x))), 0.5)
    assert_meets(softened, "exc", 2 / 3, 1e-6)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ts.ula(np.sum, -0.1), "step"),
        (lambda: ts.proximal_backward(np.sum, math.nan), "step"),
        (lambda: ts.gaussian_kernel(np.sin, [[1, 2], [2, 1]], dim=2), "positive definite"),
        (lambda: ts.Kernel(np.dot, dim=21), "limit"),
        (lambda: ts.ula(np.sum, 0.1, dim=1001), "limit"),
        (lambda: ts.gaussian_kernel(np.sin, np.exp, dim=101), "limited"),
        (lambda: ts.proximal_sampler(np.sum, 0.1, y_range=(1, 0)), "y_range"),
        (lambda: ts.proximal_forward(0.1).at([1.0, 2.0]), "coordinate"),
    ],
)
def test_bad_arguments_raise_at_once(make, message):
    with pytest.raises(ValueError, match=message):
        make()
