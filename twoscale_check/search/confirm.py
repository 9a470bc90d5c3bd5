"""The second look that a violation must survive before it is reported."""

import math
import sys
from collections.abc import Callable, Iterator
from itertools import product
from random import Random
from typing import Literal, NamedTuple

from ..evaluation import independently
from ..quadrature.estimate import Estimate
from ..quadrature.relation import Relation
from .recipes import Source, following
from .trials import Conjecture, Trial

_EXHAUSTIVE = 4
_SINGLY = 8
"""Up to _EXHAUSTIVE open choices get every combination of answers; more are varied one by one."""
_CHANCE = 4.0
_SLIGHT = 1e-9
"""A refuted violation was a fluke if it was within _CHANCE errors, or _SLIGHT of its sides."""
_REPEATS = 20
"""Sides that vary beyond their errors, as a body's own random numbers do, are seen this often."""
_REMOTE = 1e-17
"""A mass this small may lie beyond the range of a computed density, and so come out as zero."""
_SMALL = 1e-5
_SHAKES = 10
"""A violation below _SMALL must keep its size at this many points next to it."""


class Finding(NamedTuple):
    status: Literal["confirmed", "dismissed", "unconfirmed"]
    reason: str = ""


def confirm(conjecture: Conjecture, trial: Trial) -> Finding:
    """Rebuild the arguments and evaluate them on other nodes, for every answer to open choices."""
    with independently():
        for _ in range(_REPEATS):
            again = conjecture.evaluate(trial.source)
            finding = _second_opinion(trial, again)
            if finding.status != "confirmed":
                return finding
            if not any(map(_disagreement, trial.relations, again.relations)):
                break
        for side in _answers(again.choices.count):
            varied = conjecture.evaluate(trial.source, side)
            if not varied.violated:
                return _lost_error(again, varied)
    return Finding("dismissed") if _is_rounding(conjecture, trial) else finding


def _second_opinion(trial: Trial, again: Trial) -> Finding:
    """The gravest finding among the relations that were violated."""
    findings = [
        _compare(relation, again, index)
        for index, relation in enumerate(trial.relations)
        if relation.status == "violated"
    ]
    return min(findings, key=lambda f: (f.status != "confirmed", f.status == "dismissed"))


def _compare(first: Relation, again: Trial, index: int) -> Finding:
    if index >= len(again.relations):
        why = again.undecided or again.error or "it did not meet the hypotheses"
        return Finding("unconfirmed", f"{first} is false, but on a second evaluation {why}")
    second = again.relations[index]
    if _size(first) < _REMOTE and (_has_underflowed(first.left) or _has_underflowed(first.right)):
        return Finding("unconfirmed", f"{first} looks false, but one side has underflowed")
    unexplained = _disagreement(first, second)
    if second.status == "violated" and (not unexplained or -second.margin > 2 * unexplained):
        return Finding("confirmed")
    noise = max(_CHANCE * (first.left.error + first.right.error), _SLIGHT * _size(first))
    if second.status != "undecided" and -first.margin <= noise < math.inf:
        return Finding("dismissed")
    return Finding(
        "unconfirmed",
        f"{first} is false, but an independent evaluation gave {second}"
        + (f" ({second.reason})" if second.reason else ""),
    )


def _has_underflowed(side: Estimate) -> bool:
    return side.value == 0 and 0 < side.error < sys.float_info.min


def _disagreement(first: Relation, second: Relation) -> float:
    """Two evaluations whose intervals miss each other have errors larger than they admit."""
    pairs = (first.left, second.left), (first.right, second.right)
    return sum(abs(a.value - b.value) for a, b in pairs if a.lower > b.upper or b.lower > a.upper)


def _is_rounding(conjecture: Conjecture, trial: Trial) -> bool:
    """Whether it comes from cancellation in the conjecture's plain floats, which carry no error.

    Such a violation changes erratically when the last digits of the drawn numbers do.
    """
    violated = {n: r for n, r in enumerate(trial.relations) if r.status == "violated"}
    if any(-r.margin >= _SMALL * max(1, _size(r)) for r in violated.values()):
        return False
    random = Random(0)
    for _ in range(_SHAKES):
        shaken = {a: _shaken(g.value, random) for a, g in trial.recipe.items() if g.continuous}
        nearby = conjecture.evaluate(Source(following(trial.recipe, shaken), fixed=trial.fixed))
        if len(nearby.relations) == len(trial.relations):
            violated = {n: r for n, r in violated.items() if _same_gap(r, nearby.relations[n])}
        if not violated:
            return True
    return False


def _same_gap(a: Relation, b: Relation) -> bool:
    first, second = (relation.left.value - relation.right.value for relation in (a, b))
    return abs(second - first) < 0.2 * abs(first)


def _shaken(value: float, random: Random) -> float:
    """Far enough to change how value + 1 and value² + 1 are rounded."""
    size = abs(value)
    reach = 1e-13 * size + min(0.01 * size, 1e-15 / size) + 1e-15 if size else 0.0
    return value + reach * random.uniform(-1, 1) if math.isfinite(value) else value


def _size(relation: Relation) -> float:
    return max(abs(relation.left.value), abs(relation.right.value))


def _answers(count: int) -> Iterator[Callable[[int], int]]:
    if count <= _EXHAUSTIVE:
        for sides in product((0, 1), repeat=count) if count else ():
            yield lambda n, sides=sides: sides[n % count]  # type: ignore[misc]
        return
    for usual, odd in product((0, 1), range(-1, min(count, _SINGLY))):
        yield lambda n, usual=usual, odd=odd: usual ^ (n == odd)  # type: ignore[misc]


def _lost_error(usual: Trial, varied: Trial) -> Finding:
    branches = (*usual.choices.branches, *varied.choices.branches)
    tied = any(branch.status == "holds" and not branch.certain for branch in branches)
    if not tied and (varied.rejected or (varied.relations and not varied.undecided)):
        return Finding("dismissed")  # It lay within the error that float() had dropped.
    return Finding(
        "unconfirmed",
        "it looks violated, but only because float(), math.*, max, min, `if` or a chained "
        "comparison dropped an error; use NumPy's functions, such as np.sqrt and np.maximum, "
        "and return several relations as a tuple",
    )
