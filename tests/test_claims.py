"""`.claim` refuses nonsense at the line that makes it."""

import math

import numpy as np
import pytest

import twoscale_check as ts
from twoscale_check import ledger

MEASURE = ts.gaussian(0, 1)
KERNEL = ts.proximal_forward(0.5)


@pytest.fixture(autouse=True)
def outside_any_session(monkeypatch):
    monkeypatch.setattr(ledger, "GUARDS", [])
    monkeypatch.setattr(ledger, "CLAIMS", [])


def test_a_claim_is_recorded_with_its_place():
    assert KERNEL.claim(exc=np.float32(1), curvature=-2, metric=3, name="n") is KERNEL
    exc, curvature = KERNEL.claims
    assert (exc.kind, exc.value, exc.name, exc.file) == ("exc", 1.0, "n", __file__)
    assert (curvature.factor, curvature.metric.tolist()) == (3.0, [[3.0]])
    assert MEASURE.claims == ()


def test_an_estimate_stands_for_its_value():
    assert MEASURE.claim(poincare=2 * ts.exact(1.5)).claims[0].value == 3.0


@pytest.mark.parametrize(
    ("subject", "keywords", "error", "message"),
    [
        (MEASURE, {}, TypeError, "needs something"),
        (MEASURE, {"poincare": 1, "lsi": 1}, TypeError, "Did you mean log_sobolev"),
        (MEASURE, {"poincare": 1, "expected": "falsified"}, TypeError, "Did you mean expect"),
        (MEASURE, {"exc": 1}, TypeError, "about a kernel"),
        (MEASURE, {"poincare": math.nan}, ValueError, "NaN"),
        (MEASURE, {"poincare": -1}, ValueError, "negative"),
        *[
            (MEASURE, {"poincare": v}, TypeError, "real number")
            for v in (None, "1", True, 1j, [1, 2])
        ],
        (MEASURE, {"phi_sobolev": 1.0}, TypeError, "map each"),
        (MEASURE, {"phi_sobolev": {}}, TypeError, "map each"),
        (MEASURE, {"phi_sobolev": {abs: 1}}, TypeError, "map each"),
        (MEASURE, {"poincare": 1, "expect": "false"}, ValueError, "expect"),
        (MEASURE, {"poincare": 1, "name": 3}, TypeError, "name"),
        (MEASURE, {"poincare": 1, "metric": -1}, ValueError, "positive definite"),
        (KERNEL, {"invariant": KERNEL}, TypeError, "must be a measure"),
        (KERNEL, {"same_as": MEASURE}, TypeError, "must be a kernel"),
        (KERNEL, {"invariant": ts.gaussian([0, 0], 1)}, ValueError, "dimensions"),
        (KERNEL, {"invariant": MEASURE, "metric": 1}, TypeError, "no bearing"),
    ],
)
def test_a_bad_claim_raises_and_records_nothing(subject, keywords, error, message):
    with pytest.raises(error, match=message):
        subject.claim(**keywords)
    assert subject.claims == ()
