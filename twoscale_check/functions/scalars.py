"""A graph unrolled into operations on single numbers, to be printed or enclosed."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from ..arguments import Array
from . import graph
from .graph import Graph, Node, Unrecordable


def unrolled(
    whole: Graph, limit: int, as_written: bool = False, arguments: Sequence[Sequence[Node]] = ()
) -> tuple[list[Array], Array]:
    """Arrays of scalar nodes for the inputs and the output. Equal subexpressions share a node.

    The entries of the inputs are new variables, unless `arguments` gives them.
    """
    shared: dict[Any, Node] = {}

    def number(value: float) -> Node:
        return shared.setdefault(float(value).hex(), graph.lift(float(value)))

    def scalar(op: Any, *args: Node) -> Node:
        if op in (np.multiply, graph.masked_product, np.add):
            for arg, other in (args, args[::-1]):
                if arg.number == (0 if op is np.add else 1):
                    return other
        if op in (np.divide, np.power, np.subtract) and args[1].number == (op is not np.subtract):
            return args[0]
        if op is np.log and args[0].number == 1:
            return number(0)
        if len(shared) > limit:
            raise Unrecordable(f"it has more than {limit} steps")
        return shared.setdefault((op, *args), Node(op, args, ()))

    def weighted(weights: Array, nodes: Array) -> Node:
        terms = [
            scalar(np.multiply, number(w), n) for w, n in zip(weights, nodes, strict=True) if w
        ]
        return reduce(lambda a, b: scalar(np.add, a, b), terms, number(0))

    arrays = {x: _each(x.shape, lambda _: graph.variable(())) for x in whole.inputs}
    arrays |= {
        x: _each(x.shape, lambda key, a=a: a[key[0]])
        for x, a in zip(whole.inputs, arguments, strict=False)
    }
    for node in graph.ancestry([whole.output], as_written):
        if node.size > limit:
            raise Unrecordable(f"it has more than {limit} steps")
        if node not in arrays:
            args = [arrays[arg] for arg in graph.operands(node, as_written)]
            arrays[node] = _entries(node, args, number, scalar, weighted)
    return [arrays[x] for x in whole.inputs], arrays[whole.output]


def _entries(node: Node, args: list[Array], number: Any, scalar: Any, weighted: Any) -> Array:
    if node.op is graph.CONSTANT:
        return _each(node.shape, lambda key: number(node.data[key]))
    if node.op is graph.same:
        return args[0]
    if node.op is graph.pick:
        return np.reshape(args[0].ravel()[node.data.ravel()], node.shape)
    if node.op is graph.chained:
        return np.concatenate([arg.ravel() for arg in args])
    if node.op is graph.summed:
        return _each(node.shape, lambda key: weighted(np.ones(len(args[0])), args[0][:, *key]))
    if node.op is graph.multiplied:
        return _each(node.shape, lambda key: weighted(node.data[key[0]], args[0][:, *key[1:]]))
    spread = [np.broadcast_to(arg, node.shape) for arg in args]
    return _each(node.shape, lambda key: scalar(node.op, *[arg[key] for arg in spread]))


def _each(shape: tuple[int, ...], entry: Any) -> Array:
    array = np.empty(shape, object)
    for key in np.ndindex(shape):
        array[key] = entry(key)
    return array
