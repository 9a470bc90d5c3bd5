"""How long to run a chain, from the corrected Lemmas 4.1 to 4.3."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

import autograd.numpy as anp
import numpy as np

from ..arguments import Array, checked_count, checked_point, checked_positive
from ..constants.constant import Constant
from ..constants.criteria import exc_constant
from ..constants.inequalities import log_sobolev_constant
from ..errors import Inconclusive
from ..kernels.kernel import Kernel
from ..measures.measure import Measure
from ..measures.transport import w1, w2
from ..measures.waves import rough_moments
from ..quadrature.estimate import Estimate
from .formulas import alpha_j, mean_decay, q_star

Scheme = Literal["parallel", "single"]

LEAST_CONTRACTION = 1e-9
"""A measured L̄ closer to 1 than this cannot be told from a supremum of 1."""
MAX_SAMPLES = 2**62
CONVERGENCE_SHARES = np.geomspace(1e-4, 1, 41)
"""The parts of the tolerance that are tried for the convergence term."""


@dataclass(frozen=True)
class Plan:
    """With probability `confidence`, the error is at most concentration + convergence + bias."""

    scheme: Scheme
    burn_in: int
    samples: int
    thinning: int
    concentration: float
    convergence: float
    bias: float
    confidence: float
    constants: Mapping[str, float] = field(default_factory=dict)
    """The values that the bounds were given."""
    measured: Mapping[str, str] = field(default_factory=dict)
    """Those of `constants` that were measured and not proved, and how."""

    @property
    def error(self) -> float:
        return self.concentration + self.convergence + self.bias

    @property
    def steps(self) -> int:
        """Transitions of the kernel, over all chains."""
        if self.scheme == "parallel":
            return self.samples * self.burn_in
        return self.burn_in + (self.samples - 1) * self.thinning

    def __str__(self) -> str:
        run = (
            f"Run {self.samples:,} chains for {self.burn_in:,} steps and keep their last points"
            if self.scheme == "parallel"
            else f"Run one chain for {self.burn_in:,} steps, then keep {self.samples:,} points, "
            f"one in every {self.thinning:,}"
        )
        lines = [
            f"{run} ({self.steps:,} steps in all).",
            f"With probability {self.confidence:g} the error is at most {self.error:.3g} = "
            f"concentration {self.concentration:.3g} + convergence {self.convergence:.3g} "
            f"+ bias {self.bias:.3g}.",
        ]
        if "target_distance" not in self.constants:
            lines.append("No target was given, so the error is against the chain's stationary law.")
        for name, value in self.constants.items():
            note = (
                f" (measured, not proved: {self.measured[name]})" if name in self.measured else ""
            )
            lines.append(f"  {name} = {value:.6g}{note}")
        if not self.measured.keys().isdisjoint({"exc", "log_sobolev"}):
            lines.append("The promise holds only while the chain stays where the search looked.")
        return "\n".join(lines)


def plan(
    kernel: Kernel,
    start: Any,
    tolerance: float,
    confidence: float,
    lipschitz: float = 1.0,
    target: Measure | None = None,
    *,
    scheme: Scheme = "parallel",
    thinning: int | None = None,
    exc: Estimate | float | None = None,
    log_sobolev: Estimate | float | None = None,
    target_distance: Estimate | float | None = None,
) -> Plan:
    """The cheapest run found whose mean of a `lipschitz` function is within `tolerance`.

    `start` is a measure or a point. The error is against `target`, or else against the chain's
    stationary law. The cost counts one for each step and one for each sample.

    `exc`, `log_sobolev` and `target_distance` (W₁ from the stationary law to the target) are
    measured unless you pass bounds that you have proved.
    """
    _check_chain(kernel, start, target)
    _check_run(scheme, thinning, confidence)
    start = start if isinstance(start, Measure) else checked_point(start, kernel.dim, "start")
    tolerance = checked_positive(tolerance, "tolerance")
    lipschitz = checked_positive(lipschitz, "lipschitz")
    inputs = _Inputs({"exc": exc, "log_sobolev": log_sobolev, "target_distance": target_distance})
    if exc is None or log_sobolev is None:
        _check_inside(kernel, start)

    rate = inputs.take("exc", lambda: exc_constant(kernel))
    if rate > 1 - LEAST_CONTRACTION:
        raise ValueError(
            f"the kernel does not contract: its Exc constant is {rate:.6g}, and Lemmas 4.1 to 4.3 "
            "need one below 1. For ULA that takes a strongly convex potential and a step below "
            "2 / smoothness"
        )
    beta = inputs.take("log_sobolev", lambda: log_sobolev_constant(kernel))
    alpha_0 = 0.0
    if isinstance(start, Measure):
        alpha_0 = inputs.take("start_log_sobolev", lambda: log_sobolev_constant(start))
    if math.inf in (alpha_0, beta):
        culprit, remedy = ("the kernel", "") if beta == math.inf else ("start", "; use a point")
        raise ValueError(
            f"{culprit} has no finite log-Sobolev constant, which the tail bounds need{remedy}"
        )
    bias = 0.0
    if target is not None or target_distance is not None:
        bias = lipschitz * inputs.take("target_distance", lambda: _bias_distance(kernel, target))
    if bias >= tolerance:
        raise ValueError(
            f"the bias alone, {bias:.3g}, exceeds the tolerance of {tolerance:g}, and no length of "
            "run reduces it. Take a smaller step or an exact sampler, or raise the tolerance"
        )
    distance = inputs.take("start_distance", lambda: _start_distance(kernel, start, rate))

    bounds = _Bounds(scheme, alpha_0, beta, rate, distance, lipschitz, confidence)
    thinning = thinning or (1 if scheme == "parallel" else _cheapest_thinning(rate))
    plans = [
        Plan(
            scheme,
            burn_in,
            samples,
            thinning,
            *bounds.terms(burn_in, samples, thinning),
            bias,
            confidence,
            inputs.values,
            inputs.measured,
        )
        for burn_in in bounds.burn_ins(tolerance - bias)
        if (samples := bounds.fewest_samples(burn_in, thinning, tolerance - bias))
    ]
    if not plans:
        raise ValueError(f"a tolerance of {tolerance:g} needs more than {MAX_SAMPLES:.1e} samples")
    return min(plans, key=lambda found: found.steps + found.samples)


def _check_chain(kernel: Kernel, start: object, target: object) -> None:
    if not isinstance(kernel, Kernel):
        raise TypeError(f"kernel must be a Kernel, such as ts.ula(V, step), not {kernel!r}")
    if kernel.y_dim != kernel.dim:
        raise ValueError(f"a chain needs y_dim == dim, not {kernel.y_dim} and {kernel.dim}")
    if target is not None and not isinstance(target, Measure):
        raise TypeError(f"target must be a Measure, such as ts.Measure(V), not {target!r}")
    for name, measure in (("start", start), ("target", target)):
        if isinstance(measure, Measure) and measure.dim != kernel.dim:
            raise ValueError(f"{name} has dimension {measure.dim}, but the kernel {kernel.dim}")


def _check_inside(kernel: Kernel, start: Measure | Array) -> None:
    if np.isinf(kernel.y_range).all():
        return
    centre = rough_moments(start)[0] if isinstance(start, Measure) else start
    if ((centre < kernel.y_range[:, 0]) | (centre > kernel.y_range[:, 1])).any():
        raise ValueError(
            "start lies outside the kernel's y_range, where its constants are not measured; "
            "widen y_range, or pass bounds that hold everywhere as exc and log_sobolev"
        )


def _check_run(scheme: str, thinning: int | None, confidence: float) -> None:
    if scheme not in ("parallel", "single"):
        raise ValueError(f"scheme must be 'parallel' or 'single', not {scheme!r}")
    if thinning is not None and checked_count(thinning, "thinning") > 1 and scheme == "parallel":
        raise ValueError("thinning needs scheme='single': parallel chains give one sample each")
    if checked_positive(confidence, "confidence") >= 1:
        raise ValueError(f"confidence must be below 1, such as 0.95, not {confidence!r}")


class _Inputs:
    """The constants that enter the bounds, each rounded up, and which of them were measured."""

    def __init__(self, given: Mapping[str, Estimate | float | None]) -> None:
        self._given = given
        self.values: dict[str, float] = {}
        self.measured: dict[str, str] = {}

    def take(self, name: str, measure: Callable[[], Estimate]) -> float:
        given = self._given.get(name)
        if given is None or isinstance(given, Estimate):
            self.values[name] = self._rounded_up(name, measure() if given is None else given)
        else:
            self.values[name] = 0.0 if given == 0 else checked_positive(given, name)
        return self.values[name]

    def _rounded_up(self, name: str, found: Estimate) -> float:
        if found.doubt:
            raise Inconclusive(f"{name} could not be measured: {found.doubt}")
        if not isinstance(found, Constant):
            self.measured[name] = "by quadrature"
        elif found.basis != "proved":
            self.measured[name] = found.searched or "by a numerical search"
        return max(found.value + found.error, found.upper if found.upper < math.inf else 0.0)


def _bias_distance(kernel: Kernel, target: Any) -> Estimate:
    try:
        # W₂ bounds W₁, and reaches further above one dimension.
        return (w1 if kernel.dim == 1 else w2)(kernel.stationary(), target)
    except Inconclusive as cause:
        raise Inconclusive(
            f"the bias could not be measured: {cause}. Pass a bound as target_distance, or "
            "omit target to plan for the chain's own stationary law"
        ) from cause


def _start_distance(kernel: Kernel, start: Measure | Array, exc: float) -> Estimate:
    """A bound on W₁ from the start to the stationary law."""
    if not isinstance(start, Measure):
        # Each step moves the law at most L̄ times as far as the one before.
        return _spread(kernel.at(start), start) / (1 - exc)
    with suppress(Inconclusive):  # Above one dimension, or for very small steps.
        if not (distance := w1(start, kernel.stationary())).doubt:
            return distance
    centre = rough_moments(start)[0]
    return _spread(start, centre) + _start_distance(kernel, centre, exc)


def _spread(measure: Measure, point: Array) -> Estimate:
    """W₂, and so a bound on W₁, between a measure and a point."""
    return measure.expect(lambda x: anp.sum((x - point) ** 2)) ** 0.5


@dataclass(frozen=True)
class _Bounds:
    scheme: Scheme
    alpha_0: float
    beta: float
    exc: float
    distance: float
    lipschitz: float
    confidence: float

    def terms(self, burn_in: int, samples: int, thinning: int) -> tuple[float, float]:
        """Concentration, with half the risk in each tail, and convergence."""
        if self.scheme == "parallel":
            proxy = samples * alpha_j(self.alpha_0, self.beta, self.exc, burn_in)
            decay = self.exc**burn_in
        else:
            proxy = q_star(self.alpha_0, self.beta, self.exc, thinning, burn_in, samples)
            decay = mean_decay(self.exc, thinning, burn_in, samples)
        deviation = math.sqrt(2 * proxy * math.log(2 / (1 - self.confidence))) / samples
        return self.lipschitz * deviation, self.lipschitz * decay * self.distance

    def burn_ins(self, budget: float) -> list[int]:
        """Those that bring the convergence term down to each share of the budget."""
        if self.exc == 0 or self.distance == 0:
            return [0, 1]
        decays = CONVERGENCE_SHARES * budget / (self.lipschitz * self.distance)
        steps = np.ceil(np.log(decays) / math.log(self.exc))
        return sorted({0, 1, *(int(count) for count in steps if count > 0)})

    def fewest_samples(self, burn_in: int, thinning: int, budget: float) -> int | None:
        def enough(samples: int) -> bool:
            return sum(self.terms(burn_in, samples, thinning)) <= budget

        low, high = 0, 1
        while not enough(high):
            low, high = high, 2 * high
            if high > MAX_SAMPLES:
                return None
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if enough(middle) else (middle, high)
        return high


def _cheapest_thinning(exc: float) -> int:
    """A sample costs K + 1, and for long runs Q*/N is proportional to (1 + L̄^K)/(1 - L̄^K)."""
    candidates = np.unique(np.round(np.geomspace(1, 2 / (1 - exc), 200)))
    cost = (candidates + 1) * (1 + exc**candidates) / (1 - exc**candidates)
    return int(candidates[np.argmin(cost)])
