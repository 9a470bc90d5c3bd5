"""How quantities are being evaluated: by which rules, in which arithmetic and until when."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, Generic, ParamSpec, TypeVar

from .errors import Inconclusive

P = ParamSpec("P")
T = TypeVar("T")
Overrides = Mapping[Callable[..., Any], Callable[..., Any]]

_independent = ContextVar("independent", default=False)
_overrides: ContextVar[Overrides | None] = ContextVar("overrides", default=None)
_deadline: ContextVar[tuple[float, float] | None] = ContextVar("deadline", default=None)


@contextmanager
def _holding(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def independently(on: bool = True) -> AbstractContextManager[None]:
    """Evaluate on other nodes and fresh random points, to confirm an earlier result."""
    return _holding(_independent, on)


def is_independent() -> bool:
    return _independent.get()


class per_evaluation(Generic[T]):
    """A cached property that an independent evaluation computes afresh."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute
        self._keys = (f"_{compute.__qualname__}", f"_{compute.__qualname__}_independent")
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        cache: dict[str, T] = instance.__dict__
        key = self._keys[_independent.get()]
        if key not in cache:
            cache[key] = self._compute(instance)
        return cache[key]


def overridden(overrides: Overrides | None) -> AbstractContextManager[None]:
    """Swap `overridable` quantities for others, such as their ball-arithmetic versions."""
    return _holding(_overrides, overrides)


def overridable(quantity: Callable[P, T]) -> Callable[P, T]:
    """Mark a floating-point quantity. While others are overridden, it never runs as it is."""

    @wraps(quantity)
    def dispatch(*args: P.args, **kwargs: P.kwargs) -> T:
        overrides = _overrides.get()
        if overrides is None:
            return quantity(*args, **kwargs)
        if dispatch not in overrides:
            raise Inconclusive(f"{quantity.__name__} has no ball-arithmetic form")
        replaced: T = overrides[dispatch](*args, **kwargs)
        return replaced

    return dispatch


class OutOfTime(Inconclusive):
    """The time budget is spent. Searches that skip inconclusive points must let this pass."""


def time_budget(seconds: float) -> AbstractContextManager[None]:
    """A budget inside another cannot outlast it."""
    deadline = (time.monotonic() + seconds, seconds)
    return _holding(_deadline, min(deadline, _deadline.get() or deadline))


def time_left() -> float:
    deadline = _deadline.get()
    return math.inf if deadline is None else deadline[0] - time.monotonic()


def check_time() -> None:
    deadline = _deadline.get()
    if deadline is not None and time.monotonic() > deadline[0]:
        raise OutOfTime(
            f"the time budget of {deadline[1]:g} s ran out; "
            "make the function cheaper or raise --twoscale-timeout"
        )
