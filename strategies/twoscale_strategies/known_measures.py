"""Measures that know upper bounds on their constants.

`score_scale` is a σ for which the score is σ-sub-Gaussian. A potential whose Hessian is at most
L has σ² = L, because V(x - u) <= V(x) - u·∇V(x) + L|u|²/2.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from twoscale_check.arguments import checked_box, checked_point, checked_positive
from twoscale_check.measures.combinations import FiniteMixture
from twoscale_check.measures.gaussian import Gaussian
from twoscale_check.measures.measure import Measure

from .formula import Formula, Sum
from .notation import added, box, call, multiple, number
from .sobolev import Proved, Sobolev, gaussian_bounds, gibbs_bounds, mixture_bounds
from .spans import above, below, padded, spectrum, times
from .terms import Ridge


class KnownMeasure(Proved, Measure):
    @property
    def score_scale(self) -> float:
        return math.inf


class Normal(KnownMeasure, Gaussian):
    def _sobolev(self) -> Sobolev:
        return gaussian_bounds(self.cov)

    @property
    def score_scale(self) -> float:
        return padded(below(spectrum(self.cov).low) ** -0.5)

    def __str__(self) -> str:
        return f"N({number(self.mean)}, {number(self.cov)})"

    def __repr__(self) -> str:
        return call(self, self.mean, self.cov)


class NormalMixture(KnownMeasure, FiniteMixture):
    """The weights need not add up to 1."""

    def __init__(self, weights: Sequence[float], means: Sequence[Any], covs: Sequence[Any]) -> None:
        self._normals = [Normal(mean, cov) for mean, cov in zip(means, covs, strict=True)]
        self._shares = [checked_positive(weight, "a weight") for weight in weights]
        self.means = [normal.mean for normal in self._normals]
        self.covs = [normal.cov for normal in self._normals]
        super().__init__(self._shares, self._normals)

    def _sobolev(self) -> Sobolev:
        return mixture_bounds(self.weights, self.means, self.covs)

    @property
    def score_scale(self) -> float:
        return max(normal.score_scale for normal in self._normals)

    def __str__(self) -> str:
        parts = zip(self.weights, self._normals, strict=True)
        return added(multiple(weight, str(normal)) for weight, normal in parts)

    def __repr__(self) -> str:
        return call(self, self._shares, self.means, self.covs)


class Gibbs(KnownMeasure):
    """exp(-V), normalised over `support`."""

    def __init__(self, V: Formula, support: Any = None) -> None:
        super().__init__(V, V.dim, support)
        self.V = V
        self._is_cut = bool(np.isfinite(self.support).any())

    def _sobolev(self) -> Sobolev:
        return gibbs_bounds(self.V)

    @property
    def score_scale(self) -> float:
        return math.inf if self._is_cut else padded(math.sqrt(above(self.V.curvature.high)))

    def __str__(self) -> str:
        return f"∝ exp(-({self.V}))" + f" on {box(self.support)}" * self._is_cut

    def __repr__(self) -> str:
        return call(self, self.V, support=self.support if self._is_cut else None)


class Uniform(KnownMeasure):
    def __init__(self, low: ArrayLike, high: ArrayLike) -> None:
        dim = np.size(low)
        ends = [checked_point(low, dim, "low"), checked_point(high, dim, "high")]
        flat = 0.0 * Ridge("linear", direction=np.ones(dim))
        super().__init__(flat, dim, checked_box(np.transpose(ends), dim, "the box"))

    def _sobolev(self) -> Sobolev:
        # The Gaussian distribution function, with slope 1/√(2π), carries over every Φ.
        square = float(np.diff(self.support).max()) ** 2
        sharp = padded(square / math.pi**2)
        return Sobolev(sharp, sharp, padded(square / (2 * math.pi)))

    def __str__(self) -> str:
        return f"uniform on {box(self.support)}"

    def __repr__(self) -> str:
        return call(self, *self.support.T)


class _Shape(NamedTuple):
    """The potential stretch · profile(t / stretch), on the line or for t >= 0."""

    profile: str
    stretch: float
    score_scale: float
    one_sided: bool = False


SHAPES = {
    "laplace": _Shape("abs", 1.0, 1.0),
    "logistic": _Shape("logcosh", 2.0, 3**-0.5),
    "exponential": _Shape("linear", 1.0, math.inf, one_sided=True),
}


class Standard(KnownMeasure):
    """Independent coordinates with exponential tails: Laplace, logistic or exponential."""

    def __init__(self, shape: str, centre: ArrayLike = 0.0, scale: float = 1.0) -> None:
        if shape not in SHAPES:
            raise ValueError(f"shape must be one of {', '.join(SHAPES)}, not {shape!r}")
        self.shape = shape
        self.centre = checked_point(centre, np.size(centre), "centre")
        self.scale = checked_positive(scale, "scale")
        profile, stretch, _, one_sided = SHAPES[shape]
        dim = len(self.centre)
        axes = zip(self.centre, np.eye(dim), strict=True)
        potential = Sum([(stretch, Ridge(profile, c, stretch * scale, axis)) for c, axis in axes])
        super().__init__(potential, dim, [(c, None) for c in self.centre] if one_sided else None)

    def _sobolev(self) -> Sobolev:
        return Sobolev(poincare=above(times(4, self.scale, self.scale)))

    @property
    def score_scale(self) -> float:
        return padded(SHAPES[self.shape].score_scale / self.scale)

    def __str__(self) -> str:
        return f"{self.shape}(centre {number(self.centre)}, scale {number(self.scale)})"

    def __repr__(self) -> str:
        return call(self, self.shape, self.centre, self.scale)
