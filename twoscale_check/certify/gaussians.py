"""Exc, Var and MGF for a Gaussian kernel, which are closed forms in the rates of its moments.

Along a move in y, the mean has velocity v and the covariance Σ changes at the rate Σ'.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from flint import acb, arb, arb_mat
from scipy.linalg import eigh, solve_sylvester

from ..arguments import Array
from ..errors import Inconclusive
from ..functions.base import Function
from ..kernels.gaussian import GaussianKernel
from ..kernels.kernel import Kernel
from .laws import moments_at
from .spans import INF, ZERO, Span, root
from .terms import Program, X, derivative, known

NEIGHBOURHOOD = 2.0**-100
"""A derivative in y is enclosed on a ball of this radius, so that a kink is noticed."""
_MAX_ENTRIES = 40_000


def gaussian_sides(
    kernel: Kernel, kind: str, y: Array, witness: Any, metric: Array | None
) -> tuple[Span, Span]:
    """The criterion along one move in y, and the length of that move."""
    y_metric = metric if kernel.y_dim == kernel.dim else None
    move = witness if kind in ("var", "mgf") else _steepest_move(kernel, kind, y, metric, y_metric)
    velocity, cov, swell = _rates(kernel, y, np.asarray(move, dtype=float))
    length = root(quadratic(y_metric, [Span.of(entry) for entry in move]))
    if swell is not None:
        v = arb_mat([[rate.ball] for rate in velocity])
        matrix = np.eye(kernel.dim) if metric is None else metric
        return root(Span.of(_square_of_size(kind, v, cov, swell, matrix))), length
    if kind in ("exc", "exc_l1"):  # The test function is linear.
        return root(quadratic(metric, velocity)), length
    # The score is normal. Its variance is vᵀ Σ⁻¹ v, which is at least (wᵀv)² / wᵀΣw for any w.
    w = [Span.of(e) for e in np.linalg.solve(cov, [float(rate.ball) for rate in velocity])]
    overlap = sum((a * b for a, b in zip(w, velocity, strict=True)), ZERO)
    return overlap / root(quadratic(cov, w)), length


def _square_of_size(kind: str, v: arb_mat, cov: arb_mat, swell: arb_mat, metric: Array) -> arb:
    """A lower bound, where the covariance moves too."""
    stretch, m = cov.solve(swell), arb_mat(metric.tolist())
    if kind == "var":
        return _form(cov.inv(), v) + (stretch * stretch).trace() / 2
    if kind == "exc":  # At the test function vᵀMz + zᵀAz/2 of z = x - mean, for any symmetric A.
        a = arb_mat(_bend(_floats(cov), _floats(swell), metric).tolist())
        return _form(m, v) + (a * swell).trace() - (m.solve(a) * cov * a).trace()
    if kind == "exc_l1":  # A step far out is pulled ever harder if the covariance changes at all.
        return INF if any(entry != 0 for entry in swell.entries()) else _form(m, v)
    # The moment is infinite unless Σ - Σ' is positive definite.
    widest = eigh(_floats(swell), _floats(cov))[1][:, -1:]
    if _form(cov - swell, arb_mat(widest.tolist())) <= 0:
        return INF
    shrinkage = (cov - swell).det() / cov.det()
    return _form((cov - swell).inv(), v) - stretch.trace() - shrinkage.log()


def _form(matrix: arb_mat, vector: arb_mat) -> arb:
    return (vector.transpose() * matrix * vector)[0, 0]


def _floats(matrix: arb_mat) -> Array:
    return np.array(matrix.tolist(), dtype=float)


def _bend(cov: Array, swell: Array, metric: Array) -> Array:
    """The Hessian of the worst test function for Exc."""
    hessian = solve_sylvester(metric @ cov, cov @ metric, metric @ swell @ metric)
    return np.asarray((hessian + hessian.T) / 2)


def _steepest_move(kernel: Kernel, kind: str, y: Array, metric: Any, y_metric: Any) -> Array:
    """Floating point only picks the direction."""
    if not isinstance(kernel, GaussianKernel) or kernel.y_dim == 1:
        return np.ones(kernel.y_dim)
    metric = np.eye(kernel.dim) if metric is None else metric
    x_root = np.linalg.cholesky(metric).T
    effects = x_root @ kernel.mean.gradient(y[None]).value[0]
    if isinstance(kernel.cov, Function):
        cov, swells = kernel.cov.values(y[None])[0], kernel.cov.gradient(y[None]).value[0]
        bends = np.array([_bend(cov, swell, metric) for swell in swells.T])
        spreading = np.linalg.solve(x_root.T, bends @ np.linalg.cholesky(cov)).reshape(len(y), -1).T
        is_infinite = kind == "exc_l1" and spreading.any()
        effects = spreading if is_infinite else np.vstack([effects, spreading])
    y_basis = np.eye(kernel.y_dim) if y_metric is None else np.linalg.inv(x_root)
    return np.asarray(y_basis @ np.linalg.svd(effects @ y_basis, full_matrices=False)[2][0])


def _rates(kernel: Kernel, y: Array, move: Array) -> tuple[list[Span], Any, arb_mat | None]:
    """v, Σ and Σ'. A constant Σ stays in floats, and has no rate."""
    line = [known(start) + known(rate) * X for start, rate in zip(y, move, strict=True)]
    mean, cov = moments_at(kernel, y, line)
    is_moving, dim = cov.dtype == object, kernel.dim
    terms = [*mean, *(cov.ravel() if is_moving else ())]
    disc = acb(arb(0, NEIGHBOURHOOD), arb(0, NEIGHBOURHOOD))
    found = Program(*terms, *map(derivative, terms)).on_disc(disc)
    balls = [ball.real for ball in found if ball is not None]
    if len(balls) < len(found):
        raise Inconclusive("the kernel is not proved to be smooth at the worst y")
    values, rates = balls[: len(terms)], balls[len(terms) :]
    velocity = [Span.of(rate) for rate in rates[:dim]]
    if not is_moving:
        return velocity, cov, None
    level, swell = (arb_mat(dim, dim, entries[dim:]) for entries in (values, rates))
    return velocity, (level + level.transpose()) / 2, (swell + swell.transpose()) / 2


def quadratic(matrix: Array | None, vector: Sequence[Span]) -> Span:
    """vᵀMv, where None is the identity."""
    if matrix is None:
        return sum((entry**2 for entry in vector), ZERO)
    if np.count_nonzero(matrix) > _MAX_ENTRIES:
        raise Inconclusive(f"a matrix has more than {_MAX_ENTRIES} entries that are not zero")
    balls = [entry.ball for entry in vector]
    return Span.of(sum(balls[i] * balls[j] * arb(matrix[i, j]) for i, j in np.argwhere(matrix)))
