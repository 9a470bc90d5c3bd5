"""Where in the range of y a kernel lives, and straight paths through that range."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arguments import Array
from ...settings import current_settings
from .scout import Feature, Signature, scout

REACH = 1e9
"""How far from its centre a search goes before it asks whether the values still rise."""
FINEST = 1e-7
OFF_ROUND = 2**-0.5 * 1e-9
"""Centres move by this share of the unit, as formulas have their kinks and 0/0 at round numbers."""
SCOUT_POINTS = {"quick": 1024, "default": 4096, "thorough": 16384}
FEWEST_SCOUT_POINTS = 8
MOST_MARKED = 8
_SHARES = np.array([0.01, 0.2, 0.5, 0.99])
END_GAPS = 10.0 ** -np.array([1, 2, 4, 7, 8, 9, 10])


@dataclass(frozen=True, eq=False)
class Terrain:
    """`home` is where the chain is at rest, and `unit` a length on which the kernel is smooth.

    `signature(ys) -> (n, k)` is a cheap function that is rough wherever the kernel is.
    """

    box: Array
    home: Array
    unit: float
    signature: Signature | None = None
    batched: bool = True
    marks: tuple[float, ...] = ()
    """In one dimension, kinks and the flanks of narrow features that show in the formulas."""

    @property
    def scales(self) -> tuple[float, float]:
        """The range of lengths to look at closely: y need not share the scale of x."""
        return min(self.unit, 1.0), max(self.unit, 1.0)

    @cached_property
    def centres(self) -> Array:
        """Home, then the origin unless it is next to home."""
        both = np.array([self.home, origin_of(self.box)])
        apart = np.abs(both[0] - both[1]).max() > 3 * self.unit
        wobble = OFF_ROUND * self.scales[0] * np.sqrt(np.arange(1, len(self.box) + 1))
        return np.asarray((both if apart else both[1:]) + wobble)

    @cached_property
    def paths(self) -> list["Path"]:
        """The whole range in one dimension. In more, a slanted line, which crosses every ridge."""
        dim = len(self.box)
        if dim == 1:
            return [Path(self, np.zeros(1), np.ones(1), tuple(self.centres[:, 0]))]
        slanted = np.random.default_rng(0).standard_normal(dim)
        return [self.path(self.centres[0], slanted)]

    def path(self, base: Array, direction: Array) -> "Path":
        return Path(self, base, direction / np.linalg.norm(direction))

    def is_central(self, y: Array) -> bool:
        """Is y so ordinary a point that a failure there cannot be put down to floating point?"""
        clearance = np.minimum(y - self.box[:, 0], self.box[:, 1] - y).min()
        near = np.abs(y - self.home).max() <= 10 * self.scales[0]
        return bool(near and clearance > self.unit / 100)


def origin_of(box: Array) -> Array:
    """Zero, or the point nearest to it that is well inside the box."""
    margin = np.minimum((box[:, 1] - box[:, 0]) / 2, 1.0)
    low, high = box.T
    inside = (low < 0) & (high > 0)
    return np.where(
        inside, 0.0, np.clip(0.0, low + margin, np.maximum(high - margin, low + margin))
    )


def sinh_grid(centre: float, scale: float, low: float, high: float, count: int) -> Array:
    """Evenly spaced within `scale` of the centre and geometric beyond, strictly inside the ends."""
    ends = np.arcsinh((np.array([low, high]) - centre) / scale)
    return centre + scale * np.sinh(np.linspace(ends[0], ends[1], count + 2)[1:-1])


@dataclass(frozen=True, eq=False)
class Path:
    """The points base + t direction that lie in the terrain's box."""

    terrain: Terrain
    base: Array
    direction: Array
    centres: tuple[float, ...] = (0.0,)

    def at(self, t: Array) -> Array:
        return np.asarray(self.base + np.multiply.outer(t, self.direction))

    @cached_property
    def ends(self) -> tuple[float, float]:
        moving = self.direction != 0
        crossings = (self.terrain.box - self.base[:, None])[moving] / self.direction[moving, None]
        return float(crossings.min(axis=1).max()), float(crossings.max(axis=1).min())

    def within(self, t: Array) -> Array:
        return np.asarray(t[(t > self.ends[0]) & (t < self.ends[1])])

    @cached_property
    def grids(self) -> list[Array]:
        """Dense grids: round each centre one of every scale and one of everyday scales."""
        count = SCOUT_POINTS[current_settings().effort] // (1 if self.terrain.batched else 8)
        count = max(count // math.ceil(len(self.base) / 10), FEWEST_SCOUT_POINTS)
        low, high = self.ends
        small, large = self.terrain.scales
        units = (small, large) if large > 10 * small else (large,)
        grids = [
            sinh_grid(centre, scale, max(low, centre - reach), min(high, centre + reach), count)
            for centre in self.centres
            for scale, reach in ((FINEST, REACH), *((10 * unit, 1e3 * unit) for unit in units))
        ]
        if math.isfinite(high - low):
            grids.append(np.linspace(low, high, count + 2)[1:-1])
        return grids

    def rays(self, per_decade: int) -> list[Array]:
        """Sparse walks: outward from each centre, thinning with distance, and up to each end."""
        small, large = self.terrain.scales
        decades = 3 + math.log10(large / small)
        near = np.geomspace(0.3 * small, 300 * large, round(decades * per_decade) + 1)
        far = np.geomspace(near[-1], REACH, math.ceil(math.log10(REACH / near[-1])) + 1)[1:]
        distances = np.concatenate([near, far if per_decade > 1 else far[::-2][::-1]])
        home, *others = self.centres
        walks = [home + sign * distances for sign in (1, -1)]
        for origin in others:
            walks += [origin + sign * near[near < abs(origin - home)] for sign in (1, -1)]
        walks += [self.approach(end) for end in self.ends if math.isfinite(end)]
        return [self.within(walk) for walk in walks]

    def approach(self, end: float, gaps: Array = END_GAPS) -> Array:
        return np.asarray(end + (self.centres[0] - end) * gaps)

    @cached_property
    def features(self) -> list[Feature]:
        signature, batched = self.terrain.signature, self.terrain.batched
        if signature is None:
            return []
        # What cannot be batched may be made of differences, whose errors change in small jumps.
        precision, most = (1e-13, 12) if batched else (1e-9, 6)
        return self._marked() + scout(lambda t: signature(self.at(t)), self.grids, precision, most)

    def _marked(self) -> list[Feature]:
        """The narrowest stretches between neighbouring marks."""
        marks = self.within(np.unique(self.terrain.marks))
        widths = np.diff(marks)
        narrow = [i for i in np.argsort(widths)[:MOST_MARKED] if widths[i] < self.terrain.scales[1]]
        return [Feature(marks[i] + widths[i] * _SHARES, np.empty((0, 2))) for i in narrow]
