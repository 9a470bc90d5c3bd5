import math
import operator
from fractions import Fraction

import autograd.numpy as anp
import numpy as np
import pytest

import twoscale_check as ts
from twoscale_check import Estimate
from twoscale_check.quadrature.intervals import RULES

INF = math.inf
AT_LEAST_TWO = Estimate(2, 1e-9, upper=INF)
DIVERGENT = Estimate(INF, lower=5)


@pytest.mark.parametrize("ufunc", RULES, ids=lambda ufunc: ufunc.__name__)
def test_every_value_within_the_errors_lands_within_the_result(ufunc):
    random, checked = np.random.default_rng(0), 0
    for _ in range(60):
        values = random.choice([-3, -2, -0.4, 0, 0.3, 0.9, 2, 3], ufunc.nin)
        errors = random.choice([0, 1e-6, 0.5], ufunc.nin)
        result = ufunc(*map(Estimate, values, errors))
        nearby = values + errors * random.uniform(-1, 1, (30, ufunc.nin))
        with np.errstate(all="ignore"):
            truths = ufunc(*nearby.T)
        if result.doubt is None:
            truths = truths[~np.isnan(truths)]
            assert ((result.lower <= truths) & (truths <= result.upper)).all()
            checked += len(truths)
    assert checked > 100


def test_errors_are_not_much_larger_than_they_must_be():
    assert np.exp(Estimate(1, 1e-6)).error == pytest.approx(math.e * 1e-6, rel=1e-3)
    assert (Estimate(2, 1e-6) * Estimate(3, 1e-6)).error == pytest.approx(5e-6, rel=1e-3)
    assert ts.exact(0.1).error == 0


@pytest.mark.parametrize("operation", [operator.add, operator.sub, operator.mul, operator.truediv])
def test_rounding_is_included(operation):
    for a, b in np.random.default_rng(1).normal(size=(50, 2)):
        result = operation(ts.exact(a), ts.exact(b))
        assert result.lower <= operation(Fraction(a), Fraction(b)) <= result.upper


def test_cancellation_does_not_break_an_identity():
    assert ts.equal(ts.exact(1e-17) + 1 - 1, 1e-17)
    assert ts.exact(0.1 + 0.2) <= 0.3
    assert not ts.exact(0.3 + 1e-14) <= 0.3


def test_numpy_and_autograd_take_estimates_on_either_side():
    e = Estimate(4, 1e-6)
    for result in (np.float64(8) / e, anp.sqrt(e), np.array(6.0) - e, np.mean([e, 0])):
        assert (result.value, result.error > 1e-7) == (2, True)
    assert (np.float64(5) <= e).status == "violated"
    assert [r.status for r in np.array([1.0, 5.0]) <= e] == ["holds", "violated"]
    assert np.sqrt(np.array([e, e]))[1].value == 2


def test_a_value_just_outside_a_domain_is_taken_at_its_edge():
    assert np.sqrt(Estimate(-1e-17, 1e-16)).value == 0
    assert (Estimate(-1e-17, 1e-16) ** 0.5).upper < 1e-7


@pytest.mark.parametrize(
    ("relation", "status"),
    [
        (Estimate(1.1, 0.2) <= 1, "holds"),
        (Estimate(1.3, 0.2) < 1, "violated"),
        (Estimate(1.3, 0.2) > 1, "holds"),
        (ts.equal(Estimate(1, 0.1), 1.05), "holds"),
        (ts.equal(Estimate(1, 0.1), 1.2), "violated"),
        (AT_LEAST_TWO <= 1, "violated"),
        (AT_LEAST_TWO <= 3, "holds"),
        (AT_LEAST_TWO >= 3, "undecided"),
        (1 / AT_LEAST_TWO <= 0.1, "undecided"),
        (1 / AT_LEAST_TWO >= 1, "violated"),
        (AT_LEAST_TWO - AT_LEAST_TWO >= 1, "undecided"),
        (DIVERGENT <= 4, "violated"),
        (DIVERGENT <= 6, "undecided"),
        (DIVERGENT >= 1e9, "holds"),
        (DIVERGENT - DIVERGENT <= 0, "undecided"),
        (DIVERGENT * 0 <= -1, "undecided"),
        (Estimate(INF) <= 1e300, "violated"),
        (np.log(np.exp(ts.exact(800))) <= 801, "undecided"),
        (np.exp(ts.exact(-800)) * 1e300 * 1e300 >= 1, "holds"),
        (1 / Estimate(1e-17, 1e-16) <= 1, "undecided"),
        (np.log(ts.exact(-1)) <= 0, "undecided"),
        (ts.exact(math.nan) <= 0, "undecided"),
        (2 * Estimate(5, doubt="no convergence") <= 1, "undecided"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_status(relation, status):
    assert relation.status == status
    if status == "undecided":
        with pytest.raises(ts.Inconclusive, match=r"\w"):
            bool(relation)
    else:
        assert bool(relation) == (status == "holds")


def test_ratio_and_margin():
    assert (ts.exact(4) >= 3).ratio == 0.75
    assert (ts.exact(-4) <= -3).ratio is None
    assert (ts.exact(-4) <= -3).margin == 1
    assert ts.equal(1, 3).margin == -2


def test_mistakes_name_their_remedy():
    with pytest.raises(TypeError, match=r"ts\.equal"):
        _ = ts.exact(1) == 1
    with pytest.raises(TypeError, match="cannot carry an error"):
        np.arctan2(ts.exact(1), 2)
    with pytest.raises(TypeError, match="one real number"):
        ts.exact([1, 2])
    with pytest.raises(ts.Inconclusive, match="no convergence"):
        float(Estimate(1, doubt="no convergence"))
