"""What the form of a function's graph proves about it."""

import numpy as np

from .base import Function
from .graph import LINEAR, Graph, Node, ancestry, masked_product
from .replayed import graph_of

_NOT_AFFINE = 2


def is_affine(function: Function, argnum: int = 0) -> bool:
    """True only if `function` is affine in that argument, whatever the others are."""
    if not isinstance(graph := graph_of(function), Graph):
        return False
    degrees = {graph.inputs[argnum]: 1}
    for node in ancestry([graph.output]):
        degrees.setdefault(node, _degree(node, [degrees[arg] for arg in node.args]))
    return degrees[graph.output] < _NOT_AFFINE


def _degree(node: Node, degrees: list[int]) -> int:
    if not any(degrees):
        return 0
    if node.op in LINEAR or node.op in (np.add, np.subtract, np.negative):
        return max(degrees)
    if node.op in (np.multiply, masked_product):
        return sum(degrees)
    if node.op is np.divide and not degrees[1]:
        return degrees[0]
    if node.op is np.where and not degrees[0]:
        return max(degrees)
    return degrees[0] if node.op is np.power and node.args[1].number == 1 else _NOT_AFFINE
