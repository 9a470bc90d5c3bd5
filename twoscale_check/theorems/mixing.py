"""Section 4.1: from Exc to contraction in W₁, and the convergence term of Eq. 1."""

import numpy as np
import twoscale_strategies as tst
from hypothesis import strategies as st

from ..arguments import Array
from ..functions.base import Function
from ..functions.compose import Vectorised
from ..kernels.kernel import Kernel
from ..measures.measure import Measure
from ..measures.transport import w1
from ..quadrature.estimate import Estimate, Quantity, exact
from ..quadrature.relation import Relation, equal
from .cases import AUTOREGRESSION, IDENTITY, NORMAL, ORIGIN, SHIFTED, UNIT
from .formulas import mean_decay
from .quantities import Drawn, bias, kernels_with, points, squared_norm
from .statement import Correction, statement

CROSSING_ACCURACY = 1e-6
"""The relative loss allowed for in a Kantorovich potential, whose kinks are found on a grid."""

CONTRACTING = "the kernel has Exc(L̄) with L̄ < 1 and stationary law ρ*, and f is L-Lipschitz"
SHIFT = "a linear Gaussian kernel, ρ₀ a shift of ρ*, and linear f"
CHAIN = dict(
    kernel=kernels_with("exc", "log_sobolev", max_exc=0.9),
    rho=tst.measures,
    f=tst.lipschitz_functions,
    burn_in=st.integers(1, 3),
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
    distance = w1(*pair)
    attained = bias(*pair, _kantorovich_potential(*pair))
    return [
        abs(bias(*pair, g)) <= g.lipschitz * distance,
        equal(attained * Estimate(1.0, CROSSING_ACCURACY), distance),
    ]


def _kantorovich_potential(first: Drawn, second: Drawn) -> Function:
    """The function with slope sign(F₂ - F₁)."""
    grids = [measure.region.grid() for measure in (first, second)]
    nodes = np.unique(np.concatenate([grid.x.ravel() for grid in grids]))
    x = np.interp(np.arange(0, nodes.size - 1, 1 / 16), np.arange(nodes.size), nodes)
    gap = grids[1].cdf(x) - grids[0].cdf(x)
    clear = np.abs(gap) > CROSSING_ACCURACY**2
    x, gap = x[clear], gap[clear]
    at = np.flatnonzero(np.diff(np.sign(gap)))
    kinks = x[at] - gap[at] * (x[at + 1] - x[at]) / (gap[at + 1] - gap[at])
    slope = np.sign(gap[[0, -1]]).mean() if gap.size else 0.0
    potential = Vectorised(
        lambda x: slope * x[:, 0] + np.abs(x - kinks) @ np.sign(gap[at + 1]), (1,)
    )
    potential.breaks = tuple(kinks)
    return potential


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
    over=dict(kernel=kernels_with("exc"), rho1=tst.measures, rho2=tst.measures),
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
    over=CHAIN,
)
def lemma_4_1_scheme_1(
    kernel: Kernel, exc: Quantity, rho: Measure, f: Drawn, burn_in: int
) -> Relation:
    limit = kernel.stationary()
    gap = bias(kernel.iterate(rho, burn_in), limit, f)
    return abs(gap) <= f.lipschitz * exact(exc) ** burn_in * w1(rho, limit)


@statement(
    "lemma-4.1-scheme-2",
    "Lemma 4.1, Scheme 2",
    "|E F̂ − ρ* f| ≤ (1/N) Σᵢ L̄^(J + (i − 1)K)·W₁(ρ₀, ρ*)",
    hypotheses=CONTRACTING,
    tight=SHIFT,
    tight_at=[dict(AT_SHIFT, samples=3, thinning=2)],
    correction=Correction(
        "|E F̂ − ρ* f| ≤ (L/N) Σᵢ L̄^(J + (i − 1)K)·W₁(ρ₀, ρ*)",
        flaw="The Lipschitz constant of f is missing.",
        counterexample="P_y = N(y/2, 3/4), ρ₀ = N(1, 1), f = 2x and J = N = 1 give 1 > 1/2.",
    ),
    over=dict(CHAIN, samples=st.integers(1, 3), thinning=st.integers(1, 2)),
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
    laws = [kernel.iterate(rho, burn_in + i * thinning) for i in range(samples)]
    gap = sum(law.expect(f) for law in laws) / samples - limit.expect(f)
    decay = mean_decay(exact(exc), thinning, burn_in, samples)
    return abs(gap) <= (f.lipschitz if corrected else 1) * decay * w1(rho, limit)
