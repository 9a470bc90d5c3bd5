"""The gradient as a function in its own right."""

from functools import cached_property
from typing import Any

import autograd
import numpy as np
from autograd.tracer import isbox

from ..arguments import Array
from .base import Derivative, Function
from .calculus import pull_back
from .graph import Graph, Unrecordable, lift, marked
from .recorder import Symbol
from .replayed import Replayed, graph_of


def gradient_function(function: Function) -> Function:
    """The gradient of a scalar function of one point, which can be differentiated in turn."""
    return _Gradient(function)


class _Gradient(Replayed):
    def __init__(self, function: Function) -> None:
        super().__init__()
        self._function = function
        self.dims = self.shape = function.dims

    @cached_property
    def breaks(self) -> tuple[float, ...]:  # type: ignore[override]
        return self._function.breaks

    @cached_property
    def graph(self) -> Graph | Unrecordable:
        if not isinstance(graph := graph_of(self._function), Graph):
            return graph
        try:
            return Graph(graph.inputs, pull_back(graph.output, graph.inputs[0], lift(1)))
        except Unrecordable as refusal:
            return refusal

    @property
    def batched(self) -> bool:
        return self._function.batched

    def __call__(self, *point: Any) -> Any:
        (x,) = point
        if isinstance(x, Symbol):
            source = marked(x.node)
            output = lift(self._function(x.path.symbol(source)))
            return x.path.symbol(pull_back(output, source, lift(1)))
        if isbox(x):
            return autograd.grad(self._function)(x)
        return self.values(np.asarray(x, dtype=float).reshape(1, -1))[0]

    def values(self, *points: Array) -> Array:
        return self._samples(*points).value

    def _samples(self, *points: Array) -> Derivative:
        return self._function.gradient(*points)

    def fault(self, *point: Array) -> str | None:
        return self._function.fault(*point)
