"""Proved Poincaré, log-Sobolev and Φ-Sobolev constants."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from twoscale_check.arguments import Array
from twoscale_check.functions.phi import Phi, checked_phi

from .formula import Formula, Sum
from .spans import above, exactly, exp_above, padded, spectrum, times


class Sobolev(NamedTuple):
    """Upper bounds. `any_phi` holds for every convex Φ with 1/Φ'' concave."""

    poincare: float = math.inf
    log_sobolev: float = math.inf
    any_phi: float = math.inf

    @classmethod
    def of_all(cls, constant: float) -> "Sobolev":
        return cls(constant, constant, constant)


class Proved(ABC):
    """A measure, or a kernel for every y, that knows upper bounds on its constants."""

    @abstractmethod
    def _sobolev(self) -> Sobolev: ...

    @cached_property
    def sobolev(self) -> Sobolev:
        return self._sobolev()

    @property
    def poincare(self) -> float:
        return self.sobolev.poincare

    @property
    def log_sobolev(self) -> float:
        return self.sobolev.log_sobolev

    def phi_sobolev(self, phi: Phi) -> float:
        if not checked_phi(phi).admissible:
            return math.inf
        if phi.power is None:
            return self.sobolev.any_phi
        if phi.power in (1, 2):
            return self.log_sobolev if phi.power == 1 else self.poincare
        # For t^(2/p), LSI(c) gives c (Latała and Oleszkiewicz) and PI(c) gives c / (2 - p).
        return min(self.log_sobolev, padded(self.poincare * phi.power / (2 * (phi.power - 1))))


def gaussian_bounds(cov: Array) -> Sobolev:
    return Sobolev.of_all(above(spectrum(cov).high))


def gibbs_bounds(potential: Formula) -> Sobolev:
    """For exp(-potential) on a convex set, by the best of three classical criteria."""
    convexity = potential.strong_convexity
    bakry_emery = above(1 / exactly(convexity)) if convexity > 0 else math.inf
    return Sobolev.of_all(
        min(
            bakry_emery,
            _perturbed(potential, "oscillation", lambda _, oscillation: oscillation),
            _perturbed(potential, "lipschitz", lambda m, lip: lip * lip / m + 4 * lip / m**0.5),
        )
    )


def _perturbed(potential: Formula, size: str, penalty: Callable[[float, float], float]) -> float:
    """exp(penalty) / m, for an m-convex part plus the non-convex terms whose `size` is finite.

    The criteria are Holley and Stroock's for the oscillation, and Brigati and Pedrotti's for the
    Lipschitz constant.
    """
    terms = potential.combination.terms
    rough = [
        term
        for term in terms
        if getattr(term[1], size) < math.inf and term[1].curvature.scaled(term[0]).low < 0
    ]
    rest = [term for term in terms if term not in rough]
    if not (rough and rest and (convexity := Sum(rest).strong_convexity) > 0):
        return math.inf
    return padded(exp_above(penalty(convexity, getattr(Sum(rough), size))) / convexity)


def mixture_bounds(weights: Array, means: Sequence[Array], covs: Sequence[Array]) -> Sobolev:
    """For a Gaussian mixture, by splitting into parts within and between the components.

    Between them, Σ wᵢ (Eᵢ f - Eᵣ f)² <= Σ wᵢ χ²(i ‖ r) Varᵣ f for any one component r, and the
    weights have Ent g² <= (2 + log(1 / min w)) Var g (Diaconis and Saloff-Coste).
    """
    own = np.array([gaussian_bounds(cov).poincare for cov in covs])
    parts = list(zip(means, covs, strict=True))
    chi_squared = np.array([[_chi_squared(*part, *base) for part in parts] for base in parts])
    between = float((own / weights * (chi_squared @ weights)).min())
    poincare = padded(own.max() + between)
    spread = 2 - math.log(weights.min())
    return Sobolev(poincare, padded(own.max() + times(spread / 2, poincare)))


def _chi_squared(mean: Array, cov: Array, base_mean: Array, base_cov: Array) -> float:
    """An upper bound on χ²(N(mean, cov) ‖ N(base_mean, base_cov))."""
    doubled, gap = 2 * base_cov - cov, mean - base_mean
    if spectrum(doubled).low <= 0:
        return math.inf
    base, own, both = (np.linalg.slogdet(matrix)[1] for matrix in (base_cov, cov, doubled))
    return exp_above(base - (own + both) / 2 + gap @ np.linalg.solve(doubled, gap)) - 1
