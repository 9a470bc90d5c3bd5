"""Prove a counterexample to a conjecture by running the conjecture itself in ball arithmetic."""

from collections.abc import Callable, Sequence

import numpy as np

from ..errors import Inconclusive
from ..evaluation import overridden
from ..quadrature.choices import Choices, recording
from ..quadrature.relation import Relation
from . import spans
from .integrals import Certificate, Integrator, Overlap, attempt, require_above
from .quantities import Quantities, span_of
from .spans import ONE

Run = Callable[[], tuple[Sequence[Relation], Sequence[Relation]]]
"""Runs the conjecture at its counterexample, and gives its claims and its assumptions."""


def certify_relations(run: Run) -> Certificate:
    """Certified if every assumption is proved to hold and some claim is proved to fail."""

    def prove(integrator: Integrator) -> str:
        with overridden(Quantities(integrator).overrides()), recording(choices := Choices()):
            claims, assumptions = run()
        for relation in assumptions:
            _require_holds(relation)
        for relation in choices.branches:
            (_require_holds if relation.status == "holds" else _require_fails)(relation)
        return "with the conjecture run again in ball arithmetic, " + _first_failure(claims)

    return attempt(prove)


def _require_holds(relation: Relation) -> None:
    left, right = span_of(relation.left), span_of(relation.right)
    if spans.apply(np.equal if relation.identity else np.less_equal, left, right) != ONE:
        raise Overlap(f"it relies on {relation}, which is not proved")


def _require_fails(relation: Relation) -> str:
    left, right = span_of(relation.left), span_of(relation.right)
    if relation.identity and left.high < right.high:
        left, right = right, left
    return require_above(left, right)


def _first_failure(claims: Sequence[Relation]) -> str:
    refusals = []
    for relation in claims:
        try:
            return _require_fails(relation)
        except Inconclusive as refusal:
            refusals.append((relation.status == "violated", isinstance(refusal, Overlap), refusal))
    if not refusals:
        raise Overlap("in ball arithmetic the example does not meet the hypotheses")
    raise max(refusals, key=lambda entry: entry[:2])[2]
