"""Does Theorem 3.2(1) fail for Φ = t^(2/p) when 1 < p < 1.9?

Let nearly all of ρ send X to the point 0, let a rare part of it on 0 < y < 1 send X along a curve
of Gaussians N(m(y), σ(y)²), and let ψ = f^p vanish for x <= 0. As that part gets rarer, the mixture
needs the constant c/(2 - p), where c = sup E f² / E f'², while ρ has ΦSI(a/(2 - p)), where a is
the same ratio for the rare part of ρ. With m'² + σ'² = 1, so that L̄ = 1, and with β = max σ², the
theorem therefore fails as soon as

    gain = (c - a)/β > 2 - p.

The Poincaré case, which is true, says that the gain is at most 1. The first table maximises it by
finite volumes. For small σ, first-order perturbation of ρ's best f gives

    gain = E[σ²f'² - a(σf'' - σ'f')²] / (β E f'²),

which tends to 1 if σ is a multiple of f', and f' rises from 0 to 1 in a thin layer. That points to
failure at every p > 1. `Layer` is the example in closed form, and the second table has its gain by
SciPy. In the last, the library measures its constants and evaluates both sides in full.
"""

import math
from dataclasses import dataclass

import autograd.numpy as np
from scipy.integrate import quad
from scipy.linalg import eigvalsh_tridiagonal
from scipy.optimize import minimize
from scipy.special import ndtr, roots_hermitenorm

import twoscale_check as ts

KNOTS = np.array([0, 0.02, 0.05, 0.09, 0.14, 0.2, 0.3, 0.42, 0.56, 0.7, 0.85, 1])
PIECES = len(KNOTS) - 1
CELLS = 300
POWERS = (1.8, 1.5, 1.3, 1.2, 1.1, 1.05, 1.0)
NARROW = 1e-7
"""The common part lies between NARROW / 2 and NARROW."""
RARITY = 300.0
"""Across it, the density rises by the factor exp(RARITY)."""


def hardy(mass, width):
    """sup E f² / E f'² over f with f(0) = 0, for equal cells from 0."""
    mass = np.maximum(mass, 1e-14 * mass.max())
    root = np.sqrt((mass + np.append(mass[1:], 0)) / 2)
    diagonal, beside = np.full(len(mass), 2.0), -mass[1:] / (root[:-1] * root[1:])
    return width**2 / eigvalsh_tridiagonal(diagonal, beside, select="i", select_range=(0, 0))[0]


@dataclass(frozen=True)
class Design:
    """Between knots, ρ's potential has these slopes and (m, σ) moves at these angles."""

    slopes: np.ndarray
    angles: np.ndarray

    def along(self, rates, y):
        return np.interp(y, KNOTS, np.append(0, np.cumsum(rates * np.diff(KNOTS))))

    def curve(self, y):
        return self.along(np.cos(self.angles), y), self.along(np.sin(self.angles), y)

    def gain(self, cells=CELLS):
        y = (np.arange(cells) + 0.5) / cells
        mass, (mean, width) = np.exp(-self.along(self.slopes, y)), self.curve(y)
        edges = np.linspace(0, (mean + 4.5 * width).max(), cells + 1)
        mixed = np.diff(mass @ ndtr((edges - mean[:, None]) / (width[:, None] + NARROW)))
        return (hardy(mixed, edges[1]) - hardy(mass, 1 / cells)) / width.max() ** 2


def best_design(build, start, bounds, rounds):
    def loss(numbers):
        return -build(numbers).gain()

    options = {"maxiter": rounds, "eps": 1e-5}
    found = minimize(loss, start, method="L-BFGS-B", bounds=bounds, options=options)
    return build(found.x.round(2))


def swelling_only():
    """An exponential tail, and a variance that rises and then stays while the mean never moves."""

    class Centred(Design):
        def curve(self, y):
            return 0 * y, np.minimum(y, self.angles[0])

    def build(numbers):
        return Centred(np.full(PIECES, 10.0), numbers)

    return best_design(build, [0.4], [(0.05, 1)], 20)


def general():
    def build(numbers):
        return Design(10 * numbers[:PIECES], numbers[PIECES:])

    start = np.append(np.linspace(1, 0.3, PIECES), np.maximum(0.7 - 3 * KNOTS[:-1], 0))
    bounds = [(0, 15)] * PIECES + [(0.2, math.pi / 2)] * 3 + [(0, math.pi / 2)] * (PIECES - 3)
    return best_design(build, start, bounds, 120)


@dataclass(frozen=True)
class Layer:
    """With r = √(y² + d²): f = r - d, σ = θ d f', and the ρ for which f is best and a = 1."""

    d: float
    theta: float

    @property
    def beta(self):
        return (self.theta * self.d) ** 2

    def radius(self, y):
        return np.sqrt(y**2 + self.d**2)

    def f(self, x):
        return x**2 / (self.radius(x) + self.d)

    def potential(self, y):
        r, d = self.radius(y), self.d
        return np.log(y / r) + r**2 / 2 - d * r + d**2 * np.log(r + d)

    def width(self, y):
        return self.theta * self.d * y / self.radius(y)

    def mean(self, y):
        """Its slope is 1 - (1 + θ²) σ'²/2, which keeps m'² + σ'² <= 1."""
        r, d = self.radius(y), self.d
        swelling = d * (3 * np.arctan(y / d) + 3 * y * d / r**2 + 2 * y * d**3 / r**4) / 8
        return y - (1 + self.theta**2) * self.theta**2 * swelling / 2

    def ratio(self):
        """E f² / E f'² under the rare part of the mixture."""
        z, weights = roots_hermitenorm(30)

        def moment(g):
            def integrand(y):
                x = self.mean(y) + self.width(y) * z
                return np.exp(-self.potential(y)) * weights @ g(x) ** 2

            knots = self.d * np.geomspace(0.01, 100, 9)
            return quad(integrand, 0, 14, points=knots, epsabs=0, epsrel=1e-13, limit=200)[0]

        return moment(self.f) / moment(lambda x: x / self.radius(x))

    def realised(self):
        """ρ with its common part, and the kernel."""

        def potential(y):
            return self.potential(y) + 2 * RARITY * np.minimum(y / NARROW - 1, 0)

        reach = (NARROW / 2, None)
        kernel = ts.gaussian_kernel(self.mean, lambda y: self.width(y) ** 2, y_range=reach)
        return ts.Measure(potential, support=reach), kernel

    def psi(self, p):
        return lambda x: self.f(np.maximum(x - 3 * NARROW, 0)) ** p


def main():
    print("| family | best gain | on a grid 4 times finer | fails for p above |\n|---|---|---|---|")
    for name, search in {"variance only": swelling_only, "any tail and curve": general}.items():
        design = search()
        gain = design.gain(4 * CELLS)
        print(f"| {name} | {design.gain():.4f} | {gain:.4f} | {2 - gain:.3f} |")

    print("\n| layer d | θ | gain | fails for p above |\n|---|---|---|---|")
    for layer in (Layer(d, d) for d in (0.1, 0.03, 0.01, 0.003)):
        gain = (layer.ratio() - 1) / layer.beta
        print(f"| {layer.d} | {layer.theta} | {gain:.4f} | {2 - gain:.3f} |")

    layer = Layer(0.02, 0.035)
    rho, kernel = layer.realised()
    poincare, exc = ts.poincare_constant(rho), ts.exc_constant(kernel)
    print(f"\n{layer}: β = {layer.beta:.3g}, {poincare!r}, {exc!r}\n")
    print("| p | ξ | constant that ψ needs | by SciPy | printed form |\n|---|---|---|---|---|")
    mixture = kernel.mixture(rho)
    for p in POWERS:
        phi, psi = ts.power_phi(p), layer.psi(p)
        needed = 2 * mixture.phi_entropy(phi, psi) / mixture.energy(psi, phi)
        xi = ts.xi(ts.exact(poincare.upper) / (2 - p), layer.beta, 1.0)
        verdict = "violated" if (needed <= xi).status == "violated" else "not violated"
        print(f"| {p} | {xi.value:.11f} | {needed} | {layer.ratio() / (2 - p):.11f} | {verdict} |")


if __name__ == "__main__":
    main()
