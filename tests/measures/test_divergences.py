import math
from functools import partial

import autograd.numpy as np
import pytest
from scipy.linalg import sqrtm
from scipy.special import ndtr

import twoscale_check as ts
from tests.laws import STANDARD, assert_matches, cauchy, laplace, normal, uniform

WRITTEN_XLOGX = ts.Phi(lambda t: t * np.log(t), (0, None))
DISTANCES = {
    "tv": ts.tv,
    "kl": ts.kl,
    "renyi 2": partial(ts.renyi, q=2),
    "renyi 1/2": partial(ts.renyi, q=0.5),
    "power": partial(ts.f_divergence, phi=ts.power_phi(1.5)),
    "written": partial(ts.f_divergence, phi=WRITTEN_XLOGX),
    "fisher": ts.fisher,
    "w1": ts.w1,
    "w2": ts.w2,
}


def for_a_shift(name, m):
    return {
        "tv": math.erf(m / math.sqrt(8)),
        "kl": m**2 / 2,
        "renyi 2": m**2,
        "renyi 1/2": m**2 / 4,
        "power": math.expm1(2 * m**2 / 9),
        "written": m**2 / 2,
        "fisher": m**2,
        "w1": m,
        "w2": m,
    }[name]


@pytest.mark.parametrize("name", DISTANCES)
@pytest.mark.parametrize("shift", [1e-6, 1.0, 40.0])
@pytest.mark.parametrize("law", [normal, ts.gaussian])
def test_shifted_gaussians(name, shift, law):
    found = DISTANCES[name](law(shift, 1), law(0, 1))
    assert_matches(found, for_a_shift(name, shift), relative=1e-6)


@pytest.mark.parametrize("name", DISTANCES)
@pytest.mark.parametrize(("mean", "variance"), [(1, 1.5), (0, 1 + 1e-6), (0.3, 1e-4), (0, 5)])
def test_closed_forms_match_quadrature(name, mean, variance):
    closed = DISTANCES[name](ts.gaussian(mean, variance), STANDARD)
    found = DISTANCES[name](normal(mean, variance), normal(0, 1))
    assert found.value == pytest.approx(closed.value, rel=1e-7, abs=0)
    assert found.value == math.inf or abs(found.value - closed.value) <= found.error + closed.error


def test_gaussians_in_many_dimensions():
    random, dim = np.random.default_rng(1), 30
    first, second = (root @ root.T + np.eye(dim) for root in random.normal(size=(2, dim, dim)))
    shift = random.normal(size=dim)
    a, b = ts.gaussian(shift, first), ts.gaussian(0 * shift, second)
    ratio, precision = np.linalg.solve(second, first), np.linalg.inv(second)
    kl = (np.trace(ratio) - dim - np.linalg.slogdet(ratio)[1] + shift @ precision @ shift) / 2
    bures = np.trace(first + second - 2 * sqrtm(sqrtm(second) @ first @ sqrtm(second)))
    gap = precision - np.linalg.inv(first)
    assert ts.kl(a, b).value == pytest.approx(kl)
    assert ts.w2(a, b).value == pytest.approx(math.sqrt(shift @ shift + bures))
    assert ts.fisher(a, b).value == pytest.approx(
        np.trace(gap @ first @ gap) + np.sum((precision @ shift) ** 2)
    )


@pytest.mark.parametrize("name", DISTANCES)
def test_rounding_in_a_closed_form_is_not_a_distance(name):
    kernel = ts.gaussian_kernel(lambda y: 0.997 * y + 0.1, 0.3)
    limit = kernel.stationary()
    assert DISTANCES[name](kernel.iterate(limit, 7), limit).lower <= 0


def test_unequal_supports():
    assert_matches(ts.kl(uniform(0, 0.1), uniform(0, 1)), math.log(10))
    assert_matches(ts.tv(uniform(0, 1), uniform(0.5, 3)), 0.8)
    assert_matches(ts.renyi(uniform(0, 1), uniform(0.5, 1.5), 0.5), 2 * math.log(2))
    assert_matches(ts.w1(uniform(0, 1), uniform(2, 3)), 2.0)
    assert_matches(ts.w2(uniform(0, 1), uniform(0, 2)), math.sqrt(1 / 3))


@pytest.mark.parametrize(
    "infinite",
    [
        lambda: ts.kl(uniform(0, 1), uniform(0, 0.9)),
        lambda: ts.kl(STANDARD, uniform(-100, 100)),
        lambda: ts.kl(cauchy(), STANDARD),
        lambda: ts.renyi(laplace(), STANDARD, 1.01),
        lambda: ts.renyi(uniform(0, 1), uniform(2, 3), 0.5),
        lambda: ts.f_divergence(uniform(0, 1), STANDARD, ts.Phi(lambda t: -np.log(t), (0, None))),
        lambda: ts.fisher(uniform(0, 1), STANDARD),
        lambda: ts.fisher(ts.Measure(lambda x: x[0] ** 2 / 2 + (x[0] > 0.3)), STANDARD),
        lambda: ts.w1(cauchy(), STANDARD),
        lambda: ts.w2(cauchy(), STANDARD),
    ],
)
def test_infinite_divergences(infinite):
    assert infinite().value == math.inf


def test_overflow_is_not_the_end_of_a_support():
    steep = ts.Measure(lambda x: np.cosh(x[0]))
    assert math.isfinite(ts.kl(STANDARD, steep).value)
    assert_matches(ts.tv(steep, ts.gaussian(2000, 1)), 1.0)


def test_a_phi_that_grows_linearly_gives_total_variation():
    half_gap = ts.Phi(lambda t: np.abs(t - 1) / 2, (0, None))
    assert_matches(ts.f_divergence(uniform(0, 1), uniform(0.5, 3), half_gap), 0.8)


@pytest.mark.parametrize("distance", [ts.w1, ts.w2])
def test_transport_across_a_gap(distance):
    def two_wells(shift):
        return ts.FiniteMixture([3, 7], [ts.gaussian(shift, 1), ts.gaussian(100 + shift, 0.01)])

    assert_matches(distance(two_wells(0), two_wells(1)), 1.0)


def test_two_dimensions():
    a = ts.Measure(lambda x: np.sum((x - 0.5) ** 2) / 2, dim=2)
    b = ts.gaussian([0, 0], 1)
    assert_matches(ts.kl(a, b), 0.25, relative=1e-6)
    assert_matches(ts.tv(a, b), 2 * ndtr(math.sqrt(0.125)) - 1, relative=1e-3)
    with pytest.raises(ts.Inconclusive, match="one dimension"):
        ts.w1(a, b)


def test_products_add_up_in_any_dimension():
    a, b = ts.product(*[normal(1, 1)] * 50), ts.gaussian(np.zeros(50), 1)
    assert_matches(ts.kl(a, b), 25.0)


def test_bad_arguments():
    with pytest.raises(ValueError, match="one dimension"):
        ts.kl(STANDARD, ts.gaussian([0, 0], 1))
    with pytest.raises(TypeError, match="takes measures"):
        ts.tv(STANDARD, ts.proximal_forward(1))
    with pytest.raises(ValueError, match="order"):
        ts.renyi(STANDARD, STANDARD, -1)
