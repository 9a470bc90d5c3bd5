"""Every statement of the paper, and the checks that `--twoscale-paper` runs."""

from collections.abc import Sequence
from functools import partial

from ..search.result import Check
from . import bias, concentration, criteria, mixing, proofs, samplers, two_scale
from .statement import declared_in

TOPICS = {
    "The two-scale theorems": declared_in(two_scale),
    "The criteria": declared_in(criteria),
    "ULA and the proximal sampler": declared_in(samplers),
    "Mixing": declared_in(mixing),
    "Concentration": declared_in(concentration),
    "Bias": declared_in(bias),
    "Steps of the proofs": declared_in(proofs),
}
STATEMENTS = {found.id: found for topic in TOPICS.values() for found in topic}


def paper_checks() -> Sequence[Check]:
    """The printed form of each statement and, where that is false, the corrected form."""
    return [
        Check(f"{found.id}::{form}", partial(found.check, form))
        for found in STATEMENTS.values()
        for form in found.forms
    ]
