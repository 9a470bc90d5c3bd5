"""Measures on the line, with proved expectations and divergences."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property, reduce

import numpy as np

from ..arguments import Array
from ..constants.evidence import line_of
from ..errors import Inconclusive
from ..evaluation import overridden
from ..functions.calculus import PI
from ..functions.graph import Node, apply
from ..functions.phi import Phi
from ..functions.structure import is_affine
from ..functions.user import as_function
from ..kernels.gaussian import GaussianKernel
from ..kernels.kernel import Kernel
from ..kernels.step import StepKernel
from ..measures.combinations import FiniteMixture
from ..measures.derived import Computed, Derived
from ..measures.gaussian import Gaussian
from ..measures.measure import Measure
from ..measures.pushforward import Lazy
from . import spans
from .integrals import Integrator
from .spans import ZERO, Span
from .terms import Program, X, checked_graph, derivative, exp, known, substituted, term_of

_SPREAD = np.array([-32.0, -16, -8, -4, -2, -1, 0, 1, 2, 4, 8, 16, 32])


class Law:
    """The measure proportional to exp(-potential) on `support`. `hints` are points in its bulk."""

    def __init__(
        self, potential: Node, support: Sequence[float], hints: Array, integrator: Integrator
    ) -> None:
        self.potential, self.hints, self.integrator = potential, hints, integrator
        self.low, self.high = map(float, support)

    @cached_property
    def log_density(self) -> Node:
        mass = self.integral(exp(-self.potential))
        if not (mass.is_finite and mass.low > 0):
            raise Inconclusive("the mass of a density could not be enclosed")
        return -self.potential - known(spans.apply(np.log, mass))

    def integral(self, term: Node, hints: Iterable[float] = (), beside: Span = ZERO) -> Span:
        """The Lebesgue integral over the support."""
        return self.integrator.over(term, self.low, self.high, [*self.hints, *hints], beside)

    def expect(self, term: Node, hints: Iterable[float] = ()) -> Span:
        return self.integral(term * exp(self.log_density), hints)

    def entropy(self, phi: Phi, term: Node, hints: Iterable[float] = ()) -> Span:
        mean = known(self.expect(term, hints))
        if phi.power == 2:
            return self.expect((term - mean) ** 2, hints)
        return self.expect(phi_of(phi, term), hints) - value_of(phi_of(phi, mean))


class Normal(Law):
    def __init__(self, mean: Span, variance: Span, integrator: Integrator) -> None:
        self.mean, self.variance, self.deviation = mean, variance, spans.apply(np.sqrt, variance)
        if not (mean.is_finite and variance.is_finite and variance.low > 0):
            raise Inconclusive("the mean and variance of a Gaussian could not be enclosed")
        hints = float(mean.ball) + float(self.deviation.ball) * _SPREAD
        potential = (X - known(mean)) ** 2 / known(variance * 2)
        super().__init__(potential, (-math.inf, math.inf), hints, integrator)

    @cached_property
    def log_density(self) -> Node:
        return -self.potential - apply(np.log, 2 * PI * known(self.variance)) / 2


def law_of(measure: Measure, integrator: Integrator) -> Law:
    if measure.dim > 1:
        raise Inconclusive("ball arithmetic covers measures in one dimension")
    if isinstance(measure, Gaussian):
        return Normal(Span.of(measure.mean.item()), Span.of(measure.cov.item()), integrator)
    if isinstance(measure, FiniteMixture):
        return _mixture(measure, integrator)
    _require_formula(measure)
    hints = landmarks(measure)
    return Law(
        term_of(measure.potential, "potential", hints), measure.support[0], hints, integrator
    )


def law_at(kernel: Kernel, y: Array, integrator: Integrator, entries: Sequence[Node] = ()) -> Law:
    """The law of the next point, with nothing rounded on the way from `y` or its `entries`."""
    entries = entries or [known(entry) for entry in y]
    if kernel.dim > 1:
        raise Inconclusive("ball arithmetic covers kernels in one dimension")
    if is_gaussian(kernel):
        mean, cov = moments_at(kernel, y, entries)
        return Normal(value_of(mean.item()), value_of(cov.item()), integrator)
    with overridden(None):
        _require_formula(measure := kernel.at(y))
        hints = landmarks(measure)
    whole = checked_graph(kernel.potential, "potential", hints[:, None], y[None])
    potential = substituted(whole, [X], entries).item()
    return Law(potential, kernel.support[0], hints, integrator)


def _require_formula(measure: Measure) -> None:
    if isinstance(measure, Derived | Lazy) or isinstance(measure.potential, Computed):
        raise Inconclusive("the law is computed numerically, and has no formula to enclose")


def is_gaussian(kernel: Kernel) -> bool:
    if isinstance(kernel, StepKernel):
        return kernel.dim == 1 and is_affine(kernel.step, 1)
    return isinstance(kernel, GaussianKernel)


def moments_at(kernel: Kernel, near: Array, y: Sequence[Node]) -> tuple[Array, Array]:
    """The entries of the mean, and of the covariance: floats if it is constant, and else terms."""
    if isinstance(kernel, StepKernel):
        noises = np.eye(kernel.noise_dim + 1)[:, 1:]
        step = checked_graph(kernel.step, "step", near[None], noises)
        mean, *moved = (substituted(step, y, [known(entry) for entry in z]) for z in noises)
        return mean, sum((point - mean) ** 2 for point in moved)[None]  # type: ignore[index]
    assert isinstance(kernel, GaussianKernel)
    mean = substituted(checked_graph(kernel.mean, "mean", near[None]), y)
    if isinstance(kernel.cov, np.ndarray):
        return mean, kernel.cov
    return mean, substituted(checked_graph(kernel.cov, "covariance", near[None]), y)


def landmarks(measure: Measure) -> Array:
    line = line_of(measure)
    points = np.unique([*(line.centre + line.scale * _SPREAD), *line.modes])
    return np.asarray(points[(points > line.low) & (points < line.high)])


def _mixture(measure: FiniteMixture, integrator: Integrator) -> Law:
    laws = [law_of(component, integrator) for component in measure.components]
    if any((law.low, law.high) != (laws[0].low, laws[0].high) for law in laws):
        raise Inconclusive("the components of the mixture have different supports")
    total = sum(map(Span.of, measure.weights), ZERO)
    levels = [
        law.log_density + apply(np.log, known(Span.of(weight) / total))
        for weight, law in zip(measure.weights, laws, strict=True)
        if weight > 0
    ]
    log_density = reduce(lambda a, b: apply(np.logaddexp, a, b), levels)
    hints = np.concatenate([law.hints[1:-1:2] for law in laws])
    mixture = Law(-log_density, measure.support[0], hints, integrator)
    mixture.log_density = log_density
    return mixture


def value_of(constant: Node | float) -> Span:
    if not isinstance(constant, Node):
        return Span.of(constant)
    return Program(constant).on_span(spans.LINE)[0]


def phi_of(phi: Phi, term: Node) -> Node:
    if phi.power is not None:
        return apply(spans.x_log_x, term) if phi.power == 1 else term**phi.power
    inside = np.clip([[0.5], [1.5]], *phi.domain)
    whole = checked_graph(as_function(lambda t: phi(t[0]), 1, role="Φ"), "Φ", inside)
    result: Node = substituted(whole, [term]).item()
    return result


def curvature_of(phi: Phi, term: Node) -> Node:
    """Φ''(term)."""
    if phi.power is not None:
        power = known(phi.power)
        return 1 / term if phi.power == 1 else power * (power - 1) * term ** (power - 2)
    t = term + 0
    return derivative(derivative(phi_of(phi, t), t), t)
