"""Gaussian kernels whose covariance Σ depends on y, in closed form.

With D = ∂Σ in the eigenbasis of Σ, whose eigenvalues are λ, a move of y has
Exc² = |J|² + Σ D_ab² / 2(λ_a + λ_b) and Var² = |Σ^(-1/2) J|² + Σ D_ab² / 2λ_a λ_b.
Unless D = 0 the score is quadratic in x, so MGF and the L¹ form of Exc are infinite.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import autograd.numpy as anp
import numpy as np

from ...arguments import EPSILON, Array
from ...functions.base import Function
from ...functions.differences import difference_along
from ...measures.gaussian import Gaussian
from ...measures.transport import w1
from ...quadrature.estimate import Estimate
from ..constant import Sides
from ..witness import Ridge
from .base import Trial, top_singular
from .probes import Quadric
from .translation import Translation, lengths

_TILTS = 4.0 ** np.arange(100)


class Frame(NamedTuple):
    """For each y: Σ's eigenvalues in the metric, and the map from x to its eigenbasis."""

    variances: Array
    axes: Array

    def stacked(self, kind: str, shifts: Array, stretches: Array) -> Array:
        """(n, dim + dim², k), whose norm is the size, from k changes of the mean and of Σ."""
        a, b = self.variances[:, None, :, None], self.variances[:, None, None, :]
        shifts = self.axes @ shifts
        stretches = self.axes[:, None] @ np.moveaxis(stretches, -1, 1) @ self.axes[:, None].mT
        if kind in ("var", "mgf"):
            shifts, stretches = shifts / np.sqrt(a[:, 0]), stretches / np.sqrt(2 * a) / np.sqrt(b)
        else:
            stretches = stretches / np.sqrt(2 * (a + b))
        return np.concatenate([shifts, stretches.reshape(*stretches.shape[:2], -1).mT], axis=1)


class Stretching(Translation):
    products_suffice = False

    @property
    def _cov(self) -> Function:
        assert isinstance(self.kernel.cov, Function)
        return self.kernel.cov

    def equivalent(self, kind: str) -> str:
        return kind

    def _frame(self, y: Array) -> Frame:
        root, cov = self.norms.x_root, self._cov.values(y)
        usable = np.isfinite(cov.sum(axis=(1, 2)))
        variances, axes = np.linalg.eigh(np.where(usable[:, None, None], root @ cov @ root.T, 0.0))
        resolved = variances[:, :1] > np.maximum(1e-10 * variances[:, -1:], 1e-290)
        return Frame(np.where(resolved, variances, math.nan), axes.mT @ root)

    def _differenced(self, kind: str, frame: Frame, y: Array, u: Array) -> tuple[Array, Array]:
        """The stacked change along u from values alone, and its error."""
        mean, cov = (difference_along(f.values, (y,), u) for f in (self.kernel.mean, self._cov))
        change = frame.stacked(kind, mean.value[..., None], cov.value[..., None])
        spoiled = frame._replace(axes=np.abs(frame.axes))
        error = spoiled.stacked(kind, *(np.expand_dims(part.error, -1) for part in (mean, cov)))
        return change[..., 0], error[..., 0]

    def _sizes(self, kind: str, y: Array, whole: bool) -> tuple[Array, Array, Array]:
        dim = self.kernel.dim
        with np.errstate(all="ignore"):
            frame = self._frame(y)
            slopes = (
                f.gradient(y).value @ self.norms.y_basis for f in (self.kernel.mean, self._cov)
            )
            matrices = frame.stacked(kind, *slopes)
            sizes, directions = top_singular(matrices)
            unbounded = np.zeros(len(y), dtype=bool)
            if kind in ("mgf", "exc_l1"):
                stretch, axis = top_singular(matrices[:, dim:])
                again, slack = self._differenced(kind, frame, y, axis @ self.norms.y_basis.T)
                gap = lengths(again[:, dim:] - (matrices @ axis[..., None])[:, dim:, 0])
                unbounded = stretch > 100 * (gap + lengths(slack[:, dim:]))
                directions = np.where(unbounded[:, None], axis, directions)
            moves, directions = (
                (matrices @ directions[..., None])[..., 0],
                directions @ self.norms.y_basis.T,
            )
            again, slack = self._differenced(kind, frame, y, directions)
            condition = frame.variances[:, -1] / frame.variances[:, 0]
            errors = lengths(again - moves) + lengths(slack) + 8 * EPSILON * condition * sizes
            sizes = np.where(np.isfinite(errors), sizes, math.nan)
        return np.where(unbounded, math.inf, sizes), np.where(unbounded, 0.0, errors), directions

    def _undefined(self, points: Array) -> Array:
        """A variance that is negative, unlike one that has underflowed, is a fault."""
        cov = np.nan_to_num(self._cov.values(points), nan=-1.0, posinf=0.0)
        variances = np.linalg.eigvalsh(cov)
        negative = variances[:, 0] < -1e-9 * np.abs(variances[:, -1])
        return np.asarray(super()._undefined(points) | negative)

    def _fault(self, y: Array) -> str:
        indefinite = "an indefinite covariance" * (not super()._undefined(y[None])[0])
        return super()._fault(y) or self._cov.fault(y) or indefinite

    def trials(self, kind: str, y: Array) -> Iterator[Trial]:
        (size, u), frame = self.read(kind, y), self._frame(y[None])
        dim, axes, variances = self.kernel.dim, frame.axes[0], frame.variances[0]
        change = self._differenced(kind, frame, y[None], u[None])[0][0]
        shift, stretch = change[:dim], change[dim:].reshape(dim, dim)
        mean = self.kernel.mean.values(y[None])[0]
        if size.value < math.inf:
            sides = partial(self._finite_sides, kind, y, u)
            if kind in ("var", "mgf"):
                yield Trial(u, sides)
                return
            # The gradient of the witness is the velocity J + A(x - mean), with AΣ + ΣA = D.
            matrix = stretch * np.sqrt(2 / np.add.outer(variances, variances))
            slope = shift if change.any() else shift + 1
            yield Trial(Quadric(mean, slope @ axes, axes.T @ matrix @ axes), sides)
            return
        rates, ways = np.linalg.eigh(stretch)
        top = int(np.abs(rates).argmax())
        if kind == "mgf":
            # E exp(b z²/2) diverges once b >= 1, and here b = 2.
            u = u * math.sqrt(2) / rates[top]
            yield Trial(u, partial(self._diverging_sides, y, u, ways[:, top]))
            return
        for tilt in _TILTS:
            theta = ways[:, top] @ axes * tilt / math.sqrt(ways[:, top] ** 2 @ variances)
            yield Trial(
                Ridge(anp.exp, "exp(u)", theta, mean), partial(self._tilted_sides, y, u, theta)
            )

    def distance(self, first: Array, second: Array) -> Estimate:
        """The gap between the means, or W1 along the line where the variance changes most."""
        one, other, root = self.kernel.at(first), self.kernel.at(second), self.norms.x_root
        assert isinstance(one, Gaussian) and isinstance(other, Gaussian)
        theta = top_singular(root @ (other.cov - one.cov) @ root.T)[1] @ root
        marginal = w1(*(Gaussian(theta @ p.mean, theta @ p.cov @ theta) for p in (one, other)))
        return max(super().distance(first, second), marginal, key=lambda gap: gap.lower)

    def _finite_sides(self, kind: str, y: Array, u: Array) -> Sides:
        change, slack = self._differenced(kind, self._frame(y[None]), y[None], u[None])
        size = float(lengths(change[0]))
        left = Estimate(size, float(lengths(slack[0])) + 1e-13 * size)
        return Sides(left, self.norms.y_length(u))

    def _diverging_sides(self, y: Array, u: Array, way: Array) -> Sides:
        change, slack = self._differenced("mgf", self._frame(y[None]), y[None], u[None])
        dim = len(way)
        rate = way @ change[0, dim:].reshape(dim, dim) @ way - lengths(slack[0, dim:])
        left = Estimate(math.inf if math.sqrt(2) * rate >= 1 else 0.0)
        return Sides(left, self.norms.y_length(u))

    def _tilted_sides(self, y: Array, u: Array, theta: Array) -> Sides:
        """For f = exp⟨θ, x - mean⟩, over E f: E[s f] = θ·J + θᵀDθ/2 and E|∇f| = |θ|."""
        mean, cov = (
            difference_along(f.values, (y[None],), u[None]) for f in (self.kernel.mean, self._cov)
        )
        weights = np.outer(theta, theta) / 2
        rate = float((mean.value * theta).sum() + (cov.value * weights).sum())
        error = (mean.error * np.abs(theta)).sum() + (cov.error * np.abs(weights)).sum()
        length = float(np.linalg.norm(theta @ self.norms.x_basis))
        log_mean = float((self._cov.values(y[None]) * weights).sum())
        return Sides(Estimate(abs(rate), error), Estimate(length, 1e-14 * length), log_mean)
