"""Prove that a claimed constant is too small. The solver's results serve only as hints."""

from typing import Any

import numpy as np

from ..arguments import Array, checked_matrix
from ..constants.constant import Constant
from ..constants.evidence import line_of
from ..errors import Inconclusive
from ..functions.phi import SQUARE, XLOGX, Phi
from ..functions.user import as_function
from ..kernels.gaussian import GaussianKernel
from ..kernels.kernel import Kernel
from ..measures.gaussian import Gaussian
from .criteria import Sides, beside, curvature_sides, line_sides, variation_sides
from .gaussians import gaussian_sides, quadratic
from .integrals import Certificate, Integrator, attempt, require_above
from .laws import is_gaussian, law_at, law_of
from .spans import ONE, ZERO, Span
from .windows import sobolev_sides

_SOBOLEV = {"poincare": SQUARE, "log_sobolev": XLOGX}


def certify_claim(
    constant: Constant, claimed: float, phi: Phi | None = None, metric: Any = None
) -> Certificate:
    """Certified only if ball arithmetic shows that the claim fails at the constant's witness."""

    def prove(integrator: Integrator) -> str:
        subject, kind = constant.subject, constant.kind
        matrix = None if metric is None else checked_matrix(metric, subject.dim, "metric")
        if isinstance(subject, Kernel):
            is_pair = isinstance(constant.witness, tuple)
            _require_in_range(subject, constant.witness if is_pair else [constant.at])
        if entropy := _SOBOLEV.get(kind, phi):
            left, right = _sobolev_sides(constant, entropy, matrix, integrator)
        else:
            left, right = _criterion_sides(constant, matrix, integrator)
        factor = ONE - claimed if kind == "curvature" else Span.of(claimed)
        return f"in ball arithmetic, {require_above(left, factor * right)}"

    return attempt(prove)


def _require_in_range(kernel: Kernel, points: Any) -> None:
    low, high = kernel.y_range.T
    if not all(((low <= y) & (y <= high)).all() for y in points):
        raise Inconclusive("the witness lies outside y_range")


def _sobolev_sides(constant: Constant, phi: Phi, metric: Any, integrator: Integrator) -> Sides:
    subject, y = constant.subject, constant.at
    cov = subject.cov if isinstance(subject, Gaussian | GaussianKernel) else None
    if isinstance(cov, np.ndarray) and phi.power is not None:
        return _linear_sides(cov, metric)
    if y is not None and isinstance(subject, Kernel):
        law, measure = law_at(subject, y, integrator), subject.at(y)
    else:
        law, measure = law_of(subject, integrator), subject
    witness = as_function(constant.witness, 1, role="witness")
    root = constant.kind != "phi_sobolev"
    left, right = sobolev_sides(law, line_of(measure), phi, witness, root)
    return left, right if metric is None else right / metric.item()


def _linear_sides(cov: Array, metric: Array | None) -> Sides:
    """Poincaré's inequality at f = ⟨Mv, x⟩, which the others imply through ψ = 1 + εf."""
    matrix = np.eye(len(cov)) if metric is None else metric
    root = np.linalg.cholesky(matrix)
    top = np.linalg.solve(root.T, np.linalg.eigh(root.T @ cov @ root)[1][:, -1])
    v = [Span.of(entry) for entry in top]
    slope = [sum((v[j] * row[j] for j in np.flatnonzero(row)), ZERO) for row in matrix]
    return quadratic(cov, slope), quadratic(metric, v)


def _criterion_sides(constant: Constant, metric: Array | None, integrator: Integrator) -> Sides:
    kernel, kind, y, witness = constant.subject, constant.kind, constant.at, constant.witness
    if isinstance(witness, tuple):
        # Across a jump there is no derivative. Exc(L) bounds W1, and Var(L) twice TV, by L |Δy|.
        sides = variation_sides if kind in ("var", "mgf") else curvature_sides
        return sides(kernel, witness, metric, integrator)
    if y is None or kind == "curvature":
        raise Inconclusive("the witness is not of the kind that this claim needs")
    if is_gaussian(kernel):
        return gaussian_sides(kernel, kind, beside(kernel, y), witness, metric)
    return line_sides(kernel, kind, beside(kernel, y), witness, metric, integrator)
