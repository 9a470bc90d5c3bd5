"""Conjectures about drawn measures and functions, from end to end."""

import numpy as np
import pytest

import twoscale_check as ts
import twoscale_strategies as tst
from benchmarks.literature import INEQUALITIES
from twoscale_check.search.conjecture import run_conjecture
from twoscale_check.settings import Settings, using

GAUSSIANS = tst.gaussians()


def run(function, strategies, certify=False, **options):
    with using(Settings(seed=0, certify=certify)):
        return run_conjecture(function, strategies, **options)


@pytest.mark.parametrize("name", INEQUALITIES)
def test_theorems_survive_a_short_search(name):
    theorem = INEQUALITIES[name]
    assert run(theorem.form(true=True), theorem.strategies, budget=0.02).verdict == "survived"


@pytest.mark.parametrize("name", ["popoviciu", "nelson", "ula_step", "reverse_transport"])
def test_twins_that_need_climbing_are_caught(name):
    twin = INEQUALITIES[name]
    assert run(twin.form(true=False), twin.strategies, polish=0).verdict == "falsified"


def test_a_counterexample_is_certified_and_its_code_rebuilds_it():
    def bias(rho, pi, f):
        return abs(rho.expect(f) - pi.expect(f)) <= f.bound * ts.tv(rho, pi)

    result = run(bias, dict(rho=GAUSSIANS, pi=GAUSSIANS, f=tst.bounded_functions()), certify=True)
    assert (result.certified, result.dim) == (True, 1)
    assert result.tightness == pytest.approx(2, abs=1e-3)
    for example in (result.counterexample, result.worst):
        relation = bias(**{name: eval(code) for name, code in example.code.items()})
        assert relation.ratio == example.ratio


def test_a_closed_form_in_plain_floats_is_not_falsified():
    def identity(a, b):
        ratio, shift = a.cov[0, 0] / b.cov[0, 0], a.mean[0] - b.mean[0]
        return ts.equal(ts.kl(a, b), (ratio + shift**2 / b.cov[0, 0] - 1 - np.log(ratio)) / 2)

    assert run(identity, dict(a=GAUSSIANS, b=GAUSSIANS)).verdict == "survived"


def test_a_lambda_does_not_hide_a_narrow_feature_of_a_drawn_function():
    def identity(m, f):
        return ts.equal(m.expect(lambda x: f(x)), m.expect(f))

    pinned = [dict(m=ts.gaussian(0, 0.5), f=tst.Bump(centre=9.0, width=0.006))]
    strategies = dict(m=GAUSSIANS, f=tst.bounded_functions())
    assert run(identity, strategies, pinned=pinned, budget=0.1).verdict == "survived"


@pytest.mark.parametrize(
    ("function", "dim", "cause"),
    [(lambda m, f: m.entropy(f) >= 0, 1, "domain"), (lambda m, f: m.variance(f) >= 0, 2, "dim")],
)
def test_mistakes_about_measures_are_errors(function, dim, cause):
    result = run(function, dict(m=tst.gaussians(dim), f=tst.smooth_functions()))
    assert result.verdict == "error"
    assert cause in result.reason
