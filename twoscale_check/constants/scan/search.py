"""Whole searches over y: of one objective, or of a slow one that cheaper ones guide."""

import math

import numpy as np

from ...arguments import Array
from .line import sweep_path
from .space import MAX_POLISHED_DIM, polish, sweep_space
from .table import Objective, Rows, Sweep, Table
from .terrain import Terrain

SEEDS = 3
"""How many well-separated points of each guide are looked at closely."""
PLATEAU = 3e-6


def sweep(objective: Objective, terrain: Terrain) -> Sweep:
    if len(terrain.box) == 1:
        return sweep_path(objective, terrain.paths[0])
    return sweep_space(objective, terrain)


def guided(
    guides: list[Sweep], objective: Objective, terrain: Terrain, climb: bool = True
) -> Sweep:
    """Evaluate the objective where the guides are highest, and `climb` it from the best of those.

    The first guide bounds it below.
    """
    first = guides[0]
    if first.is_unbounded or not first.rows.reliable.any():
        return first
    table = Table(objective.screen)
    crucial = _highest(first.rows, terrain)[0]
    table(np.unique(np.concatenate([_highest(guide.rows, terrain) for guide in guides]), axis=0))
    rows = first.rows.select(first.rows.reliable)
    is_flat = np.ptp(rows.values) <= 4 * rows.errors.max()
    solved = table.rows.select(table.rows.reliable)
    # Where the objective is no higher than the guide's plateau, there is nothing to climb.
    plateau = np.isclose(solved.values, rows.values[rows.scores.argmax()], PLATEAU, 0.0)
    is_level = plateau.sum() > 1 and plateau[solved.values.argmax()]
    can_climb = climb and len(terrain.box) <= MAX_POLISHED_DIM and len(solved.points)
    if can_climb and not (is_flat or is_level):
        polish(table, objective, terrain, solved.points[solved.scores.argmax()])
    searched = f"{first.searched}; the {len(table.rows.points)} most promising were solved in full"
    objective.failures.extend(first.objective.failures)
    return Sweep(table.rows, 0.0, first.onward, searched, objective, crucial)


def _highest(rows: Rows, terrain: Terrain) -> Array:
    """The best points that are not next to a better one.

    Of equal points, the nearest to home, and one further out: a guide may level off too early.
    """
    rows = rows.select(rows.reliable)
    distance = np.abs(rows.points - terrain.home).max(axis=1)
    chosen: list[Array] = []
    scores = np.where(rows.values >= rows.scores.max() / 2, rows.scores, -math.inf)
    while len(chosen) < SEEDS and (top := scores.max(initial=-math.inf)) > -math.inf:
        tied = np.flatnonzero((scores > -math.inf) & (rows.values + rows.errors >= top))
        best, further = tied[np.argsort(distance[tied], kind="stable")][[0, len(tied) // 2]]
        gaps = np.abs(rows.points - rows.points[best]).max(axis=1)
        apart = gaps > terrain.unit + distance[best] / 4
        chosen.extend(rows.points[[best, further] if apart[further] else [best]])
        scores[tied] = scores[~apart] = -math.inf
    return np.reshape(chosen, (-1, len(terrain.box)))
