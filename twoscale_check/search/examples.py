"""A conjecture and its examples in words and in code."""

import ast
import inspect
import re
import sys
import textwrap
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..quadrature.relation import Relation
from .faults import place
from .recipes import Rejected
from .result import Example
from .trials import Conjecture, Trial

_BARE_NAME = re.compile(
    r"""(?P<string>'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")"""
    r"|(?<![\w.])(?:array(?=\()|inf\b|nan\b)|(?<=dtype=)[a-z]+\d+"
)
"""NumPy's names as reprs print them, and string literals, which are to be left alone."""


def code_for(value: object) -> str:
    """A repr that keeps every digit, to be evaluated with `np`, `ts` and `tst` imported."""
    if isinstance(value, np.ufunc) and hasattr(np, value.__name__):
        return f"np.{value.__name__}"
    with np.printoptions(floatmode="unique", threshold=sys.maxsize, linewidth=sys.maxsize):
        text = re.sub(r"\n\s*", " ", repr(value))
    return _BARE_NAME.sub(lambda match: match["string"] or f"np.{match[0]}", text)


def _formula(value: object) -> str:
    if type(value) in (tuple, list):
        return f"({', '.join(map(_formula, value))})"  # type: ignore[call-overload]
    if isinstance(value, np.ufunc) or inspect.isfunction(value):
        return value.__name__
    return str(value.tolist() if isinstance(value, np.ndarray) else value)


def example_of(arguments: Mapping[str, Any], trial: Trial, relation: Relation) -> Example:
    formulas = {name: _formula(value) for name, value in arguments.items()}
    if trial.notes:
        formulas["noted"] = "\n".join(trial.notes)
    code = {name: code_for(value) for name, value in arguments.items()}
    return Example(formulas, code, str(relation.left), str(relation.right), relation.ratio)


def call_in_code(conjecture: Conjecture, trial: Trial) -> dict[str, str]:
    """The arguments, as a detail of a result; none if it was drawing them that failed."""
    try:
        arguments = conjecture.arguments(trial.source)
    except (Exception, Rejected):
        return {}
    return {"with": "\n".join(f"{name} = {code_for(value)}" for name, value in arguments.items())}


def dimension_of(arguments: Mapping[str, Any]) -> int | None:
    groups = (value if isinstance(value, tuple) else (value,) for value in arguments.values())
    dims = (getattr(value, "dim", None) for group in groups for value in group)
    return max((dim for dim in dims if isinstance(dim, int)), default=None)


def location_of(function: Callable[..., Any]) -> str:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return place(code.co_filename, code.co_firstlineno) if code else ""


def inequality_of(function: Callable[..., Any]) -> str:
    """What the function returns, as its author wrote it."""
    try:
        definition = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    except (OSError, TypeError, SyntaxError):
        return ""
    last = definition.body[-1] if isinstance(definition, ast.FunctionDef) else None
    return ast.unparse(last.value) if isinstance(last, ast.Return) and last.value else ""
