"""Seeded draws, and brute-force constants on a grid that share no code with the library."""

from unittest.mock import patch

import numpy as np
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis.internal.conjecture.providers import HypothesisProvider
from scipy.linalg import eigh_tridiagonal

import twoscale_check as ts
import twoscale_strategies as tst


def drawn(strategy, count=60):
    """Values from a plain @given, the simplest first."""
    values = []

    @seed(0)
    @settings(
        max_examples=count,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=[HealthCheck.too_slow],
    )
    @given(strategy)
    def collect(value):
        values.append(value)

    # Hypothesis mixes in constants from whichever modules are loaded, which defeats the seed.
    with patch.object(HypothesisProvider, "_maybe_draw_constant", return_value=None, create=True):
        collect()
    return values


def rebuilt(value):
    return eval(repr(value), {"ts": ts, "tst": tst})


def tabulated(potential, low=-np.inf, high=np.inf, size=3000, depth=40):
    """Cell centres and their probabilities, over the range where the density matters."""
    x = np.linspace(max(low, -400), min(high, 400), 40_001)
    height = potential(x[:, None])
    inside = np.flatnonzero(height < height.min() + depth)
    edges = np.linspace(x[max(inside[0] - 1, 0)], x[min(inside[-1] + 1, 40_000)], size + 1)
    x = (edges[1:] + edges[:-1]) / 2
    height = potential(x[:, None])
    p = np.exp(height.min() - height) + 1e-200
    return x, p / p.sum()


def grid_poincare(x, p):
    """One over the spectral gap of the nearest-neighbour chain."""
    ratio = np.sqrt(p[1:] / p[:-1])
    diagonal = np.append(ratio, 0) + np.append(0, 1 / ratio)
    gap = eigh_tridiagonal(
        diagonal, -np.ones(len(x) - 1), eigvals_only=True, select="i", select_range=(1, 1)
    )[0]
    return (x[1] - x[0]) ** 2 / max(gap, 1e-13)


def grid_log_sobolev(x, p):
    """The best of some exponential tilts, so a lower bound."""
    centred = x - p @ x
    tilts = np.array([-3, -1, -0.3, 0.3, 1, 3]) / np.sqrt(p @ centred**2)
    tilted = p * np.exp(tilts[:, None] * centred)
    mass = tilted.sum(axis=1)
    return (2 * (tilts * (tilted @ centred) / mass - np.log(mass)) / tilts**2).max()
