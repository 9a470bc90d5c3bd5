"""A function as a graph of a few kinds of operation.

Every operation is elementwise or linear. Each acts on batches whose last axis runs over the
points. Nothing is rounded while a graph is built, so it can be evaluated in any arithmetic.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arguments import Array

Operation = Callable[..., Array]

ORDERINGS = frozenset({np.less, np.less_equal, np.greater, np.greater_equal})
COMPARISONS = ORDERINGS | {np.equal, np.not_equal}
LOGICAL = frozenset({np.logical_and, np.logical_or, np.logical_xor, np.logical_not})
BOOLEAN = COMPARISONS | LOGICAL | {np.isnan, np.isinf, np.isfinite, np.signbit}

_serials = itertools.count()


class Unrecordable(TypeError):
    """The code does something that a graph cannot express."""


class Node:
    """`op` applied to `args`. `data` is a constant's value or a linear operation's parameter."""

    __slots__ = ("args", "boolean", "data", "op", "serial", "shape")
    __array_ufunc__ = None

    def __init__(
        self, op: Any, args: tuple["Node", ...], shape: tuple[int, ...], data: Any = None
    ) -> None:
        self.op, self.args, self.shape, self.data = op, args, shape, data
        self.serial = next(_serials)
        self.boolean: bool = op in BOOLEAN or (op is pick and args[0].boolean)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def number(self) -> float | None:
        """The value, if this is a scalar constant."""
        return float(self.data) if self.op is CONSTANT and not self.shape else None

    def __add__(self, other: Any) -> "Node":
        return apply(np.add, self, other)

    def __sub__(self, other: Any) -> "Node":
        return apply(np.subtract, self, other)

    def __rsub__(self, other: Any) -> "Node":
        return apply(np.subtract, other, self)

    def __mul__(self, other: Any) -> "Node":
        return apply(np.multiply, self, other)

    def __truediv__(self, other: Any) -> "Node":
        return apply(np.divide, self, other)

    def __rtruediv__(self, other: Any) -> "Node":
        return apply(np.divide, other, self)

    def __pow__(self, other: Any) -> "Node":
        return apply(np.power, self, other)

    def __neg__(self) -> "Node":
        return apply(np.negative, self)

    def __getitem__(self, key: Any) -> "Node":
        return take(self, self.positions()[key])

    __radd__, __rmul__ = __add__, __mul__

    def positions(self) -> Array:
        return np.arange(self.size).reshape(self.shape)


class Graph(NamedTuple):
    inputs: tuple[Node, ...]
    output: Node


VARIABLE, CONSTANT = "variable", "constant"


def pick(batch: Array, index: Array) -> Array:
    picked: Array = batch.reshape(-1, batch.shape[-1])[index]
    return picked


def chained(*batches: Array) -> Array:
    count = max(batch.shape[-1] for batch in batches)
    rows = [batch.reshape(-1, batch.shape[-1]) for batch in batches]
    return np.concatenate([row if row.shape[1] == count else row.repeat(count, 1) for row in rows])


def summed(batch: Array) -> Array:
    total: Array = np.add.reduce(batch, axis=0)
    return total


def multiplied(batch: Array, matrix: Array) -> Array:
    product: Array = matrix @ batch.reshape(len(batch), -1)
    return product.reshape(len(matrix), *batch.shape[1:])


def same(batch: Array, written: Node | None = None) -> Array:
    """The identity. `written` is the same quantity in the form that the user gave it."""
    return batch


LINEAR = frozenset({pick, chained, summed, multiplied, same})


def as_float(batch: Array) -> Array:
    return batch.astype(float)


_STEPS = {np.sign, np.floor, np.ceil, np.rint, np.trunc, np.floor_divide, np.heaviside}
FLAT = _STEPS | BOOLEAN | {as_float}
"""The operations that are constant between their jumps."""


def masked_product(left: Array, right: Array) -> Array:
    """The product in which zero beats NaN, since a branch not taken has no derivative."""
    product: Array = left * right
    if np.isnan(product).any():
        return np.where((left == 0) | (right == 0), 0.0, product)
    return product


def log_cosh(batch: Array) -> Array:
    size = np.abs(batch)
    near = np.minimum(size, 40.0)
    result: Array = np.log1p(2 * np.square(np.sinh(near / 2))) + (size - near)
    return result


def variable(shape: tuple[int, ...]) -> Node:
    return Node(VARIABLE, (), shape)


def lift(value: Any) -> Node:
    """A node for a number, an array, a recorded value or a nest of these."""
    if type(value) is Node:
        return value
    if isinstance(value, float | int):
        return Node(CONSTANT, (), (), np.float64(value))
    if type(node := getattr(value, "node", None)) is Node:
        return node
    if isinstance(value, list | tuple) and value:
        return stack([lift(entry) for entry in value])
    array = np.asarray(value)
    if array is value and array.dtype == object:
        return lift(array.tolist())
    if array.dtype.kind not in "biuf" or not array.size:
        raise Unrecordable(f"it uses a value of type {type(value).__name__}")
    return Node(CONSTANT, (), array.shape, array.astype(float))


def numeric(value: Any) -> Node:
    node = lift(value)
    return Node(as_float, (node,), node.shape) if node.boolean else node


def truth(value: Any) -> Node:
    node = lift(value)
    return node if node.boolean else apply(np.not_equal, node, 0)


def apply(op: Any, *operands: Any) -> Node:
    """An elementwise operation, with NumPy's broadcasting."""
    if op is np.where:
        args = (truth(operands[0]), *map(numeric, operands[1:]))
    else:
        args = tuple(map(truth if op in LOGICAL else numeric, operands))
    shape = args[0].shape
    for arg in args:
        if arg.shape and arg.shape != shape:
            shape = np.broadcast_shapes(shape, arg.shape) if shape else arg.shape
    return Node(op, args, shape)


def take(node: Node, index: Any) -> Node:
    """The entries of `node` at flat positions `index`."""
    index = np.asarray(index)
    if not index.size:
        raise Unrecordable("it uses an empty array")
    if node.op is CONSTANT:
        return lift(np.ravel(node.data)[index])
    if node.op is pick:
        node, index = node.args[0], np.asarray(node.data.ravel()[index])
    if index.size == 1 and index.shape == node.shape:
        return node
    return Node(pick, (node,), index.shape, index)


def reshape(node: Node, shape: tuple[int, ...]) -> Node:
    return node if node.shape == shape else take(node, np.arange(node.size).reshape(shape))


def broadcast(node: Node, shape: tuple[int, ...]) -> Node:
    return node if node.shape == shape else take(node, np.broadcast_to(node.positions(), shape))


def join(nodes: Sequence[Node]) -> Node:
    """All the entries of `nodes` in one vector."""
    if all(node.op is CONSTANT for node in nodes):
        return lift(np.concatenate([np.ravel(node.data) for node in nodes]))
    return Node(chained, tuple(map(numeric, nodes)), (sum(node.size for node in nodes),))


def stack(nodes: Sequence[Node]) -> Node:
    if any(node.shape != nodes[0].shape for node in nodes):
        raise Unrecordable("it makes a ragged array")
    return reshape(join(nodes), (len(nodes), *nodes[0].shape))


def total(node: Node) -> Node:
    """The sum over the first axis."""
    node = numeric(node)
    if node.shape[0] == 1:
        return reshape(node, node.shape[1:])
    return Node(summed, (node,), node.shape[1:])


def fold(op: Operation, node: Node) -> Node:
    """Reduce the first axis by an associative operation, halving it at each step."""
    if op is np.add:
        return total(node)
    while (count := node.shape[0]) > 1:
        half = count // 2
        paired = apply(op, node[:half], node[half : 2 * half])
        if count % 2:
            paired = reshape(join([paired, node[-1]]), (half + 1, *node.shape[1:]))
        node = paired
    return node[0]


def transform(matrix: Array, node: Node) -> Node:
    """A constant matrix acting on the first axis."""
    if matrix.shape[1] != node.shape[0]:
        raise Unrecordable("the shapes in a matrix product do not match")
    return Node(multiplied, (numeric(node),), (len(matrix), *node.shape[1:]), matrix)


def marked(node: Node, written: Node | None = None) -> Node:
    """A new node with the same value."""
    return Node(same, (node,), node.shape, written)


def inlined(whole: Graph, arguments: Sequence[Node]) -> Node:
    """The output of a graph, rebuilt on other inputs."""
    pairs = zip(whole.inputs, arguments, strict=True)
    copies = {source: reshape(numeric(argument), source.shape) for source, argument in pairs}
    written = ancestry([whole.output], as_written=True)
    for node in sorted({*ancestry([whole.output]), *written}, key=lambda node: node.serial):
        if node.args:
            data = copies.get(node.data) if node.op is same else node.data
            copies[node] = Node(node.op, tuple(copies[arg] for arg in node.args), node.shape, data)
        copies.setdefault(node, node)
    return copies[whole.output]


def operands(node: Node, as_written: bool = False) -> tuple[Node, ...]:
    return (node.data,) if as_written and node.op is same and node.data else node.args


def ancestry(outputs: Iterable[Node], as_written: bool = False) -> list[Node]:
    """The nodes that `outputs` need, each after its operands."""
    pending = list(outputs)
    seen = {node.serial: node for node in pending}
    while pending:
        for arg in operands(pending.pop(), as_written):
            if arg.serial not in seen:
                seen[arg.serial] = arg
                pending.append(arg)
    return [seen[serial] for serial in sorted(seen)]
