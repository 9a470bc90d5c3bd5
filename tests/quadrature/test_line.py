import math

import autograd.numpy as np
import pytest
from scipy import special, stats

import twoscale_check as ts
from twoscale_check.evaluation import independently

NORMAL = ts.Measure(lambda x: x**2 / 2)
UNIFORM = ts.Measure(lambda x: 0.0, support=(0, 1))


def assert_covers(estimate, truth, accuracy=1e-8):
    assert estimate.doubt is None
    assert abs(estimate.value - truth) <= estimate.error + 4e-16 * abs(truth)
    assert estimate.error <= accuracy * abs(truth)


@pytest.mark.parametrize(
    ("measure", "f", "truth"),
    [
        (NORMAL, lambda x: np.exp(8 * x), math.exp(32)),
        (NORMAL, lambda x: np.exp(0.4 * x**2), math.sqrt(5)),
        (NORMAL, lambda x: np.where(x > 12.3, 1.0, 0.0), special.ndtr(-12.3)),
        (NORMAL, lambda x: np.abs(x) ** 0.5, 2**0.25 * math.gamma(0.75) / math.sqrt(math.pi)),
        (UNIFORM, lambda x: np.abs(x - 1 / 7), 37 / 98),
        (UNIFORM, lambda x: np.log(1 - x), -1.0),
        (ts.Measure(lambda x: 1.75 * np.log1p(x**2 / 2.5)), lambda x: x**2, 5.0),
        (ts.Measure(lambda x: 0.9 * np.log(x), support=(0, 1)), lambda x: x, 1 / 11),
    ],
)
def test_expectations_are_covered_by_their_error(measure, f, truth):
    assert_covers(measure.expect(f), truth)
    with independently():
        assert_covers(measure.expect(f), truth)


@pytest.mark.parametrize(
    ("measure", "f"),
    [
        (NORMAL, lambda x: np.exp(x**2)),
        (UNIFORM, lambda x: 1 / x),
        (ts.Measure(lambda x: np.log1p(x**2)), np.abs),
    ],
)
def test_divergent_expectations_are_infinite(measure, f):
    estimate = measure.expect(f)
    assert (estimate.value, estimate.doubt) == (math.inf, None)


def test_overflow_is_not_mistaken_for_divergence():
    estimate = NORMAL.expect(lambda x: np.exp(30 * x))
    assert estimate.lower <= math.exp(450)
    assert estimate.doubt or estimate.value == pytest.approx(math.exp(450))


@pytest.mark.parametrize(
    ("potential", "mass"),
    [
        (lambda x: ((x - 1e4) / 1e-3) ** 2, 1e-3 * math.sqrt(math.pi)),
        (lambda x: (x / 1e8) ** 2, 1e8 * math.sqrt(math.pi)),
        (lambda x: -np.logaddexp(-(x**2), -(((x - 41.3) / 0.1) ** 2)), 1.1 * math.sqrt(math.pi)),
        (lambda x: 0.0 if 1234.5 < x[0] < 1236 else math.inf, 1.5),
        (lambda x: x[0] - 2 * math.log(x[0]), 2.0),
        (lambda x: -0.5 * np.log(1 - x**2), math.pi / 2),
        (lambda x: math.log(math.cosh(x[0])), math.pi),
        (lambda x: np.where(np.abs(x) > 1, np.abs(x), np.inf), 2 / math.e),
    ],
)
def test_the_mass_is_found_without_hints(potential, mass):
    assert_covers(np.exp(ts.Measure(potential).log_normaliser), mass)


@pytest.mark.parametrize(
    ("potential", "message"),
    [
        (lambda x: -(x**2), "log density"),
        (lambda x: -np.log(np.cosh(x)), "log density"),
        (lambda x: 2 * np.log(x[0]) - x[0] if x[0] > 0 else -math.inf, "log density"),
        (lambda x: 0.5 * np.log1p(x**2), "cannot be normalised"),
        (lambda x: np.exp(x), "cannot be normalised"),
        (lambda x: np.sqrt(x) + x, "has mass.*support="),
        (lambda x: np.where(np.abs(x - 0.5) < 0.25, np.nan, x**2), r"x = 0\.25"),
        (lambda x: math.inf, "not finite at any"),
    ],
)
def test_a_bad_potential_is_named(potential, message):
    with pytest.raises(ts.DefinitionError, match=message):
        ts.Measure(potential).expect(lambda x: x)


def test_grid_keeps_relative_accuracy_in_the_tails():
    grid, x = NORMAL.region.grid(100), np.array([-9.0, -1.0, 0.3, 5.0])
    assert grid.cdf(x) == pytest.approx(special.ndtr(x), rel=1e-9, abs=0)
    assert grid.sf(-x) == pytest.approx(special.ndtr(x), rel=1e-9, abs=0)
    u = np.array([1e-15, 0.01, 0.5])
    assert grid.quantile(u) == pytest.approx(special.ndtri(u), abs=1e-9)
    assert grid.quantile(u, upper=True) == pytest.approx(-special.ndtri(u), abs=1e-9)
    # Stein's identity: the flux of x under a standard normal is 1.
    assert grid.flux(grid.x)[np.abs(grid.x) < 9] == pytest.approx(1.0, rel=1e-6)


@pytest.mark.parametrize(
    "law", [stats.gamma(0.5, 3, 2), stats.t(7), stats.beta(2, 3), stats.Normal(mu=3, sigma=2)]
)
def test_scipy_distributions(law):
    variance = law.var() if hasattr(law, "var") else law.variance()
    assert_covers(ts.from_scipy(law).variance(lambda x: x), variance, 1e-6)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ts.from_scipy(stats.poisson(3)), "continuous"),
        (lambda: ts.from_scipy(stats.gamma), "parameters"),
        (lambda: ts.from_scipy(stats.norm(0, -1)), "invalid"),
        (lambda: ts.from_scipy(stats.norm([0, 1])), "array of parameters"),
        (lambda: ts.gaussian([0, 0], [[1, 2], [2, 1]]), "positive definite"),
        (lambda: ts.gaussian([0, 0, 0], [1, 2]), "dimension is 3"),
        (lambda: ts.gaussian(math.nan, 1), "finite"),
        (lambda: ts.Measure(np.sum, dim=21), "limit of 20"),
        (lambda: ts.Measure(np.sum, support=(1, 0)), "low < high"),
    ],
)
def test_bad_arguments_raise_at_once(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


@pytest.mark.parametrize(
    "potential",
    [lambda x: 0.0 if abs(x[0]) < 1 else 1e10, lambda x: -np.log(np.exp(-(x**2)) + 1e-12)],
)
def test_a_capped_potential_is_named_as_the_cause(potential):
    with pytest.raises(ts.DefinitionError, match=r"levels off at .* return inf instead"):
        ts.Measure(potential).expect(np.cos)


def test_the_stub_at_a_vanishing_edge_holds_no_mass_even_if_the_law_is_very_skewed():
    lognormal = ts.Measure(lambda x: np.log(x) + (np.log(x) - 1) ** 2 / 8, support=(0, None))
    (median,) = lognormal.region.grid(90.0).cdf(np.array([math.e]))
    assert median == pytest.approx(0.5, abs=1e-12)


@pytest.mark.parametrize("level", np.linspace(3, 28, 11))
def test_the_error_covers_the_rounding_of_where_a_jump_lies(level):
    normal = ts.Measure(lambda x: ((x - 700.0) / 0.3) ** 2 / 2)
    tail = normal.expect(lambda x: np.where((x - 700.0) / 0.3 > level, 1.0, 0.0))
    assert tail.lower <= math.erfc(level / 2**0.5) / 2 <= tail.upper
