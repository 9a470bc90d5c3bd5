"""A number that carries its error through arithmetic."""

import math
import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partialmethod
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ..arguments import EPSILON
from ..errors import Inconclusive
from ..evaluation import overridable
from .choices import choose
from .intervals import REAL_LINE, RULES, Interval, rule_for

if TYPE_CHECKING:
    from .relation import Relation

Quantity: TypeAlias = "Estimate | float"

PLAIN_ROUNDING = 2 * EPSILON
"""The relative error of a plain float that is not whole, since float arithmetic produced it."""
_UNSET: Any = None
_COMPARISONS = {np.less: 1, np.less_equal: 1, np.greater: -1, np.greater_equal: -1}


def _operator(ufunc: np.ufunc, order: int = 1) -> Callable[["Estimate", Quantity], "Estimate"]:
    def method(self: "Estimate", other: Quantity) -> Any:
        return _evaluate(ufunc, (self, other)[::order]) if is_quantity(other) else NotImplemented

    return method


def _comparison(ufunc: np.ufunc) -> Callable[["Estimate", Quantity], "Relation"]:
    return _operator(ufunc)  # type: ignore[return-value]


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """`value` is right to within `error`, if the method found what it was looking for.

    The truth lies in [`lower`, `upper`] even if it did not: by default that is value ∓ error, but
    a solver that only bounds a supremum from below has `upper` infinite. `doubt` says why the
    numerics did not converge.
    """

    value: float
    error: float = 0.0
    doubt: str | None = None
    lower: float = _UNSET
    upper: float = _UNSET

    def __post_init__(self) -> None:
        value, error = float(self.value), float(self.error)
        if error < 0:
            raise ValueError(f"error must not be negative, but is {error}")
        if math.isnan(error) or math.isnan(value):
            error = math.inf
        low, high = REAL_LINE if error == math.inf else (value - error, value + error)
        self.__dict__.update(
            value=value,
            error=error,
            lower=low if self.lower is None else float(self.lower),
            upper=high if self.upper is None else float(self.upper),
        )

    @property
    def likely(self) -> Interval:
        """value ∓ error, as far as [lower, upper] allows."""
        if self.error == math.inf:
            return self.lower, self.upper
        low, high = self.value - self.error, self.value + self.error
        return min(max(low, self.lower), self.value), max(min(high, self.upper), self.value)

    def apply(self, ufunc: np.ufunc, *others: Quantity) -> "Estimate":
        """ufunc(self, *others), with its error and rounding."""
        operands = (self, *others)
        result = _propagate(ufunc, [lifted(operand) for operand in operands])
        for operand in operands:
            if isinstance(operand, Estimate):
                result = operand.carry(result, ufunc, operands)
        return result

    def carry(
        self, result: "Estimate", ufunc: np.ufunc, operands: Sequence[Quantity]
    ) -> "Estimate":
        """Lets a subclass add what it knows to the result of an operation that it took part in."""
        return result

    __add__, __radd__ = _operator(np.add), _operator(np.add, -1)
    __sub__, __rsub__ = _operator(np.subtract), _operator(np.subtract, -1)
    __mul__, __rmul__ = _operator(np.multiply), _operator(np.multiply, -1)
    __truediv__, __rtruediv__ = _operator(np.divide), _operator(np.divide, -1)
    __pow__, __rpow__ = _operator(np.power), _operator(np.power, -1)
    __le__, __lt__ = _comparison(np.less_equal), _comparison(np.less)
    __ge__, __gt__ = _comparison(np.greater_equal), _comparison(np.greater)
    __hash__ = object.__hash__

    def __neg__(self) -> "Estimate":
        return self.apply(np.negative)

    def __pos__(self) -> "Estimate":
        return self

    def __abs__(self) -> "Estimate":
        return self.apply(np.absolute)

    def __eq__(self, other: object) -> bool:
        return bool(_evaluate(np.equal, (self, other))) if is_quantity(other) else NotImplemented

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            return NotImplemented
        if all(map(is_quantity, inputs)):
            return _evaluate(ufunc, inputs)
        elementwise = np.frompyfunc(lambda *operands: _evaluate(ufunc, operands), len(inputs), 1)
        with np.errstate(all="ignore"):
            return elementwise(*(np.asarray(entry, dtype=object) for entry in inputs))

    def __float__(self) -> float:
        if self.doubt is not None:
            raise Inconclusive(self.doubt)
        return choose(self.value, self.lower, self.upper)

    def __format__(self, spec: str) -> str:
        return format(self.value, spec) if spec else str(self)

    def __str__(self) -> str:
        text = f"{self.value:.12g}"
        if self.error and math.isfinite(self.value):
            text += f" ± {self.error:.2g}"
        lower, upper = f"{self.lower:.5g}", f"{self.upper:.5g}"
        return text + (
            f" (in [{lower}, {upper}])" if self._needs_bounds() and lower != upper else ""
        )

    def __repr__(self) -> str:
        bounds = f", lower={self.lower!r}, upper={self.upper!r}" if self._needs_bounds() else ""
        doubt = f", doubt={self.doubt!r}" if self.doubt else ""
        return f"Estimate({self.value!r}, error={self.error:.2g}{doubt}{bounds})"

    def _needs_bounds(self) -> bool:
        """Whether value ± error would misstate what is known, as too much or as too little."""
        below, above = self.value - self.lower, self.upper - self.value
        lopsided = self.error > 1e-6 * abs(self.value) and min(below, above) < self.error / 2
        return lopsided or below > 2 * self.error or above > 2 * self.error


# On an array of objects, np.sqrt and its kin call the method of the same name.
for _ufunc in RULES:
    setattr(Estimate, _ufunc.__name__, partialmethod(Estimate.apply, _ufunc))


def is_quantity(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.size == 1 and value.dtype.kind in "fiu"
    return isinstance(value, (Estimate, float, numbers.Real))


def _plain(value: Any) -> float:
    if not is_quantity(value):
        raise TypeError(f"expected one real number or an Estimate, not {value!r}")
    return float(value.item() if isinstance(value, np.ndarray) else value)


def lifted(value: Quantity) -> Estimate:
    """An operand as an Estimate."""
    if isinstance(value, Estimate):
        return value
    number = _plain(value)
    is_exact = number.is_integer() or math.isinf(number)
    return Estimate(number, 0.0 if is_exact else PLAIN_ROUNDING * abs(number))


@overridable
def exact(value: Quantity) -> Estimate:
    """A plain number as an Estimate without error, so that what is done to it tracks rounding."""
    return value if isinstance(value, Estimate) else Estimate(_plain(value))


def _evaluate(ufunc: np.ufunc, operands: Sequence[Any]) -> "Estimate | Relation":
    if ufunc in _COMPARISONS:
        from .relation import Relation  # Relations are made of Estimates.

        left, right = operands[:: _COMPARISONS[ufunc]]
        return Relation(lifted(left), lifted(right))
    if ufunc in (np.equal, np.not_equal):
        raise TypeError(
            "an Estimate has an error, so == and != cannot compare it; "
            "state an identity with ts.equal(a, b), or compare its .value"
        )
    return Estimate.apply(operands[0], ufunc, *operands[1:])


def _propagate(ufunc: np.ufunc, operands: Sequence[Estimate]) -> Estimate:
    likely = [operand.likely for operand in operands]
    possible = [(operand.lower, operand.upper) for operand in operands]
    doubt = next((operand.doubt for operand in operands if operand.doubt), None)
    rule = rule_for(ufunc, likely)
    first, *others = (operand.value for operand in operands)
    if likely[0][1] >= rule.domain[0] and likely[0][0] <= rule.domain[1]:
        first = rule.clip(first)  # A variance of -1e-17 ± 1e-16 has a square root.
    with np.errstate(all="ignore"):
        value = float(ufunc(first, *others))
        if math.isnan(value):
            shown = ", ".join(f"{operand.value:.6g}" for operand in operands)
            return Estimate(value, doubt=doubt or f"{ufunc.__name__}({shown}) is not a number")
        low, high = rule.enclose(likely)
        lower, upper = (low, high) if possible == likely else rule.enclose(possible)
    error = max(0.0 if end == value else abs(end - value) for end in (low, high))
    return Estimate(value, error, doubt, lower, upper)
