"""The global maximum of a function along one path through the range of y."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...arguments import Array
from .table import DENSE, NEGLIGIBLE, SPARSE, Objective, Rows, Sweep, Table
from .terrain import FINEST, REACH, Path
from .trend import still_to_gain

PATIENCE = 2
"""A walk outward stops after so many useless points in a row."""
WIDENINGS = 4
"""While values still rise, the search goes a thousand times further, up to so many times."""
SHARP = 1e-4
"""Only values of this relative accuracy may speak of a trend, lest noise pass for growth."""
_ONWARD = 10.0 ** np.arange(1, 140)


def sweep_path(objective: Objective, path: Path) -> Sweep:
    table = Table(lambda t: objective.screen(path.at(t)))
    table(np.array([*path.centres, *(path.direction @ (y - path.base) for y in objective.seeds)]))
    _cover(table, path, objective.budget)
    _polish(table, path, objective)
    limit, onward = _limit(table, path)
    for done in range(WIDENINGS):
        settled = limit <= table.rows.best_lower * (1 + 1e-7) or (limit == math.inf and done == 2)
        if settled or not table(onward[:3]).reliable.any():
            break
        limit, onward = _limit(table, path)
    rows = _ordered(table)
    searched = _covered(rows, path)
    return Sweep(
        rows._replace(points=path.at(rows.points)), limit, path.at(onward), searched, objective
    )


def _ordered(table: Table) -> Rows:
    return table.rows.select(np.unique(table.rows.points, return_index=True)[1])


def _cover(table: Table, path: Path, budget: int) -> None:
    sites = [feature.points for feature in path.features]
    if budget >= DENSE:
        close = [np.linspace(points[-4], points[-1], 65) for points in sites if len(points)]
        table(np.concatenate([*path.grids, *path.rays(1), *sites, *close]))
        return
    for ray in path.rays(3 if budget >= SPARSE else 1):
        _walk(table, ray)
    if math.isfinite(path.ends[1] - path.ends[0]):
        table(np.linspace(*path.ends, budget // 6)[1:-1])
    table(np.concatenate([np.empty(0), *sites[: budget // 15]]))
    for _ in range(3):
        table(_promising_gaps(_ordered(table), path, budget // 15))


def _walk(table: Table, ray: Array) -> None:
    useless = 0
    for t in ray:
        table(np.array([t]))
        useless = 0 if table.rows.reliable[-1] else useless + 1
        if useless == PATIENCE:
            return


def _promising_gaps(rows: Rows, path: Path, count: int) -> Array:
    """The middles of the gaps where values are high and changing, weighted by their width."""
    t, values = rows.points, np.where(rows.reliable, rows.values, math.nan)
    middles = (t[1:] + t[:-1]) / 2
    remoteness = np.abs(middles[:, None] - path.centres).min(axis=1) / path.terrain.unit
    width = np.diff(t) / path.terrain.unit / (1 + remoteness) / np.log(3 + remoteness) ** 2
    with np.errstate(invalid="ignore", over="ignore"):
        change = np.nan_to_num(np.abs(np.diff(values)) - rows.errors[1:] - rows.errors[:-1])
        around = np.convolve(np.maximum(change, 0), [0.5, 1, 0.5])[1:-1]
        hope = np.nan_to_num(np.maximum(values[1:], values[:-1]) + around) * width
    hope[around <= 1e3 * NEGLIGIBLE * rows.best_lower] = 0.0
    best = np.argsort(-hope)[:count]
    return np.asarray(middles[best[hope[best] > 0]])


def _distinct(rows: Rows) -> Rows:
    """Without points that all but coincide, between which rounding would make a false peak."""
    gaps = np.diff(rows.points)
    if len(gaps) < 2:
        return rows
    usual = sliding_window_view(np.pad(gaps, 2), 5).max(axis=1)
    alike = np.abs(np.diff(rows.values)) <= 1e-6 * rows.values[1:] + rows.errors[1:]
    return rows.select(np.append(True, ~(alike & (gaps < 1e-5 * usual))))


def _polish(table: Table, path: Path, objective: Objective) -> None:
    """Climb the highest peaks, and the peaks nearest home among those that are almost as high."""
    rows = _ordered(table)
    rows = _distinct(rows.select(rows.reliable))
    if table.is_infinite or len(rows.points) < 3:
        return
    t, scores = rows.points, rows.scores
    rise, fall = scores[1:-1] - scores[:-2], scores[1:-1] - scores[2:]
    noise = objective.tolerance * rows.best_lower + rows.errors[1:-1]
    peaks = 1 + np.flatnonzero((rise >= 0) & (fall >= 0) & (rise + fall > noise))
    hope = scores[peaks] + np.maximum(rise, fall)[peaks - 1]
    peaks = peaks[hope >= rows.best_lower * 0.9]
    count = 16 if objective.budget >= DENSE else 1 + (objective.budget >= SPARSE)
    high = peaks[scores[peaks] >= 0.9 * rows.best_lower]
    nearest = high[np.argsort(np.abs(t[high] - path.centres[0]))[:count]]
    chosen = np.union1d(peaks[np.argsort(-scores[peaks])[:count]], nearest)
    if not len(chosen):
        return
    from scipy.optimize.elementwise import find_minimum

    def descent(points: Array) -> Array:
        found = table(np.ravel(points))
        return np.reshape(-np.nan_to_num(found.values - found.errors, posinf=0.0), np.shape(points))

    find_minimum(
        descent,
        (t[chosen - 1], t[chosen], t[chosen + 1]),
        tolerances={"frtol": objective.tolerance, "xrtol": 1e-13, "xatol": 1e-14},
        maxiter=60 if objective.budget >= SPARSE else 12,
    )


def _limit(table: Table, path: Path) -> tuple[float, Array]:
    """The highest level that the values head for, and points that lead there."""
    rows = table.rows.select(table.rows.reliable)
    best: tuple[float, Array] = (0.0, np.empty(0))
    if table.is_infinite or not rows.best_lower:
        return best
    with np.errstate(all="ignore"):
        relative = np.nan_to_num(rows.errors / rows.values, posinf=1.0)
        sharp = max(SHARP, 5 * np.quantile(relative, 0.1))
        scale = np.maximum(rows.values, rows.select(relative <= sharp).best_lower)
        rows = rows.select(rows.errors <= sharp * scale)
        for remoteness, onward in _horizons(rows.points, path):
            if gain := still_to_gain(remoteness, rows.values, rows.errors):
                level = (rows.values - rows.errors)[remoteness > 0].max() + gain
                best = max(best, (float(level), path.within(onward)), key=lambda pair: pair[0])
    return best


def _horizons(t: Array, path: Path) -> Iterator[tuple[Array, Array]]:
    """For each way out of the sample: how far along it each point is, and points further on."""
    cells = [feature.cells[-1] for feature in path.features if len(feature.cells)]
    places = np.array([*path.ends, *(cell.mean() for cell in cells)])
    # Growth towards one place would hide the same growth towards another, as in 1 / y(1 - y).
    closest = np.abs(t[:, None] - places).min(axis=1)

    def nearness(gap: Array) -> Array:
        return np.where(gap <= closest + path.terrain.unit / 100, 1 / gap, 0.0)

    for sign, end in zip((-1, 1), path.ends, strict=True):
        if math.isfinite(end):
            gap = np.abs(end - t)
            yield nearness(gap), end - sign * gap.min() / _ONWARD
        if abs(end) > REACH:
            home = path.centres[0]
            distance = np.where(t == home, FINEST**2, sign * (t - home))
            yield distance, home + sign * distance.max() * _ONWARD
    for cell in cells:
        yield nearness(np.maximum(np.abs(t - cell.mean()), np.ptp(cell))), np.empty(0)


def _covered(rows: Rows, path: Path) -> str:
    t = rows.points[rows.reliable]
    if not len(t):
        return "no y"
    low, high = (
        end if abs(end - reached) <= 1e-6 * abs(end - path.centres[0]) < math.inf else reached
        for end, reached in zip(path.ends, (t[0], t[-1]), strict=True)
    )
    cut = (rows.points[0] < t[0] and low == t[0]) or (rows.points[-1] > t[-1] and high == t[-1])
    note = ", beyond which overflow or rounding hides the kernel" if cut else ""
    return f"{len(t)} point(s) y in [{low:.6g}, {high:.6g}]{note}"
