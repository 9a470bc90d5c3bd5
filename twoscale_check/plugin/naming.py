"""Finds the measures and kernels in a module, and gives them ids that do not change."""

from collections.abc import Container, Iterator
from itertools import count
from typing import Any

from ..claims import Claimable

MAX_NESTING = 5


def named_objects(namespace: dict[str, Any]) -> dict[int, tuple[str, Claimable]]:
    """By `id`, each object with the first expression that reaches it, such as `family[2]`."""
    found: dict[int, tuple[str, Claimable]] = {}
    visited: set[int] = set()
    for name, value in list(namespace.items()):
        if not name.startswith("__"):
            for label, subject in _within(name, value, visited, MAX_NESTING):
                found.setdefault(id(subject), (printable(label), subject))
    return found


def _within(
    label: str, value: Any, visited: set[int], depth: int
) -> Iterator[tuple[str, Claimable]]:
    # isinstance would wake lazy proxies, which answer to __class__.
    if issubclass(type(value), Claimable):
        yield label, value
    elif issubclass(type(value), list | tuple | dict) and depth and id(value) not in visited:
        visited.add(id(value))
        pairs = value.items() if isinstance(value, dict) else enumerate(value)
        for position, (key, member) in enumerate(pairs):
            if issubclass(type(member), Claimable | list | tuple | dict):
                # An address in the key's text would differ between xdist workers.
                index = position if " at 0x" in str(key) else key
                yield from _within(f"{label}[{index}]", member, visited, depth - 1)


def printable(name: str) -> str:
    """`name` as one part of a node id: on one line, and without the separator."""
    shown = "".join(char if char.isprintable() else repr(char)[1:-1] for char in name)
    return shown.replace("::", ":.")


def unused(name: str, used: Container[str]) -> str:
    """`name`, or else the first of `name-2`, `name-3`, ... that is free."""
    candidates = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(candidate for candidate in candidates if candidate not in used)
