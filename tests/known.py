"""Measures on the line whose constants are known in closed form."""

import math
from typing import NamedTuple

import autograd.numpy as np
from scipy.optimize import brentq
from scipy.special import jn_zeros, jv

import twoscale_check as ts

INF = math.inf


class Known(NamedTuple):
    potential: object
    """A function of one number."""
    support: tuple
    poincare: float
    log_sobolev: float | None = None
    attained: bool = True

    def measure(self, shift=0.0, scale=1.0):
        """The law of shift + scale * X, whose constants are scale² times those of X."""
        support = [shift + scale * end for end in self.support]
        return ts.Measure(lambda x: self.potential((x[0] - shift) / scale), support=support)


LINE, HALF = (-INF, INF), (0, INF)

KNOWN = {
    "normal": Known(lambda t: t * t / 6, LINE, 3.0, 3.0),
    # The second Hermite polynomial is the eigenfunction; far tilts see the whole Gaussian.
    "half normal": Known(lambda t: t * t / 2, HALF, 1 / 2, 1.0),
    # The third Hermite polynomial is flat at ±1.
    "clipped normal": Known(lambda t: t * t / 2, (-1, 1), 1 / 3),
    "uniform": Known(lambda t: 0 * t, (2, 5), 9 / math.pi**2, 9 / math.pi**2),
    "tilted interval": Known(lambda t: 3 * t, (0, 2), 1 / (9 / 4 + math.pi**2 / 4)),
    "tent": Known(lambda t: -np.log(1 - np.abs(t)), (-1, 1), jn_zeros(0, 1)[0] ** -2),
    # Latitude on the sphere of dimension n has both constants 1/n.
    "latitude": Known(lambda t: -3 * np.log(np.cos(t)), (-math.pi / 2, math.pi / 2), 1 / 4, 1 / 4),
    # For the density t^a on (0, 1), the gap is the square of the first zero of J_((a+1)/2).
    "pole": Known(lambda t: np.log(t) / 2, (0, 1), brentq(lambda z: jv(0.25, z), 2, 4) ** -2),
    # Gamma(k) has (k + 1)²/k, from the Coulomb spectrum.
    "gamma": Known(lambda t: t - 3 * np.log(t), HALF, 25 / 4, INF),
    "laplace": Known(lambda t: 2 * np.abs(t), LINE, 1.0, INF, attained=False),
    "exponential": Known(lambda t: t, HALF, 4.0, INF, attained=False),
    "logistic": Known(lambda t: 2 * np.log(np.cosh(t / 2)), LINE, 4.0, INF, attained=False),
    "student": Known(lambda t: 2 * np.log1p(t * t / 3), LINE, INF, INF, attained=False),
}
