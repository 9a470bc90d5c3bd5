"""Products with a Jacobian, and the gradient as a function in its own right."""

import numpy as np

from ..arguments import Array
from .base import Derivative, Function
from .compose import Vectorised
from .differences import difference_along


def jvp(
    function: Function, points: tuple[Array, ...], direction: Array, argnum: int = 0
) -> Derivative:
    """The derivative along `direction` (n, dim), with shape (n, *shape)."""
    return difference_along(function.values, points, direction, argnum)


def vjp(
    function: Function, points: tuple[Array, ...], cotangent: Array, argnum: int = 0
) -> Derivative:
    """The gradient of the inner product with `cotangent` (n, *shape), with shape (n, dim)."""
    value, error = function.gradient(*points, argnum=argnum)
    weights, axes = cotangent[..., None], tuple(range(1, cotangent.ndim))
    return Derivative((weights * value).sum(axes), (np.abs(weights) * error).sum(axes))


def gradient_function(function: Function) -> Function:
    """The gradient of a scalar function of one point."""
    return Vectorised(lambda x: function.gradient(x).value, function.dims, shape=function.dims)
