"""Witnesses with the ratios that they force, and the `Constant` that the best of them makes."""

import math
from collections.abc import Callable
from typing import NamedTuple

from ..errors import Inconclusive
from ..functions.base import Function
from ..functions.phi import Phi
from ..measures.measure import Measure
from ..quadrature.estimate import Estimate
from ..quadrature.line import Line
from .constant import Constant, Sides

HUGE = 1e300
"""No lower bound is reported above this, so that it can still be multiplied."""


class Evidence(NamedTuple):
    """`witness` forces `lower`, and the supremum over its kind of witness is about `estimate`."""

    estimate: Estimate
    lower: float
    witness: Function
    sides: Callable[[], Sides]


def line_of(measure: Measure) -> Line:
    region = measure.region
    if not isinstance(region, Line):
        raise Inconclusive("this measure has no density on the line")
    return region


def sides_at(measure: Measure, phi: Phi, psi: Function) -> Sides:
    return Sides(measure.phi_entropy(phi, psi), measure.energy(psi, phi) / 2)


def evidence_from(witness: Function, sides: Callable[[], Sides]) -> Evidence:
    """Evaluate both sides now. A witness whose sides are in doubt forces nothing."""
    left, right, _ = sides()
    if left.doubt or right.doubt or not left.lower > 0 or math.isnan(right.value):
        return Evidence(Estimate(0.0), 0.0, witness, sides)
    lower = min(left.lower / right.upper if right.upper > 0 else math.inf, HUGE)
    value = left.value / right.value if right.value > 0 else math.inf
    error = value - lower if value < HUGE else 0.0
    return Evidence(Estimate(value, error), lower, witness, sides)


def strongest(*candidates: Evidence | None) -> Evidence:
    """The largest estimate, with the witness that forces the most."""
    found = [candidate for candidate in candidates if candidate is not None]
    estimate = max((candidate.estimate for candidate in found), key=lambda e: e.value)
    doubt = next((c.estimate.doubt for c in found if c.estimate.doubt), None)
    best = max(found, key=lambda candidate: candidate.lower)
    return best._replace(estimate=Estimate(estimate.value, estimate.error, doubt))


def as_constant(
    measure: Measure,
    kind: str,
    evidence: Evidence,
    upper: float = math.inf,
    beating: Callable[[float], Evidence | None] | None = None,
) -> Constant:
    """`beating(claim)` looks further out for a witness against that claim."""
    estimate, line = evidence.estimate, line_of(measure)

    def escalate(claimed: float) -> Constant:
        other = beating(claimed) if beating else None
        if other is None or other.lower <= min(claimed, evidence.lower):
            return as_constant(measure, kind, evidence, upper)
        return as_constant(measure, kind, other._replace(estimate=estimate), upper)

    return Constant(
        max(estimate.value, evidence.lower),
        estimate.error,
        estimate.doubt,
        lower=evidence.lower,
        upper=upper,
        kind=kind,
        subject=measure,
        witness=evidence.witness,
        confirm=evidence.sides,
        searched=f"x in [{line.ends[0].at:.6g}, {line.ends[1].at:.6g}]",
        escalate=escalate if beating else None,
    )
