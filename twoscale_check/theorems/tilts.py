"""The log-Sobolev inequality at exp(t·g), for the worst of a ladder of rates t."""

import math

import numpy as np
from hypothesis import currently_in_test_context, note

from ..arguments import Array
from ..evaluation import overridable
from ..measures.functionals import ROUNDING
from ..measures.measure import Measure
from ..quadrature.estimate import Estimate, Quantity, lifted
from ..quadrature.region import Integral, Terms
from ..quadrature.relation import Relation
from ..search.trials import closeness, is_informative
from .quantities import Drawn

LADDER = np.array([1.0, 2.0, 4.0, 6.0, 10.0, 16.0, 32.0, 64.0])
"""Under LSI(c), the rate t / (√c · Lip g) moves the mass at most t standard deviations."""


def log_sobolev_at_tilts(measure: Measure, g: Drawn, constant: Quantity) -> Relation:
    """LSI(constant) at ψ = exp(t·g), with both sides divided by E ψ.

    A log-Sobolev constant is often decided far out in a tail, where only a narrow range of rates
    puts the mass. On the line all rates cost little more than one, so none is left to chance.
    """
    # A power of two keeps the rates round.
    unit = 2.0 ** round(math.log2(g.lipschitz * math.sqrt(min(lifted(constant).value, 1e6))))
    rates = (LADDER if measure.dim == 1 else LADDER[:1]) / unit
    relations = [
        entropy <= constant * energy / 2 for entropy, energy in _tilted_sides(measure, g, rates)
    ]
    rate, worst = max(
        zip(rates, relations, strict=True),
        key=lambda pair: (is_informative(pair[1]), closeness(pair[1])),
    )
    if currently_in_test_context():
        note(f"ψ = exp({rate:.8g}·g), and both sides are divided by E ψ")
    return worst


@overridable
def _tilted_sides(measure: Measure, g: Drawn, rates: Array) -> list[tuple[Estimate, Estimate]]:
    """Ent ψ / E ψ and E[|∇ψ|²/ψ] / E ψ at each rate, in logarithms since ψ may overflow."""

    def terms(points: Array) -> Terms:
        log_psi = rates[:, None] * g.values(points)
        steepness = rates[:, None] ** 2 * np.sum(g.gradient(points).value ** 2, axis=1)
        factors = np.vstack([np.ones_like(log_psi), log_psi, steepness])
        log_weight = np.tile(log_psi, (3, 1))
        return Terms(log_weight, factors, ROUNDING * (1 + abs(log_weight)) * (1 + abs(factors)))

    def per(total: Integral, mass: Integral) -> Estimate:
        return Integral(total.log_scale - mass.log_scale, total.scaled / mass.scaled).estimate()

    integrals, count = measure.integrate(terms, g.breaks), len(rates)
    return [
        (per(moment, mass) - mass.log(), per(energy, mass))
        for mass, moment, energy in (integrals[index::count] for index in range(count))
    ]
