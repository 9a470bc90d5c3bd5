"""Real functions of `X` as scalar graphs, and their enclosures."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from flint import acb

from ..arguments import Array
from ..errors import Inconclusive
from ..evaluation import independently
from ..functions import graph
from ..functions.base import Function
from ..functions.calculus import push_forward
from ..functions.graph import Graph, Node, Unrecordable
from ..functions.replayed import graph_of
from ..functions.scalars import unrolled
from ..functions.user import as_function
from . import discs, spans
from .spans import Span
from .tails import Growth, Logged, Tail

X = graph.variable(())

_MAX_STEPS = 20_000
_ENCLOSED = "enclosed"
_JUMPS = (np.where, np.sign, np.floor, np.ceil, graph.as_float)
_apply = graph.apply
_IN_OTHER_TERMS: dict[Any, Callable[..., Node]] = {
    np.floor_divide: lambda a, b: _apply(np.floor, a / b),
    np.remainder: lambda a, b: a - b * _apply(np.floor, a / b),
    np.trunc: lambda a: _apply(np.sign, a) * _apply(np.floor, _apply(np.absolute, a)),
    np.heaviside: lambda a, b: _apply(
        np.where, _apply(np.equal, a, 0), b, (1 + _apply(np.sign, a)) / 2
    ),
}
"""Operations with jumps. Written out, they need no rules, and `may_jump` sees them."""


def known(value: Any) -> Node:
    """A constant of which we have an enclosure."""
    return Node(_ENCLOSED, (), (), Span.of(value))


def checked_graph(function: Function, role: str, *points: Array) -> Graph:
    """A fresh record of the function, which agrees with direct calls at these batches."""
    fresh = as_function(function.__call__, *function.dims, shape=function.shape, role=role)
    if isinstance(graph_of(fresh), Graph):
        with independently():
            fresh.values(*points)
    if isinstance(found := graph_of(fresh), Graph):
        return found
    raise Inconclusive(f"the {role} cannot be followed in ball arithmetic: {found}")


def substituted(whole: Graph, *arguments: Sequence[Node]) -> Array:
    """The entries of a graph's output, at arguments that are given by their entries."""
    try:
        entries = unrolled(whole, _MAX_STEPS, arguments=arguments)[1]
    except Unrecordable as refusal:
        raise Inconclusive(f"the function is too large for ball arithmetic: {refusal}") from None
    written: dict[Node, Node] = {}
    for node in graph.ancestry(entries.ravel()):
        args = tuple(written.get(arg, arg) for arg in node.args)
        if node.op in _IN_OTHER_TERMS:
            written[node] = _IN_OTHER_TERMS[node.op](*args)
        elif args != node.args:
            written[node] = Node(node.op, args, ())
    return np.reshape([written.get(entry, entry) for entry in entries.flat], entries.shape)


def term_of(function: Function, role: str, points: Array) -> Node:
    """A scalar function on the line, checked at these points."""
    term: Node = substituted(checked_graph(function, role, points[:, None]), [X]).item()
    return term


def derivative(term: Node, variable: Node = X) -> Node:
    try:
        return push_forward(term, variable, graph.lift(1))
    except Unrecordable as refusal:
        raise Inconclusive(str(refusal)) from None


def may_jump(term: Node, variable: Node = X) -> bool:
    switches = [node.args[0] for node in graph.ancestry([term]) if node.op in _JUMPS]
    return variable in graph.ancestry(switches)


def exp(term: Node) -> Node:
    return graph.apply(np.exp, term)


class Program:
    """Terms made ready for many evaluations. What does not depend on `X` is enclosed once."""

    def __init__(self, *terms: Node) -> None:
        self._constants: list[Span | None] = [None]
        self._steps: list[tuple[Any, tuple[int, ...], int]] = []
        slots: dict[Any, int] = {X: 0}
        for node in graph.ancestry(terms):
            if node is not X:
                sources = tuple(slots[arg] for arg in node.args)
                key = (node.op, sources) if sources else node
                if key not in slots:
                    slots[key] = self._append(node, sources)
                slots[node] = slots[key]
        self._results = [slots[term] for term in terms]
        self._rules = [discs.rule_for(op) for op, _, _ in self._steps]
        self._discs = [
            acb(c.ball) if c and c.is_finite and not c.partial else None for c in self._constants
        ]

    def __len__(self) -> int:
        return len(self._steps) + 1

    def _append(self, node: Node, sources: tuple[int, ...]) -> int:
        op, args = node.op, [self._constants[slot] for slot in sources]
        if not sources:
            self._constants.append(
                spans.UNDEFINED if node.data != node.data else Span.of(node.data)
            )
        elif op is np.multiply and sources[0] == sources[1] and not args[0]:
            self._constants.append(Span.of(2))  # A square is known not to be negative.
            self._steps.append(
                (np.power, (sources[0], len(self._constants) - 1), len(self._constants))
            )
            self._constants.append(None)
        elif all(args):
            self._constants.append(spans.apply(op, *args))
        else:
            self._steps.append((op, sources, len(self._constants)))
            self._constants.append(None)
        return len(self._constants) - 1

    def on_disc(self, z: acb) -> list[acb | None]:
        """None for a term that is not known to be holomorphic on the ball."""
        values = self._discs.copy()
        values[0] = z
        for (op, sources, target), rule in zip(self._steps, self._rules, strict=True):
            args = [values[slot] for slot in sources]
            for arg in args:
                if arg is None:
                    values[target] = discs.tolerant(op, args)
                    break
            else:
                value = rule(*args)
                values[target] = value if value is not None and value.is_finite() else None
        return [values[slot] for slot in self._results]

    def on_span(self, x: Span) -> list[Span]:
        return self._run(spans.apply, [x, *self._constants[1:]])

    def on_tail(self, tail: Tail, sign: int) -> list[Growth]:
        """At X = sign · t."""
        x = Logged(Growth(Span.of(sign), Fraction(1)))
        constants = (c and Logged(Growth(c)) for c in self._constants[1:])
        return [tail.whole(value) for value in self._run(tail.step, [x, *constants])]

    def _run(self, apply: Callable[..., Any], values: list[Any]) -> list[Any]:
        for op, sources, target in self._steps:
            values[target] = apply(op, *[values[slot] for slot in sources])
        return [values[slot] for slot in self._results]
