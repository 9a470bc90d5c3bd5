"""The supremum over the current point y of a constant of a kernel."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..arguments import Array
from ..errors import DefinitionError, Inconclusive
from ..kernels.gaussian import GaussianKernel
from ..kernels.kernel import Kernel, per_point
from ..kernels.metropolis import MetropolisKernel
from ..kernels.proximal import ProximalSampler
from ..kernels.step import StepKernel
from ..measures.measure import Measure
from ..quadrature.estimate import Estimate
from ..quadrature.frame import Rule
from .constant import Constant, restated
from .poincare import line_poincare
from .response.averaged import few_draws
from .response.base import top_singular
from .response.choice import Study, study_of
from .response.recognise import Recognised
from .response.shapes import once_per_shape, refuse_blurred, resolved_rule
from .response.step import require_density
from .scan.search import guided, sweep
from .scan.table import SCANT, SPARSE, Objective, Rows, Sweep, joined, pointwise, shown
from .scan.terrain import Terrain

TIE = 1e-11
"""Among values this close, the point nearest home makes the best witness."""
COMFORT = 1.5
"""Against an infinite constant, a witness is sought that beats the claim by this factor."""
ATTEMPTS = 4
RISING = 1e-3
SLIGHT = 1e-7
"""An extrapolation by less than this share may be wholly spurious; a larger one, half."""
CAUTION = 4.0
"""The largest of many noisy values errs by more than most, so errors count several times."""


def supremum(found: Sweep, terrain: Terrain, solve: Callable[[Array], Constant]) -> Constant:
    """Turn a finished search into a constant. `solve(y)` gives the one at y, with its witness."""
    rows, objective = found.rows.select(found.rows.reliable), found.objective
    infinite = found.is_unbounded
    if found.crucial is not None and not len(rows.points):
        return restated(solve(found.crucial), at=found.crucial, searched=found.searched)
    doubt = _doubt(found, objective, terrain, infinite)
    order = np.argsort(found.rows.points[:, 0])
    shared = {
        "searched": found.searched + _failures(objective),
        "profile": (
            found.rows.points[order],
            np.where(found.rows.reliable, found.rows.values, math.nan)[order],
        ),
    }
    if infinite:
        return _unbounded(rows, found.onward, objective, terrain, solve, shared)
    best = int((rows.values - CAUTION * rows.errors).argmax())
    value, error = rows.values[best], rows.errors[best]
    tied = (rows.values >= value * (1 - TIE) - error) & (rows.errors <= 10 * error + TIE * value)
    y = _tidied(_nearest(rows.points[tied], terrain)[0], objective, terrain)
    local = solve(y)
    beyond = max(found.limit - value, 0.0)
    if local.upper == math.inf:
        value, error = local.value, local.error  # A fresh evaluation is not biased by selection.
    overshoot = beyond if beyond < SLIGHT * value else beyond / 2
    value, error = max(value, local.value) + beyond, max(error, local.error) + overshoot
    upper = max(local.upper, value + error) * (1 + 10 * objective.tolerance)
    fields = shared | {
        "value": value,
        "error": error,
        "upper": upper if len(y) == 1 and beyond <= RISING * value and not doubt else math.inf,
        "doubt": local.doubt or doubt,
        "basis": "numerical",
    }
    return restated(local, at=y, **fields)


def _nearest(points: Array, terrain: Terrain) -> Array:
    return np.asarray(points[np.argsort(np.abs(points - terrain.home).max(axis=1), kind="stable")])


def _tidied(y: Array, objective: Objective, terrain: Terrain) -> Array:
    """A round number next to y, if the value there is the same."""
    neat = np.round(y, 3 - math.floor(math.log10(terrain.scales[0]))).clip(*terrain.box.T) + 0.0
    (before, after), (error, neat_error) = objective.screen(np.array([y, neat]))
    slack = 2 * error + TIE * before
    return neat if abs(after - before) + neat_error <= 2 * slack else y


def _unbounded(
    rows: Rows,
    onward: Array,
    objective: Objective,
    terrain: Terrain,
    solve: Callable[[Array], Constant],
    shared: dict[str, Any],
) -> Constant:
    fields: dict[str, Any] = dict(shared, value=math.inf, error=0.0, upper=math.inf)

    def candidates(claim: float) -> Iterator[Array]:
        visited = [rows]
        if len(points := rows.points[rows.values == math.inf]):
            distance = np.abs(points - terrain.home).max(axis=1) / terrain.unit
            order = np.argsort(np.abs(np.log(distance + 1e-12)))
            yield from points[order[:: math.ceil(len(order) / 1000) ** 2][:ATTEMPTS]]
        if len(points := rows.points[rows.scores > COMFORT * claim]):
            yield from _nearest(points, terrain)[:ATTEMPTS]
        elif len(onward):
            for stretch in np.array_split(onward, math.ceil(len(onward) / 4)):
                further = Rows(stretch, *objective.screen(stretch))
                yield from stretch[further.scores > COMFORT * claim][:1]
                if not further.reliable.any():
                    break
                visited.append(further)
        everything = joined(visited)
        yield everything.points[everything.scores.argmax()]

    @np.errstate(all="ignore")
    def escalate(claim: float) -> Constant:
        tried = []
        for y, _ in zip(candidates(claim), range(3 * ATTEMPTS), strict=False):
            local = solve(y)
            if local.escalate and (local.value == math.inf or local.lower <= claim):
                local = local.escalate(claim)
            tried.append(replace(local, at=y, escalate=escalate, basis="numerical", **fields))
            if local.lower > claim:
                break
        return max(tried, key=lambda constant: constant.lower)

    finite = rows.select(np.argsort(np.abs(rows.points - terrain.home).max(axis=1))).values
    finite = finite[np.isfinite(finite)][:20]
    return escalate(100 * max(np.median(finite) if len(finite) else 0.0, 1.0))


def _doubt(found: Sweep, objective: Objective, terrain: Terrain, infinite: bool) -> str | None:
    """Why the supremum cannot be trusted. A fault at an ordinary point is raised.

    Where the constant is infinite, the laws may well be too extreme to evaluate.
    """
    rows, failures = found.rows, objective.failures
    if rows.reliable.any():
        failures = [
            (y, error)
            for y, error in failures
            if terrain.is_central(y) or (found.crucial is not None and (y == found.crucial).all())
        ]
    faults = [(y, error) for y, error in failures if isinstance(error, DefinitionError)]
    cause = next((f"at y = {shown(y)}: {error}" for y, error in faults or failures), None)
    if infinite:
        return None
    if faults:
        raise DefinitionError(cause)
    if not rows.reliable.any():
        raise Inconclusive(
            cause or "the kernel overflows at every y tried; locate it with y_range="
        )
    blurred = [y for y in rows.points[~rows.reliable] if terrain.is_central(y)]
    if cause is None and len(blurred) > 2 + len(rows.points) / 100:
        return f"rounding or overflow hides the kernel near y = {shown(blurred[0])}"
    return cause or _cut_short(rows, terrain)


def _cut_short(rows: Rows, terrain: Terrain) -> str | None:
    """Values that still rise where they cannot be followed to a finite end of y's range."""
    if len(terrain.box) > 1:
        return None
    seen = rows.select(rows.reliable)
    for end in filter(math.isfinite, terrain.box[0]):
        gaps = np.abs(seen.points[:, 0] - end)
        last, inner = seen.select(gaps.argmin()), seen.select(gaps > 1.1 * gaps.min())
        is_hidden = (np.abs(rows.points[:, 0] - end) < gaps.min()).any()
        is_rising = last.values - last.errors > (1 + RISING) * inner.best_lower > 0
        if is_hidden and is_rising and gaps.min() > terrain.unit / 100:
            return (
                f"the constant still rises at y = {shown(last.points)}, beyond which it cannot be "
                "computed; narrow y_range"
            )
    return None


def _failures(objective: Objective) -> str:
    if not objective.failures:
        return ""
    y, error = objective.failures[0]
    return f" (at y = {shown(y)}: {str(error).split('. ')[0]})"


def uniform_constant(kernel: Kernel, solve: Callable[[Measure], Constant]) -> Constant:
    """The supremum over y of `solve(kernel.at(y))`."""
    study = study_of(kernel)
    with np.errstate(all="ignore"):
        return restated(study.run(lambda: _uniform(study, solve)), subject=kernel)


def _uniform(study: Study, solve: Callable[[Measure], Constant]) -> Constant:
    kernel, terrain = study.kernel, study.terrain
    if isinstance(kernel, MetropolisKernel):
        require_density(kernel, terrain.home)
    if study.translated is not None:
        return _at_one_point(study, study.translated, solve)
    solve_at = per_point(lambda y: solve(kernel.at(y)))
    if study.gaussian is not None:
        found = sweep(pointwise(solve_at, SPARSE, 1e-11), terrain)
    elif kernel.dim == 1 and not isinstance(kernel, StepKernel | ProximalSampler):
        found = sweep(_on_line(study, solve_at), terrain)
    else:
        widest = study.remember("widest", lambda: _widest(study))
        found = guided([widest], pointwise(solve_at, SCANT, 1e-5), terrain)
    return supremum(found, terrain, solve_at)


def _at_one_point(
    study: Study, twin: GaussianKernel, solve: Callable[[Measure], Constant]
) -> Constant:
    kernel, terrain = study.kernel, study.terrain
    points = np.array([terrain.home, *terrain.centres])
    y = points[np.isfinite(twin.mean.values(points)).all(axis=1).argmax()]
    local = solve((twin if study.gaussian and kernel.dim > 1 else kernel).at(y))
    basis = "numerical" if isinstance(twin.mean, Recognised) else local.basis
    searched = "one y, since the law only moves with y and keeps its shape"
    return restated(local, at=y, searched=searched, basis=basis)


def _widest(study: Study) -> Sweep:
    """A search of something cheap below every Φ-Sobolev constant: Poincaré's, or the variance."""
    kernel = study.kernel
    if kernel.dim == 1 and not isinstance(kernel, StepKernel):
        quicker = getattr(kernel, "lattice", kernel)
        cheap = once_per_shape(quicker, lambda y: line_poincare(quicker.at(y)))
        return sweep(pointwise(cheap, SPARSE, 1e-9), study.terrain)

    def variance(y: Array) -> Estimate:
        if isinstance(kernel, StepKernel):
            points = kernel.step.values(y[None], few_draws(kernel.noise_dim, 128))
            rule, rounding = Rule(points, np.full(len(points), 1 / len(points))), 0.0
        else:
            rule, rounding = resolved_rule(kernel.at(y))
        mean, cov = rule.moments()
        size = float(top_singular(cov)[0])
        rounding += refuse_blurred(np.abs(mean).max(), math.sqrt(size), 0.0)
        return Estimate(size, size * (1e-6 + rounding))

    quick = isinstance(kernel, StepKernel) or (kernel.dim == 2 and kernel.potential.batched)
    return sweep(pointwise(variance, SPARSE if quick else SCANT, 1e-6), study.terrain)


def _on_line(study: Study, solve_at: Callable[[Array], Constant]) -> Objective:
    """Slow solvers start from the worst y for Poincaré, which is quick and bounds them below."""
    kernel, kinds = study.kernel, set()

    def solve(y: Array) -> Constant:
        kinds.add((constant := solve_at(y)).kind)
        return constant

    objective = pointwise(once_per_shape(kernel, solve), SPARSE, 1e-11)
    (first,), _ = objective.screen(study.terrain.centres[:1])
    if kinds == {"poincare"} or first == math.inf:
        return objective

    rows = study.remember("widest", lambda: _widest(study)).rows
    seeds = (rows.points[rows.scores.argmax()],)
    return replace(objective, budget=SCANT, tolerance=1e-5, seeds=seeds)
