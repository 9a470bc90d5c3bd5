"""Quantities that several statements share, and the arguments that they are drawn over."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import autograd.numpy as anp
import numpy as np
from hypothesis import strategies as st

import twoscale_strategies as tst

from ..arguments import Array
from ..functions.base import Derivative, Function
from ..functions.phi import Phi
from ..kernels.kernel import Kernel
from ..measures.functionals import ROUNDING
from ..measures.measure import Measure
from ..quadrature.estimate import Estimate, Quantity, exact
from ..quadrature.region import Terms
from ..quadrature.relation import Relation

Observable = Callable[[Any], Any]
Factor = Callable[[Array], Derivative]
"""Values on a batch, with their errors."""
Drawn = Any
"""A drawn function, measure or kernel, with the constants that it knows by construction."""

ALL_DIMS = (1, 2, 3)
SLOW = 0.03
"""The budget of a statement that tabulates a law of the chain for each example."""
MAX_SENSITIVITY = 4.0
DIFFERENCE_STEP = 1e-4

points = partial(tst.vectors, low=-3.0, high=3.0)
step_sizes = tst.scales(0.01, 2.0)
sub_gaussian = partial(tst.measures, finite=("log_sobolev",))


def kernels_with(*constants: str, **limits: Any) -> Callable[[int], st.SearchStrategy[Drawn]]:
    """Kernels for which these constants are finite."""
    return partial(tst.kernels, finite=constants, **limits)


def gentle_kernels(*constants: str, **limits: Any) -> Callable[[int], st.SearchStrategy[Drawn]]:
    """Those whose law changes slowly enough with y that a mixture is quick to tabulate."""
    kernels = kernels_with(*constants, **limits)
    return lambda dim: kernels(dim).filter(lambda kernel: kernel.var <= MAX_SENSITIVITY)


def directions(dim: int) -> st.SearchStrategy[Array]:
    """Non-zero vectors, of lengths between 0.01 and 3."""

    def build(length: float, sign: int, others: list[float]) -> Array:
        vector = np.array([sign, *others])
        return length * vector / np.linalg.norm(vector)  # type: ignore[no-any-return]

    others = st.tuples(*[tst.reals(-5.0, 5.0)] * (dim - 1))
    return st.builds(build, tst.scales(0.01, 3.0), st.sampled_from([1, -1]), others)


def squared_norm(vector: Iterable[Quantity]) -> Estimate:
    return sum((exact(entry) ** 2 for entry in vector), exact(0.0))


def sobolev(measure: Measure, phi: Phi, f: Observable, constant: Quantity) -> Relation:
    """ΦSI(constant), at one test function."""
    return measure.phi_entropy(phi, f) <= constant * measure.energy(f, phi) / 2


def bias(rho: Measure, pi: Measure, f: Observable) -> Estimate:
    return rho.expect(f) - pi.expect(f)


def log_mgf(measure: Measure, f: Observable, rate: float) -> Estimate:
    """log E exp(λ(f - E f)) at λ = `rate`."""
    mean = measure.expect(f)
    centre = mean.value  # Any number will do; this one keeps the exponential in range.
    moment = measure.expect(lambda x: anp.exp(rate * (f(x) - centre)))
    return moment.apply(np.log) - (mean - exact(centre)) * exact(rate)


def probability_above(measure: Measure, f: Observable, level: float) -> Estimate:
    return measure.expect(lambda x: anp.where(f(x) > level, 1.0, 0.0))


def score_along(kernel: Kernel, y: Array, u: Array) -> Factor:
    """x ↦ ⟨u, s⟩, where s = ∇_y log p_y(x)."""
    return along(u, lambda x: kernel.score(x, y[None]))


def along(u: Array, vectors: Callable[[Array], Derivative]) -> Factor:
    def component(x: Array) -> Derivative:
        value, error = vectors(x)
        return Derivative(value @ u, (error + ROUNDING * np.abs(value)) @ np.abs(u))

    return component


def mean_product(
    measure: Measure, *factors: Factor | Function, breaks: Iterable[float] = ()
) -> Estimate:
    """The expectation of a product, with the errors of its factors."""
    breaks = [*breaks, *(point for g in factors for point in getattr(g, "breaks", ()))]

    def terms(x: Array) -> Terms:
        parts = [Derivative(g.values(x)) if isinstance(g, Function) else g(x) for g in factors]
        product = math.prod(part.value for part in parts)
        largest = math.prod(np.abs(part.value) + part.error for part in parts)
        return Terms(0.0, product, largest * (1 + ROUNDING) - np.abs(product))

    return measure.integrate(terms, breaks)[0].estimate()


def var_criterion(kernel: Kernel, y: Array, u: Array, constant: Quantity) -> Relation:
    score = score_along(kernel, y, u)
    return mean_product(kernel.at(y), score, score) <= constant**2 * squared_norm(u)


def mgf_criterion(kernel: Kernel, y: Array, u: Array, constant: Quantity) -> Relation:
    def terms(x: Array) -> Terms:
        score, error = score_along(kernel, y, u)(x)
        return Terms(score, 1.0, error)

    return kernel.at(y).integrate(terms)[0].log() <= constant**2 * squared_norm(u) / 2


def exc_criterion(kernel: Kernel, y: Array, f: Function, constant: Quantity) -> Relation:
    law = kernel.at(y)
    pulls = [mean_product(law, score_along(kernel, y, axis), f) for axis in np.eye(kernel.y_dim)]
    return squared_norm(pulls) <= constant**2 * law.energy(f)


def derivative(g: Callable[[float], Estimate]) -> Estimate:
    """g'(0) from values alone, by Richardson's extrapolation of central differences."""
    coarse, fine = ((g(h) - g(-h)) / (2 * h) for h in (DIFFERENCE_STEP, DIFFERENCE_STEP / 2))
    truncation = abs(fine.value - coarse.value)
    return (4 * fine - coarse) / 3 + Estimate(0.0, truncation)
