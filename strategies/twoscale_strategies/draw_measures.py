"""Strategies for probability measures."""

import math
import operator
from collections.abc import Collection
from functools import partial

import numpy as np
from hypothesis import strategies as st
from hypothesis.strategies import SearchStrategy

from twoscale_check.arguments import MAX_DENSITY_DIM, Array, checked_count
from twoscale_check.search.axes import numbers

from .draw_functions import (
    bounded_perturbations,
    lipschitz_perturbations,
    ridges,
    strongly_convex_potentials,
)
from .draw_numbers import Dim, built, covariances, in_dimension, positive_range, scales, vectors
from .formula import Formula
from .known_measures import Gibbs, KnownMeasure, Normal, NormalMixture, Standard, Uniform
from .terms import Quadratic

Measures = SearchStrategy[KnownMeasure]
Pair = tuple[KnownMeasure, KnownMeasure]

SEPARATION = 8.0
"""A mixture's components lie within this many standard deviations of its widest one."""
DISTANCES = numbers(1e-6, 1, log=True, simplest=0.1)


def checked_names(names: str | Collection[str], known: Collection[str], option: str) -> set[str]:
    chosen = {names} if isinstance(names, str) else set(names)
    if unknown := chosen.difference(known):
        raise ValueError(f"{option} takes {', '.join(known)}, not {sorted(unknown)}")
    return chosen


def gaussians(
    dim: Dim = 1,
    *,
    max_mean: float = 5.0,
    min_variance: float | None = None,
    max_variance: float | None = None,
) -> SearchStrategy[Normal]:
    """Gaussians, by default with a variance from 0.01 to 100 in every direction."""
    low, high = positive_range((0.01, 100.0), min_variance=min_variance, max_variance=max_variance)
    if not 0 <= max_mean < math.inf:
        raise ValueError(f"max_mean must be finite and not negative, not {max_mean!r}")
    means = vectors(dim, -max_mean, max_mean)
    return built(Normal, means, covariances(dim, min_eigenvalue=low, max_eigenvalue=high))


def _mixture(first: Normal, *others: tuple[float, Array, float]) -> NormalMixture:
    """Each further component is a weight, an offset and a variance, all relative to the first."""
    weights, offsets, shrinks = zip(*others, strict=True)
    return NormalMixture(
        [1.0, *weights],
        [first.mean, *(first.mean + first.cholesky @ offset for offset in offsets)],
        [first.cov, *(shrink * first.cov for shrink in shrinks)],
    )


def gaussian_mixtures(
    dim: Dim = 1, *, min_components: int = 2, max_components: int = 3
) -> SearchStrategy[NormalMixture]:
    """Mixtures with unequal weights and widths, from overlapping to far apart."""
    least = checked_count(min_components, "min_components", 2)
    most = checked_count(max_components, "max_components", least)

    def family(dim: int) -> SearchStrategy[NormalMixture]:
        reach = SEPARATION / math.sqrt(dim)
        offsets = built(
            lambda offset, along: offset + along * np.eye(1, dim)[0],
            vectors(dim, -reach / 2, reach / 2) if dim > 1 else st.just(0.0),
            numbers(-SEPARATION, SEPARATION, simplest=3),
        )
        further = st.tuples(scales(1e-3, 1e3), offsets, scales(0.01, 1))
        first = gaussians(dim, min_variance=0.04, max_variance=25)
        return st.one_of([built(_mixture, first, *[further] * k) for k in range(least - 1, most)])

    return in_dimension(dim, family, MAX_DENSITY_DIM)


def _convex(dim: int) -> SearchStrategy[Formula]:
    return strongly_convex_potentials(dim, max_smoothness=100)


def perturbed_potentials(dim: int) -> SearchStrategy[Formula]:
    return built(
        operator.add, _convex(dim), bounded_perturbations(dim) | lipschitz_perturbations(dim)
    )


def exponential_tails(dim: int, *shapes: str) -> Measures:
    return built(Standard, st.sampled_from(shapes), vectors(dim), scales(0.1, 5))


def smooth_measures(dim: int) -> list[Measures]:
    """Non-Gaussian measures on the whole space, whose constants and `score_scale` are finite."""
    return [
        built(Gibbs, _convex(dim)),
        built(Gibbs, perturbed_potentials(dim)),
        gaussian_mixtures(dim),
    ]


def _light_tails(dim: int) -> Measures:
    def quartic(curvature: float, ridge: Formula) -> Gibbs:
        return Gibbs(Quadratic(curvature * np.eye(dim)) + ridge)

    return built(quartic, scales(0.01, 1), ridges(dim, "quartic", scales(0.3, 3)))


def _bounded_supports(dim: int) -> Measures:
    def uniform(corner: Array, side: float) -> Uniform:
        return Uniform(corner, corner + side)

    def cut(potential: Formula, corner: Array, side: float | None) -> Gibbs:
        return Gibbs(potential, [(end, end + side if side else None) for end in corner.tolist()])

    corners, sides = vectors(dim, -3, 3), scales(0.1, 10)
    return built(uniform, corners, sides) | built(cut, _convex(dim), corners, sides | st.none())


def measures(
    dim: Dim = 1, *, finite: str | Collection[str] = (), full_support: bool = False
) -> Measures:
    """Gaussian, log-concave, multimodal, light-tailed, exponential-tailed and bounded measures.

    `.poincare` is always finite. With `finite="log_sobolev"`, so is `.log_sobolev`.
    """
    needed = checked_names(finite, ("poincare", "log_sobolev"), "finite")

    def family(dim: int) -> Measures:
        kinds: list[Measures] = [gaussians(dim), *smooth_measures(dim), _light_tails(dim)]
        if "log_sobolev" not in needed:
            one_sided = () if full_support else ("exponential",)
            kinds.append(exponential_tails(dim, "laplace", "logistic", *one_sided))
        return st.one_of(kinds if full_support else [*kinds, _bounded_supports(dim)])

    return in_dimension(dim, family, MAX_DENSITY_DIM)


def _moved(first: Normal, shift: Array, stretch: float, distance: float) -> Pair:
    mean = first.mean + distance * first.cholesky @ shift
    return first, Normal(mean, first.cov * math.exp(distance * stretch))


def _tilted(potential: Formula, tilt: Formula, distance: float) -> Pair:
    return Gibbs(potential), Gibbs(potential + distance * tilt)


def _reweighted(first: NormalMixture, distance: float) -> Pair:
    weights = [first.weights[0] * (1 + distance), *first.weights[1:]]
    return first, NormalMixture(weights, first.means, first.covs)


def measure_pairs(dim: Dim = 1) -> SearchStrategy[Pair]:
    """Two measures on the whole space, most often nearly equal, to within as little as 1e-6."""

    def family(dim: int) -> SearchStrategy[Pair]:
        shifts = built(partial(np.add, np.eye(1, dim)[0]), vectors(dim, -2, 2))
        tilts = lipschitz_perturbations(dim) | bounded_perturbations(dim)
        return st.one_of(
            built(_moved, gaussians(dim), shifts, numbers(-1, 1), DISTANCES),
            built(_tilted, _convex(dim), tilts, DISTANCES),
            built(_reweighted, gaussian_mixtures(dim), DISTANCES),
            st.tuples(*[measures(dim, full_support=True)] * 2),
        )

    return in_dimension(dim, family, MAX_DENSITY_DIM)
