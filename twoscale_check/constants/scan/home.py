"""Finding where a kernel lives, which may be far from the origin."""

import math

import numpy as np

from ...arguments import Array
from ...functions.base import Function
from .terrain import FINEST, REACH, Path, Terrain, origin_of, sinh_grid

SHARPNESS = 1.0
"""How much a home's restlessness must undercut that of the points half its distance away."""


def home_of(restlessness: Function, box: Array, batched: bool) -> Array:
    """The y at which a step is likeliest to stay put, if one stands out; else the origin.

    `restlessness(y)` is about minus the log density of a step from y to y.
    """
    origin = origin_of(box)
    with np.errstate(all="ignore"):
        restlessness.values(origin[None])  # Code that fails everywhere should be seen to fail here.
        home = _lowest_on(
            Terrain(box, origin, 1.0).path(origin, np.ones(len(box))), restlessness, batched
        )
        if len(box) > 1:
            home = _descended(restlessness, home, box)
        around = np.clip(origin + np.outer([1, 0, 0.5, 1.5], home - origin), *box.T)
        level, *others = np.nan_to_num(restlessness.values(around), nan=math.inf, posinf=math.inf)
    stands_out = min(others) >= level + SHARPNESS and np.abs(home).max() < REACH / 10
    return home if math.isfinite(level) and stands_out else origin


def _lowest_on(path: Path, function: Function, batched: bool) -> Array:
    count = (2048 if batched else 256) // math.ceil(len(path.base) / 50)
    t = sinh_grid(0.0, FINEST, max(path.ends[0], -REACH), min(path.ends[1], REACH), count)
    for _ in range(9):
        values = function.values(path.at(t))
        lowest = int(np.where(np.isfinite(values), values, math.inf).argmin())
        best = t[lowest]
        t = np.linspace(t[max(lowest - 1, 0)], t[min(lowest + 1, len(t) - 1)], 25)
    return path.at(best)


def _descended(function: Function, start: Array, box: Array) -> Array:
    from scipy.optimize import minimize

    def level(y: Array) -> tuple[float, Array]:
        # The inverse hyperbolic sine tames the steep walls of a quartic far from its centre.
        value = float(function.values(y[None])[0])
        slope = function.gradient(y[None]).value[0] / math.hypot(1, value)
        return (math.asinh(value), slope) if np.isfinite(slope + value).all() else (1e3, 0 * y)

    options = {"maxfun": 150, "gtol": 0.0, "ftol": 1e-7}
    return np.asarray(minimize(level, start, jac=True, bounds=box, options=options).x)
