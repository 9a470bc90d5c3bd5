"""Forward and reverse differentiation of a graph. The result is again a graph."""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from scipy import special

from . import graph
from .graph import Node, Unrecordable, ancestry, apply, lift, masked_product

PI = apply(np.arccos, -1.0)
"""As an operation, so that ball arithmetic sees the exact number."""


def _exp(a: Any) -> Node:
    return apply(np.exp, a)


def _log(a: Any) -> Node:
    return apply(np.log, a)


def _expit(a: Node) -> Node:
    return apply(special.expit, a)


def _power_slope(y: Node, a: Node, b: Node) -> Node | list[Node]:
    if b.number == 2:
        return 2 * a
    if (b.number or 0) < 0:
        return [1 / a, b * y]
    lowered = b.number - 1 if b.number is not None and (2 * b.number).is_integer() else b - 1
    return _times(b, a**lowered)


def _chosen(first: Node) -> tuple[Node, Node]:
    return graph.numeric(first), graph.numeric(apply(np.logical_not, first))


# Each rule maps the result y and the operands to the partial derivatives. A list holds factors
# to be applied in turn, since their product alone can underflow, as 1/cosh² does before sinh².
PARTIALS: dict[Any, Callable[..., Any]] = {
    np.add: lambda y, a, b: (1, 1),
    np.subtract: lambda y, a, b: (1, -1),
    np.multiply: lambda y, a, b: (b, a),
    masked_product: lambda y, a, b: (b, a),
    np.divide: lambda y, a, b: (1 / b, [1 / b, -y]),
    np.power: lambda y, a, b: (_power_slope(y, a, b), _times(y, _log(a))),
    np.remainder: lambda y, a, b: (1, -apply(np.floor_divide, a, b)),
    np.maximum: lambda y, a, b: _chosen(apply(np.greater, a, b)),
    np.minimum: lambda y, a, b: _chosen(apply(np.less, a, b)),
    np.logaddexp: lambda y, a, b: (_expit(a - b), _expit(b - a)),
    np.hypot: lambda y, a, b: (a / y, b / y),
    np.arctan2: lambda y, a, b: (b / (a**2 + b**2), -a / (a**2 + b**2)),
    np.negative: lambda y, a: (-1,),
    np.absolute: lambda y, a: (apply(np.sign, a),),
    np.sqrt: lambda y, a: (0.5 / y,),
    np.cbrt: lambda y, a: (1 / (3 * y**2),),
    np.exp: lambda y, a: (y,),
    np.expm1: lambda y, a: (_exp(a),),
    np.log: lambda y, a: (1 / a,),
    np.log1p: lambda y, a: (1 / (1 + a),),
    np.sin: lambda y, a: (apply(np.cos, a),),
    np.cos: lambda y, a: (-apply(np.sin, a),),
    np.tan: lambda y, a: (1 + y**2,),
    np.arcsin: lambda y, a: (1 / apply(np.sqrt, (1 - a) * (1 + a)),),
    np.arccos: lambda y, a: (-1 / apply(np.sqrt, (1 - a) * (1 + a)),),
    np.arctan: lambda y, a: (1 / (1 + a**2),),
    np.sinh: lambda y, a: (apply(np.cosh, a),),
    np.cosh: lambda y, a: (apply(np.sinh, a),),
    np.tanh: lambda y, a: (4 * _expit(2 * a) * _expit(-2 * a),),
    np.arcsinh: lambda y, a: (1 / apply(np.hypot, a, 1),),
    np.arccosh: lambda y, a: (1 / apply(np.sinh, y),),
    np.arctanh: lambda y, a: (1 / ((1 - a) * (1 + a)),),
    graph.log_cosh: lambda y, a: (apply(np.tanh, a),),
    special.expit: lambda y, a: (y * _expit(-a),),
    special.erf: lambda y, a: (2 * _exp(-(a**2)) / apply(np.sqrt, PI),),
    special.erfc: lambda y, a: (-2 * _exp(-(a**2)) / apply(np.sqrt, PI),),
    special.ndtr: lambda y, a: (_exp(-(a**2) / 2) / apply(np.sqrt, 2 * PI),),
    special.log_ndtr: lambda y, a: (_exp(-(a**2) / 2 - y) / apply(np.sqrt, 2 * PI),),
    special.ndtri: lambda y, a: (_exp(y**2 / 2) * apply(np.sqrt, 2 * PI),),
    special.erfinv: lambda y, a: (_exp(y**2) * apply(np.sqrt, PI) / 2,),
    special.gammaln: lambda y, a: (apply(special.psi, a),),
    special.gamma: lambda y, a: (y * apply(special.psi, a),),
}


def _times(left: Any, right: Any) -> Node:
    a, b = lift(left), lift(right)
    for factor, other in ((a, b), (b, a)):
        if factor.number == 1:
            return other
        if factor.number:
            return factor * other
    return apply(masked_product, a, b)


def _through(node: Node, changes: dict[int, Node]) -> dict[int, Node]:
    """Multiply each change by the partial derivative of an elementwise node in that operand."""
    if node.op is np.where:
        return {
            place: apply(np.where, node.args[0], *((change, 0) if place == 1 else (0, change)))
            for place, change in changes.items()
        }
    if node.op not in PARTIALS:
        raise Unrecordable(f"there is no rule for the derivative of {node.op.__name__}")
    partials = PARTIALS[node.op](node, *node.args)
    factors = [partial if isinstance(partial, list) else [partial] for partial in partials]
    return {place: reduce(_times, factors[place], change) for place, change in changes.items()}


def _moving(output: Node, source: Node) -> dict[int, Node]:
    """The nodes on the smooth paths from `source` to `output`, in order."""
    moving = {source.serial: source}
    for node in ancestry([output]):
        if node.op not in graph.FLAT and any(arg.serial in moving for arg in node.args):
            moving[node.serial] = node
    return moving


def _zeros(shape: tuple[int, ...]) -> Node:
    return lift(np.zeros(shape))


def push_forward(output: Node, source: Node, tangent: Node) -> Node:
    """The change in `output` when `source` changes by `tangent`."""
    tangents = {source.serial: tangent}
    for node in list(_moving(output, source).values())[1:]:
        if node.op in graph.LINEAR:
            args = tuple(tangents.get(arg.serial) or _zeros(arg.shape) for arg in node.args)
            data = None if node.op is graph.same else node.data
            tangents[node.serial] = Node(node.op, args, node.shape, data)
        else:
            known = {i: tangents[a.serial] for i, a in enumerate(node.args) if a.serial in tangents}
            first, *rest = _through(node, known).values()
            tangents[node.serial] = graph.broadcast(sum(rest, first), node.shape)
    return tangents.get(output.serial) or _zeros(output.shape)


def pull_back(output: Node, source: Node, cotangent: Node) -> Node:
    """The gradient in `source` of the inner product of `output` and `cotangent`."""
    moving = _moving(output, source)
    shares: dict[int, list[tuple[Node, Any]]] = defaultdict(list)
    shares[output.serial].append((cotangent, None))
    for node in reversed(list(moving.values())[1:]):
        if shares[node.serial]:
            places = [place for place, arg in enumerate(node.args) if arg.serial in moving]
            weight = _collect(shares[node.serial], node)
            for place, share in _distribute(node, weight, places).items():
                shares[node.args[place].serial].append(share)
    return _collect(shares[source.serial], source)


def _distribute(node: Node, weight: Node, places: list[int]) -> dict[int, tuple[Node, Any]]:
    """Each operand's share of a cotangent, and the positions it goes to (None: its own)."""
    if node.op is graph.pick:
        return {0: (weight, node.data)}
    if node.op is graph.same:
        return {0: (weight, None)}
    if node.op is graph.summed:
        return {0: (graph.broadcast(weight, node.args[0].shape), None)}
    if node.op is graph.multiplied:
        return {0: (graph.transform(node.data.T, weight), None)}
    if node.op is graph.chained:
        starts = np.cumsum([0] + [arg.size for arg in node.args])
        return {i: (graph.take(weight, starts[i] + node.args[i].positions()), None) for i in places}
    shares = _through(node, dict.fromkeys(places, weight))
    return {
        place: (share, _broadcast_positions(node.args[place], share.shape))
        for place, share in shares.items()
    }


def _broadcast_positions(arg: Node, shape: tuple[int, ...]) -> Any:
    return None if arg.shape == shape else np.broadcast_to(arg.positions(), shape)


def _collect(shares: list[tuple[Node, Any]], target: Node) -> Node:
    terms = [share for share, index in shares if index is None]
    if scattered := [(share, index) for share, index in shares if index is not None]:
        terms.append(scatter(scattered, target.shape))
    return sum(terms[1:], terms[0]) if terms else _zeros(target.shape)


def scatter(shares: list[tuple[Node, Any]], shape: tuple[int, ...]) -> Node:
    """An array of zeros, with the entries of each share added at their flat positions."""
    size = math.prod(shape)
    entries = shares[0][0] if len(shares) == 1 else graph.join([share for share, _ in shares])
    if entries.size == size == 1:
        return graph.reshape(entries, shape)
    if size == 1:
        return graph.reshape(graph.total(graph.reshape(entries, (entries.size,))), shape)
    targets = np.concatenate([np.ravel(index) for _, index in shares])
    order, counts = np.argsort(targets, kind="stable"), np.bincount(targets, minlength=size)
    ranks = np.arange(len(targets)) - np.repeat(np.cumsum(counts) - counts, counts)
    table = np.full((counts.max(), size), len(targets))
    table[ranks, targets[order]] = order
    padded = entries if counts.min() == counts.max() else graph.join([entries, lift(0)])
    return graph.total(graph.take(padded, table.reshape(-1, *shape)))


def ties(output: Node) -> list[Node]:
    """Conditions that hold where the graph is exactly on a kink, and the rules may mislead."""
    found = []
    fixed: set[Node] = set()
    for node in ancestry([output]):
        if node.op is not graph.VARIABLE and fixed.issuperset(node.args):
            fixed.add(node)
            continue
        if node.op in graph.COMPARISONS or node.op in (np.maximum, np.minimum):
            found.append(apply(np.equal, *node.args))
        elif node.op in (np.absolute, np.sign, np.sqrt, np.cbrt, np.hypot) or (
            node.op is np.power and not (node.args[1].number or 0.5).is_integer()
        ):
            found.append(apply(np.equal, node if node.op is np.hypot else node.args[0], 0))
    return found
