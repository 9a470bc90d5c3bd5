"""A Markov kernel given by the potential G(x, y) of the next point x."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any, TypeVar

import numpy as np

from ..arguments import MAX_DENSITY_DIM, Array, checked_box, checked_dim, checked_point
from ..claims import Claimable
from ..evaluation import overridable
from ..functions.base import Derivative, Function
from ..functions.compose import bind
from ..functions.user import as_function
from ..measures.measure import Measure
from ..quadrature.region import Terms

REMEMBERED_LAWS, REMEMBERED_RULES = 1024, 12
"""Several constants visit the same points y. In more than one dimension a law takes megabytes."""
T = TypeVar("T")


def per_point(compute: Callable[[Array], T], size: int | None = None) -> Callable[[Array], T]:
    """`compute`, remembering its results at the last `size` points."""
    cached = lru_cache(size)(lambda key: compute(np.frombuffer(key).copy()))
    return lambda y: cached(y.tobytes())


class Kernel(Claimable):
    """The law of the next point x, with density proportional to exp(-potential(x, y)).

    `support` bounds x. `y_range` bounds the current points y that claims speak of.
    """

    is_kernel = True
    potential: Function

    def __init__(
        self,
        potential: Callable[..., Any],
        dim: int | None = None,
        y_dim: int | None = None,
        support: Any = None,
        y_range: Any = None,
    ) -> None:
        self._set_spaces(dim, y_dim, support, y_range)
        self.potential = as_function(potential, self.dim, self.y_dim, dim_given=dim is not None)

    def _set_spaces(
        self,
        dim: int | None,
        y_dim: int | None = None,
        support: Any = None,
        y_range: Any = None,
        limit: int = MAX_DENSITY_DIM,
    ) -> None:
        self.dim = checked_dim(1 if dim is None else dim, limit=limit)
        self.y_dim = self.dim if y_dim is None else checked_dim(y_dim, "y_dim", limit)
        self.support = checked_box(support, self.dim, "support")
        self.y_range = checked_box(y_range, self.y_dim, "y_range")

    @staticmethod
    def from_step(
        step: Callable[..., Any],
        dim: int | None = None,
        noise_dim: int | None = None,
        y_range: Any = None,
    ) -> "Kernel":
        """The kernel whose next point is `step(y, z)`, with z standard normal."""
        from .step import StepKernel

        return StepKernel(step, dim=dim, noise_dim=noise_dim, y_range=y_range)

    @overridable
    def at(self, y: Any) -> Measure:
        """The law of the next point, given the current point."""
        return self._remembered(checked_point(y, self.y_dim, "y"))

    @cached_property
    def _remembered(self) -> Callable[[Array], Measure]:
        return per_point(self._law, REMEMBERED_LAWS if self.dim == 1 else REMEMBERED_RULES)

    def _law(self, y: Array) -> Measure:
        return Measure(bind(self.potential, 1, y), self.dim, self.support)

    def log_density(self, x: Array, y: Array) -> Array:
        """log p_y(x) on batches, -inf outside the support."""
        result = np.empty(max(len(x), len(y)))
        for point, rows, xs in by_current_point(x, y):
            result[rows] = self.at(point).log_density(xs)
        return result

    def score(self, x: Array, y: Array) -> Derivative:
        """∇_y log p_y(x) = E ∇_y G - ∇_y G on batches."""
        slope, error = self.potential.gradient(x, y, argnum=1)
        value, error = -slope, error + np.zeros_like(slope)
        for point, rows, _ in by_current_point(x, y):
            mean = self._mean_slope(point)
            value[rows] += mean.value
            error[rows] += mean.error
        return Derivative(value, error)

    def _mean_slope(self, y: Array) -> Derivative:
        def slopes(x: Array) -> Terms:
            slope, error = self.potential.gradient(x, y[None], argnum=1)
            return Terms(factor=slope.T, noise=np.transpose(error))

        means = [integral.estimate() for integral in self.at(y).integrate(slopes)]
        return Derivative(np.array([m.value for m in means]), np.array([m.error for m in means]))

    @overridable
    def mixture(self, rho: Measure) -> Measure:
        """The law of x when y is drawn from `rho`."""
        from .laws import mixture

        return mixture(self, rho)

    def joint(self, rho: Measure) -> Measure:
        """The law of (x, y) when y is drawn from `rho`."""
        from .laws import joint

        return joint(self, rho)

    @overridable
    def iterate(self, rho: Measure, steps: int) -> Measure:
        """The law of the chain `steps` steps after starting from `rho`."""
        from .laws import iterate

        return iterate(self, rho, steps)

    @overridable
    def stationary(self) -> Measure:
        """The law that one step leaves unchanged."""
        from .laws import stationary

        return stationary(self)

    def __repr__(self) -> str:
        y_dim = "" if self.y_dim == self.dim else f", y_dim={self.y_dim}"
        return f"<{type(self).__name__} dim={self.dim}{y_dim}>"


def by_current_point(x: Array, y: Array) -> list[tuple[Array, Array, Array]]:
    """Each distinct y, the rows where it occurs and the x in those rows."""
    count = max(len(x), len(y))
    x = np.broadcast_to(x, (count, x.shape[1]))
    points, labels = np.unique(y, axis=0, return_inverse=True)
    labels = np.broadcast_to(labels.ravel(), count)
    groups = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
    return [(point, rows, x[rows]) for point, rows in zip(points, groups, strict=True)]
