"""From a claim to its verdict."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import import_module

from ..claims import AGREEMENTS, Claim, Claimable
from ..constants.constant import Constant
from ..errors import Inconclusive
from ..evaluation import independently
from ..quadrature.estimate import Estimate
from ..settings import current_settings
from .evidence import falsified, with_plots
from .faults import FAULTS, extra, place, with_fault
from .result import Check, Example, Result
from .wording import facts_of, shown_point, stated

ROUNDING = 1e-12
"""A claim that is short by this share may be exact, but computed in floating point."""
LARGEST_BLIND_SPOT = 0.05
"""A claim does not survive if the error could hide an understatement of this share."""
NEGLIGIBLE = 1e-7
"""The error allowed on a claim of zero, which has no scale of its own."""


def check_claim(claim: Claim) -> Result:
    """Never raises. A claim whose value is None only asks for the constant."""
    text, latex = stated(claim)
    blank = Result(
        "survived",
        inequality=text,
        latex=latex,
        location=place(claim.file, claim.line) if claim.file else "",
        dim=claim.subject.dim,
        claimed=None if claim.kind in AGREEMENTS else claim.value,
        expected=claim.expect,
    )
    try:
        return (_check_agreement if claim.kind in AGREEMENTS else _check_constant)(claim, blank)
    except FAULTS as error:
        return with_fault(blank, error)


def measurements(subject: Claimable) -> Iterator[Check]:
    """The constants to show for an object about which nothing is claimed."""
    kinds = ["poincare", "log_sobolev"]
    if subject.is_kernel:
        from ..kernels.metropolis import MetropolisKernel

        has_atom = isinstance(subject, MetropolisKernel)
        kinds = [*([] if has_atom else [*kinds, "exc", "exc_l1", "var", "mgf"]), "curvature"]
    return (Check(kind, partial(check_claim, Claim(subject, kind, None))) for kind in kinds)


def _solve(claim: Claim) -> Constant:
    name = claim.kind if claim.kind == "curvature" else f"{claim.kind}_constant"
    solver = getattr(import_module("..", __package__), name)
    constant: Constant = solver(claim.subject, *filter(None, [claim.phi]), metric=claim.metric)
    return constant


def _check_constant(claim: Claim, blank: Result) -> Result:
    constant = _solve(claim)
    result = replace(blank, found=constant.value, details=facts_of(constant))
    result = with_plots(result, claim, constant)
    if claim.value is None:
        doubt = constant.doubt or ("it came out as NaN" if math.isnan(constant.value) else "")
        return _undecided(result, doubt) if doubt else result
    bound, sharp = claim.factor, _as_factor(constant)
    if 0 < bound < math.inf:
        result = replace(result, tightness=sharp.value / bound)
    else:
        result = replace(result, margin=0.0 if bound == sharp.value else bound - sharp.value)
    try:
        return _judge(claim, constant, result)
    except Exception as error:
        return with_fault(result, error)


def _as_factor(constant: Constant) -> Estimate:
    """Curvature is a lower bound, so it is judged as the contraction factor 1 - κ."""
    return 1 - constant if constant.kind == "curvature" else constant


def _beats(factor: float, claim: Claim) -> bool:
    scale = max(abs(claim.factor), claim.kind == "curvature")
    return factor > claim.factor + (ROUNDING * scale if math.isfinite(scale) else 0)


def _judge(claim: Claim, constant: Constant, result: Result) -> Result:
    refutations = [constant]
    if constant.escalate and _beats(_as_factor(constant).value, claim):
        with suppress(Inconclusive):  # the witness in hand may already be enough
            refutations.insert(0, constant.escalate(claim.value))
    objection = ""
    for candidate in refutations:
        if not _beats(_as_factor(candidate).lower, claim):
            continue
        with independently():
            sides = candidate.confirm()
        relation = sides.left <= claim.factor * sides.right
        if relation.status == "violated":
            return falsified(result, claim, candidate, sides)
        objection = (
            "a witness seemed to break the claim, but an independent evaluation "
            f"did not confirm it ({relation.reason or relation})"
        )
    if objection := objection or _objection(claim, _as_factor(constant)):
        return _undecided(result, objection)
    # What is left of an excess lies within the error, and must not read as a violation.
    return replace(
        result,
        tightness=result.tightness and min(result.tightness, 1.0),
        margin=result.margin and max(result.margin, 0.0),
    )


def _objection(claim: Claim, sharp: Estimate) -> str:
    """Why a claim that no witness breaks still cannot be said to survive, if so."""
    if claim.factor == math.inf:
        return ""
    if sharp.doubt or math.isnan(sharp.value):
        return sharp.doubt or "the constant came out as NaN"
    if sharp.value == math.inf:
        return "no finite constant seems to exist, but no witness was found that beats this one"
    low, high = sharp.likely
    if _beats(low, claim):
        return (
            "the claim looks false, but no witness was found that beats it by more than the error"
        )
    allowance = LARGEST_BLIND_SPOT * max(claim.factor, claim.kind == "curvature")
    if high > claim.factor + (allowance or NEGLIGIBLE):
        return (
            f"the error of the constant ({sharp.error:.2g}) is too large to judge this claim; "
            "try --twoscale-effort=thorough"
        )
    return ""


def _undecided(result: Result, reason: str) -> Result:
    return replace(result, verdict="inconclusive", reason=reason)


def _check_agreement(claim: Claim, blank: Result) -> Result:
    from ..kernels.agreement import discrepancy
    from ..kernels.invariance import invariance_defect

    compare = discrepancy if claim.kind == "same_as" else invariance_defect
    found = compare(claim.subject, claim.value)
    size = found.size
    details = {"discrepancy": f"{size} ({found.description})"}
    result = replace(blank, margin=-size.value, details=details)
    relation = size <= 0
    if relation.status == "holds":
        return replace(result, margin=0.0)
    if relation.status == "undecided":
        return _undecided(result, relation.reason)
    with independently():
        again = found.confirm()
    if (again <= 0).status != "violated":
        return _undecided(result, f"an independent evaluation did not confirm it, giving {again}")
    formulas = {} if found.at is None else {"at": shown_point(found.at)}
    details, script = {"evidence": "confirmed numerically; agreements are not certified"}, None
    if current_settings().scripts:
        from .scripts.claims import agreement_script

        with extra("script", details):
            script, details["script"] = agreement_script(claim, found.at)
    return replace(
        result,
        verdict="falsified",
        origin="search",
        certified=False,
        counterexample=Example(formulas | {"what": found.description}, {}, str(again), "0"),
        details=details,
        script=script,
    )
