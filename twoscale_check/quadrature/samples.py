"""A growing, sorted set of samples of a potential on the line."""

import math

import numpy as np

from ..arguments import Array
from ..functions.base import Function


class Samples:
    def __init__(self, potential: Function, low: float, high: float) -> None:
        self.potential, self.low, self.high = potential, low, high
        self.x: Array = np.empty(0)
        self.v: Array = np.empty(0)

    def add(self, x: Array) -> Array:
        """Sample the points that lie inside the declared support; the others are NaN."""
        inside = (x > self.low) & (x < self.high)
        values = np.full(x.size, math.nan)
        x = x[inside]
        if x.size:
            values[inside] = v = self.potential.values(x[:, None])
            x, v = np.concatenate([self.x, x]), np.concatenate([self.v, v])
            order = x.argsort(kind="stable")
            x, v = x[order], v[order]
            distinct = np.concatenate([[True], x[1:] > x[:-1]])
            self.x, self.v = x[distinct], v[distinct]
        return values

    def fault(self, x: float) -> str | None:
        return self.potential.fault(np.array([x]))

    def complaint(self, x: float) -> str:
        return complaint(self.potential, x)


def complaint(potential: Function, x: float) -> str:
    """What the potential does at a point where it is not finite."""
    fault = potential.fault(np.array([x]))
    value = potential.values(np.array([[x]]))[0]
    return f"it is {'NaN' if math.isnan(value) else value}" + (f" ({fault})" if fault else "")
