"""What a reader is given with a false claim: witnesses, a certificate, plots and a script."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..claims import Claim
from ..constants.constant import Constant, Sides
from ..errors import DefinitionError, Inconclusive
from ..settings import current_settings
from .plots import constant_plots
from .readable import readable_witness
from .result import Example, Result
from .wording import shown_point, shown_witness


def falsified(result: Result, claim: Claim, constant: Constant, sides: Sides) -> Result:
    """`sides` come from the independent evaluation at the witness of `constant`."""
    settings = current_settings()
    certified, evidence = _certificate(claim, constant)
    optimal = _example(claim, constant, constant.witness, sides)
    readable = None
    with suppress(DefinitionError, Inconclusive):  # an extra must not cost the verdict
        readable = readable_witness(claim, constant)
    return replace(
        result,
        verdict="falsified",
        origin="search",
        certified=certified,
        counterexample=_example(claim, constant, readable.text, readable.sides)
        if readable
        else optimal,
        worst=optimal,
        details={**result.details, "evidence": evidence},
        plots=constant_plots(constant, claim.value) if settings.plots else [],
    )


def _certificate(claim: Claim, constant: Constant) -> tuple[bool, str]:
    if not current_settings().certify:
        return False, "confirmed numerically; certificates are switched off"
    from ..certify.claims import certify_claim

    certificate = certify_claim(constant, claim.value, claim.phi, claim.metric)
    standing = "certified" if certificate.certified else "confirmed numerically, not certified"
    return certificate.certified, f"{standing}: {certificate.note}"


def _example(claim: Claim, constant: Constant, witness: Any, sides: Sides) -> Example:
    formulas = shown_witness(witness)
    if constant.at is not None and "y1" not in formulas:
        formulas = {"y": shown_point(constant.at), **formulas}
    relation = sides.left <= claim.factor * sides.right
    form = f"({{}}) × exp({sides.log_scale:.10g})" if sides.log_scale else "{}"
    left, right = form.format(relation.left), form.format(relation.right)
    return Example(formulas, {}, left, right, relation.ratio)
