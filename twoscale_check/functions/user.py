"""A user's function of one point, as a `Function`."""

from typing import Any

import numpy as np

from ..arguments import Array
from .base import Derivative, Function
from .differences import aligned, difference_gradient


class UserFunction(Function):
    def __init__(self, code: Any, dims: tuple[int, ...], shape: Any) -> None:
        self.code, self.dims, self._shape = code, dims, shape

    @property
    def shape(self) -> tuple[int, ...]:  # type: ignore[override]
        if self._shape is None:
            self._shape = np.shape(self.code(*(np.full(dim, 0.37) for dim in self.dims)))
        return self._shape

    def __call__(self, *point: Any) -> Any:
        value = self.code(*point)
        return value if np.shape(value) == self.shape else value.reshape(self.shape)

    def values(self, *points: Array) -> Array:
        with np.errstate(all="ignore"):
            rows = [self.code(*map(np.array, row)) for row in zip(*aligned(points), strict=True)]
        return np.array(rows, dtype=float).reshape(len(rows), *self.shape)

    def gradient(self, *points: Array, argnum: int = 0) -> Derivative:
        return difference_gradient(self.values, points, argnum)


def as_function(
    code: Any,
    *dims: int,
    shape: tuple[int, ...] | None = (),
    role: str = "potential",
    dim_given: bool = True,
) -> Function:
    if isinstance(code, Function):
        return code
    return UserFunction(code, dims, shape)
