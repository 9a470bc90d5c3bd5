import math

import numpy as np
import pytest
from scipy import stats

import twoscale_check as ts
import twoscale_strategies as tst
from twoscale_check.theorems.sums import Run, independent_tail

X = tst.Ridge("linear")


@pytest.mark.parametrize("level", [1.0, 2.0, 4.0])
def test_the_tail_of_a_mean_of_exponentials_is_enclosed(level):
    tail = independent_tail(tst.Standard("exponential", 0.0, 1.0), X, 3, level)
    assert tail.lower <= stats.gamma(3).sf(3 * level) <= tail.upper <= 6 * tail.lower


@pytest.mark.parametrize("thinning", [1, 2])
def test_a_stationary_autoregression_has_a_gaussian_mean(thinning):
    times = thinning * np.arange(4)
    variance = np.mean(0.5 ** np.abs(times[:, None] - times))
    run = Run(tst.Linear(0.5, 0.75), ts.gaussian(0.0, 1.0), 2, 4, thinning)
    tail, growth = run.deviations(X, 1.5, 2.0)
    assert tail.lower <= stats.norm.sf(1.5 / math.sqrt(variance)) <= tail.upper <= 20 * tail.lower
    assert abs(growth.value - 2 * variance) <= growth.error < 1e-6


def test_a_nonlinear_chain_agrees_with_simulation():
    random, corner = np.random.default_rng(0), tst.Ridge("logcosh")
    x, total = 2 + random.standard_normal(400_000), 0.0
    for _ in range(3):
        x = x - 0.4 * (x + np.tanh(x)) + math.sqrt(0.8) * random.standard_normal(x.size)
        total = total + np.log(np.cosh(x))
    deviation = total / 3 - total.mean() / 3
    run = Run(tst.ULA(tst.Quadratic() + corner, 0.4), ts.gaussian(2.0, 1.0), 1, 3, 1)
    tail, growth = run.deviations(corner, 0.5, 1.0)
    assert tail.lower <= np.mean(deviation > 0.5) <= tail.upper
    assert growth.value == pytest.approx(np.log(np.mean(np.exp(deviation))), rel=0.02)
