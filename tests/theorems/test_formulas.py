import numpy as np
import pytest

import twoscale_check as ts


def chain_covariance(alpha_0, beta, rate, steps):
    """Of X_0, ..., X_steps, where X_(k+1) = rate X_k + noise of variance beta."""
    k = np.arange(steps + 1)
    response = np.tril(rate ** np.abs(k[:, None] - k))
    return response @ np.diag([alpha_0] + [beta] * steps) @ response.T


def test_zeta_and_xi_are_the_variances_of_the_linear_gaussian_model():
    cov = chain_covariance(2.0, 0.3, 1.7, 1)
    assert ts.xi(2.0, 0.3, 1.7) == pytest.approx(cov[1, 1])
    assert ts.zeta(2.0, 0.3, 1.7) == pytest.approx(np.linalg.eigvalsh(cov)[-1])


@pytest.mark.parametrize("rate", [0.0, 0.5, 1 - 1e-12, 1.0, 1.1])
@pytest.mark.parametrize(("thinning", "burn_in", "samples"), [(1, 0, 1), (1, 10, 100), (3, 2, 7)])
def test_q_star_and_alpha_j_are_variances_of_an_autoregression(rate, thinning, burn_in, samples):
    times = burn_in + thinning * np.arange(samples)
    cov = chain_covariance(2.0, 0.75, rate, times[-1])
    assert ts.alpha_j(2.0, 0.75, rate, burn_in) == pytest.approx(cov[burn_in, burn_in])
    found = ts.q_star(2.0, 0.75, rate, thinning, burn_in, samples)
    assert found == pytest.approx(cov[np.ix_(times, times)].sum())


def test_a_long_run_approaches_the_asymptotic_variance():
    assert ts.q_star(1.0, 0.75, 0.5, 1, 0, 10**15) == pytest.approx(3e15)


@pytest.mark.parametrize(
    "formula",
    [
        ts.xi,
        ts.zeta,
        lambda *constants: ts.alpha_j(*constants, 5),
        lambda *constants: ts.q_star(*constants, 2, 3, 9),
    ],
)
def test_an_estimate_carries_its_error(formula):
    found = formula(1.0, 2.0, ts.Estimate(0.5, 0.01))
    assert found.lower <= formula(1.0, 2.0, 0.49) < formula(1.0, 2.0, 0.51) <= found.upper


def test_bad_arguments_raise():
    with pytest.raises(ValueError, match="beta"):
        ts.zeta(1.0, -1.0, 1.0)
    with pytest.raises(TypeError, match="steps"):
        ts.alpha_j(1.0, 1.0, 0.5, 2.5)
    with pytest.raises(ValueError, match="samples"):
        ts.q_star(1.0, 1.0, 0.5, 1, 1, 0)
