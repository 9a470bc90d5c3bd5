"""The text of a script, built up piece by piece and tried before it is handed out."""

import ast
import builtins
import inspect
import keyword
import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from decimal import MAX_EMAX, MIN_EMIN, Context, localcontext
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ...claims import Claim
from ...errors import Inconclusive
from ...evaluation import check_time
from ...functions.base import Function
from ...functions.formula import source
from . import toolkit

WIDTH = 96
_IMPORTS = {
    "math": "import math",
    "Decimal": "from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, setcontext",
    "np": "\nimport numpy as np",
}
_FROM_SCIPY = {"interpolate", "special", "stats"}
_ENDING = """\
if __name__ == "__main__":
    setcontext(Context(Emin=MIN_EMIN, Emax=MAX_EMAX, traps=[]))
    np.seterr(all="ignore")
    pairs = [sides(order) for order in {orders}]
    for left, right in pairs:
        print(f"left side {{left:.10g}}, right side {{{right}:.10g}}")
    broken = violated(pairs{options})
    print("The statement is violated." if broken else "The statement is not violated here.")
    raise SystemExit(0 if broken else 1)"""
_WIDE = Context(Emin=MIN_EMIN, Emax=MAX_EMAX, traps=[])
_RESERVED = {*vars(toolkit), *vars(builtins), *keyword.kwlist}
_RESERVED |= {"sides", "order", "subject", "claim", "left", "right", "pairs", "broken", *"xyzt"}


class Script(NamedTuple):
    source: str | None
    note: str


class Unwritable(Exception):
    """Why something cannot be put in a stand-alone script."""


def literal(value: Any, digits: int | None = None) -> str:
    """Code for a number or an array, exact unless `digits` is given."""
    array = np.asarray(value, dtype=float)
    if array.ndim == 2 and len(array) > 2 and np.array_equal(array, np.diag(np.diag(array))):
        return f"np.diag({literal(np.diag(array))})"
    if array.ndim == 1 and array.size > 3 and (array == array[0]).all():
        return f"np.full({array.size}, {literal(array[0])})"
    if digits:
        array = np.vectorize(lambda number: float(f"{number:.{digits}g}"))(array)
    text = repr(array.tolist()).replace("inf", "np.inf").replace("nan", "np.nan")
    return f"np.array({text})" if array.ndim else text


def comment(text: str) -> str:
    """Any text as comment lines. Only printable characters remain, so none can end the comment."""
    printable = "".join(char if char.isprintable() else " " for char in text)
    return textwrap.fill(printable, WIDTH, initial_indent="# ", subsequent_indent="# ")


class Program:
    """`definitions` go at the top level, and `steps` into the function `sides(order)`."""

    def __init__(self) -> None:
        self.definitions: list[str] = []
        self.steps: list[str] = []
        self.needs_subject = False
        self._names = set(_RESERVED)

    def name(self, wish: str) -> str:
        stem = wish if wish.isascii() and wish.isidentifier() else "value"
        names = (stem if n == 1 else f"{stem}_{n}" for n in range(1, len(self._names) + 2))
        chosen = next(name for name in names if name not in self._names)
        self._names.add(chosen)
        return chosen

    def define(self, wish: str, code: str) -> str:
        name = self.name(wish)
        wrapped = textwrap.wrap(f"{name} = {code}", WIDTH, break_on_hyphens=False)
        # Only what is inside brackets can be broken across lines.
        self.definitions.append("\n    ".join(wrapped) if code[-1] in ")]" else f"{name} = {code}")
        return name

    def step(self, wish: str, code: str) -> str:
        name = self.name(wish)
        self.steps.append(f"{name} = {code}")
        return name

    def function(
        self, wish: str, function: Function, path: str | None = None, points: str = "xy"
    ) -> str:
        """Write the function out, or else reach it by `path` from the user's own object."""
        name = self.name(wish)
        if code := source(function, name, list(points)):
            self.definitions.append(f"\n\n{code}\n\n")
            return name
        if path is None:
            raise Unwritable(f"{wish} has no short formula")
        self.needs_subject = True
        return path

    def body(self, *results: str) -> str:
        steps = [*self.steps, f"return {', '.join(results)}"]
        sides = "def sides(order):\n" + textwrap.indent("\n".join(steps), "    ")
        return "\n".join([*self.definitions, "\n", sides])


def assembled(
    header: str, body: str, orders: Sequence[int], factor: str = "", floor: float = 0.0
) -> str:
    """The part that the reader came for goes first, and the tools after it."""
    options = (f", {factor}" if factor else "") + (f", floor={floor}" if floor else "")
    right = f"wide({factor}) * wide(right)" if factor else "right"
    ending = _ENDING.format(orders=orders, right=right, options=options)
    code = "\n\n".join([body, *_tools_for(f"{body}\n{ending}"), ending])
    names = _names_in(code)
    imports = [line for name, line in _IMPORTS.items() if name in names]
    if modules := sorted(_FROM_SCIPY & names):
        imports.append(f"from scipy import {', '.join(modules)}")
    return re.sub(r"\n{3,}", "\n\n", "\n".join([header, *imports, "", code, ""]))


def tried(body: str, orders: Sequence[int], claim: Claim | None = None) -> list[Any]:
    """Both sides as the script will compute them, by a coarse rule and by a fine one."""
    namespace = {**vars(toolkit), "claim": claim, "subject": claim and claim.subject}
    exec(body, namespace)
    with localcontext(_WIDE), np.errstate(all="ignore"):
        return [namespace["sides"](order) for order in orders]


def violated(pairs: Sequence[Any], factor: float = 1, floor: float = 0) -> bool:
    """The script's verdict. The excess is relative to the sides, or to `floor` if that is more."""
    with localcontext(_WIDE):
        return toolkit.violated(pairs, factor, floor)


def first_of(attempts: Iterable[Callable[[], str]], last_resort: Callable[[], str]) -> Script:
    """The first attempt that succeeds, or else one that leans on this package, and says why."""
    obstacle = "this kind of witness has no plain form"
    for attempt in attempts:
        try:
            check_time()
            code = attempt()
            how = "imports your file" if "claims_in" in _names_in(code) else "stands alone"
            return Script(code, f"{how}, and recomputes both sides by plain quadrature")
        except (Unwritable, Inconclusive) as error:
            obstacle = str(error)
        except (ArithmeticError, ValueError) as error:
            obstacle = f"plain quadrature ends in {type(error).__name__}"
    try:
        return Script(last_resort(), f"repeats the check with this package, since {obstacle}")
    except Unwritable as error:
        return Script(None, f"none, since {obstacle} and {error}")


def _names_in(code: str) -> set[str]:
    return {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}


@cache
def _tools() -> dict[str, str]:
    """The toolkit's definitions in order, with functions stripped of their annotations."""
    tools = {}
    for node in ast.parse(inspect.getsource(toolkit)).body:
        if isinstance(node, ast.FunctionDef):
            for part in ast.walk(node):
                if isinstance(part, ast.FunctionDef):
                    part.returns = None
                elif isinstance(part, ast.arg):
                    part.annotation = None
            tools[node.name] = ast.unparse(node).replace(", strict=True", "")
    return tools


def _tools_for(code: str) -> list[str]:
    tools, wanted = _tools(), _names_in(code)
    for name in reversed(tools):  # each tool uses only those before it
        if name in wanted:
            wanted |= _names_in(tools[name])
    return [text for name, text in tools.items() if name in wanted]
