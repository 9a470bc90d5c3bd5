"""Section 3.2: how the criteria Exc, Var and MGF are related, and what suffices for them."""

import math

import numpy as np
from hypothesis import strategies as st

import twoscale_strategies as tst

from ..arguments import Array
from ..functions.phi import XLOGX, Phi
from ..kernels.kernel import Kernel
from ..measures.gaussian import gaussian
from ..quadrature.estimate import Estimate, Quantity, exact
from ..quadrature.relation import Relation, equal
from .cases import AUTOREGRESSION, EXPONENTIAL, IDENTITY, NORMAL, ORIGIN, SIGN, UNIT
from .formulas import zeta
from .quantities import (
    ALL_DIMS,
    Drawn,
    along,
    derivative,
    directions,
    exc_criterion,
    kernels_with,
    mean_product,
    mgf_criterion,
    points,
    score_along,
    sobolev,
    squared_norm,
    sub_gaussian,
    var_criterion,
)
from .statement import Correction, statement

LINEAR_GAUSSIAN = "a linear Gaussian kernel"
AT_AUTOREGRESSION = [dict(kernel=AUTOREGRESSION, y=ORIGIN, u=UNIT)]

constants = tst.scales(0.01, 100.0)


@statement(
    "zeta-closed-form",
    "Theorem 3.1",
    "inf over C > 0 of max(β + α(1 + 1/C)L̄², α(1 + C)) = "
    "(α + β + αL̄² + √(4α²L̄² + (β − α + αL̄²)²))/2",
    over=dict(alpha=constants, beta=constants, bound=constants),
)
def zeta_closed_form(alpha: float, beta: float, bound: float) -> Relation:
    from scipy.optimize import brentq

    def branches(log_c: float) -> tuple[float, float]:
        c = math.exp(log_c)
        return beta + alpha * (1 + 1 / c) * bound**2, alpha * (1 + c)

    # One branch falls and the other rises, so at any C the infimum lies between them.
    low, high = sorted(branches(brentq(lambda log_c: np.subtract(*branches(log_c)), -50, 50)))
    infimum = high + Estimate(0.0, high - low)
    return equal(infimum, zeta(exact(alpha), exact(beta), exact(bound)))


@statement(
    "gaussian-constant",
    "Section 3.2.3",
    "N(0, diag v) has ΦSI(1/min v)",
    hypotheses="1/Φ″ is concave",
    tight="Φ = t log t and f = exp(x)",
    tight_at=[dict(variances=(2.0,), phi=XLOGX, f=EXPONENTIAL)],
    correction=Correction(
        "N(0, diag v) has ΦSI(max v)",
        flaw="The constant of a Gaussian is its variance, not the inverse.",
        counterexample="v = 4, Φ = t² and f = x give 4 > 1/4.",
    ),
    over=dict(
        variances=lambda dim: st.tuples(*[tst.scales(0.1, 10.0)] * dim),
        phi=tst.phis(),
        f=tst.positive_functions,
    ),
    dims=ALL_DIMS,
)
def gaussian_constant(
    variances: tuple[float, ...], phi: Phi, f: Drawn, corrected: bool = False
) -> Relation:
    constant = exact(max(variances)) if corrected else 1 / exact(min(variances))
    return sobolev(gaussian(np.zeros(len(variances)), variances), phi, f, constant)


@statement(
    "mgf-implies-var",
    "Section 3.2.1",
    "E⟨u, s⟩² ≤ L̄²|u|²",
    hypotheses="the kernel has MGF(L̄)",
    tight=LINEAR_GAUSSIAN,
    tight_at=AT_AUTOREGRESSION,
    over=dict(kernel=kernels_with("mgf"), y=points, u=directions),
    dims=ALL_DIMS,
)
def mgf_implies_var(kernel: Kernel, mgf: Quantity, y: Array, u: Array) -> Relation:
    return var_criterion(kernel, y, u, mgf)


@statement(
    "var-implies-exc",
    "Figure 1",
    "|E[s f]|² ≤ L̄²β·E|∇f|²",
    hypotheses="the kernel has Var(L̄) and PI(β), or else MGF(L̄) and LSI(β), which imply them",
    tight="a linear Gaussian kernel and linear f",
    tight_at=[dict(kernel=AUTOREGRESSION, y=ORIGIN, f=IDENTITY)],
    over=dict(kernel=kernels_with("var", "poincare"), y=points, f=tst.smooth_functions),
    dims=(1, 2),
)
def var_implies_exc(
    kernel: Kernel, var: Quantity, poincare: Quantity, y: Array, f: Drawn
) -> Relation:
    return exc_criterion(kernel, y, f, var * exact(poincare) ** 0.5)


@statement(
    "score-identity",
    "Section 3.2.4",
    "∇_y log p_y(x) = E ∇_y G − ∇_y G(x, y)",
    over=dict(kernel=tst.kernels, y=points, u=directions, f=tst.bounded_functions),
    dims=(1, 2),
)
def score_identity(kernel: Kernel, y: Array, u: Array, f: Drawn) -> Relation:
    """Against a test function, since E[f ⟨u, s⟩] is the derivative of E f along u."""
    law = kernel.at(y)
    slope = along(u, lambda x: kernel.potential.gradient(x, y[None], argnum=1))
    return equal(
        derivative(lambda t: kernel.at(y + t * u).expect(f)),
        mean_product(law, slope) * law.expect(f) - mean_product(law, slope, f),
    )


def _tilted(law: Drawn, g: Drawn) -> Kernel:
    """G(x, y) = V(x) - y g(x). At y = 0 it is `law`, and its score is g - E g."""
    return Kernel(lambda x, y: law.potential(x) - y[0] * g(x), law.dim, 1, law.support)


@statement(
    "condition-1",
    "Section 3.2.4, condition 1",
    "Var(B) and MGF(B) hold",
    hypotheses="|s| ≤ B",
    tight="s = ±B, and for MGF small u",
    tight_at=[dict(law=NORMAL, g=SIGN, u=0.01 * UNIT)],
    over=dict(law=sub_gaussian, g=tst.bounded_functions, u=directions(1)),
    dims=(1, 2),
)
def condition_1(law: Drawn, g: Drawn, u: Array) -> list[Relation]:
    mean = law.expect(g)
    bound = (g.supremum - mean).apply(np.maximum, mean - g.infimum)
    return [holds(_tilted(law, g), ORIGIN, u, bound) for holds in (var_criterion, mgf_criterion)]


@statement(
    "condition-2",
    "Section 3.2.4, condition 2",
    "E⟨u, s⟩² ≤ B²|u|²",
    hypotheses="E|s|² ≤ B²",
    tight="one dimension",
    over=dict(kernel=tst.kernels, y=points, u=directions),
    dims=ALL_DIMS,
)
def condition_2(kernel: Kernel, y: Array, u: Array) -> Relation:
    scores = [score_along(kernel, y, axis) for axis in np.eye(kernel.y_dim)]
    norms = [mean_product(kernel.at(y), score, score) ** 0.5 for score in scores]
    return var_criterion(kernel, y, u, squared_norm(norms) ** 0.5)


@statement(
    "condition-3",
    "Section 3.2.4, condition 3",
    "log E exp⟨u, s⟩ ≤ σ²|u|²/2",
    hypotheses="s is σ-sub-Gaussian",
    tight=LINEAR_GAUSSIAN,
    tight_at=AT_AUTOREGRESSION,
    over=dict(kernel=kernels_with("mgf"), y=points, u=directions),
    dims=ALL_DIMS,
)
def condition_3(kernel: Kernel, mgf: Quantity, y: Array, u: Array) -> Relation:
    return mgf_criterion(kernel, y, u, mgf)


@statement(
    "condition-4",
    "Section 3.2.4, condition 4",
    "PI(β) gives Var(L√β), and LSI(β) gives MGF(L√β)",
    hypotheses="∇_y G is L-Lipschitz in x",
    tight=LINEAR_GAUSSIAN,
    tight_at=[dict(law=NORMAL, g=IDENTITY, u=UNIT)],
    over=dict(law=sub_gaussian, g=tst.lipschitz_functions, u=directions(1)),
    dims=(1, 2),
)
def condition_4(law: Drawn, g: Drawn, u: Array) -> list[Relation]:
    kernel = _tilted(law, g)
    return [
        var_criterion(kernel, ORIGIN, u, g.lipschitz * exact(law.poincare) ** 0.5),
        mgf_criterion(kernel, ORIGIN, u, g.lipschitz * exact(law.log_sobolev) ** 0.5),
    ]
