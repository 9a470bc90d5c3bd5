"""The supremum over the current point y of a constant of a kernel."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from ..arguments import Array
from ..errors import DefinitionError, Inconclusive
from ..evaluation import OutOfTime
from ..functions.base import Function
from ..kernels.kernel import Kernel
from ..measures.measure import Measure
from .constant import Constant
from .response.choice import Study, study_of
from .scan.line import sweep_path
from .scan.space import sweep_space
from .scan.table import SCANT, SPARSE, Objective, Rows, Sweep, pointwise, shown
from .scan.terrain import Terrain

TIE = 1e-11
"""Among values this close, the point nearest home makes the best witness."""
COMFORT = 1.5
"""Against an infinite constant, a witness is sought that beats the claim by this factor."""
ATTEMPTS = 4


def sweep(objective: Objective, terrain: Terrain) -> Sweep:
    if len(terrain.box) == 1:
        return sweep_path(objective, terrain.paths[0])
    return sweep_space(objective, terrain)


def supremum(
    found: Sweep, objective: Objective, terrain: Terrain, solve: Callable[[Array], Constant]
) -> Constant:
    """Turn a finished search into a constant. `solve(y)` gives the one at y, with its witness."""
    rows = found.rows.select(found.rows.reliable)
    infinite = found.limit == math.inf or bool((rows.values == math.inf).any())
    doubt = None if infinite else _doubt(found, objective, terrain)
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
    best = int(rows.scores.argmax())
    value, error = rows.values[best], rows.errors[best]
    tied = (rows.values >= value * (1 - TIE) - error) & (rows.errors <= 10 * error + TIE * value)
    y = _nearest(rows.points[tied], terrain)[0]
    local = solve(y)
    beyond = max(found.limit - value, 0.0)
    if local.value < value - error - local.error and local.upper == math.inf:
        value, error = local.value, local.error  # A fresh evaluation is not biased by selection.
    value, error = max(value, local.value) + beyond, max(error, local.error) + beyond / 2
    upper = max(local.upper, value + error) * (1 + 10 * objective.tolerance)
    fields = shared | {
        "value": value,
        "error": error,
        "upper": upper if len(y) == 1 else math.inf,
        "doubt": local.doubt or doubt,
        "basis": "numerical",
    }
    return _restated(local, y, fields)


def _restated(local: Constant, y: Array, fields: dict) -> Constant:
    """The constant at y, and any escalation of it, as a statement about the whole kernel."""
    further = local.escalate
    escalate = further and (lambda claim: _restated(further(claim), y, fields))
    return replace(local, at=y, escalate=escalate, **fields)


def _nearest(points: Array, terrain: Terrain) -> Array:
    return np.asarray(points[np.argsort(np.abs(points - terrain.home).max(axis=1), kind="stable")])


def _unbounded(
    rows: Rows,
    onward: Array,
    objective: Objective,
    terrain: Terrain,
    solve: Callable[[Array], Constant],
    shared: dict,
) -> Constant:
    fields = shared | {"value": math.inf, "error": 0.0, "upper": math.inf, "basis": "numerical"}

    def candidates(claim: float) -> Iterator[Array]:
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
        yield rows.points[rows.scores.argmax()]

    def escalate(claim: float) -> Constant:
        tried = []
        for y, _ in zip(candidates(claim), range(3 * ATTEMPTS), strict=False):
            local = solve(y)
            if local.escalate and (local.value == math.inf or local.lower <= claim):
                local = local.escalate(claim)
            tried.append(replace(local, at=y, escalate=escalate, **fields))
            if local.lower > claim:
                break
        return max(tried, key=lambda constant: constant.lower)

    finite = rows.select(np.argsort(np.abs(rows.points - terrain.home).max(axis=1))).values
    finite = finite[np.isfinite(finite)][:20]
    return escalate(100 * max(np.median(finite) if len(finite) else 0.0, 1.0))


def _doubt(found: Sweep, objective: Objective, terrain: Terrain) -> str | None:
    """Why a finite supremum cannot be trusted. A fault at an ordinary point is raised."""
    rows = found.rows
    central = [(y, error) for y, error in objective.failures if terrain.is_central(y)]
    if not rows.reliable.any():
        central = central or objective.failures
    for y, error in central:
        if isinstance(error, DefinitionError):
            raise DefinitionError(f"at y = {shown(y)}: {error}") from None
    doubt = None
    if central:
        doubt = f"at y = {shown(central[0][0])}: {central[0][1]}"
    elif not rows.reliable.any():
        doubt = "the kernel could not be evaluated accurately at any y; pass y_range= to say where it lives"
    else:
        blurred = [y for y in rows.points[~rows.reliable][:500] if terrain.is_central(y)]
        if len(blurred) > 2 + len(rows.points) / 100:
            doubt = f"rounding or overflow hides the kernel near y = {shown(blurred[0])}"
    if not rows.reliable.any():
        raise Inconclusive(doubt)
    return doubt


def _failures(objective: Objective) -> str:
    if not objective.failures:
        return ""
    y, error = objective.failures[0]
    return f" (at y = {shown(y)}: {str(error).split('. ')[0]})"


def uniform_constant(kernel: Kernel, solve: Callable[[Measure], Constant]) -> Constant:
    """The supremum over y of `solve(kernel.at(y))`."""
    study = study_of(kernel)
    return replace(study.run(lambda: _uniform(study, solve)), subject=kernel)


def _uniform(study: Study, solve: Callable[[Measure], Constant]) -> Constant:
    kernel, twin, terrain = study.kernel, study.gaussian, study.terrain
    if twin is not None and not isinstance(twin.cov, Function):
        y = (
            terrain.home
            if np.isfinite(twin.mean.values(terrain.home[None])).all()
            else terrain.centres[0]
        )
        basis = "proved" if twin is kernel else "numerical"
        local = solve((kernel if kernel.dim == 1 else twin).at(y))
        searched = "one y, since the law only moves with y and keeps its shape"
        return _restated(local, y, {"searched": searched, "basis": basis})
    at = cache(lambda key: solve(kernel.at(np.frombuffer(key))))

    def solve_at(y: Array) -> Constant:
        return at(y.tobytes())

    try:
        quick = twin is not None or (
            kernel.dim == 1 and solve_at(terrain.centres[0]).kind == "poincare"
        )
    except OutOfTime:
        raise
    except (DefinitionError, Inconclusive):
        quick = False
    objective = pointwise(solve_at, SPARSE if quick else SCANT, 1e-11 if quick else 1e-5)
    if not quick and kernel.dim == 1:
        objective = replace(objective, seeds=study.remember("widest", lambda: _widest(study)))
    return supremum(sweep(objective, terrain), objective, terrain, solve_at)


def _widest(study: Study) -> tuple[Array, ...]:
    """The y of the largest Poincaré constant, which is cheap and below every Φ-Sobolev one."""
    from .poincare import line_poincare

    objective = pointwise(lambda y: line_poincare(study.kernel.at(y)), SPARSE, 1e-5)
    rows = sweep(objective, study.terrain).rows
    return (rows.points[rows.scores.argmax()],)
