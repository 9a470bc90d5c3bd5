"""One kernel after another, such as the two halves of the proximal sampler."""

import numpy as np

from ..arguments import MAX_DIM, Array
from ..functions.base import Derivative
from ..measures.derived import Computed, log_density_with_error
from ..measures.measure import Measure
from .kernel import Kernel, by_current_point


class ComposedKernel(Kernel):
    """A step of `first` to a hidden point u, then a step of `second` from u.

    If the two are the conditionals of one joint law, `gibbs_law` is its marginal in x, which is
    the only law that the kernel leaves unchanged.
    """

    def __init__(self, first: Kernel, second: Kernel, gibbs_law: Measure | None = None) -> None:
        self.first, self.second, self.gibbs_law = first, second, gibbs_law
        self._set_spaces(second.dim, first.y_dim, second.support, first.y_range, limit=MAX_DIM)
        self.potential = _Potential(self)

    def _law(self, y: Array) -> Measure:
        return self.second.mixture(self.first.at(y))

    def log_density(self, x: Array, y: Array) -> Array:
        return -self.potential.values(x, y)

    def score(self, x: Array, y: Array) -> Derivative:
        """The mean, given x, of the first kernel's score at the hidden point."""
        from .laws import Mixture  # Laws are made from kernels, this one among them.

        value, error = np.empty((2, max(len(x), len(y)), self.y_dim))
        for point, rows, xs in by_current_point(x, y):
            law = self.at(point)
            if not isinstance(law, Mixture):
                law = Mixture(self.second, self.first.at(point))
            value[rows], error[rows] = law.integrals.posterior_mean(
                xs,
                lambda u, point=point: self.first.score(u, point[None]),  # type: ignore[misc]
            )
        return Derivative(value, error)


class _Potential(Computed):
    """Minus the normalised log density."""

    def __init__(self, kernel: ComposedKernel) -> None:
        self._kernel, self.dims = kernel, (kernel.dim, kernel.y_dim)

    @property
    def batched(self) -> bool:
        return False

    def _evaluated(self, x: Array, y: Array) -> Array:
        table = np.empty((2, max(len(x), len(y))))
        for point, rows, xs in by_current_point(x, y):
            table[:, rows] = log_density_with_error(self._kernel.at(point), xs)
        return table

    def values(self, *points: Array) -> Array:
        return np.asarray(-self._evaluated(*points)[0])

    def error(self, *points: Array) -> Array:
        return np.asarray(self._evaluated(*points)[1])

    def gradient(self, *points: Array, argnum: int = 0) -> Derivative:
        if argnum:
            value, error = self._kernel.score(*points)
            return Derivative(-value, error)
        value, error = np.empty((2, max(map(len, points)), self._kernel.dim))
        for point, rows, xs in by_current_point(*points):
            value[rows], error[rows] = self._kernel.at(point).potential.gradient(xs)
        return Derivative(value, error)

    def fault(self, *point: Array) -> str | None:
        return self._kernel.at(point[1]).potential.fault(point[0])
