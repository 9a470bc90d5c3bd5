"""What the numerics need from a function, whoever wrote it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arguments import Array


class Derivative(NamedTuple):
    """`error` bounds each entry of `value`, beyond rounding."""

    value: Array
    error: Array | float = 0.0

    def contracted(self, weights: Array, axes: tuple[int, ...]) -> "Derivative":
        with np.errstate(all="ignore"):
            error = np.broadcast_to(self.error, self.value.shape)
            return Derivative((weights * self.value).sum(axes), (abs(weights) * error).sum(axes))


class Function(ABC):
    """A function of one or more points that can be evaluated on batches.

    A batch has shape (n, dim). With several arguments, a batch of one point is repeated.
    """

    dims: tuple[int, ...]
    shape: tuple[int, ...] = ()
    breaks: tuple[float, ...] = ()
    """In one dimension, where it is known to have kinks, jumps or narrow features."""
    continuous: bool = False
    """True if it is so by construction, so that no jump need be looked for."""

    @property
    def batched(self) -> bool:
        """False if a batch is worked through point by point, which is far slower."""
        return True

    @abstractmethod
    def __call__(self, *point: Any) -> Any:
        """The value at one point, by the code as it was written."""

    @abstractmethod
    def values(self, *points: Array) -> Array:
        """Shape (n, *shape), with NaN where the arithmetic fails. NumPy stays silent."""

    @abstractmethod
    def gradient(self, *points: Array, argnum: int = 0) -> Derivative:
        """Shape (n, *shape, dims[argnum])."""

    def along(self, points: Sequence[Array], direction: Array, argnum: int = 0) -> Derivative:
        """The derivative along `direction` (n, dim), with shape (n, *shape)."""
        jacobian = self.gradient(*points, argnum=argnum)
        weights = direction.reshape(len(direction), *[1] * len(self.shape), direction.shape[1])
        return jacobian.contracted(weights, (-1,))

    def pullback(self, points: Sequence[Array], cotangent: Array, argnum: int = 0) -> Derivative:
        """The gradient of the inner product with `cotangent` (n, *shape), with shape (n, dim)."""
        jacobian = self.gradient(*points, argnum=argnum)
        return jacobian.contracted(cotangent[..., None], tuple(range(1, cotangent.ndim)))

    def breaks_given(self, second: Array) -> tuple[float, ...]:
        """The breaks in the first of two arguments, when the second is at this point."""
        return self.breaks

    def rounding(self, *points: Array) -> Array | float:
        """An estimate of the rounding error in `values`, where cancellation can be seen."""
        return 0.0

    def fault(self, *point: Array) -> str | None:
        """Why a non-finite value at this point is an accident, such as overflow; None if meant."""
        return None
