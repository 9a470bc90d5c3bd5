"""Gaussian measures, which need no search for their mass."""

import math
from functools import cached_property
from typing import Any

import autograd.numpy as anp
import numpy as np

from ..arguments import EPSILON, MAX_DIM, Array, checked_array, checked_dim, checked_matrix
from ..functions.base import Derivative, Function
from ..quadrature.estimate import Estimate
from ..quadrature.region import Region
from .measure import Measure


class GaussianPotential(Function):
    """|L⁻¹(x - mean)|² / 2, for the Cholesky factor L of the covariance."""

    def __init__(self, mean: Array, cov: Array) -> None:
        self.mean, self.cov, self.dims = mean, cov, (mean.size,)

    @cached_property
    def cholesky(self) -> Array:
        return np.linalg.cholesky(self.cov)

    @cached_property
    def whitener(self) -> Array:
        return np.linalg.inv(self.cholesky)

    def __call__(self, *point: Any) -> Any:
        offset = point[0] - self.mean
        if self.mean.size == 1:
            # No rounded square root, so that a certificate is about this very Gaussian.
            return anp.sum(offset**2) / (2 * self.cov[0, 0])
        return anp.sum(anp.dot(self.whitener, offset) ** 2) / 2

    def values(self, *points: Array) -> Array:
        white = (points[0] - self.mean).dot(self.whitener.T)
        return np.asarray(np.einsum("ni,ni->n", white, white) / 2)

    def gradient(self, *points: Array, argnum: int = 0) -> Derivative:
        return Derivative((points[0] - self.mean).dot(self.whitener.T).dot(self.whitener))


class Gaussian(Measure):
    max_dim = MAX_DIM

    def __init__(self, mean: Any, cov: Any) -> None:
        centre, spread = np.atleast_1d(checked_array(mean, "mean")), checked_array(cov, "cov")
        if centre.ndim != 1:
            raise ValueError(f"mean must be a number or a vector, but has shape {centre.shape}")
        dim = checked_dim(centre.size if np.ndim(mean) or not spread.ndim else len(spread))
        self.mean: Array = np.broadcast_to(centre, dim).copy()
        self.cov = checked_matrix(spread, dim, "cov")
        self._quadratic = GaussianPotential(self.mean, self.cov)
        super().__init__(self._quadratic)
        self.near = float(self.mean[0]), math.sqrt(self.cov[0, 0])

    @property
    def cholesky(self) -> Array:
        return self._quadratic.cholesky

    def _locate(self) -> Region:
        if self.dim == 1:
            return super()._locate()
        from ..quadrature.space import gaussian_region

        return gaussian_region(self.mean, self.cholesky)

    @cached_property
    def log_normaliser(self) -> Estimate:
        terms = np.log(math.sqrt(2 * math.pi) * np.diag(self.cholesky))
        return Estimate(terms.sum(), 4 * EPSILON * (self.dim + np.abs(terms).sum()))

    def log_density(self, points: Array) -> Array:
        return -self.log_normaliser.value - self.potential.values(points)

    def __repr__(self) -> str:
        if self.dim == 1:
            return f"ts.gaussian({self.mean.item()!r}, {self.cov.item()!r})"
        return f"ts.gaussian({self.mean.tolist()}, {self.cov.tolist()})"


def gaussian(mean: Any, cov: Any) -> Gaussian:
    """N(mean, cov). `cov` is a variance, a diagonal or a matrix, never a standard deviation."""
    return Gaussian(mean, cov)
