"""Log-Sobolev and Φ-Sobolev constants on the line, by ascent from several starts."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from ..arguments import Array
from ..functions.phi import XLOGX, Phi, power_phi
from ..measures.measure import Measure
from ..quadrature.estimate import Estimate
from ..quadrature.grid import MAX_DEPTH, Grid
from .ascent import (
    Ascent,
    Basis,
    Link,
    PowerLink,
    TabulatedLink,
    ascend,
    domain_ladder,
    ratio_at,
)
from .constant import Constant
from .evidence import Evidence, as_constant, evidence_from, line_of, sides_at, strongest
from .poincare import (
    BULK_DEPTH,
    Eigenfunction,
    as_piecewise,
    eigenfunction_to,
    slope_basis,
    top_eigenfunction,
)
from .remote import Remote, gentle_depth

ASCENT_ERROR = 1e-7
"""The relative shortfall allowed for an ascent that has stopped improving."""
RIPPLE = 1e-3
"""1 + RIPPLE * eigenfunction has nearly the Poincaré ratio, for every Φ."""


def line_sobolev(measure: Measure, phi: Phi, kind: str) -> Constant:
    """For the kind "log_sobolev" the witness is the f of Ent f², and otherwise ψ itself."""
    power = phi.power or exact_power(phi)
    if power is None:
        return as_constant(measure, kind, _any_phi(measure, phi))
    best, remote, _ = _homogeneous(measure, power)

    def shown(evidence: Evidence) -> Evidence:
        if kind == "log_sobolev":
            return evidence
        return evidence._replace(witness=PowerLink(2 / power).test_function(evidence.witness))

    def beating(claimed: float) -> Evidence | None:
        found = remote.beating(claimed)
        return found and shown(found)

    far = remote.limit >= best.estimate.value
    return as_constant(measure, kind, shown(best), beating=beating if far else None)


def _homogeneous(measure: Measure, power: float) -> tuple[Evidence, Remote, tuple[Grid, Ascent]]:
    """Φ = t^power. The witness is g, with ψ = |g|^(2/power)."""
    line, link = line_of(measure), PowerLink(2 / power)
    phi = XLOGX if power == 1 else power_phi(link.p)
    remote = Remote(measure, power)
    unbounded = remote.limit == math.inf
    top = eigenfunction_to(measure, BULK_DEPTH) if unbounded else top_eigenfunction(measure)[0]

    def evidence(grid: Grid, found: Ascent) -> Evidence:
        g = found.offset + slope_basis(grid).values(found.z)
        size = math.copysign(math.sqrt(grid.mean(g * g)), grid.mean(g))
        witness = as_piecewise(grid, found.z / size, found.offset / size)
        return evidence_from(witness, partial(sides_at, measure, phi, link.test_function(witness)))

    grid, basis = top.grid, slope_basis(top.grid)
    found = max(_ripples(top, basis, link, RIPPLE), key=_ratio)
    if not unbounded:
        starts = [*_ripples(top, basis, link, 0.5), *_steps(grid, link)]
        found = max(found, best_ascent(basis, link, starts, remote.limit), key=_ratio)
        gentle = gentle_depth(line, power, 1.02 * max(found.ratio, remote.limit), BULK_DEPTH / 2)
        if gentle:
            deep = line.grid(min(2 * gentle + BULK_DEPTH, MAX_DEPTH))
            further = best_ascent(slope_basis(deep), link, list(_steps(deep, link)), remote.limit)
            grid, found = max((grid, found), (deep, further), key=lambda pair: pair[1].ratio)
    bulk = evidence(grid, found)
    doubt = grid.doubt or (None if bulk.lower else "the best test function could not be evaluated")
    if not bulk.lower:  # Deep in a rough tail, floats may not resolve it. The bulk still has one.
        grid = line.grid(BULK_DEPTH)
        found = best_ascent(slope_basis(grid), link, list(_steps(grid, link)))
        bulk = evidence(grid, found)
    value = max(bulk.estimate.value, top.value)
    error = bulk.estimate.error + ASCENT_ERROR * value
    bulk = bulk._replace(estimate=Estimate(value, error, doubt if remote.limit < value else None))
    return strongest(bulk, *remote.evidence(value)), remote, (grid, found)


def _ratio(found: Ascent) -> float:
    return found.ratio


def best_ascent(basis: Basis, link: Link, starts: list[Ascent], limit: float = 0.0) -> Ascent:
    """An ascent that stays below the tails' `limit` only creeps towards it, and is cut short."""
    rough = max((ascend(basis, link, start, 20, 1e-5) for start in starts), key=_ratio)
    better = ascend(basis, link, rough, 50, 1e-10)
    return ascend(basis, link, better, 250, 1e-10) if better.ratio > limit else better


def _ripples(top: Eigenfunction, basis: Basis, link: Link, size: float) -> list[Ascent]:
    """1 ± size * the eigenfunction."""
    z = top.z * (size / math.sqrt(top.value))
    mean = top.grid.mean(basis.values(z))
    return [ratio_at(basis, link, sign * z, 1 - sign * mean) for sign in (1, -1)]


def _steps(grid: Grid, link: Link) -> Iterator[Ascent]:
    """Least-energy steps from the median onto a tail, where Bobkov and Götze's criterion peaks.

    The best such step is within a fixed factor of the constant, and there is a peak for each well.
    """
    basis, mass = slope_basis(grid), grid.mass.ravel()
    resistance = grid.weights.ravel() ** 2 / mass
    median = int(np.searchsorted(mass.cumsum(), 0.5))
    for outward, nodes in ((1, np.arange(median, mass.size)), (-1, np.arange(median, -1, -1))):
        beyond = mass[nodes][::-1].cumsum()[::-1]
        criterion = beyond * np.log1p(1 / beyond) * resistance[nodes].cumsum()
        for stop in _peaks(criterion):
            z = np.zeros(mass.size)
            z[nodes[: stop + 1]] = outward * np.sqrt(resistance[nodes[: stop + 1]])
            z = (z / np.abs(z).max()).reshape(grid.mass.shape)
            yield ratio_at(basis, link, z, -float(basis.values(z).ravel()[median]))


def _peaks(values: Array) -> Array:
    """The two highest maxima, among those that top a neighbourhood of about a panel."""
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(values, 24), 49)
    index = np.flatnonzero(values >= windows.max(axis=1))
    return index[np.argsort(-values[index])[:2]]


def end_powers(phi: Phi) -> list[float]:
    """The r for which Φ'' behaves like distance^(r - 2), at each end of the domain."""
    t, powers = domain_ladder(phi), []
    for end, pair in zip(phi.domain, (t[[0, 80]], t[[-1, -81]]), strict=True):
        with np.errstate(all="ignore"):
            distance = np.abs(pair - end if math.isfinite(end) else pair)
            power = 2 + float((np.diff(np.log(phi.second(pair))) / np.diff(np.log(distance)))[0])
        powers.append(min(max(round(power, 5), 1.0), 2.0) if math.isfinite(power) else 2.0)
    return powers


def exact_power(phi: Phi) -> float | None:
    """The power, if Φ is t^power or t log t on t >= 0 up to a factor and an affine term."""
    if phi.domain != (0.0, math.inf):
        return None
    t = np.geomspace(1e-12, 1e12, 97)
    with np.errstate(all="ignore"):
        levels = np.log(phi.second(t))
        slopes = np.diff(levels) / np.diff(np.log(t))
    if not np.ptp(slopes) < 1e-11:
        return None
    return min(max(round(2 + float(slopes.mean()), 13), 1.0), 2.0)


def _any_phi(measure: Measure, phi: Phi) -> Evidence:
    """Scaling a test function towards an end of the domain turns Φ into a power of t.

    So the constants of those powers are reached in the limit, and their witnesses are the starts.
    """
    link, candidates = TabulatedLink(phi), []
    top, remote, _ = top_eigenfunction(measure)
    limit = Estimate(max(top.value, remote.limit if remote else 0.0))
    shapes = [(top.grid, top.z)]
    for power in {power for power in end_powers(phi) if power < 2}:
        best, _, (grid, found) = _homogeneous(measure, power)
        limit = max(limit, best.estimate, key=lambda estimate: estimate.value)
        shapes.append((grid, found.z))
    for grid, z in shapes:
        basis = slope_basis(grid)
        starts = sorted(placements(basis, link, z), key=_ratio)
        found = max(starts[-1], best_ascent(basis, link, starts[-1:]), key=_ratio)
        psi = link.test_function(as_piecewise(grid, found.z, found.offset))
        candidates.append(evidence_from(psi, partial(sides_at, measure, phi, psi)))
    best = strongest(*candidates)
    value, error = max((limit.value, limit.error), (best.estimate.value, best.estimate.error))
    if value < math.inf:
        error += 100 * ASCENT_ERROR * value
    return best._replace(estimate=Estimate(value, error, limit.doubt or top.grid.doubt))


def placements(basis: Basis, link: TabulatedLink, z: Array) -> Iterator[Ascent]:
    """A shape moved and stretched to many parts of the domain of Φ."""
    g, levels = basis.values(z), link.levels
    mean = float(np.vdot(basis.mass, g))
    spread = math.sqrt(np.vdot(basis.mass, (g - mean) ** 2))
    for index in np.linspace(0, levels.size - 1, 11).astype(int)[1:-1]:
        room = min(levels[index] - levels[0], levels[-1] - levels[index])
        for size in (0.9, -0.9, 0.3, -0.3, RIPPLE):
            stretch = size * room / spread
            yield ratio_at(basis, link, stretch * z, float(levels[index]) - stretch * mean)
