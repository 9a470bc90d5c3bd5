"""Checks that make a bad argument raise at the line that passed it."""

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
EPSILON = math.ulp(1.0)

MAX_DIM = 1000
"""For Gaussians, products and Gaussian kernels, whose structure replaces a grid."""
MAX_DENSITY_DIM = 20
"""For a density known only through its potential."""


def checked_count(value: object, name: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return int(value)


def checked_dim(value: object, name: str = "dim", limit: int = MAX_DIM) -> int:
    dim = checked_count(value, name)
    if dim > limit:
        raise ValueError(
            f"{name}={dim} is past the limit of {limit}. A general density may have up to "
            f"{MAX_DENSITY_DIM} dimensions; Gaussians, products and Gaussian kernels "
            f"up to {MAX_DIM}"
        )
    return dim


def checked_array(value: object, name: str) -> Array:
    """A private float64 copy, with every entry finite."""
    try:
        array = np.array(value, dtype=float)
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be a number or an array of numbers, not {value!r}") from None
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite, not {value!r}")
    return array


def checked_positive(value: object, name: str) -> float:
    array = checked_array(value, name)
    if array.size != 1 or array.item() <= 0:
        raise ValueError(f"{name} must be one positive number, not {value!r}")
    return float(array.item())


def checked_point(value: object, dim: int, name: str) -> Array:
    point = np.atleast_1d(checked_array(value, name))
    if point.shape != (dim,):
        raise ValueError(f"{name} must have {dim} coordinate(s), but has shape {point.shape}")
    return point


def checked_matrix(value: object, dim: int, name: str) -> Array:
    """A positive definite matrix, given whole, by its diagonal or as a multiple of the identity."""
    matrix = checked_array(value, name)
    if matrix.size == 1 or matrix.shape == (dim,):
        matrix = np.diag(np.broadcast_to(matrix.ravel(), dim))
    if matrix.shape != (dim, dim):
        raise ValueError(
            f"{name} has shape {matrix.shape}, but the dimension is {dim}; "
            f"pass a number, {dim} diagonal entries or a {dim} by {dim} matrix, or set dim"
        )
    spread = np.sqrt(np.abs(np.diag(matrix)))
    if (np.abs(matrix - matrix.T) > 1e-8 * np.outer(spread, spread)).any():
        raise ValueError(f"{name} must be symmetric and positive definite, but is not symmetric")
    matrix = (matrix + matrix.T) / 2
    try:
        np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        smallest = np.linalg.eigvalsh(matrix)[0]
        raise ValueError(
            f"{name} must be positive definite, but its smallest eigenvalue is {smallest:.3g}"
        ) from None
    return np.asarray(matrix)


def checked_box(value: Any, dim: int, name: str) -> Array:
    """`(low, high)` or one pair per coordinate, as shape (dim, 2). None is an infinite end."""
    if value is None:
        return np.full((dim, 2), [-math.inf, math.inf])
    try:
        ends = np.array(value, dtype=object)
        ends = np.where(np.equal(ends, np.array(None)), [-math.inf, math.inf], ends)
        box = np.broadcast_to(ends.astype(float), (dim, 2)).copy()
    except (TypeError, ValueError):
        raise ValueError(
            f"{name} must be (low, high) or {dim} such pair(s), one per coordinate, not {value!r}"
        ) from None
    if not (box[:, 0] < box[:, 1]).all():
        raise ValueError(f"{name} needs low < high, not {value!r}")
    return box
