"""Test functions that solvers return."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.extend import defvjp, primitive

from ..arguments import Array
from ..functions.base import Derivative, Function
from ..functions.user import as_function
from ..quadrature.grid import interpolated
from ..quadrature.panels import rule_of_order


@primitive  # type: ignore[untyped-decorator]
def _at_point(point: Any, function: Function) -> float:
    return float(function.values(np.reshape(np.asarray(point, dtype=float), (1, -1)))[0])


def _gradient_at_point(_: float, point: Any, function: Function) -> Callable[[Any], Any]:
    slope = function.gradient(np.reshape(point, (1, -1))).value
    return lambda cotangent: cotangent * slope.reshape(np.shape(point))


defvjp(_at_point, _gradient_at_point)


class Tabulated(Function):
    """A function that is defined on batches. Autograd can differentiate its value at a point."""

    def __call__(self, *point: Any) -> Any:
        return _at_point(point[0], self)

    def __repr__(self) -> str:
        return f"<{self}>"


class Piecewise(Tabulated):
    """A polynomial on each panel, from its values at a grid's nodes; constant outside.

    Give `slopes` where they are known: differences of values lose a slope far below rounding.
    """

    dims, continuous = (1,), True

    def __init__(self, edges: Array, values: Array, slopes: Array | None = None) -> None:
        self.edges, self._values, self._slopes = edges, values, slopes
        self._rule = rule_of_order(values.shape[1])

    @cached_property
    def breaks(self) -> tuple[float, ...]:  # type: ignore[override]
        return tuple(self.edges.tolist())

    @cached_property
    def _series(self) -> tuple[Array, Array]:
        slopes, start = self._slopes, self._values[:, :1]
        if slopes is None:
            slopes = ((self._values - start) @ self._rule.slope) / np.diff(self.edges)[:, None]
        values = (self._values - start) @ self._rule.series
        values[:, :1] += start
        return values, slopes @ self._rule.series

    def values(self, *points: Array) -> Array:
        return interpolated(self.edges, self._series[0], points[0][:, 0])

    def gradient(self, *points: Array, argnum: int = 0) -> Derivative:
        x = points[0][:, 0]
        inside = (x >= self.edges[0]) & (x <= self.edges[-1])
        return Derivative((interpolated(self.edges, self._series[1], x) * inside)[:, None])

    def __str__(self) -> str:
        return (
            f"a piecewise polynomial on [{self.edges[0]:.6g}, {self.edges[-1]:.6g}], "
            "constant outside"
        )


class Packet(Tabulated):
    """exp(rate (x - centre)) cos(π (x - centre) / (2 radius)) within the radius, and 0 outside.

    When 2 rate is the potential's slope, its square lifts a far tail to a level bump.
    """

    dims = (1,)

    def __init__(self, centre: float, radius: float, rate: float) -> None:
        self.centre, self.radius, self.rate = centre, radius, rate
        self.breaks = (centre - radius, centre, centre + radius)

    def parts(self, x: Array) -> tuple[Array, Array, Array]:
        """a, s and s' such that the value is exp(a) s and the slope is exp(a) s'."""
        offset = np.clip(x - self.centre, -self.radius, self.radius)
        inside, frequency = np.abs(offset) < self.radius, np.pi / (2 * self.radius)
        cos, sin = np.cos(frequency * offset) * inside, np.sin(frequency * offset) * inside
        return self.rate * offset, cos, self.rate * cos - frequency * sin

    def values(self, *points: Array) -> Array:
        level, shape, _ = self.parts(points[0][:, 0])
        return np.asarray(np.exp(level) * shape)

    def gradient(self, *points: Array, argnum: int = 0) -> Derivative:
        level, _, slope = self.parts(points[0])
        return Derivative(np.exp(level) * slope)

    def __str__(self) -> str:
        return (
            f"exp({self.rate:.6g} u) cos(π u / {2 * self.radius:.6g}) for |u| < {self.radius:.6g} "
            f"and 0 elsewhere, with u = x - {self.centre:.9g}"
        ).replace("- -", "+ ")


class Mapped(Tabulated):
    """outer(inner(x)), where `outer` gives values and slopes for an array."""

    def __init__(
        self, inner: Function, outer: Callable[[Array], tuple[Array, Array]], name: str
    ) -> None:
        self.inner, self.outer, self.name = inner, outer, name
        self.dims, self.breaks, self.continuous = inner.dims, inner.breaks, inner.continuous

    def values(self, *points: Array) -> Array:
        return self.outer(self.inner.values(*points))[0]

    def gradient(self, *points: Array, argnum: int = 0) -> Derivative:
        slope = self.outer(self.inner.values(*points))[1][:, None]
        value, error = self.inner.gradient(*points)
        return Derivative(slope * value, np.abs(slope) * error)

    def __str__(self) -> str:
        return f"{self.name}, where g is {self.inner}"


class Ridge(Function):
    """profile(direction · (x - centre)), for a profile written with autograd.numpy."""

    def __init__(
        self, profile: Callable[[Any], Any], text: str, direction: Array, centre: Array
    ) -> None:
        self.profile, self.text, self.direction, self.centre = profile, text, direction, centre
        self.dims = (centre.size,)
        self._batched = as_function(self.__call__, centre.size, role="witness")

    def __call__(self, *point: Any) -> Any:
        return self.profile(anp.sum(self.direction * (point[0] - self.centre)))

    def values(self, *points: Array) -> Array:
        return self._batched.values(*points)

    def gradient(self, *points: Array, argnum: int = 0) -> Derivative:
        return self._batched.gradient(*points)

    def __str__(self) -> str:
        direction, centre = (
            np.array2string(v.squeeze(), precision=6, separator=", ", threshold=8)
            for v in (self.direction, self.centre)
        )
        return f"{self.text}, with u = {direction} · (x - {centre})".replace("- -", "+ ")

    def __repr__(self) -> str:
        return f"<{self}>"
