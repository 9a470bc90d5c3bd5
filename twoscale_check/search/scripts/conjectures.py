"""The script for a false conjecture, written by running it once with quantities that keep notes."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ...evaluation import overridden
from ...functions.phi import Phi
from ...functions.user import as_function
from ...measures import divergences, transport
from ...measures.functionals import Functionals
from ...measures.measure import Measure
from ...quadrature.estimate import Estimate, Quantity, exact
from ...quadrature.relation import Relation
from ..examples import code_for
from ..faults import extra
from ..result import Result
from ..trials import Conjecture, Trial
from .laws import LawProgram
from .program import Unwritable, assembled, comment, first_of, literal, tried, violated

DEPTHS = (50.0, 250.0)
FLOOR = 1e-4
"""Sides smaller than this are compared by their difference, in which plain floats leave noise."""
_QUANTITIES: tuple[Callable[..., Estimate], ...] = (
    *(
        getattr(Functionals, name)
        for name in ("expect", "variance", "entropy", "phi_entropy", "energy")
    ),
    *(getattr(divergences, name) for name in ("tv", "kl", "renyi", "f_divergence", "fisher")),
    transport.w1,
    transport.w2,
)
_INFIX: dict[np.ufunc, str] = {
    np.add: "+",
    np.subtract: "-",
    np.multiply: "*",
    np.divide: "/",
    np.power: "**",
}
_LONGEST_EXPRESSION = 2000


@dataclass(frozen=True, eq=False, repr=False)
class _Noted(Estimate):
    """An estimate with the code that recomputes it, or None if some part of it has no code."""

    code: str | None = None

    def carry(self, result: Estimate, ufunc: np.ufunc, operands: Sequence[Quantity]) -> Estimate:
        parts = [_code_of(operand) for operand in operands]
        if None in parts or sum(len(part or "") for part in parts) > _LONGEST_EXPRESSION:
            return _noted(result, None)
        if ufunc in _INFIX:
            return _noted(result, f"({parts[0]} {_INFIX[ufunc]} {parts[1]})")
        module = "np" if hasattr(np, ufunc.__name__) else "special"
        return _noted(result, f"{module}.{ufunc.__name__}({', '.join(map(str, parts))})")

    def __float__(self) -> float:
        raise Unwritable("the conjecture turns a quantity into a plain float")


def _noted(estimate: Estimate, code: str | None) -> _Noted:
    return _Noted(
        estimate.value, estimate.error, estimate.doubt, estimate.lower, estimate.upper, code
    )


def _code_of(quantity: Quantity) -> str | None:
    if isinstance(quantity, Estimate):
        return getattr(quantity, "code", None)
    text = literal(np.ravel(quantity)[0])
    return f"({text})" if text.startswith("-") else text


class _Overrides(dict[Callable[..., Any], Callable[..., Any]]):
    """Whatever has no code, such as `kernel.at`, runs as usual and keeps no notes."""

    def __contains__(self, quantity: object) -> bool:
        return True

    def __missing__(self, quantity: Callable[..., Any]) -> Callable[..., Any]:
        def as_usual(*args: Any, **kwargs: Any) -> Any:
            with overridden(None):
                return quantity(*args, **kwargs)

        return as_usual


class _Transcript:
    """Stands in for each quantity, and writes down how to compute it."""

    def __init__(self, depth: float) -> None:
        self.program = LawProgram(depth)
        self._wishes: dict[int, str] = {}
        self._written: dict[int, tuple[str, object]] = {}

    def relations(self, conjecture: Conjecture, trial: Trial) -> list[Relation]:
        overrides = {quantity: partial(self._quantity, quantity) for quantity in _QUANTITIES}

        def transcribed(**arguments: Any) -> Any:
            self._wishes = {id(value): name for name, value in arguments.items()}
            with overridden(_Overrides({**overrides, exact: self._exact})):
                return conjecture.function(**arguments)

        again = replace(conjecture, function=transcribed).evaluate(trial.source)
        if not again.violated:
            raise Unwritable(str(again.error or again.undecided))
        return [relation for relation in again.relations if relation.status == "violated"]

    def _exact(self, value: Quantity) -> Estimate:
        if isinstance(value, Estimate):
            return value
        return _noted(Estimate(np.ravel(value)[0]), _code_of(value))

    def _quantity(self, quantity: Callable[..., Estimate], *args: Any, **kwargs: Any) -> Estimate:
        values = list(inspect.signature(quantity).bind(*args, **kwargs).arguments.values())
        with overridden(None):
            estimate = quantity(*args, **kwargs)
            codes = [self._argument(value, values[0].dim) for value in values]
        tool = quantity.__name__
        name = "_".join([tool, *filter(str.isidentifier, codes)])
        if tool == "energy" and isinstance(values[-1], Phi):
            tool = "phi_energy"
        elif tool == "fisher":
            codes = [codes[0], *map(self.program.potential, codes)]
        return _noted(estimate, self.program.step(name, f"float({tool}({', '.join(codes)}))"))

    def _argument(self, value: Any, dim: int) -> str:
        if not (isinstance(value, Measure) or callable(value)):
            return "None" if value is None else literal(value)
        if id(value) not in self._written:  # the value is kept, so that its id is not reused
            self._written[id(value)] = self._write(value, dim), value
        return self._written[id(value)][0]

    def _write(self, value: Any, dim: int) -> str:
        if isinstance(value, Measure):
            return self.program.measure(self._wishes.get(id(value), "law"), value)
        if isinstance(value, Phi):
            return self.program.phi(value)
        function = as_function(value, dim, role="test function")
        self.program.resolve(function.breaks if dim == 1 else ())
        return self.program.function(self._wishes.get(id(value), "g"), function)


def with_script(result: Result, conjecture: Conjecture, trial: Trial) -> Result:
    """`result`, with a script that reproduces the violation in `trial`. Never raises."""
    attempts = (partial(_transcribed, result, conjecture, trial, depth) for depth in DEPTHS)
    details, script = dict(result.details), None
    with extra("script", details):
        script, details["script"] = first_of(attempts, partial(_rerun, result, conjecture, trial))
    return replace(result, details=details, script=script)


def _header(result: Result, about: str) -> str:
    example = result.counterexample
    chosen = [f"{name} = {text}" for name, text in example.formulas.items()] if example else []
    lines = [f"The conjecture at {result.location}: {result.inequality}", *chosen, about]
    return "\n".join(map(comment, lines))


def _transcribed(result: Result, conjecture: Conjecture, trial: Trial, depth: float) -> str:
    transcript = _Transcript(depth)
    relation = transcript.relations(conjecture, trial)[0]
    program, codes = transcript.program, []
    for side in sorted((relation.left, relation.right), key=lambda side: -side.value):
        is_plain = type(side) is Estimate and side.error <= 1e-15 * abs(side.value)
        codes.append(literal(side.value) if is_plain else _code_of(side))
    if None in codes or not any(
        isinstance(side, _Noted) for side in (relation.left, relation.right)
    ):
        raise Unwritable(
            "it uses a quantity other than a mean, an entropy, an energy or a divergence"
        )
    program.steps += [f"left = {codes[0]}", f"right = {codes[1]}"]
    body = program.body("left", "right")
    pairs = tried(body, program.orders)
    floor = FLOOR if "float(" in body else 0.0
    if not (violated(pairs, floor=floor) and _agrees(pairs[-1], relation)):
        raise Unwritable("plain quadrature is not accurate enough to show it")
    about = (
        "Both sides, by two plain quadrature rules. Exits with 0 if left > right. Plain numbers "
        "are as the conjecture computed them, and its hypotheses are not checked again."
    )
    return assembled(_header(result, about), body, program.orders, floor=floor)


def _agrees(pair: Sequence[Any], relation: Relation) -> bool:
    """Whether the script's violation is the one that was found, and no artefact of its own."""
    return bool(float(pair[0]) - float(pair[1]) <= 1.1 * abs(relation.margin))


def _located(function: Any) -> tuple[str, str]:
    """An import, and an expression that then gives the conjecture."""
    if statement := getattr(getattr(function, "func", None), "id", None):
        return "theorems.catalogue import STATEMENTS", f"STATEMENTS[{statement!a}]"
    written = inspect.unwrap(function)
    if not written.__qualname__.isidentifier():
        raise Unwritable("the conjecture is not at the top level of its file")
    file = written.__code__.co_filename
    return "search.scripts.loading import module_at", f"module_at({file!a}).{written.__qualname__}"


def _rerun(result: Result, conjecture: Conjecture, trial: Trial) -> str:
    origin, function = _located(conjecture.function)
    given = {**getattr(conjecture.function, "keywords", {}), **conjecture.arguments(trial.source)}
    codes = {key: code_for(value) for key, value in given.items()}
    if any(" at 0x" in code or code.startswith("<") for code in codes.values()):
        raise Unwritable("an argument of the conjecture cannot be written as code")
    arguments = "".join(f"    {key!a}: {code},\n" for key, code in codes.items())
    about = "It imports the conjecture and evaluates it. It exits with 0 on a violation."
    return f"""\
{_header(result, about)}
import sys

import numpy as np
import twoscale_check as ts
import twoscale_strategies as tst
from twoscale_check.search.scripts.loading import relations_at
from twoscale_check.{origin}

arguments = {{
{arguments}}}
relations = relations_at({function}, arguments)
for relation in relations:
    print(f"{{relation}}: {{relation.status}}")
sys.exit(not any(relation.status == "violated" for relation in relations))
"""
