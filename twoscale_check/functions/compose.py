"""Functions made from other functions, or from our own batched code."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..arguments import Array
from .base import Derivative, Function
from .differences import difference_gradient


class Vectorised(Function):
    """Code that already takes batches.

    `gradient(*points)` is the gradient in the first argument, as an array or a `Derivative`;
    differences supply any other. `call` is the one-point form, where it can be traced.
    """

    def __init__(
        self,
        values: Callable[..., Array],
        dims: Sequence[int],
        gradient: Callable[..., Array | Derivative] | None = None,
        call: Callable[..., Any] | None = None,
        shape: tuple[int, ...] = (),
    ) -> None:
        self._values, self._gradient, self._call = values, gradient, call
        self.dims, self.shape = tuple(dims), shape

    def __call__(self, *point: Any) -> Any:
        if self._call is not None:
            return self._call(*point)
        return self.values(*(np.asarray(part, dtype=float).reshape(1, -1) for part in point))[0]

    def values(self, *points: Array) -> Array:
        with np.errstate(all="ignore"):
            return self._values(*points)

    def gradient(self, *points: Array, argnum: int = 0) -> Derivative:
        if self._gradient is None or argnum:
            return difference_gradient(self.values, points, argnum)
        with np.errstate(all="ignore"):
            gradient = self._gradient(*points)
        return gradient if isinstance(gradient, Derivative) else Derivative(gradient)


class _Bound(Function):
    def __init__(self, whole: Function, argnum: int, point: Array) -> None:
        self._whole, self._argnum, self._point = whole, argnum, point
        self.dims = whole.dims[:argnum] + whole.dims[argnum + 1 :]
        self.shape = whole.shape

    @cached_property
    def breaks(self) -> tuple[float, ...]:  # type: ignore[override]
        return self._whole.breaks_given(self._point) if self._argnum else ()

    @property
    def batched(self) -> bool:
        return self._whole.batched

    def _with(self, others: Sequence[Any], fixed: Array) -> tuple[Any, ...]:
        return (*others[: self._argnum], fixed, *others[self._argnum :])

    def __call__(self, *point: Any) -> Any:
        return self._whole(*self._with(point, self._point.copy()))

    def values(self, *points: Array) -> Array:
        return self._whole.values(*self._with(points, self._point[None]))

    def gradient(self, *points: Array, argnum: int = 0) -> Derivative:
        argnum += argnum >= self._argnum
        return self._whole.gradient(*self._with(points, self._point[None]), argnum=argnum)

    def along(self, points: Sequence[Array], direction: Array, argnum: int = 0) -> Derivative:
        argnum += argnum >= self._argnum
        return self._whole.along(self._with(points, self._point[None]), direction, argnum)

    def pullback(self, points: Sequence[Array], cotangent: Array, argnum: int = 0) -> Derivative:
        argnum += argnum >= self._argnum
        return self._whole.pullback(self._with(points, self._point[None]), cotangent, argnum)

    def rounding(self, *points: Array) -> Array | float:
        return self._whole.rounding(*self._with(points, self._point[None]))

    def fault(self, *point: Array) -> str | None:
        return self._whole.fault(*self._with(point, self._point))


class _Negated(Function):
    def __init__(self, inner: Function) -> None:
        self._inner = inner
        self.dims, self.shape = inner.dims, inner.shape

    @cached_property
    def breaks(self) -> tuple[float, ...]:  # type: ignore[override]
        return self._inner.breaks

    @property
    def batched(self) -> bool:
        return self._inner.batched

    def __call__(self, *point: Any) -> Any:
        return -self._inner(*point)

    def values(self, *points: Array) -> Array:
        return -self._inner.values(*points)

    def gradient(self, *points: Array, argnum: int = 0) -> Derivative:
        value, error = self._inner.gradient(*points, argnum=argnum)
        return Derivative(-value, error)

    def rounding(self, *points: Array) -> Array | float:
        return self._inner.rounding(*points)

    def fault(self, *point: Array) -> str | None:
        return self._inner.fault(*point)


def bind(function: Function, argnum: int, point: Array) -> Function:
    """`function` with one argument held at `point`."""
    return _Bound(function, argnum, np.array(point, dtype=float).reshape(function.dims[argnum]))


def negated(function: Function) -> Function:
    return _Negated(function)
