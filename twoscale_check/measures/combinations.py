"""Products, finite mixtures and convolutions of measures."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import autograd.numpy as anp
import numpy as np
from scipy.linalg import block_diag

from ..arguments import MAX_DENSITY_DIM, MAX_DIM, Array, checked_array, checked_dim
from ..errors import Inconclusive
from ..evaluation import per_evaluation
from ..functions.base import Derivative
from ..quadrature.estimate import Estimate
from ..quadrature.locate import locate
from ..quadrature.region import Integral, Integrand, Region
from .bulk import line_of
from .derived import (
    Computed,
    Derived,
    RoundedGaussian,
    log_density_with_error,
    potential_error,
    rounding_of,
    summed,
)
from .gaussian import Gaussian
from .measure import Measure
from .quantiles import distribution

_SCORES = np.linspace(-6, 6, 241)
_LOST_MASS = 1e-6


def checked_measures(measures: Sequence[object], name: str, same_dim: bool = True) -> list[Measure]:
    kept = [measure for measure in measures if isinstance(measure, Measure)]
    if not kept or len(kept) < len(measures):
        raise TypeError(
            f"{name} takes measures, not {', '.join(map(repr, measures))}; make one with "
            "ts.Measure(potential) or kernel.at(y)"
        )
    if same_dim and len({measure.dim for measure in kept}) > 1:
        dims = " and ".join(str(measure.dim) for measure in kept)
        raise ValueError(f"{name} needs measures of one dimension, but their dimensions are {dims}")
    return kept


def _checked(region: Region, measure: Measure) -> Region:
    """The parts of a combination give its mass, which shows whether a search found it all."""
    gap = region.log_normaliser - measure.log_normaliser
    if abs(gap.value) > 2 * gap.error + _LOST_MASS:
        raise Inconclusive(f"only {math.exp(gap.value):.3g} of the mass of {measure!r} was found")
    return region


class _Separable(Computed):
    """The sum of the factors' potentials, each on its own coordinates."""

    def __init__(self, factors: Sequence[Measure]) -> None:
        ends = list(accumulate((factor.dim for factor in factors), initial=0))
        self.blocks = [(m, slice(*span)) for m, span in zip(factors, pairwise(ends), strict=True)]
        self.dims = (ends[-1],)

    def __call__(self, *point: Any) -> Any:
        return sum(m.potential(point[0][block]) for m, block in self.blocks)

    def values(self, *points: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.sum([m.potential.values(points[0][:, at]) for m, at in self.blocks], axis=0)  # type: ignore[no-any-return]

    def gradient(self, *points: Array, argnum: int = 0) -> Derivative:
        parts = [m.potential.gradient(points[0][:, block]) for m, block in self.blocks]
        errors = [np.broadcast_to(error, value.shape) for value, error in parts]
        return Derivative(np.hstack([value for value, _ in parts]), np.hstack(errors))

    def error(self, *points: Array) -> Array | float:
        return sum(potential_error(m.potential, points[0][:, block]) for m, block in self.blocks)

    def fault(self, *point: Array) -> str | None:
        return next(filter(None, (m.potential.fault(point[0][at]) for m, at in self.blocks)), None)


class Product(Derived):
    """The law of independent draws from each of the `factors`, side by side."""

    max_dim = MAX_DIM

    def __init__(self, *factors: Measure) -> None:
        nested = (m.factors if isinstance(m, Product) else (m,) for m in factors)
        self.factors: tuple[Measure, ...] = tuple(factor for group in nested for factor in group)
        self._sum = _Separable(self.factors)
        super().__init__(self._sum, support=np.vstack([m.support for m in self.factors]))

    def _locate(self) -> Region:
        if self.dim > MAX_DENSITY_DIM:
            raise Inconclusive(
                f"integrals under a product that is not Gaussian are limited to {MAX_DENSITY_DIM} "
                f"dimensions, and this one has {self.dim}; integrate under its .factors instead"
            )
        # A factor may have found ends of its support that were not declared.
        found = [
            [[line_of(m).low, line_of(m).high]] if m.dim == 1 else m.support for m in self.factors
        ]
        support = np.vstack(found)
        if self.dim > len(self.factors):
            return _checked(locate(self.potential, support), self)
        from ..quadrature.space import MAX_MESHED_DIM
        from ..quadrature.tensor import meshed_product, sampled_product

        if self.dim <= MAX_MESHED_DIM:
            lines = [line_of(factor) for factor in self.factors]
            region = meshed_product(self.potential.values, support, lines)
        else:
            quantiles = [distribution(factor).quantile(_SCORES)[0] for factor in self.factors]
            region = sampled_product(self.potential, support, _SCORES, np.column_stack(quantiles))
        region.log_normaliser = self.log_normaliser
        return region

    @per_evaluation
    def _log_normaliser(self) -> Estimate:
        return sum((factor.log_normaliser for factor in self.factors), Estimate(0.0))

    @property
    def log_normaliser(self) -> Estimate:
        return self._log_normaliser

    def log_density(self, points: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(sum(m.log_density(points[:, block]) for m, block in self._sum.blocks))

    def __repr__(self) -> str:
        return f"ts.product({', '.join(map(repr, self.factors))})"


def product(*measures: Measure) -> Measure:
    """The law of independent draws from each measure, side by side."""
    factors = checked_measures(measures, "product", same_dim=False)
    checked_dim(sum(factor.dim for factor in factors), "the product's dim")
    gaussians = [factor for factor in factors if isinstance(factor, Gaussian)]
    if len(gaussians) == len(factors):
        means, covs = [m.mean for m in gaussians], [m.cov for m in gaussians]
        return RoundedGaussian(
            np.concatenate(means), block_diag(*covs), max(map(rounding_of, gaussians))
        )
    return Product(*factors) if len(factors) > 1 else factors[0]


def matched_factors(a: Measure, b: Measure) -> list[tuple[Measure, Measure]]:
    """The pairs of factors, if both measures split into blocks of the same sizes; else none."""
    sizes = next(([f.dim for f in m.factors] for m in (a, b) if isinstance(m, Product)), None)
    first, second = (_split(m, sizes) if sizes else [] for m in (a, b))
    return list(zip(first, second, strict=True)) if first and second else []


def _split(measure: Measure, sizes: list[int]) -> Sequence[Measure]:
    if isinstance(measure, Product) and [factor.dim for factor in measure.factors] == sizes:
        return measure.factors
    if isinstance(measure, Gaussian):
        blocks = [slice(*span) for span in pairwise(accumulate(sizes, initial=0))]
        if np.array_equal(block_diag(*(measure.cov[at, at] for at in blocks)), measure.cov):
            return [Gaussian(measure.mean[at], measure.cov[at, at]) for at in blocks]
    return []


class _Superposed(Computed):
    """Minus the logarithm of a weighted sum of normalised densities."""

    def __init__(self, weights: Array, components: Sequence[Measure]) -> None:
        self._parts = [(math.log(w), m) for w, m in zip(weights, components, strict=True) if w > 0]
        self.dims = (components[0].dim,)

    @property
    def breaks(self) -> tuple[float, ...]:  # type: ignore[override]
        if self.dims != (1,):
            return ()
        return tuple(point for _, component in self._parts for point in _features(component))

    def __call__(self, *point: Any) -> Any:
        x, total = point[0], None
        for log_weight, m in self._parts:
            level = log_weight - m.log_normaliser.value - m.potential(x)
            if np.isfinite(m.support).any():
                inside = anp.all((x >= m.support[:, 0]) & (x <= m.support[:, 1]))
                level = anp.where(inside, level, -np.inf)
            total = level if total is None else anp.logaddexp(total, level)
        return -1 * total  # type: ignore[operator]

    def _levels(self, x: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.array([log_weight + m.log_density(x) for log_weight, m in self._parts])

    def _shares(self, x: Array) -> Array:
        levels = self._levels(x)
        with np.errstate(all="ignore"):
            return np.nan_to_num(np.exp(levels - np.logaddexp.reduce(levels)))  # type: ignore[no-any-return]

    def values(self, *points: Array) -> Array:
        with np.errstate(all="ignore"):
            return -np.asarray(np.logaddexp.reduce(self._levels(points[0])))

    def gradient(self, *points: Array, argnum: int = 0) -> Derivative:
        value, error = np.zeros((2, *points[0].shape))
        for share, (_, m) in zip(self._shares(points[0])[..., None], self._parts, strict=True):
            slope, slope_error = m.potential.gradient(points[0])
            value += share * np.where(share > 0, slope, 0.0)
            error += share * np.where(share > 0, slope_error, 0.0)
        return Derivative(value, error)

    def error(self, *points: Array) -> Array | float:
        if not any(
            isinstance(m.potential, Computed) or m.log_normaliser.error > 1e-14
            for _, m in self._parts
        ):
            return 0.0
        errors = [log_density_with_error(m, points[0])[1] for _, m in self._parts]
        return np.asarray((self._shares(points[0]) * errors).sum(axis=0))

    def fault(self, *point: Array) -> str | None:
        return next(filter(None, (m.potential.fault(*point) for _, m in self._parts)), None)


def _features(measure: Measure) -> list[float]:
    """Points on the line that bring a component into view, however narrow or remote it is."""
    if isinstance(measure, Gaussian):
        return [measure.mean[0] + z * math.sqrt(measure.cov[0, 0]) for z in (-5, 0, 5)]
    line = line_of(measure)
    ends = [end.at for end in line.ends if end.kind != "open"]
    return [*(line.centre + z * line.scale for z in (-5, 0, 5)), *line.marks, *ends]


class FiniteMixture(Derived):
    """Draws from `components[i]` with probability proportional to `weights[i]`."""

    def __init__(self, weights: Any, components: Sequence[Measure]) -> None:
        self.components = tuple(checked_measures(components, "a finite mixture"))
        shares = checked_array(weights, "weights")
        if shares.shape != (len(self.components),) or shares.min() < 0 or shares.max() == 0:
            raise ValueError(
                f"weights must be {len(self.components)} numbers, none negative and not all zero, "
                f"not {weights!r}"
            )
        self.weights: Array = shares / shares.sum()
        boxes = np.array([component.support for component in self.components])
        hull = np.column_stack([boxes[..., 0].min(axis=0), boxes[..., 1].max(axis=0)])
        super().__init__(_Superposed(self.weights, self.components), support=hull)

    def _locate(self) -> Region:
        if self.dim > 1:
            from ..quadrature.space import locate_in_space

            regions: list[Any] = [component.region for component in self.components]
            wells = [point for region in regions for point in region.peaks.points]
            return _checked(locate_in_space(self.potential, self.support, wells), self)
        heaviest = self.components[int(self.weights.argmax())]
        known = all(isinstance(component, Gaussian) for component in self.components)
        return locate(self.potential, self.support, heaviest.near if known else None)

    @property
    def log_normaliser(self) -> Estimate:
        doubts = (component.log_normaliser.doubt for component in self.components)
        return Estimate(0.0, 1e-15, next(filter(None, doubts), None))

    def log_density(self, points: Array) -> Array:
        return -self.potential.values(points)

    def integrate(
        self, integrand: Integrand, breaks: Sequence[float] = (), others: Sequence[Measure] = ()
    ) -> list[Integral]:
        if self.dim == 1:
            return super().integrate(integrand, breaks, others)
        parts = [
            [
                Integral(scale, scaled * weight)
                for scale, scaled in m.integrate(integrand, (), others)
            ]
            for weight, m in zip(self.weights, self.components, strict=True)
            if weight > 0
        ]
        return [summed(terms) for terms in zip(*parts, strict=True)]

    def __repr__(self) -> str:
        return f"ts.FiniteMixture({self.weights.tolist()}, {list(self.components)})"


def is_gaussian_mixture(measure: Measure) -> bool:
    return isinstance(measure, FiniteMixture) and all(
        isinstance(component, Gaussian) for component in measure.components
    )
