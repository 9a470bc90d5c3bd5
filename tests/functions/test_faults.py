"""What a user is told about a function that is wrong, noisy, slow or out of range."""

import itertools
import math
import random
import time

import autograd.numpy as anp
import numpy as np
import pytest

from tests.functions.test_derivatives import opaque
from twoscale_check.errors import DefinitionError
from twoscale_check.evaluation import OutOfTime, independently, time_budget
from twoscale_check.functions.formula import formula
from twoscale_check.functions.user import as_function

POINTS = np.linspace(-3, 3, 41)[:, None]
MEANS = np.array([1.0, 2.0, 3.0])
NOISE = random.Random(0)


def broken(x):
    return x[0] + undefined_name  # noqa: F821


def with_state(period):
    calls = itertools.count()
    return lambda x: x @ x * (1 + next(calls) % period)


FAULTS = {
    "no return": (lambda x: None, "return statement"),
    "text": (lambda x: "1.0", "not a number"),
    "complex": (lambda x: x[0] * 1j, "must be real"),
    "vector": (lambda x: np.array([x[0], 1.0]), r"shape \(2,\).*one number"),
    "exception": (broken, r"NameError.*test_faults.py:\d+ when called at \[0\]"),
    "too short": (lambda x: x[0] * x[1], "IndexError.*set dim"),
    "two arguments": (lambda x, y: x, "one array"),
    "ambiguous": (lambda x: np.sum((x - MEANS) ** 2), "ambiguous. Pass dim"),
    "ambiguous and opaque": (opaque(lambda x: np.sum(x * MEANS)), "ambiguous"),
    "noise": (lambda x: x @ x + 1e-6 * NOISE.random(), "same point"),
    "opaque noise": (opaque(lambda x: x @ x + 1e-6 * NOISE.random()), "same point"),
    **{f"period {n}": (with_state(n), "same point") for n in (2, 3, 4)},
    **{f"opaque period {n}": (opaque(with_state(n)), "same point") for n in (2, 3, 41)},
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_named(name):
    code, message = FAULTS[name]
    with pytest.raises(DefinitionError, match=message):
        as_function(code, 1, dim_given=False).values(POINTS)


def test_broadcasts_that_are_meant_are_accepted():
    expected = ((POINTS - MEANS) ** 2).sum(axis=1)
    for function in (
        as_function(lambda x: np.sum((x[0] - MEANS) ** 2), 1, dim_given=False),
        as_function(lambda x: np.sum((x[:, None] - MEANS) ** 2), 1, dim_given=False),
        as_function(lambda x: np.sum((x - MEANS) ** 2), 1),
    ):
        assert function.values(POINTS) == pytest.approx(expected)


def test_nothing_is_called_before_first_use_and_non_functions_are_refused():
    as_function(broken, 1)
    with pytest.raises(TypeError, match="must be a function"):
        as_function(3.0, 1)
    with pytest.raises(DefinitionError, match="dimension 1"):
        as_function(as_function(broken, 1), 2)


def test_a_variable_that_changes_later_is_caught_on_confirmation():
    scale = [1.0]
    function = as_function(lambda x: scale[0] * (1 + x @ x), 1)
    function.values(POINTS)
    scale[0] = 2.0
    with independently(), pytest.raises(DefinitionError, match="changing a variable"):
        function.values(POINTS)


def test_a_slow_function_runs_out_of_time():
    function = as_function(opaque(lambda x: time.sleep(0.01) or x[0]), 1)
    with pytest.raises(OutOfTime), time_budget(0.05):
        function.values(np.zeros((10_000, 1)))


OVERFLOWING = {
    "log cosh": (lambda x: 0.01 * anp.log(anp.cosh(100 * x)), 1e6, 1e6 - math.log(2) / 100, 1),
    "softplus": (lambda x: anp.log(1 + anp.exp(x)), 1e9, 1e9, 1),
    "mixture": (lambda x: -anp.log(anp.exp(-x * x) + anp.exp(-2 * x * x) / 2), 99, 9801, 198),
    "denormal": (lambda x: -anp.log(anp.exp(-x)), 744, 744, 1),
    "logistic": (lambda x: -anp.log(1 - 1 / (1 + anp.exp(-x))), 50, 50, 1),
    "math": (lambda x: math.log(math.cosh(x[0])), 1e4, 1e4 - math.log(2), 1),
}
if np.finfo(np.longdouble).maxexp > 1024:
    OVERFLOWING["sinh"] = (lambda x: anp.log(2 * anp.sinh(x)), 2000, 2000, 1)
    OVERFLOWING["opaque"] = (opaque(lambda x: np.log(2 * np.sinh(x))), 2000, 2000, 1)


@pytest.mark.parametrize("name", OVERFLOWING)
def test_overflow_is_recovered(name):
    code, x, value, slope = OVERFLOWING[name]
    function, points = as_function(code, 1), np.array([[x], [1.0]], dtype=float)
    with independently():
        assert function.values(points)[0] == pytest.approx(value, rel=1e-10)
    assert function.gradient(points).value[0] == pytest.approx(slope, rel=1e-7)
    assert function.batched == (name != "opaque")


@pytest.mark.parametrize(
    ("code", "x", "cause"),
    [
        (lambda x: np.inf if x[0] < 0 else x[0], -1.0, None),
        (lambda x: anp.where(x < 0, np.inf, anp.exp(-x)), -1e6, None),
        (lambda x: -anp.log(anp.maximum(x, 0)), -1.0, None),
        (opaque(lambda x: math.inf), 0.0, None),
        (lambda x: anp.exp(x), 1e6, "overflow"),
        (lambda x: anp.where(x < 0, np.inf, anp.exp(x)), 1e6, "overflow"),
        (lambda x: -anp.log(x * anp.exp(-x)), 1e6, "underflow"),
        (lambda x: anp.sqrt(x), -1.0, "NaN"),
        (opaque(lambda x: math.exp(x[0])), 1e6, "OverflowError"),
        (opaque(lambda x: math.log(x[0])), -1.0, "ValueError"),
    ],
)
def test_an_accident_is_told_from_a_meant_infinity(code, x, cause):
    function = as_function(code, 1)
    assert not np.isfinite(function.values(np.array([[x]]))[0])
    fault = function.fault(np.array([x]))
    assert fault is None if cause is None else cause in fault


@pytest.mark.parametrize(
    ("code", "text"),
    [
        (lambda x: anp.sum(x**2 / 2 + anp.log(anp.cosh(x))), "x**2/2 + log(cosh(x))"),
        (lambda x: 1 - (x[0] - 2) / (3 * x[0]), "1 - (x - 2)/(3*x)"),
        (lambda x: (-x[0]) ** 2 - (x[0] + 1.5), "(-x)**2 - (x + 1.5)"),
        (lambda x: x[0] if x[0] > 0 else np.inf, "where(x > 0, x, inf)"),
        (lambda x: np.sum(np.cos(x[0] * np.arange(100))), None),
        (opaque(lambda x: x[0]), None),
    ],
)
def test_formulas_read_as_written(code, text):
    assert formula(as_function(code, 1), ["x"]) == text


@pytest.mark.filterwarnings("ignore:Conversion of an array")
@pytest.mark.parametrize("total", [sum, math.fsum], ids=["recorded", "called directly"])
def test_a_point_on_the_line_may_be_used_as_a_number(total):
    function = as_function(lambda x: total([math.cosh(2 * x), float(x) * x[0]]), 1)
    assert function.values(POINTS) == pytest.approx(np.cosh(2 * POINTS[:, 0]) + POINTS[:, 0] ** 2)
    assert function([0.5]) == pytest.approx(math.cosh(1) + 0.25)
