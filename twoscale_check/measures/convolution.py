"""The law of a sum of independent draws."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ..arguments import Array
from ..evaluation import overridable
from ..quadrature.region import Integral, Integrand
from .blend import Blend, NoDensity
from .bulk import bulk_of, landmarks, line_of
from .combinations import (
    FiniteMixture,
    Product,
    checked_measures,
    is_gaussian_mixture,
    matched_factors,
    product,
)
from .derived import (
    RoundedGaussian,
    log_density_with_error,
    rounding_of,
)
from .gaussian import Gaussian
from .measure import Measure
from .mixing import Conditional, gaussian_levels

_NARROW = 0.03
"""A draw this much narrower than the other does not smooth its features away."""


class _Shifted(Conditional):
    """x = y + noise."""

    def __init__(self, noise: Measure, support: Array) -> None:
        self.noise, self.dim, self.support = noise, noise.dim, support
        self.is_smooth = isinstance(noise, Gaussian)

    def log_density(self, x: Array, y: Array, which: Array) -> tuple[Array, Array | float]:
        gaps = x[:, None] - y[which]
        value, error = log_density_with_error(self.noise, gaps.reshape(-1, self.dim))
        # Past what the noise's own formula can reach, the other terms are far larger.
        value = np.where(np.isnan(value), -np.inf, value)
        return value.reshape(gaps.shape[:2]), np.minimum(error, 1e9).reshape(gaps.shape[:2])

    def against(self, y: Array) -> Callable[[Array], Array]:
        if isinstance(self.noise, Gaussian):
            return gaussian_levels(y + self.noise.mean, np.linalg.inv(self.noise.cholesky))
        return super().against(y)

    def bulk(self, y: Array) -> tuple[Array, Array]:
        centre, cov = bulk_of(self.noise)
        return y + centre, cov

    def edges(self, x: Array) -> Array:
        return np.asarray(x - landmarks(line_of(self.noise)))


class Convolution(Blend):
    """The law of the sum of independent draws from the two `parts`."""

    def __init__(self, a: Measure, b: Measure) -> None:
        self.parts = (a, b)
        super().__init__(a, a.support + b.support)

    @property
    def conditional(self) -> Conditional:
        return _Shifted(self.parts[1], self.support)

    def _layout(self) -> tuple[float, float, Array]:
        a, b = (line_of(part) for part in self.parts)
        ends = ([end.at for end in line.ends if end.kind != "open"] for line in (a, b))
        corners, modes = np.add.outer(*ends).ravel(), np.add.outer(a.modes, b.modes).ravel()
        hints = np.append(corners, modes if modes.size > 1 else [])
        for wide, narrow in (a, b), (b, a):
            if narrow.scale < _NARROW * wide.scale:
                hints = np.append(hints, wide.marks + narrow.centre)
        return a.centre + b.centre, math.hypot(a.scale, b.scale), hints

    def integrate(
        self, integrand: Integrand, breaks: Sequence[float] = (), others: Sequence[Measure] = ()
    ) -> list[Integral]:
        try:
            return super().integrate(integrand, breaks, others)
        except NoDensity:
            return self._without_density(integrand)

    def _without_density(self, integrand: Integrand) -> list[Integral]:
        return Product(*self.parts).integrate(
            lambda points: integrand(points[:, : self.dim] + points[:, self.dim :])
        )

    def __repr__(self) -> str:
        return f"ts.convolve({self.parts[0]!r}, {self.parts[1]!r})"


@overridable
def convolve(a: Measure, b: Measure) -> Measure:
    """The law of the sum of independent draws from a and b."""
    checked_measures((a, b), "convolve")
    if isinstance(a, Gaussian) and isinstance(b, Gaussian):
        return RoundedGaussian(a.mean + b.mean, a.cov + b.cov, rounding_of(a, b))
    for mixed, other in ((a, b), (b, a)):
        if is_gaussian_mixture(mixed) and (
            isinstance(other, Gaussian) or is_gaussian_mixture(other)
        ):
            assert isinstance(mixed, FiniteMixture)
            return FiniteMixture(mixed.weights, [convolve(m, other) for m in mixed.components])
    if pairs := matched_factors(a, b):
        return product(*(convolve(*pair) for pair in pairs))
    return Convolution(b, a) if isinstance(a, Gaussian) else Convolution(a, b)
