"""One evaluation of a conjecture, and how near it came to a violation."""

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import hypothesis
import numpy as np
from hypothesis.strategies import SearchStrategy

from ..errors import DefinitionError, Inconclusive
from ..evaluation import OutOfTime
from ..functions.base import Function
from ..functions.user import hinted
from ..quadrature.choices import Choices, recording
from ..quadrature.estimate import Estimate
from ..quadrature.relation import Relation
from .recipes import Recipe, Rejected, Source, Tape, drawing, following

Relations = list[Relation]

FAR = 100.0
"""Scores lie within ±FAR for examples that meet the hypotheses, and below for the rest."""
NO_RATIO = -FAR / 2
_OUTSIDE = -1000 * FAR
_COARSE = 0.05
_NEGLIGIBLE = 1e-9
"""A tie says nothing if its error is over _COARSE of its sides, unless that is _NEGLIGIBLE."""

_assumed: ContextVar[Relations | None] = ContextVar("assumed", default=None)


def assume(hypothesis_: Relation | bool, /) -> None:
    """Keep this example only if the relation holds beyond its error.

    A plain truth value works too, but a relation tells the search which way to go.
    """
    assumed = _assumed.get()
    if isinstance(hypothesis_, Relation):
        if assumed is not None:
            assumed.append(hypothesis_)
        holds = hypothesis_.certain
    elif isinstance(hypothesis_, bool | np.bool_):
        holds = bool(hypothesis_)
    elif isinstance(hypothesis_, np.ndarray | list | tuple):
        for entry in np.ravel(hypothesis_):
            assume(entry)
        return
    else:
        raise DefinitionError(f"ts.assume needs a relation such as a <= b, not {hypothesis_!r}")
    if not holds:
        if assumed is None:  # Under a plain @given.
            hypothesis.reject()
        raise Rejected


def closeness(relation: Relation) -> float:
    """What the search maximises: log(left / right) at the cautious end of the errors.

    It is positive for a violation. Sides that are not positive are measured by their difference,
    counted from NO_RATIO: shrinking both to nothing would otherwise look like the best progress.
    """
    (left, left_high), (right_low, right) = relation.left.likely, relation.right.likely
    excess = max(left - right, right_low - left_high) if relation.identity else left - right
    if left > 0 and right_low > 0 and not relation.identity:
        score = max(math.log(left) - math.log(right), NO_RATIO + 1)
    elif excess > 0:
        score = math.asinh(excess)
    elif relation.identity or (left <= 0 <= left_high and right >= 0):
        return -FAR
    else:
        score = NO_RATIO + math.asinh(excess)
    return -FAR if math.isnan(score) else min(max(score, -FAR), FAR)


def slack(relation: Relation) -> float:
    """How safely a hypothesis or a branch holds: the room between the sides, compressed."""
    room = math.asinh(relation.right.lower - relation.left.upper)
    return -FAR if math.isnan(room) else min(max(room, -FAR), FAR)


def is_informative(relation: Relation) -> bool:
    """Whether a violation would have shown: `x <= inf` and a tie in a fog say nothing."""
    left, right = relation.left, relation.right
    if relation.status != "holds":
        return relation.status == "violated"
    if math.isinf(left.value) or math.isinf(right.value):
        return False
    allowed = max(_COARSE * max(abs(left.value), abs(right.value)), _NEGLIGIBLE)
    return left.likely[1] <= right.likely[0] or left.error + right.error <= allowed


@dataclass(eq=False)
class Trial:
    """`relations` is empty if it was rejected, undecided (`doubt`) or broken (`error`)."""

    recipe: Recipe
    fixed: Mapping[str, Any]
    relations: Relations = field(default_factory=list)
    assumed: Relations = field(default_factory=list)
    choices: Choices = field(default_factory=Choices)
    notes: list[str] = field(default_factory=list)
    rejected: bool = False
    doubt: str = ""
    error: Exception | None = None

    @property
    def source(self) -> Source:
        """Repeats it."""
        return Source(following(self.recipe, {}), fixed=self.fixed)

    @property
    def violated(self) -> bool:
        return any(relation.status == "violated" for relation in self.relations)

    @cached_property
    def informative(self) -> bool:
        return any(map(is_informative, self.relations))

    @property
    def undecided(self) -> str:
        """Why some part of it could not be evaluated, if so."""
        reasons = (relation.reason for relation in (*self.relations, *self.assumed))
        return self.doubt or next(filter(None, reasons), "")

    @cached_property
    def scores(self) -> dict[int, float]:
        """By goal: 0, 1, … are the relations, and -1, -2, … the branches, which may hide others."""
        if self.rejected and self.assumed and not self.assumed[-1].certain:
            return {0: _OUTSIDE + 2 * FAR * len(self.assumed) + slack(self.assumed[-1])}
        goals = [*enumerate(self.relations)]
        goals += [(~index, branch) for index, branch in enumerate(self.choices.branches[:4])]
        return {
            goal: closeness(relation)
            for goal, relation in (goals if self.relations else ())
            if relation.status != "undecided" or relation.looks_violated
        }

    def score(self, goal: int) -> float:
        return self.scores.get(0 if self.rejected else goal, -math.inf)

    @cached_property
    def structure(self) -> tuple[Any, ...]:
        """The discrete choices: which families the arguments came from."""
        return tuple(gene.value for gene in self.recipe.values() if not gene.continuous)

    @property
    def has_simplest_structure(self) -> bool:
        return all(gene.continuous or gene.value == gene.simplest for gene in self.recipe.values())


@dataclass(frozen=True)
class Conjecture:
    function: Callable[..., Any]
    strategies: Mapping[str, SearchStrategy[Any]]

    def arguments(self, source: Source) -> dict[str, Any]:
        with drawing(self.strategies, Tape(source)) as arguments:
            return arguments

    def evaluate(
        self,
        source: Source,
        side: Callable[[int], int] | None = None,
        seen: Callable[[Recipe], Trial | None] = lambda recipe: None,
    ) -> Trial:
        """`side` answers the open choices. A trial that `seen` recognises is not run again."""
        tape = Tape(source)
        trial = Trial({}, source.fixed, choices=Choices(side), notes=tape.notes)
        try:
            with np.errstate(all="ignore"), drawing(self.strategies, tape) as arguments:
                if earlier := seen(tape.recipe):
                    return earlier
                with recording(trial.choices):
                    trial.relations = self._call(arguments, trial.assumed)
        except Rejected:
            trial.rejected = True
        except OutOfTime:
            raise
        except Inconclusive as doubt:
            trial.doubt = str(doubt)
        except Exception as error:
            trial.error = error
        trial.recipe = tape.recipe
        return trial

    def claims_and_hypotheses(self, arguments: Mapping[str, Any]) -> tuple[Relations, Relations]:
        """A bare run, for a caller that watches the arithmetic itself."""
        assumed: Relations = []
        with suppress(Rejected), np.errstate(all="ignore"):
            return self._call(arguments, assumed), assumed
        return [], assumed

    def _call(self, arguments: Mapping[str, Any], assumed: Relations) -> Relations:
        token = _assumed.set(assumed)
        try:
            with hinted(_breaks_of(arguments.values())):
                return relations_in(self.function(**arguments))
        finally:
            _assumed.reset(token)


def _breaks_of(values: Iterable[object]) -> tuple[float, ...]:
    """Where drawn functions have narrow features, which a lambda around them would hide."""
    breaks: set[float] = set()
    for value in values:
        if isinstance(value, tuple | list):
            breaks.update(_breaks_of(value))
        elif isinstance(value, Function):
            breaks.update(value.breaks)
    return tuple(sorted(breaks))


def relations_in(returned: object) -> Relations:
    if isinstance(returned, Relation):
        return [returned]
    if isinstance(returned, Mapping):
        returned = returned.values()
    if isinstance(returned, Iterable) and not isinstance(returned, str | bytes):
        entries = returned.ravel().tolist() if isinstance(returned, np.ndarray) else returned
        return [relation for entry in entries for relation in relations_in(entry)]
    if returned is None:
        raise DefinitionError(
            "the conjecture returned nothing; end it with `return left <= right` rather than an "
            "assert, and skip examples with ts.assume rather than a bare return"
        )
    if isinstance(returned, bool | np.bool_):
        raise DefinitionError(
            "the conjecture returned a bare bool, which has lost both sides and their errors; "
            "compare Estimates, not their .value, and lift a plain number with ts.exact(t)"
        )
    kind = "an Estimate" if isinstance(returned, Estimate) else f"a {type(returned).__name__}"
    raise DefinitionError(
        f"the conjecture returned {kind}; it must return a relation, such as `left <= right` or "
        "ts.equal(a, b), or several"
    )
