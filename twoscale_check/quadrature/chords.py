"""Finding the jumps of a function in several dimensions, on chords between the points of a rule."""

from collections.abc import Callable

import numpy as np

from ..arguments import Array
from .jumps import MAX_SUSPECTS, SMALLEST, zoom

_POINTS = 2**17
"""The first points of a rule already cover the mass, so later ones are not looked at."""
_MARGIN = 1e-9
"""The share of its chord that a bracket is widened by, to clear an edge that rounding blurs."""
_UNSEEN_SLOPE = 10.0
"""A step this many times steeper than any gradient on the rule has fallen between its points."""


class Chords:
    """Collects the points at which a gradient was taken, to compare it with the `values`."""

    def __init__(self, values: Callable[[Array], Array]) -> None:
        self._values = values
        self.seen: list[tuple[Array, Array]] = []
        self._steepest = 0.0

    def note(self, points: Array, gradients: Array) -> None:
        self._steepest = np.fmax.reduce(np.abs(gradients), axis=None, initial=self._steepest)
        if sum(len(earlier) for earlier, _ in self.seen) < _POINTS:
            self.seen.append((points, gradients))

    def abrupt_changes(self) -> tuple[Array, Array]:
        """Pairs of points, of shape (n, 2, dim): across jumps, and across missed steps."""
        with np.errstate(all="ignore"):
            starts, chords, least = self._suspects()

            def at(lines: Array, t: Array) -> Array:
                return np.asarray(starts[lines, None] + t[..., None] * chords[lines, None])

            def along(lines: Array, t: Array) -> Array:
                return self._values(np.concatenate(at(lines, t))).reshape(*t.shape, 1)

            lines = np.arange(len(starts))
            low, high, is_jump = zoom(along, np.zeros(len(lines)), np.ones(len(lines)), least)
            t = np.column_stack([low - _MARGIN, high + _MARGIN])
            brackets = at(lines, t)
            rises = np.ptp(along(lines, t)[..., 0], axis=1) if lines.size else low
            lengths = np.ptp(brackets, axis=1).sum(axis=1)
            is_steep = (rises > least) & (rises > _UNSEEN_SLOPE * self._steepest * lengths)
        return brackets[is_jump], brackets[is_steep & ~is_jump]

    def _suspects(self) -> tuple[Array, Array, float]:
        """The chords on which the change least fits the slopes, and the least one that counts."""
        points, gradients = map(np.concatenate, zip(*self.seen, strict=True))
        f, chords = self._values(points), np.diff(points, axis=0)
        first, last = (np.einsum("ni,ni->n", g, chords) for g in (gradients[:-1], gradients[1:]))
        defects = np.abs(np.diff(f) - (first + last) / 2)
        sample = f[:: 1 + len(f) // 1000]
        sample = np.append(sample[np.isfinite(sample)], f[np.isfinite(f).argmax()])
        least = max(SMALLEST * float(np.ptp(np.quantile(sample, [0.2, 0.8]))), 1e-14)
        excess = defects / (np.abs(last - first) + 1e-9 * np.abs(f[1:]) + least)
        suspects = np.flatnonzero((excess > 1) & (excess < np.inf))
        # The worst may all lie where there is no mass, so half are taken evenly from the rest.
        ranked = suspects[np.argsort(-excess[suspects])]
        rest = ranked[MAX_SUSPECTS:]
        chosen = np.append(ranked[:MAX_SUSPECTS], rest[:: 1 + len(rest) // MAX_SUSPECTS])
        return points[chosen], chords[chosen], least
