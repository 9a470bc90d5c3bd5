"""From the record of a search to its verdict."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from ..quadrature.relation import Relation
from .examples import call_in_code, dimension_of, example_of
from .faults import with_fault
from .hunt import Hunt
from .result import Plot, Result
from .shrink import clutter
from .trials import Trial, closeness, is_informative

_SAME_RATIO = 1e-9
_MAX_UNDECIDED = 0.25
_FEW = 3
"""A pass allows this share of the random examples, or this few, to defeat the numerics."""


def nearest(relations: Sequence[Relation]) -> Relation:
    """The worst violation or else the closest approach, as a ratio if any of them has one."""

    def rank(relation: Relation) -> tuple[bool, bool, float]:
        has_ratio = relation.ratio is not None
        size = closeness(relation) if has_ratio else -relation.margin
        return relation.status == "violated", has_ratio, size

    return max(filter(is_informative, relations), key=rank)


def ranked(trials: Sequence[Trial]) -> list[Trial]:
    """The violations, the worst first."""
    violations = (trial for trial in trials if trial.violated)
    return sorted(violations, key=lambda trial: -closeness(nearest(trial.relations)))


def falsified(hunt: Hunt, result: Result, simplest: Trial, worst: Trial) -> Result:
    arguments = hunt.conjecture.arguments(simplest.source)
    details = {"searched": _coverage(hunt)}
    if len(simplest.relations) > 1:
        index = simplest.relations.index(nearest(simplest.relations))
        details["violated"] = f"relation {index + 1} of {len(simplest.relations)}"
    return replace(
        _reaching(hunt, result, worst, nearest(worst.relations)),
        verdict="falsified",
        counterexample=example_of(arguments, simplest, nearest(simplest.relations)),
        dim=dimension_of(arguments),
        details=details,
    )


def unfalsified(hunt: Hunt, result: Result) -> Result:
    if hunt.broken and hunt.broken.error:
        details = call_in_code(hunt.conjecture, hunt.broken)
        return with_fault(replace(result, details=details), hunt.broken.error)
    result = replace(result, details={"searched": _coverage(hunt)})
    if hunt.interruption:
        return replace(result, verdict="inconclusive", reason=hunt.interruption)
    if doubt := _doubt(hunt):
        trial, reason = doubt
        details = {**call_in_code(hunt.conjecture, trial), **result.details}
        return replace(result, verdict="inconclusive", reason=reason, details=details)
    if unchecked := _never_informative(hunt):
        result = replace(result, details={**result.details, "never informative": unchecked})
    owners = {r: trial for trial in hunt.trials for r in trial.relations if r.status == "holds"}
    record = nearest(list(owners))
    rivals = (r for r in owners if r is record or (is_informative(r) and _as_close(r, record)))
    closest = min(rivals, key=lambda relation: clutter(owners[relation]))
    result = _reaching(hunt, result, owners[closest], closest)
    # A tie may land a rounding error above 1, where it would read as a violation.
    return replace(result, tightness=result.tightness and min(result.tightness, 1.0))


def _never_informative(hunt: Hunt) -> str:
    """One of several relations may always be vacuous, and the pass says nothing about it."""
    numbered = [pair for trial in hunt.trials for pair in enumerate(trial.relations, 1)]
    unchecked = {n for n, _ in numbered} - {n for n, r in numbered if is_informative(r)}
    return ", ".join(f"relation {n}" for n in sorted(unchecked))


def _as_close(a: Relation, b: Relation) -> bool:
    """Among equality cases the plainest is shown."""
    return None not in (a.ratio, b.ratio) and closeness(a) > closeness(b) - _SAME_RATIO


def _reaching(hunt: Hunt, result: Result, trial: Trial, relation: Relation) -> Result:
    arguments = hunt.conjecture.arguments(trial.source)
    return replace(
        result,
        worst=example_of(arguments, trial, relation),
        dim=dimension_of(arguments),
        tightness=relation.ratio,
        margin=relation.margin if relation.ratio is None else None,
    )


def _doubt(hunt: Hunt) -> tuple[Trial, str] | None:
    """What stands in the way of a pass, with an example of it."""
    if hunt.suspect:
        return hunt.suspect
    undecided = [trial for trial in hunt.trials if trial.undecided]
    informative = [t for t in hunt.trials if t.informative and not t.violated]
    admitted = [trial for trial in hunt.explored if trial.undecided or not trial.rejected]
    failures = sum(bool(trial.undecided) for trial in admitted)
    if failures > max(_MAX_UNDECIDED * len(admitted), _FEW) or (undecided and not informative):
        reason = f"{len(undecided)} of the examples could not be decided, the first because"
        return undecided[0], f"{reason} {undecided[0].undecided}"
    if informative:
        return None
    if all(trial.rejected for trial in hunt.trials):
        return hunt.trials[0], (
            "no example met the hypotheses beyond their error; weaken ts.assume, "
            "or draw from strategies that meet it by construction"
        )
    return next(trial for trial in hunt.trials if not trial.rejected), (
        "no example was informative: each had an infinite side, an error as large as its sides, "
        "or no relation at all"
    )


def _kind(trial: Trial) -> str:
    if trial.undecided or trial.error:
        return "undecided"
    if trial.rejected:
        return "outside the hypotheses"
    return "informative" if trial.informative else "vacuous"


def _coverage(hunt: Hunt) -> str:
    counts = Counter({"informative": 0})
    counts.update(map(_kind, hunt.trials))
    kinds = ", ".join(f"{count} {kind}" for kind, count in counts.items())
    return f"{len(hunt.trials)} example{'s' * (len(hunt.trials) != 1)}: {kinds}"


def history(hunt: Hunt) -> list[Plot]:
    """The ratio, or else the margin, of each informative example in turn."""
    steps = [
        (float(n), nearest(t.relations)) for n, t in enumerate(hunt.trials, 1) if t.informative
    ]
    ratios = [(n, r.ratio) for n, r in steps if r.ratio is not None]
    points = [(n, y) for n, y in ratios or [(n, r.margin) for n, r in steps] if math.isfinite(y)]
    if len(points) < 2:
        return []
    x, y = [n for n, _ in points], [value for _, value in points]
    curves = {"example": (x, y), "closest so far": (x, list(accumulate(y, max if ratios else min)))}
    label = "left / right" if ratios else "right - left"
    return [
        Plot(
            "The search", "example", label, curves, level=1.0 if ratios else 0.0, dotted=["example"]
        )
    ]
