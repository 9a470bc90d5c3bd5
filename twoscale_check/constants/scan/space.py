"""The search over y in several dimensions: scatter, climb, then sweep lines through the best."""

import math
from dataclasses import replace

import numpy as np

from ...arguments import Array
from ...settings import current_settings
from .line import sweep_path
from .table import DENSE, SCANT, SPARSE, Objective, Rows, Sweep, Table, joined
from .terrain import Terrain

RADII = (0.1, 300.0)
"""The scatter's least and greatest spread round a centre, in the terrain's scales."""
SWEPT_AXES = 3
POLISH_CALLS = 18
MAX_POLISHED_DIM = 3
"""In more dimensions a slow objective cannot be climbed without its gradient."""


def sweep_space(objective: Objective, terrain: Terrain) -> Sweep:
    table = Table(objective.screen)
    table(np.array([*terrain.centres, *objective.seeds]))
    table(_scatter(terrain, objective.budget // 2))
    sweeps = []
    is_costly = objective.budget <= SPARSE and len(terrain.box) > MAX_POLISHED_DIM
    on_lines = replace(objective, seeds=(), budget=SCANT if is_costly else objective.budget)
    if on_lines.budget >= SPARSE and not table.is_infinite:
        sweeps = [sweep_path(on_lines, path) for path in terrain.paths]
    else:
        for path in terrain.paths:
            table(path.at(np.concatenate([[], *(site.points[-3:-1] for site in path.features)])))
    climbs = (
        6 if objective.budget > SPARSE or (objective.climb and objective.budget == SPARSE) else 1
    )
    starts = _starts(joined([table.rows, *(sweep.rows for sweep in sweeps)]), climbs)
    for start in (*objective.seeds, *starts):
        _climb(table, objective, terrain, start)
    rows = joined([table.rows, *(sweep.rows for sweep in sweeps)])
    if not table.is_infinite:
        for direction in _directions(rows, terrain, objective.budget):
            best = rows.points[rows.scores.argmax()]
            base = terrain.centres[0] if direction is None else best
            heading = best - base if direction is None else direction
            sweeps.append(sweep_path(on_lines, terrain.path(base, heading)))
            rows = joined([rows, sweeps[-1].rows])
    limit, onward = max(
        [(0.0, rows.points[:0]), *((sweep.limit, sweep.onward) for sweep in sweeps)],
        key=lambda pair: pair[0],
    )
    reach = np.linalg.norm(rows.points[rows.reliable] - terrain.home, axis=1).max(initial=0.0)
    searched = (
        f"{rows.reliable.sum()} point(s) y in {len(terrain.box)} dimensions, at distances up to "
        f"{reach:.3g}, with local ascent from the best"
    )
    return Sweep(rows, limit, onward, searched, objective)


def _scatter(terrain: Terrain, count: int) -> Array:
    """Normal clouds of many radii round the centres; half are uniform where the box is finite."""
    random = np.random.default_rng(current_settings().seed or 0)
    low, high = terrain.box.T
    least, most = np.multiply(terrain.scales, RADII)
    radii = np.geomspace(least, most, count)[:, None]
    points = terrain.centres[np.arange(count) % len(terrain.centres)]
    points = points + radii * random.standard_normal(points.shape)
    with np.errstate(invalid="ignore"):
        points = np.where(points < low, 2 * low - points, points)
        points = np.where(points > high, 2 * high - points, points)
        uniform = low + (high - low) * random.random(points.shape)
    redrawn = (points < low) | (points > high) | (random.random((count, 1)) < 0.5)
    return np.asarray(np.where(redrawn & np.isfinite(uniform), uniform, points))


def _starts(rows: Rows, count: int) -> Array:
    """The best point, then the best at each of several distances, which lie in different basins."""
    rows = rows.select(rows.reliable)
    if not len(rows.points):
        return rows.points
    order = np.argsort(np.linalg.norm(rows.points - rows.points[0], axis=1))
    shells = np.array_split(order, min(count, len(order))) if count > 1 else []
    best = [rows.scores.argmax(), *(shell[rows.scores[shell].argmax()] for shell in shells)]
    return np.asarray(rows.points[list(dict.fromkeys(best))])


def _climb(table: Table, objective: Objective, terrain: Terrain, start: Array) -> None:
    if table.is_infinite:
        return
    if objective.climb is not None:
        table(objective.climb(start)[None])
    elif objective.budget >= SPARSE:
        ascend(table, objective, terrain, start)
    elif len(start) <= MAX_POLISHED_DIM:
        polish(table, objective, terrain, start)


class _Ascent:
    """An objective near `start`, as something to minimise in coordinates of order one."""

    def __init__(self, table: Table, terrain: Terrain, start: Array) -> None:
        self._table, self.start = table, start
        self.scale = terrain.unit + np.abs(start - terrain.home).max() / 10
        self.bounds = (terrain.box - start[:, None]) / self.scale
        self._level = table(start[None]).best_lower or 1.0

    def depths(self, moves: Array) -> Array:
        found = self._table(self.start + self.scale * moves)
        heights = np.where(found.reliable & (found.values < math.inf), found.values, 0.0)
        return np.asarray(-np.log1p(heights / self._level))


def ascend(table: Table, objective: Objective, terrain: Terrain, start: Array) -> Array:
    """Climb a smooth objective by differences."""
    from scipy.optimize import minimize

    ascent, step = _Ascent(table, terrain, start), math.sqrt(objective.tolerance) / 10
    stencil = step * np.vstack([np.zeros(len(start)), np.eye(len(start))])

    def descent(move: Array) -> tuple[float, Array]:
        depths = ascent.depths(move + stencil)
        return depths[0], (depths[1:] - depths[0]) / step

    calls = min(max(6, objective.budget // (4 * len(stencil))), 60)
    options = {"maxfun": calls, "maxls": 6, "ftol": objective.tolerance, "gtol": step}
    bounds = ascent.bounds + np.array([step, -2 * step])
    move = minimize(descent, 0 * start, jac=True, bounds=bounds, options=options).x
    return np.asarray(start + ascent.scale * move)


def polish(table: Table, objective: Objective, terrain: Terrain, start: Array) -> None:
    """Climb a slow and slightly noisy objective with quadratic models."""
    from scipy.optimize import minimize

    ascent = _Ascent(table, terrain, start)
    options = {"maxfev": POLISH_CALLS, "initial_tr_radius": 0.1, "final_tr_radius": 5e-3}
    minimize(
        lambda move: ascent.depths(move[None])[0],
        0 * start,
        method="COBYQA",
        bounds=ascent.bounds,
        options=options,
    )


def _directions(rows: Rows, terrain: Terrain, budget: int) -> list[Array | None]:
    """None stands for the ray from home through the best point, along which growth would show."""
    dim = len(terrain.box)
    axes = list(np.eye(dim)) if budget >= DENSE and dim <= SWEPT_AXES else []
    away = np.abs(rows.points[rows.scores.argmax()] - terrain.centres[0]).max()
    flat = np.ptp(rows.values[rows.reliable]) <= 1e-6 * rows.best_lower if rows.best_lower else True
    return [*axes, None] if away > terrain.unit and not (flat and budget <= SCANT) else [*axes]
