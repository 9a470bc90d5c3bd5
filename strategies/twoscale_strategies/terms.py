"""The shapes from which drawn functions are summed, each with its sharp bounds."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import autograd.numpy as anp
import numpy as np
from numpy.typing import ArrayLike

from twoscale_check.arguments import checked_array, checked_point, checked_positive

from .formula import Bounds, Formula
from .notation import call, grouped, multiple, number, standardised
from .spans import SLACK, Bending, Span, above, exp_above, norm_above, padded, spectrum, times

INF = math.inf
REALS = Span(-INF, INF)
NON_NEGATIVE = Span(0, INF)
UNIT = Span(-1, 1)
FEATURE = (-20.0, -5.0, 0.0, 5.0, 20.0)
"""Breaks, in widths, around a feature that flattens out exponentially."""
BELL = (-9.0, -3.0, 0.0, 3.0, 9.0)
"""The same for a Gaussian bell."""
TANH_BEND = padded(4 / math.sqrt(27))
BELL_SLOPE = padded(math.exp(-0.5))
BELL_BEND = padded(2 * math.exp(-1.5))


class Profile(NamedTuple):
    """A function g of one number, with g', the range of g, sup |g'| and the range of g''."""

    text: str
    value: Callable[[Any], Any]
    derivative: Callable[[Any], Any]
    values: Span
    slope: float
    curvature: Span
    breaks: tuple[float, ...] = ()


# fmt: off
PROFILES = {
    "linear": Profile("{}", lambda t: t, anp.ones_like, REALS, 1, Span(0, 0)),
    "cube": Profile("({})³", lambda t: t * t * t, lambda t: 3 * t * t, REALS, INF, REALS),
    "quartic": Profile(
        "({})⁴", lambda t: (t * t) ** 2, lambda t: 4 * t * t * t, NON_NEGATIVE, INF, NON_NEGATIVE
    ),
    "sin": Profile("sin({})", anp.sin, anp.cos, UNIT, 1, UNIT),
    "abs": Profile("|{}|", anp.abs, anp.sign, NON_NEGATIVE, 1, NON_NEGATIVE, (0.0,)),
    "tanh": Profile(
        "tanh({})", anp.tanh, lambda t: anp.exp(2 * (math.log(2) - anp.logaddexp(t, -t))),
        UNIT, 1, Span(-TANH_BEND, TANH_BEND), FEATURE,
    ),
    "logcosh": Profile(
        "log cosh({})", lambda t: anp.logaddexp(t, -t) - math.log(2), anp.tanh,
        NON_NEGATIVE, 1, Span(0, 1), FEATURE,
    ),
    "softplus": Profile(
        "log(1 + exp({}))", lambda t: anp.logaddexp(0.0, t),
        lambda t: anp.exp(-anp.logaddexp(0.0, -t)), NON_NEGATIVE, 1, Span(0, 0.25), FEATURE,
    ),
    # Its curvature t / √(1 + t²) climbs from -1 in one tail to 1 in the other.
    "skew": Profile(
        "(({0})·√(1 + ({0})²) + asinh({0}))/2",
        lambda t: (t * anp.sqrt(1 + t * t) + anp.arcsinh(t)) / 2, lambda t: anp.sqrt(1 + t * t),
        REALS, INF, UNIT, FEATURE,
    ),
}
# fmt: on


def _vector(value: ArrayLike, name: str) -> Any:
    return checked_point(value, np.size(value), name)


class Ridge(Formula):
    """g((direction · x - centre) / width), for the profile g of that name."""

    def __init__(
        self, profile: str, centre: float = 0.0, width: float = 1.0, direction: ArrayLike = 1.0
    ) -> None:
        if profile not in PROFILES:
            raise ValueError(f"profile must be one of {', '.join(PROFILES)}, not {profile!r}")
        self.profile, self._g = profile, PROFILES[profile]
        self.centre = float(checked_point(centre, 1, "centre")[0])
        self.width = checked_positive(width, "width")
        self.direction = _vector(direction, "direction")
        super().__init__(len(self.direction))
        if not self.direction.any():
            raise ValueError("direction must not be zero")
        if self.dim == 1:
            ends = (self.centre + t * self.width for t in self._g.breaks)
            self.breaks = tuple(sorted(end / self.direction.item() for end in ends))

    def _argument(self, x: Any) -> Any:
        return (anp.dot(x, self.direction) - self.centre) / self.width

    def _value(self, x: Any) -> Any:
        return self._g.value(self._argument(x))

    def _gradient(self, x: Any) -> Any:
        return anp.expand_dims(self._g.derivative(self._argument(x)) / self.width, -1) * (
            self.direction
        )

    def _bounds(self) -> Bounds:
        rate = 1 / Fraction(self.width)
        # Scaled so that along an axis the frame is exact.
        longest = np.abs(self.direction).max()
        frame = np.outer(self.direction / longest, self.direction / longest)
        return Bounds(
            self._g.values,
            times(self._g.slope, rate, norm_above(self.direction)),
            [Bending(self._g.curvature.scaled(times(longest, rate) ** 2), frame)],
        )

    def text(self, x: str) -> str:
        argument = standardised(multiple(self.direction, x), self.centre, self.width)
        return self._g.text.format(argument).replace(f" ({x})", f" {x}")

    def __repr__(self) -> str:
        return call(
            self,
            self.profile,
            centre=self.centre or None,
            width=None if self.width == 1 else self.width,
            direction=None if self.direction.tolist() == [1] else self.direction,
        )


def _squared_norm(text: str, dim: int) -> str:
    return f"{grouped(text)}²" if dim == 1 else f"|{text}|²"


class Bump(Formula):
    """exp(-|x - centre|² / (2 width²))"""

    def __init__(self, centre: ArrayLike = 0.0, width: float = 1.0) -> None:
        self.centre = _vector(centre, "centre")
        self.width = checked_positive(width, "width")
        super().__init__(len(self.centre))
        if self.dim == 1:
            self.breaks = tuple(self.centre.item() + t * self.width for t in BELL)

    def _value(self, x: Any) -> Any:
        t = (x - self.centre) / self.width
        return anp.exp(-anp.sum(t * t, axis=-1) / 2)

    def _gradient(self, x: Any) -> Any:
        return anp.expand_dims(self._value(x), -1) * (self.centre - x) / self.width / self.width

    def _bounds(self) -> Bounds:
        rate = 1 / Fraction(self.width)
        bending = Bending(Span(-1, BELL_BEND).scaled(rate**2), np.eye(self.dim))
        return Bounds(Span(0, 1), times(BELL_SLOPE, rate), [bending])

    def text(self, x: str) -> str:
        distance = _squared_norm(standardised(x, self.centre), self.dim)
        return f"exp(-{distance}/{number(2 * self.width**2)})"

    def __repr__(self) -> str:
        return call(self, centre=self.centre, width=self.width)


class Quadratic(Formula):
    """(x - centre)ᵀ matrix (x - centre) / 2, for a symmetric matrix."""

    def __init__(self, matrix: ArrayLike = 1.0, centre: ArrayLike | None = None) -> None:
        self.matrix = np.atleast_2d(checked_array(matrix, "matrix"))
        if self.matrix.ndim != 2 or not np.array_equal(self.matrix, self.matrix.T):
            raise ValueError(f"matrix must be a number or a symmetric matrix, not {matrix!r}")
        super().__init__(len(self.matrix))
        self.centre = (
            np.zeros(self.dim) if centre is None else checked_point(centre, self.dim, "centre")
        )

    def _value(self, x: Any) -> Any:
        return anp.sum((x - self.centre) * self._gradient(x), axis=-1) / 2

    def _gradient(self, x: Any) -> Any:
        return anp.dot(x - self.centre, self.matrix)

    def _bounds(self) -> Bounds:
        low, high = spectrum(self.matrix)
        values = Span(-INF if low < 0 else 0, INF if high > 0 else 0)
        return Bounds(values, times(INF, max(-low, high)), [Bending(Span(1, 1), self.matrix)])

    def text(self, x: str) -> str:
        return self._text_times(1.0, x)

    def _text_times(self, factor: float, x: str) -> str:
        matrix, moved = factor * self.matrix, standardised(x, self.centre)
        if np.array_equal(matrix, matrix[0, 0] * np.eye(self.dim)):
            return multiple(matrix[0, 0], f"{_squared_norm(moved, self.dim)}/2")
        return f"{grouped(moved)}ᵀ{number(matrix)}{grouped(moved)}/2"

    def __repr__(self) -> str:
        return call(self, self.matrix, centre=self.centre if self.centre.any() else None)


class Exp(Formula):
    """exp(log), where `log` stays at hand for values that no float can hold."""

    def __init__(self, log: Formula) -> None:
        super().__init__(log.dim)
        self.log = log
        self.breaks = log.breaks

    def _value(self, x: Any) -> Any:
        return anp.exp(self.log._value(x))

    def _gradient(self, x: Any) -> Any:
        return anp.expand_dims(self._value(x), -1) * self.log._gradient(x)

    def _bounds(self) -> Bounds:
        f = self.log
        least, most = math.exp(f.infimum) * (1 - SLACK), exp_above(f.supremum)
        # The Hessian is exp(f) (∇f ∇fᵀ + ∇²f).
        steepest = above(times(f.lipschitz, f.lipschitz)) + max(above(f.curvature.high), 0)
        bend = Span(min(f.strong_convexity, 0), padded(steepest)).scaled(most)
        return Bounds(
            Span(least, most), times(most, f.lipschitz), [Bending(bend, np.eye(self.dim))]
        )

    def text(self, x: str) -> str:
        return f"exp({self.log.text(x)})"

    def __repr__(self) -> str:
        return call(self, self.log)
