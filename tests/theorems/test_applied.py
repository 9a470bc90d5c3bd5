import autograd.numpy as np
import pytest

import twoscale_check as ts
from twoscale_check.settings import Settings, using
from twoscale_check.theorems import applied, measured
from twoscale_check.theorems.applied import kernel_checks


def soft_well(x):
    return np.sum(x**2 / 2 + np.log(np.cosh(x)))


def autoregression(gain=0.5, **options):
    return ts.gaussian_kernel(lambda y: gain * y, 0.75, **options)


@pytest.fixture(autouse=True)
def seeded_and_unhurried(monkeypatch):
    monkeypatch.setitem(applied.SECONDS, "default", 600.0)
    with using(Settings(seed=0)):
        yield


def results(kernel, *names):
    checks = [check for check in kernel_checks(kernel) if check.name in names or not names]
    return {check.name: check.run() for check in checks}


def test_every_statement_about_kernels_holds_for_ula():
    found = results(ts.ula(soft_well, 0.1))
    assert {name: result.reason for name, result in found.items() if result.reason} == {}
    assert {result.verdict for result in found.values()} == {"survived"}
    assert (found["thm-3.2-exc-lsi"].form, found["thm-3.2-mgf"].form) == ("corrected", "printed")
    assert found["thm-3.2-exc-pi"].details["measured"] == "exc = 0.9, poincare = 0.2"


def test_the_theorems_are_tight_for_a_linear_gaussian_kernel():
    found = results(autoregression(), "thm-3.2-exc-pi", "thm-3.2-mgf", "thm-4.1")
    assert [result.tightness for result in found.values()] == pytest.approx([1, 1, 1], abs=1e-3)


def test_exc_alone_gives_no_log_sobolev_constant():
    swelling = ts.gaussian_kernel(lambda y: 0 * y, lambda y: (0.75 + np.tanh(y - 4) / 4) ** 2)
    found = results(swelling, "thm-3.2-exc-pi", "thm-3.2-exc-lsi", "thm-3.2-mgf")
    assert found.pop("thm-3.2-exc-pi").verdict == "survived"
    assert {result.verdict for result in found.values()} == {"not_applicable"}
    assert "exc_l1" in found["thm-3.2-exc-lsi"].reason


@pytest.mark.parametrize(
    ("kernel", "name", "reason"),
    [
        (autoregression(1.5), "lemma-4.1-scheme-1", "exc < 1"),
        (autoregression(y_range=(-1, 1)), "lemma-4.3", "leaves y_range"),
        (ts.gaussian_kernel(lambda y: y[:1], 1, 1, y_dim=2), "thm-3.2-var", "same space"),
        (ts.metropolis(autoregression(), ts.gaussian(0, 1)), "thm-4.1", "no density"),
    ],
)
def test_an_unmet_hypothesis_is_named(kernel, name, reason):
    result = results(kernel, name)[name]
    assert result.verdict == "not_applicable"
    assert reason in result.reason


def test_the_mixing_measure_stays_inside_y_range():
    kernel = ts.Kernel(lambda x, y: x[0] * y[0], support=(0, None), y_range=(1, 3))
    result = results(kernel, "thm-3.2-var")["thm-3.2-var"]
    assert result.verdict == "survived"
    low, high = measured.Measured(kernel).box[0]
    assert 1 < low < high < 3


@pytest.mark.parametrize(
    ("second", "verdict"), [(0.5, "survived"), (0.3, "inconclusive")], ids=["right", "still low"]
)
def test_a_constant_measured_too_low_is_measured_again(monkeypatch, second, verdict):
    values = iter([0.25, second])
    monkeypatch.setitem(measured.SOLVERS, "exc", lambda kernel: ts.Estimate(next(values)))
    assert results(autoregression(), "thm-4.1")["thm-4.1"].verdict == verdict
    assert next(values, None) is None


def test_each_constant_is_measured_once(monkeypatch):
    calls = []
    monkeypatch.setitem(
        measured.SOLVERS, "exc", lambda kernel: calls.append(kernel) or ts.Estimate(0.5)
    )
    results(autoregression(), "thm-4.1", "prop-4.2", "thm-3.2-exc-pi")
    assert len(calls) == 1


def test_a_faulty_or_huge_kernel_fails_nothing_here():
    for kernel in (ts.Kernel(lambda x, y: np.array([x[0], y[0]])), autoregression(dim=500)):
        found = results(kernel).values()
        assert {result.verdict for result in found} <= {"inconclusive", "not_applicable"}
        assert all(result.reason for result in found)


def test_once_the_time_is_spent_the_rest_is_not_passed(monkeypatch):
    monkeypatch.setitem(applied.SECONDS, "default", -1.0)
    assert {result.verdict for result in results(autoregression()).values()} == {"inconclusive"}


def test_no_statement_applies_to_a_metropolis_kernel():
    mala = ts.metropolis(ts.ula(soft_well, 0.1), ts.Measure(soft_well))
    assert {result.verdict for result in results(mala).values()} == {"not_applicable"}


def test_a_slow_joint_law_is_left_to_a_thorough_run_unless_it_is_gaussian():
    quartic, quadratic = (ts.proximal_sampler(lambda x, n=n: np.sum(x**n), 0.1) for n in (4, 2))
    (skipped,) = results(quartic, "thm-3.1-var").values()
    assert skipped.verdict == "inconclusive"
    assert "thorough" in skipped.reason
    assert results(quadratic, "thm-3.1-var")["thm-3.1-var"].verdict == "survived"
