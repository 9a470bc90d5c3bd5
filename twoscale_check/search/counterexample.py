"""What becomes of a confirmed violation: it is made worse, made simpler, and then proved."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from ..evaluation import OutOfTime
from ..settings import current_settings
from .faults import extra
from .hunt import Hunt
from .recipes import Tape, drawing
from .result import Result
from .schedule import search
from .shrink import clutter, shrink
from .trials import Conjecture, Trial, closeness
from .verdicts import nearest, ranked

_SHRINKING = 200
"""Evaluations for simplifying, whatever the budget."""
_MAX_DENIALS = 5
_SAME_SEVERITY = 1e-9


def improve(hunt: Hunt, found: Trial, evaluations: float) -> None:
    """Add worse and simpler violations to the hunt. Running out of time only cuts this short."""
    with suppress(OutOfTime):
        search(hunt, evaluations)
        shrink(hunt, simplest_and_worst(hunt, found)[0], _SHRINKING)


def simplest_and_worst(hunt: Hunt, found: Trial) -> tuple[Trial, Trial]:
    def first_confirmed(trials: Sequence[Trial]) -> Trial:
        with suppress(OutOfTime):
            return next(filter(hunt.confirms, trials[:_MAX_DENIALS]), found)
        return found

    violations = ranked(hunt.trials)
    # Of those that differ only by rounding, the plainest stands for the worst.
    top = _severity(violations[0]) * (1 - _SAME_SEVERITY)
    tied = sorted((trial for trial in violations if _severity(trial) >= top), key=clutter)
    worst = first_confirmed([*tied[:1], *violations])
    return first_confirmed(sorted(violations, key=clutter)), worst


def _severity(trial: Trial) -> float:
    return closeness(nearest(trial.relations))


def with_proof(result: Result, conjecture: Conjecture, simplest: Trial, worst: Trial) -> Result:
    settings, details, certified = current_settings(), dict(result.details), False
    details["evidence"] = "confirmed numerically; certificates are switched off"
    if settings.certify:
        details["evidence"] = "confirmed numerically, not certified"
        with extra("certificate", details):
            certified, details["evidence"] = _certificate(conjecture, simplest, worst)
    result = replace(result, certified=certified, details=details)
    if settings.scripts:
        from .scripts.conjectures import with_script

        return with_script(result, conjecture, simplest)
    return result


def _certificate(conjecture: Conjecture, simplest: Trial, worst: Trial) -> tuple[bool, str]:
    from ..certify.conjectures import certify_relations

    refusals = []
    for trial in dict.fromkeys([simplest, worst]):
        with drawing(conjecture.strategies, Tape(trial.source)) as arguments:
            certificate = certify_relations(partial(conjecture.claims_and_hypotheses, arguments))
        if certificate.certified:
            where = "" if trial is simplest else " at the worst violation"
            return True, f"certified{where}: {certificate.note}"
        refusals.append(certificate.note)
    return False, f"confirmed numerically, not certified: {refusals[0]}"
