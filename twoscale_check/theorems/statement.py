"""The form in which a statement of the paper is declared, and how a declaration is checked."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, wraps
from typing import Any, Literal

from hypothesis.strategies import SearchStrategy

from ..search.result import Result

Form = Literal["printed", "corrected"]
Strategies = Mapping[str, SearchStrategy[Any]]
Body = Callable[..., Any]

KERNEL_CONSTANTS = ("exc", "exc_l1", "var", "mgf", "poincare", "log_sobolev")
"""A body's parameter with one of these names receives that constant of its `kernel`."""


@dataclass(frozen=True)
class Correction:
    """What is true in place of a false statement. `over` replaces some of its strategies."""

    formula: str
    flaw: str
    """Why the printed form fails, in a sentence."""
    counterexample: str
    """One that a reader can check, for the docs. The search never sees it."""
    over: Strategies = field(default_factory=dict)


@dataclass(frozen=True)
class Statement:
    """A conjecture, `body`, with its place in the paper. Calling it evaluates the body."""

    id: str
    body: Body
    place: str
    formula: str
    over: Strategies
    hypotheses: str = ""
    tight: str = ""
    """Where the true form is an equality, if anywhere."""
    correction: Correction | None = None
    """If given, the printed form is false, and the body takes `corrected: bool = False`."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """For the search, as `conjecture` takes them. `pinned` applies to the printed form only."""

    @property
    def forms(self) -> tuple[Form, ...]:
        return ("printed", "corrected") if self.correction else ("printed",)

    @property
    def constants(self) -> tuple[str, ...]:
        """The constants of the kernel that the body takes."""
        parameters = inspect.signature(self.body).parameters
        return tuple(name for name in KERNEL_CONSTANTS if name in parameters)

    def __call__(self, **arguments: Any) -> Any:
        """Constants that are not passed are those which the drawn kernel knows."""
        missing = [name for name in self.constants if name not in arguments]
        known = {name: getattr(arguments["kernel"], name) for name in missing}
        return self.body(**arguments, **known)

    def check(self, form: Form) -> Result:
        """Search for a counterexample to one form."""
        from ..search.conjecture import run_conjecture

        formula, over, options = self.formula, self.over, dict(self.options)
        function: Body = self
        if self.correction and form == "corrected":
            formula, over = self.correction.formula, {**over, **self.correction.over}
            function = partial(self, corrected=True)
            options.pop("pinned", None)
        named = wraps(self.body)(partial(function))
        result = run_conjecture(named, over, key=f"{self.id}:{form}", **options)
        return replace(
            result,
            inequality=formula,
            statement=self.id,
            form=form,
            expected="falsified" if self.correction and form == "printed" else "survived",
            details={**self._context(), **result.details},
        )

    def _context(self) -> dict[str, str]:
        lines = {"place": self.place, "hypotheses": self.hypotheses, "tight for": self.tight}
        return {label: line for label, line in lines.items() if line}


def statement(
    id: str,
    place: str,
    formula: str,
    *,
    over: Strategies,
    hypotheses: str = "",
    tight: str = "",
    correction: Correction | None = None,
    **options: Any,
) -> Callable[[Body], Statement]:
    """Declare the decorated conjecture to be the paper's `formula`, drawing its arguments `over`."""
    return lambda body: Statement(
        id, body, place, formula, over, hypotheses, tight, correction, options
    )


def declared_in(*modules: object) -> Sequence[Statement]:
    """The statements that these modules hold, each once, in the order of declaration."""
    values = (value for module in modules for value in vars(module).values())
    return list({value.id: value for value in values if isinstance(value, Statement)}.values())
