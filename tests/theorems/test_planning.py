import math
from dataclasses import replace

import autograd.numpy as anp
import numpy as np
import pytest
from scipy import integrate, stats

import twoscale_check as ts

STEP, START, RUNS = 0.25, 4.0, 1000
AUTOREGRESSION = ts.gaussian_kernel(lambda y: y / 2, 0.75)
KNOWN = dict(exc=0.5, log_sobolev=0.75)

# Each potential, with its gradient written out for the simulation.
TARGETS = {
    "gaussian": (lambda x: anp.sum(x**2) / 2, lambda x: x),
    "skewed": (lambda x: anp.sum(x**2 / 2 + anp.logaddexp(0, 2 * x)), lambda x: x + 1 + np.tanh(x)),
}


def simulated_means(plan, gradient):
    random = np.random.default_rng(0)

    def advanced(x, steps):
        for _ in range(steps):
            x = x - STEP * gradient(x) + math.sqrt(2 * STEP) * random.standard_normal(x.shape)
        return x

    chains, each = (plan.samples, 1) if plan.scheme == "parallel" else (1, plan.samples)
    points = [advanced(START + random.standard_normal((RUNS, chains)), plan.burn_in)]
    while len(points) < each:
        points.append(advanced(points[-1], plan.thinning))
    return np.mean(points, axis=(0, 2))


@pytest.mark.parametrize("scheme", ["parallel", "single"])
@pytest.mark.parametrize("name", TARGETS)
def test_simulated_chains_have_the_promised_coverage(name, scheme):
    V, gradient = TARGETS[name]
    moments = [integrate.quad(lambda x, k=k: x**k * np.exp(-V(x)), -12, 12)[0] for k in (0, 1)]
    start, tolerance = ts.gaussian(START, 1.0), 0.25
    plan = ts.plan(ts.ula(V, STEP), start, tolerance, 0.9, target=ts.Measure(V), scheme=scheme)

    def missed(plan):
        return np.mean(
            np.abs(simulated_means(plan, gradient) - moments[1] / moments[0]) > tolerance
        )

    assert 0 < plan.bias < plan.error <= tolerance
    assert missed(plan) <= 0.1
    assert missed(replace(plan, samples=plan.samples // 50)) > 0.1


@pytest.mark.parametrize("scheme", ["parallel", "single"])
def test_the_terms_are_those_of_an_autoregression(scheme):
    plan = ts.plan(AUTOREGRESSION, ts.gaussian(8.0, 1.0), 0.9, 0.95, 3.0, scheme=scheme)
    times = plan.burn_in + plan.thinning * np.arange(plan.samples)
    if scheme == "parallel":
        times, cov = times[:1], np.eye(plan.samples)
    else:
        cov = 0.5 ** np.abs(times[:, None] - times)
    assert plan.convergence == pytest.approx(3 * np.mean(8 * 0.5**times))
    assert plan.concentration == pytest.approx(3 * math.sqrt(2 * cov.mean() * math.log(40)))
    assert plan.bias == 0
    assert 0.89 < plan.error <= 0.9


def test_the_bias_is_the_distance_to_the_target():
    plan = ts.plan(AUTOREGRESSION, 0.0, 1.0, 0.9, 2.0, ts.gaussian(0.2, 1.0), **KNOWN)
    assert plan.bias == pytest.approx(0.4)


def test_a_start_in_several_dimensions_is_bounded_from_above():
    kernel = ts.gaussian_kernel(lambda y: y / 2, 0.75, dim=3)
    for start in (np.array([3.0, 4.0, 0.0]), ts.gaussian([3.0, 4.0, 0.0], 1.0)):
        plan = ts.plan(kernel, start, 0.1, 0.9, target=ts.gaussian(np.zeros(3), 1.0))
        assert 5 <= plan.constants["start_distance"] <= 8
        assert plan.bias == pytest.approx(0, abs=1e-6)


def test_it_says_which_constants_were_measured():
    kernel = ts.ula(TARGETS["skewed"][0], STEP)
    plan = ts.plan(kernel, 0.0, 0.1, 0.9)
    assert plan.constants["exc"] == pytest.approx(1 - STEP)
    assert "exc" in plan.measured
    assert "log_sobolev" not in plan.measured
    assert "measured, not proved" in str(plan)
    assert "exc" not in ts.plan(kernel, 0.0, 0.1, 0.9, exc=0.75).measured
    assert "exc" in ts.plan(kernel, 0.0, 0.1, 0.9, exc=ts.exc_constant(kernel)).measured


def test_the_thinning_can_be_fixed():
    plan = ts.plan(AUTOREGRESSION, 0.0, 0.1, 0.9, scheme="single", thinning=7, **KNOWN)
    assert plan.thinning == 7


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (dict(kernel=ts.proximal_forward(1.0)), "does not contract"),
        (dict(kernel=ts.ula(lambda x: anp.sum((x**2 - 1) ** 2), 0.1)), "does not contract"),
        (dict(kernel=ts.ula(lambda x: anp.sum(anp.sqrt(1 + x**2)), 0.1)), "does not contract"),
        (dict(target=ts.gaussian(1.0, 1.0)), "bias alone"),
        (dict(start=ts.from_scipy(stats.laplace())), "no finite log-Sobolev"),
        (dict(kernel=ts.gaussian_kernel(anp.sin, 1.0, y_range=(1, 2))), "outside the kernel's y_"),
        (dict(start=[0.0, 0.0]), "coordinate"),
        (dict(tolerance=1e-12), "more than"),
        (dict(tolerance=0.0), "tolerance"),
        (dict(confidence=95), "below 1"),
        (dict(scheme="serial"), "scheme"),
        (dict(thinning=2), "single"),
        (dict(exc=-0.5), "exc"),
    ],
)
def test_refusals(changes, message):
    arguments = dict(kernel=AUTOREGRESSION, start=0.0, tolerance=0.1, confidence=0.9)
    with pytest.raises(ValueError, match=message):
        ts.plan(**arguments | changes)
