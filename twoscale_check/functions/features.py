"""Where a function on the line has kinks and narrow features, read off its graph.

No sampling finds a bump of width 1e-6, but its formula shows a polynomial of degree one or two
inside something that is not a polynomial. The points found are hints: a wrong one only costs time.
"""

import math
from collections.abc import Iterator

import numpy as np

from ..arguments import Array
from . import graph
from .graph import Graph, Node

_NARROW = 0.03
"""A feature is narrow below this width, or below this share of its distance from the origin."""
_LADDER = (-20.0, -5.0, 0.0, 5.0, 20.0)
_MOST_FEATURES, _MOST_ENTRIES, _MOST_PIECES = 24, 256, 4
_KINKS = {np.absolute, np.sign, np.maximum, np.minimum} | graph.COMPARISONS
_SCALE_FREE = {np.log, np.sqrt, np.cbrt, np.power, np.divide}
_WAVES = {np.sin, np.cos, np.tan, np.floor, np.ceil, np.remainder}

Quadratic = tuple[float, float, float]
"""The coefficients of 1, x and x²."""
Entries = list[list[Quadratic]]
"""For each entry of an array, the polynomials that it follows in pieces; none if it is not one."""


def features(whole: Graph, *others: Array) -> tuple[float, ...]:
    """For the first argument, with any others held at these points."""
    known: dict[Node, Entries] = {whole.inputs[0]: [[(0.0, 1.0, 0.0)]]}
    known |= {node: _constant(point) for node, point in zip(whole.inputs[1:], others, strict=True)}
    found: set[tuple[float, float]] = set()
    with np.errstate(all="ignore"):
        for node in graph.ancestry([whole.output]):
            if node not in known:
                known[node] = _entries(node, [known[arg] for arg in node.args], found)
    usable = [(width, at) for width, at in found if math.isfinite(at + width)]
    narrow = [(width, at) for width, at in usable if width < _NARROW * max(1.0, abs(at))]
    chosen = sorted(narrow, key=lambda feature: feature[0] or math.inf)[:_MOST_FEATURES]
    return tuple(sorted({at + step * width for width, at in chosen for step in _LADDER}))


def _constant(values: Array) -> Entries:
    return [[(value, 0.0, 0.0)] for value in values.ravel().tolist()]


def _entries(node: Node, args: list[Entries], found: set[tuple[float, float]]) -> Entries:
    """Empty if the array is too large to follow. Adds (width, centre) of features to `found`."""
    op = node.op
    if not all(args) or node.size > _MOST_ENTRIES:
        return []
    if op is graph.CONSTANT:
        return _constant(node.data)
    if op is graph.pick:
        return [args[0][i] for i in node.data.ravel().tolist()]
    if op in (graph.same, graph.chained):
        return [entry for arg in args for entry in arg]
    if op in graph.LINEAR:
        table = np.array([entry[0] if entry else (math.nan,) * 3 for entry in args[0]])
        extra = () if node.data is None else (node.data,)
        rows = op(table.reshape(*node.args[0].shape, 3), *extra).reshape(-1, 3).tolist()
        return [[] if math.isnan(row[0]) else [tuple(row)] for row in rows]
    if node.size > 1:
        spread = (np.broadcast_to(arg.positions(), node.shape).flat for arg in node.args)
        args = [[entries[i] for i in index] for entries, index in zip(args, spread, strict=True)]
    return [_pieces(op, operands, found) for operands in zip(*args, strict=True)]


def _pieces(
    op: np.ufunc, args: tuple[list[Quadratic], ...], found: set[tuple[float, float]]
) -> list[Quadratic]:
    first, last = args[0], args[-1]
    if all(len(arg) == 1 and not any(arg[0][1:]) for arg in args):
        return [(float(op(*[np.float64(arg[0][0]) for arg in args])), 0.0, 0.0)]
    if op is np.negative:
        return [_scaled(p, -1) for p in first]
    if op in (np.add, np.subtract):
        return _sums(first, last, 1 if op is np.add else -1)
    if op in _KINKS:
        gaps = _sums(first, last, -1) if len(args) == 2 else first
        found.update((0.0, root) for gap in gaps for root in _roots(gap))
        pieces = [*first, *(last if len(args) == 2 else [_scaled(p, -1) for p in first])]
        return pieces[:_MOST_PIECES] if op in (np.absolute, np.maximum, np.minimum) else []
    if op in (np.multiply, graph.masked_product) or (op is np.power and last == [(2.0, 0.0, 0.0)]):
        pairs = [(p, p) for p in first] if op is np.power else [(p, q) for p in first for q in last]
        return [product for pair in pairs[:_MOST_PIECES] if (product := _product(*pair))]
    if op is np.divide and len(last) == 1 and last[0][0] and not any(last[0][1:]):
        return [_scaled(p, 1 / last[0][0]) for p in first]
    if op is not np.where and op not in _WAVES:
        inner = last if op is np.divide else [p for arg in args for p in arg]
        found.update(feature for p in inner for feature in _feature(p, op in _SCALE_FREE))
    return []


def _feature(p: Quadratic, scale_free: bool) -> Iterator[tuple[float, float]]:
    """A logarithm or a power has no scale of its own; other functions change over about 1."""
    level, slope, bend = p
    if bend:
        centre = -slope / (2 * bend)
        height = abs(level + slope * centre / 2) if scale_free else 0.1
        yield math.sqrt(height / abs(bend)), centre
    elif slope:
        yield 1 / abs(slope), -level / slope


def _roots(p: Quadratic) -> list[float]:
    level, slope, bend = p
    if not bend:
        return [-level / slope] if slope else []
    centre = -slope / (2 * bend)
    square = centre * centre - level / bend
    return [centre - math.sqrt(square), centre + math.sqrt(square)] if square >= 0 else []


def _scaled(p: Quadratic, factor: float) -> Quadratic:
    return p[0] * factor, p[1] * factor, p[2] * factor


def _sums(first: list[Quadratic], last: list[Quadratic], sign: int) -> list[Quadratic]:
    sums = [
        (p[0] + sign * q[0], p[1] + sign * q[1], p[2] + sign * q[2]) for p in first for q in last
    ]
    return sums[:_MOST_PIECES]


def _product(p: Quadratic, q: Quadratic) -> Quadratic | None:
    if (p[2] and (q[1] or q[2])) or (q[2] and p[1]):
        return None
    return p[0] * q[0], p[0] * q[1] + p[1] * q[0], p[0] * q[2] + p[1] * q[1] + p[2] * q[0]
