"""What the numerics need from a function, whoever wrote it."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from ..arguments import Array


class Derivative(NamedTuple):
    """`error` bounds each entry of `value`, beyond rounding."""

    value: Array
    error: Array | float = 0.0


class Function(ABC):
    """A function of one or more points that can be evaluated on batches.

    A batch has shape (n, dim). With several arguments, a batch of one point is repeated.
    """

    dims: tuple[int, ...]
    shape: tuple[int, ...] = ()
    breaks: tuple[float, ...] = ()
    """In one dimension, where it is known to have kinks, jumps or narrow features."""

    @abstractmethod
    def __call__(self, *point: Any) -> Any:
        """The value at one point, by the code as it was written."""

    @abstractmethod
    def values(self, *points: Array) -> Array:
        """Shape (n, *shape), with NaN where the arithmetic fails. NumPy stays silent."""

    @abstractmethod
    def gradient(self, *points: Array, argnum: int = 0) -> Derivative:
        """Shape (n, *shape, dims[argnum])."""

    def fault(self, *point: Array) -> str | None:
        """Why a non-finite value at this point is an accident, such as overflow; None if meant."""
        return None
