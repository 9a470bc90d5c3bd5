"""Logarithms of sums and products of exponentials, rewritten so that they cannot overflow."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from . import graph
from .graph import Node, apply

_MAX_DEPTH = 200
_OF_EXPONENTIALS: dict[Any, Callable[[Node], Node]] = {
    np.exp: lambda a: a,
    np.cosh: lambda a: apply(graph.log_cosh, a),
    special.expit: lambda a: -apply(np.logaddexp, 0, -a),
    special.ndtr: lambda a: apply(special.log_ndtr, a),
}
_OF_PAIRS = {np.add: np.logaddexp, np.multiply: np.add, np.divide: np.subtract}


def log(argument: Any) -> Node:
    return logarithm(graph.numeric(argument), apply(np.log, argument))


def logarithm(argument: Node, written: Node) -> Node:
    """The logarithm of `argument` in a stable form, or else as it was `written`."""
    rewriter = _Rewriter()
    stable = rewriter.log(argument, _MAX_DEPTH)
    return graph.marked(stable, written) if stable and rewriter.met_exponential else written


class _Rewriter:
    def __init__(self) -> None:
        self.met_exponential = False
        self._known: dict[Node, Node | None] = {}

    def log(self, node: Node, depth: int) -> Node | None:
        """None unless the form of `node` shows that it is not negative."""
        if node not in self._known:
            self._known[node] = self._rewrite(node, depth - 1) if depth else None
        return self._known[node]

    def _rewrite(self, node: Node, depth: int) -> Node | None:
        op, args = node.op, node.args
        if op in _OF_EXPONENTIALS:
            self.met_exponential = True
            return _OF_EXPONENTIALS[op](*args)
        if op is graph.CONSTANT:
            return apply(np.log, node) if (node.data >= 0).all() else None
        if op is np.subtract:
            complement = _complement(args[1]) if args[0].number == 1 else None
            return complement and self.log(complement, depth)
        if op is np.sqrt or (op is np.power and args[1].number):
            if base := self.log(args[0], depth):
                return base * (0.5 if op is np.sqrt else args[1])
            return apply(np.log, node) if op is np.sqrt or args[1].number == 2 else None
        if op not in _OF_PAIRS and op not in graph.LINEAR:
            return None
        logs = []
        for arg in args:
            if not (log := self.log(arg, depth)):
                return None
            logs.append(log)
        return apply(_OF_PAIRS[op], *logs) if op in _OF_PAIRS else _of_linear(node, logs)


def _of_linear(node: Node, logs: list[Node]) -> Node | None:
    if node.op is graph.summed:
        return graph.fold(np.logaddexp, logs[0])
    if node.op is graph.multiplied:
        if len(node.data) > 1 or (node.data < 0).any():
            return None
        weights = node.data.reshape(-1, *[1] * (len(node.shape) - 1))
        return graph.fold(np.logaddexp, apply(np.log, weights) + logs[0])[None]
    return logs[0] if node.op is graph.same else Node(node.op, tuple(logs), node.shape, node.data)


def _complement(p: Node) -> Node | None:
    """1 - p without cancellation, where p is a logistic function."""
    if p.op is special.expit:
        return apply(special.expit, -p.args[0])
    if p.op is np.divide and p.args[0].number == 1 and p.args[1].op is np.add:
        for one, odds in (p.args[1].args, p.args[1].args[::-1]):
            if one.number == 1:
                return odds / p.args[1]
    return None
