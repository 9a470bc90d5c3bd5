import numpy as np
import pytest
from hypothesis import strategies as st

import twoscale_check as ts
import twoscale_strategies as tst
from tests.strategies.drawing import drawn, grid_log_sobolev, grid_poincare, rebuilt, tabulated


@pytest.fixture(scope="module")
def measures():
    return drawn(tst.measures(), 150)


def table(m):
    return tabulated(m.potential.values, *m.support[0])


def test_declared_constants_are_never_below_those_on_a_grid(measures):
    for m in measures:
        x, p = table(m)
        assert grid_poincare(x, p) <= m.poincare * 1.001, m
        assert grid_log_sobolev(x, p) <= m.log_sobolev * 1.001, m
        assert m.poincare <= m.phi_sobolev(ts.power_phi(1.5)) <= m.log_sobolev


@pytest.mark.parametrize(
    ("m", "tolerance"),
    [
        (tst.Normal(1, 3), 1e-4),
        (tst.Uniform(1, 4), 1e-4),
        (tst.Gibbs(tst.Quadratic(2, centre=1)), 1e-4),
        # These spectra are continuous, and a grid that ends sees a little less.
        (tst.Standard("laplace", 1, 2), 0.03),
        (tst.Standard("logistic", 1, 2), 0.03),
        (tst.Standard("exponential", 1, 2), 0.03),
    ],
    ids=str,
)
def test_sharp_poincare_constants(m, tolerance):
    assert m.poincare == pytest.approx(grid_poincare(*table(m)), rel=tolerance)


def test_every_kind_of_measure_is_drawn(measures):
    def peaks(m):
        p = table(m)[1]
        return np.count_nonzero((p[1:-1] > p[:-2]) & (p[1:-1] > p[2:]))

    def has_exponential_tail(m):
        slopes = m.potential.gradient(np.array([[1e3], [1e4]])).value
        return slopes[0] == slopes[1] > 0

    mixtures = [m for m in measures if isinstance(m, tst.NormalMixture)]
    assert str(measures[0]) == "N(0, 1)"
    assert any(peaks(m) > 1 for m in mixtures)
    assert any(min(m.weights) < 0.05 for m in mixtures)
    assert any(np.isfinite(m.support).all() for m in measures)
    assert any(map(has_exponential_tail, measures))


def test_some_pairs_are_nearly_equal():
    distances = [ts.kl(a, b).value for a, b in drawn(tst.measure_pairs(), 40)]
    assert any(0 < distance < 1e-8 for distance in distances)
    assert max(distances) > 0.1


def test_options_narrow_the_measures():
    for m in drawn(tst.measures(st.integers(1, 3), finite="log_sobolev", full_support=True), 100):
        assert m.poincare <= m.log_sobolev < np.inf, m
        assert np.isinf(m.support).all()


def test_repr_rebuilds_exactly_in_any_dimension():
    for m in drawn(tst.measures(st.sampled_from([1, 2, 20])), 100):
        twin, points = rebuilt(m), np.random.default_rng(0).normal(size=(4, m.dim))
        assert np.array_equal(twin.potential.values(points), m.potential.values(points))
        assert np.array_equal(twin.support, m.support)
        assert (twin.sobolev, str(twin)) == (m.sobolev, str(m))


@pytest.mark.parametrize("dim", [1, 3, 300])
def test_covariances_keep_to_their_limits(dim):
    for cov in drawn(tst.covariances(dim, min_eigenvalue=0.5, max_eigenvalue=8), 10):
        assert np.array_equal(cov, cov.T)
        assert 0.5 - 1e-12 < np.linalg.eigvalsh(cov)[0] <= np.linalg.eigvalsh(cov)[-1] < 8 + 1e-12


def test_covariances_are_rotated_and_ill_conditioned():
    covariances = drawn(tst.covariances(2))
    assert any(abs(c[0, 1]) > 0.5 * np.sqrt(c[0, 0] * c[1, 1]) for c in covariances)
    assert any(np.linalg.cond(c) > 100 for c in covariances)


def test_phis_are_admissible_and_varied():
    phis = drawn(tst.phis(), 30)
    assert all(phi.admissible and rebuilt(phi) == phi for phi in phis)
    assert {ts.SQUARE, ts.XLOGX} < set(phis)
    assert tst.Normal(0, 1).phi_sobolev(ts.power_phi(0.5)) == np.inf
