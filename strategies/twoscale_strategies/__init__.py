"""Hypothesis strategies for objects whose constants are known by construction."""

from .draw_functions import (
    bounded_functions,
    bounded_perturbations,
    lipschitz_functions,
    lipschitz_perturbations,
    positive_functions,
    smooth_functions,
    strongly_convex_potentials,
)
from .draw_kernels import kernels
from .draw_measures import gaussian_mixtures, gaussians, measure_pairs, measures
from .draw_numbers import covariances, phis, power_phis, reals, scales, vectors
from .formula import Formula
from .known_kernels import (
    ULA,
    Heteroscedastic,
    KnownKernel,
    Linear,
    Location,
    ProximalBackward,
    Switching,
)
from .known_measures import Gibbs, KnownMeasure, Normal, NormalMixture, Standard, Uniform
from .terms import Bump, Exp, Quadratic, Ridge

__all__ = [
    "ULA",
    "Bump",
    "Exp",
    "Formula",
    "Gibbs",
    "Heteroscedastic",
    "KnownKernel",
    "KnownMeasure",
    "Linear",
    "Location",
    "Normal",
    "NormalMixture",
    "ProximalBackward",
    "Quadratic",
    "Ridge",
    "Standard",
    "Switching",
    "Uniform",
    "bounded_functions",
    "bounded_perturbations",
    "covariances",
    "gaussian_mixtures",
    "gaussians",
    "kernels",
    "lipschitz_functions",
    "lipschitz_perturbations",
    "measure_pairs",
    "measures",
    "phis",
    "positive_functions",
    "power_phis",
    "reals",
    "scales",
    "smooth_functions",
    "strongly_convex_potentials",
    "vectors",
]
