"""Strategies for numbers, vectors, matrices and Φ, and the plumbing that all strategies share."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import numpy as np
from hypothesis import strategies as st
from hypothesis.strategies import SearchStrategy

from twoscale_check.arguments import MAX_DIM, Array, checked_dim, checked_positive
from twoscale_check.functions.phi import SQUARE, XLOGX, Phi, power_phi
from twoscale_check.search.axes import numbers

T = TypeVar("T")
Dim = int | SearchStrategy[int]
Arrays = SearchStrategy[Array]

FREE_COORDINATES = 6
"""A longer vector repeats this many drawn entries, because the search pays for every number."""
SIGNS = st.sampled_from([1.0, -1.0])


class _Built(SearchStrategy[T]):
    def __init__(self, make: Callable[..., T], parts: tuple[SearchStrategy[Any], ...]) -> None:
        super().__init__()
        self._make, self._parts = make, parts

    def do_draw(self, data: Any) -> T:
        return self._make(*[data.draw(part) for part in self._parts])

    def __repr__(self) -> str:
        return f"built({getattr(self._make, '__name__', '...')})"


def built(make: Callable[..., T], *parts: SearchStrategy[Any]) -> SearchStrategy[T]:
    """Like `st.builds`, but Hypothesis prints the value's own repr and not the private call."""
    return _Built(make, parts)


def in_dimension(
    dim: Dim, family: Callable[[int], SearchStrategy[T]], limit: int = MAX_DIM
) -> SearchStrategy[T]:
    """One strategy of dimensions gives one dimension within an example, wherever it is used."""
    if not isinstance(dim, SearchStrategy):
        return family(checked_dim(dim, limit=limit))
    shared, remembered = st.shared(dim, key=("twoscale dim", id(dim))), cache(family)
    return shared.flatmap(lambda drawn: remembered(checked_dim(drawn, limit=limit)))


def positive_range(default: tuple[float, float], **options: float | None) -> tuple[float, float]:
    """A lower and an upper option. One that is left out makes room for the other."""
    (min_name, least), (max_name, most) = options.items()
    low = default[0] if least is None else checked_positive(least, min_name)
    high = default[1] if most is None else checked_positive(most, max_name)
    if least is None:
        low = min(low, high / 10)
    elif most is None:
        high = max(high, low * 10)
    if low > high:
        raise ValueError(f"{min_name}={least} is above {max_name}={most}")
    return low, high


def reals(low: float, high: float, *, log: bool = False) -> SearchStrategy[float]:
    """Floats from `low` to `high`, both included, that the search can move finely."""
    return numbers(low, high, log=log)


def scales(low: float = 0.01, high: float = 100.0) -> SearchStrategy[float]:
    """Positive floats, spread evenly over their logarithm."""
    return numbers(low, high, log=True)


def signed(sizes: SearchStrategy[float]) -> SearchStrategy[float]:
    return built(lambda sign, size: sign * size, SIGNS, sizes)


def _arrays(dim: int, first: SearchStrategy[float], rest: SearchStrategy[float]) -> Arrays:
    entries = [first] + [rest] * (min(dim, FREE_COORDINATES) - 1)
    return built(lambda *drawn: np.resize(drawn, dim), *entries)


def vectors(dim: Dim = 1, low: float = -5.0, high: float = 5.0) -> Arrays:
    """Points of shape (dim,), with every coordinate from `low` to `high`."""
    entries = numbers(low, high)
    return in_dimension(dim, lambda dim: _arrays(dim, entries, entries))


def directions(dim: int) -> Arrays:
    """Unit vectors. In one dimension there is only +1, since a coefficient carries the sign."""
    axis = np.eye(1, dim)[0]
    if dim == 1:
        return st.just(axis)

    def unit(vector: Array) -> Array:
        length = math.hypot(*vector)
        return vector / length if length > 1e-100 else axis

    return built(unit, _arrays(dim, numbers(-1, 1, simplest=1), numbers(-1, 1)))


def reflection(direction: Array) -> Array:
    """An orthogonal matrix whose first column is the unit vector, up to sign."""
    normal = direction + math.copysign(1, direction[0]) * np.eye(1, len(direction))[0]
    return np.asarray(np.eye(len(normal)) - 2 * np.outer(normal, normal) / (normal @ normal))


def with_eigenvalues(values: Array, direction: Array) -> Array:
    """A symmetric matrix with the first eigenvector given, and exact when all values are equal."""
    if np.count_nonzero(direction) == 1 and direction[0]:
        return np.diag(values)
    frame = reflection(direction)
    excess = (frame * (values - values.min())) @ frame.T
    return np.asarray(values.min() * np.eye(len(values)) + (excess + excess.T) / 2)


def spectra(dim: int, low: float, high: float) -> Arrays:
    return _arrays(dim, scales(low, high), scales(low, high))


def covariances(
    dim: Dim = 1, *, min_eigenvalue: float | None = None, max_eigenvalue: float | None = None
) -> Arrays:
    """Positive definite matrices of shape (dim, dim), by default with eigenvalues in 0.01..100."""
    low, high = positive_range(
        (0.01, 100.0), min_eigenvalue=min_eigenvalue, max_eigenvalue=max_eigenvalue
    )
    return in_dimension(
        dim, lambda dim: built(with_eigenvalues, spectra(dim, low, high), directions(dim))
    )


def matrices(dim: int, max_norm: float, simplest: float) -> Arrays:
    """Square matrices, not all symmetric, whose operator norm is at most `max_norm`."""
    singular = numbers(-max_norm, max_norm, simplest=min(simplest, max_norm))

    def turned(values: Array, direction: Array) -> Array:
        return values * (reflection(direction) if direction[1:].any() else np.eye(dim))

    return built(turned, _arrays(dim, singular, singular), directions(dim))


def phis(*, min_p: float = 1.0, max_p: float = 1.999) -> SearchStrategy[Phi]:
    """Admissible Φ: t², t log t and t^(2/p)."""
    return st.one_of(st.just(SQUARE), st.just(XLOGX), power_phis(min_p=min_p, max_p=max_p))


def power_phis(*, min_p: float = 1.0, max_p: float = 1.999) -> SearchStrategy[Phi]:
    """Φ(t) = t^(2/p)."""
    if not 1 <= min_p <= max_p < 2:
        raise ValueError(f"t^(2/p) needs 1 <= min_p <= max_p < 2, not {min_p} and {max_p}")
    return built(power_phi, numbers(min_p, max_p, simplest=min(max(1.5, min_p), max_p)))
