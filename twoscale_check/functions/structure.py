"""What the form of a function's graph proves about it."""

import math

import numpy as np

from .base import Function
from .graph import LINEAR, Graph, Node, ancestry, masked_product
from .replayed import graph_of


def is_affine(function: Function, argnum: int = 0) -> bool:
    """True only if `function` is affine in that argument, whatever the others are."""
    graph = graph_of(function)
    return isinstance(graph, Graph) and degrees(graph, argnum)[graph.output] < 2


def degrees(graph: Graph, argnum: int = 0) -> dict[Node, float]:
    """A bound on the degree of each node as a polynomial in one argument; inf if it is none."""
    found = {graph.inputs[argnum]: 1.0}
    for node in ancestry([graph.output]):
        found.setdefault(node, _degree(node, [found[arg] for arg in node.args]))
    return found


def _degree(node: Node, args: list[float]) -> float:
    if not any(args):
        return 0
    if node.op in LINEAR or node.op in (np.add, np.subtract, np.negative):
        return max(args)
    if node.op in (np.multiply, masked_product):
        return sum(args)
    if (node.op is np.divide and not args[1]) or (node.op is np.where and not args[0]):
        return max(args)
    if node.op is np.power and (exponent := node.args[1].number) in (1, 2):
        return args[0] * exponent
    return math.inf
