"""Comparing a kernel's constants with known values. Curvature appears as the speed 1 - κ."""

import math

import pytest

import twoscale_check as ts
from twoscale_check.claims import Claim
from twoscale_check.evaluation import independently
from twoscale_check.search.claims import check_claim
from twoscale_check.settings import Settings, using

INF = math.inf
SOLVERS = {
    "exc": ts.exc_constant,
    "exc_l1": ts.exc_l1_constant,
    "var": ts.var_constant,
    "mgf": ts.mgf_constant,
    "speed": ts.curvature,
    "poincare": ts.poincare_constant,
    "log_sobolev": ts.log_sobolev_constant,
}


def assert_meets(kernel, kind, truth, tolerance, metric=None, large=1e3):
    """The value is right, and the witness comes close to it, or to `large`, without passing it."""
    constant = SOLVERS[kind](kernel, metric=metric)
    size = 1 - constant if kind == "speed" else constant
    assert constant.doubt is None
    assert size.value == pytest.approx(truth, rel=tolerance, abs=1e-12), kind
    assert size.lower <= truth * (1 + 1e-12) + 1e-15, kind
    floor = truth * (1 - 3 * tolerance)
    if truth == INF:
        floor = large
        constant = constant.escalate(1 - floor if kind == "speed" else floor)
    with independently():
        left, right, _ = constant.confirm()
    assert left.lower >= floor * right.upper - 1e-12 * (truth == 0), kind


def verdict(kernel, kind, value):
    claim = Claim(kernel, "curvature", 1 - value) if kind == "speed" else Claim(kernel, kind, value)
    with using(Settings(certify=False)):
        return check_claim(claim).verdict
