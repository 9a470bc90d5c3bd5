"""The public quantities in ball arithmetic, to stand in for their floating-point forms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import Inconclusive
from ..evaluation import Overrides, overridden
from ..functions.graph import Node, lift
from ..functions.phi import SQUARE, XLOGX, Phi
from ..functions.structure import is_affine
from ..functions.user import as_function
from ..kernels.gaussian import GaussianKernel
from ..kernels.kernel import Kernel
from ..measures.convolution import convolve
from ..measures.divergences import f_divergence, fisher, kl, renyi, tv
from ..measures.functionals import Functionals
from ..measures.gaussian import Gaussian
from ..measures.measure import Measure
from ..measures.transport import w1, w2
from ..quadrature.estimate import Estimate, Quantity, exact, lifted
from . import divergences, spans
from .blends import Blend
from .integrals import Integrator
from .laws import Law, Normal, curvature_of, is_gaussian, law_at, law_of, moments_at
from .spans import ONE, Span
from .terms import X, derivative, known, may_jump, term_of

_MAX_HINTS = 24


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Enclosed(Estimate):
    """An estimate whose truth is proved to lie in `span`."""

    span: Span

    def carry(self, result: Estimate, ufunc: np.ufunc, operands: Sequence[Quantity]) -> Estimate:
        if isinstance(result, Enclosed):
            return result
        return _enclosed(spans.apply(ufunc, *map(span_of, operands)))

    def __float__(self) -> float:
        if self.span.point is None:
            raise Inconclusive("float() or a function of `math` drops the error of a quantity")
        return self.value


def _enclosed(span: Span) -> Enclosed:
    low, high = map(float, span.ends)
    if span.is_finite:
        return Enclosed((low + high) / 2, (high - low) / 2, span=span)
    return Enclosed(low if span.low.is_finite() else high, lower=low, upper=high, span=span)


def span_of(quantity: Quantity) -> Span:
    """Plain numbers are taken as exact; what the numerics made is not."""
    if isinstance(quantity, Enclosed):
        return quantity.span
    estimate = lifted(quantity)
    plain = lifted(estimate.value)
    if estimate.doubt or not (plain.lower <= estimate.lower and estimate.upper <= plain.upper):
        raise Inconclusive(f"the quantity {estimate} is known only numerically")
    return Span.of(estimate.value)


class Quantities:
    """The ball-arithmetic form of each public quantity."""

    def __init__(self, integrator: Integrator) -> None:
        self._integrator = integrator
        self._laws: dict[int, tuple[Measure, Callable[[], Law] | Law]] = {}

    def overrides(self) -> Overrides:
        def enclosing(quantity: Callable[..., Span]) -> Callable[..., Enclosed]:
            return lambda *args, **kwargs: _enclosed(quantity(*args, **kwargs))

        law = self._law
        quantities: dict[Any, Callable[..., Span]] = {
            Functionals.expect: lambda m, f: law(m).expect(*self._observed(m, f)),
            Functionals.variance: lambda m, f: self._entropy(m, SQUARE, f),
            Functionals.entropy: lambda m, f: self._entropy(m, XLOGX, f),
            Functionals.phi_entropy: self._entropy,
            Functionals.energy: self._energy,
            tv: lambda a, b: divergences.total_variation(law(a), law(b)),
            kl: lambda a, b: divergences.renyi_divergence(law(a), law(b), ONE),
            renyi: lambda a, b, q: divergences.renyi_divergence(law(a), law(b), span_of(q)),
            f_divergence: lambda a, b, phi: divergences.phi_divergence(law(a), law(b), phi),
            fisher: lambda a, b: divergences.fisher_information(law(a), law(b)),
            w1: lambda a, b: divergences.wasserstein(law(a), law(b), 1),
            w2: lambda a, b: divergences.wasserstein(law(a), law(b), 2),
        }
        return {original: enclosing(quantity) for original, quantity in quantities.items()} | {
            exact: self._exact,
            convolve: self._convolve,
            Kernel.at: self._at,
            Kernel.mixture: self._mixture,
            Kernel.iterate: self._iterate,
            Kernel.stationary: self._stationary,
        }

    def _law(self, measure: Measure) -> Law:
        entry = self._laws.get(id(measure))
        law = entry[1] if entry else law_of(measure, self._integrator)
        law = law if isinstance(law, Law) else law()
        self._laws[id(measure)] = measure, law
        return law

    def _observed(self, measure: Measure, f: Any) -> tuple[Node, Sequence[float]]:
        hints = self._law(measure).hints
        function = as_function(f, 1, role="test function")
        breaks = function.breaks if len(function.breaks) <= _MAX_HINTS else ()
        return term_of(function, "test function", hints), breaks

    def _entropy(self, measure: Measure, phi: Phi, f: Any) -> Span:
        return self._law(measure).entropy(phi, *self._observed(measure, f))

    def _energy(self, measure: Measure, f: Any, phi: Phi | None = None) -> Span:
        term, breaks = self._observed(measure, f)
        square = derivative(term) ** 2
        weighted = square * curvature_of(phi, term) if phi else square
        energy = self._law(measure).expect(weighted, breaks)
        return Span(energy.low, spans.INF) if may_jump(term) else energy

    def _exact(self, value: Quantity) -> Estimate:
        if isinstance(value, Estimate):
            return value
        return Enclosed(lifted(value).value, span=span_of(value))

    def _at(self, kernel: Kernel, y: Any) -> Measure:
        with overridden(None):
            measure = kernel.at(y)
        point = np.array(y, dtype=float, ndmin=1)
        self._laws[id(measure)] = measure, lambda: law_at(kernel, point, self._integrator)
        return measure

    def _convolve(self, a: Measure, b: Measure) -> Measure:
        other, noise = sorted(map(self._law, (a, b)), key=lambda law: isinstance(law, Normal))
        if not isinstance(noise, Normal):
            raise Inconclusive("a convolution is enclosed only if one part is Gaussian")
        if isinstance(other, Normal):
            return self._gaussian(other.mean + noise.mean, other.variance + noise.variance)
        with overridden(None):
            measure = convolve(a, b)
        self._laws[id(measure)] = (
            measure,
            Blend(X + known(noise.mean), known(noise.variance), other),
        )
        return measure

    def _mixture(self, kernel: Kernel, rho: Measure) -> Measure:
        if not (is_gaussian(kernel) and kernel.dim == kernel.y_dim == 1):
            raise Inconclusive("the law after a step is enclosed only for Gaussian kernels")
        start = self._law(rho)
        if _is_linear(kernel) and isinstance(start, Normal):
            slope, noise = self._autoregression(kernel)
            variance = slope**2 * start.variance + noise.variance
            return self._gaussian(slope * start.mean + noise.mean, variance)
        mean, cov = moments_at(kernel, np.median(start.hints, keepdims=True), [X])
        with overridden(None):
            measure = kernel.mixture(rho)
        self._laws[id(measure)] = measure, Blend(mean.item(), lift(cov.item()), start)
        return measure

    def _iterate(self, kernel: Kernel, rho: Measure, steps: int) -> Measure:
        for _ in range(steps):
            rho = self._mixture(kernel, rho)
        return rho

    def _stationary(self, kernel: Kernel) -> Measure:
        slope, noise = self._autoregression(kernel)
        return self._gaussian(noise.mean / (ONE - slope), noise.variance / (ONE - slope**2))

    def _autoregression(self, kernel: Kernel) -> tuple[Span, Normal]:
        """The slope a and the noise w with which the next point is a y + w."""
        if not _is_linear(kernel):
            raise Inconclusive("a stationary law is enclosed only for linear Gaussian kernels")
        noise, moved = (law_at(kernel, np.array([y]), self._integrator) for y in (0.0, 1.0))
        assert isinstance(noise, Normal) and isinstance(moved, Normal)
        return moved.mean - noise.mean, noise

    def _gaussian(self, mean: Span, variance: Span) -> Measure:
        law = Normal(mean, variance, self._integrator)
        measure = Gaussian(float(mean.ball), float(variance.ball))
        self._laws[id(measure)] = measure, law
        return measure


def _is_linear(kernel: Kernel) -> bool:
    return (
        isinstance(kernel, GaussianKernel)
        and isinstance(kernel.cov, np.ndarray)
        and kernel.y_dim == 1
        and is_affine(kernel.mean)
    )
