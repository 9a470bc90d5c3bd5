"""Functions with a known gradient and known bounds, closed under sums and multiples."""

import numbers
import operator
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, cast

import autograd.numpy as anp
import numpy as np

from twoscale_check.arguments import Array, checked_array
from twoscale_check.errors import DefinitionError
from twoscale_check.functions.base import Derivative, Function
from twoscale_check.functions.user import as_function

from .notation import added, multiple, number
from .spans import Bending, Exact, Span, above, below, eigenvalues, exactly, times, total

_OPERATORS: dict[np.ufunc, Callable[..., Any]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.negative: operator.neg,
}


class Bounds(NamedTuple):
    """What holds at every point: for the value, the gradient's norm and the Hessian."""

    values: Span
    slope: Exact
    hessian: Sequence[Bending]


class Formula(Function):
    """A function on R^dim whose constants are true bounds, and infinite where there is none."""

    def __init__(self, dim: int) -> None:
        self.dim = dim
        self.dims = (dim,)

    @abstractmethod
    def _value(self, x: Any) -> Any:
        """In autograd.numpy and along the last axis, to serve one point and a batch alike."""

    @abstractmethod
    def _gradient(self, x: Any) -> Any: ...

    @abstractmethod
    def _bounds(self) -> Bounds: ...

    @abstractmethod
    def text(self, x: str) -> str:
        """The formula, in a variable of this name."""

    def _text_times(self, factor: float, x: str) -> str:
        return multiple(factor, self.text(x))

    def _checked(self, x: Any) -> Any:
        point = anp.array(x, dtype=float) if isinstance(x, list | tuple) else x
        point = point * np.ones(1) if anp.ndim(point) == 0 else point
        if anp.shape(point)[-1] != self.dim:
            raise DefinitionError(
                f"the function {self} has dimension {self.dim}, but was given a point of dimension "
                f"{anp.shape(point)[-1]}; pass the same dim to every strategy"
            )
        return point

    def __call__(self, *point: Any) -> Any:
        return self._value(self._checked(*point))

    def grad(self, x: Any) -> Any:
        """The gradient at one point, in a form that autograd can differentiate again."""
        return self._gradient(self._checked(x))

    def values(self, *points: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(self(*points))

    def gradient(self, *points: Array, argnum: int = 0) -> Derivative:
        with np.errstate(all="ignore"):
            return Derivative(self.grad(*points))

    def fault(self, *point: Array) -> str | None:
        return None if np.isfinite(self.values(*point)) else "overflow"

    @cached_property
    def bounds(self) -> Bounds:
        return self._bounds()

    @cached_property
    def curvature(self) -> Span:
        """Holds every eigenvalue of the Hessian, at every point."""
        return eigenvalues(self.bounds.hessian)

    @property
    def infimum(self) -> float:
        return below(self.bounds.values.low)

    @property
    def supremum(self) -> float:
        return above(self.bounds.values.high)

    @property
    def bound(self) -> float:
        """sup |f|"""
        return above(self.bounds.values.magnitude)

    @property
    def oscillation(self) -> float:
        """sup f - inf f"""
        return above(exactly(self.bounds.values.high) - exactly(self.bounds.values.low))

    @property
    def lipschitz(self) -> float:
        return above(self.bounds.slope)

    @property
    def strong_convexity(self) -> float:
        """The Hessian's least eigenvalue, which is negative unless the function is convex."""
        return below(self.curvature.low)

    @property
    def smoothness(self) -> float:
        """The Lipschitz constant of the gradient."""
        return above(self.curvature.magnitude)

    @property
    def combination(self) -> "Sum":
        return Sum([(1.0, self)])

    def __add__(self, other: "Formula | float") -> "Formula":
        terms, offset = self.combination.terms, self.combination.offset
        if isinstance(other, Formula):
            return Sum([*terms, *other.combination.terms], offset + other.combination.offset)
        if isinstance(other, numbers.Real):
            return Sum(terms, offset + other)
        return self._combined(np.add, self, other)

    def __mul__(self, other: float) -> "Formula":
        if isinstance(other, numbers.Real):
            terms, offset = self.combination.terms, self.combination.offset
            return Sum([(other * factor, term) for factor, term in terms], other * offset)
        return self._combined(np.multiply, self, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> "Formula":
        return self * -1.0

    def __sub__(self, other: "Formula | float") -> "Formula":
        if not isinstance(other, Formula | numbers.Real):
            return self._combined(np.subtract, self, other)
        return self + -other

    def __rsub__(self, other: float) -> "Formula":
        if not isinstance(other, numbers.Real):
            return self._combined(np.subtract, other, self)
        return -self + other

    def __truediv__(self, other: float) -> "Formula":
        if isinstance(other, numbers.Real):
            return self * (1 / other)
        return self._combined(np.divide, self, other)

    def __rtruediv__(self, other: float) -> Function:
        return self._combined(np.divide, other, self)

    def __pow__(self, exponent: float) -> Function:
        return self._combined(np.power, self, exponent)

    def __abs__(self) -> Function:
        return self._combined(np.absolute, self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        """`np.exp(f)` is a function too, and `np.float64(2) * f` keeps its constants."""
        if method != "__call__" or options:
            return NotImplemented
        operands = [
            entry.item()
            if isinstance(entry, np.generic | np.ndarray) and entry.size == 1
            else entry
            for entry in inputs
        ]
        if ufunc in _OPERATORS and not any(isinstance(entry, np.ndarray) for entry in operands):
            return _OPERATORS[ufunc](*operands)
        return self._combined(ufunc, *operands)

    def _combined(self, ufunc: np.ufunc, *operands: Any) -> "Formula":
        """Outside the annotations: the result is a function with no known constants."""
        for operand in operands:
            if not (callable(operand) or isinstance(operand, numbers.Real)):
                raise TypeError(f"a function combines with numbers and functions, not {operand!r}")
        differentiable = getattr(anp, ufunc.__name__, ufunc)

        def combined(x: Any) -> Any:
            return differentiable(*(entry(x) if callable(entry) else entry for entry in operands))

        return cast(Formula, as_function(combined, self.dim, role="function"))

    def __str__(self) -> str:
        return self.text("x")


class Sum(Formula):
    """offset + Σ factor · term. The operators of `Formula` build it."""

    def __init__(self, terms: Sequence[tuple[float, Formula]], offset: float = 0.0) -> None:
        dims = sorted({term.dim for _, term in terms})
        if len(dims) != 1:
            raise DefinitionError(
                f"cannot add functions of dimensions {dims}; pass the same dim to every strategy"
            )
        super().__init__(dims[0])
        terms = [(factor, term) for factor, term in terms if factor] or terms[:1]
        *factors, self.offset = checked_array(
            [*(factor for factor, _ in terms), offset], "a function's coefficients"
        ).tolist()
        self.terms = tuple(zip(factors, (term for _, term in terms), strict=True))
        self.breaks = tuple(sorted({at for _, term in terms for at in term.breaks}))

    @property
    def combination(self) -> "Sum":
        return self

    def _value(self, x: Any) -> Any:
        return sum((factor * term._value(x) for factor, term in self.terms), self.offset)

    def _gradient(self, x: Any) -> Any:
        return sum(factor * term._gradient(x) for factor, term in self.terms)

    def _bounds(self) -> Bounds:
        parts = [(factor, term.bounds) for factor, term in self.terms]
        values = [part.values.scaled(factor) for factor, part in parts]
        return Bounds(
            total([*values, Span(self.offset, self.offset)]),
            sum(times(abs(factor), part.slope) for factor, part in parts),
            [
                Bending(span.scaled(factor), frame)
                for factor, part in parts
                for span, frame in part.hessian
            ],
        )

    def text(self, x: str) -> str:
        terms = [term._text_times(factor, x) for factor, term in self.terms]
        return added([*terms, number(self.offset)])

    def __repr__(self) -> str:
        terms = [f"{factor!r} * " * (factor != 1) + repr(term) for factor, term in self.terms]
        return added([*terms, repr(self.offset) if self.offset else "0"])
