"""Both sides of each criterion at a witness, by quadrature that owes nothing to the solvers."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np

from ...arguments import EPSILON, Array
from ...functions.base import Derivative, Function
from ...kernels.kernel import Kernel
from ...measures.functionals import squared_norm_terms, stacked
from ...measures.measure import Measure
from ...quadrature.estimate import Estimate
from ...quadrature.region import Integral, Integrand, Terms
from ..constant import Sides
from .base import Norms

Slope = Callable[[Array], Derivative]
"""Minus the score up to a constant, such as ∇_y G, on a batch of points."""


def slope_at(kernel: Kernel, y: Array) -> Slope:
    return lambda x: kernel.potential.gradient(x, y[None], argnum=1)


@dataclass(frozen=True, eq=False)
class Score:
    """⟨u, s⟩ up to a constant. `offset`, near the slope's mean, keeps that constant small."""

    law: Measure
    slope: Slope
    norms: Norms
    u: Array
    offset: Array

    def __call__(self, x: Array) -> tuple[Array, Array]:
        """Values and their noise."""
        slope, error = self.slope(x)
        noise = error + 4 * EPSILON * (np.abs(slope) + np.abs(self.offset))
        return (self.offset - slope) @ self.u, noise @ np.abs(self.u)

    def exchange(self, f: Function, power: int) -> Sides:
        """|E s f| against (E|∇f|^power)^(1/power), for a unit vector u."""

        def terms(x: Array) -> Terms:
            (s, noise), values = self(x), f.values(x)
            size = np.log(np.abs(values))
            return stacked(
                Terms(0.0, s, noise),
                Terms(size, np.sign(values)),
                Terms(size, np.sign(values) * s, noise),
                steepness(f, x, self.norms, power),
            )

        drift, mean, product, energy = self._integrate(terms, f.breaks)
        scale = energy.log_scale / power if abs(energy.log_scale) > 300 else 0.0
        left = abs(_over(product, scale) - drift.estimate() * _over(mean, scale))
        right = _over(energy, power * scale) ** (1 / power)
        if power == 1 and f.breaks:  # Floats place the ends of a narrow ramp only so well.
            right *= Estimate(1.0, 4 * math.ulp(np.abs(f.breaks).max()) / np.ptp(f.breaks))
        return Sides(left, right, scale)

    def variance(self) -> Sides:
        def terms(x: Array) -> Terms:
            s, noise = self(x)
            return stacked(Terms(0.0, s, noise), squared_norm_terms(s[:, None], noise[:, None]))

        drift, square = (integral.estimate() for integral in self._integrate(terms))
        return Sides(_root(square - drift**2), self.norms.y_length(self.u))

    def cumulant(self, small: bool) -> Sides:
        """√(2 log E exp s) against |u|. For a `small` s, 1 + s is left out to keep digits."""

        def terms(x: Array) -> Terms:
            s, noise = self(x)
            bend = Terms(0.0, np.expm1(s) - s, np.abs(np.expm1(s)) * (noise + EPSILON))
            return stacked(Terms(0.0, s, noise), bend if small else Terms(s, 1.0, noise))

        first, second = self._integrate(terms)
        drift = first.estimate()
        if small:
            # log(1 + d + b) - d, with the drift d appearing where its error does least harm.
            level = (second.estimate() / (1 + drift)).apply(np.log1p) - drift**2 / 2
        else:
            level = second.log() - drift
        return Sides(_root(2 * level), self.norms.y_length(self.u))

    def remote_cumulant(self, x: Array, width: float) -> Sides:
        """The same, from below: Jensen's inequality on a small cube round a point far out."""
        (drift,) = self._integrate(lambda points: Terms(0.0, *self(points)))
        axes = np.eye(len(x)) * width / 2
        points = x + np.array([sign * axis for sign, axis in product((-1, 0, 1), axes)])
        (s, noise), log_density = self(points), self.law.log_density(points)
        exponent = s + log_density
        error = len(x) * np.ptp(exponent) + noise.max() + 1e-12 * np.abs(log_density).max()
        level = Estimate(exponent.mean(), error + self.law.log_normaliser.error) - drift.estimate()
        left = _root(2 * (level + len(x) * math.log(width)))
        return Sides(at_least(left), self.norms.y_length(self.u))

    def _integrate(self, terms: Integrand, breaks: tuple[float, ...] = ()) -> list[Integral]:
        with np.errstate(all="ignore"):
            return self.law.integrate(terms, breaks)


def steepness(f: Function, x: Array, norms: Norms, power: int) -> Terms:
    """|∇f|^power in the dual norm."""
    slope, error = f.gradient(x)
    slack = np.broadcast_to(error, slope.shape) @ np.abs(norms.x_basis)
    log_weight, square, noise = squared_norm_terms(slope @ norms.x_basis, slack)
    # Where f is flat nothing may set the scale of the sum, which can be far below any float.
    log_weight = np.where(slope.any(axis=1), log_weight * power / 2, -math.inf)
    return Terms(log_weight, np.power(square, power / 2), noise)


def at_least(estimate: Estimate) -> Estimate:
    return Estimate(estimate.value, estimate.error, estimate.doubt, estimate.lower, math.inf)


def _over(integral: Integral, log_scale: float) -> Estimate:
    return Integral(integral.log_scale - log_scale, integral.scaled).estimate()


def _root(square: Estimate) -> Estimate:
    return square.apply(np.maximum, 0.0).apply(np.sqrt)
