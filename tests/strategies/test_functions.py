import autograd
import numpy as np
import pytest
from hypothesis import strategies as st

import twoscale_check as ts
import twoscale_strategies as tst
from tests.strategies.drawing import drawn, rebuilt

FAMILIES = [
    tst.strongly_convex_potentials,
    tst.bounded_perturbations,
    tst.lipschitz_perturbations,
    tst.smooth_functions,
    tst.positive_functions,
    tst.lipschitz_functions,
    tst.bounded_functions,
]
pytestmark = pytest.mark.filterwarnings("ignore:Output seems independent of input")
FAR = np.geomspace(20, 1e5, 30)


def line(f):
    """Points that resolve every feature, and reach far out."""
    knots = np.unique([-20, 20, *f.breaks])
    fine = np.interp(np.linspace(0, len(knots) - 1, 8001), np.arange(len(knots)), knots)
    return np.concatenate([fine, np.linspace(-20, 20, 8001), FAR, -FAR])[:, None]


def derivatives(f, x):
    """By autograd through the formula for the value, so not by the hand-written gradient."""
    first = autograd.elementwise_grad(f)
    with np.errstate(all="ignore"):
        return first(x), autograd.elementwise_grad(first)(x)


@pytest.mark.parametrize("family", FAMILIES)
def test_bounds_are_true_in_one_dimension(family):
    for f in drawn(family(), 40):
        x = line(f)
        values, (first, second) = f.values(x), derivatives(f, x)
        room = 1e-12 * (1 + np.nan_to_num(f.bound, posinf=0))
        assert f.infimum - room <= np.nanmin(values) <= np.nanmax(values) <= f.supremum + room, f
        assert np.nanmax(abs(first)) <= f.lipschitz * (1 + 1e-9), f
        assert np.nanmax(abs(second)) <= f.smoothness * (1 + 1e-9), f
        assert np.nanmin(second) >= f.strong_convexity - 1e-9 * min(f.smoothness, 1e6), f


@pytest.mark.parametrize(
    ("family", "constant", "measure"),
    [
        (tst.strongly_convex_potentials, "strong_convexity", lambda v, d, dd: np.nanmin(dd)),
        (tst.strongly_convex_potentials, "smoothness", lambda v, d, dd: np.nanmax(dd)),
        (tst.bounded_perturbations, "oscillation", lambda v, d, dd: np.ptp(v)),
        (tst.lipschitz_perturbations, "lipschitz", lambda v, d, dd: np.nanmax(abs(d))),
        (tst.lipschitz_functions, "lipschitz", lambda v, d, dd: np.nanmax(abs(d))),
        (tst.bounded_functions, "bound", lambda v, d, dd: abs(v).max()),
    ],
)
def test_bounds_are_sharp_except_for_sums(family, constant, measure):
    for f in drawn(family(), 40):
        if family is tst.strongly_convex_potentials or len(f.combination.terms) == 1:
            x = line(f)
            found = measure(f.values(x), *derivatives(f, x))
            assert getattr(f, constant) == pytest.approx(found, rel=1e-3, abs=1e-4 * f.smoothness)


@pytest.mark.parametrize("family", FAMILIES)
def test_gradients_and_bounds_in_three_dimensions(family):
    points = np.random.default_rng(0).normal(scale=2, size=(3, 3))
    for f in drawn(family(3), 25):
        values, slopes = f.values(points), f.gradient(points).value
        for x, value, slope in zip(points, values, slopes, strict=True):
            assert f(x) == pytest.approx(value)
            assert autograd.grad(f)(x) == pytest.approx(slope, rel=1e-9, abs=1e-12)
            assert np.linalg.norm(slope) <= f.lipschitz * (1 + 1e-12)
        eigenvalues = np.linalg.eigvalsh(autograd.jacobian(f.grad)(points[0]))
        room = 1e-12 * abs(eigenvalues).max()
        assert f.strong_convexity - room <= eigenvalues[0], f
        assert abs(eigenvalues).max() <= f.smoothness + room, f


@pytest.mark.parametrize("family", FAMILIES)
def test_repr_rebuilds_exactly_in_any_dimension(family):
    for f in drawn(family(st.sampled_from([1, 2, 40])), 25):
        points = np.random.default_rng(0).normal(size=(4, f.dim))
        assert np.array_equal(rebuilt(f).values(points), f.values(points))
        assert rebuilt(f).bounds[:2] == f.bounds[:2]
        assert "tst." not in str(f)


@pytest.mark.parametrize("dim", [1, 3])
@pytest.mark.parametrize(("least", "most"), [(1, 1), (0.3, 0.7), (50, None), (None, 0.01)])
def test_limits_on_curvature_hold_to_the_last_bit(dim, least, most):
    potentials = tst.strongly_convex_potentials(
        dim, min_strong_convexity=least, max_smoothness=most
    )
    for V in drawn(potentials, 30):
        assert (least or 1e-9) <= V.strong_convexity <= V.smoothness <= (most or np.inf)


@pytest.mark.parametrize(
    ("family", "constant"),
    [
        (tst.bounded_functions, "bound"),
        (tst.bounded_perturbations, "oscillation"),
        (tst.lipschitz_functions, "lipschitz"),
        (tst.lipschitz_perturbations, "lipschitz"),
    ],
)
def test_limits_on_size_hold_to_the_last_bit(family, constant):
    sizes = [getattr(f, constant) for f in drawn(family(2, **{f"max_{constant}": 0.7}))]
    assert max(sizes) == pytest.approx(0.7)
    assert max(sizes) <= 0.7


def test_the_simplest_draws_are_the_equality_cases():
    simplest = [str(drawn(family(), 1)[0]) for family in FAMILIES]
    assert simplest == ["x²/2", "0.5·tanh(x)", "x", "x", "exp(x)", "x", "tanh(x)"]


def test_every_kind_of_potential_is_drawn():
    x = np.array([[-1e4], [0.0], [1e4]])
    curvatures = [derivatives(V, x)[1][:, 0] for V in drawn(tst.strongly_convex_potentials(), 150)]
    assert any(left == bulk == right for left, bulk, right in curvatures)
    assert any(left > 2 * right for left, _, right in curvatures)
    assert any(right > 2 * left for left, _, right in curvatures)
    assert any(bulk > 1.5 * max(left, right) for left, bulk, right in curvatures)
    assert any(1.5 * bulk < min(left, right) for left, bulk, right in curvatures)
    assert any(
        V.smoothness > 100 * V.strong_convexity for V in drawn(tst.strongly_convex_potentials(2))
    )


def test_every_kind_of_function_is_drawn():
    functions = drawn(tst.smooth_functions(), 400)
    terms = [term for f in functions for _, term in f.combination.terms]
    assert any(f.smoothness == 0 for f in functions)
    assert any(isinstance(term, tst.Exp) and term.log.lipschitz > 4 for term in terms)
    assert any(isinstance(term, tst.Bump) and abs(term.centre) > 5 * term.width for term in terms)
    assert any(getattr(term, "profile", "") == "sin" and term.width < 0.3 for term in terms)
    assert any(f.lipschitz > 100 * f.bound for f in drawn(tst.bounded_functions(), 100))


def test_positive_functions_are_positive():
    x = np.linspace(-50, 50, 1001)[:, None]
    assert all((f.values(x) > 0).all() for f in drawn(tst.positive_functions(), 100))


def test_constants_follow_sums_and_multiples():
    f = np.float64(3) * tst.Quadratic(1.0) - tst.Ridge("logcosh", centre=1, width=2) / 0.5 + 1
    assert (f.strong_convexity, f.smoothness, f.lipschitz) == (2.5, 3, np.inf)
    assert str(f) == "3·x²/2 - 2·log cosh((x - 1)/2) + 1"
    assert f(3.0) == pytest.approx(13.5 - 2 * np.log(np.cosh(1)) + 1)


def test_an_inexact_bound_is_rounded_outward():
    assert tst.Ridge("sin", width=3).lipschitz == np.nextafter(1 / 3, 1)


def test_functions_combine_with_plain_callables():
    f = tst.Ridge("linear") + (lambda x: x[0] ** 2)
    assert f(np.array([2.0])) == 6
    assert (tst.Ridge("linear") ** 3)(np.array([2.0])) == 8


def test_mismatched_dimensions_are_refused():
    with pytest.raises(ts.DefinitionError, match="same dim"):
        tst.Bump([0, 0]) + tst.Bump(0)
    with pytest.raises(ts.DefinitionError, match="same dim"):
        tst.Bump(0)(np.zeros(2))


def test_one_strategy_of_dimensions_gives_one_dimension():
    dims = st.integers(1, 4)
    triples = drawn(st.tuples(tst.smooth_functions(dims), tst.gaussians(dims), tst.vectors(dims)))
    assert all(f.dim == m.dim == len(x) for f, m, x in triples)
    assert {f.dim for f, _, _ in triples} == {1, 2, 3, 4}


@pytest.mark.parametrize(
    "make",
    [
        lambda: tst.smooth_functions(0),
        lambda: tst.bounded_functions(max_bound=-1),
        lambda: tst.strongly_convex_potentials(min_strong_convexity=2, max_smoothness=1),
        lambda: tst.reals(1, 0),
        lambda: tst.phis(max_p=2),
        lambda: tst.measures(21),
        lambda: tst.measures(finite="lsi"),
        lambda: tst.kernels(kinds="heteroscedastic", finite="mgf"),
        lambda: tst.Ridge("cosh"),
        lambda: tst.Quadratic([[1, 2], [0, 1]]),
    ],
)
def test_bad_arguments_raise_at_once(make):
    with pytest.raises(ValueError):
        make()


@pytest.mark.parametrize(
    "combine",
    [np.exp, abs, lambda f: 1 / f, lambda f: f**2, lambda f: np.maximum(f, -0.2), lambda f: 1 - f],
)
def test_a_function_combines_as_its_values_do(combine):
    f, x = tst.Ridge("tanh"), np.array([-0.7])
    assert combine(f)(x) == pytest.approx(combine(np.tanh(-0.7)))


def test_numpy_numbers_keep_the_constants():
    f = tst.Ridge("tanh")
    assert (np.float64(2) * f).lipschitz == (np.array([[2.0]]) * f).lipschitz == 2
    assert (np.float64(2) - f).supremum == 3
