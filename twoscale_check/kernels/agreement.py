"""Whether two definitions of a kernel agree, and if not, where and by how much they differ."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..arguments import Array
from ..errors import DefinitionError, Inconclusive
from ..evaluation import OutOfTime
from ..functions.phi import EPSILON
from ..measures.divergences import renyi, tv
from ..measures.gaussian import Gaussian
from ..measures.measure import Measure
from ..measures.pushforward import Lazy, Pushforward
from ..measures.waves import SHOWN, Waves, rough_moments, rounded, shown
from ..quadrature.estimate import Estimate
from ..quadrature.region import Terms
from ..quadrature.space import MAX_MESHED_DIM
from .forms import gaussian_form, moments
from .kernel import Kernel
from .step import StepKernel

RESOLUTION = 1e-9
"""Smaller distances are put down to rounding in the definitions, such as of a step size."""
COARSEST = 5e-3
"""Agreement is not claimed when the error could hide a larger distance than this."""
SLOPPINESS = 1e3 * EPSILON
"""Two ways of writing a formula may differ by this much, relative to the size of its value."""
DRAWS = 12
SECANT = 2.0**20
"""So long a stride in z that rounding in the mean does not blur the slope."""
MAX_ENTRIES = 2_000_000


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
        (first, first_cov), (second, second_cov) = rough_moments(a), rough_moments(b)
        waves = Waves.fitting(
            first, (first_cov + second_cov) / 2 + np.outer(first - second, first - second)
        )
        means = (
            [i.estimate() for i in law.integrate(lambda x: Terms(0.0, waves(x), 1e-12))]
            for law in (a, b)
        )
        size, wave = waves.clearest([p - q for p, q in zip(*means, strict=True)])
        return size, f"a lower bound on the total variation, from the mean of {wave}"
    if a.dim == 1:
        return tv(a, b), "total variation"
    if a.dim > MAX_MESHED_DIM and _proportional(a, b):
        return Estimate(0.0), "distance"
    # Unlike total variation, this has a closed form for Gaussians and a smooth integrand.
    squared = -(renyi(a, b, 0.5) / -2).apply(np.expm1)
    return squared.apply(np.sqrt), "Hellinger distance"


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
    batched = all(
        (k.step if isinstance(k, StepKernel) else k.potential).batched for k in (kernel, other)
    )
    y = _current_points(box, min(3000 if batched else 40, max(MAX_ENTRIES // kernel.dim**2, 30)))
    with np.errstate(all="ignore"):
        gaps, is_proof = _screened(kernel, other, y)
    tried = f"{len(y)} points y"
    if is_proof and np.isfinite(gaps[0]) and not np.nanmax(gaps) > 0:
        return reported(lambda: (Estimate(0.0), f"the definitions agree to rounding at {tried}"))
    ordinary = 24 if kernel.dim == 1 and batched else 3
    found = [_at(kernel, other, y[0])]
    for point in np.vstack(
        [_suspects(y, gaps), y[1 : len(y) // 2 : max(len(y) // 2 // ordinary, 1)]]
    ):
        if max(each.size.lower for each in found) > 0.05:
            break
        try:
            found.append(_at(kernel, other, point))
        except OutOfTime:
            raise
        except (DefinitionError, Inconclusive):
            continue  # Far out, a correct formula may overflow.
    sound = [each for each in found if not each.size.doubt] or found
    worst = max(sound, key=lambda each: each.size.lower)
    if worst.size.lower <= 0:
        return found[0]._replace(
            description=f"{found[0].description}, at {len(sound)} points y", at=None
        )
    assert worst.at is not None
    laws = _law(kernel, worst.at), _law(other, worst.at)
    return worst._replace(description=f"{worst.description}; {contrast(*laws)}")


def _law(kernel: Kernel, y: Array) -> Measure:
    return (gaussian_form(kernel) or kernel).at(y)


def _at(kernel: Kernel, other: Kernel, y: Array) -> Discrepancy:
    def measure() -> Distance:
        a, b = _law(kernel, y), _law(other, y)
        size, name = distance(a, b)
        centre, cov = rough_moments(a)
        blur = (
            SLOPPINESS * max(np.abs(centre).max(), np.abs(y).max()) / math.sqrt(np.diag(cov).max())
        )
        return size + Estimate(0.0, blur), f"{name} between the two laws"

    return reported(measure, y)


def _current_points(box: Array, count: int) -> Array:
    """Points of the box at every scale, by increasing distance from an ordinary one."""
    random, (low, high) = np.random.default_rng(0), box.T
    margin = np.minimum((high - low) / 2, 0.7)
    centre = np.clip(0.7 * np.cos(np.arange(len(box))), low + margin, high - margin)
    radii = np.concatenate(
        [np.linspace(0, 20, count - count // 3), np.geomspace(1e-3, 1e5, count // 3)]
    )
    directions = random.standard_normal((count, len(box)))
    directions = (
        np.resize([[1.0], [-1.0]], (count, 1))
        if len(box) == 1
        else directions / math.sqrt(len(box))
    )
    y = centre + radii[:, None] * directions
    # What falls outside is drawn again inside, uniformly if the range is finite.
    inside = np.where(
        np.isfinite(high - low),
        np.nan_to_num(low) + np.nan_to_num(high - low, posinf=0) * random.uniform(size=y.shape),
        2 * centre - y,
    )
    y = np.where((y > low) & (y < high), y, inside)
    return np.asarray(y[np.argsort(np.abs(y - centre).max(axis=1))])


def _suspects(y: Array, gaps: Array) -> Array:
    """The most ordinary points at which the gap is large, and the point where it is largest."""
    gaps = np.nan_to_num(gaps)
    if not gaps.any():
        return y[:0]
    levels = np.minimum([0.3, 3.0, math.inf], gaps.max() * np.array([0.1, 0.5, 1.0]))
    return np.asarray(y[np.unique([np.argmax(gaps >= level) for level in levels])])


def _screened(a: Kernel, b: Kernel, y: Array) -> tuple[Array, bool]:
    """A cheap sign of disagreement at each y, and whether its absence shows that they agree."""
    first, second = (moments(k, y) or _secant_moments(k, y) for k in (a, b))
    if first and second:
        spread = np.sqrt(np.diagonal(first[1] + second[1], axis1=1, axis2=2).max(axis=1))
        scale = np.abs(first[1]).max(axis=(1, 2), keepdims=True)
        shift = _excess(first[0], second[0], np.abs(y).max(axis=1, keepdims=True)).max(axis=1)
        return shift / spread + (_excess(first[1], second[1], scale) / scale).max(axis=(1, 2)), True
    ys, steps = y.repeat(DRAWS, axis=0), [k for k in (a, b) if isinstance(k, StepKernel)]
    z = np.random.default_rng(0).standard_normal((len(ys), steps[0].noise_dim if steps else a.dim))
    z *= np.resize([0.5, 1.0, 2.0], (len(ys), 1))
    if len(steps) == 2:
        if steps[0].noise_dim != steps[1].noise_dim:
            return np.zeros(len(y)), False
        gaps = _excess(
            *(k.step.values(ys, z) for k in steps), np.abs(ys).max(axis=1, keepdims=True)
        )
        return gaps.reshape(len(y), -1).max(axis=1), True
    x = steps[0].step.values(ys, z) if steps else z**3 + (ys if a.y_dim == a.dim else 0) * (z > 0)
    try:
        levels = [_potential(k, x, ys).reshape(-1, DRAWS) for k in (a, b)]
    except OutOfTime:
        raise
    except (DefinitionError, Inconclusive):
        return np.zeros(len(y)), False
    # Equal laws have potentials that differ by a function of y alone.
    size = np.abs(np.nan_to_num(levels, posinf=0.0)).max(axis=(0, 2))[:, None]
    blur = size + np.sqrt(size) * np.abs(y).max(axis=1, keepdims=True) + 1e3
    offsets = levels[0] - levels[1]
    gaps = np.fmax.reduce(_excess(offsets, offsets[:, :1], blur), axis=1)
    return gaps, a.dim > 2 and np.array_equal(a.support, b.support)


def _secant_moments(kernel: Kernel, y: Array) -> tuple[Array, Array] | None:
    """The same as `moments`, for sampler code that could not be recorded but acts affinely."""
    if not isinstance(kernel, StepKernel) or kernel.step.batched:
        return None
    count = kernel.noise_dim
    trials = np.random.default_rng(0).standard_normal((DRAWS, count)) * np.resize(
        [1, 3], (DRAWS, 1)
    )
    z = np.vstack([np.zeros(count), trials, SECANT * np.eye(count)])
    means, covs = [], []
    for point in y:
        x = kernel.step.values(point[None], z)
        root = (x[DRAWS + 1 :] - x[0]) / SECANT
        if (
            _excess(x[1 : DRAWS + 1], x[0] + trials @ root, np.abs(x[: DRAWS + 1]).max()) > 0
        ).any():
            return None
        means.append(x[0])
        covs.append(root.T @ root)
    return np.array(means), np.array(covs)


def _potential(kernel: Kernel, x: Array, y: Array) -> Array:
    if isinstance(kernel, StepKernel):
        return -kernel.log_density(x, y)
    low, high = kernel.support.T
    inside = ((x > low) & (x < high)).all(axis=1)
    levels = np.full(len(x), np.inf)
    if inside.any():
        levels[inside] = kernel.potential.values(x[inside], y[inside])
    return levels


def _excess(first: Array, second: Array, size: Array) -> Array:
    """How far two results differ, beyond the rounding of numbers of their size."""
    gap = np.abs(first - second)
    return np.where(np.isinf(gap), 1.0, np.maximum(gap - SLOPPINESS * (np.abs(first) + size), 0.0))
