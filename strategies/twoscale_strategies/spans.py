"""Intervals in exact arithmetic, so that a bound is rounded once, outward, and only if need be."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from twoscale_check.arguments import Array

Exact = Fraction | float
"""A rational number, or an infinite float."""

SLACK = 2.0**-46
"""Relative room for the rounding in a short formula or a small eigenvalue problem."""


def exactly(value: Exact) -> Exact:
    return Fraction(value) if isinstance(value, Fraction) or math.isfinite(value) else value


def above(value: Exact) -> float:
    """The least float that is not below the value."""
    nearest = float(value)
    return nearest if nearest >= value else math.nextafter(nearest, math.inf)


def below(value: Exact) -> float:
    return 0.0 - above(-value)


def padded(value: float, condition: float = 1.0) -> float:
    """A true upper bound, from a non-negative one that was computed in floating point."""
    return float(value * (1 + SLACK * condition))


def times(*factors: Exact) -> Exact:
    """An exact product in which zero wins over infinity, as it does for bounds."""
    return math.prod(map(exactly, factors)) if all(factors) else Fraction(0)


def exp_above(value: float) -> float:
    with np.errstate(over="ignore"):
        return padded(np.exp(value + abs(value) * SLACK)) if value > -math.inf else 0.0


def norm_above(array: Array) -> float:
    """The Euclidean norm of a vector, or the operator norm of a matrix."""
    if np.count_nonzero(array) <= 1:
        return float(np.abs(array).max())
    return padded(float(np.linalg.norm(array, 2)), len(array))


class Span(NamedTuple):
    low: Exact
    high: Exact

    def scaled(self, factor: Exact) -> "Span":
        return Span(*sorted(times(end, factor) for end in self))

    @property
    def magnitude(self) -> Exact:
        return max(-self.low, self.high)


def total(spans: Sequence[Span]) -> Span:
    return Span(*(sum(map(exactly, ends), Fraction(0)) for ends in zip(*spans, strict=True)))


class Bending(NamedTuple):
    """A share of a Hessian that lies between `span.low * frame` and `span.high * frame`."""

    span: Span
    frame: Array
    """Positive semidefinite, unless the span is a single number."""


def eigenvalues(shares: Sequence[Bending]) -> Span:
    """An interval that holds every eigenvalue of the sum of the shares."""
    if any(np.count_nonzero(frame) > np.count_nonzero(frame.diagonal()) for _, frame in shares):
        return Span(-_top_eigenvalue(shares, -1), _top_eigenvalue(shares, 1))
    axes = set(zip(*(frame.diagonal().tolist() for _, frame in shares), strict=True))
    spans = [
        total([share.span.scaled(entry) for share, entry in zip(shares, axis, strict=True)])
        for axis in axes
    ]
    return Span(min(span.low for span in spans), max(span.high for span in spans))


def _top_eigenvalue(shares: Sequence[Bending], sign: int) -> float:
    ends = [above(span.scaled(sign).high) for span, _ in shares]
    if math.inf in ends:
        return math.inf
    matrices = np.array([end * frame for end, (_, frame) in zip(ends, shares, strict=True)])
    rounding = SLACK * np.abs(matrices).sum()
    return float(np.linalg.eigvalsh(matrices.sum(axis=0))[-1] + rounding)


def spectrum(matrix: Array) -> Span:
    """An interval that holds every eigenvalue of a symmetric matrix."""
    return eigenvalues([Bending(Span(1, 1), matrix)])
