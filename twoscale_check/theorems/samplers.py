"""Section 3.3: the constants of the unadjusted Langevin algorithm and the proximal sampler."""

import autograd.numpy as anp
import numpy as np
from autograd import grad

import twoscale_strategies as tst

from ..arguments import Array
from ..functions.phi import XLOGX, Phi
from ..kernels.gaussian import proximal_forward, ula
from ..kernels.proximal import proximal_backward
from ..measures.measure import Measure
from ..quadrature.estimate import Estimate, exact
from ..quadrature.relation import Relation, equal
from ..search.conjecture import assume
from .cases import EXPONENTIAL, FAINT_SIGN, IDENTITY, ORIGIN, UNIT, WELL
from .quantities import (
    ALL_DIMS,
    Drawn,
    along,
    directions,
    exc_criterion,
    mean_product,
    mgf_criterion,
    points,
    probability_above,
    score_along,
    sobolev,
    squared_norm,
    step_sizes,
    var_criterion,
)
from .statement import Correction, statement

SAMPLER = dict(V=tst.strongly_convex_potentials, step=step_sizes, y=points)
AT_QUADRATIC = dict(V=WELL, step=0.5, y=ORIGIN)
CONVEX_AND_SMOOTH = "V is m-strongly convex and L-smooth, and A = max(|1 − ηm|, |1 − ηL|)"


def smooth_potentials(dim: int) -> Drawn:
    return tst.strongly_convex_potentials(dim, max_smoothness=10.0)


@statement(
    "ula-phi-sobolev",
    "Section 3.3.1",
    "the ULA kernel with step η has ΦSI(η)",
    hypotheses="1/Φ″ is concave",
    tight="Φ = t log t and f = exp(x)",
    tight_at=[dict(AT_QUADRATIC, phi=XLOGX, f=EXPONENTIAL)],
    correction=Correction(
        "the ULA kernel with step η has ΦSI(2η)",
        flaw="The noise of ULA has variance 2η.",
        counterexample="η = 1/2, Φ = t² and f = x give 1 > 1/2.",
    ),
    over=dict(SAMPLER, V=smooth_potentials, phi=tst.phis(), f=tst.positive_functions),
    dims=ALL_DIMS,
)
def ula_phi_sobolev(
    V: Drawn, step: float, y: Array, phi: Phi, f: Drawn, corrected: bool = False
) -> Relation:
    return sobolev(ula(V, step, V.dim).at(y), phi, f, (2 if corrected else 1) * exact(step))


def _jacobian_times(V: Drawn, step: float, y: Array, u: Array) -> Array:
    """(I - η∇²V(y)) u"""
    return u - step * grad(lambda point: anp.dot(V.grad(point), u))(y)  # type: ignore[no-any-return]


@statement(
    "ula-score",
    "Section 3.3.1",
    "∇_y log p_y(x) = (I − η∇²V(y))(x − y + η∇V(y))/η",
    correction=Correction(
        "∇_y log p_y(x) = (I − η∇²V(y))(x − y + η∇V(y))/(2η)",
        flaw="The noise of ULA has variance 2η.",
        counterexample="V = x²/2, η = 1/2, y = 0 and x = 1 give 1/2, not 1.",
    ),
    over=dict(V=smooth_potentials, step=step_sizes, x=points, u=directions, rho=tst.gaussians),
    dims=(1, 2),
)
def ula_score(
    V: Drawn, step: float, x: Array, u: Array, rho: Measure, corrected: bool = False
) -> Relation:
    """Along u, and averaged over y from `rho`. The kernel's potential is normalised."""
    kernel, variance = ula(V, step, V.dim), (2 if corrected else 1) * step

    def score(y: Array) -> Drawn:
        return -anp.dot(u, grad(kernel.potential, 1)(x, y))

    def formula(y: Array) -> Drawn:
        return anp.dot(_jacobian_times(V, step, y, u), x - y + step * V.grad(y)) / variance

    return equal(rho.expect(score), rho.expect(formula))


def _contraction(V: Drawn, step: float) -> Estimate:
    ends: list[Estimate] = [
        abs(1 - exact(step) * bend) for bend in (V.strong_convexity, V.smoothness)
    ]
    return ends[0].apply(np.maximum, ends[1])


@statement(
    "ula-exc",
    "Section 3.3.1",
    "E[s f] = (I − η∇²V(y)) E∇f, so ULA has Exc(A)",
    hypotheses=CONVEX_AND_SMOOTH,
    tight="quadratic V and linear f",
    tight_at=[dict(AT_QUADRATIC, u=UNIT, f=IDENTITY)],
    over=dict(SAMPLER, V=smooth_potentials, u=directions, f=tst.smooth_functions),
    dims=(1, 2),
)
def ula_exc(V: Drawn, step: float, y: Array, u: Array, f: Drawn) -> list[Relation]:
    kernel = ula(V, step, V.dim)
    pull = mean_product(kernel.at(y), score_along(kernel, y, u), f)
    slope = along(_jacobian_times(V, step, y, u), f.gradient)
    return [
        equal(pull, mean_product(kernel.at(y), slope, breaks=f.breaks)),
        exc_criterion(kernel, y, f, _contraction(V, step)),
    ]


@statement(
    "ula-var-mgf",
    "Section 3.3.1",
    "ULA has Var(A/√η) and MGF(A/√η)",
    hypotheses=f"{CONVEX_AND_SMOOTH}; the sharp constant is A/√(2η)",
    over=dict(SAMPLER, V=smooth_potentials, u=directions),
    dims=ALL_DIMS,
)
def ula_var_mgf(V: Drawn, step: float, y: Array, u: Array) -> list[Relation]:
    kernel, constant = ula(V, step, V.dim), _contraction(V, step) / exact(step) ** 0.5
    return [holds(kernel, y, u, constant) for holds in (var_criterion, mgf_criterion)]


@statement(
    "prox-forward-covariance",
    "Section 3.3.2",
    "under exp(−V(x) − |y − x|²/(2η)), y given x has covariance 2ηI",
    correction=Correction(
        "under exp(−V(x) − |y − x|²/(2η)), y given x has covariance ηI",
        flaw="The exponent |y − x|²/(2η) is that of variance η.",
        counterexample="η = 1/2 gives 1/2, not 1.",
    ),
    over=dict(V=tst.strongly_convex_potentials, step=step_sizes, x=points, u=directions),
    dims=ALL_DIMS,
)
def prox_forward_covariance(
    V: Drawn, step: float, x: Array, u: Array, corrected: bool = False
) -> Relation:
    conditional = Measure(lambda y: V(x) + anp.sum((y - x) ** 2) / (2 * step), V.dim)
    claimed = (1 if corrected else 2) * exact(step) * squared_norm(u)
    return equal(conditional.variance(lambda y: anp.dot(u, y)), claimed)


@statement(
    "prox-forward-exc",
    "Section 3.3.2",
    "the forward kernel has Exc(1)",
    tight="linear f",
    over=dict(step=step_sizes, y=points, f=tst.smooth_functions),
    dims=(1, 2),
)
def prox_forward_exc(step: float, y: Array, f: Drawn) -> Relation:
    return exc_criterion(proximal_forward(step, f.dim), y, f, 1)


@statement(
    "prox-backward-criteria",
    "Section 3.3.2",
    "the backward kernel has Var(√β/η), MGF(√β/η) and Exc(β/η)",
    hypotheses="it has PI(β) for every y, and for MGF it has LSI(β)",
    tight="quadratic V and linear f",
    tight_at=[dict(AT_QUADRATIC, b=FAINT_SIGN, u=UNIT, f=IDENTITY)],
    over=dict(SAMPLER, b=tst.bounded_perturbations, u=directions, f=tst.smooth_functions),
    dims=(1, 2),
)
def prox_backward_criteria(
    V: Drawn, b: Drawn, step: float, y: Array, u: Array, f: Drawn
) -> list[Relation]:
    kernel = tst.ProximalBackward(V + b, step)
    poincare, log_sobolev = exact(kernel.poincare), exact(kernel.log_sobolev)
    return [
        var_criterion(kernel, y, u, poincare**0.5 / step),
        mgf_criterion(kernel, y, u, log_sobolev**0.5 / step),
        exc_criterion(kernel, y, f, poincare / step),
    ]


def _tethered_convexity(V: Drawn, step: float) -> Estimate:
    return 1 / exact(step) + exact(V.strong_convexity)


def _backward_lsi(V: Drawn, step: float, y: Array, f: Drawn, beta: Estimate) -> Relation:
    return sobolev(proximal_backward(V, step, V.dim).at(y), XLOGX, f, beta)


@statement(
    "prox-backward-convex",
    "Section 3.3.2",
    "the backward kernel has LSI(1/(m + 1/η))",
    hypotheses="V is m-strongly convex",
    tight="quadratic V and f = exp(x)",
    tight_at=[dict(AT_QUADRATIC, f=EXPONENTIAL)],
    over=dict(SAMPLER, f=tst.positive_functions),
    dims=ALL_DIMS,
)
def prox_backward_convex(V: Drawn, step: float, y: Array, f: Drawn) -> Relation:
    return _backward_lsi(V, step, y, f, 1 / _tethered_convexity(V, step))


@statement(
    "prox-backward-bounded",
    "Section 3.3.2",
    "the backward kernel of V + b has LSI(exp(B)/(m + 1/η))",
    hypotheses="V is m-strongly convex, and b has oscillation B",
    tight="B → 0",
    tight_at=[dict(AT_QUADRATIC, b=FAINT_SIGN, f=EXPONENTIAL)],
    over=dict(SAMPLER, b=tst.bounded_perturbations, f=tst.positive_functions),
    dims=(1, 2),
)
def prox_backward_bounded(V: Drawn, b: Drawn, step: float, y: Array, f: Drawn) -> Relation:
    beta = np.exp(exact(b.oscillation)) / _tethered_convexity(V, step)
    return _backward_lsi(V + b, step, y, f, beta)


def _transport_constant(convexity: Estimate, lipschitz: float) -> Estimate:
    slope = lipschitz / convexity**0.5
    return (slope**2 / 2 + 2 * slope).apply(np.exp) / convexity**0.5


@statement(
    "prox-backward-lipschitz",
    "Section 3.3.2",
    "the backward kernel of V + b has LSI(exp(L²/M + 4L/√M)/M), with M = m + 1/η",
    hypotheses="V is m-strongly convex, and b is L-Lipschitz",
    tight="L → 0",
    tight_at=[dict(AT_QUADRATIC, b=FAINT_SIGN, f=EXPONENTIAL)],
    over=dict(SAMPLER, b=tst.lipschitz_perturbations, f=tst.positive_functions),
    dims=(1, 2),
)
def prox_backward_lipschitz(V: Drawn, b: Drawn, step: float, y: Array, f: Drawn) -> Relation:
    beta = _transport_constant(_tethered_convexity(V, step), b.lipschitz) ** 2
    return _backward_lsi(V + b, step, y, f, beta)


@statement(
    "prop-3.1",
    "Proposition 3.1",
    "exp(−V − b) is the image of N(0, I) under a map with Lipschitz constant "
    "𝔏 = exp(L²/(2m) + 2L/√m)/√m, and so has LSI(𝔏²)",
    hypotheses="V is m-strongly convex, and b is L-Lipschitz",
    tight="L → 0",
    tight_at=[dict(V=WELL, b=FAINT_SIGN, f=EXPONENTIAL, offset=0.0)],
    over=dict(
        V=tst.strongly_convex_potentials,
        b=tst.lipschitz_perturbations,
        f=tst.positive_functions,
        offset=tst.reals(-3.0, 3.0),
    ),
)
def prop_3_1(V: Drawn, b: Drawn, f: Drawn, offset: float) -> list[Relation]:
    """On the line the monotone map T is the best, and T' = φ(z)/p(x) where x = T(z)."""
    from scipy.special import ndtri

    pi = Measure(V + b)
    x = pi.expect(IDENTITY).value + offset * pi.variance(IDENTITY).value ** 0.5
    side = 1 if offset >= 0 else -1
    tail = probability_above(pi, side * IDENTITY, side * x)
    assume(0 < tail.lower <= tail.upper < 1)
    z = Estimate(ndtri(tail.value), ndtri(tail.upper) - ndtri(tail.lower))
    log_slope = -(z**2 + np.log(2 * np.pi)) / 2 + pi.potential(np.array([x])) + pi.log_normaliser
    constant = _transport_constant(exact(V.strong_convexity), b.lipschitz)
    return [np.exp(log_slope) <= constant, sobolev(pi, XLOGX, f, constant**2)]
