"""Closed forms for the distances between two Gaussians, arranged so that nothing cancels."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from ..arguments import EPSILON, Array
from ..functions.phi import XLOGX
from ..quadrature.estimate import Estimate
from .derived import rounding_of
from .gaussian import Gaussian


class GaussianPair:
    """a and b in the coordinates that make b standard and a diagonal."""

    def __init__(self, a: Gaussian, b: Gaussian) -> None:
        self.a, self.b = a, b
        self._blur = rounding_of(a, b)
        spread = np.sqrt(np.diag(b.cov))
        self.same_cov = bool((np.abs(a.cov - b.cov) <= self._blur * np.outer(spread, spread)).all())
        self._size = math.hypot(*a.mean, *b.mean, *spread)

    def renyi(self, order: float) -> Estimate:
        def divergence(ratio: Array, excess: Array, shift: Array) -> float:
            blend = order + (1 - order) * ratio
            if (blend <= 0).any():
                return math.inf
            spread = _log_gap(ratio, excess)
            if order != 1:
                spread = spread - _log_gap(blend, (1 - order) * excess) / (1 - order)
            return float(np.sum(order * shift**2 / blend + spread) / 2)

        # At small orders, and for very unequal variances, the two gaps nearly cancel.
        cancelled = 0.0 if order == 1 else _log_gap(*self._frame[:2]).sum()
        return self._evaluated(divergence) + Estimate(0.0, 64 * EPSILON * cancelled)

    def tv(self) -> Estimate:
        """For equal covariances."""
        return self._evaluated(lambda _, __, shift: math.erf(math.hypot(*shift) / math.sqrt(8)))

    def fisher(self) -> Estimate:
        a, b = self.a, self.b
        stretch = solve_triangular(a.cholesky, a.cov - b.cov, lower=True).T
        whitened = self._whitened(np.column_stack([a.mean - b.mean, stretch]))
        value = np.sum(solve_triangular(b.cholesky.T, whitened) ** 2)
        slack = self._blur * self._size * np.linalg.norm(self._whitened(np.eye(a.dim))) ** 2
        return Estimate(value, 4 * self._rounding * value + slack * (2 * math.sqrt(value) + slack))

    def w1(self) -> Estimate:
        """For equal covariances, or one dimension: E|Δmean + Δσ Z|."""
        shift = math.hypot(*(self.a.mean - self.b.mean))
        stretch = 0.0 if self.same_cov else self._spread_gap()
        value = shift
        if stretch:
            z = min(shift / stretch, 40.0) / math.sqrt(2)
            value = shift * math.erf(z) + stretch * math.sqrt(2 / math.pi) * math.exp(-(z**2))
        return Estimate(value, 8 * EPSILON * value + self._blur * self._size)

    def w2(self) -> Estimate:
        a, b = self.a, self.b
        if self.same_cov or a.dim == 1:
            stretch, error = (0.0 if self.same_cov else self._spread_gap()), 0.0
        else:
            # The Bures distance is the least |L_a - L_b U| over rotations U.
            left, _, right = np.linalg.svd(b.cholesky.T @ a.cholesky)
            stretch = float(np.linalg.norm(a.cholesky - b.cholesky @ left @ right))
            error = self._rounding * math.sqrt(np.trace(a.cov + b.cov))
        value = math.hypot(stretch, *(a.mean - b.mean))
        return Estimate(value, error + 8 * EPSILON * value + self._blur * self._size)

    def _spread_gap(self) -> float:
        first, second = self.a.cov.item(), self.b.cov.item()
        return float(abs(first - second) / (math.sqrt(first) + math.sqrt(second)))

    def _whitened(self, vectors: Array) -> Array:
        return np.asarray(solve_triangular(self.b.cholesky, vectors, lower=True))

    @cached_property
    def _frame(self) -> tuple[Array, Array, Array]:
        """The variances of a, the same less one (found without subtracting), and its mean."""
        shift = self._whitened(self.a.mean - self.b.mean)
        if self.same_cov:
            return np.ones_like(shift), np.zeros_like(shift), shift
        excess, axes = np.linalg.eigh(self._whitened(self._whitened(self.a.cov - self.b.cov).T))
        if np.abs(excess).max() < 0.5:
            return 1 + excess, excess, axes.T @ shift
        axes, spreads, _ = np.linalg.svd(self._whitened(self.a.cholesky))
        return spreads**2, spreads**2 - 1, axes.T @ shift

    @cached_property
    def _rounding(self) -> float:
        """The relative error of a solve with either covariance; rescaling an axis costs nothing."""
        if self.a.dim == 1:
            return 8 * EPSILON
        factors = (m.cholesky / np.sqrt(np.diag(m.cov))[:, None] for m in (self.a, self.b))
        condition = max(np.linalg.cond(factor) for factor in factors) ** 2
        return float(8 * EPSILON * math.sqrt(self.a.dim) * condition)

    def _evaluated(self, formula: Callable[[Array, Array, Array], float]) -> Estimate:
        """A formula that grows with |shift| and |excess|, and its range under their rounding."""
        ratio, excess, shift = self._frame
        largest = np.abs(excess).max()
        slack = self._rounding * (largest if largest < 0.5 else np.sqrt(ratio * ratio.max()))
        condition = self._rounding / (8 * EPSILON)
        slack = slack + self._blur * condition * np.where(ratio > 0.5, np.maximum(ratio, 1.0), 0.0)
        sizes = np.diag(np.abs(self.a.mean) + np.abs(self.b.mean))
        remoteness = np.abs(self._whitened(sizes)).sum(axis=1)
        shift_slack = self._rounding * np.abs(shift) + self._blur * (np.linalg.norm(remoteness) + 1)
        values = []
        for sign in (0, -1, 1):
            move = np.copysign(1, excess) * np.maximum(sign * slack, -np.abs(excess))
            moved = np.maximum(ratio + move, ratio * EPSILON), excess + move
            with np.errstate(all="ignore"):
                values.append(formula(*moved, np.maximum(np.abs(shift) + sign * shift_slack, 0)))
        value, low, high = values[0], min(values), max(values)
        if value == math.inf:
            return Estimate(value, lower=low)
        return Estimate(value, max(value - low, high - value) + 64 * EPSILON * value)


def _log_gap(ratio: Array, excess: Array) -> Array:
    """t - 1 - log t at t = `ratio` = 1 + `excess`."""
    series = excess**2 * (1 / 2 - excess / 3 + excess**2 / 4 - excess**3 / 5)
    # A ratio near 1 has lost digits of its excess, which the first-order term puts back.
    lost = (excess - (ratio - 1)) * excess / ratio
    direct = XLOGX.bregman(1.0, ratio) + lost * (ratio > 0.5)
    return np.asarray(np.where(np.abs(excess) < 1e-4, series, direct))
