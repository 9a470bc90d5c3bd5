"""Conjectures to copy. Run them with:  pytest examples/test_conjectures.py"""

import numpy as np

import twoscale_check as ts
import twoscale_strategies as tst


@ts.conjecture(V=tst.strongly_convex_potentials(), f=tst.smooth_functions())
def test_strong_convexity_gives_a_poincare_inequality(V, f):
    """True, and tight: the report shows a tightness of 1, at a Gaussian and a linear function."""
    pi = ts.Measure(V)
    return pi.variance(f) <= pi.energy(f) / V.strong_convexity


@ts.conjecture(
    V=tst.strongly_convex_potentials(), b=tst.bounded_perturbations(), expect="falsified"
)
def test_a_small_perturbation_costs_at_most_a_quarter(V, b):
    """False. Remove `expect` to make it fail and see the counterexample."""
    ts.assume(ts.exact(b.oscillation) <= 1)
    return ts.poincare_constant(ts.Measure(V + b)) <= 1.25 / V.strong_convexity


@ts.conjecture(rho=tst.gaussian_mixtures(), pi=tst.gaussians())
def test_two_bounds_on_total_variation(rho, pi):
    """Several relations in one search. NumPy's functions carry the error of each quantity."""
    tv, kl = ts.tv(rho, pi), ts.kl(rho, pi)
    return tv <= np.sqrt(kl / 2), tv <= np.sqrt(1 - np.exp(-kl))
