"""The log-Sobolev inequality at exp(t·g), for the worst of a ladder of rates t."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from hypothesis import currently_in_test_context, note

import twoscale_strategies as tst

from ..arguments import Array
from ..evaluation import overridden
from ..functions.phi import XLOGX
from ..measures.functionals import ROUNDING
from ..measures.measure import Measure
from ..quadrature.estimate import Estimate
from ..quadrature.region import Integral, Terms
from ..quadrature.relation import Relation
from ..search.trials import closeness, is_informative
from .quantities import Drawn, sobolev

LADDER = np.array([1.0, 2.0, 4.0, 6.0, 10.0, 16.0, 24.0, 40.0])
"""Under LSI(c), the rate t / (√c · Lip g) moves the mass at most t standard deviations."""
MAX_ENTROPY = 400.0
"""Beyond this, a ψ of mean 1 overflows where it has its mass."""
MAX_CONSTANT = 1e6


class _Tilt(NamedTuple):
    rate: float
    log_mean: float
    relation: Relation
    """With both sides divided by E ψ."""

    @property
    def promise(self) -> tuple[bool, float]:
        usable = is_informative(self.relation) and self.relation.left.value < MAX_ENTROPY
        return usable, closeness(self.relation)


def log_sobolev_at_tilts(law: Callable[[], Measure], g: Drawn, constant: Estimate) -> Relation:
    """LSI(constant) for `law()`, at the worst ψ = exp(t·g).

    A log-Sobolev constant is often decided far out in a tail, where only a narrow range of rates
    puts the mass. On the line all rates cost little more than one, so none is left to chance.
    """
    with overridden(None):
        tilts = _tilts(law(), g, Estimate(constant.value, constant.error))
        worst = max(tilts, key=lambda tilt: tilt.promise)
        violated = worst.relation.status == "violated"
    psi = tst.Exp(worst.rate * g - np.nan_to_num(worst.log_mean).round())
    if currently_in_test_context():
        note(f"ψ = {psi}")
    # A violation is restated by the public functionals: a second route, and one to a certificate.
    return sobolev(law(), XLOGX, psi, constant) if violated else worst.relation


def _tilts(measure: Measure, g: Drawn, constant: Estimate) -> list[_Tilt]:
    """All in one pass, and in logarithms. A power of two as the unit keeps the rates round."""
    unit = 2.0 ** round(math.log2(g.lipschitz * math.sqrt(min(constant.value, MAX_CONSTANT))))
    rates = (LADDER if measure.dim == 1 else LADDER[:1]) / unit

    def terms(points: Array) -> Terms:
        log_psi = rates[:, None] * g.values(points)
        steepness = rates[:, None] ** 2 * np.sum(g.gradient(points).value ** 2, axis=1)
        factors = np.vstack([np.ones_like(log_psi), log_psi, steepness])
        log_weight = np.tile(log_psi, (3, 1))
        return Terms(log_weight, factors, ROUNDING * (1 + abs(log_weight)) * (1 + abs(factors)))

    def tilt(rate: float, mean: Integral, moment: Integral, energy: Integral) -> _Tilt:
        entropy = _quotient(moment, mean) - mean.log()
        return _Tilt(rate, mean.log().value, entropy <= constant * _quotient(energy, mean) / 2)

    integrals = measure.integrate(terms, g.breaks)
    return [tilt(rate, *integrals[k :: len(rates)]) for k, rate in enumerate(rates.tolist())]


def _quotient(top: Integral, bottom: Integral) -> Estimate:
    return Integral(top.log_scale - bottom.log_scale, top.scaled / bottom.scaled).estimate()
