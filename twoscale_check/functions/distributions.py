"""The methods of SciPy's continuous distributions in terms of a graph's operations."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from ..arguments import Array
from . import graph
from .calculus import PI
from .graph import Node, apply, lift
from .logarithms import log

_POINTWISE_METHODS = ("pdf", "logpdf", "cdf", "logcdf", "sf", "logsf", "ppf")


def rule_for_method(owner: Any, method: str) -> Callable[..., Node] | None:
    """For a method of a family, such as `stats.t`, or of one frozen at its parameters."""
    frozen = type(owner).__name__ == "rv_continuous_frozen"
    family, args, kwargs = (owner.dist, owner.args, owner.kwds) if frozen else (owner, (), {})
    if (
        method not in _POINTWISE_METHODS
        or not hasattr(family, "logpdf")
        or not hasattr(family, "shapes")
    ):
        return None
    names = [*(family.shapes or "").replace(",", " ").split(), "loc", "scale"]

    def rule(x: Any, *more: Any, **named: Any) -> Node:
        given = (
            {"loc": 0, "scale": 1} | dict(zip(names, (*args, *more), strict=False)) | kwargs | named
        )
        return _recorded(family, method, lift(x), *(lift(given[name]) for name in names))

    return rule


def _recorded(family: Any, method: str, x: Node, *parameters: Node) -> Node:
    *shapes, loc, scale = parameters
    name, z = type(family).__name__.removesuffix("_gen"), (x - loc) / scale
    if name in _LOG_DENSITIES and method in ("pdf", "logpdf"):
        log_density = _LOG_DENSITIES[name](z, *shapes) - log(scale)
        return log_density if method == "logpdf" else apply(np.exp, log_density)
    if name == "norm" and method == "ppf":
        return loc + scale * apply(special.ndtri, x)
    if name == "norm":
        op = special.log_ndtr if method.startswith("log") else special.ndtr
        return apply(op, z if method.endswith("cdf") else -z)

    def on_batches(*batches: Array) -> Array:  # SciPy's own code, which is elementwise.
        return np.asarray(getattr(family, method)(*(batch.astype(float) for batch in batches)))

    on_batches.__name__ = f"{name}_{method}"
    return apply(on_batches, x, *parameters)


def normal_log_density(z: Node) -> Node:
    return -(z**2 + log(2 * PI)) / 2


_log_gamma = partial(apply, special.gammaln)
_times = partial(apply, graph.masked_product)


def _student(z: Node, df: Node) -> Node:
    constant = _log_gamma((df + 1) / 2) - _log_gamma(df / 2) - log(df * PI) / 2
    return constant - (df + 1) / 2 * apply(np.log1p, z**2 / df)


def _beta(z: Node, a: Node, b: Node) -> Node:
    constant = _log_gamma(a + b) - _log_gamma(a) - _log_gamma(b)
    return _within(z * (1 - z), constant + _times(a - 1, log(z)) + _times(b - 1, log(1 - z)))


def _truncated_normal(z: Node, a: Node, b: Node) -> Node:
    """An interval in the right tail is mirrored, since the left tail keeps its digits."""
    low, high = (apply(special.log_ndtr, apply(np.minimum, *ends)) for ends in ((a, -b), (b, -a)))
    log_mass = high + log(-apply(np.expm1, low - high))
    return _within(apply(np.minimum, z - a, b - z), normal_log_density(z) - log_mass)


def _within(margin: Node, log_density: Any) -> Node:
    return apply(np.where, apply(np.less, margin, 0), -math.inf, log_density)


_LOG_DENSITIES: dict[str, Callable[..., Node]] = {
    "norm": normal_log_density,
    "t": _student,
    "cauchy": lambda z: _student(z, lift(1)),
    "laplace": lambda z: -apply(np.absolute, z) - log(2),
    "logistic": lambda z: -z - 2 * apply(np.logaddexp, 0, -z),
    "gumbel_r": lambda z: -z - apply(np.exp, -z),
    "expon": lambda z: _within(z, -z),
    "gamma": lambda z, a: _within(z, _times(a - 1, log(z)) - z - _log_gamma(a)),
    "uniform": lambda z: _within(z * (1 - z), 0),
    "beta": _beta,
    "halfnorm": lambda z: _within(z, normal_log_density(z) + log(2)),
    "truncnorm": _truncated_normal,
}
