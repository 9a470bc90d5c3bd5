import autograd.numpy as anp
import numpy as np
import pytest
from autograd import grad

from twoscale_check.evaluation import independently
from twoscale_check.functions import calculus
from twoscale_check.functions.compose import Vectorised, bind, negated
from twoscale_check.functions.derivatives import gradient_function
from twoscale_check.functions.differences import difference_gradient
from twoscale_check.functions.graph import apply, lift, variable
from twoscale_check.functions.structure import is_affine
from twoscale_check.functions.tape import Tape
from twoscale_check.functions.user import as_function


def column(*values):
    return np.array(values, dtype=float)[:, None]


def opaque(code):
    """The same function, in a form that cannot be recorded."""
    return lambda x: code(np.frombuffer(x.tobytes(), x.dtype))


@pytest.mark.parametrize("op", calculus.PARTIALS, ids=lambda op: op.__name__)
def test_each_rule_matches_differences(op):
    x, count = variable((2,)), calculus.PARTIALS[op].__code__.co_argcount - 1
    output = apply(op, *[x[0], x[1]][:count])
    points = np.array([[0.3, 0.8], [0.9, 0.35]]) + (op is np.arccosh)
    (slopes,) = Tape([x], [calculus.pull_back(output, x, lift(1))])(points)
    expected = difference_gradient(lambda p: Tape([x], [output])(p)[0], [points])
    assert slopes == pytest.approx(expected.value, rel=1e-8, abs=1e-10)


def test_a_wrong_rule_is_noticed_and_replaced_by_differences(monkeypatch):
    monkeypatch.setitem(calculus.PARTIALS, np.sin, lambda y, a: (y,))
    points = column(0.1, 0.4, 2.0, 3.0)
    assert as_function(np.sin, 1).gradient(points).value == pytest.approx(np.cos(points))


@pytest.mark.parametrize(
    "square",
    [
        lambda x: anp.abs(x) ** 2,
        lambda x: anp.sqrt(x @ x) ** 2,
        lambda x: anp.maximum(x, 0) ** 2 + anp.minimum(x, 0) ** 2,
        lambda x: anp.where(x > 0, x**2, 0) + anp.where(x < 0, x**2, 0),
        lambda x: 0.0 if x[0] == 0 else x[0] ** 3 / x[0],
    ],
)
def test_smooth_functions_written_with_kinks_have_the_right_curvature(square):
    hessian = gradient_function(as_function(square, 1)).gradient(column(0.0, 1.0))
    assert hessian.value.ravel() == pytest.approx([2.0, 2.0], rel=1e-8)


def test_cancellation_shows_in_the_error():
    sinc = as_function(lambda x: anp.where(x == 0, 1.0, anp.sin(x) / x), 1)
    points = column(0.0, 1e-17, 3e-12, 1e-7)
    with independently():
        value, error = sinc.gradient(points)
    assert (np.abs(value + points / 3) <= error).all()
    assert error[0] < 1e-9
    lossy = as_function(lambda x: (x + 1e8) - 1e8, 1)
    assert (np.abs(lossy.values(points) - points[:, 0]) <= lossy.rounding(points)).all()


@pytest.mark.skipif(np.finfo(np.longdouble).maxexp <= 1024, reason="no extended precision")
def test_an_inner_gradient_survives_overflow():
    force = grad(lambda x: anp.sum(-anp.log(1 / (1 + anp.exp(-x)))))
    assert as_function(force, 1).values(column(-400, -900, 5000)) == pytest.approx([-1, -1, 0])


def test_hessian_products_in_a_thousand_dimensions():
    force = gradient_function(as_function(lambda x: anp.sum(x**4 / 4) + x[1:] @ x[:-1], 1000))
    y, v = np.random.default_rng(0).normal(size=(2, 3, 1000))
    padded = np.pad(v, [(0, 0), (1, 1)])
    expected = 3 * y**2 * v + padded[:, 2:] + padded[:, :-2]
    assert force.along((y,), v).value == pytest.approx(expected)
    assert force.pullback((y,), v).value == pytest.approx(expected)


def test_a_gradient_function_can_be_recorded_and_differentiated():
    force = gradient_function(as_function(lambda x: anp.sum(anp.log(anp.cosh(x))), 2))
    step = as_function(lambda y: y - 0.1 * force(y) * y[0], 2, shape=(2,))
    y = np.array([0.4, -900.0])
    assert step.values(y[None])[0] == pytest.approx(y - 0.04 * np.tanh(y))
    assert step.batched
    assert grad(lambda x: force(x)[0])(y / 1000)[0] == pytest.approx(1 / np.cosh(0.0004) ** 2)


def test_second_derivatives_of_a_black_box_have_an_honest_error():
    points = column(-3, 0, 0.2, 40)
    force = gradient_function(as_function(opaque(lambda x: x @ x / 2 + np.cos(x[0])), 1))
    value, error = force.gradient(points)
    assert not force.batched
    assert (np.abs(value[:, 0] - (1 - np.cos(points))) <= error[:, 0]).all()
    assert error.max() < 1e-5


DIFFERENCED = {
    "tiny scale": (lambda x: np.sin(1e5 * x), lambda x: 1e5 * np.cos(1e5 * x), 1e-5, 0, 1e-8),
    "huge scale": (lambda x: np.sin(x / 1e6), lambda x: np.cos(x / 1e6) / 1e6, 1e6, 0, 1e-8),
    "far centre": (lambda x: (x - 1e4) ** 4, lambda x: 4 * (x - 1e4) ** 3, 1, 1e4, 1e-7),
    "near an edge": (np.log, lambda x: 1 / x, 1e-9, 3e-9, 1e-8),
    "near a kink": (np.abs, np.sign, 1e-6, 0, 1e-8),
    "large offset": (lambda x: 1e8 + np.sin(x), np.cos, 1, 0, 1e-4),
    "cancellation": (lambda x: (1e6 + np.sin(x)) - 1e6, np.cos, 1, 0, 1e-4),
    "single precision": (lambda x: np.sin(x.astype("f4")).astype(float), np.cos, 1, 0, 1e-2),
    "narrow bump": (
        lambda x: np.exp(-((1e6 * x) ** 2)),
        lambda x: -2e12 * x * np.exp(-((1e6 * x) ** 2)),
        1e-6,
        0,
        1e-8,
    ),
}


@pytest.mark.parametrize("name", DIFFERENCED)
def test_differences_cover_the_truth_and_are_not_needlessly_wide(name):
    function, slope, scale, centre, accuracy = DIFFERENCED[name]
    points = centre + scale * np.random.default_rng(0).uniform(-2, 2, (500, 1))
    value, error = Vectorised(lambda x: function(x[:, 0]), (1,)).gradient(points)
    assert np.mean(np.abs(value - slope(points)) <= error) >= 0.99
    assert np.median(error) <= accuracy * np.abs(slope(points)).max()


def test_binding_and_negation_keep_derivatives():
    joint = as_function(lambda x, y: x[0] ** 2 * y[1], 1, 2)
    in_x, in_y = bind(joint, 1, np.array([0.0, 3.0])), negated(bind(joint, 0, np.array([2.0])))
    assert in_x.gradient(column(1, 2)).value.ravel().tolist() == [6, 12]
    assert in_y.gradient(np.ones((2, 2))).value.tolist() == [[0, -4], [0, -4]]
    assert (in_x([2.0]), in_y(np.ones(2))) == (12, -4)


def test_only_affine_functions_are_called_affine():
    step = as_function(lambda y, z: np.sin(y) + np.exp(y) * z / 2, 1, 1)
    assert is_affine(step, 1)
    assert not is_affine(step, 0)
    assert is_affine(gradient_function(as_function(lambda x: (x - 1) @ x + x[0] ** 2, 2)))
    assert not is_affine(as_function(lambda x: x[0] if x[0] < 1e9 else 0.0, 1))
    assert not is_affine(as_function(opaque(lambda x: x[0]), 1))


@pytest.mark.parametrize("side", [1, -1])
def test_differences_stay_accurate_right_beside_an_edge(side):
    function = as_function(opaque(lambda x: np.exp(x[0]) if side * x[0] > 0 else np.inf), 1)
    slope, error = function.gradient(side * np.array([[1e-19], [1e-12]]))
    assert (np.abs(slope - 1) <= error).all()
    assert (error < 1e-5).all()


def test_cancellation_inside_a_matrix_product_does_not_cost_the_record():
    turn = np.linalg.qr(np.random.default_rng(0).standard_normal((3, 3)))[0]
    matrix = turn @ np.diag([1, 1e4, 1e8]) @ turn.T
    function = as_function(lambda x: np.dot(x, np.dot(matrix, x)), 3)
    lengths = np.linspace(1, 2, 50)
    assert function.values(np.outer(lengths, turn[:, 0])) == pytest.approx(lengths**2)
    assert function.batched


@pytest.mark.parametrize(
    "tanh",
    [
        grad(lambda t: anp.log(anp.cosh(t))),
        lambda t: anp.sinh(t) * (1 / anp.cosh(t)),
        lambda t: anp.sinh(t) * anp.cosh(t) ** -1,
    ],
)
def test_a_quotient_of_huge_numbers_keeps_its_slope(tanh):
    function = as_function(lambda x: x[0] + tanh(x[0]), 1)
    function.gradient(column(0.3))  # The first use is checked against differences.
    points = column(400.0, -700.0, 9000.0)
    assert function.gradient(points).value == pytest.approx(1.0)
    assert function.along([points], np.ones((1, 1))).value == pytest.approx(1.0)


def test_a_point_beside_a_jump_is_not_blurred_by_it():
    step = as_function(lambda x: anp.where(3 * x[0] > 6.3, 1.0, 0.0), 1)
    assert step.rounding(column(*(2.1 + np.arange(-3, 4) * np.spacing(2.1)))).max() == 0
