"""Find counterexamples to inequalities in sampling theory.

pytest imports this package on every run, so each public name is loaded on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .constants.constant import Constant as Constant
    from .constants.criteria import curvature as curvature
    from .constants.criteria import exc_constant as exc_constant
    from .constants.criteria import exc_l1_constant as exc_l1_constant
    from .constants.criteria import mgf_constant as mgf_constant
    from .constants.criteria import var_constant as var_constant
    from .constants.inequalities import log_sobolev_constant as log_sobolev_constant
    from .constants.inequalities import phi_sobolev_constant as phi_sobolev_constant
    from .constants.inequalities import poincare_constant as poincare_constant
    from .errors import DefinitionError as DefinitionError
    from .errors import Inconclusive as Inconclusive
    from .functions.phi import SQUARE as SQUARE
    from .functions.phi import XLOGX as XLOGX
    from .functions.phi import Phi as Phi
    from .functions.phi import power_phi as power_phi
    from .kernels.gaussian import gaussian_kernel as gaussian_kernel
    from .kernels.gaussian import proximal_forward as proximal_forward
    from .kernels.gaussian import ula as ula
    from .kernels.kernel import Kernel as Kernel
    from .kernels.metropolis import metropolis as metropolis
    from .kernels.proximal import proximal_backward as proximal_backward
    from .kernels.proximal import proximal_sampler as proximal_sampler
    from .measures.combinations import FiniteMixture as FiniteMixture
    from .measures.combinations import product as product
    from .measures.convolution import convolve as convolve
    from .measures.divergences import f_divergence as f_divergence
    from .measures.divergences import fisher as fisher
    from .measures.divergences import kl as kl
    from .measures.divergences import renyi as renyi
    from .measures.divergences import tv as tv
    from .measures.gaussian import gaussian as gaussian
    from .measures.measure import Measure as Measure
    from .measures.scipy_laws import from_scipy as from_scipy
    from .measures.transport import w1 as w1
    from .measures.transport import w2 as w2
    from .quadrature.estimate import Estimate as Estimate
    from .quadrature.estimate import exact as exact
    from .quadrature.relation import Relation as Relation
    from .quadrature.relation import equal as equal
    from .search.conjecture import assume as assume
    from .search.conjecture import conjecture as conjecture
    from .theorems.formulas import alpha_j as alpha_j
    from .theorems.formulas import q_star as q_star
    from .theorems.formulas import xi as xi
    from .theorems.formulas import zeta as zeta
    from .theorems.planning import Plan as Plan
    from .theorems.planning import plan as plan

_EXPORTS = {
    "constants.constant": "Constant",
    "constants.criteria": "curvature exc_constant exc_l1_constant mgf_constant var_constant",
    "constants.inequalities": "log_sobolev_constant phi_sobolev_constant poincare_constant",
    "errors": "DefinitionError Inconclusive",
    "functions.phi": "SQUARE XLOGX Phi power_phi",
    "kernels.gaussian": "gaussian_kernel proximal_forward ula",
    "kernels.kernel": "Kernel",
    "kernels.metropolis": "metropolis",
    "kernels.proximal": "proximal_backward proximal_sampler",
    "measures.combinations": "FiniteMixture product",
    "measures.convolution": "convolve",
    "measures.divergences": "f_divergence fisher kl renyi tv",
    "measures.gaussian": "gaussian",
    "measures.measure": "Measure",
    "measures.scipy_laws": "from_scipy",
    "measures.transport": "w1 w2",
    "quadrature.estimate": "Estimate exact",
    "quadrature.relation": "Relation equal",
    "search.conjecture": "assume conjecture",
    "theorems.formulas": "alpha_j q_star xi zeta",
    "theorems.planning": "Plan plan",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(f".{_HOMES[name]}", __name__), name)
        return value

    def __dir__():
        return __all__
