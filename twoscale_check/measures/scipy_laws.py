"""SciPy's continuous distributions as measures."""

from typing import Any

import numpy as np

from ..arguments import Array
from ..functions.compose import Vectorised
from ..functions.user import as_function
from .gaussian import Gaussian
from .measure import Measure


def from_scipy(distribution: Any) -> Measure:
    """A frozen distribution such as `stats.t(5)`, or one of the newer kind, `stats.Normal()`."""
    name = type(distribution).__name__
    if name == "multivariate_normal_frozen":
        return Gaussian(distribution.mean, distribution.cov)
    if getattr(distribution, "numargs", 0):
        raise TypeError(f"give scipy.stats.{distribution.name} its parameters first")
    discrete = any("discrete" in kind.__name__.lower() for kind in type(distribution).__mro__)
    if discrete or not hasattr(distribution, "logpdf"):
        raise TypeError(
            f"from_scipy needs a continuous SciPy distribution with a density, not {name}; "
            "for a function, use Measure or Measure.from_log_density"
        )
    dim, support = getattr(distribution, "dim", 1), None
    if hasattr(distribution, "support"):
        support = distribution.support()
        if np.size(support) != 2:
            raise ValueError(
                "the distribution has an array of parameters; make one measure for each, "
                "and join them with ts.product"
            )
        if np.isnan(support).any():
            raise ValueError("the distribution's parameters are invalid: its support is NaN")
        support = np.ravel(support)
    elif not hasattr(distribution, "dim") or hasattr(distribution, "scale"):
        raise TypeError(f"from_scipy needs a distribution of numbers or vectors, not {name}")

    def potential(points: Array) -> Array:
        with np.errstate(all="ignore"):
            return -np.reshape(distribution.logpdf(points if dim > 1 else points[:, 0]), -1)

    at_point = as_function(lambda x: -distribution.logpdf(x), dim)  # Certificates record this.
    function = Vectorised(potential, (dim,), call=at_point)
    # Inside its stated support, SciPy's -inf is an underflow and not an edge.
    function.fault = lambda *_: "SciPy's log density underflows"  # type: ignore[method-assign]
    return Measure(function, support=support)
