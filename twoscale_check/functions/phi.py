"""The convex functions Φ that define Φ-entropies and f-divergences."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import autograd.numpy as anp
import numpy as np

from ..arguments import EPSILON, Array, checked_box, checked_positive
from .base import Function
from .derivatives import gradient_function
from .formula import formula
from .user import as_function

TINY = float(np.finfo(float).tiny)
ACCURATE = 1e-12
"""A difference with a larger relative error than this is recomputed without subtracting."""
SERIES_RADIUS, SERIES_TERMS = 0.125, 18
"""Within this relative distance of c, that many terms give a Bregman divergence to rounding."""


class Phi:
    """A convex function of one number, on the interval `domain`."""

    power: float | None = None
    """The degree to which the Bregman divergence is homogeneous, if it is."""

    def __init__(
        self, function: Callable[[Any], Any], domain: Any = None, name: str | None = None
    ) -> None:
        if not callable(function):
            raise TypeError(f"Phi needs a function of one number, not {function!r}")
        low, high = checked_box(domain, 1, "domain")[0]
        self.domain = (float(low), float(high))
        self._function = function
        self._name = name

    def __call__(self, t: Any) -> Any:
        if isinstance(t, np.ndarray) and t.dtype != object:
            return self._batched.values(_column(t)).reshape(t.shape)
        return self._function(t)

    def first(self, t: Any) -> Array:
        """Φ'(t)."""
        return self._batched.gradient(_column(t)).value.reshape(np.shape(t))

    def second(self, t: Any) -> Array:
        """Φ''(t)."""
        return self._slope.gradient(_column(t)).value.reshape(np.shape(t))

    def bregman(self, t: Any, c: Any) -> Array:
        """Φ(t) - Φ(c) - Φ'(c)(t - c), accurate also for t near c."""
        return self.bregman_with_error(t, c)[0]

    def bregman_with_error(self, t: Any, c: Any) -> tuple[Array, Array]:
        """The Bregman divergence, and a bound on the error made in computing it."""
        shape = np.broadcast_shapes(np.shape(t), np.shape(c))
        t, c = (_column(np.broadcast_to(array, shape)) for array in (t, c))
        step = (t - c)[:, 0]
        slope = self._batched.gradient(c)
        with np.errstate(all="ignore"):
            terms = [self._batched.values(t), -self._batched.values(c), -slope.value[:, 0] * step]
            value, size = np.sum(terms, axis=0), np.abs(terms).sum(axis=0)
            error = 4 * EPSILON * size + np.abs(slope.error * (t - c))[:, 0]
            inside = self._batched.rounding(t) + self._batched.rounding(c)
            # Code that cannot be recorded may cancel unseen, as t log t - t + 1 does near 1.
            error += inside if self._batched.batched else 4 * EPSILON * (1 + np.abs(t[:, 0]))
            redo = np.flatnonzero(error > ACCURATE * np.abs(value))
            if redo.size:
                coarse, fine = (self._taylor_remainder(c[redo], step[redo], n) for n in (5, 8))
                spread = np.abs(fine[0] - coarse[0]) + fine[1]
                # A kink in Φ escapes the remainder, so the two forms must agree.
                better = np.maximum(spread, np.abs(fine[0] - value[redo])) <= 2 * error[redo]
                value[redo[better]], error[redo[better]] = fine[0][better], spread[better]
        return value.reshape(shape), error.reshape(shape)

    def _taylor_remainder(self, c: Array, step: Array, order: int) -> tuple[Array, Array]:
        """step² ∫ (1 - s) Φ''(c + s step) ds over (0, 1) by a Gauss rule, and its noise."""
        nodes, weights = np.polynomial.legendre.leggauss(order)
        points = c + step[:, None] * (1 + nodes) / 2
        second = self._slope.gradient(_column(points))
        noise = second.error + 8 * EPSILON * np.abs(second.value)
        value, error = (
            step**2 * (part.reshape(points.shape) @ (weights * (1 - nodes) / 4))
            for part in (second.value, noise)
        )
        return value, error

    @cached_property
    def admissible(self) -> bool:
        """Whether Φ'' is positive and 1/Φ'' is concave, as the paper's theorems assume."""
        t = _spread_over(*self.domain)
        with np.errstate(all="ignore"):
            inverse = 1 / self.second(t)
            t, inverse = t[np.isfinite(inverse)], inverse[np.isfinite(inverse)]
            share = (t[1:-1] - t[:-2]) / (t[2:] - t[:-2])
            chord = (1 - share) * inverse[:-2] + share * inverse[2:]
        return bool(
            t.size > 2 and (inverse > 0).all() and (chord <= inverse[1:-1] * 1.000001).all()
        )

    @property
    def name(self) -> str:
        return self._name or self._formula or getattr(self._function, "__name__", "Φ")

    @cached_property
    def _formula(self) -> str | None:
        return formula(self._batched, ["t"])

    @cached_property
    def _batched(self) -> Function:
        return as_function(lambda t: self._function(t[0]), 1, role="Φ")

    @cached_property
    def _slope(self) -> Function:
        return gradient_function(self._batched)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        ends = tuple(end if math.isfinite(end) else None for end in self.domain)
        return f"ts.Phi({getattr(self._function, '__name__', repr(self._function))}, {ends})"


class _Homogeneous(Phi):
    """t^a, or t log t in place of a = 1, with everything in closed form."""

    power: float

    def __init__(self, power: float, low: float, name: str, code: str) -> None:
        super().__init__(self, (low, None), name)
        self.power = power
        self._code = code
        self._curvature = 1.0 if power == 1 else power * (power - 1)

    def __call__(self, t: Any) -> Any:
        if self.power != 1:
            return t**2 if self.power == 2 else t**self.power
        if isinstance(t, np.ndarray | float | int):
            return t * np.log(np.where(t == 0, 1.0, t))
        return t * anp.log(t)

    def first(self, t: Any) -> Array:
        with np.errstate(all="ignore"):
            t = np.asarray(t, dtype=float)
            return np.asarray(
                1 + np.log(t) if self.power == 1 else self.power * t ** (self.power - 1)
            )

    def second(self, t: Any) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(self._curvature * np.asarray(t, dtype=float) ** (self.power - 2))

    def bregman_with_error(self, t: Any, c: Any) -> tuple[Array, Array]:
        t, c = np.asarray(t, dtype=float), np.asarray(c, dtype=float)
        with np.errstate(all="ignore"):
            value = np.asarray((t - c) ** 2 if self.power == 2 else self._fractional_bregman(t, c))
        return value, (4 if self.power == 2 else 8 / SERIES_RADIUS) * EPSILON * value

    def _fractional_bregman(self, t: Array, c: Array) -> Array:
        excess, u = self.power - 1, (t - c) / c
        # t^a - c^a - a c^(a-1) (t - c) = c^(a-1) [t ((t/c)^(a-1) - 1) - (a-1)(t - c)]
        log_ratio = np.where(np.abs(u) < 0.5, np.log1p(u), np.log(t) - np.log(c))
        growth = np.expm1(excess * log_ratio) if excess else log_ratio
        far = c**excess * (np.where(t == 0, 0.0, t * growth) - (excess or 1.0) * (t - c))
        near = c**self.power * u**2 * np.polynomial.polynomial.polyval(u, self._series)
        at_zero = t**self.power if excess else np.where(t == 0, 0.0, np.inf)
        return np.where(c == 0, at_zero, np.where(np.abs(u) < SERIES_RADIUS, near, far))

    @cached_property
    def _series(self) -> Array:
        """The Taylor coefficients of Φ at 1, from the second on."""
        k = np.arange(2, SERIES_TERMS + 1)
        return np.cumprod([self._curvature / 2, *((self.power - k) / (k + 1))])

    @cached_property
    def admissible(self) -> bool:
        return self.power <= 2

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Homogeneous) and self._code == other._code

    def __hash__(self) -> int:
        return hash(self._code)

    def __repr__(self) -> str:
        return self._code


SQUARE: Phi = _Homogeneous(2.0, -math.inf, "t^2", "ts.SQUARE")
XLOGX: Phi = _Homogeneous(1.0, 0.0, "t log t", "ts.XLOGX")


def power_phi(p: float) -> Phi:
    """Φ(t) = t^(2/p) on t >= 0. It is admissible for 1 <= p < 2."""
    p = checked_positive(p, "p")
    if p >= 2:
        raise ValueError(
            f"t^(2/p) is strictly convex only for p < 2, not p={p:g}; the limit at 2 is ts.XLOGX"
        )
    return _Homogeneous(2 / p, 0.0, f"t^(2/{p:.12g})", f"ts.power_phi({p!r})")


def checked_phi(value: object) -> Phi:
    if not isinstance(value, Phi):
        raise TypeError(
            "phi must be ts.SQUARE, ts.XLOGX, ts.power_phi(p) or ts.Phi(function, domain), "
            f"not {value!r}"
        )
    return value


def _column(t: Any) -> Array:
    return np.asarray(t, dtype=float).reshape(-1, 1)


def _spread_over(low: float, high: float) -> Array:
    """Increasing points inside the interval, crowding towards each finite end."""
    s = np.linspace(-10, 10, 201)
    if math.isfinite(low) and math.isfinite(high):
        return np.asarray(low + (high - low) / (1 + np.exp(-s)))
    if math.isfinite(low):
        return np.asarray(low + np.exp(s))
    return np.asarray(high - np.exp(-s) if math.isfinite(high) else np.sinh(s))
