"""Many one-dimensional integrals at once, each on panels of its own.

The search works on logarithms, which stay smooth where an integrand is a narrow peak.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..arguments import EPSILON, Array
from ..evaluation import check_time
from .panels import NARROWEST, Rule, current_rule
from .region import Terms

TOLERANCE = 1e-11
PARTS = 4
MAX_ROUNDS = 32
MAX_PANELS_PER_ROW = 400
NEGLIGIBLE = 45.0
"""A panel whose crest is this far below the largest of its row, in logarithm, is dropped."""
RESOLVED = 1e-2
"""A panel's sum counts towards the size of its row once its relative error is below this."""
LOST = 100.0
"""An integral with more than this relative error has no logarithm worth giving."""
GRADING = 100.0
"""The depth, in logarithm, down to which graded rows get the full tolerance."""
NOISE_SHARE = 0.01
"""Stated noise is mostly a smooth bias. Allowing for all of it would compound along a chain."""
_CUTS = np.linspace(0, 1, PARTS + 1)

RowIntegrand = Callable[[Array, Array], Terms]
"""Takes the row of each panel (panels,) and its nodes; gives terms of shape (k, panels, order)."""


class RowIntegrals(NamedTuple):
    """exp(log_scale) * (value ± error), each of shape (k, rows)."""

    log_scale: Array
    value: Array
    error: Array

    def logarithms(self) -> tuple[Array, Array]:
        """The logarithm of each row's first integral, which is positive, and its error."""
        log_scale, value, error = (field[0] for field in self)
        with np.errstate(all="ignore"):
            errors = np.where(value > 0, -np.log1p(-np.minimum(error / value, 1 - 1e-9)), 0.0)
            return np.where(error > LOST * value, np.nan, log_scale + np.log(value)), errors


class _Panels(NamedTuple):
    """Sums over each panel in units of exp(log_scale), all of shape (k, panels)."""

    log_scale: Array
    value: Array
    size: Array
    noise: Array
    rounding: Array
    error: Array


def integrate_rows(
    edges: Array, integrand: RowIntegrand, tolerance: float = TOLERANCE, graded: bool = False
) -> RowIntegrals:
    """Integrate over each row of increasing `edges`. A term that is NaN spoils only its row.

    If `graded`, less is asked of rows that are far smaller than the largest.
    """
    rule, count = current_rule(), len(edges)
    row, column = np.nonzero(edges[:, 1:] > edges[:, :-1])
    low, high = edges[row, column], edges[row, column + 1]
    scale, totals = np.full((1, count), -np.inf), np.zeros((3, 1, count))
    with np.errstate(all="ignore"):
        for rounds_left in range(MAX_ROUNDS, -1, -1):
            panels, crest = _summed(rule, low, high, integrand(row, rule.place(low, high)))
            before, scale = (
                scale,
                np.maximum(scale, _by_row(np.maximum, panels.log_scale, row, count)),
            )
            unit = _ratio(panels.log_scale, scale[:, row])
            value, size, noise, rounding, error = (unit * part for part in panels[1:])
            totals = totals * _ratio(before, scale)
            known = totals[1] + _by_row(np.add, size * (error < RESOLVED * size), row, count)
            hidden = np.exp(np.minimum(crest - scale[:, row], 700)) * (crest > panels.log_scale + 1)
            # In a panel a few floats wide, what looks like a crest is a jump.
            is_wide = high - low > NARROWEST * PARTS * np.spacing(np.abs(low))
            error = np.where(is_wide & (hidden > error), hidden, error)
            depth = np.fmax.reduce(scale[0]) - scale[0] if graded else 0.0
            allowed = (
                (tolerance * np.clip(depth / GRADING, 1, 100) ** 4 * known)[:, row]
                + 4 * rounding
                + NOISE_SHARE * noise
                + np.exp(-NEGLIGIBLE)
            )
            failing = (error > allowed).any(axis=0) & bool(rounds_left)
            failing &= is_wide
            failing &= np.bincount(row, failing, count)[row] * PARTS <= MAX_PANELS_PER_ROW
            settled = np.where(failing, 0.0, np.stack([value, size, error + noise + rounding]))
            totals = totals + _by_row(np.add, settled, row, count)
            if not failing.any():
                break
            check_time()
            cuts = low[failing, None] + (high - low)[failing, None] * _CUTS
            row, low, high = (
                np.repeat(row[failing], PARTS),
                cuts[:, :-1].ravel(),
                cuts[:, 1:].ravel(),
            )
    return RowIntegrals(scale, totals[0], totals[2])


def _summed(rule: Rule, low: Array, high: Array, terms: Terms) -> tuple[_Panels, Array]:
    """Each panel's sums, and the logarithm of what a crest between its nodes could hold."""
    log_weight, factor, noise = terms
    level, sign, share = np.asarray(log_weight), None, noise
    if np.ndim(factor):
        bound = np.abs(factor) + noise
        level = np.where(level == -np.inf, level, level + np.log(bound))
        present = level != -np.inf
        sign, share = np.where(present, factor / bound, 0.0), np.where(present, noise / bound, 0.0)
    level = level.reshape(-1, low.size, rule.nodes.size)
    top, rise = _crests(rule, level)
    bound = np.exp(level - np.where(top == -np.inf, 0.0, top)[..., None])
    values = bound if sign is None else bound * sign
    size, width = bound @ rule.weights, high - low
    # Floats place the nodes of a narrow panel far from zero only roughly.
    rounding = EPSILON * (16 + 4 * np.minimum(np.abs(top), 1e300) + 16 * np.abs(low) / width)
    noise = (bound * share) @ rule.weights if np.ndim(share) else size * share
    log_scale = top + np.log(width)
    sums = values @ rule.weights, size, noise, rounding * size, rule.roughness(values)
    return _Panels(log_scale, *sums), log_scale + 2 * rise


def _crests(rule: Rule, level: Array) -> tuple[Array, Array]:
    """The highest level on each panel, and how far the parabola there rises above it."""
    highest = level.argmax(axis=-1)
    middle = highest.clip(1, rule.nodes.size - 2)
    starts = np.arange(0, level.size, rule.nodes.size).reshape(highest.shape)
    top, left, centre, right = level.take(
        starts + np.stack([highest, middle - 1, middle, middle + 1])
    )
    before, after = np.diff(rule.nodes)[[middle - 1, middle]]
    bend = ((right - centre) / after - (centre - left) / before) / (before + after)
    slope = (right - centre) / after - bend * after
    vertex = np.clip(-slope / (2 * bend), -before, after)
    rise = centre + vertex * (slope + bend * vertex) - top
    return top, np.where(rise > 1e-10 * np.abs(top), rise, 0.0)


def _by_row(reduction: np.ufunc, values: Array, row: Array, count: int) -> Array:
    """Reduce the last axis over the panels of each row, which are contiguous."""
    result = np.full((*values.shape[:-1], count), 0.0 if reduction is np.add else -np.inf)
    starts = np.flatnonzero(np.diff(row, prepend=-1))
    result[..., row[starts]] = reduction.reduceat(values, starts, axis=-1)
    return result


def _ratio(log_top: Array, log_bottom: Array) -> Array:
    return np.where(log_top == -np.inf, 0.0, np.exp(log_top - log_bottom))
