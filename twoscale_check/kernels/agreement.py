"""Whether two definitions of a kernel agree, and if not, where and by how much they differ."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..arguments import Array
from ..errors import DefinitionError, Inconclusive
from ..measures.divergences import renyi, tv
from ..measures.gaussian import Gaussian
from ..measures.measure import Measure
from ..measures.pushforward import Lazy, Pushforward
from ..measures.waves import SHOWN, Waves, rough_moments, rounded, shown
from ..quadrature.estimate import Estimate
from ..quadrature.region import Terms
from ..quadrature.space import MAX_MESHED_DIM
from .forms import gaussian_form
from .kernel import Kernel
from .screening import SLOPPINESS, Screen, if_computable

RESOLUTION = 1e-9
"""Smaller distances are put down to rounding in the definitions, such as of a step size."""
COARSEST = 5e-3
"""Agreement is not claimed when the error could hide a larger distance than this."""
GLARING = 0.05
"""The search for a worse point stops at this distance."""


class Discrepancy(NamedTuple):
    """`size` is 0 within its error when the two agree. `confirm` evaluates it afresh."""

    size: Estimate
    description: str
    at: Array | None
    confirm: Callable[[], Estimate]


Distance = tuple[Estimate, str]


def reported(
    measure: Callable[[], Distance], at: Array | None = None, more: Callable[[], str] = str
) -> Discrepancy:
    """Allow for rounding in a distance, and add `more` to its description if it is not zero."""

    def judged(size: Estimate) -> Estimate:
        size = size + Estimate(0.0, RESOLUTION)
        if size.lower <= 0 and size.error > COARSEST:
            return size + Estimate(
                0.0, doubt=f"the error could hide a distance of {size.error:.2g}"
            )
        return size

    size, description = measure()
    size = judged(size)
    return Discrepancy(
        size, description + (more() if size.lower > 0 else ""), at, lambda: judged(measure()[0])
    )


def distance(a: Measure, b: Measure) -> Distance:
    """A distance that is 0 only for equal laws, and its name."""
    if any(isinstance(law, Pushforward | Lazy) for law in (a, b)):
        size, wave = _by_waves(a, b)
        return size, f"a lower bound on the total variation, from the mean of {wave}"
    if a.dim == 1:
        return tv(a, b), "total variation"
    if a.dim > MAX_MESHED_DIM and _proportional(a, b):
        return Estimate(0.0), "distance"
    # Unlike total variation, this has a closed form for Gaussians and a smooth integrand.
    squared = -(renyi(a, b, 0.5) / -2).apply(np.expm1)
    return squared.apply(np.sqrt), "Hellinger distance"


def _by_waves(a: Measure, b: Measure) -> Distance:
    (first, first_cov), (second, second_cov) = rough_moments(a), rough_moments(b)
    pooled = (first_cov + second_cov) / 2 + np.outer(first - second, first - second)
    waves = Waves.fitting(first, pooled)
    means = (law.integrate(lambda x: Terms(0.0, waves(x), SLOPPINESS)) for law in (a, b))
    return waves.clearest([p.estimate() - q.estimate() for p, q in zip(*means, strict=True)])


def _proportional(a: Measure, b: Measure) -> bool:
    """Whether the potentials differ by a constant, which shows more than sampled integrals do."""
    if isinstance(a, Gaussian) and isinstance(b, Gaussian):
        return False
    x = np.vstack([law.region.rule.points[::8] for law in (a, b)])  # type: ignore[attr-defined]
    with np.errstate(all="ignore"):
        first, second = a.log_density(x), b.log_density(x)
        return bool(np.ptp(first - second) <= SLOPPINESS * np.abs(first).max() < math.inf)


def contrast(a: Measure, b: Measure) -> str:
    """The means and variances side by side, which point to the slip."""
    (first, first_spread), (second, second_spread) = _mean_and_variance(a), _mean_and_variance(b)
    return f"mean {first} against {second}, variance {first_spread} against {second_spread}"


def _mean_and_variance(law: Measure) -> tuple[str, str]:
    mean, cov = rough_moments(law)
    variance = np.diag(cov)
    if not isinstance(law, Gaussian):
        centre = mean[: SHOWN + 1]

        def powers(x: Array) -> Terms:
            offsets = (x[:, : centre.size] - centre).T
            return Terms(0.0, np.vstack([offsets, offsets**2]))

        shift, square = np.reshape(
            [part.estimate().value for part in law.integrate(powers)], (2, -1)
        )
        mean, variance = centre + shift, square - np.nan_to_num(shift, posinf=0, neginf=0) ** 2
    return shown(rounded(mean, math.sqrt(abs(variance.max())))), shown(variance)


def discrepancy(kernel: Kernel, other: Kernel) -> Discrepancy:
    """The largest distance found between the two kernels' laws at one current point."""
    box = kernel.y_range.clip(other.y_range[:, :1], other.y_range[:, 1:])
    if not (box[:, 0] < box[:, 1]).all():
        raise DefinitionError("the two kernels' y_range do not overlap, so nothing can be compared")
    screen = Screen(kernel, other, box)
    is_defined = np.isfinite(screen.gaps)
    if not is_defined.all():
        _reject_undefined(kernel, other, screen.y[~is_defined][0], is_alone=not is_defined.any())
    y, gaps = screen.y[is_defined], screen.gaps[is_defined]
    if screen.is_conclusive and not gaps.any():
        agreed = f"the definitions agree to rounding at {len(y)} points y"
        return reported(lambda: (Estimate(0.0), agreed))
    stride = max(len(y) // 2 // (24 if kernel.dim == 1 and screen.batched else 3), 1)
    found = [_at(kernel, other, y[0], screen.sloppiness)]
    for point in np.vstack([_suspects(y, gaps), y[1 : len(y) // 2 : stride]]):
        if found[-1].size.lower > GLARING:
            break
        with if_computable():  # Far out, a correct formula may overflow.
            found.append(_at(kernel, other, point, screen.sloppiness))
    sound = [each for each in found if not each.size.doubt] or found
    worst = max(sound, key=lambda each: each.size.lower)
    if worst.size.lower <= 0 or worst.at is None:
        searched = f"{found[0].description}, at {len(sound)} points y"
        return found[0]._replace(description=searched, at=None)
    laws = _law(kernel, worst.at), _law(other, worst.at)
    return worst._replace(description=f"{worst.description}; {contrast(*laws)}")


def _reject_undefined(kernel: Kernel, other: Kernel, y: Array, is_alone: bool) -> None:
    """A point is left out if a formula overflows there, or if neither kernel is defined there."""
    errors = []
    for each in (kernel, other):
        with if_computable():
            try:
                rough_moments(_law(each, y))
            except DefinitionError as error:
                errors.append(error)
    if errors and (is_alone or (len(errors) == 1 and "overflow" not in str(errors[0]))):
        raise errors[0]
    if is_alone:
        raise Inconclusive("no point y was found at which both kernels can be evaluated")


def _law(kernel: Kernel, y: Array) -> Measure:
    return (gaussian_form(kernel) or kernel).at(y)


def _at(kernel: Kernel, other: Kernel, y: Array, sloppiness: float) -> Discrepancy:
    def measure() -> Distance:
        a, b = _law(kernel, y), _law(other, y)
        size, name = distance(a, b)
        centre, cov = rough_moments(a)
        remoteness = np.abs(np.append(centre, y)).max() / math.sqrt(np.diag(cov).max())
        return size + Estimate(0.0, sloppiness * (1 + remoteness)), f"{name} between the two laws"

    return reported(measure, y)


def _suspects(y: Array, gaps: Array) -> Array:
    """The most ordinary points at which the gap is large, and the point where it is largest."""
    if not gaps.any():
        return y[:0]
    levels = np.minimum([0.3, 3.0, math.inf], gaps.max() * np.array([0.1, 0.5, 1.0]))
    return np.asarray(y[np.unique([np.argmax(gaps >= level) for level in levels])])
