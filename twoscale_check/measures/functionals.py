"""Means, variances, entropies and energies of a function under a measure, in any dimension."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..arguments import EPSILON, Array
from ..errors import DefinitionError, Inconclusive
from ..evaluation import is_independent, overridable
from ..functions.base import Function
from ..functions.phi import SQUARE, TINY, XLOGX, Phi, checked_phi
from ..functions.user import as_function
from ..quadrature.chords import Chords
from ..quadrature.estimate import Estimate
from ..quadrature.jumps import abrupt_changes
from ..quadrature.region import Integral, Integrand, Terms

ROUNDING = 4 * EPSILON
"""The relative error allowed for in each value of a user's function."""
NEGLIGIBLE_MASS = 1e-15
"""A function may leave its domain with this probability, as 1 + x/100 does under a Gaussian."""
UNCENTRED = (0.95, 0.3)
"""While (E f)² / E f² is below this, on the line and above it, a variance needs no second pass."""


class Functionals(ABC):
    """The functionals of a measure, all built on its `integrate`."""

    dim: int

    @abstractmethod
    def integrate(
        self, integrand: Integrand, breaks: Sequence[float] = (), others: Sequence[Any] = ()
    ) -> list[Integral]:
        """The expectation of each term."""

    @abstractmethod
    def log_density(self, points: Array) -> Array:
        """Normalised, on a batch."""

    @abstractmethod
    def _bumps_of(self, f: Function) -> Sequence[Any]:
        """Measures that mark where the formula of f has narrow features."""

    @overridable
    def expect(self, f: Callable[..., Any]) -> Estimate:
        """E f."""
        return _Observable(self, f, SQUARE).mean()

    @overridable
    def variance(self, f: Callable[..., Any]) -> Estimate:
        """E f² - (E f)²."""
        return _Observable(self, f, SQUARE).entropy()

    @overridable
    def entropy(self, f: Callable[..., Any]) -> Estimate:
        """Ent f = E[f log f] - E f log E f, for f >= 0."""
        return _Observable(self, f, XLOGX).entropy()

    @overridable
    def phi_entropy(self, phi: Phi, f: Callable[..., Any]) -> Estimate:
        """E Φ(f) - Φ(E f)."""
        return _Observable(self, f, checked_phi(phi)).entropy()

    @overridable
    def energy(self, f: Callable[..., Any], phi: Phi | None = None) -> Estimate:
        """E|∇f|², or E[Φ''(f) |∇f|²] if Φ is given. A jump makes it infinite."""
        observable = _Observable(self, f, SQUARE if phi is None else checked_phi(phi))
        return observable.energy(weighted=phi is not None)


class _Observable:
    """A function under a measure, with values that must lie in the domain of Φ."""

    def __init__(self, measure: Functionals, f: Callable[..., Any], phi: Phi) -> None:
        self.measure, self.phi = measure, phi
        self.f = as_function(f, measure.dim, role="test function")
        self._strays: list[Array] = []
        self._bumps = measure._bumps_of(self.f)

    def mean(self) -> Estimate:
        return self._expectations(lambda points: _offset_terms(*self._values(points), 0.0, 1))[0]

    def entropy(self) -> Estimate:
        """E B(f, c) - B(E f, c), with B the Bregman divergence: at c = E f nothing cancels."""
        if self.phi.power == 2:
            mean, square = self._moments_about(0.0)
            if mean.value * mean.value < UNCENTRED[self.measure.dim > 1] * square.value < math.inf:
                return square - mean * mean
        else:
            mean = self.mean()
        if not math.isfinite(mean.value):
            if self.phi.power is None or math.isnan(mean.value):
                return Estimate(math.nan, doubt=mean.doubt or "the function has no finite mean")
            return Estimate(math.inf, doubt=mean.doubt, lower=0.0)
        centre = float(np.clip(mean.value, *self.phi.domain))
        offset, spread = self._moments_about(centre)
        shifts = np.array([offset.value, offset.lower, offset.upper])
        excess = self.phi.bregman(np.clip(centre + shifts, *self.phi.domain), centre)
        excess = np.where(centre == self.phi.domain[0], 0.0, excess)
        entropy = spread - Estimate(excess[0], excess.max(), offset.doubt)
        if self.phi.power is not None and entropy.value < 0:
            return Estimate(0.0, entropy.error, entropy.doubt)
        return entropy

    def energy(self, weighted: bool) -> Estimate:
        chords = Chords(self.f.values)

        def terms(points: Array) -> Terms:
            gradient = self.f.gradient(points)
            chords.note(points, gradient.value)
            squares = squared_norm_terms(*gradient)
            if not weighted:
                return squares
            second = self.phi.second(self._values(points)[0])
            # Φ'' may be infinite at an end of its domain, where f is flat almost everywhere.
            second = np.where(np.isinf(second), 0.0, second)
            log_weight = squares.log_weight + np.log(np.abs(second))
            return Terms(log_weight, squares.factor * np.sign(second), squares.noise)

        (energy,) = self._expectations(terms)
        if energy.value == math.inf or self.f.continuous:
            return energy
        if self.measure.dim > 1:
            return self._with_changes(energy, *chords.abrupt_changes())
        jumps, steps = abrupt_changes(self.f.values, chords.seen)
        if self._has_mass_around(jumps):
            return Estimate(math.inf, lower=energy.lower)
        return self._expectations(terms, tuple(steps))[0] if steps.size else energy

    def _with_changes(self, energy: Estimate, jumps: Array, steps: Array) -> Estimate:
        """What lies between the points of a rule can only add to the energy."""
        try:
            if self._has_mass_around(jumps):
                return Estimate(math.inf, lower=energy.lower)
            if not self._has_mass_around(steps):
                return energy
        except (DefinitionError, Inconclusive):
            pass  # A law without a density may have mass there too.
        place = np.array2string(np.concatenate([steps, jumps])[0, 0], precision=4)
        doubt = f"the test function changes too abruptly to integrate near x = {place}"
        return Estimate(energy.value, math.inf, doubt, lower=energy.lower)

    def _has_mass_around(self, pairs: Array) -> bool:
        """Whether the density is positive at both points of any pair, and has not underflowed."""
        if not pairs.size:
            return False
        levels = self.measure.log_density(pairs.reshape(-1, self.measure.dim)).reshape(-1, 2)
        return bool((levels > math.log(TINY)).all(axis=1).any())

    def _moments_about(self, centre: float) -> list[Estimate]:
        """E[f - c] and E B(f, c)."""

        def terms(points: Array) -> Terms:
            values, rounding = self._values(points)
            if self.phi.power == 2:
                return _offset_terms(values, rounding, centre, 2)
            linear = _offset_terms(values, rounding, centre, 1)
            return stacked(linear, bregman_terms(self.phi, values, centre, rounding))

        return self._expectations(terms)

    def _values(self, points: Array) -> tuple[Array, Array | float]:
        """f, moved into the domain of Φ, and any rounding from cancellation inside it."""
        values = self.f.values(points)
        rounding = self.f.rounding(points) if is_independent() else 0.0
        stray = self._is_stray(values)
        if not stray.any():
            return values, rounding
        self._strays.append(points[stray])
        return np.clip(values, *self.phi.domain), rounding

    def _is_stray(self, values: Array) -> Array:
        low, high = self.phi.domain
        return ~((values >= low) & (values <= high))

    def _expectations(self, integrand: Integrand, breaks: Sequence[float] = ()) -> list[Estimate]:
        with np.errstate(all="ignore"):
            integrals = self.measure.integrate(integrand, (*self.f.breaks, *breaks), self._bumps)
            if self._strays:
                self._reject_strays()
        return [integral.estimate() for integral in integrals]

    def _reject_strays(self) -> None:
        """Raise unless the points at which f left the domain carry no mass to speak of."""
        strays = np.concatenate(self._strays)
        self._strays.clear()
        seen = np.quantile(strays, [0, 0.5, 1]) if self.measure.dim == 1 else ()

        def terms(points: Array) -> Terms:
            stray = np.where(self._is_stray(self.f.values(points)), 0.0, -np.inf)
            return Terms(stray, np.vstack([np.ones(len(points)), points.T]))

        integrals = self.measure.integrate(terms, (*self.f.breaks, *seen))
        probability, *moments = (integral.estimate().value for integral in integrals)
        point = strays[np.abs(strays - np.divide(moments, probability)).sum(axis=1).argmin()][None]
        if probability <= NEGLIGIBLE_MASS:
            return
        value = self.f.values(point)[0]
        cause = (
            "the test function is not a number"
            if math.isnan(value)
            else f"the test function leaves the domain {self.phi.domain} of Φ = {self.phi}"
        )
        raise DefinitionError(
            f"{cause} with probability {probability:.3g}: it is {value:.6g} at x = {point[0]}. "
            "Use a function that is valid wherever the measure has mass (tst.positive_functions "
            "draws positive ones), or restrict the measure's support"
        )


def stacked(*rows: Terms) -> Terms:
    """Several integrands, each of shape (n,), as one."""
    fields = np.broadcast_arrays(*(field for row in rows for field in row))
    return Terms(*(np.stack(fields[start::3]) for start in range(3)))


def squared_norm_terms(vectors: Array, error: Array | float) -> Terms:
    """|v|² for each row v, known to within `error` in each entry, without overflow."""
    scale = np.maximum((np.abs(vectors) + error).max(axis=1, keepdims=True), TINY)
    size, slack = np.abs(vectors) / scale, error / scale
    square = (size**2).sum(axis=1)
    noise = (slack * (2 * size + slack)).sum(axis=1) + 2 * ROUNDING * square
    return Terms(2 * np.log(scale[:, 0]), square, noise)


def bregman_terms(phi: Phi, t: Array, c: Array | float, error: Array | float = 0.0) -> Terms:
    """B(t, c) for t known to within `error`; rescaled, if Φ allows, so as not to overflow."""
    log_weight: Array | float = 0.0
    slack = error + ROUNDING * np.abs(t)
    if phi.power is not None:
        scale = np.maximum(np.maximum(np.abs(t), np.abs(c)), TINY)
        t, c, slack, log_weight = t / scale, c / scale, slack / scale, phi.power * np.log(scale)
        if phi.power < 2:
            c = np.maximum(c, TINY)
    value, noise = phi.bregman_with_error(t, c)
    wobble = slack * (np.abs(phi.first(t) - phi.first(c)) + slack * np.abs(phi.second(t)))
    return Terms(log_weight, value, noise + np.where(np.isfinite(wobble), wobble, 0.0))


def _offset_terms(values: Array, error: Array | float, centre: float, degree: int) -> Terms:
    """values - centre, and below it its square if the degree is 2."""
    scale = np.maximum(np.abs(values), max(abs(centre), TINY))
    log_scale, offset, slack = np.log(scale), (values - centre) / scale, ROUNDING + error / scale
    if degree == 1:
        return Terms(log_scale, offset, slack)
    noise = slack * (2 * np.abs(offset) + slack)
    return Terms(
        np.array([log_scale, 2 * log_scale]),
        np.array([offset, offset**2]),
        np.array([slack, noise]),
    )
