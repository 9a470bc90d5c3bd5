"""What a reader is given with a false claim: both sides, a certificate, a script."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..claims import Claim
from ..constants.constant import Constant, Sides
from ..settings import current_settings
from .result import Example, Plot, Result
from .wording import shown_point


class Violation(NamedTuple):
    """`sides` come from the independent evaluation at the witness of `constant`."""

    claim: Claim
    constant: Constant
    sides: Sides


def constant_plots(constant: Constant, claim: Claim) -> list[Plot]:
    return []


def with_evidence(result: Result, violation: Violation) -> Result:
    claim, constant, _ = violation
    certified, note = False, "certificates are switched off"
    if current_settings().certify:
        from ..certify.claims import certify_claim

        certificate = certify_claim(constant, claim.value, claim.phi, claim.metric)
        certified, note = certificate.certified, certificate.note
    evidence = (
        f"certified: {note}" if certified else f"confirmed numerically, not certified: {note}"
    )
    details = {**result.details, "evidence": evidence}
    return replace(result, counterexample=_example(violation), certified=certified, details=details)


def _example(violation: Violation) -> Example:
    claim, constant, sides = violation
    witness = constant.witness
    if isinstance(witness, tuple):
        formulas = {"y1": shown_point(witness[0]), "y2": shown_point(witness[1])}
    else:
        formulas = {} if constant.at is None else {"y": shown_point(constant.at)}
        is_vector = isinstance(witness, np.ndarray)
        formulas |= {"u": shown_point(witness)} if is_vector else {"f": str(witness)}
    relation = sides.left <= claim.factor * sides.right
    scale = f" × exp({sides.log_scale:.10g})" if sides.log_scale else ""
    left, right = (
        f"({side}){scale}" if scale else str(side) for side in (relation.left, relation.right)
    )
    return Example(formulas, {}, left, right, relation.ratio)
