"""Record one-point code as a graph, by running it on symbols.

A symbol has a shape but no value, so nothing about one point can be frozen into the graph. Where
the code branches on a symbol, it is run again for the other branch.
"""

import itertools
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NoReturn

import numpy as np
from autograd import tracer
from autograd.numpy.numpy_boxes import ArrayBox

from ..evaluation import OutOfTime, check_time
from . import graph
from .graph import Graph, Node, Unrecordable
from .lowering import assigned, converted, reduced, rule_for

_MAX_PATHS = 256
_MAX_DECISIONS = 48
_MAX_NODES = 40_000
_FINISHED = -2
"""A trace level that autograd ignores."""


def record(code: Callable[..., Any], dims: Sequence[int]) -> Graph | Unrecordable:
    """The graph of `code`, or the reason why there is none."""
    inputs = tuple(graph.variable((dim,)) for dim in dims)
    paths = itertools.count(1)

    def explore(forced: list[bool]) -> Node:
        if next(paths) > _MAX_PATHS:
            raise Unrecordable("it has too many branches")
        check_time()
        path = Path(forced, inputs[0].serial + _MAX_NODES)
        output = path.run(code, inputs)
        for depth in reversed(range(len(forced), len(path.conditions))):
            other = explore([*forced, *[True] * (depth - len(forced)), False])
            output = graph.apply(
                np.where, path.conditions[depth], output, graph.reshape(other, output.shape)
            )
        return output

    try:
        with _intercepting(), np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            output = explore([])
        if any(n.op is graph.VARIABLE and n not in inputs for n in graph.ancestry([output])):
            raise Unrecordable("it uses a value left over from another call")
        return Graph(inputs, output)
    except OutOfTime:
        raise
    except Unrecordable as refusal:
        return refusal
    except Exception as error:  # A fault of the code itself shows again when it is called directly.
        return Unrecordable(f"recording it raised {type(error).__name__}")


class Path:
    """One run of the code. Branches go as `forced`, and then to True."""

    def __init__(self, forced: list[bool], last_serial: int) -> None:
        self.forced, self.last_serial = forced, last_serial
        self.conditions: list[Node] = []
        self.level = _FINISHED
        self.refusal: Unrecordable | None = None

    def run(self, code: Callable[..., Any], inputs: Sequence[Node]) -> Node:
        try:
            with tracer.trace_stack.new_trace() as self.level:
                result = code(*(Symbol(node, self) for node in inputs))
        finally:
            self.level = _FINISHED
            if self.refusal:  # Even if the code caught it and carried on.
                raise self.refusal
        return graph.numeric(result)

    def refuse(self, reason: str) -> NoReturn:
        self.refusal = Unrecordable(reason)
        raise self.refusal

    def decide(self, condition: Node) -> bool:
        depth = len(self.conditions)
        if depth == _MAX_DECISIONS:
            self.refuse("it has too many branches, or a loop whose length depends on the point")
        self.conditions.append(graph.reshape(graph.truth(condition), ()))
        return depth >= len(self.forced) or self.forced[depth]

    def call(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Record a library call. One without a rule is followed through its own Python code."""
        if self.level == _FINISHED:  # The code kept a symbol, say in a cache. Let it match nothing.
            blank = [np.full(a.shape, np.nan) if type(a) is Symbol else a for a in args]
            return function(*blank, **kwargs)
        rule = rule_for(function) or getattr(function, "_implementation", function)
        try:
            result = rule(*args, **kwargs)
        except (TypeError, RecursionError) as error:
            known = isinstance(error, Unrecordable)
            self.refuse(str(error) if known else f"it calls {getattr(function, '__name__', rule)}")
        return self.symbol(result) if type(result) is Node else result

    def symbol(self, node: Node) -> "Symbol":
        if node.serial > self.last_serial:
            self.refuse("it has too many steps")
        return Symbol(node, self)


class _Call:
    """What autograd takes for a node. It is how we hear of calls to autograd's primitives."""

    __slots__ = ("result",)

    def __init__(
        self, _: Any, primitive: Any, args: Any, kwargs: Any, places: Any, parents: Any
    ) -> None:
        args = list(args)
        for place, parent in zip(places, parents, strict=True):
            args[place] = parent.result
        self.result: Any = parents[0].result.path.call(primitive.fun, args, kwargs)


@contextmanager
def _intercepting() -> Iterator[None]:
    """autograd chooses a box by the type of the value, so it would not hand symbols back."""
    new_box = tracer.new_box
    tracer.new_box = lambda value, level, node: (
        node.result if type(node) is _Call else new_box(value, level, node)
    )
    try:
        yield
    finally:
        tracer.new_box = new_box


def _operator(ufunc: np.ufunc, reflected: bool = False) -> Callable[..., Any]:
    def operate(*operands: Any) -> Any:
        return operands[0].__array_ufunc__(ufunc, "__call__", *operands[:: -1 if reflected else 1])

    return operate


def _in_place(ufunc: np.ufunc) -> Callable[..., Any]:
    def update(self: "Symbol", other: Any) -> Any:
        result = self.__array_ufunc__(ufunc, "__call__", self, other)
        if not self.shape or type(result) is not Symbol:
            return result
        self.node = result.node
        return self

    return update


class Symbol(ArrayBox):  # type: ignore[misc]
    """Stands for an array that depends on the point, to NumPy and to autograd alike."""

    __slots__ = ("node", "path")

    def __init__(self, node: Node, path: Path) -> None:
        self.node, self.path = node, path

    shape = property(lambda self: self.node.shape)
    _trace = property(lambda self: self.path.level)
    # autograd runs each primitive on this first, and may add it in place to its own arrays.
    _value = property(lambda self: np.zeros(self.shape, bool if self.node.boolean else float)[()])

    @property
    def _node(self) -> _Call:
        call = _Call.__new__(_Call)
        call.result = self
        return call

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if ArrayBox in map(type, inputs):  # An inner `grad` has to see the call first.
            return super().__array_ufunc__(ufunc, method, *inputs, **kwargs)
        if method == "reduce":
            return self.path.call(partial(reduced, ufunc), inputs, {"axis": 0} | kwargs)
        if method != "__call__" or kwargs.pop("out", inputs)[0] is not inputs[0]:
            self.path.refuse(f"it calls {ufunc.__name__} with an output array or as a method")
        return self.path.call(ufunc, inputs, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return self.path.call(function, args, kwargs)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        """An array of scalar symbols, which most of NumPy can work with."""
        if dtype not in (None, object):
            self.path.refuse("it converts the point to a plain NumPy array")
        entries = np.empty(self.shape, object)
        for key in np.ndindex(self.shape):
            entries[key] = self[key]
        return entries

    def __bool__(self) -> bool:
        return self.path.decide(self.node)

    def __float__(self) -> float:
        self.path.refuse("it converts to a Python number, as `math` and item assignment do")

    __int__ = __index__ = __float__

    def __len__(self) -> int:
        return len(self._value)

    def __iter__(self) -> Iterator["Symbol"]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key: Any) -> "Symbol":
        return self.path.symbol(self.node[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        self.node = assigned(self.node, key, value)

    def __getattr__(self, name: str) -> Any:
        """NumPy applies a ufunc to an array of objects by calling the method of that name."""
        if isinstance(vars(np).get(name), np.ufunc) or name in ("dot", "copy"):
            return partial(getattr(np, name), self)
        raise AttributeError(name)

    def reshape(self, *shape: Any) -> "Symbol":
        if shape == (-1,) and len(self.shape) == 1:
            return Symbol(self.node, self.path)
        return self.path.symbol(graph.take(self.node, self.node.positions().reshape(*shape)))

    def astype(self, dtype: Any) -> Any:
        return self.path.call(converted, (self, dtype), {})

    def item(self) -> "Symbol":
        return self.reshape(())

    def tolist(self) -> Any:
        return self.__array__().tolist()

    __add__, __radd__ = _operator(np.add), _operator(np.add, True)
    __sub__, __rsub__ = _operator(np.subtract), _operator(np.subtract, True)
    __mul__, __rmul__ = _operator(np.multiply), _operator(np.multiply, True)
    __truediv__, __rtruediv__ = _operator(np.divide), _operator(np.divide, True)
    __pow__, __floordiv__ = _operator(np.power), _operator(np.floor_divide)
    __and__ = __rand__ = _operator(np.logical_and)
    __or__ = __ror__ = _operator(np.logical_or)
    __neg__, __pos__ = _operator(np.negative), _operator(np.positive)
    __invert__ = _operator(np.logical_not)
    __iadd__, __isub__ = _in_place(np.add), _in_place(np.subtract)
    __imul__, __itruediv__ = _in_place(np.multiply), _in_place(np.divide)


tracer.Box.types.add(Symbol)
ArrayBox.register(Symbol)
