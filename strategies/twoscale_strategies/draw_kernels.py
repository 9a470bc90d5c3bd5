"""Strategies for Markov kernels."""

import math
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st
from hypothesis.strategies import SearchStrategy

from twoscale_check.arguments import MAX_DENSITY_DIM, MAX_DIM, Array, checked_positive
from twoscale_check.kernels.gaussian import MAX_VARYING_DIM
from twoscale_check.search.axes import numbers

from .draw_functions import bounded_shapes, lipschitz_functions, strongly_convex_potentials
from .draw_measures import checked_names, exponential_tails, perturbed_potentials, smooth_measures
from .draw_numbers import (
    SIGNS,
    Dim,
    built,
    covariances,
    directions,
    in_dimension,
    matrices,
    scales,
)
from .formula import Formula
from .known_kernels import (
    ULA,
    Criteria,
    Heteroscedastic,
    KnownKernel,
    Linear,
    Location,
    ProximalBackward,
    Switching,
)

Kernels = SearchStrategy[KnownKernel]

CONSTANTS = ("poincare", "log_sobolev", *Criteria._fields)
MAX_GAIN = 2.0
"""The largest slope of a kernel's mean, unless `max_exc` sets one."""
MARGIN = 1e-9
"""Keeps a bound that is rounded upward below `max_exc`."""
STEPS = numbers(0.01, 2, log=True, simplest=0.5)


class _Request(NamedTuple):
    dim: int
    finite: set[str]
    max_exc: float

    def gains(self, share: float = 1.0) -> SearchStrategy[Array]:
        most = MAX_GAIN if self.max_exc == math.inf else self.max_exc
        return matrices(self.dim, share * most, simplest=0.5)


def _linear(request: _Request) -> Kernels:
    noise = covariances(request.dim, min_eigenvalue=0.04, max_eigenvalue=25)
    return built(Linear, request.gains(), noise)


def _ula(request: _Request) -> Kernels:
    # The potential is drawn in units of 1 / step, where Exc is the largest |1 - curvature|.
    gain = MAX_GAIN if request.max_exc == math.inf else request.max_exc
    potentials = strongly_convex_potentials(
        request.dim, min_strong_convexity=max(1 - gain, 0.01), max_smoothness=1 + gain
    )
    scaled = built(lambda V, step: ULA(V / step, step), potentials, STEPS)
    if request.max_exc < math.inf:
        return scaled

    def rough(V: Formula, gain: float) -> ULA:
        return ULA(V, gain / V.smoothness)

    gains = numbers(0.01, MAX_GAIN, log=True, simplest=0.5)
    return scaled | built(rough, perturbed_potentials(request.dim), gains)


def _proximal(request: _Request) -> Kernels:
    if request.max_exc < 1:
        least = 1 / request.max_exc - 1
        stiff = strongly_convex_potentials(request.dim, min_strong_convexity=least)
        return built(lambda V, step: ProximalBackward(V / step, step), stiff, STEPS)
    potentials = strongly_convex_potentials(request.dim, max_smoothness=100)
    if request.max_exc == math.inf and "exc_l1" not in request.finite:
        potentials |= perturbed_potentials(request.dim)
    forward = built(lambda step: Linear(np.eye(request.dim), step), STEPS)
    return built(ProximalBackward, potentials, STEPS) | forward


def _location(request: _Request) -> Kernels:
    noises = smooth_measures(request.dim)
    if "log_sobolev" not in request.finite:
        noises.insert(0, exponential_tails(request.dim, "logistic", "laplace"))
    return built(Location, request.gains(), st.one_of(noises))


def _switching(request: _Request) -> Kernels:
    def build(axis: Array, separation: float, width: float, logit: Formula) -> Switching:
        kernel = Switching(separation * width * axis, width**2, logit)
        if request.max_exc == math.inf or kernel.exc <= request.max_exc:
            return kernel
        return Switching(kernel.offset, kernel.variance, logit * (request.max_exc / kernel.exc))

    logits = lipschitz_functions(request.dim, max_lipschitz=3)
    return built(build, directions(request.dim), scales(0.1, 3), scales(0.2, 3), logits)


def _heteroscedastic(request: _Request) -> Kernels:
    share = 1.0 if request.max_exc == math.inf else math.sqrt(0.5)

    def build(matrix: Array, shape: Formula, sign: float, most: float, dip: float) -> KnownKernel:
        swing = sign * shape / shape.oscillation
        steepest = share * request.max_exc / math.sqrt(request.dim)
        depth = min(most * dip, steepest / swing.lipschitz)
        return Heteroscedastic(matrix, depth * (swing - swing.supremum) + most)

    shapes = st.one_of(bounded_shapes(request.dim))
    dips = numbers(0, 0.9, simplest=0.5)
    gains = st.just(np.zeros((request.dim,) * 2)) | request.gains(share)
    return built(build, gains, shapes, SIGNS, scales(0.2, 5), dips)


class _Kind(NamedTuple):
    family: Callable[[_Request], Kernels]
    max_dim: int
    infinite: tuple[str, ...] = ()


KINDS = {
    "linear": _Kind(_linear, MAX_DIM),
    "ula": _Kind(_ula, MAX_DIM),
    "heteroscedastic": _Kind(_heteroscedastic, MAX_VARYING_DIM, ("exc_l1", "mgf")),
    "location": _Kind(_location, MAX_DENSITY_DIM),
    "switching": _Kind(_switching, MAX_DENSITY_DIM),
    "proximal": _Kind(_proximal, MAX_DENSITY_DIM),
}


def kernels(
    dim: Dim = 1,
    *,
    kinds: str | Collection[str] | None = None,
    finite: str | Collection[str] = (),
    max_exc: float | None = None,
) -> Kernels:
    """Kernels with `.poincare`, `.log_sobolev`, `.exc`, `.exc_l1`, `.var` and `.mgf`.

    `finite` names the constants that must be finite. The simplest kernel is linear Gaussian.
    """
    chosen = checked_names(KINDS if kinds is None else kinds, KINDS, "kinds")
    needed = checked_names(finite, CONSTANTS, "finite")
    limit = math.inf if max_exc is None else checked_positive(max_exc, "max_exc") * (1 - MARGIN)
    usable = [
        kind for name, kind in KINDS.items() if name in chosen and needed.isdisjoint(kind.infinite)
    ]
    if not usable:
        raise ValueError(f"no kernel of the kinds {sorted(chosen)} has finite {sorted(needed)}")

    def family(dim: int) -> Kernels:
        request = _Request(dim, needed, limit)
        return st.one_of([kind.family(request) for kind in usable if dim <= kind.max_dim])

    return in_dimension(dim, family, max(kind.max_dim for kind in usable))
