"""Sharp Poincaré, log-Sobolev and Φ-Sobolev constants of measures and kernels."""

from dataclasses import replace
from typing import Any

from ..arguments import Array, checked_matrix
from ..evaluation import overridable
from ..functions.phi import SQUARE, XLOGX, Phi, checked_phi
from ..kernels.kernel import Kernel
from ..measures.gaussian import Gaussian
from ..measures.measure import Measure
from .constant import Constant, Sides
from .normal import gaussian_constant
from .poincare import line_poincare
from .sobolev import line_sobolev


@overridable
def poincare_constant(subject: Measure | Kernel, *, metric: Any = None) -> Constant:
    """The least c with Var f <= c E|∇f|²; for a kernel, at every y."""
    return _constant(subject, SQUARE, "poincare", metric)


@overridable
def log_sobolev_constant(subject: Measure | Kernel, *, metric: Any = None) -> Constant:
    """The least c with Ent f² <= 2c E|∇f|²; for a kernel, at every y."""
    return _constant(subject, XLOGX, "log_sobolev", metric)


@overridable
def phi_sobolev_constant(subject: Measure | Kernel, phi: Phi, *, metric: Any = None) -> Constant:
    """The least c with E Φ(f) - Φ(E f) <= (c/2) E[Φ''(f) |∇f|²]; for a kernel, at every y."""
    if not checked_phi(phi).admissible:
        raise ValueError(
            f"Φ = {phi} is not admissible: on its domain Φ'' must be positive and 1/Φ'' concave"
        )
    if phi.domain == SQUARE.domain:
        # Only a constant is positive and concave on the whole line, so Φ is quadratic.
        return replace(_constant(subject, SQUARE, "poincare", metric), kind="phi_sobolev")
    return _constant(subject, phi, "phi_sobolev", metric)


def _constant(subject: Measure | Kernel, phi: Phi, kind: str, metric: Any) -> Constant:
    if not isinstance(subject, Measure | Kernel):
        raise TypeError(
            f"expected a measure or a kernel, not {subject!r}; wrap a potential in ts.Measure"
        )
    matrix = None if metric is None else checked_matrix(metric, subject.dim, "metric")
    if isinstance(subject, Measure):
        return _of_measure(subject, phi, kind, matrix)
    from .supremum import uniform_constant

    return uniform_constant(subject, lambda measure: _of_measure(measure, phi, kind, matrix))


def _of_measure(measure: Measure, phi: Phi, kind: str, metric: Array | None) -> Constant:
    if isinstance(measure, Gaussian):
        return gaussian_constant(measure, phi, kind, metric)
    if measure.dim > 1 or hasattr(measure, "transform"):
        from .space import space_constant

        return space_constant(measure, phi, kind, metric, _of_measure)
    constant = line_poincare(measure) if kind == "poincare" else line_sobolev(measure, phi, kind)
    return constant if metric is None else _stretched(constant, float(metric[0, 0]))


def _stretched(constant: Constant, factor: float) -> Constant:
    """On the line, a metric only multiplies squared lengths."""
    escalate = constant.escalate

    def confirm() -> Sides:
        sides = constant.confirm()
        return sides._replace(right=sides.right / factor)

    return replace(
        constant,
        value=constant.value * factor,
        error=constant.error * factor,
        lower=constant.lower * factor,
        upper=constant.upper * factor,
        confirm=confirm,
        escalate=escalate and (lambda claimed: _stretched(escalate(claimed / factor), factor)),
    )
