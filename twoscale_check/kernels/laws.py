"""The laws that a kernel makes from a mixing measure. They are Gaussian when they can be."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..arguments import checked_count
from ..errors import DefinitionError
from ..measures.blend import Blend
from ..measures.combinations import FiniteMixture, checked_measures, is_gaussian_mixture
from ..measures.derived import RoundedGaussian, rounding_of
from ..measures.functionals import ROUNDING
from ..measures.gaussian import Gaussian
from ..measures.measure import Measure
from ..quadrature.region import Integral, Integrand
from .composed import ComposedKernel
from .forms import Linear, is_regular, linear_form
from .joint import Joint, joint_integrals
from .kernel import Kernel
from .step import StepKernel
from .transition import Transition, transition

MAX_STEPS = 200
"""Each step of a chain that is not linear and Gaussian costs one more table of its density."""


def mixture(kernel: Kernel, rho: Measure) -> Measure:
    """The law of x when y is drawn from `rho` and x from the kernel at y."""
    _check_mixing(kernel, rho, "mixture")
    if isinstance(kernel, ComposedKernel):
        return mixture(kernel.second, mixture(kernel.first, rho))
    if linear := _linear_form_for(kernel, rho):
        return _mapped(rho, linear)
    return Mixture(kernel, rho)


def joint(kernel: Kernel, rho: Measure) -> Measure:
    """The law of (x, y) when y is drawn from `rho` and x from the kernel at y."""
    _check_mixing(kernel, rho, "joint")
    if (linear := _linear_form_for(kernel, rho)) and is_regular(linear.cov):
        (matrix, offset, cov), extra = linear, (0, rho.dim)
        both = Linear(
            np.vstack([matrix, np.eye(rho.dim)]), np.pad(offset, extra), np.pad(cov, extra)
        )
        return _mapped(rho, both)
    return Joint(kernel, rho)


def iterate(kernel: Kernel, rho: Measure, steps: int) -> Measure:
    """The law of the chain `steps` steps after starting from `rho`."""
    _check_mixing(kernel, rho, "iterate")
    check_chain(kernel)
    if checked_count(steps, "steps", least=0) == 0:
        return rho
    if linear := _linear_if_sound(kernel):
        linear = _repeated(linear, steps)
        if _linear_form_for(kernel, rho):
            return _mapped(rho, linear, steps)
        if is_regular(linear.cov):
            return Mixture(linear.kernel(), rho)
    if steps > MAX_STEPS:
        raise ValueError(
            f"steps={steps} is past the limit of {MAX_STEPS} for a kernel that is not linear and "
            "Gaussian; for the law after many steps, use kernel.stationary()"
        )
    for _ in range(steps):
        rho = mixture(kernel, rho)
    return rho


def stationary(kernel: Kernel) -> Measure:
    """The law that one step leaves unchanged."""
    from .stationary import stationary_law

    check_chain(kernel)
    return stationary_law(kernel)


def check_chain(kernel: Kernel) -> None:
    if kernel.dim != kernel.y_dim:
        raise ValueError(
            f"a chain needs x and y of one dimension, but they have {kernel.dim} and {kernel.y_dim}"
        )


def _check_mixing(kernel: Kernel, rho: Measure, name: str) -> None:
    checked_measures([rho], name)
    if rho.dim != kernel.y_dim:
        raise ValueError(
            f"{name} needs a measure of the kernel's y, which has dimension {kernel.y_dim}, "
            f"but this one has dimension {rho.dim}"
        )


def _repeated(linear: Linear, steps: int) -> Linear:
    if steps == 1:
        return linear
    half = _repeated(linear, steps // 2)
    with np.errstate(all="ignore"):
        whole = half.then(half).then(linear) if steps % 2 else half.then(half)
    if not all(np.isfinite(part).all() for part in whole):
        raise DefinitionError(f"the chain diverges: its law overflows within {steps} steps")
    return whole


def _linear_form_for(kernel: Kernel, rho: Measure) -> Linear | None:
    """The kernel's coefficients, if they give its laws under `rho` in closed form."""
    is_normal = isinstance(rho, Gaussian) or is_gaussian_mixture(rho)
    return _linear_if_sound(kernel) if is_normal else None


def _linear_if_sound(kernel: Kernel) -> Linear | None:
    """A faulty definition is reported when the law is used, so that it fails only its own test."""
    try:
        return linear_form(kernel)
    except DefinitionError:
        return None


def _mapped(rho: Measure, linear: Linear, steps: int = 1) -> Measure:
    if isinstance(rho, FiniteMixture):
        return FiniteMixture(rho.weights, [_mapped(m, linear, steps) for m in rho.components])
    assert isinstance(rho, Gaussian)
    matrix, offset, cov = linear
    rounding = rounding_of(rho) + 2 * ROUNDING * (steps + rho.dim)
    return RoundedGaussian(matrix @ rho.mean + offset, matrix @ rho.cov @ matrix.T + cov, rounding)


class Mixture(Blend):
    def __init__(self, kernel: Kernel, rho: Measure) -> None:
        self.kernel = kernel
        super().__init__(rho, kernel.support)

    @cached_property
    def conditional(self) -> Transition:
        return transition(self.kernel, self.mixing)

    def integrate(
        self, integrand: Integrand, breaks: Sequence[float] = (), others: Sequence[Measure] = ()
    ) -> list[Integral]:
        # The density of sampler code is costly, if there is one.
        if isinstance(self.conditional.kernel, StepKernel) and not others:
            return self._without_density(integrand)
        return super().integrate(integrand, breaks, others)

    def _without_density(self, integrand: Integrand) -> list[Integral]:
        return joint_integrals(
            self.conditional, self.mixing, lambda xy: integrand(xy[:, : self.dim])
        )

    def __repr__(self) -> str:
        start = "..." if isinstance(self.mixing, Mixture) or self.dim > 2 else repr(self.mixing)
        return f"{self.kernel!r}.mixture({start})"
