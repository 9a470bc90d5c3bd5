"""Gauss-Lobatto panels on the line, and their adaptive subdivision."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.polynomial import legendre

from ..arguments import Array
from ..evaluation import check_time, is_independent

MAX_PANELS = 4000
MAX_ROUNDS = 22
PARTS = 6
"""Each round cuts a failing panel into this many."""
NARROWEST = 64
"""No panel is cut below this many floats per part."""
NOISE_EXCESS = 1e7
"""An excess below this that cutting does not reduce is noise in the function's values."""


class Rule:
    """Nodes and operators on [0, 1]. The nodes include both ends, so no kink hides outside them."""

    def __init__(self, order: int) -> None:
        top = legendre.Legendre.basis(order - 1)
        inner = np.sort(top.deriv().roots().real)
        inner -= top.deriv()(inner) / top.deriv(2)(inner)
        t = np.concatenate([[-1.0], inner, [1.0]])
        self.nodes: Array = (t + 1) / 2
        self.ones: Array = np.ones(order)
        self.weights: Array = 1 / (order * (order - 1) * top(t) ** 2)
        # Each operator multiplies rows of values from the right.
        to_series = np.linalg.inv(legendre.legvander(t, order - 1))
        self.series: Array = np.ascontiguousarray(to_series.T)
        self.running: Array = legendre.legval(t, legendre.legint(to_series, lbnd=-1)) / 2
        self.slope: Array = legendre.legval(t, legendre.legder(to_series)) * 2
        self._highest = np.ascontiguousarray(self.series[:, -3:])

    def roughness(self, values: Array) -> Array:
        """For each panel, about the largest error of the polynomial through its values."""
        return np.asarray(np.abs(values @ self._highest).dot(self.ones[:3]))

    def place(self, low: Array, high: Array) -> Array:
        """The nodes of each panel. The ends move just inside, where a jump cannot mislead."""
        width = high - low
        x = low[:, None] + width[:, None] * self.nodes
        x[:, 0] = np.nextafter(low + 1e-17 * width, high)
        x[:, -1] = np.nextafter(high - 1e-17 * width, low)
        return np.asarray(x)

    def undo_rounding(self, values: Array, low: Array, high: Array) -> Array:
        """Move values to the ideal nodes, which floats miss on a narrow panel far from zero."""
        width = high - low
        if (np.abs(low) < 200 * width).all():
            return values
        drift = self.nodes - (self.place(low, high) - low[:, None]) / width[:, None]
        drift[np.abs(drift).max(axis=1) > 3e-4] = 0.0
        moved = values
        for _ in range(3):
            moved = values + (moved @ self.slope) * drift
        return moved


rule_of_order = cache(Rule)


def current_rule() -> Rule:
    return rule_of_order(27 if is_independent() else 24)


def merged(*points: Array) -> Array:
    """Sorted and distinct, at a fraction of the fixed cost of np.union1d."""
    x = np.concatenate(points)
    x.sort()
    return np.asarray(x[np.concatenate([[True], x[1:] > x[:-1]])])


def adapt(
    edges: Array,
    sample: Callable[[Array, Array], Array],
    excess: Callable[[Array, Array, Array], Array],
    known: Array | None = None,
) -> tuple[Array, Array]:
    """Cut panels until `excess(low, high, samples)` is at most 1, or cutting no longer helps.

    `sample(low, high)` has shape (..., panels, order); `known` spares its first call.
    Returns the edges and their samples.
    """
    low, high = edges[:-1], edges[1:]
    samples = sample(low, high) if known is None else known
    over = excess(low, high, samples)
    noisy = np.zeros(low.size, dtype=bool)
    for _ in range(MAX_ROUNDS):
        failing = over > 1
        if not failing.any():
            break
        check_time()
        failing &= ~noisy & (high - low > NARROWEST * PARTS * np.spacing(np.abs(low)))
        room = (MAX_PANELS - low.size) // PARTS
        if room <= 0 or not failing.any():
            break
        if failing.sum() > room:
            failing[np.argsort(np.where(failing, over, 0.0))[:-room]] = False
        parent = np.repeat(np.arange(low.size), np.where(failing, PARTS, 1))
        new, before = failing[parent], over[failing]
        starts = low[failing, None] + (high - low)[failing, None] * _FRACTIONS
        low, noisy, samples = low[parent], noisy[parent], samples[..., parent, :]
        low[new] = starts.ravel()
        high = np.concatenate([low[1:], edges[-1:]])
        samples[..., new, :] = sample(low[new], high[new])
        over = excess(low, high, samples)
        typical = np.sort(over[new].reshape(-1, PARTS))[:, 1]
        noisy[new] = np.repeat((typical > before / (10 * PARTS)) & (before < NOISE_EXCESS), PARTS)
    return np.concatenate([low, edges[-1:]]), samples


_FRACTIONS = np.arange(PARTS) / PARTS
