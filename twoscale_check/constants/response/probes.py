"""Test functions for the exchange criteria that have short formulas."""

from collections.abc import Callable
from typing import Any

import autograd.numpy as anp
import numpy as np

from ...arguments import Array
from ...functions.base import Derivative, Function
from ..witness import Ridge


def linear(direction: Array, centre: Array) -> Ridge:
    return Ridge(lambda u: u, "u", direction, centre)


class Ramp(Ridge):
    """On the line: 0 at `start` and behind it, 1 at `end` and beyond."""

    def __init__(self, start: float, end: float) -> None:
        slope, text = np.array([1 / (end - start)]), "min(max(u, 0), 1)"
        super().__init__(
            lambda u: anp.minimum(anp.maximum(u, 0), 1), text, slope, np.array([start])
        )
        self.breaks = (min(start, end), max(start, end))

    def gradient(self, *points: Array, argnum: int = 0) -> Derivative:
        """Exact right up to the corners, where automatic derivatives are unsure."""
        low, high = self.breaks
        return Derivative(self.direction * ((points[0] > low) & (points[0] < high)))


class Quadric(Function):
    """profile(b·v + vᵀAv/2) with v = x - centre, where `profile` gives a value and a slope."""

    def __init__(
        self,
        centre: Array,
        slope: Array,
        matrix: Array,
        profile: Callable[[Any], tuple[Any, Any]] = lambda q: (q, 0 * q + 1),
        text: str = "q",
    ) -> None:
        self.centre, self.slope, self.matrix, self.dims = centre, slope, matrix, centre.shape
        self._profile, self._text = profile, text

    def steepened(self, factor: float) -> "Quadric":
        return Quadric(
            self.centre, factor * self.slope, factor * self.matrix, self._profile, self._text
        )

    def _form(self, x: Any) -> Any:
        offset = x - self.centre
        return anp.sum(offset * (self.slope + anp.dot(offset, self.matrix) / 2), axis=-1)

    def __call__(self, *point: Any) -> Any:
        return self._profile(self._form(point[0]))[0]

    def values(self, *points: Array) -> Array:
        return np.asarray(self(*points))

    def gradient(self, *points: Array, argnum: int = 0) -> Derivative:
        inner = self.slope + (points[0] - self.centre) @ self.matrix
        return Derivative(self._profile(self._form(points[0]))[1][:, None] * inner)

    def __str__(self) -> str:
        slope, matrix, centre = (
            " ".join(
                np.array2string(a.squeeze(), precision=6, separator=", ", threshold=16).split()
            )
            for a in (self.slope, self.matrix, self.centre)
        )
        if not self.matrix.any():
            return f"{self._text}, with q = {slope} · (x - {centre})"
        return f"{self._text}, with q = b·v + vᵀAv/2, v = x - {centre}, b = {slope}, A = {matrix}"

    def __repr__(self) -> str:
        return f"<{self}>"
