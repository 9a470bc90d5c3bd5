"""SciPy's continuous distributions as measures."""

from typing import Any

import numpy as np

from ..arguments import Array
from ..functions.compose import Vectorised
from ..functions.user import as_function
from .gaussian import Gaussian
from .measure import Measure


class _ScipyPotential(Vectorised):
    def __init__(self, distribution: Any, dim: int) -> None:
        self._distribution = distribution
        at_point = as_function(lambda x: -distribution.logpdf(x), dim)  # Certificates record this.
        super().__init__(self._batch, (dim,), call=at_point)

    def _batch(self, points: Array) -> Array:
        x = points if self.dims[0] > 1 else points[:, 0]
        return -np.reshape(self._distribution.logpdf(x), -1)

    def fault(self, *point: Array) -> str:
        """Inside its stated support, SciPy's -inf is an underflow and not an edge."""
        return "SciPy's log density underflows"

    def __repr__(self) -> str:
        family = getattr(self._distribution, "dist", self._distribution)
        return f"<potential of SciPy's {getattr(family, 'name', type(family).__name__)}>"


def from_scipy(distribution: Any) -> Measure:
    """A frozen distribution such as `stats.t(5)`, or one of the newer kind, `stats.Normal()`."""
    name = getattr(distribution, "__name__", type(distribution).__name__)
    if name == "multivariate_normal_frozen":
        return Gaussian(distribution.mean, distribution.cov)
    if name == "multivariate_t_frozen":
        return Measure(_ScipyPotential(distribution, distribution.dim))
    needs_parameters = getattr(distribution, "numargs", 0) or name.startswith("multivariate_")
    if hasattr(distribution, "logpdf") and (needs_parameters or isinstance(distribution, type)):
        family = getattr(distribution, "name", name.removesuffix("_gen"))
        raise TypeError(f"give scipy.stats.{family} its parameters first")
    discrete = any("discrete" in kind.__name__.lower() for kind in type(distribution).__mro__)
    if discrete or not (hasattr(distribution, "logpdf") and hasattr(distribution, "support")):
        raise TypeError(
            "from_scipy needs a continuous SciPy distribution on the line, multivariate_normal or "
            f"multivariate_t, not {name}; for any other density, use Measure.from_log_density"
        )
    support = distribution.support()
    if np.size(support) != 2:
        raise ValueError(
            "the distribution has an array of parameters; make one measure for each, "
            "and join them with ts.product"
        )
    if np.isnan(support).any():
        raise ValueError("the distribution's parameters are invalid: its support is NaN")
    return Measure(_ScipyPotential(distribution, 1), support=np.ravel(support))
