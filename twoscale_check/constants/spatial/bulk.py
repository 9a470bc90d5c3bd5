"""The best test function where the mass is, on spaces that are refined until they settle."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ...arguments import Array
from ...functions.base import Function
from ...functions.phi import SQUARE, XLOGX, Phi, power_phi
from ...quadrature.descent import Peaks
from ...quadrature.estimate import Estimate
from ..ascent import Ascent, Link, PowerLink, TabulatedLink, ascend, ratio_at
from ..evidence import Evidence, evidence_from, strongest
from ..sobolev import RIPPLE, placements
from ..witness import Mapped
from .trial import Trial

_ROUNDS = 12
_UNSETTLED = 0.05
"""A relative shortfall beyond which the estimate carries a doubt."""
_ALIASED = 1e-3
"""A witness that loses this share on another rule was fitted to the gaps in its own."""
SAFETY = 3.0
"""Where convergence is slow, as at a jump, a shortfall is underestimated."""
_FALLING = 0.9
"""More test functions cannot lower the ratio, unless the rule is too coarse."""
_STARTING = 3e-5
"""The shortfall at which the slowest mode is good enough to climb from."""
_WELLS = 6


class Found(NamedTuple):
    trial: Trial
    ascent: Ascent
    shortfall: float

    def function(self) -> Function:
        return self.trial.function(self.ascent.z, self.ascent.offset)


class Bulk:
    """The searches for one measure. Below the tails' `limit`, they are not worth refining far."""

    def __init__(self, first: Trial, peaks: Peaks | None) -> None:
        self._first, self._peaks = first, peaks

    def poincare(self, limit: float) -> tuple[Evidence, Found]:
        return _verified(self._first, _top, None, SQUARE, limit)

    def power(self, power: float, limit: float) -> tuple[Evidence, Found]:
        """For Φ = t^power. The witness is g, with ψ = |g|^(2/power)."""
        link = PowerLink(2 / power)
        top = _refined(self._first, _top, None, limit, _STARTING)[-1]
        phi = XLOGX if power == 1 else power_phi(link.p)
        climb = partial(_climbed, link, partial(self._starts, link))
        evidence, found = _verified(top.trial, climb, link, phi, limit)
        estimate = evidence.estimate
        error = max(estimate.error, top.ascent.ratio * (1 + top.shortfall) - estimate.value)
        return evidence._replace(estimate=Estimate(estimate.value, error, estimate.doubt)), found

    def _starts(self, link: Link, trial: Trial) -> Iterator[Ascent]:
        """Ripples, exponential tilts of the slowest mode, and a bump on each well."""
        variance, z = trial.top
        z = z / math.sqrt(variance)
        mean = float(trial.basis.mass @ trial.basis.values(z))
        for size in (RIPPLE, -RIPPLE, 0.5, -0.5):
            yield ratio_at(trial.basis, link, size * z, 1 - size * mean)
        slowest = trial.function(z, -mean).values(trial.anchors)
        shapes = [np.exp(np.clip(rate * slowest, -50, 10)) for rate in (1, -1)]
        if self._peaks is not None and len(self._peaks.points) > 1:
            distances = self._peaks.distances(trial.anchors)
            nearest = (distances**2 / 2 + self._peaks.heights[:, None]).argmin(axis=0)
            shapes += [1.0 * (nearest == well) for well in range(len(distances))[::-1][:_WELLS]]
        for z, offset in map(trial.fit, shapes):
            if z.any():  # A well may be nearest to none of the anchors.
                yield ratio_at(trial.basis, link, z, offset)


def any_phi(phi: Phi, shape: Found) -> Evidence:
    """Starting from the best function for a power of t. The witness is ψ."""
    link = TabulatedLink(phi)
    climb = partial(_climbed, link, lambda trial: placements(trial.basis, link, shape.ascent.z))
    evidence = _evidence(Found(shape.trial, climb(shape.trial, None), 0.0), link, phi)
    return evidence._replace(witness=link.test_function(evidence.witness))


Search = Callable[[Trial, Found | None], Ascent]


def _top(trial: Trial, _: Found | None) -> Ascent:
    ratio, z = trial.top
    return Ascent(ratio, z, -float(trial.basis.mass @ trial.basis.values(z)))


def _climbed(
    link: Link, starts: Callable[[Trial], Iterator[Ascent]], trial: Trial, last: Found | None
) -> Ascent:
    basis, wary = trial.basis, _Wary(link, trial.freedom) if trial.freedom else link
    begun = [ratio_at(basis, wary, z, offset) for _, z, offset in starts(trial)]
    if last is not None:
        carried = trial.fit(last.function().values(trial.anchors))
        begun = [ratio_at(basis, wary, *carried), max(begun, key=_ratio)]
    begun = sorted(begun, key=_ratio)[-_WELLS:]
    rough = max((ascend(basis, wary, start, 15, 1e-5) for start in begun), key=_ratio)
    return ratio_at(basis, link, *ascend(basis, wary, rough, 80, 1e-8)[1:])


class _Wary(NamedTuple):
    """A link whose entropy is discounted when few random points carry the variance of g."""

    link: Link
    freedom: int

    def entropy(self, mass: Array, g: Array) -> tuple[float, Array]:
        value, slope = self.link.entropy(mass, g)
        centred = g - mass @ g
        variance = mass @ centred**2
        shares = mass * centred**2 / variance
        crowding = shares @ shares
        growth = 4 * (shares - crowding) * mass * centred / variance
        kept = 1 / (1 + self.freedom * crowding)
        return value * kept, kept * (
            slope - value * kept * self.freedom * (growth - mass * growth.sum())
        )

    def test_function(self, g: Function) -> Function:
        return self.link.test_function(g)


def _ratio(found: Ascent) -> float:
    return found.ratio


def _refined(
    trial: Trial | None, search: Search, link: Link | None, limit: float, enough: float = 0.0
) -> list[Found]:
    history: list[Found] = []
    while trial is not None and len(history) < _ROUNDS:
        ascent = search(trial, history[-1] if history else None)
        basis = trial.basis
        load = link.entropy(basis.mass, ascent.offset + basis.values(ascent.z))[1] if link else None
        shortfall, better = trial.review(ascent, load)
        history.append(Found(trial, ascent, shortfall))
        # Towards a supremum that lies in the tails, the ratio would creep up for ever.
        creeping = ascent.ratio * (1 + (3 if len(history) < 4 else 0) * shortfall) < limit
        falling = len(history) > 1 and ascent.ratio < history[-2].ascent.ratio * _FALLING
        trial = None if falling or shortfall < enough or (creeping and len(history) > 1) else better
    return history


def _verified(
    trial: Trial, search: Search, link: Link | None, phi: Phi, limit: float
) -> tuple[Evidence, Found]:
    """Refine, and evaluate the best function on another rule. If they disagree, try a finer one."""
    history = _refined(trial, search, link, limit)
    found = history[-1]
    evidence = _evidence(found, link, phi)
    if _loss(found, evidence) > _ALIASED and max(one.ascent.ratio for one in history) > limit:
        if steadier := trial.steadier():
            return _verified(steadier, search, link, phi, limit)
        evidence = strongest(evidence, *(_evidence(one, link, phi) for one in history[:-1]))
    value, error = evidence.estimate.value, evidence.estimate.error
    shortfall = found.shortfall + _loss(found, evidence)
    doubt = found.trial.doubt
    if not evidence.lower:
        value, doubt = (
            found.ascent.ratio,
            "the best test function could not be evaluated accurately",
        )
    elif shortfall > _UNSETTLED:
        doubt = f"the best test function was still changing when the ratio reached {value:.6g}"
    if value == math.inf:
        return evidence, found
    return evidence._replace(
        estimate=Estimate(value, error + SAFETY * shortfall * value, doubt)
    ), found


def _loss(found: Found, evidence: Evidence) -> float:
    """The share of the ratio that another rule does not bear out."""
    if not found.ascent.ratio > 0:
        return 1.0
    return max(1 - (evidence.estimate.value + evidence.estimate.error) / found.ascent.ratio, 0.0)


def _unchanged(g: Array) -> tuple[Array, Array]:
    return g, np.ones_like(g)


def _evidence(found: Found, link: Link | None, phi: Phi) -> Evidence:
    basis, (_, z, offset) = found.trial.basis, found.ascent
    g = offset + basis.values(z)
    if phi.power is not None:
        size = math.copysign(math.sqrt(basis.mass @ g**2), basis.mass @ g if link else 1.0)
        g, z, offset = g / size, z / size, offset / size
    witness = found.trial.function(z, offset)
    psi = link and link.test_function(witness)
    outer = psi.outer if isinstance(psi, Mapped) else _unchanged
    centre = float(basis.mass @ outer(g)[0])
    return evidence_from(witness, found.trial.sides(witness, outer, phi, centre))
