"""The proximal sampler: Gaussian noise, then a draw from the target given the noisy point."""

from collections.abc import Callable
from typing import Any

import autograd.numpy as anp
import numpy as np

from ..arguments import MAX_DENSITY_DIM, Array, checked_dim, checked_positive
from ..functions.base import Derivative, Function
from ..functions.user import as_function
from ..measures.measure import Measure
from .composed import ComposedKernel
from .forms import gaussian_form
from .gaussian import GaussianKernel, proximal_forward
from .hidden import MOST_NODES, LatticeSampler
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


class ProximalSampler(ComposedKernel):
    """`lattice` is the same kernel on a lattice, which is quick, in one and two dimensions."""

    def __init__(self, forward: GaussianKernel, backward: Kernel, target: Measure) -> None:
        super().__init__(forward, backward, gibbs_law=target)
        step = float(np.asarray(forward.cov)[0, 0])
        self.lattice = (
            LatticeSampler(backward, step, self.y_range) if self.dim in MOST_NODES else None
        )

    def _law(self, y: Array) -> Measure:
        if self.lattice and self.dim > 1 and not gaussian_form(self):
            return self.lattice.at(y)
        return super()._law(y)

    def score(self, x: Array, y: Array) -> Derivative:
        if self.lattice and self.dim > 1:
            slope, error = self.lattice.potential.gradient(x, y, argnum=1)
            return Derivative(-slope, error)
        return super().score(x, y)


def proximal_sampler(
    V: Callable[..., Any],
    step: float,
    dim: int | None = None,
    y_range: Any = None,
    support: Any = None,
) -> Kernel:
    """The forward half, then the backward half. It leaves exp(-V) unchanged."""
    backward = proximal_backward(V, step, dim, support=support)
    forward = proximal_forward(step, backward.dim, y_range)
    return ProximalSampler(forward, backward, Measure(V, dim, support))
