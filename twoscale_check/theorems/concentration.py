"""Section 4.2: the concentration term of Eq. 1."""

import math

import numpy as np
from hypothesis import strategies as st

import twoscale_strategies as tst

from ..functions.phi import power_phi
from ..kernels.kernel import Kernel
from ..measures.measure import Measure
from ..quadrature.estimate import Estimate, Quantity, exact
from ..quadrature.relation import Relation, equal
from ..search.axes import numbers
from .cases import AUTOREGRESSION, FAR_FROM_GAUSSIAN, IDENTITY, NORMAL
from .formulas import alpha_j, q_star
from .quantities import (
    ALL_DIMS,
    SLOW,
    Drawn,
    gentle_kernels,
    log_mgf,
    probability_above,
    sub_gaussian,
)
from .statement import Correction, statement
from .sums import Run, independent_tail

CHAIN = dict(
    kernel=gentle_kernels("exc", "log_sobolev", max_exc=0.9),
    rho=sub_gaussian,
    f=tst.lipschitz_functions,
    burn_in=st.integers(1, 2),
    samples=st.integers(1, 10),
    deviations=tst.reals(1.0, 6.0),
)
AT_AUTOREGRESSION = dict(
    kernel=AUTOREGRESSION, rho=NORMAL, f=IDENTITY, burn_in=2, samples=3, deviations=1.0
)
AT_LANGEVIN = dict(FAR_FROM_GAUSSIAN, burn_in=1, samples=3, deviations=1.0)
ASSUMED = "ρ₀ has {0}(α₀), the kernel has Exc(L̄) and {0}(β), and f is L-Lipschitz"
POWERS = tst.reals(1.0, 1.99)
OPTIMISER_ACCURACY = 1e-6


@statement(
    "assumption-4.1-lsi",
    "Assumption 4.1",
    "E exp(λ(g − E g)) ≤ exp(cλ²/2)",
    hypotheses="the measure has LSI(c), and g is 1-Lipschitz",
    tight="a Gaussian and linear g",
    tight_at=[dict(pi=NORMAL, g=IDENTITY, deviations=1.0)],
    over=dict(pi=sub_gaussian, g=tst.lipschitz_functions, deviations=tst.scales(0.01, 5.0)),
    dims=ALL_DIMS,
)
def assumption_4_1_lsi(pi: Drawn, g: Drawn, deviations: float) -> Relation:
    rate = deviations / (g.lipschitz * math.sqrt(pi.log_sobolev))
    return (
        log_mgf(pi, g, rate) <= exact(pi.log_sobolev) * (exact(rate) * exact(g.lipschitz)) ** 2 / 2
    )


def _rate_limit(constant: float, p: float) -> float:
    """Λ"""
    return 2 / math.sqrt(constant * (2 - p))


def _log_mgf_bound(constant: Quantity, p: float, rate: Estimate) -> Estimate:
    """log φ(λ; c), for Φ = t^(2/p). Beyond Λ the base is negative, and its modulus is taken."""
    gap = 2 - exact(p)
    return -2 / gap * abs(1 - constant * rate**2 * gap / 4).apply(np.log)


@statement(
    "assumption-4.1-power",
    "Assumption 4.1",
    "E exp(λ(g − E g)) ≤ (1 − cλ²(2 − p)/4)^(−2/(2 − p)) for all λ < Λ = 2/√(c(2 − p))",
    hypotheses="the measure has ΦSI(c) for Φ = t^(2/p), and g is 1-Lipschitz",
    tight="a Gaussian, linear g and λ → 0",
    tight_at=[dict(pi=NORMAL, g=IDENTITY, p=1.0, share=0.01)],
    correction=Correction(
        "E exp(λ(g − E g)) ≤ (1 − cλ²(2 − p)/4)^(−2/(2 − p)) for |λ| < Λ",
        flaw="The range of λ is bounded on both sides.",
        counterexample="N(0, 1), g = x, p = c = 1 and λ = −4 give 2981 > 1/9.",
        over=dict(share=numbers(-0.99, 0.99, simplest=0.5)),
    ),
    over=dict(pi=tst.measures, g=tst.lipschitz_functions, p=POWERS, share=tst.reals(-3.0, 0.99)),
    dims=(1, 2),
)
def assumption_4_1_power(
    pi: Drawn, g: Drawn, p: float, share: float, corrected: bool = False
) -> Relation:
    """λ is a `share` of Λ, and the correction changes only its range."""
    constant = pi.phi_sobolev(power_phi(p))
    rate = share * _rate_limit(constant, p) / g.lipschitz
    return log_mgf(pi, g, rate) <= _log_mgf_bound(constant, p, exact(rate) * g.lipschitz)


def _tail(law: Measure, f: Drawn, samples: int, t: float) -> tuple[Estimate, Estimate]:
    """P(F̂ - E F̂ > t) for independent samples, and t as it is after rounding."""
    mean = law.expect(f)
    level = mean.value + t
    if samples == 1:
        return probability_above(law, f, level), exact(level) - mean
    return independent_tail(law, f, samples, level), exact(level) - mean


@statement(
    "lemma-4.2-lsi",
    "Lemma 4.2, Φ = t log t",
    "P(F̂ − E F̂ > t) ≤ exp(−Nt²/(2α_J)) under Scheme 1",
    hypotheses=ASSUMED.format("LSI"),
    tight="a linear Gaussian chain and linear f, in the moment generating function",
    tight_at=[AT_AUTOREGRESSION],
    also_at=[AT_LANGEVIN],
    correction=Correction(
        "P(F̂ − E F̂ > t) ≤ exp(−Nt²/(2α_J L²)), from log E exp(λ(F̂ − E F̂)) ≤ λ²L²α_J/(2N)",
        flaw="The Lipschitz constant of f is missing.",
        counterexample="P_y = N(y/2, 3/4), ρ₀ = N(0, 1), f = 2x, N = 1 and t = 4 give "
        "0.02275 > 0.000335.",
    ),
    over=CHAIN,
    budget=SLOW,
)
def lemma_4_2_lsi(
    kernel: Kernel,
    exc: Quantity,
    log_sobolev: Quantity,
    rho: Drawn,
    f: Drawn,
    burn_in: int,
    samples: int,
    deviations: float,
    corrected: bool = False,
) -> list[Relation]:
    law = kernel.iterate(rho, burn_in)
    alpha = alpha_j(exact(rho.log_sobolev), exact(log_sobolev), exact(exc), burn_in)
    proxy = alpha * exact(f.lipschitz) ** 2
    tail, t = _tail(law, f, samples, deviations * math.sqrt(proxy.value / samples))
    if not corrected:
        return [tail <= np.exp(-samples * t**2 / (2 * alpha))]
    rate = t.value / proxy.value
    return [
        tail <= np.exp(-samples * t**2 / (2 * proxy)),
        log_mgf(law, f, rate) <= proxy * exact(rate) ** 2 / 2,
    ]


@statement(
    "lemma-4.2-power",
    "Lemma 4.2, Φ = t^(2/p)",
    "P(F̂ − E F̂ > t) ≤ exp(−2N(a − 1 − log((a + 1)/2))/(2 − p)) under Scheme 1, "
    "with a = √(1 + t²(2 − p)/(α_J L²)); this is the Chernoff optimum for φ(λL; α_J)",
    hypotheses=ASSUMED.format("ΦSI") + "; β is taken from LSI, which implies ΦSI",
    tight="a linear Gaussian chain, linear f and t → 0, in the moment generating function",
    tight_at=[dict(AT_AUTOREGRESSION, deviations=0.01, p=1.5)],
    also_at=[dict(AT_LANGEVIN, p=1.5)],
    over=dict(CHAIN, rho=tst.measures, p=POWERS),
    budget=SLOW,
)
def lemma_4_2_power(
    kernel: Kernel,
    exc: Quantity,
    log_sobolev: Quantity,
    rho: Drawn,
    f: Drawn,
    burn_in: int,
    samples: int,
    deviations: float,
    p: float,
) -> list[Relation]:
    from scipy.optimize import minimize_scalar

    phi, law = power_phi(p), kernel.iterate(rho, burn_in)
    alpha = alpha_j(exact(rho.phi_sobolev(phi)), log_sobolev, exc, burn_in)
    proxy = alpha * exact(f.lipschitz) ** 2
    tail, t = _tail(law, f, samples, deviations * math.sqrt(proxy.value / samples))
    a = (1 + t**2 * (2 - p) / proxy) ** 0.5
    exponent = -2 / (2 - p) * (a - 1 - np.log((a + 1) / 2))

    def chernoff(rate: float) -> Estimate:
        return _log_mgf_bound(proxy, p, exact(rate)) - rate * t

    limit = _rate_limit(proxy.value, p)
    options = {"bounds": (0, 1), "options": {"xatol": 1e-9}}
    rate = limit * minimize_scalar(lambda share: chernoff(share * limit).value, **options).x
    return [
        tail <= np.exp(samples * exponent),
        log_mgf(law, f, rate) <= _log_mgf_bound(proxy, p, exact(rate)),
        equal(chernoff(rate) * Estimate(1.0, OPTIMISER_ACCURACY), exponent),
    ]


@statement(
    "lemma-4.3",
    "Lemma 4.3",
    "P(F̂ − E F̂ > t) ≤ exp(−N²t²/(2L²Q)) under Scheme 2, "
    "with Q = βN/(1 − L̄²) + α₀L̄^(2J)(1 + L̄²/(1 − L̄^(2K)))",
    hypotheses=ASSUMED.format("LSI") + ", with L̄ < 1",
    tight="a linear Gaussian chain and linear f, in the moment generating function",
    tight_at=[dict(AT_AUTOREGRESSION, thinning=2)],
    also_at=[dict(AT_LANGEVIN, thinning=2)],
    correction=Correction(
        "P(F̂ − E F̂ > t) ≤ exp(−N²t²/(2L²Q*)), from log E exp(λN(F̂ − E F̂)) ≤ λ²L²Q*/2, "
        "with Q* = α_J s_N² + β_K (s_1² + … + s_(N−1)²) and s_n = (1 − L̄^(nK))/(1 − L̄^K)",
        flaw="Q leaves out the correlation between samples.",
        counterexample="P_y = N(y/2, 3/4), ρ₀ = N(0, 1), f = x, J = 10, K = 1, N = 100 and "
        "t = 1/2 give 1.83e-3 > 3.73e-6.",
    ),
    over=dict(CHAIN, burn_in=st.integers(1, 10), thinning=st.integers(1, 3)),
    falsifying_budget=3.0,
)
def lemma_4_3(
    kernel: Kernel,
    exc: Quantity,
    log_sobolev: Quantity,
    rho: Drawn,
    f: Drawn,
    burn_in: int,
    samples: int,
    thinning: int,
    deviations: float,
    corrected: bool = False,
) -> list[Relation]:
    constants = exact(rho.log_sobolev), exact(log_sobolev), exact(exc)
    q = (q_star if corrected else _printed_q)(*constants, thinning, burn_in, samples)
    proxy = q * (exact(f.lipschitz) / samples) ** 2
    t = deviations * math.sqrt(proxy.value)
    rate = t / proxy.value
    tail, growth = Run(kernel, rho, burn_in, samples, thinning).deviations(f, t, rate)
    bound = tail <= np.exp(-(exact(t) ** 2) / (2 * proxy))
    return [bound, growth <= proxy * exact(rate) ** 2 / 2] if corrected else [bound]


def _printed_q(
    alpha_0: Estimate, beta: Estimate, exc: Estimate, thinning: int, burn_in: int, samples: int
) -> Estimate:
    start = alpha_0 * exc ** (2 * burn_in) * (1 + exc**2 / (1 - exc ** (2 * thinning)))
    return beta * samples / (1 - exc**2) + start
