"""What a reader is given with a false claim: witnesses, a certificate, plots and a script."""

import math
from dataclasses import replace
from typing import Any

from ..claims import Claim
from ..constants.constant import Constant, Sides
from ..settings import current_settings
from .faults import extra
from .plots import constant_plots
from .readable import readable_witness
from .result import Example, Result
from .wording import setting_of, shown_point, shown_witness


def falsified(result: Result, claim: Claim, constant: Constant, sides: Sides) -> Result:
    """`sides` come from the independent evaluation at the witness of `constant`."""
    settings, details = current_settings(), dict(result.details)
    certified, readable, script = False, None, None
    with extra("formulas", details):
        details |= setting_of(claim)
    details["evidence"] = "confirmed numerically; certificates are switched off"
    if settings.certify:
        details["evidence"] = "confirmed numerically, not certified"
        with extra("certificate", details):
            certified, details["evidence"] = _certificate(claim, constant)
    optimal = simplest = _example(claim, constant, constant.witness, sides)
    with extra("short formula", details):
        if readable := readable_witness(claim, constant):
            simplest = _example(claim, constant, readable.text, readable.sides)
    if math.isclose(simplest.ratio or 0.0, optimal.ratio or math.inf):
        optimal = simplest  # the same witness, better written
    if settings.scripts:
        from .scripts.claims import claim_script

        with extra("script", details):
            script, details["script"] = claim_script(
                claim, constant, readable and readable.function
            )
    result = replace(
        result,
        verdict="falsified",
        origin="search",
        certified=certified,
        counterexample=simplest,
        worst=optimal,
        details=details,
        script=script,
    )
    return with_plots(result, claim, constant)


def _certificate(claim: Claim, constant: Constant) -> tuple[bool, str]:
    from ..certify.claims import certify_claim

    certificate = certify_claim(constant, claim.value, claim.phi, claim.metric)
    standing = "certified" if certificate.certified else "confirmed numerically, not certified"
    return certificate.certified, f"{standing}: {certificate.note}"


def with_plots(result: Result, claim: Claim, constant: Constant) -> Result:
    details, plots = dict(result.details), []
    if current_settings().plots:
        with extra("plots", details):
            plots = constant_plots(constant, claim.value)
    return replace(result, details=details, plots=plots)


def _example(claim: Claim, constant: Constant, witness: Any, sides: Sides) -> Example:
    formulas = shown_witness(witness)
    if constant.at is not None and "y1" not in formulas:
        formulas = {"y": shown_point(constant.at), **formulas}
    relation = sides.left <= claim.factor * sides.right
    form = f"({{}}) × exp({sides.log_scale:.10g})" if sides.log_scale else "{}"
    left, right = form.format(relation.left), form.format(relation.right)
    return Example(formulas, {}, left, right, relation.ratio)
