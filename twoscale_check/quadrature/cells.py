"""A tensor rule on boxes, with an error for each axis."""

from functools import cache, reduce
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from ..arguments import Array
from .region import Terms

ORDER = 16
_INSET = 1e-6
"""The end nodes sit just inside, so no jump hides beside an edge, yet no edge is evaluated."""
_NODES = (1 - _INSET) * np.r_[-1.0, legendre.Legendre.basis(ORDER - 1).deriv().roots().real, 1.0]
_TO_SERIES = np.linalg.inv(
    legendre.legvander(_NODES, ORDER - 1) * np.sqrt(2 * np.arange(ORDER) + 1)
)
_WEIGHTS = _TO_SERIES[0]
_PROBES = np.concatenate([_TO_SERIES[-4:] / 2, np.eye(ORDER)[[0, -1]]])
"""Half the sum of the last four coefficients bounds the error at a kink anywhere in a cell.
The other two rows read the values on the faces."""
_UNCANCELLED = 0.25
_STEEP = 16.0
"""A crest whose neighbour lies this far below, in logarithm, may be far higher between nodes."""


class Cells(NamedTuple):
    """Integrals of k integrands over c boxes. Amounts are in units of exp(log_size)."""

    low: Array
    high: Array
    log_size: Array
    """(c, k): the logarithm of the integral of the absolute value."""
    value: Array
    noise: Array
    errors: Array
    """(c, k, dim)"""
    faces: Array
    """(c, k, dim, 2): what the integral would be if the values on one face filled the box."""
    log_hidden: Array
    """(c, k, dim): the logarithm of what a crest between the nodes could hold."""
    log_brink: Array
    """(c, k): the logarithm of the largest finite value beside one that is not a number."""
    log_burst: Array
    """(c, k): the largest log weight at which the integrand is +inf."""

    def take(self, index: Array) -> "Cells":
        return Cells(*(field[index] for field in self))

    @staticmethod
    def joined(parts: "list[Cells]") -> "Cells":
        return (
            parts[0] if len(parts) == 1 else Cells(*map(np.concatenate, zip(*parts, strict=True)))
        )


@cache
def unit_rule(dim: int) -> tuple[Array, Array]:
    """Nodes in the unit cube, of shape (dim, n), and weights that sum to 1."""
    nodes = np.stack(np.meshgrid(*[(_NODES + 1) / 2] * dim, indexing="ij")).reshape(dim, -1)
    return nodes, reduce(np.multiply.outer, [_WEIGHTS] * dim).ravel()


def nodes_in(low: Array, high: Array) -> Array:
    dim = low.shape[1]
    nodes = low.T[:, :, None] + (high - low).T[:, :, None] * unit_rule(dim)[0][:, None]
    return np.asarray(nodes.reshape(dim, -1).T)


def measured(low: Array, high: Array, terms: Terms) -> Cells:
    """Apply the rule to terms that were evaluated at `nodes_in(low, high)`."""
    count, dim = low.shape
    weights = unit_rule(dim)[1]
    logs, factor, noise = (_by_cell(field, count, len(weights)) for field in terms)
    shape = np.broadcast_shapes(logs.shape, factor.shape, noise.shape, (1, count, len(weights)))
    logs = np.broadcast_to(logs, (len(logs), *shape[1:]))
    brink = burst = np.full(shape[:2], -np.inf)
    if not (np.isfinite(factor).all() and np.isfinite(noise).all() and logs.max() < np.inf):
        logs, factor, noise = np.broadcast_arrays(logs, factor, noise)
        logs, factor, noise, brink, burst = _repaired(logs, factor, noise, dim)
    top = logs.max(axis=-1, keepdims=True)
    shifted = logs - np.where(top > -np.inf, top, 0.0)
    height = np.exp(shifted)
    values = np.broadcast_to(height * factor, shape)
    size, blur = np.abs(values) @ weights, (height * noise) @ weights if noise.any() else 0.0
    unit = np.where(size > 0, size, np.where(blur > 0, blur, np.inf))
    offset = top[..., 0] + np.log(high - low).sum(axis=1)
    probes = np.stack([_probe(values, axis, dim) for axis in range(dim)], axis=2)
    probes /= unit[..., None, None]
    fields = (
        np.where(unit < np.inf, offset + np.log(unit), -np.inf),
        values @ weights / unit,
        blur / unit,
        probes[..., :-2].sum(axis=-1),
        probes[..., -2:],
        _hidden_crests(shifted, factor, shape, dim) + offset[..., None],
        brink,
        burst,
    )
    return Cells(low, high, *(field.swapaxes(0, 1) for field in fields))


def _by_cell(field: Array | float, count: int, nodes: int) -> Array:
    array = np.atleast_2d(np.asarray(field, dtype=float))
    return array[..., None] if array.shape[1] == 1 else array.reshape(len(array), count, nodes)


def _probe(values: Array, axis: int, dim: int) -> Array:
    """The sizes of the probes along one axis, averaged over the others: shape (k, c, probes)."""
    cells, across = values.shape[:2], unit_rule(dim - 1)[1]
    if axis == dim - 1:
        along = (values.reshape(-1, ORDER) @ _PROBES.T).reshape(*cells, len(across), -1)
        along = along.swapaxes(2, 3)
    else:
        along = (_PROBES @ _lines(values, axis)).swapaxes(2, 3).reshape(*cells, len(_PROBES), -1)
    # Errors add up along a kink that is parallel to an axis, and mostly cancel along any other.
    return np.asarray(np.maximum(np.abs(along @ across), _UNCANCELLED * (np.abs(along) @ across)))


def _lines(values: Array, axis: int) -> Array:
    """A view whose last axis but one runs along `axis` of each cell."""
    return values.reshape(*values.shape[:-1], ORDER**axis, ORDER, -1)


def _hidden_crests(logs: Array, factor: Array, shape: tuple[int, ...], dim: int) -> Array:
    """A thin ridge can pass between all the nodes, but the logarithm shows where it runs."""
    hidden = np.full((*shape[:2], dim), -np.inf)
    steep = np.flatnonzero((logs.min(axis=-1) < -4 * _STEEP).any(axis=0))
    if not steep.size:
        return hidden
    logs = logs[:, steep] + np.log(np.abs(np.broadcast_to(factor, shape)[:, steep]))
    for axis in range(dim):
        lines = _lines(logs, axis)
        rises = np.diff(lines, axis=-2)
        up, down = rises[..., :-1, :], rises[..., 1:, :]
        bends = up - down
        row, cell, before, node, after = np.nonzero((up > 0) & (down <= 0) & (bends > _STEEP))
        # A ridge bends the same way at a neighbouring node too, unlike a jump.
        here, *beside = (
            np.nan_to_num(bends[row, cell, before, at, after], posinf=0.0)
            for at in (node, np.abs(node - 1), np.where(node < ORDER - 3, node + 1, node - 1))
        )
        bend = np.minimum(here, np.maximum(*beside))
        crest = lines[row, cell, before, node + 1, after]
        level = np.where(bend > _STEEP, crest + bend / 2 - np.log(ORDER), -np.inf)
        np.maximum.at(hidden[..., axis], (row, steep[cell]), level)
    return hidden


def _repaired(
    logs: Array, factor: Array, noise: Array, dim: int
) -> tuple[Array, Array, Array, Array, Array]:
    """Zero in place of each term that is not finite, and a record of how much that may matter."""
    void = (logs == -np.inf) | (factor == 0) & (logs == np.inf)
    sound = np.isfinite(logs) & np.isfinite(factor) & np.isfinite(noise)
    broken = ~sound & ~void
    infinite = broken & (logs + factor == np.inf) & (factor > 0)
    burst = np.where(infinite, logs, -np.inf).max(axis=-1)
    logs, factor = np.where(sound, logs, -np.inf), np.where(sound, factor, 0.0)
    beside = np.zeros(logs.shape, dtype=bool)
    for axis in range(dim):
        _lines(beside, axis)[..., 1:, :] |= _lines(broken, axis)[..., :-1, :]
        _lines(beside, axis)[..., :-1, :] |= _lines(broken, axis)[..., 1:, :]
    brink = np.where(beside, logs + np.log(np.abs(factor)), -np.inf).max(axis=-1)
    return logs, factor, np.where(sound, noise, 0.0), brink, burst
