"""Gaussian measures, where every Φ-Sobolev constant is the largest variance."""

import math
from collections.abc import Callable
from typing import Any

import autograd.numpy as anp
import numpy as np

from ..arguments import EPSILON, Array
from ..functions.phi import Phi
from ..measures.gaussian import Gaussian
from .ascent import domain_ladder
from .constant import Constant, Sides
from .evidence import sides_at
from .witness import Ridge

_STANDARD = Gaussian(0.0, 1.0)


def gaussian_constant(measure: Gaussian, phi: Phi, kind: str, metric: Array | None) -> Constant:
    factor = measure.cholesky
    variances, axes = np.linalg.eigh(factor.T @ (factor if metric is None else metric @ factor))
    direction = np.linalg.solve(factor.T, axes[:, -1])
    direction *= np.sign(direction[np.abs(direction).argmax()])
    value = float(variances[-1])
    error = 8 * measure.dim * EPSILON * value
    psi, shown, text = _profile(phi, kind)

    def sides() -> Sides:
        # The variance and the length of the gradient along the ridge are taken afresh.
        spread = math.sqrt(direction @ measure.cov @ direction)
        dual = direction if metric is None else np.linalg.solve(metric, direction)
        ridge = Ridge(psi, text, np.array([spread]), np.zeros(1))
        left, right, _ = sides_at(_STANDARD, phi, ridge)
        return Sides(left, right * float(direction @ dual) / spread**2)

    lower = value - error
    if psi is shown and kind != "poincare" and phi.power != 1:
        left, right, _ = sides()
        lower = min(lower, (left / right).lower)
    return Constant(
        value,
        error,
        lower=lower,
        kind=kind,
        subject=measure,
        witness=Ridge(shown, text, direction, measure.mean),
        confirm=sides,
        basis="proved",
        searched="all test functions (closed form)",
    )


def _profile(phi: Phi, kind: str) -> tuple[Callable[[Any], Any], Callable[[Any], Any], str]:
    """ψ as a function of a standard normal u, the witness as users see it, and its formula."""
    if kind == "poincare":
        return _identity, _identity, "u"
    if kind == "log_sobolev":
        return anp.exp, lambda u: anp.exp(u / 2), "exp(u/2)"
    if phi.power == 1:
        return anp.exp, anp.exp, "exp(u)"
    ladder = domain_ladder(phi)
    level = 1.0 if phi.domain[0] < 0.5 and phi.domain[1] > 1.5 else float(np.median(ladder))
    size = 1e-4 * min(level - phi.domain[0], phi.domain[1] - level, 1.0)

    def ripple(u: Any) -> Any:
        return level + 500 * size * anp.tanh(u / 500)

    return ripple, ripple, f"{level:.6g} + {500 * size:.6g} tanh(u/500)"


def _identity(u: Any) -> Any:
    return u
