"""Strategies for test functions, potentials and perturbations."""

import operator
from collections.abc import Callable
from functools import partial

import numpy as np
from hypothesis import strategies as st
from hypothesis.strategies import SearchStrategy

from twoscale_check.arguments import Array, checked_positive
from twoscale_check.search.axes import numbers

from .draw_numbers import (
    SIGNS,
    Dim,
    built,
    directions,
    in_dimension,
    positive_range,
    scales,
    signed,
    spectra,
    vectors,
    with_eigenvalues,
)
from .formula import Formula
from .spans import SLACK, above
from .terms import PROFILES, Bump, Exp, Quadratic, Ridge

Formulas = SearchStrategy[Formula]

REACH = 10.0
"""Features sit up to this far out, which is deep in the tail of a typical measure."""
CENTRES = numbers(-REACH, REACH)
WIDTHS = scales(0.1, 10)
SHARP_WIDTHS = scales(1e-3, 10)
"""For steps and corners in one dimension, where `breaks` tells the quadrature of them."""
HEIGHTS = signed(scales(0.1, 10))
TILTS = signed(scales(0.01, 10))
MAX_CONDITION = 1000.0


def ridges(dim: int, profile: str, widths: SearchStrategy[float] = WIDTHS) -> Formulas:
    if profile == "linear":
        return built(lambda direction: Ridge("linear", direction=direction), directions(dim))
    return built(partial(Ridge, profile), CENTRES, widths, directions(dim))


def bounded_shapes(dim: int, sharp: bool = False) -> list[Formulas]:
    """Steps, bumps and waves. A bump is never sharp: inside f(2 * x) no rule would find it."""
    widths = SHARP_WIDTHS if sharp and dim == 1 else WIDTHS
    bumps = built(Bump, vectors(dim, -REACH, REACH), WIDTHS)
    return [ridges(dim, "tanh", widths), bumps, ridges(dim, "sin")]


def lipschitz_shapes(dim: int, sharp: bool = False) -> list[Formulas]:
    """Lines, rounded corners and hinges, and the bounded shapes."""
    widths = SHARP_WIDTHS if sharp and dim == 1 else WIDTHS
    corners = [ridges(dim, profile, widths) for profile in ("logcosh", "softplus")]
    return [ridges(dim, "linear"), *corners, *bounded_shapes(dim)]


def _multiples(heights: SearchStrategy[float], shapes: Formulas) -> Formulas:
    return built(operator.mul, heights, shapes)


def _or_pairs(shapes: list[Formulas]) -> Formulas:
    """Mostly one shape, whose constants are sharp, and sometimes a sum of two."""
    single = st.one_of(shapes)
    return st.one_of(*shapes, built(operator.add, single, _multiples(HEIGHTS, single)))


def _sized(constant: str, sizes: SearchStrategy[float], shapes: Formulas) -> Formulas:
    """Multiples of the shapes, for which this constant is at most the size drawn."""

    def resized(shape: Formula, size: float) -> Formula:
        factor: float = size / getattr(shape, constant)
        function = factor * shape
        if getattr(function, constant) <= abs(size):
            return function
        # Rounding went the wrong way. A subnormal factor has too few digits to be corrected.
        return (factor * (1 - SLACK) if abs(factor) > 1e-300 else 0.0) * shape

    return built(resized, shapes, sizes)


def _sizes_up_to(most: float, name: str) -> SearchStrategy[float]:
    most = checked_positive(most, name)
    return signed(scales(min(0.1, most / 10), most))


def _sizes_through_zero(most: float, name: str) -> SearchStrategy[float]:
    most = checked_positive(most, name)
    return numbers(-most, most, simplest=min(1.0, most))


def lipschitz_functions(dim: Dim = 1, *, max_lipschitz: float = 10.0) -> Formulas:
    """Functions with a finite `.lipschitz`. The simplest is linear."""
    sizes = _sizes_up_to(max_lipschitz, "max_lipschitz")
    return in_dimension(
        dim, lambda dim: _sized("lipschitz", sizes, _or_pairs(lipschitz_shapes(dim, sharp=True)))
    )


def bounded_functions(dim: Dim = 1, *, max_bound: float = 10.0) -> Formulas:
    """Functions with |f| <= `.bound`, among them steps that come close to a sign function."""
    sizes = _sizes_up_to(max_bound, "max_bound")

    def family(dim: int) -> Formulas:
        step, bump, wave = bounded_shapes(dim, sharp=True)
        raised = built(lambda shape, floor: shape + floor, step | bump, numbers(-1, 1))
        return _sized("bound", sizes, _or_pairs([step, bump, wave, raised]))

    return in_dimension(dim, family)


def bounded_perturbations(dim: Dim = 1, *, max_oscillation: float = 5.0) -> Formulas:
    """Functions with sup - inf <= `.oscillation`, to add to a potential. Zero is among them."""
    sizes = _sizes_through_zero(max_oscillation, "max_oscillation")
    return in_dimension(
        dim, lambda dim: _sized("oscillation", sizes, _or_pairs(bounded_shapes(dim, sharp=True)))
    )


def lipschitz_perturbations(dim: Dim = 1, *, max_lipschitz: float = 3.0) -> Formulas:
    """Functions with a finite `.lipschitz`, to add to a potential. Zero is among them."""
    sizes = _sizes_through_zero(max_lipschitz, "max_lipschitz")
    return in_dimension(
        dim, lambda dim: _sized("lipschitz", sizes, _or_pairs(lipschitz_shapes(dim)))
    )


def _tilts(dim: int) -> Formulas:
    return built(Exp, _multiples(TILTS, ridges(dim, "linear")))


def smooth_functions(dim: Dim = 1) -> Formulas:
    """Lines, corners, steps, bumps, waves, polynomials and exponential tilts."""

    def family(dim: int) -> Formulas:
        parabolas = built(partial(Quadratic, np.eye(dim)), vectors(dim))
        shapes = [*lipschitz_shapes(dim), parabolas, ridges(dim, "cube"), _tilts(dim)]
        return _multiples(HEIGHTS, _or_pairs(shapes))

    return in_dimension(dim, family)


def positive_functions(dim: Dim = 1) -> Formulas:
    """Exponential tilts, exponentials of other shapes, and steps and bumps over a low floor."""

    def family(dim: int) -> Formulas:
        step, bump, _ = bounded_shapes(dim, sharp=True)
        curved = _sized("lipschitz", TILTS, st.one_of(lipschitz_shapes(dim)[1:]))
        floored = built(
            lambda shape, floor: shape - shape.infimum + floor,
            _multiples(SIGNS, step) | bump,
            scales(1e-6, 100),
        )
        return st.one_of(_tilts(dim), built(Exp, curved), floored)

    return in_dimension(dim, family)


def _bent(matrix: Array, centre: Array, ridge: Ridge, sign: float, extra: float) -> Formula:
    """A quadratic whose curvature along the ridge rises, in places, by up to `extra`."""
    low, high = map(above, PROFILES[ridge.profile].curvature.scaled(sign))
    rate = extra / (high - low)
    stiffer = matrix - rate * low * np.outer(ridge.direction, ridge.direction)
    # The added stiffness is centred on the ridge. Otherwise it could push the minimum far away.
    middle = np.linalg.solve(stiffer, matrix @ centre - rate * low * ridge.centre * ridge.direction)
    return Quadratic(stiffer, middle if low else centre) + sign * rate * ridge.width**2 * ridge


def _within(least: float, most: float, build: Callable[[float, float], Formula]) -> Formula:
    """The potential for these limits, or for slightly narrower ones if rounding passed them."""
    potential = build(least, most)
    if least <= potential.strong_convexity and potential.smoothness <= most:
        return potential
    margin = min(8 * SLACK * potential.dim**2 * potential.smoothness, (most - least) / 2)
    return build(least + margin, most - margin)


def strongly_convex_potentials(
    dim: Dim = 1, *, min_strong_convexity: float | None = None, max_smoothness: float | None = None
) -> Formulas:
    """Potentials whose Hessian lies between `.strong_convexity` and `.smoothness`, both sharp.

    They are quadratics, or stiffer in the bulk, in the tails, on one side or periodically.
    """
    least, most = positive_range(
        (0.1, 1000.0), min_strong_convexity=min_strong_convexity, max_smoothness=max_smoothness
    )
    return in_dimension(dim, partial(_convex_potentials, least=least, most=most))


def _convex_potentials(dim: int, least: float, most: float) -> Formulas:
    def quadratic(values: Array, axis: Array, centre: Array) -> Formula:
        def build(low: float, high: float) -> Formula:
            return Quadratic(with_eigenvalues(values.clip(low, high), axis), centre)

        return _within(least, most, build)

    def bent(
        values: Array, axis: Array, centre: Array, ridge: Ridge, sign: float, condition: float
    ) -> Formula:
        def build(low: float, high: float) -> Formula:
            kept = values.clip(low, high)
            extra = min(kept.min() * (condition - 1), high - kept.max())
            return _bent(with_eigenvalues(kept, axis), centre, ridge, sign, extra)

        return _within(least, most, build)

    # In one dimension a large eigenvalue is only a small scale; in more it is ill-conditioning.
    top = min(most, max(10.0, 10 * least)) if dim == 1 else min(most, MAX_CONDITION * least)
    base = spectra(dim, least, top), directions(dim), vectors(dim, -3, 3)
    conditions = numbers(1, MAX_CONDITION, log=True, simplest=2)
    widths = scales(0.2, 5)
    bends = [
        built(partial(Ridge, profile), numbers(-3, 3), widths, directions(dim))
        for profile in ("logcosh", "skew", "sin")
    ]
    return st.one_of(
        built(quadratic, *base), *(built(bent, *base, bend, SIGNS, conditions) for bend in bends)
    )
