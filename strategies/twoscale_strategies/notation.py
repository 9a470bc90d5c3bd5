"""Drawn values as formulas for people and as code that rebuilds them exactly."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from twoscale_check.arguments import Array


def _code(value: Any) -> str:
    """Arrays are written as lists, which keep every digit, and a lone entry as a number."""
    if isinstance(value, np.ndarray):
        return _code(value.item() if value.size == 1 else value.tolist())
    if isinstance(value, list):
        return f"[{', '.join(map(_code, value))}]"
    return f"float('{value}')" if value in (math.inf, -math.inf) else repr(value)


def call(owner: object, *arguments: Any, **options: Any) -> str:
    """The call of the owner's class with these arguments. Options that are None are left out."""
    written = [_code(argument) for argument in arguments]
    written += [f"{key}={_code(value)}" for key, value in options.items() if value is not None]
    return f"tst.{type(owner).__name__}({', '.join(written)})"


def number(value: Array | float) -> str:
    """A number, a vector or a matrix."""
    array = np.asarray(value)
    if array.size == 1:
        return f"{array.item() + 0.0:.8g}"
    return f"[{', '.join(map(number, array))}]"


def box(ends: Array) -> str:
    return " × ".join(f"({number(low)}, {number(high)})" for low, high in ends)


def grouped(text: str) -> str:
    """In brackets, if a sign outside all brackets would bind more loosely than a product."""
    depth = 0
    for index, character in enumerate(text):
        depth += (character in "([") - (character in ")]")
        if depth == 0 and text[index : index + 3] in (" + ", " - "):
            return f"({text})"
    return text


def multiple(factor: Array | float, text: str) -> str:
    written = number(factor)
    if not np.any(factor):
        return "0"
    return {"1": "", "-1": "-"}.get(written, f"{written}·") + (
        text if written == "1" else grouped(text)
    )


def added(terms: Iterable[str]) -> str:
    return " + ".join(term for term in terms if term != "0").replace("+ -", "- ") or "0"


def standardised(text: str, centre: Array | float, width: float = 1.0) -> str:
    """(text - centre) / width, without the parts that change nothing."""
    moved = added([text, number(-centre)]) if np.any(centre) else text
    return moved if width == 1 else f"{grouped(moved)}/{number(width)}"
