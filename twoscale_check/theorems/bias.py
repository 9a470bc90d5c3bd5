"""Section 4.3: the bias, against distances and divergences between two measures."""

import math

import autograd.numpy as anp
import numpy as np

import twoscale_strategies as tst

from ..arguments import EPSILON
from ..functions.compose import Vectorised
from ..measures.divergences import kl, renyi, tv
from ..measures.measure import Measure
from ..measures.transport import w1
from ..quadrature.estimate import Estimate, exact
from ..quadrature.relation import Relation, equal
from ..search.conjecture import assume
from .cases import CONDITIONED, IDENTITY, NEARBY, NORMAL, SHIFTED, SIGN, TWO_LEVELS
from .quantities import ALL_DIMS, Drawn, bias, log_mgf, sub_gaussian
from .statement import Correction, statement

Pair = tuple[Measure, Measure]

MAX_EXPONENT = 10.0
"""Lemma 4.5 is skipped where its best λ would put exp(λf) far beyond this."""

orders = tst.reals(1.1, 4.0)


@statement(
    "error-decomposition",
    "Eq. 1 and Definition 2.5",
    "F̂ − π f = (F̂ − E F̂) + (E F̂ − ρ f) + (ρ f − π f), and sup_A ρ(A) − π(A) = ½∫|ρ − π|",
    over=dict(
        pair=tst.measure_pairs, law=tst.measures, f=tst.lipschitz_functions, mean=tst.reals(-3, 3)
    ),
)
def error_decomposition(pair: Pair, law: Measure, f: Drawn, mean: float) -> list[Relation]:
    rho, pi = pair
    concentration = mean - law.expect(f)
    excess = Vectorised(lambda x: 1.0 * (rho.log_density(x) > pi.log_density(x)), (rho.dim,))
    return [
        equal(mean - pi.expect(f), concentration + bias(law, rho, f) + bias(rho, pi, f)),
        equal(bias(rho, pi, excess), tv(rho, pi)),
    ]


@statement(
    "bias-w1",
    "Section 4.3",
    "|ρ f − π f| ≤ L·W₁(ρ, π), and W₁(ρ, π)² ≤ 2c·KL(ρ‖π)",
    hypotheses="f is L-Lipschitz, and π has T₁(c), here through LSI(c)",
    tight="shifted Gaussians and linear f",
    tight_at=[dict(rho=SHIFTED, pi=NORMAL, f=IDENTITY)],
    over=dict(rho=tst.measures, pi=sub_gaussian, f=tst.lipschitz_functions),
)
def bias_w1(rho: Measure, pi: Drawn, f: Drawn) -> list[Relation]:
    distance = w1(rho, pi)
    return [
        abs(bias(rho, pi, f)) <= f.lipschitz * distance,
        distance**2 <= 2 * pi.log_sobolev * kl(rho, pi),
    ]


@statement(
    "lemma-4.4",
    "Lemma 4.4",
    "|ρ f − π f| ≤ B·TV(ρ, π)",
    hypotheses="|f| ≤ B",
    tight="f = sign(ρ − π)",
    tight_at=[dict(pair=(SHIFTED, tst.Normal(-1.0, 1.0)), f=SIGN)],
    correction=Correction(
        "|ρ f − π f| ≤ 2B·TV(ρ, π)",
        flaw="The supremum over |f| ≤ 1 is the L¹ distance, which is twice TV.",
        counterexample="ρ = N(1, 1), π = N(−1, 1) and f = sign give 1.365 > 0.683.",
    ),
    over=dict(pair=tst.measure_pairs, f=tst.bounded_functions),
    dims=(1, 2),
)
def lemma_4_4(pair: Pair, f: Drawn, corrected: bool = False) -> Relation:
    return abs(bias(*pair, f)) <= (2 if corrected else 1) * exact(f.bound) * tv(*pair)


@statement(
    "lemma-4.5",
    "Lemma 4.5",
    "|ρ f − π f| ≤ p(p − 1)^(1/p − 1)·KL(ρ‖π)^(1 − 1/p)·S^(1/p)",
    hypotheses="p > 1 and S = sup over λ > 0 of λ^(−p) log π exp(λ(f − π f))",
    tight="p = 2, shifted Gaussians and linear f",
    tight_at=[dict(pair=(SHIFTED, NORMAL), f=IDENTITY, p=2.0)],
    correction=Correction(
        "ρ f − π f ≤ p(p − 1)^(1/p − 1)·KL(ρ‖π)^(1 − 1/p)·S^(1/p)",
        flaw="Positive λ control only the upper tail of f, so the absolute value must go.",
        counterexample="p = 2, ρ = U(0, 0.1), π = U(0, 1) and f = 1{x > 0.1} give 0.9 > 0.644.",
        over=dict(f=tst.lipschitz_functions),
    ),
    # For p > 2, S is infinite unless f is constant.
    over=dict(pair=tst.measure_pairs, f=tst.bounded_functions, p=tst.reals(1.1, 2.0)),
    dims=(1, 2),
)
def lemma_4_5(pair: Pair, f: Drawn, p: float, corrected: bool = False) -> Relation:
    rho, pi = pair
    gap, entropy, power = bias(rho, pi, f), kl(rho, pi), exact(p)
    # To falsify needs a bound on S from above, and to support needs one from below.
    if corrected:
        growth = _growth_at_best_rate(pi, f, gap.value, entropy.value, p)
    else:
        growth = _growth_bound(pi, f, power)
    factor = power * (power - 1) ** (1 / power - 1)
    return abs(gap) <= factor * entropy ** (1 - 1 / power) * growth ** (1 / power)


def _growth_at_best_rate(pi: Drawn, f: Drawn, gap: float, entropy: float, p: float) -> Estimate:
    """The term of S at the λ that the proof picks, for whichever of ±f has a positive bias."""
    assume(gap != 0 and 0 < entropy < math.inf)
    rate = p * entropy / ((p - 1) * gap)
    assume(abs(rate) * f.lipschitz * math.sqrt(pi.log_sobolev) < MAX_EXPONENT)
    return log_mgf(pi, f, rate) / exact(abs(rate)) ** p


def _growth_bound(pi: Measure, f: Drawn, p: Estimate) -> Estimate:
    """With g = sup f − f and λ > 0, the log-MGF of f is at most λ E g and at most λ² E g² / 2."""
    mean = exact(f.supremum) - pi.expect(f)
    square = pi.variance(f) + mean**2
    return mean * (square / (2 * mean)) ** (p - 1)


@statement(
    "lemma-4.6",
    "Lemma 4.6",
    "|ρ f − π f| ≤ (exp((q − 1)D_q) − 1)^(1/q)·‖f‖_q′",
    hypotheses="q > 1, D_q = D_q(ρ‖π), and the norm is that of L^q′(π) with 1/q + 1/q′ = 1",
    tight="q = 2 and f = ρ/π − 1",
    tight_at=[dict(pair=(NEARBY, NORMAL), f=IDENTITY, q=2.0)],
    correction=Correction(
        "as printed for q ≥ 2; for q < 2, |ρ f − π f| ≤ "
        "((exp(2(q − 1)D_q/q) − 1)/(q − 1))^(1/2)·‖f‖_q′",
        flaw="The proof applies Proposition A.4, which needs q ≥ 2.",
        counterexample="q = 1.5, ρ = N(0.1, 1), π = N(0, 1) and f = x give 0.1 > 0.0282.",
    ),
    over=dict(pair=tst.measure_pairs, f=tst.lipschitz_functions, q=orders),
)
def lemma_4_6(pair: Pair, f: Drawn, q: float, corrected: bool = False) -> Relation:
    rho, pi = pair
    conjugate = q / (q - 1) * (1 + 4 * EPSILON)  # Rounded up, since norms grow with the exponent.
    norm = pi.expect(lambda x: anp.abs(f(x)) ** conjugate) ** (1 / exact(conjugate))
    order = exact(q)
    log_moment = (order - 1) * renyi(rho, pi, q)
    if corrected and q < 2:
        distance = ((2 * log_moment / order).apply(np.expm1) / (order - 1)) ** 0.5
    else:
        distance = log_moment.apply(np.expm1) ** (1 / order)
    return abs(bias(rho, pi, f)) <= distance * norm


@statement(
    "renyi-monotone",
    "After Lemma 4.6",
    "D_q(ρ‖π) does not increase with q",
    tight="ρ is π conditioned on a set",
    tight_at=[dict(pair=CONDITIONED, q=2.0, increase=1.0)],
    correction=Correction(
        "D_q(ρ‖π) does not decrease with q",
        flaw="The direction is reversed; the display that follows has it right.",
        counterexample="ρ = N(1, 1) and π = N(0, 1) give D₃ = 1.5 > D₂ = 1.",
    ),
    over=dict(pair=tst.measure_pairs, q=orders, increase=tst.scales(0.1, 3.0)),
    dims=ALL_DIMS,
)
def renyi_monotone(pair: Pair, q: float, increase: float, corrected: bool = False) -> Relation:
    lower, higher = renyi(*pair, q), renyi(*pair, q + increase)
    return lower <= higher if corrected else higher <= lower


@statement(
    "divergence-chain",
    "After Lemma 4.6",
    "2·TV(ρ, π)² ≤ KL(ρ‖π) ≤ D_q₁(ρ‖π) ≤ D_q₂(ρ‖π)",
    hypotheses="1 < q₁ ≤ q₂",
    tight="ρ/π = 1 ± ε for the first; ρ is π conditioned on a set for the others",
    tight_at=[dict(pair=pair, q=2.0, increase=1.0) for pair in (TWO_LEVELS, CONDITIONED)],
    over=dict(pair=tst.measure_pairs, q=orders, increase=tst.scales(0.1, 3.0)),
    dims=(1, 2),
)
def divergence_chain(pair: Pair, q: float, increase: float) -> list[Relation]:
    entropy, lower, higher = kl(*pair), renyi(*pair, q), renyi(*pair, q + increase)
    return [2 * tv(*pair) ** 2 <= entropy, entropy <= lower, lower <= higher]
