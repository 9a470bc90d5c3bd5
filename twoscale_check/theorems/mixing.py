"""Section 4.1: from Exc to contraction in W₁, and the convergence term of Eq. 1."""

from functools import partial
from itertools import accumulate

import numpy as np
from hypothesis import strategies as st

import twoscale_strategies as tst

from ..arguments import Array
from ..functions.base import Derivative
from ..kernels.kernel import Kernel
from ..measures.measure import Measure
from ..measures.quantiles import distribution
from ..measures.transport import LAST_SCORE, w1
from ..quadrature.estimate import Estimate, Quantity, exact
from ..quadrature.relation import Relation, equal
from ..search.axes import numbers
from .cases import (
    AUTOREGRESSION,
    BIMODAL,
    FAR_FROM_GAUSSIAN,
    IDENTITY,
    LANGEVIN,
    NORMAL,
    ORIGIN,
    SHIFTED,
    UNIT,
)
from .formulas import mean_decay
from .quantities import (
    SLOW,
    Drawn,
    bias,
    gentle_kernels,
    kernels_with,
    mean_product,
    points,
    squared_norm,
)
from .statement import Correction, statement


def _starts(dim: int) -> Drawn:
    """The simplest is off centre, since a centred start gives a linear f no bias at all."""
    means = numbers(-5.0, 5.0, simplest=1.0).map(lambda mean: np.full(dim, mean))
    return st.builds(tst.Normal, means, tst.scales(0.1, 10.0)) | tst.measures(dim)


CONTRACTING = "the kernel has Exc(L̄) with L̄ < 1 and stationary law ρ*, and f is L-Lipschitz"
SHIFT = "a linear Gaussian kernel, ρ₀ a shift of ρ*, and linear f"
CHAIN = dict(
    kernel=gentle_kernels("exc", "log_sobolev", max_exc=0.7),
    rho=_starts,
    f=partial(tst.lipschitz_functions, max_lipschitz=100.0),
    burn_in=st.integers(1, 2),
)
AT_SHIFT = dict(kernel=AUTOREGRESSION, rho=SHIFTED, f=IDENTITY, burn_in=2)


@statement(
    "prop-4.1",
    "Proposition 4.1",
    "W₁(ρ₁, ρ₂) = sup of ρ₁ g − ρ₂ g over 1-Lipschitz g",
    tight="shifts and linear g",
    tight_at=[dict(pair=(SHIFTED, NORMAL), g=IDENTITY)],
    over=dict(pair=tst.measure_pairs, g=tst.lipschitz_functions),
)
def prop_4_1(pair: tuple[Measure, Measure], g: Drawn) -> list[Relation]:
    """On the line the monotone coupling is the cheapest, and `w1` finds the best g."""
    laws = [distribution(measure) for measure in pair]

    def moved(scores: Array) -> Derivative:
        z = scores[:, 0].clip(-LAST_SCORE, LAST_SCORE)
        (x, x_error), (y, y_error) = (law.quantile(z) for law in laws)
        return Derivative(np.abs(x - y), x_error + y_error)

    cost = mean_product(NORMAL, moved)
    return [abs(bias(*pair, g)) <= g.lipschitz * cost, equal(cost, w1(*pair))]


@statement(
    "thm-4.1",
    "Theorem 4.1",
    "W₁(P_y₁, P_y₂) ≤ L̄·|y₁ − y₂|, that is κ(y₁, y₂) ≥ 1 − L̄",
    hypotheses="the kernel has Exc(L̄)",
    tight="a linear Gaussian kernel",
    tight_at=[dict(kernel=AUTOREGRESSION, y1=ORIGIN, y2=UNIT)],
    over=dict(kernel=kernels_with("exc"), y1=points, y2=points),
)
def thm_4_1(kernel: Kernel, exc: Quantity, y1: Array, y2: Array) -> Relation:
    distance = squared_norm(exact(a) - exact(b) for a, b in zip(y1, y2, strict=True)) ** 0.5
    return w1(kernel.at(y1), kernel.at(y2)) <= exc * distance


@statement(
    "prop-4.2",
    "Proposition 4.2",
    "W₁(ρ₁P, ρ₂P) ≤ L̄·W₁(ρ₁, ρ₂)",
    hypotheses="the kernel has Exc(L̄)",
    tight="a linear Gaussian kernel and shifts",
    tight_at=[dict(kernel=AUTOREGRESSION, rho1=SHIFTED, rho2=NORMAL)],
    also_at=[dict(kernel=LANGEVIN, rho1=BIMODAL, rho2=NORMAL)],
    over=dict(kernel=gentle_kernels("exc"), rho1=tst.measures, rho2=tst.measures),
    budget=SLOW,
)
def prop_4_2(kernel: Kernel, exc: Quantity, rho1: Measure, rho2: Measure) -> Relation:
    return w1(kernel.mixture(rho1), kernel.mixture(rho2)) <= exc * w1(rho1, rho2)


@statement(
    "lemma-4.1-scheme-1",
    "Lemma 4.1, Scheme 1",
    "|E F̂ − ρ* f| ≤ L·L̄^J·W₁(ρ₀, ρ*)",
    hypotheses=CONTRACTING,
    tight=SHIFT,
    tight_at=[AT_SHIFT],
    also_at=[dict(FAR_FROM_GAUSSIAN, burn_in=2)],
    over=CHAIN,
    budget=SLOW,
)
def lemma_4_1_scheme_1(
    kernel: Kernel, exc: Quantity, rho: Measure, f: Drawn, burn_in: int
) -> Relation:
    limit = kernel.stationary()
    gap = bias(kernel.iterate(rho, burn_in), limit, f)
    return abs(gap) <= exact(f.lipschitz) * exact(exc) ** burn_in * w1(rho, limit)


@statement(
    "lemma-4.1-scheme-2",
    "Lemma 4.1, Scheme 2",
    "|E F̂ − ρ* f| ≤ (1/N) Σᵢ L̄^(J + (i − 1)K)·W₁(ρ₀, ρ*)",
    hypotheses=CONTRACTING,
    tight=SHIFT,
    tight_at=[dict(AT_SHIFT, samples=3, thinning=2)],
    also_at=[dict(FAR_FROM_GAUSSIAN, burn_in=1, samples=2, thinning=1)],
    correction=Correction(
        "|E F̂ − ρ* f| ≤ (L/N) Σᵢ L̄^(J + (i − 1)K)·W₁(ρ₀, ρ*)",
        flaw="The Lipschitz constant of f is missing.",
        counterexample="P_y = N(y/2, 3/4), ρ₀ = N(1, 1), f = 2x and J = N = 1 give 1 > 1/2.",
    ),
    over=dict(CHAIN, samples=st.integers(1, 2), thinning=st.integers(1, 2)),
    budget=SLOW,
)
def lemma_4_1_scheme_2(
    kernel: Kernel,
    exc: Quantity,
    rho: Measure,
    f: Drawn,
    burn_in: int,
    samples: int,
    thinning: int,
    corrected: bool = False,
) -> Relation:
    limit = kernel.stationary()
    laws = accumulate(
        [thinning] * (samples - 1), kernel.iterate, initial=kernel.iterate(rho, burn_in)
    )
    gap: Estimate = sum(law.expect(f) for law in laws) / samples - limit.expect(f)
    decay: Estimate = mean_decay(exact(exc), thinning, burn_in, samples)
    return abs(gap) <= exact(f.lipschitz if corrected else 1) * decay * w1(rho, limit)
