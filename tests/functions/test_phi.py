import math
from decimal import Decimal, getcontext

import autograd.numpy as np
import pytest

import twoscale_check as ts

WRITTEN_XLOGX = ts.Phi(lambda t: t * np.log(t) - t + 1, (0, None))


def exact_bregman(power, t, c):
    getcontext().prec = 60
    t, c, a = Decimal(t), Decimal(c), Decimal(power)
    if power == 1:
        return float(t * (t / c).ln() - t + c)
    return float(t**a - c**a - a * c ** (a - 1) * (t - c))


@pytest.mark.parametrize(
    ("phi", "power"),
    [
        (ts.SQUARE, 2),
        (ts.XLOGX, 1),
        (ts.power_phi(1.5), 2 / 1.5),
        (ts.power_phi(1.9999), 2 / 1.9999),
        (WRITTEN_XLOGX, 1),
    ],
)
@pytest.mark.parametrize("ratio", [1e-30, 0.5, 0.88, 1 - 1e-9, 1 + 1e-4, 1.12, 1.13, 1e8])
def test_bregman_divergence_keeps_its_digits(phi, power, ratio):
    value, error = phi.bregman_with_error(1.3 * ratio, 1.3)
    truth = exact_bregman(power, 1.3 * ratio, 1.3)
    assert abs(value - truth) <= error <= 1e-10 * truth


def test_a_kink_is_not_smoothed_away():
    phi = ts.Phi(lambda t: np.abs(t - 1), (0, None))
    assert phi.bregman(1 - 1e-6, 1 + 1e-6) == pytest.approx(2e-6)


def test_admissibility():
    assert all(phi.admissible for phi in (ts.SQUARE, ts.XLOGX, ts.power_phi(1), WRITTEN_XLOGX))
    assert not ts.power_phi(0.5).admissible
    assert not ts.Phi(np.exp).admissible


def test_known_functions_are_values():
    phi = ts.power_phi(1.25)
    assert eval(repr(phi)) == phi != ts.power_phi(1.5)
    assert {phi: 1}[ts.power_phi(1.25)] == 1
    assert ts.XLOGX(0.0) == 0
    assert ts.XLOGX(ts.exact(math.e)).value == pytest.approx(math.e)


@pytest.mark.parametrize("p", [0, 2, -1, math.nan])
def test_powers_that_are_not_convex_are_refused(p):
    with pytest.raises(ValueError, match="p"):
        ts.power_phi(p)
