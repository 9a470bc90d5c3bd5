"""Maximising a Φ-Sobolev ratio over a basis, in any dimension.

The test function is written as ψ = link(g), with the link chosen so that the right side of the
inequality is E|∇g|². In a basis that is orthonormal for that energy the problem is well scaled.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from ..arguments import EPSILON, Array
from ..evaluation import check_time
from ..functions.base import Function
from ..functions.phi import Phi
from .witness import Mapped


class Basis(NamedTuple):
    """g = offset + values(z) at nodes with probabilities `mass`, where E|∇g|² = |z|²."""

    mass: Array
    values: Callable[[Array], Array]
    pull_back: Callable[[Array], Array]
    """The transpose of `values`."""


class Ascent(NamedTuple):
    ratio: float
    z: Array
    offset: float


class Link(Protocol):
    def entropy(self, mass: Array, g: Array) -> tuple[float, Array]:
        """The left side over the constant's factor on the right, and its gradient in g."""

    def test_function(self, g: Function) -> Function:
        """ψ."""


class PowerLink(NamedTuple):
    """ψ = |g|^p, for Φ = t^(2/p); p = 2 stands for t log t."""

    p: float

    def entropy(self, mass: Array, g: Array) -> tuple[float, Array]:
        weighted = mass * g
        square = float(np.vdot(weighted, g))
        if self.p == 2:
            log_ratio = np.log(np.abs(g) / math.sqrt(square) + 1e-300)
            value, slope = np.vdot(weighted * g, log_ratio), 2 * weighted * log_ratio
        else:
            lifted = mass * np.sign(g) * np.abs(g) ** (self.p - 1)
            mean = np.vdot(lifted, g)
            value = (square - mean ** (2 / self.p)) / (2 - self.p)
            slope = 2 * (weighted - mean ** (2 / self.p - 1) * lifted) / (2 - self.p)
        # Charging for the cancellation keeps the search away from nearly constant functions.
        return float(value) - 100 * EPSILON * square, slope

    def test_function(self, g: Function) -> Function:
        def outer(t: Array) -> tuple[Array, Array]:
            with np.errstate(all="ignore"):
                return np.abs(t) ** self.p, self.p * np.sign(t) * np.abs(t) ** (self.p - 1)

        return Mapped(g, outer, f"|g|^{self.p:.6g}")


class TabulatedLink:
    """For any Φ: ψ inverts g = ∫ √(Φ''/2), which is tabulated at the points `levels`."""

    def __init__(self, phi: Phi) -> None:
        from scipy.integrate import cumulative_simpson
        from scipy.interpolate import CubicHermiteSpline

        self.phi = phi
        t = domain_ladder(phi)
        with np.errstate(all="ignore"):
            speed = np.sqrt(phi.second(t) / 2)
        t, speed = (a[np.isfinite(speed) & (speed > 0)] for a in (t, speed))
        steps = np.diff(cumulative_simpson(speed, x=t, initial=0.0))
        # Summed from the end where steps are shortest, so that they are not lost in rounding.
        anchor = int(steps.argmin())
        g = np.concatenate([-steps[:anchor][::-1].cumsum()[::-1], [0.0], steps[anchor:].cumsum()])
        distinct = np.concatenate([[True], np.diff(g) > 1e-9 * np.abs(g[1:])])
        self.levels: Array = g[distinct]
        self._inverse = CubicHermiteSpline(self.levels, t[distinct], 1 / speed[distinct])

    def _outer(self, g: Array) -> tuple[Array, Array]:
        held = np.clip(g, self.levels[0], self.levels[-1])
        return self._inverse(held), self._inverse(held, 1) * (held == g)

    def entropy(self, mass: Array, g: Array) -> tuple[float, Array]:
        psi, slope = self._outer(g)
        mean = np.full(1, np.vdot(mass, psi))
        gaps, noise = self.phi.bregman_with_error(psi, mean)
        value = float(np.vdot(mass, gaps - 10 * noise))
        return value, mass * slope * (self.phi.first(psi) - self.phi.first(mean))

    def test_function(self, g: Function) -> Function:
        return Mapped(g, self._outer, "the solution ψ of ∫ √(Φ''(ψ)/2) dψ = g")


def domain_ladder(phi: Phi) -> Array:
    """Increasing points in Φ's domain, as near its ends as 1 - t and 1 + t keep their digits."""
    low, high = phi.domain
    s = np.linspace(-18, 18, 1441)
    if math.isfinite(high - low):
        t = low + (high - low) / (1 + np.exp(-s))
    elif math.isfinite(low) or math.isfinite(high):
        t = low + np.exp(s) if math.isfinite(low) else high - np.exp(-s)
    else:
        t = np.sinh(s)
    return np.asarray(t[np.minimum(t - low, high - t) > 1e-9 * np.abs(t)])


def ratio_at(basis: Basis, link: Link, z: Array, offset: float) -> Ascent:
    with np.errstate(all="ignore"):
        ratio = link.entropy(basis.mass, offset + basis.values(z))[0] / float(np.vdot(z, z))
    return Ascent(ratio if math.isfinite(ratio) else 0.0, z, offset)


def ascend(basis: Basis, link: Link, start: Ascent, steps: int, tolerance: float) -> Ascent:
    """Climb to a local maximum of the ratio; `start` comes from `ratio_at`."""
    from scipy.optimize import minimize

    if not start.ratio > 0:
        return start
    size = float(np.linalg.norm(start.z))
    offset_size = size * math.sqrt(start.ratio)

    def unpacked(v: Array) -> tuple[Array, float]:
        return size * v[1:].reshape(start.z.shape), start.offset + offset_size * float(v[0])

    def loss(v: Array) -> tuple[float, Array]:
        check_time()
        z, offset = unpacked(v)
        entropy, slope = link.entropy(basis.mass, offset + basis.values(z))
        energy = np.vdot(z, z)
        in_z = size * (basis.pull_back(slope) - 2 * entropy / energy * z)
        gradient = np.concatenate([[offset_size * slope.sum()], in_z.ravel()])
        if not np.isfinite(gradient.sum() + entropy):
            return 0.0, np.zeros_like(v)
        return float(-entropy / energy / start.ratio), -gradient / energy / start.ratio

    first = np.concatenate([[0.0], start.z.ravel() / size])
    options = {"maxiter": steps, "ftol": tolerance, "gtol": 0.0}
    with np.errstate(all="ignore"):
        best = minimize(loss, first, jac=True, method="L-BFGS-B", options=options)
    return max(start, ratio_at(basis, link, *unpacked(best.x)), key=lambda found: found.ratio)
