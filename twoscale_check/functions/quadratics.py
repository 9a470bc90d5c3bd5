"""Where a function of several variables has wells and bumps, read off its graph.

No walker finds a narrow component of a mixture in ten dimensions, but the formula shows a
quadratic inside something that is not a polynomial. A wrong hint only costs time.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..arguments import Array
from .base import Function
from .graph import Graph
from .replayed import graph_of
from .structure import degrees
from .tape import Tape

_MOST_ENTRIES = 256
_DEFINITE = 1e-11
"""The least curvature that is told from rounding, against the largest."""


class Quadratic(NamedTuple):
    """±(x - centre)ᵀ cov⁻¹ (x - centre) / 2, up to a constant."""

    centre: Array
    cov: Array
    is_bump: bool
    """Whether it is the exponent of a Gaussian bump, which gives `cov` a meaning."""


def quadratics(function: Function) -> list[Quadratic]:
    """The definite quadratics that the formula feeds to other operations."""
    if not isinstance(graph := graph_of(function), Graph):
        return []
    degree = degrees(graph)
    feeding = {
        arg: node.op
        for node in degree
        for arg in node.args
        if degree[arg] == 2 < degree[node] and arg.size <= _MOST_ENTRIES
    }
    if not feeding:
        return []
    (dim,) = function.dims
    unit = np.eye(dim)
    points = np.vstack([np.zeros(dim), unit, (unit[:, None] + unit).reshape(-1, dim)])
    with np.errstate(all="ignore"):
        tables = Tape(graph.inputs, list(feeding))(points)
        return [
            Quadratic(centre, cov, sign < 0 and op in (np.exp, np.logaddexp))
            for table, op in zip(tables, feeding.values(), strict=True)
            for centre, cov, sign in _definite(table.reshape(len(points), -1).T, dim)
        ]


def _definite(rows: Array, dim: int) -> Iterator[tuple[Array, Array, float]]:
    """Each row has the values at 0, at the unit vectors, and at the sums of two of them."""
    for row in rows[np.isfinite(rows).all(axis=1)]:
        rises = row[1 : dim + 1] - row[0]
        hessian = row[dim + 1 :].reshape(dim, dim) - row[0] - rises - rises[:, None]
        sign = np.sign(np.trace(hessian))
        curvatures = np.linalg.eigvalsh(sign * hessian)
        if curvatures[0] > _DEFINITE * np.abs(row - row[0]).max():
            cov = np.linalg.inv(sign * hessian)
            yield sign * cov @ (np.diag(hessian) / 2 - rises), (cov + cov.T) / 2, sign
