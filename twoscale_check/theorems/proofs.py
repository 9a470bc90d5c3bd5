"""Section 5 and the appendix: the steps of which the proofs are made."""

from collections.abc import Callable
from functools import partial

import autograd.numpy as anp
import numpy as np

import twoscale_strategies as tst

from ..arguments import EPSILON, Array
from ..functions.base import Derivative
from ..functions.compose import Vectorised
from ..functions.phi import XLOGX, Phi
from ..functions.user import as_function
from ..kernels.kernel import Kernel
from ..kernels.transition import GeneralTransition, transition
from ..measures.divergences import f_divergence
from ..measures.functionals import ROUNDING, bregman_terms, stacked
from ..measures.measure import Measure
from ..quadrature.estimate import Estimate, exact
from ..quadrature.region import Terms
from ..quadrature.relation import Relation, equal
from ..quadrature.rows import RowIntegrals, integrate_rows
from ..search.conjecture import assume
from .cases import AUTOREGRESSION, BIMODAL, EXPONENTIAL, LANGEVIN, NARROW, NORMAL
from .quantities import (
    SLOW,
    Drawn,
    along,
    derivative,
    directions,
    gentle_kernels,
    mean_product,
    points,
    score_along,
    sub_gaussian,
)
from .statement import Correction, statement

ADMISSIBLE = "1/Φ″ is concave"
NEGLIGIBLE_LEVEL = 5000.0
"""Where a log density is this far down, a test function that overflows counts for nothing."""


def _phi_derivatives(phi: Phi, t: Estimate) -> tuple[Estimate, Estimate]:
    """Φ'(t) and Φ''(t), for t log t and the powers of t."""
    if phi == XLOGX:
        return 1 + t.apply(np.log), 1 / t
    power = exact(phi.power or np.nan)
    return power * t ** (power - 1), power * (power - 1) * t ** (power - 2)


@statement(
    "step-before-eq-10",
    "Section 5.1.1, before Eq. 10",
    "E|∇ψ|² ≤ E[Φ″(ψ)|∇ψ|²]/Φ″(E ψ)",
    hypotheses=ADMISSIBLE,
    tight="Φ = t log t and ψ = exp(x)",
    tight_at=[dict(pi=NORMAL, phi=XLOGX, psi=EXPONENTIAL)],
    correction=Correction(
        "(E|∇ψ|)² ≤ E[Φ″(ψ)|∇ψ|²]/Φ″(E ψ)",
        flaw="Cauchy–Schwarz bounds the square of the mean, not the mean of the square. "
        "This is why part 1 of Theorems 3.1 and 3.2 fails.",
        counterexample="N(0, 1), Φ = t log t and ψ = exp(x) give 7.389 > 2.718.",
    ),
    over=dict(pi=sub_gaussian, phi=tst.phis(), psi=tst.positive_functions),
    dims=(1, 2),
)
def step_before_eq_10(pi: Measure, phi: Phi, psi: Drawn, corrected: bool = False) -> Relation:
    steepness = Vectorised(lambda x: np.hypot.reduce(psi.grad(x), axis=1, initial=0), psi.dims)
    steepness.breaks = psi.breaks
    left = pi.expect(steepness) ** 2 if corrected else pi.energy(psi)
    return left <= pi.energy(psi, phi) / _phi_derivatives(phi, pi.expect(psi))[1]


def _at(psi: Drawn, y: Array) -> Vectorised:
    """x ↦ ψ(x, y)"""
    return Vectorised(lambda x: psi.values(_paired(x, y)), (psi.dim - len(y),))


def _paired(x: Array, y: Array) -> Array:
    return np.hstack([x, np.broadcast_to(y, (len(x), len(y)))])


@statement(
    "prop-5.1",
    "Proposition 5.1",
    "∇_y E_y ψ(x, y) = E_y[s ψ] + E_y ∇_y ψ",
    over=dict(
        kernel=tst.kernels, psi=lambda dim: tst.smooth_functions(2 * dim), y=points, u=directions
    ),
    dims=(1, 2),
)
def prop_5_1(kernel: Kernel, psi: Drawn, y: Array, u: Array) -> Relation:
    law = kernel.at(y)
    direct = along(np.concatenate([np.zeros(kernel.dim), u]), lambda x: psi.gradient(_paired(x, y)))
    return equal(
        derivative(lambda t: kernel.at(y + t * u).expect(_at(psi, y + t * u))),
        mean_product(law, score_along(kernel, y, u), _at(psi, y)) + mean_product(law, direct),
    )


@statement(
    "prop-5.2",
    "Proposition 5.2",
    "J_ν[ψ] = E_ρ J_(P_y)[ψ] + J_ρ[E_y ψ]",
    also_at=[dict(kernel=LANGEVIN, rho=BIMODAL, phi=XLOGX, psi=tst.Exp(tst.Bump([0.5, 1.0])))],
    over=dict(
        kernel=gentle_kernels("log_sobolev"),
        rho=sub_gaussian,
        phi=tst.phis(),
        psi=tst.positive_functions(2),
    ),
    budget=SLOW / 2,
)
def prop_5_2(kernel: Kernel, rho: Measure, phi: Phi, psi: Drawn) -> Relation:
    joint, conditional = kernel.joint(rho), GeneralTransition(kernel, rho)
    mean = joint.expect(psi)
    assume(0 < mean.lower <= mean.upper < np.inf)

    def parts(y: Array) -> Terms:
        """As Bregman divergences: of ψ from M(y) = E_y ψ, and of M(y) from its own mean."""
        given_y = partial(_given, conditional, psi, y)
        log_means, error = given_y(lambda value, _: Terms(np.log(value))).logarithms()
        means = np.exp(log_means)
        within = given_y(lambda value, rows: bregman_terms(phi, value, means[rows]))
        between = bregman_terms(phi, means, mean.value, error + mean.error / mean.value)
        return stacked(Terms(*(field[0] for field in within)), between)

    with np.errstate(all="ignore"):
        within, between = (integral.estimate() for integral in rho.integrate(parts))
    return equal(joint.phi_entropy(phi, psi), within + between)


def _given(
    conditional: GeneralTransition, psi: Drawn, y: Array, g: Callable[[Array, Array], Terms]
) -> RowIntegrals:
    """E_y g(ψ(x, y), row), for each row of y."""

    def terms(row: Array, x: Array) -> Terms:
        rows, column = np.repeat(row, x.shape[1]), x.reshape(-1, 1)
        level, error = conditional.log_density(column, y[:, None], rows)
        weight, factor, noise = g(psi.values(np.hstack([column, y[rows]])), rows)
        weight = np.where(level[:, 0] > -NEGLIGIBLE_LEVEL, level[:, 0] + weight, -np.inf)
        fields = np.broadcast_arrays(weight, factor, noise + np.abs(factor) * np.ravel(error))
        return Terms(*(field.reshape(x.shape) for field in fields))

    return integrate_rows(conditional.x_edges(y), terms)


@statement(
    "prop-5.3",
    "Proposition 5.3",
    "Cov(Φ′(f₁), f₂) ≤ J_Φ[f₂] + E f₂·(Φ′(E f₁) − E Φ′(f₁)) + J_Ψ[f₁], where Ψ = Φ*(Φ′)",
    hypotheses=f"Φ is convex and {ADMISSIBLE}",
    tight="f₁ = f₂",
    tight_at=[dict(pi=NORMAL, phi=XLOGX, f1=EXPONENTIAL, f2=EXPONENTIAL)],
    over=dict(
        pi=sub_gaussian, phi=tst.phis(), f1=tst.positive_functions, f2=tst.positive_functions
    ),
    dims=(1, 2),
)
def prop_5_3(pi: Measure, phi: Phi, f1: Drawn, f2: Drawn) -> Relation:
    def slope(x: Array) -> Derivative:
        value = phi.first(f1.values(x))
        return Derivative(value, 8 * EPSILON * (1 + np.abs(value)))

    mean_1, mean_2 = pi.expect(f1), pi.expect(f2)
    mean_slope = mean_product(pi, slope, breaks=f1.breaks)
    slope_at_mean = _phi_derivatives(phi, mean_1)[0]
    # By Eq. 6, Ψ(t) = t Φ'(t) - Φ(t).
    dual = mean_product(pi, slope, f1) - mean_1 * slope_at_mean - pi.phi_entropy(phi, f1)
    covariance = mean_product(pi, slope, f2, breaks=f1.breaks) - mean_slope * mean_2
    return covariance <= pi.phi_entropy(phi, f2) + mean_2 * (slope_at_mean - mean_slope) + dual


@statement(
    "prop-a.1",
    "Proposition A.1",
    "∫G ∇F = −∫F ∇G",
    hypotheses="F is smooth with compact support",
    over=dict(f=tst.smooth_functions, g=tst.smooth_functions, u=directions, r=tst.scales(0.3, 3.0)),
    dims=(1, 2),
)
def prop_a_1(f: Drawn, g: Drawn, u: Array, r: float) -> Relation:
    """F is f, cut off smoothly in a cube that is off centre, lest both sides vanish by symmetry."""
    cube = Measure(lambda x: 0 * x[0], f.dim, (-r, 3 * r))
    cut = as_function(lambda x: f(x) * anp.exp(-anp.sum(4 / (4 - (x / r - 1) ** 2))), f.dim)
    return equal(
        mean_product(cube, along(u, cut.gradient), g, breaks=f.breaks),
        -mean_product(cube, along(u, g.gradient), cut, breaks=(*f.breaks, *g.breaks)),
    )


@statement(
    "prop-a.2",
    "Proposition A.2",
    "(a + b)² ≤ (1 + C)a² + (1 + 1/C)b²",
    hypotheses="C > 0",
    tight="b = Ca",
    over=dict(a=tst.reals(-10.0, 10.0), b=tst.reals(-10.0, 10.0), c=tst.scales(1e-3, 1e3)),
    budget=0.5,
)
def prop_a_2(a: float, b: float, c: float) -> Relation:
    first, second, weight = exact(a), exact(b), exact(c)
    return (first + second) ** 2 <= (1 + weight) * first**2 + (1 + 1 / weight) * second**2


@statement(
    "prop-a.3",
    "Proposition A.3",
    "d_φ(ρ₁P‖ρ₂P) ≤ E d_φ(P_y₁‖P_y₂), where (y₁, y₂) is any coupling of ρ₁ and ρ₂",
    hypotheses="φ is convex",
    tight="ρ₁ and ρ₂ close to points",
    tight_at=[dict(kernel=AUTOREGRESSION, rho=NARROW, stretch=1.0, shift=1.0, phi=XLOGX)],
    also_at=[dict(kernel=LANGEVIN, rho=BIMODAL, stretch=0.8, shift=0.5, phi=XLOGX)],
    over=dict(
        kernel=gentle_kernels("log_sobolev"),
        rho=partial(sub_gaussian, full_support=True),
        stretch=tst.scales(0.5, 2.0),
        shift=tst.scales(0.01, 2.0),
        phi=tst.phis(),
    ),
    budget=SLOW / 2,
)
def prop_a_3(kernel: Kernel, rho: Measure, stretch: float, shift: float, phi: Drawn) -> Relation:
    """The coupling is y₂ = stretch · y₁ + shift."""
    support = stretch * rho.support + shift
    moved = Measure(lambda y: rho.potential((y - shift) / stretch), 1, support)
    first, second = transition(kernel, rho), transition(kernel, moved)

    def terms(points: Array) -> Terms:
        """φ(r)/r, where r is the ratio of the two densities."""
        x, y, rows = points[:, :1], points[:, None, 1:], np.arange(len(points))
        top, top_error = first.log_density(x, y, rows)
        bottom, bottom_error = second.log_density(x, stretch * y + shift, rows)
        log_ratio = (top - bottom)[:, 0]
        noise = (top_error + bottom_error + ROUNDING * (np.abs(top) + np.abs(bottom)))[:, 0]
        if phi == XLOGX:
            return Terms(0.0, log_ratio, noise)
        return Terms((phi.power - 1) * log_ratio, 1.0, noise)

    with np.errstate(all="ignore"):
        coupled = kernel.joint(rho).integrate(terms)[0].estimate() - float(phi(1.0))
    return f_divergence(kernel.mixture(rho), kernel.mixture(moved), phi) <= coupled


@statement(
    "prop-a.4",
    "Proposition A.4",
    "|t − 1|^q ≤ t^q − 1 − q(t − 1)",
    hypotheses="t > 0 and q ≥ 2",
    tight="q = 2",
    over=dict(t=tst.scales(1e-3, 1e3), q=tst.reals(2.0, 10.0)),
    budget=0.5,
)
def prop_a_4(t: float, q: float) -> Relation:
    ratio = exact(t)
    return abs(ratio - 1) ** q <= ratio**q - 1 - q * (ratio - 1)
