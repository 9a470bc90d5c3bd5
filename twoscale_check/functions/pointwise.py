"""A user's code called one point at a time, with its faults put into words."""

import sysconfig
import traceback
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.tracer import isbox

from ..arguments import MAX_DENSITY_DIM, Array
from ..errors import DefinitionError, Inconclusive
from ..evaluation import check_time
from .differences import aligned

_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_ARITHMETIC_MESSAGES = ("math domain", "expected a", "infs or NaNs", "float NaN")
_GENERIC_COORDINATES = (0.37, -0.61, 2.3, 11.7)


class _NumberLike(np.ndarray):
    """Recent NumPy refuses float(x) and math.exp(x) for an array of one entry. This allows them."""

    def __float__(self) -> float:
        return float(self.item())


class Pointwise:
    """`role` names the code in messages. A `shape` of None accepts whatever it first returns."""

    def __init__(
        self,
        code: Callable[..., Any],
        dims: tuple[int, ...],
        shape: tuple[int, ...] | None,
        role: str,
        dim_given: bool,
    ) -> None:
        self.code, self.dims, self.role = code, dims, role
        self.declared_shape, self._shape, self.dim_given = shape, shape, dim_given
        self._array_type: type[Array] = np.ndarray

    @property
    def title(self) -> str:
        """Such as "the potential V (model.py:12)"."""
        code = getattr(self.code, "func", self.code)
        name = getattr(code, "__name__", type(code).__name__)
        source = getattr(code, "__code__", None) or getattr(type(code).__call__, "__code__", None)
        place = f" ({source.co_filename}:{source.co_firstlineno})" if source else ""
        return f"the {self.role}{'' if name == '<lambda>' else ' ' + name}{place}"

    @cached_property
    def shape(self) -> tuple[int, ...]:
        failure = None
        for coordinate in _GENERIC_COORDINATES:
            if self._shape is not None:
                break
            try:
                self.values(*(np.full((1, dim), coordinate) for dim in self.dims))
            except DefinitionError as error:  # The point may be outside the domain.
                failure = failure or error
        if self._shape is None and failure:
            raise failure
        return self._shape or ()

    def __call__(self, *point: Any) -> Any:
        copies = [private_copy(part) for part in point]
        return self.shaped(self.code(*copies) if any(map(isbox, copies)) else self._called(copies))

    def shaped(self, value: Any) -> Any:
        """What the code returned, in the declared shape. It stays traceable."""
        if isinstance(value, list | tuple):
            value = anp.array(value)
        shape = value.shape if hasattr(value, "shape") else ()
        if self._shape is None or shape == self._shape:
            return value
        if not _fits(shape, self._shape):
            raise self._wrong_shape(shape)
        return (value if isbox(value) else np.asarray(value)).reshape(self._shape)[()]

    def values(self, *points: Array) -> Array:
        try:
            return self._row_by_row(aligned(points))
        except DefinitionError:
            # Code that fails everywhere should be blamed at an ordinary point, not a remote one.
            nearest = np.abs(np.hstack(aligned(points))).max(axis=1).argmin()
            self._row_by_row([batch[[nearest]] for batch in aligned(points)])
            raise

    def _row_by_row(self, points: Sequence[Array]) -> Array:
        troubles: set[str] = set()
        rows = []
        with np.errstate(all="call", call=lambda kind, _: troubles.add(kind)):
            for point in zip(*points, strict=True):
                check_time()
                troubles.clear()
                value = self._attempt(point)
                if troubles & {"overflow", "underflow"} and not np.isfinite(value).all():
                    value = self._extended(point, value)
                rows.append(value)
        if self._shape is None:
            return np.full(len(rows), np.nan)
        result = np.empty((len(rows), *self._shape))
        for row, value in enumerate(rows):
            result[row] = value
        return result

    def fault(self, *point: Array) -> str | None:
        troubles: list[str] = []
        with np.errstate(all="call", call=lambda kind, _: troubles.append(kind)):
            value = self._attempt([np.ravel(part) for part in point], troubles.append)
            if np.isfinite(value).all():
                return None
            if np.isnan(value).any():
                return f"{self.title} gives NaN" + (f" after {troubles[0]}" if troubles else "")
            accidents = [kind for kind in troubles if kind in ("overflow", "underflow")]
            return f"{accidents[0]} in {self.title}" if accidents else None

    def refuse_ambiguous_dim(self) -> None:
        """If no `dim` was given, the code must not broadcast its point against a longer array."""
        longer = np.full(MAX_DENSITY_DIM + 3, _GENERIC_COORDINATES[0])
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                self.code(*(longer.copy() if dim == 1 else np.ones(dim) for dim in self.dims))
        except Inconclusive:
            raise
        except Exception as error:  # Code for one dimension may fail on more in any other way.
            frames = traceback.walk_tb(error.__traceback__.tb_next)  # type: ignore[union-attr]
            if "broadcast together" in str(error) and not any(_is_ours(f) for f, _ in frames):
                raise DefinitionError(
                    f"{self.title} combines its point with a longer array{_place(error)}, so its "
                    "dimension is ambiguous. Pass dim: that array's length, or dim=1 if the "
                    "broadcast is meant"
                ) from None

    def _attempt(self, point: Sequence[Array], note: Callable[[str], None] = lambda _: None) -> Any:
        """The checked value, or NaN if the arithmetic raises."""
        try:
            value = self._called(point)
        except (DefinitionError, Inconclusive):
            raise
        except Exception as error:
            described = f"{type(error).__name__}: {error}{_place(error)}"
            if _is_arithmetic(error):
                note(described)
                return np.nan
            dims = " and ".join(f"({dim},)" for dim in self.dims)
            arguments = "one array" if len(self.dims) == 1 else "two arrays"
            raise DefinitionError(
                f"{self.title} raised {described} when called at {describe(point)}. It must take "
                f"{arguments} of shape {dims}; set dim if that is the wrong length, or pass "
                "support= or y_range= if the point is outside its domain"
            ) from error
        return value if self._shape == () and isinstance(value, float) else self._checked(value)

    def _called(self, point: Sequence[Array]) -> Any:
        try:
            return self.code(*[np.array(part).view(self._array_type) for part in point])
        except TypeError as error:
            if self._array_type is _NumberLike or "to Python scalars" not in str(error):
                raise
        self._array_type = _NumberLike
        return self._called(point)

    def _checked(self, value: Any) -> Array:
        try:
            array = np.asarray(value)
            real = None if value is None or array.dtype.kind in "cSU" else array.astype(float)
        except (TypeError, ValueError, OverflowError):
            real = None
        if real is None:
            remedy = "is a return statement missing?" if value is None else "it must be real"
            if isinstance(value, complex):  # Python's answer to a fractional power of a negative.
                remedy += "; check for a root or a logarithm of a negative number"
            raise DefinitionError(f"{self.title} returned {value!r:.60}, not a number: {remedy}")
        if self._shape is None:
            self._shape = real.shape
        if not _fits(real.shape, self._shape):
            raise self._wrong_shape(real.shape)
        return real.reshape(self._shape)

    def _extended(self, point: Sequence[Array], value: Any) -> Any:
        """Try again in extended precision, which some code does not accept."""
        with suppress(DefinitionError):
            again = self._attempt([part.astype(np.longdouble) for part in point])
            return again if np.isfinite(again).all() else value
        return value

    def _wrong_shape(self, shape: tuple[int, ...]) -> DefinitionError:
        wanted = f"shape {self._shape}" if self._shape else "one number"
        remedy = "check dim" if self._shape else "sum over the coordinates, as in np.sum(x**2)"
        return DefinitionError(
            f"{self.title} returned shape {shape} for a point of dimension {self.dims[0]}, "
            f"but must return {wanted}; {remedy}"
        )


def private_copy(point: Any) -> Any:
    """The point as a fresh vector, since the code may change its argument."""
    if isbox(point):
        return point.reshape(-1)
    if isinstance(point, list | tuple) and any(map(isbox, point)):
        return anp.array(point).reshape(-1)
    return np.array(point, dtype=float, ndmin=1)


def describe(point: Sequence[Array]) -> str:
    options = {"threshold": 6, "separator": ", ", "formatter": {"all": "{:.6g}".format}}
    return " and ".join(np.array2string(part, **options) for part in point)  # type: ignore[arg-type]


def _fits(shape: tuple[int, ...], wanted: tuple[int, ...]) -> bool:
    return [n for n in shape if n != 1] == [n for n in wanted if n != 1]


def _is_arithmetic(error: Exception) -> bool:
    return isinstance(error, ArithmeticError | np.linalg.LinAlgError) or (
        isinstance(error, ValueError) and any(text in str(error) for text in _ARITHMETIC_MESSAGES)
    )


def _is_ours(frame: Any) -> bool:
    return str(frame.f_globals.get("__name__")).startswith(
        ("twoscale_check.", "twoscale_strategies")
    )


def _place(error: Exception) -> str:
    """The last line of the user's own code that an exception passed through."""
    places = [
        f" at {frame.f_code.co_filename}:{line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not _is_ours(frame) and not frame.f_code.co_filename.startswith(_LIBRARIES)
    ]
    return places[-1] if places else ""
