"""The places where Python forces an uncertain quantity to become one number or one branch.

`float(e)`, `math.sqrt(e)`, `max(a, b)` and `if a <= b` cannot carry an error. Whoever needs a
sound verdict records these choices, and runs the code again with the other answers.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass
class Choices:
    """`side(n)` picks the low (0) or high (1) answer to the n-th open choice; None, the usual."""

    side: Callable[[int], int] | None = None
    count: int = 0
    branches: list[Any] = field(default_factory=list)
    """Every relation that was used as a truth value, open or not."""


_current: ContextVar[Choices | None] = ContextVar("choices", default=None)


@contextmanager
def recording(choices: Choices) -> Iterator[None]:
    token = _current.set(choices)
    try:
        yield
    finally:
        _current.reset(token)


def choose(usual: T, low: T, high: T) -> T:
    choices = _current.get()
    if choices is None or low == high:
        return usual
    choices.count += 1
    return usual if choices.side is None else (low, high)[choices.side(choices.count - 1)]


def note_branch(relation: object) -> None:
    choices = _current.get()
    if choices is not None:
        choices.branches.append(relation)
