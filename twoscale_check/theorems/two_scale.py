"""Theorems 3.1 and 3.2, which differ only in the law and its constant, and Lemma 3.1."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import twoscale_strategies as tst

from ..functions.phi import SQUARE, XLOGX, Phi, power_phi
from ..kernels.kernel import Kernel
from ..measures.combinations import product
from ..measures.convolution import convolve
from ..measures.measure import Measure
from ..quadrature.estimate import Estimate, Quantity, exact
from ..quadrature.relation import Relation
from ..search.trials import assume
from .cases import AUTOREGRESSION, EXPONENTIAL, IDENTITY, NORMAL
from .formulas import xi, zeta
from .quantities import Drawn, kernels_with, sobolev, sub_gaussian
from .statement import Body, Correction, Statement, statement
from .tilts import log_sobolev_at_tilts

SWELLING = tst.Heteroscedastic(0.0, 0.75 + 0.25 * tst.Ridge("tanh", centre=4.0))
SWELLING_CASE = (
    "Y ~ N(0, 1), X = (3/4 + tanh(Y − 4)/4)·Z and ψ = exp(8x) have α = β = 1 and L̄ = 1/4"
)
FLAW = (
    "The proof bounds E|∇ψ|² where only (E|∇ψ|)² can be bounded, so it needs Exc₁: "
    "|E[s f]| ≤ L̄·E|∇f|."
)


@dataclass(frozen=True)
class Theorem:
    """Says that `law` has the constant `formula`, which it calls `symbol`."""

    number: str
    subject: str
    symbol: str
    formula: Callable[[Any, Any, Any], Any]
    coordinates: int
    """How many times the dimension of x the law has."""
    slowest: Drawn
    """The linear function that makes it an equality for AUTOREGRESSION and NORMAL."""

    def law(self, kernel: Kernel, rho: Measure, f: Drawn) -> Measure:
        """To a function of x alone, the joint law is the mixture."""
        return kernel.mixture(rho) if f.dim == kernel.dim else kernel.joint(rho)

    def constant(self, alpha: Quantity, beta: Quantity, bound: Quantity) -> Estimate:
        constant: Estimate = self.formula(exact(alpha), exact(beta), exact(bound))
        return constant

    def functions(self, family: Callable[[int], Any]) -> Callable[[int], Any]:
        return lambda dim: family(self.coordinates * dim)

    def conclusion(self, inequality: str, bound: str = "L̄") -> str:
        return f"the {self.subject} has {inequality}({self.symbol}(α, β, {bound}))"

    def part(
        self, name: str, item: int, formula: str, tight_at: dict[str, Any], **fields: Any
    ) -> Callable[[Body], Statement]:
        return statement(
            f"thm-{self.number}-{name}",
            f"Theorem {self.number}({item})",
            formula,
            tight="a linear Gaussian kernel, Gaussian ρ and a linear function or its exponential",
            tight_at=[dict(tight_at, kernel=AUTOREGRESSION, rho=NORMAL)],
            budget=0.06 / self.coordinates,
            dims=(1, 2),
            **fields,
        )


JOINT = Theorem("3.1", "joint law", "ζ", zeta, 2, tst.Ridge("linear", direction=[1.0, 1.0]))
MIXTURE = Theorem("3.2", "mixture", "ξ", xi, 1, IDENTITY)


def _exc_pi(theorem: Theorem) -> Statement:
    @theorem.part(
        "exc-pi",
        1,
        theorem.conclusion("PI"),
        hypotheses="ρ has PI(α), and the kernel has PI(β) and Exc(L̄)",
        tight_at=dict(f=theorem.slowest),
        over=dict(
            kernel=kernels_with("poincare", "exc"),
            rho=tst.measures,
            f=theorem.functions(tst.lipschitz_functions),
        ),
    )
    def exc_pi(kernel: Kernel, poincare: Quantity, exc: Quantity, rho: Drawn, f: Drawn) -> Relation:
        constant = theorem.constant(rho.poincare, poincare, exc)
        return sobolev(theorem.law(kernel, rho, f), SQUARE, f, constant)

    return exc_pi


def _exc_lsi(theorem: Theorem) -> Statement:
    @theorem.part(
        "exc-lsi",
        1,
        theorem.conclusion("LSI"),
        hypotheses="ρ has LSI(α), and the kernel has LSI(β) and Exc(L̄); ψ is a power of exp(g)",
        tight_at=dict(g=theorem.slowest),
        correction=Correction(
            f"{theorem.conclusion('LSI')} if the kernel has Exc₁(L̄)",
            FLAW,
            f"{SWELLING_CASE}, but need 1.340 > {theorem.formula(1, 1, 0.25):.4g}.",
            over=dict(
                kernel=kernels_with("log_sobolev", "exc_l1"),
                g=theorem.functions(tst.lipschitz_functions),
            ),
        ),
        over=dict(
            kernel=kernels_with("log_sobolev", "exc"), rho=sub_gaussian, g=tst.lipschitz_functions
        ),
        falsifying_budget=6.0,
    )
    def exc_lsi(
        kernel: Kernel,
        log_sobolev: Quantity,
        exc: Quantity,
        exc_l1: Quantity,
        rho: Drawn,
        g: Drawn,
        corrected: bool = False,
    ) -> Relation:
        # Where the two criteria agree, so do the two forms, and the corrected one covers it.
        assume(corrected or exc < exc_l1)
        constant = theorem.constant(rho.log_sobolev, log_sobolev, exc_l1 if corrected else exc)
        return log_sobolev_at_tilts(partial(theorem.law, kernel, rho, g), g, constant)

    return exc_lsi


def _exc_power(theorem: Theorem) -> Statement:
    @theorem.part(
        "exc-power",
        1,
        f"{theorem.conclusion('ΦSI')} for Φ = t^(2/p)",
        hypotheses="ρ has ΦSI(α), and the kernel has Exc(L̄) and LSI(β), which implies ΦSI(β)",
        tight_at=dict(phi=power_phi(1.5), psi=tst.Exp(0.01 * theorem.slowest)),
        correction=Correction(
            f"{theorem.conclusion('ΦSI')} under Exc₁(L̄), and 1/(2 − p) times that under Exc(L̄)",
            FLAW,
            f"{SWELLING_CASE}, but at p = 1.999 need 1.326 > {theorem.formula(1, 1, 0.25):.4g}. "
            "The mixture has counterexamples down to p = 1.003: see benchmarks/open_question.py.",
        ),
        pinned=[dict(kernel=SWELLING, rho=NORMAL, phi=power_phi(1.999), psi=tst.Exp(8 * IDENTITY))],
        over=dict(
            kernel=kernels_with("log_sobolev", "exc"),
            rho=sub_gaussian,
            phi=tst.power_phis(),
            psi=theorem.functions(tst.positive_functions),
        ),
    )
    def exc_power(
        kernel: Kernel,
        log_sobolev: Quantity,
        exc: Quantity,
        rho: Drawn,
        phi: Drawn,
        psi: Drawn,
        exc_l1: Quantity = np.inf,
        corrected: bool = False,
    ) -> Relation:
        alpha = rho.phi_sobolev(phi)
        constant = theorem.constant(alpha, log_sobolev, exc)
        if corrected:
            constant /= 2 - 2 / exact(phi.power)
            if exact(exc_l1).value < np.inf:
                constant = constant.apply(np.minimum, theorem.constant(alpha, log_sobolev, exc_l1))
        return sobolev(theorem.law(kernel, rho, psi), phi, psi, constant)

    return exc_power


def _var(theorem: Theorem) -> Statement:
    @theorem.part(
        "var",
        2,
        theorem.conclusion("PI", "L̄√β"),
        hypotheses="ρ has PI(α), and the kernel has PI(β) and Var(L̄)",
        tight_at=dict(f=theorem.slowest),
        over=dict(
            kernel=kernels_with("poincare", "var"),
            rho=tst.measures,
            f=theorem.functions(tst.lipschitz_functions),
        ),
    )
    def with_var(
        kernel: Kernel, poincare: Quantity, var: Quantity, rho: Drawn, f: Drawn
    ) -> Relation:
        constant = theorem.constant(rho.poincare, poincare, var * exact(poincare) ** 0.5)
        return sobolev(theorem.law(kernel, rho, f), SQUARE, f, constant)

    return with_var


def _mgf(theorem: Theorem) -> Statement:
    @theorem.part(
        "mgf",
        3,
        theorem.conclusion("LSI", "L̄√β"),
        hypotheses="ρ has LSI(α), and the kernel has LSI(β) and MGF(L̄); ψ is a power of exp(g)",
        tight_at=dict(g=theorem.slowest),
        over=dict(
            kernel=kernels_with("log_sobolev", "mgf"),
            rho=sub_gaussian,
            g=theorem.functions(tst.lipschitz_functions),
        ),
    )
    def with_mgf(
        kernel: Kernel, log_sobolev: Quantity, mgf: Quantity, rho: Drawn, g: Drawn
    ) -> Relation:
        constant = theorem.constant(rho.log_sobolev, log_sobolev, mgf * exact(log_sobolev) ** 0.5)
        return log_sobolev_at_tilts(partial(theorem.law, kernel, rho, g), g, constant)

    return with_mgf


_PARTS = _exc_pi, _exc_lsi, _exc_power, _var, _mgf
joint_exc_pi, joint_exc_lsi, joint_exc_power, joint_var, joint_mgf = (p(JOINT) for p in _PARTS)
mixed_exc_pi, mixed_exc_lsi, mixed_exc_power, mixed_var, mixed_mgf = (p(MIXTURE) for p in _PARTS)

INDEPENDENT = "1/Φ″ is concave, ρ has ΦSI(α) and P has ΦSI(β)"


@statement(
    "lemma-3.1-product",
    "Lemma 3.1",
    "ρ ⊗ P has ΦSI(max(α, β))",
    hypotheses=INDEPENDENT,
    tight="Gaussians, and the exponential of the wider coordinate",
    tight_at=[
        dict(
            rho=NORMAL,
            other=tst.Normal(0.0, 2.0),
            phi=XLOGX,
            psi=tst.Exp(tst.Ridge("linear", direction=[0.0, 1.0])),
        )
    ],
    over=dict(
        rho=sub_gaussian,
        other=sub_gaussian,
        phi=tst.phis(),
        psi=lambda dim: tst.positive_functions(2 * dim),
    ),
    budget=0.04,
)
def lemma_3_1_product(rho: Drawn, other: Drawn, phi: Phi, psi: Drawn) -> Relation:
    constant = max(rho.phi_sobolev(phi), other.phi_sobolev(phi))
    return sobolev(product(rho, other), phi, psi, constant)


@statement(
    "lemma-3.1-convolution",
    "Lemma 3.1",
    "ρ ∗ P has ΦSI(α + β)",
    hypotheses=INDEPENDENT,
    tight="Gaussians and ψ = exp(x)",
    tight_at=[dict(rho=NORMAL, other=tst.Normal(0.0, 2.0), phi=XLOGX, psi=EXPONENTIAL)],
    over=dict(rho=sub_gaussian, other=sub_gaussian, phi=tst.phis(), psi=tst.positive_functions),
    budget=0.06,
)
def lemma_3_1_convolution(rho: Drawn, other: Drawn, phi: Phi, psi: Drawn) -> Relation:
    constant = exact(rho.phi_sobolev(phi)) + other.phi_sobolev(phi)
    return sobolev(convolve(rho, other), phi, psi, constant)
