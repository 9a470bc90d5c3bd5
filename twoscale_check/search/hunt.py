"""The record of one search: what it has tried, what it has found and what it may still spend."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from random import Random
from typing import Any

import numpy as np

from ..evaluation import check_time
from ..quadrature.estimate import Estimate
from ..quadrature.relation import Relation
from .confirm import confirm
from .recipes import Address, Recipe, Source, following
from .trials import Conjecture, Trial

_REJECTED_COST = 0.34
_REPEAT_COST = 0.1
"""In evaluations. A repeat costs something, so that the search of a small space ends."""
_PROGRESS_STEP = 25


class Settled(Exception):
    """A counterexample has been confirmed, or the conjecture has raised."""


class _Spent(Exception):
    """The innermost allowance is used up."""


@dataclass
class Hunt:
    conjecture: Conjecture
    random: Random
    progress: Callable[[str], None]
    trials: list[Trial] = field(default_factory=list)
    explored: list[Trial] = field(default_factory=list)
    """The trials that were drawn blindly, and so show what is typical."""
    binding: set[Address] = field(default_factory=set)
    """The numbers that the hypotheses have been seen to depend on."""
    spent: float = 0.0
    found: Trial | None = None
    """The first confirmed counterexample."""
    broken: Trial | None = None
    suspect: tuple[Trial, str] | None = None
    """One that looks violated, and why that could not be confirmed."""
    interruption: str = ""
    remarks: dict[str, str] = field(default_factory=dict)
    _limit: float = float("inf")
    _seen: dict[str, Trial] = field(default_factory=dict)
    _confirmed: dict[Trial, bool] = field(default_factory=dict)

    @contextmanager
    def allowance(self, evaluations: float) -> Iterator[None]:
        """Leave the block once it has spent this much, or all that the enclosing block had."""
        outer, self._limit = self._limit, min(self._limit, self.spent + evaluations)
        try:
            yield
        except _Spent:
            if self.spent >= outer:
                raise
        finally:
            self._limit = outer

    def attempt(self, source: Source) -> Trial:
        if self.spent >= self._limit:
            raise _Spent
        check_time()
        seen = {} if source.fixed else self._seen
        trial = self.conjecture.evaluate(source, seen=lambda recipe: seen.get(_key(recipe)))
        if _key(trial.recipe) in seen:
            self.spent += _REPEAT_COST
            return seen[_key(trial.recipe)]
        seen[_key(trial.recipe)] = trial
        self._record(trial)
        if source.random:
            self.explored.append(trial)
        if self.found is None and self.broken is None:
            self._judge(trial)
        return trial

    def changed(self, trial: Trial, changes: dict[Address, Any]) -> Trial:
        """The same example but for these choices; None stands for the simplest."""
        return self.attempt(Source(following(trial.recipe, changes), fixed=trial.fixed))

    def confirms(self, trial: Trial) -> bool:
        if trial.violated and trial not in self._confirmed:
            finding = confirm(self.conjecture, trial)
            self._confirmed[trial] = finding.status == "confirmed"
            self.spent += 1
            if finding.status == "unconfirmed":
                self.suspect = self.suspect or (trial, finding.reason)
        return self._confirmed.get(trial, False)

    def _record(self, trial: Trial) -> None:
        for relations in (trial.relations, trial.assumed, trial.choices.branches):
            relations[:] = map(_bare, relations)
        self.trials.append(trial)
        self.spent += _REJECTED_COST if trial.rejected else 1
        if len(self.trials) % _PROGRESS_STEP == 0:
            stage = "simplifying a counterexample" if self.found else "no counterexample yet"
            self.progress(f"{len(self.trials)} examples, {stage}")

    def _judge(self, trial: Trial) -> None:
        if trial.error is not None:
            self.broken = trial
            raise Settled
        if self.confirms(trial):
            self.found = trial
            raise Settled
        for relation in trial.relations:
            if relation.status == "undecided" and _alarming(relation):
                self.suspect = self.suspect or (trial, relation.reason)


def _key(recipe: Recipe) -> str:
    return repr([gene.value for gene in recipe.values()])


def _alarming(relation: Relation) -> bool:
    """Whether it would look violated if its doubts were set aside."""
    left, right = (Estimate(side.value, side.error) for side in (relation.left, relation.right))
    return relation.looks_violated or Relation(left, right, relation.identity).looks_violated


def _bare(relation: Relation) -> Relation:
    """Without the grids and witnesses that a Constant holds on to."""
    left, right = (
        side if type(side) is Estimate else side.apply(np.positive)
        for side in (relation.left, relation.right)
    )
    return Relation(left, right, relation.identity)
