"""What the search finds, and what it refuses to conclude, on conjectures about plain numbers."""

import itertools
import math

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies as st

import twoscale_check as ts
from twoscale_check import Estimate, exact
from twoscale_check.evaluation import is_independent, time_budget
from twoscale_check.search.axes import numbers
from twoscale_check.search.conjecture import run_conjecture
from twoscale_check.settings import Settings, using

UNIT = numbers(0, 1)


def run(function, *, seed=0, effort="quick", options=None, **strategies):
    with using(Settings(seed=seed, effort=effort, certify=False, plots=True)):
        return run_conjecture(function, strategies, **options or {})


def values(example):
    return {name: eval(code) for name, code in example.code.items()}


def on_a_curved_ridge(a, b):
    return exact(1 + 1e-6) - (a - 0.7312) ** 2 - 3 * (b - a * a) ** 2 <= 1


def in_a_kink(a, b):
    return exact(1 + 1e-4) - abs(a - 0.7312) - abs(b - a * a) <= 1


def on_the_edge_of_a_hypothesis(a, b):
    ts.assume(exact(a) ** 2 + b * b <= 1)
    return exact(a) + 2 * b <= math.sqrt(5) * (1 - 1e-5)


def inside_a_thin_hypothesis(a, b):
    ts.assume(abs(exact(a) - 0.3137) <= 1e-4)
    return exact(a) * b <= 0.3


def behind_an_equality(a, b):
    return exact(a) <= a, on_a_curved_ridge(a, b)


def in_the_first_link_of_a_chain(a, b):
    return exact(1.00001) - (a - 0.3737) ** 2 - (b - 0.61) ** 2 <= exact(1) <= 1.0001


@pytest.mark.parametrize(
    "function",
    [
        on_a_curved_ridge,
        in_a_kink,
        on_the_edge_of_a_hypothesis,
        inside_a_thin_hypothesis,
        behind_an_equality,
        in_the_first_link_of_a_chain,
    ],
)
def test_narrow_violations_are_found(function):
    for seed in range(2):
        result = run(function, seed=seed, effort="default", a=UNIT, b=st.floats(0, 1))
        assert result.verdict == "falsified"
        again = function(**values(result.counterexample))
        assert not all(again if isinstance(again, tuple) else [again])


def test_numbers_move_inside_users_own_strategies():
    @st.composite
    def points(draw):
        a = draw(st.floats(-5, 5).filter(lambda t: t != 0).map(lambda t: t / 5))
        return {"a": a, "b": draw(st.tuples(st.booleans(), UNIT))[1]}

    result = run(lambda p: on_a_curved_ridge(**p), effort="default", p=points())
    assert result.verdict == "falsified", result.text()


def test_whole_numbers_move_too():
    result = run(
        lambda n: exact(n) * (1000 - n) <= 249_999, effort="default", n=st.integers(0, 900)
    )
    assert values(result.counterexample) == {"n": 500}


def test_interactive_draws_and_hypothesis_assume_work():
    def conjecture(data, text):
        t = data.draw(UNIT)
        hypothesis.assume(t > 0.1)
        return exact(t) * len(text) <= 2.5

    assert run(conjecture, data=st.data(), text=st.text()).verdict == "falsified"


def test_the_simplest_is_round_and_the_worst_is_the_maximum():
    wide = numbers(0, 9.18)
    result = run(lambda t, idle: exact(t) <= 1.01, t=wide, idle=st.lists(wide))
    assert values(result.counterexample) == {"t": 2, "idle": []}
    assert result.tightness == pytest.approx(9.18 / 1.01)
    assert result.origin == "search"


def test_code_keeps_every_digit():
    arrays = UNIT.map(lambda t: (np.eye(2) * (1 + 1e-10 + t), math.inf))
    result = run(lambda pair: exact(pair[0][0, 0]) <= 1, pair=arrays)
    matrix, infinite = values(result.counterexample)["pair"]
    assert (matrix[1, 1], infinite) == (1 + 1e-10, math.inf)


def test_a_pass_says_how_close_it_came():
    result = run(lambda t: exact(t) * (1 - t) <= 0.5, t=UNIT)
    assert (result.verdict, result.tightness) == ("survived", pytest.approx(0.5))
    assert values(result.worst)["t"] == pytest.approx(0.5, abs=1e-3)
    assert "informative" in result.details["searched"]
    assert max(result.plots[0].curves["closest so far"][1]) == pytest.approx(0.5)


def test_a_pass_names_a_relation_that_was_always_vacuous():
    result = run(lambda t: (exact(t) <= 1, exact(t) <= math.inf), t=UNIT)
    assert result.details["never informative"] == "relation 2"


def test_equality_cases_survive():
    assert run(lambda a, b: 2 * exact(a) * b <= a * a + b * b, a=UNIT, b=UNIT).tightness == 1
    identity = run(lambda t: ts.equal(np.sin(exact(t)) ** 2 + np.cos(t) ** 2, 1), t=UNIT)
    assert (identity.verdict, identity.tightness) == ("survived", None)
    assert abs(identity.margin) < 1e-14


def test_a_seed_reproduces_the_search():
    def search(seed):
        return run(on_a_curved_ridge, seed=seed, a=st.floats(0, 1), b=st.floats(-2, 2)).plots

    assert search(1) == search(1) != search(2)


def test_a_small_space_is_not_searched_twice():
    seen = []
    run(lambda flag: seen.append(flag) or exact(flag) <= 1, flag=st.booleans())
    assert sorted(seen) == [False, True]


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda t: ts.assume(exact(t) >= 2), "met the hypotheses"),
        (lambda t: ts.assume(Estimate(t, 5) <= 2), "met the hypotheses"),
        (lambda t: exact(t) <= math.inf, "informative"),
        (lambda t: Estimate(t, 5) <= 0.5, "informative"),
        (lambda t: [], "informative"),
        (lambda t: np.log(exact(t) - 0.5) <= 1, "not a number"),
        (lambda t: Estimate(t, doubt="no convergence") <= 2, "no convergence"),
        (lambda t: Estimate(t, upper=math.inf) >= 0.01, "only as a bound"),
        (lambda t: exact(t - is_independent()) <= 0.9, "independent evaluation gave"),
        (lambda t: exact(2 + 5 * is_independent()) <= 1, "independent evaluation gave"),
        (lambda t: max(Estimate(1, 0.1), exact(0.95)) >= 1.05, "dropped an error"),
    ],
)
def test_what_cannot_be_checked_is_inconclusive(function, cause):
    result = run(function, t=UNIT)
    assert result.verdict == "inconclusive"
    assert cause in result.reason


def test_a_lost_error_makes_no_counterexample():
    def conjecture(t, bound):
        return exact(math.sqrt(Estimate(1 + t * 1e-6, 1e-6))) <= bound

    assert run(conjecture, t=UNIT, bound=st.just(1)).verdict == "survived"
    assert run(conjecture, t=UNIT, bound=st.just(0.999)).verdict == "falsified"


@pytest.mark.parametrize(
    "function",
    [
        lambda a, t: ts.equal(exact(t) * (2 * a + t), (a + t) ** 2 - a * a),
        lambda a, t: -np.expm1(-exact(t)) <= 1 - math.exp(-t),
        lambda a, t: ts.equal(np.log1p(exact(t)) / t, math.log(1 + t) / t),
    ],
)
def test_cancellation_in_plain_floats_is_no_counterexample(function):
    result = run(function, effort="default", a=numbers(1, 3), t=numbers(1e-10, 1, log=True))
    assert result.verdict == "survived"


@pytest.mark.parametrize(
    "function",
    [lambda t: exact(t) <= t * (1 - 1e-12), lambda t: np.exp(-50 * exact(t)) <= 0.9 * np.exp(-50)],
)
def test_tiny_violations_still_count(function):
    assert run(function, t=numbers(1, 3)).verdict == "falsified"


def test_a_statistical_fluke_is_dismissed():
    calls = itertools.count()
    result = run(lambda t: Estimate(1 + 2e-3 * (next(calls) == 9), 1e-3) <= 1, t=UNIT)
    assert result.verdict == "survived"


@pytest.mark.parametrize(
    ("function", "remedy"),
    [
        (lambda t: None, "returned nothing"),
        (lambda t: t <= 2, "ts.exact"),
        (lambda t: (exact(t) <= 2, True), "ts.exact"),
        (lambda t: exact(t), "must return a relation"),
        (lambda t: exact(t) == t, "ts.equal"),
        (lambda t: ts.assume(exact(t)), "needs a relation"),
        (lambda t: exact(1 / t) >= 0, "ZeroDivisionError"),
    ],
)
def test_mistakes_are_errors(function, remedy):
    result = run(function, t=UNIT)
    assert result.verdict == "error"
    assert remedy in result.reason
    assert result.details["with"] == "t = 0.0"


def test_running_out_of_time_is_not_a_pass():
    with time_budget(-1):
        result = run(lambda t: exact(t) <= 2, t=UNIT)
    assert result.verdict == "inconclusive"
    assert "budget=" in result.reason


def test_a_slow_search_is_shortened_and_says_so(monkeypatch):
    monkeypatch.setattr("twoscale_check.search.schedule.time_left", lambda: 0.0)
    result = run(lambda t: exact(t) <= 2, effort="default", t=UNIT)
    assert result.verdict == "survived"
    assert "25%" in result.details["shortened"]


def test_effort_and_budget_set_the_number_of_examples():
    def count(**choices):
        result = run(lambda t: exact(t) <= 2, t=UNIT, **choices)
        return int(result.details["searched"].split()[0])

    assert count(options={"budget": 0.2}) < count() / 3 < count(effort="default") / 9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"t": 1.0}, "st.just"),
        ({"t": st.floats}, "call it"),
        ({"s": UNIT}, "no parameter named s"),
        ({"t": UNIT, "expect": "false"}, "expect must be"),
        ({"t": UNIT, "budget": 0}, "positive"),
        ({"t": UNIT, "pinned": [{"s": 1}]}, "pinned must be"),
    ],
)
def test_bad_declarations_raise_at_once(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ts.conjecture(**options)(lambda t: None)


@pytest.mark.parametrize("axis", [(-3, 5, False), (1e-3, 50, True), (2, 2, False)])
def test_numbers_work_under_a_plain_given(axis):
    low, high, log = axis
    seen = []

    @hypothesis.settings(database=None, derandomize=True, deadline=None)
    @hypothesis.given(numbers(low, high, log=log))
    def draw(t):
        seen.append(t)

    draw()
    assert seen[0] == min(max(float(log), low), high)
    assert low <= min(seen) <= low + (high - low) / 5 <= max(seen) <= high


@pytest.mark.parametrize("seed", range(5))
def test_a_trivial_equality_does_not_lure_the_search_from_the_edge(seed):
    """The ratio nears 1 for tiny steps, but passes it only at the edge, along the stiff axis."""

    def descent_does_not_expand(step, a, b, c):
        ts.assume(step <= 2.002)
        x = np.array([a, b, c]) - [0.0, 0.3, 0.6]
        return exact(np.linalg.norm(x - step * np.array([1, 0.5, 0.2]) * x)) <= np.linalg.norm(x)

    steps = numbers(1e-4, 10, log=True)
    found = run(
        descent_does_not_expand, seed=seed, effort="default", step=steps, a=UNIT, b=UNIT, c=UNIT
    )
    assert found.verdict == "falsified"


def test_noise_in_the_body_is_not_a_counterexample():
    random = np.random.default_rng(0)

    def mean_square(a):
        return exact(np.mean(random.normal(size=100) ** 2)) <= 1

    assert run(mean_square, effort="default", a=UNIT).verdict == "inconclusive"


def test_a_worst_case_that_is_no_worse_is_the_simplest():
    result = run(lambda a: exact(2 + 1e-13 * a) <= 1, a=UNIT)
    assert values(result.worst) == values(result.counterexample) == {"a": 0}


def test_joining_relations_with_an_operator_names_the_remedy():
    result = run(lambda a: (exact(a) >= 0) & (exact(a) <= 1), a=UNIT)
    assert (result.verdict, "tuple" in result.reason) == ("error", True)


def test_underflow_is_not_a_counterexample():
    result = run(lambda a: exact(1e-200) <= Estimate(0.0, 2e-323), a=UNIT)
    assert result.verdict == "inconclusive"


def test_drawn_functions_of_the_user_are_printed_by_name():
    drawn = dict(f=st.sampled_from([np.sin, np.cos]), g=st.just(in_a_kink))
    example = run(lambda f, g: exact(f(0.0)) <= 0.5, **drawn).counterexample
    assert (example.code["f"], example.formulas["g"]) == ("np.cos", "in_a_kink")
