"""The form in which a statement of the paper is declared, and how a declaration is checked."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, wraps
from typing import Any, Literal

from hypothesis.strategies import SearchStrategy

from ..search.conjecture import run_conjecture
from ..search.result import Result

Form = Literal["printed", "corrected"]
Strategies = Mapping[str, SearchStrategy[Any] | Callable[[int], SearchStrategy[Any]]]
"""By argument: a strategy, or a function from the dimension to one, such as `tst.measures`."""
Body = Callable[..., Any]

KERNEL_CONSTANTS = ("exc", "exc_l1", "var", "mgf", "poincare", "log_sobolev")
"""A body's parameter with one of these names receives that constant of its `kernel`."""
BUDGET_SHARES = {1: 1.0, 2: 0.08, 3: 0.02}
"""An example costs far more in higher dimensions, so they get this share of the budget."""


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
    tight_at: Sequence[Mapping[str, Any]] = ()
    """Arguments at which it is, pinned for the true form where a short search may miss them."""
    also_at: Sequence[Mapping[str, Any]] = ()
    """More for the true form, so that even the shortest search goes beyond Gaussians."""
    correction: Correction | None = None
    """If given, the printed form is false, and the body takes `corrected: bool = False`."""
    pinned: Sequence[Mapping[str, Any]] = ()
    """Counterexamples to the printed form that the search is not expected to find."""
    dims: Sequence[int] = (1,)
    budget: float = 0.1
    """For the true form, as a multiple of what a user's conjecture gets."""
    falsifying_budget: float = 1.0
    """The same for a false form, whose search ends soon after it succeeds."""

    @property
    def forms(self) -> tuple[Form, ...]:
        return ("printed", "corrected") if self.correction else ("printed",)

    @property
    def constants(self) -> tuple[str, ...]:
        """The constants of the kernel that the body takes."""
        parameters = inspect.signature(self.body).parameters
        return tuple(name for name in KERNEL_CONSTANTS if name in parameters)

    def strategies(self, dim: int = 1, form: Form = "printed") -> dict[str, SearchStrategy[Any]]:
        changes = self.correction.over if self.correction and form == "corrected" else {}
        return {
            name: strategy if isinstance(strategy, SearchStrategy) else strategy(dim)
            for name, strategy in {**self.over, **changes}.items()
        }

    def __call__(self, **arguments: Any) -> Any:
        """Constants that are not passed are those which the drawn kernel knows."""
        missing = [name for name in self.constants if name not in arguments]
        known = {name: getattr(arguments["kernel"], name) for name in missing}
        return self.body(**arguments, **known)

    def check(self, form: Form) -> Result:
        """Search for a counterexample to one form, in each dimension until one is found."""
        results = []
        for dim in self.dims:
            results.append(self._search(form, dim))
            if results[-1].verdict != "survived":
                break
        result = results[-1]
        if result.verdict == "survived":
            result = max(results, key=lambda found: found.tightness or 0.0)
        context = {
            "place": self.place,
            "hypotheses": self.hypotheses,
            "tight for": self.tight,
            "dimensions searched": ", ".join(str(found.dim) for found in results),
        }
        corrected = self.correction if form == "corrected" else None
        return replace(
            result,
            inequality=corrected.formula if corrected else self.formula,
            statement=self.id,
            form=form,
            expected="falsified" if self._is_false(form) else "survived",
            details={label: line for label, line in context.items() if line} | result.details,
        )

    def _is_false(self, form: Form) -> bool:
        return self.correction is not None and form == "printed"

    def _search(self, form: Form, dim: int) -> Result:
        false = self._is_false(form)
        function = partial(self, corrected=True) if form == "corrected" else partial(self)
        result = run_conjecture(
            wraps(self.body)(function),
            self.strategies(dim, form),
            key=f"{self.id}:{form}:{dim}",
            pinned=(self.pinned if false else [*self.tight_at, *self.also_at]) if dim == 1 else (),
            budget=(self.falsifying_budget if false else self.budget) * BUDGET_SHARES[dim],
            polish=0.05 if false else 0,
        )
        return replace(result, dim=dim)


def statement(id: str, place: str, formula: str, **fields: Any) -> Callable[[Body], Statement]:
    """Declare the decorated conjecture to be the paper's `formula`; `Statement` has the rest."""
    return lambda body: Statement(id, body, place, formula, **fields)


def declared_in(*modules: object) -> Sequence[Statement]:
    """The statements that these modules hold, each once, in the order of declaration."""
    values = (value for module in modules for value in vars(module).values())
    return list({value.id: value for value in values if isinstance(value, Statement)}.values())
