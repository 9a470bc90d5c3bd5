"""Tight inequalities from the literature, each with a false twin.

Every body takes `c`. With c = 1 it states the theorem. With c = 0.999 either its constant is 0.1%
too good or, where `twin="hypothesis"`, it admits 0.1% more than it should.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import autograd.numpy as np
from autograd import grad
from hypothesis import strategies as st

import twoscale_check as ts
import twoscale_strategies as tst

FALSE = 0.999
INEQUALITIES = {}

MEASURES = tst.measures()
GAUSSIANS = tst.gaussians()
PAIRS = tst.measure_pairs()
CONVEX = tst.strongly_convex_potentials()
SMOOTH = tst.smooth_functions()
POSITIVE = tst.positive_functions()
LIPSCHITZ = tst.lipschitz_functions()
BOUNDED = tst.bounded_functions()
DIMS = st.integers(1, 4)


@dataclass(frozen=True)
class Inequality:
    name: str
    body: Callable
    strategies: dict
    twin: str

    def form(self, true):
        return partial(self.body, c=1.0 if true else FALSE)


def inequality(name, twin="constant", **strategies):
    def register(body):
        INEQUALITIES[body.__name__] = Inequality(name, body, strategies, twin)
        return body

    return register


def coordinate(x):
    return x[0]


def derivative(f):
    return lambda x: grad(f)(x)[0]


def log_mgf(m, f):
    return np.log(m.expect(lambda x: np.exp(f(x))))


def entropy_power(m):
    """exp(2h) / (2πe), with the entropy h read off the divergence from a Gaussian."""
    second_moment = m.expect(lambda x: x[0] ** 2)
    return np.exp(second_moment - 1 - 2 * ts.kl(m, ts.gaussian(0, 1)))


def heated(gaussian, time):
    return ts.gaussian(gaussian.mean, gaussian.cov + time)


# Divergences


@inequality("Pinsker", pair=PAIRS)
def pinsker(pair, c):
    return ts.tv(*pair) <= c * np.sqrt(ts.kl(*pair) / 2)


@inequality("Bretagnolle–Huber", a=GAUSSIANS, b=GAUSSIANS)
def bretagnolle_huber(a, b, c):
    return ts.tv(a, b) <= c * np.sqrt(-np.expm1(-ts.kl(a, b)))


@inequality("Le Cam, Hellinger against TV", a=GAUSSIANS, b=GAUSSIANS)
def le_cam(a, b, c):
    return -np.expm1(-ts.renyi(a, b, 0.5) / 2) <= c * ts.tv(a, b)


@inequality("TV against χ²", pair=PAIRS)
def tv_chi_square(pair, c):
    return ts.tv(*pair) <= c * np.sqrt(np.expm1(ts.renyi(*pair, 2))) / 2


@inequality("TV duality", a=GAUSSIANS, b=GAUSSIANS, f=BOUNDED)
def tv_duality(a, b, f, c):
    return abs(a.expect(f) - b.expect(f)) <= c * 2 * f.bound * ts.tv(a, b)


@inequality("Rényi rises with its order", "hypothesis", pair=PAIRS, q=tst.reals(0.5, 4))
def renyi_order(pair, q, c):
    ts.assume(ts.exact(q) >= 2 * c)
    return ts.renyi(*pair, 2) <= ts.renyi(*pair, q)


@inequality("Hammersley–Chapman–Robbins", a=GAUSSIANS, b=GAUSSIANS, f=SMOOTH)
def chapman_robbins(a, b, f, c):
    return (a.expect(f) - b.expect(f)) ** 2 <= c * np.expm1(ts.renyi(a, b, 2)) * b.variance(f)


@inequality(
    "Donsker–Varadhan", a=GAUSSIANS, b=GAUSSIANS, f=tst.lipschitz_functions(max_lipschitz=2)
)
def donsker_varadhan(a, b, f, c):
    return a.expect(f) - log_mgf(b, f) <= c * ts.kl(a, b)


# Transport


@inequality("Kantorovich duality", a=MEASURES, b=MEASURES, f=LIPSCHITZ)
def kantorovich(a, b, f, c):
    return abs(a.expect(f) - b.expect(f)) <= c * f.lipschitz * ts.w1(a, b)


@inequality("W1 against W2", pair=PAIRS)
def wasserstein_order(pair, c):
    return ts.w1(*pair) <= c * ts.w2(*pair)


@inequality("Gelbrich", a=MEASURES, b=GAUSSIANS)
def gelbrich(a, b, c):
    shift = a.expect(coordinate) - b.mean[0]
    stretch = np.sqrt(a.variance(coordinate)) - np.sqrt(ts.exact(b.cov[0, 0]))
    return shift**2 + stretch**2 <= c * ts.w2(a, b) ** 2


@inequality("Talagrand", rho=MEASURES, V=CONVEX)
def talagrand(rho, V, c):
    pi = ts.Measure(V)
    return ts.w2(rho, pi) ** 2 <= c * 2 / V.strong_convexity * ts.kl(rho, pi)


@inequality("Talagrand, 1 to 4 dimensions", rho=tst.gaussians(DIMS), pi=tst.gaussians(DIMS))
def talagrand_in_space(rho, pi, c):
    return ts.w2(rho, pi) ** 2 <= c * 2 * pi.log_sobolev * ts.kl(rho, pi)


@inequality("Bobkov–Götze", rho=GAUSSIANS, pi=tst.measures(finite="log_sobolev"))
def bobkov_goetze(rho, pi, c):
    return ts.w1(rho, pi) ** 2 <= c * 2 * pi.log_sobolev * ts.kl(rho, pi)


@inequality("Otto–Villani HWI", rho=GAUSSIANS, V=CONVEX)
def hwi(rho, V, c):
    pi = ts.Measure(V)
    w2 = ts.w2(rho, pi)
    return ts.kl(rho, pi) + V.strong_convexity / 2 * w2**2 <= c * w2 * np.sqrt(ts.fisher(rho, pi))


@inequality("Shift by a Lipschitz perturbation", V=CONVEX, b=tst.lipschitz_perturbations())
def lipschitz_shift(V, b, c):
    return ts.w1(ts.Measure(V), ts.Measure(V + b)) <= c * b.lipschitz / V.strong_convexity


# Functional inequalities


@inequality("Bakry–Émery, Poincaré", V=CONVEX, f=SMOOTH)
def bakry_emery_poincare(V, f, c):
    m = ts.Measure(V)
    return m.variance(f) <= c / V.strong_convexity * m.energy(f)


@inequality("Bakry–Émery, log-Sobolev", V=CONVEX, f=POSITIVE)
def bakry_emery_log_sobolev(V, f, c):
    m = ts.Measure(V)
    return m.entropy(f) <= c / (2 * V.strong_convexity) * m.energy(f, ts.XLOGX)


@inequality("Log-Sobolev, with Fisher information", rho=tst.gaussian_mixtures(), V=CONVEX)
def fisher_log_sobolev(rho, V, c):
    pi = ts.Measure(V)
    return ts.kl(rho, pi) <= c / (2 * V.strong_convexity) * ts.fisher(rho, pi)


@inequality("Beckner", m=tst.gaussians(max_variance=4), phi=tst.phis(), f=POSITIVE)
def beckner(m, phi, f, c):
    return m.phi_entropy(phi, f) <= c * m.cov[0, 0] / 2 * m.energy(f, phi)


@inequality("Brascamp–Lieb", V=CONVEX, f=LIPSCHITZ)
def brascamp_lieb(V, f, c):
    m, slope, curvature = ts.Measure(V), derivative(f), derivative(derivative(V))
    return m.variance(f) <= c * m.expect(lambda x: slope(x) ** 2 / curvature(x))


@inequality("Holley–Stroock", V=CONVEX, b=tst.bounded_perturbations())
def holley_stroock(V, b, c):
    bound = np.exp(ts.exact(b.oscillation)) / V.strong_convexity
    return ts.poincare_constant(ts.Measure(V + b)) <= c * bound


@inequality("Payne–Weinberger", V=CONVEX, width=tst.scales(0.1, 10))
def payne_weinberger(V, width, c):
    return ts.poincare_constant(ts.Measure(V, support=(0, width))) <= c * (width / np.pi) ** 2


@inequality("Cacoullos' lower bound", m=GAUSSIANS, f=LIPSCHITZ)
def cacoullos(m, f, c):
    return m.cov[0, 0] * m.expect(derivative(f)) ** 2 <= c * m.variance(f)


@inequality("Second-order Poincaré", m=GAUSSIANS, f=LIPSCHITZ)
def second_order_poincare(m, f, c):
    return m.variance(f) <= c * m.cov[0, 0] / 2 * (m.energy(f) + m.expect(derivative(f)) ** 2)


@inequality(
    "Nelson's hypercontractivity",
    "hypothesis",
    rho=tst.gaussians(max_variance=2),
    p=tst.reals(1.1, 4),
    q=tst.reals(1.1, 10),
    t=tst.reals(0.1, 1),
)
def nelson(rho, p, q, t, c):
    ts.assume(c * (ts.exact(q) - 1) <= np.exp(2 * t) * (p - 1))
    gamma, decay = ts.gaussian(0, 1), np.exp(-t)
    later = ts.gaussian(decay * rho.mean, 1 + decay**2 * (rho.cov - 1))
    return (q - 1) / q * ts.renyi(later, gamma, q) <= (p - 1) / p * ts.renyi(rho, gamma, p)


# Moments and concentration


@inequality("Cramér–Rao", V=CONVEX, b=tst.lipschitz_perturbations())
def cramer_rao(V, b, c):
    m = ts.Measure(V + b)
    return c * m.variance(coordinate) * m.energy(V + b) >= 1


@inequality("Stam", V=CONVEX)
def stam(V, c):
    m = ts.Measure(V)
    return c * entropy_power(m) * m.energy(V) >= 1


@inequality("Gaussians maximise entropy", m=MEASURES)
def maximum_entropy(m, c):
    return entropy_power(m) <= c * m.variance(coordinate)


@inequality("Mean squared gradient", V=CONVEX)
def gradient_moment(V, c):
    return ts.Measure(V).energy(V) <= c * V.smoothness


@inequality("Herbst", V=CONVEX, f=tst.lipschitz_functions(max_lipschitz=2))
def herbst(V, f, c):
    m = ts.Measure(V)
    return log_mgf(m, f) - m.expect(f) <= c * f.lipschitz**2 / (2 * V.strong_convexity)


@inequality("Hoeffding's lemma", m=MEASURES, f=BOUNDED)
def hoeffding(m, f, c):
    return log_mgf(m, f) - m.expect(f) <= c * f.oscillation**2 / 8


@inequality("Popoviciu", m=MEASURES, f=BOUNDED)
def popoviciu(m, f, c):
    return m.variance(f) <= c * f.oscillation**2 / 4


@inequality("Entropy against variance", m=GAUSSIANS, f=POSITIVE)
def entropy_variance(m, f, c):
    return m.entropy(f) * m.expect(f) <= c * m.variance(f)


@inequality("Lyapunov", "hypothesis", m=MEASURES, f=BOUNDED, p=tst.reals(0.5, 3))
def lyapunov(m, f, p, c):
    ts.assume(ts.exact(p) >= 1.5 * c)
    return log_mgf(m, 1.5 * f) / 1.5 <= log_mgf(m, p * f) / p


# Samplers


@inequality(
    "ULA does not expand", "hypothesis", V=CONVEX, step=tst.scales(1e-3, 10), y=tst.reals(-3, 3)
)
def ula_step(V, step, y, c):
    ts.assume(c * ts.exact(step) * V.smoothness <= 2)
    kernel = ts.ula(V, step)
    return ts.w2(kernel.at(y), kernel.at(y + 1)) <= 1


@inequality("KL along the heat flow", rho=GAUSSIANS, pi=GAUSSIANS, t=tst.scales())
def heat_contraction(rho, pi, t, c):
    later = ts.kl(heated(rho, t), heated(pi, t))
    return later * (1 + t / pi.log_sobolev) <= c * ts.kl(rho, pi)


@inequality("Reverse transport", a=GAUSSIANS, b=GAUSSIANS, t=tst.scales())
def reverse_transport(a, b, t, c):
    return ts.kl(heated(a, t), heated(b, t)) <= c * ts.w2(a, b) ** 2 / (2 * t)
