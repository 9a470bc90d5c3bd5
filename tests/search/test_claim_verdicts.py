"""The rules that turn a constant and a claim into a verdict."""

import math
from dataclasses import replace

import autograd.numpy as np
import pytest

import twoscale_check as ts
from twoscale_check.claims import parse_claims
from twoscale_check.constants.constant import Constant, Sides
from twoscale_check.evaluation import is_independent
from twoscale_check.search import claims, evidence
from twoscale_check.settings import Settings, using

UNIFORM = ts.Measure(lambda x: 0 * x[0], support=(0, math.pi))  # both constants are 1
LAPLACE = ts.Measure(lambda x: np.abs(x[0]))  # Poincaré constant 4, not attained
HALVING = ts.gaussian_kernel(lambda y: y / 2, 0.25)
SHARP = {"poincare": 0.25, "log_sobolev": 0.25, "exc": 0.5, "exc_l1": 0.5, "var": 1, "mgf": 1}


@pytest.fixture(autouse=True)
def no_certificates():
    with using(Settings(certify=False)):
        yield


def check(subject, metric=None, **statement):
    return claims.check_claim(*parse_claims(subject, statement, metric))


@pytest.mark.parametrize(
    ("subject", "kind", "sharp", "short"),
    [
        (UNIFORM, "poincare", 1, 1e-8),
        (UNIFORM, "log_sobolev", 1, 1e-2),
        (LAPLACE, "poincare", 4, 1e-2),
        *[(HALVING, kind, sharp, 1e-5) for kind, sharp in SHARP.items()],
        (HALVING, "curvature", 0.5, -1e-5),
    ],
)
def test_an_exact_claim_survives_and_a_short_one_does_not(subject, kind, sharp, short):
    exact, false = (check(subject, **{kind: sharp * factor}) for factor in (1, 1 - short))
    assert (exact.verdict, false.verdict) == ("survived", "falsified")
    assert 0.999 < exact.tightness <= 1 < false.tightness
    assert false.counterexample.ratio > 1


def test_a_metric_changes_the_constant():
    measure = ts.gaussian([0, 0], [1, 4])
    assert check(measure, [1, 0.25], poincare=1).verdict == "survived"
    assert check(measure, poincare=1).verdict == "falsified"


def test_claims_of_zero_and_infinity():
    forgetful = ts.gaussian_kernel(lambda y: 0 * y, 1.0)
    assert check(forgetful, exc=0).verdict == check(forgetful, curvature=1).verdict == "survived"
    assert check(HALVING, exc=0).verdict == "falsified"
    assert check(LAPLACE, log_sobolev=math.inf).verdict == "survived"


def test_agreements():
    by_code = ts.Kernel.from_step(lambda y, z: y / 2 + z / 2)
    slip = ts.Kernel.from_step(lambda y, z: y / 2 + z / 4)
    assert check(by_code, same_as=HALVING).verdict == "survived"
    assert check(slip, same_as=HALVING).verdict == "falsified"
    assert check(HALVING, invariant=ts.gaussian(0, 1 / 3)).verdict == "survived"
    assert check(HALVING, invariant=ts.gaussian(0, 0.34)).verdict == "falsified"


def solver_reporting(value, error=0.0, confirmed=None, **fields):
    def confirm():
        assert is_independent()
        return Sides(confirmed or ts.Estimate(value, error), ts.Estimate(1.0))

    fields = {"upper": math.inf, "witness": "w", **fields}
    return Constant(value, error, kind="poincare", subject=UNIFORM, confirm=confirm, **fields)


@pytest.mark.parametrize(
    ("constant", "verdict", "reason"),
    [
        (solver_reporting(1.5), "falsified", ""),
        (solver_reporting(1 + 1e-15), "survived", ""),
        (solver_reporting(1.001, 0.002), "survived", ""),
        (solver_reporting(0.2, 0.3), "survived", ""),
        (solver_reporting(1.5, confirmed=ts.Estimate(0.9)), "inconclusive", "did not confirm"),
        (solver_reporting(1.5, confirmed=ts.Estimate(2, doubt="rough")), "inconclusive", "rough"),
        (solver_reporting(1.5, confirmed=ts.Estimate(math.nan)), "inconclusive", "not a number"),
        (solver_reporting(1.5, lower=0.9), "inconclusive", "looks false"),
        (solver_reporting(math.inf, lower=0.9), "inconclusive", "no finite constant"),
        (solver_reporting(0.9, 0.5), "inconclusive", "too large"),
        (solver_reporting(0.5, doubt="unresolved"), "inconclusive", "unresolved"),
        (solver_reporting(math.nan), "inconclusive", "NaN"),
        (solver_reporting(9, lower=0, escalate=lambda c: solver_reporting(2 * c)), "falsified", ""),
    ],
)
def test_what_a_solver_must_show(monkeypatch, constant, verdict, reason):
    monkeypatch.setattr(claims, "_solve", lambda claim: constant)
    result = check(UNIFORM, poincare=1)
    assert result.verdict == verdict
    assert reason in result.reason


def test_a_fault_in_the_definition_is_an_error():
    result = check(ts.Measure(lambda x: -(x[0] ** 2)), poincare=1)
    assert (result.verdict, result.claimed) == ("error", 1)
    assert "from_log_density" in result.reason


@pytest.mark.parametrize(
    ("subject", "statement", "formula", "ratio"),
    [
        (UNIFORM, {"poincare": 0.5}, "x", math.pi**2 / 6),
        (ts.gaussian(3, 2), {"log_sobolev": 1}, "exp(", 2),
        (ts.gaussian([0, 0], [[2, 1], [1, 2]]), {"poincare": 2}, "x[0] + x[1]", 1.5),
        (HALVING, {"exc": 0.25}, "x", 2),
    ],
)
def test_a_short_formula_is_shown_where_one_works(subject, statement, formula, ratio):
    example = check(subject, **statement).counterexample
    assert example.formulas["f"].startswith(formula)
    assert example.ratio == pytest.approx(ratio)


def test_a_failing_extra_does_not_hide_the_counterexample(monkeypatch):
    monkeypatch.setattr(evidence, "readable_witness", lambda *_: 1 / 0)
    result = check(UNIFORM, poincare=0.5)
    assert result.verdict == "falsified"
    assert "ZeroDivisionError" in result.details["short formula"]


def test_a_missed_expectation_is_named():
    (claim,) = parse_claims(UNIFORM, {"poincare": 2})
    result = claims.check_claim(replace(claim, expect="falsified"))
    assert result.text().startswith("survived, but expected to be falsified")
