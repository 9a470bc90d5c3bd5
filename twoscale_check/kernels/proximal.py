"""The proximal sampler: Gaussian noise, then a draw from the target given the noisy point."""

from collections.abc import Callable
from typing import Any

import autograd.numpy as anp
import numpy as np

from ..arguments import MAX_DENSITY_DIM, Array, checked_dim, checked_positive
from ..functions.base import Derivative, Function
from ..functions.user import as_function
from ..measures.measure import Measure
from .gaussian import proximal_forward
from .kernel import Kernel


class _Tethered(Function):
    """V(x) + |x - y|² / (2 step). Its gradient in y is exact however V is written."""

    def __init__(self, target: Function, step: float) -> None:
        self._target, self._step, self.dims = target, step, target.dims * 2

    @property
    def batched(self) -> bool:
        return self._target.batched

    def __call__(self, *point: Any) -> Any:
        x, y = point
        return anp.sum((x - y) ** 2) / (2 * self._step) + self._target(x)

    def values(self, *points: Array) -> Array:
        x, y = points
        with np.errstate(all="ignore"):
            return np.asarray(self._target.values(x) + ((x - y) ** 2).sum(1) / (2 * self._step))

    def gradient(self, *points: Array, argnum: int = 0) -> Derivative:
        x, y = points
        with np.errstate(all="ignore"):
            if argnum:
                return Derivative((y - x) / self._step)
            slope, error = self._target.gradient(x)
            return Derivative(slope + (x - y) / self._step, error)

    def fault(self, *point: Array) -> str | None:
        return self._target.fault(point[0])


def proximal_backward(
    V: Callable[..., Any],
    step: float,
    dim: int | None = None,
    y_range: Any = None,
    support: Any = None,
) -> Kernel:
    """The restricted Gaussian oracle, with density ∝ exp(-V(x) - |x - y|² / (2 step))."""
    step = checked_positive(step, "step")
    size = checked_dim(1 if dim is None else dim, limit=MAX_DENSITY_DIM)
    target = as_function(V, size, dim_given=dim is not None)
    return Kernel(_Tethered(target, step), size, support=support, y_range=y_range)


def proximal_sampler(
    V: Callable[..., Any],
    step: float,
    dim: int | None = None,
    y_range: Any = None,
    support: Any = None,
) -> Kernel:
    """The forward half, then the backward half. It leaves exp(-V) unchanged."""
    from .laws import compose

    backward = proximal_backward(V, step, dim, support=support)
    target = Measure(V, dim, support)
    return compose(proximal_forward(step, backward.dim, y_range), backward, gibbs_law=target)
