from functools import partial

import autograd
import numpy as np
import pytest
from hypothesis import strategies as st
from scipy.special import logsumexp

import twoscale_strategies as tst
from tests.strategies.drawing import drawn, grid_log_sobolev, grid_poincare, rebuilt, tabulated

KINDS = ["linear", "ula", "heteroscedastic", "location", "switching", "proximal"]
CONSTANTS = ["poincare", "log_sobolev", "exc", "exc_l1", "var", "mgf"]


def constants_at(kernel, y, h=1e-5):
    """From values of the potential alone, on a grid."""

    def potential(x, y):
        return kernel.potential.values(x, np.array([[y]]))

    # A kink inside a cell costs an error of the first order, so the cells are fine.
    x, p = tabulated(partial(potential, y=y), size=12_000)
    slope = (potential(x[:, None], y + h) - potential(x[:, None], y - h)) / (2 * h)
    score = p @ slope - slope
    flow = p * score
    left, right = np.cumsum(flow) - flow / 2, np.cumsum(flow[::-1])[::-1] - flow / 2
    speed = np.where(np.cumsum(p) < 0.5, -left, right) / p * (x[1] - x[0])
    var = np.sqrt(p @ score**2)
    tilts = np.array([-2, -0.5, 0.5, 2]) / (var + 1e-6)
    cumulants = logsumexp(np.outer(tilts, score), b=p, axis=1)
    return {
        "poincare": grid_poincare(x, p),
        "log_sobolev": grid_log_sobolev(x, p),
        "exc": np.sqrt(p @ speed**2),
        "exc_l1": abs(speed[p > 1e-9]).max(),
        "var": var,
        "mgf": np.sqrt(np.max(2 * abs(cumulants) / tilts**2)),
    }


@pytest.mark.parametrize("kind", KINDS)
def test_declared_constants_are_never_below_those_on_a_grid(kind):
    for kernel in drawn(tst.kernels(kinds=kind), 20):
        for y in (-2.0, 0.0, 0.7):
            for name, found in constants_at(kernel, y).items():
                assert found <= getattr(kernel, name) * 1.005 + 1e-6, (name, y, kernel)


@pytest.mark.parametrize(
    ("kernel", "sharp"),
    [
        (tst.Linear(-1.5, 3), CONSTANTS),
        (tst.ULA(tst.Quadratic(1) + 2 * tst.Ridge("logcosh"), 0.6), CONSTANTS),
        (tst.ProximalBackward(tst.Quadratic(3), 0.5), CONSTANTS),
        (tst.Location(2, tst.Standard("logistic", 0, 3)), ["exc", "exc_l1", "var"]),
        (tst.Heteroscedastic(0.5, 1 + 0.2 * tst.Ridge("tanh")), ["exc"]),
    ],
    ids=KINDS[:5],
)
def test_sharp_constants(kernel, sharp):
    found = constants_at(kernel, 0.0)
    for name in sharp:
        assert getattr(kernel, name) == pytest.approx(found[name], rel=1e-3), name


def test_a_linear_kernel_in_two_dimensions_has_its_closed_forms():
    kernel = tst.Linear([[0, 2], [0, 0]], [[4, 0], [0, 1]])
    assert kernel.criteria == pytest.approx((2, 2, 1, 1))
    assert kernel.poincare == 4


@pytest.mark.parametrize("kind", KINDS)
def test_calls_batches_and_gradients_agree_in_two_dimensions(kind):
    x, y = np.random.default_rng(0).normal(size=(2, 1, 2))
    for kernel in drawn(tst.kernels(2, kinds=kind), 8):
        G = kernel.potential
        assert G(x[0], y[0]) == pytest.approx(G.values(x, y)[0])
        assert rebuilt(kernel).potential.values(x, y) == G.values(x, y)
        for argnum in (0, 1):
            slope = autograd.grad(G, argnum)(x[0], y[0])
            assert G.gradient(x, y, argnum=argnum).value[0] == pytest.approx(slope, abs=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_log_densities_are_normalised(kind):
    y = np.array([[1.3]])
    for kernel in drawn(tst.kernels(kinds=kind), 5):
        x, _ = tabulated(lambda x, kernel=kernel: kernel.potential.values(x, y))
        mass = np.exp(kernel.log_density(x[:, None], y)).sum() * (x[1] - x[0])
        assert mass == pytest.approx(1, rel=1e-3)


def test_every_kind_of_kernel_is_drawn():
    kernels = drawn(tst.kernels(), 100)
    assert str(kernels[0]) == "N(0.5·y, 1)"
    assert {type(kernel) for kernel in kernels} == {
        tst.Linear,
        tst.ULA,
        tst.Heteroscedastic,
        tst.Location,
        tst.Switching,
        tst.ProximalBackward,
    }


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("limit", [0.3, 1.5])
def test_max_exc_holds_to_the_last_bit(kind, limit):
    kernels = tst.kernels(st.integers(1, 3), kinds=kind, max_exc=limit)
    assert all(kernel.exc <= limit for kernel in drawn(kernels, 20))


def test_constants_that_must_be_finite_are():
    for kernel in drawn(tst.kernels(st.integers(1, 2), finite=CONSTANTS), 100):
        assert all(getattr(kernel, name) < np.inf for name in CONSTANTS), kernel
