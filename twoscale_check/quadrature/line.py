"""The region of a density in one dimension."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from ..arguments import Array
from ..errors import Inconclusive
from ..evaluation import is_independent
from ..functions.base import Function
from .ends import IRRELEVANT, VANISHED, End, stub_width, undefined_in_mass
from .estimate import Estimate
from .grid import MAX_DEPTH, Grid, resolved_grid
from .interval import Remainder, evaluated, integrate_panels
from .panels import current_rule, merged
from .region import Integral, Integrand, Region, Terms
from .survey import survey

BULK_DEPTH = 64.0
"""Every integral covers the density down to exp(-BULK_DEPTH); probes decide on the rest."""
_PROBES = np.sinh(np.concatenate([np.arange(0.1, 8, 0.2), np.arange(8, 36, 1.0)]))
_PROBES = np.concatenate([-_PROBES[::-1], _PROBES])


class Line:
    """Where exp(-potential) lives between `low` and `high`, which are the support as found.

    `x` and `depth` are samples of the potential above `floor`, its level in the bulk.
    """

    def __init__(
        self, potential: Function, low: float, high: float, near: tuple[float, float] | None = None
    ) -> None:
        self.potential = potential
        with np.errstate(all="ignore"):
            self.x, v, self.centre, self.scale, self.ends, self.marks = survey(
                potential, low, high, near
            )
        self.low = low if self.ends[0].kind == "open" else self.ends[0].at
        self.high = high if self.ends[1].kind == "open" else self.ends[1].at
        # Beside a pole the potential falls without bound, but carries little mass.
        clear = np.ones(v.size, dtype=bool)
        for end in self.ends:
            if end.kind == "singular":
                clear &= np.abs(self.x - end.at) > stub_width(end.at, self.scale)
        self.x, v = (self.x, v) if clear.all() else (self.x[clear], v[clear])
        self.summit = int(v.argmin())
        self.floor = float(v[self.summit])
        self.depth: Array = v - self.floor
        self._grids: dict[float, Grid] = {}

    @cached_property
    def modes(self) -> Array:
        """The bottoms of the wells, in order; an edge counts if the density rises towards it."""
        depth = np.concatenate([[math.inf], self.depth, [math.inf]])
        level = np.round(np.minimum(depth, MAX_DEPTH), 6)
        steps = np.flatnonzero(np.diff(level))
        falling = np.diff(level)[steps] < 0
        turns = np.flatnonzero(falling[:-1] & ~falling[1:])
        return np.asarray(self.x[(steps[turns] + steps[turns + 1] - 1) // 2])

    def potential_at(self, x: Array) -> Array:
        """The potential: +inf outside the support, NaN where a tail cannot be evaluated."""
        inside = (x >= self.low) & (x <= self.high)
        if inside.all():
            values = self.potential.values(x[:, None])
        else:
            values = np.full(x.size, math.inf)
            if inside.any():
                values[inside] = self.potential.values(x[inside, None])
        return values if np.isfinite(values).all() else self._judged(x, values.copy(), inside)

    def _judged(self, x: Array, values: Array, inside: Array) -> Array:
        beyond = (x < self.ends[0].at) | (x > self.ends[1].at)
        values[inside & beyond & (values == -math.inf)] = math.nan
        for end, side in zip(self.ends, (x < self.centre, x > self.centre), strict=True):
            if self.depth[0 if end is self.ends[0] else -1] < IRRELEVANT:
                values[inside & beyond & side & (values == math.inf)] = math.nan
        failed = np.flatnonzero(~beyond & ~(values > -math.inf))
        cell = np.searchsorted(self.x, x[failed]).clip(1, self.x.size - 1)
        in_mass = np.maximum(self.depth[cell], self.depth[cell - 1]) < VANISHED
        for point in x[failed[in_mass]]:
            singular = np.array([*self.marks, *(end.at for end in self.ends)])
            if np.abs(singular - point).min() > stub_width(point, self.scale):
                raise undefined_in_mass(self.potential, point)
        values[failed] = math.inf
        return values

    @property
    def log_normaliser(self) -> Estimate:
        return self._mass[0]

    @cached_property
    def _mass(self) -> tuple[Estimate, Array]:
        """The log normaliser, and edges that resolve the density."""
        far = np.log1p(np.abs(self.x - self.centre) / self.scale)
        first, last = self._hull(self.depth - far < BULK_DEPTH)
        level = np.log1p(np.minimum(self.depth[first : last + 1], BULK_DEPTH) / 2)
        edges = self._edges(first, last, level / 0.8, stretch=1.1)
        (mass,), edges = self._integrate(
            edges, lambda points: Terms(self.floor - self.potential_at(points[:, 0]))
        )
        if not 0 < mass.scaled.value < math.inf:
            raise Inconclusive("the mass of the density could not be found")
        return mass.log() - self.floor, edges

    def integrate(
        self, integrand: Integrand, *, others: Sequence[Region] = (), breaks: Sequence[float] = ()
    ) -> list[Integral]:
        edges = self._mass[1]
        lines = [other for other in others if isinstance(other, Line)]
        extra = [other._landmarks(self) for other in lines]
        marks = np.concatenate([self.marks, np.asarray(breaks, dtype=float), *extra])
        if marks.size > self.marks.size:
            edges = _split(edges, marks)
        if edges[0] <= self.x[0] and edges[-1] >= self.x[-1]:
            return self._integrate(edges, integrand)[0]
        # One call covers the bulk and the probes, since most integrands need nothing more.
        probes = merged(self._probes, marks[(marks > self.x[0]) & (marks < self.x[-1])])
        with np.errstate(all="ignore"):
            table = evaluated(integrand, np.concatenate([probes, _nodes(edges)]))
            left, right = self._extensions(edges, probes, table[..., : probes.size])
            known = table[..., probes.size :]
            if left.size or right.size:
                left, right = _split(np.append(left, edges[0]), marks), np.append(edges[-1], right)
                right = _split(right, marks)
                more = evaluated(integrand, np.concatenate([_nodes(left), _nodes(right)]))
                before, after = np.split(more, [_nodes(left).size], axis=-1)
                known = np.concatenate([before, known, after], axis=-1)
                edges = np.concatenate([left[:-1], edges, right[1:]])
        return self._integrate(edges, integrand, known)[0]

    @cached_property
    def _probes(self) -> Array:
        x = self.centre + self.scale * _PROBES
        return np.concatenate([self.x[:1], x[(x > self.x[0]) & (x < self.x[-1])], self.x[-1:]])

    def _landmarks(self, host: "Line") -> Array:
        """Where another region's panels must end to see this density."""
        ends = [end.at for end in self.ends if end.kind != "open"]
        gap = abs(self.centre - host.centre) / host.scale + abs(math.log(self.scale / host.scale))
        return np.concatenate([ends, self.marks if gap < 0.5 else self._mass[1]])

    def _extensions(self, edges: Array, x: Array, table: Array) -> tuple[Array, Array]:
        """Further edges on each side, out to where probes find the integrand large or growing."""
        log_weight, factor, noise = table
        distance = np.abs(x - self.centre)
        level = log_weight + np.log((np.abs(factor) + noise) * (distance + self.scale))
        level[~(level < math.inf)] = math.nan
        matters = level > np.fmax.reduce(level, axis=1, keepdims=True) - 38
        matters |= np.isinf(factor) & (log_weight > -IRRELEVANT)
        rise, outward = level[:, 1:] - level[:, :-1], x[1:] > self.centre
        matters[:, 1:] |= outward & (rise > 0)
        matters[:, :-1] |= ~outward & (rise < 0)
        first, last = self._hull(matters.any(axis=0) | (distance < self.scale))
        wider = x[first : last + 1]
        left, right = wider[wider < edges[0]][::2], wider[wider > edges[-1]][::-2][::-1]
        if left.size and first == 0:
            left = merged(left[1:], self._closing(0, self.ends[0].at))
        if right.size and last == x.size - 1:
            right = merged(right[:-1], self._closing(1, self.ends[1].at))
        return left[left < edges[0]], right[right > edges[-1]]

    def _closing(self, side: int, at: float) -> Array:
        """The edges that finish the panels at one end: graded, if it is singular."""
        if self.ends[side].kind != "singular":
            return np.array([at])
        distance = stub_width(at, self.scale) * 3.0 ** np.arange(64)
        distance = distance[distance < 0.4 * abs(self.centre - at)]
        return np.asarray(at + (-distance if side else distance))

    def _integrate(
        self, edges: Array, integrand: Integrand, known: Array | None = None
    ) -> tuple[list[Integral], Array]:
        remainders = [
            Remainder(bool(side), self.centre if end.kind == "open" else end.at)
            for side, end in enumerate(self.ends)
            if end.kind != "edge" and self._reaches(edges[-side], end)
        ]
        integrals, resolved = integrate_panels(edges, integrand, remainders, known)
        if any(integral.scaled.doubt for integral in integrals):
            # The integrand may have a pole at an edge where the density has none.
            for side, end in enumerate(self.ends):
                stub = stub_width(end.at, self.scale)
                if end.kind == "edge" and abs(resolved[-3 if side else 2] - end.at) < stub:
                    resolved = resolved[np.abs(resolved - end.at) > stub]
                    remainders.append(Remainder(bool(side), end.at))
                    integrals, resolved = integrate_panels(resolved, integrand, remainders)
        return integrals, resolved

    def _reaches(self, edge: float, end: End) -> bool:
        return bool(abs(edge - end.at) <= 2 * stub_width(end.at, self.scale))

    def grid(self, depth: float = 50.0, resolve: Callable[[Array], Array] | None = None) -> Grid:
        """Panels that keep the density's relative accuracy down to exp(-depth) of its peak.

        They stop short of a barrier that is too high for floats, or of a gap in the support.
        """
        if resolve is None and depth in self._grids:
            return self._grids[depth]
        first, last = self.basin
        wanted = np.zeros(self.x.size, dtype=bool)
        wanted[first : last + 1] = self.depth[first : last + 1] < depth
        low, high = self._hull(wanted)
        first, last = max(first, low), min(last, high)
        edges = self._edges(first, last, self.depth[first : last + 1] / 7, stretch=0.6)
        poles: list[float | None] = [None, None]
        for side, end in enumerate(self.ends):
            if end.kind == "singular":
                stub, distance = self._negligible_stub(end), np.abs(edges - end.at)
                if distance[-side] < 2 * stub:
                    edges, poles[side] = edges[distance > stub / 2], end.at
        grid = resolved_grid(edges, self.potential_at, poles, resolve)
        if resolve is None:
            self._grids[depth] = grid
        return grid

    def _negligible_stub(self, end: End) -> float:
        """The faster the density vanishes, the wider the stub whose mass is below rounding."""
        distance = np.abs(self.x - end.at)
        heavy = distance * np.exp(-self.depth) > 1e-12 * self.scale
        widest = distance[heavy].min(initial=self.scale * 1e-14 ** (1 / (1 + min(end.power, 2))))
        return float(max(widest, stub_width(end.at, self.scale)))

    @cached_property
    def basin(self) -> tuple[int, int]:
        """The first and last samples that connect to the peak without passing MAX_DEPTH."""
        walls = np.flatnonzero(self.depth > MAX_DEPTH)
        split = int(np.searchsorted(walls, self.summit))
        return (
            int(walls[split - 1]) + 1 if split else 0,
            int(walls[split]) - 1 if split < walls.size else self.x.size - 1,
        )

    @staticmethod
    def _hull(wanted: Array) -> tuple[int, int]:
        """From one before the first wanted index to one after the last."""
        first, after = int(wanted.argmax()), wanted.size - int(wanted[::-1].argmax())
        return max(first - 1, 0), min(after, wanted.size - 1)

    def _edges(self, first: int, last: int, level: Array, stretch: float) -> Array:
        """One panel for each unit change of `level`, and for each `stretch` of log distance."""
        x = self.x[first : last + 1]
        u = np.arcsinh((x - self.centre) / self.scale)
        steps = np.abs(level[1:] - level[:-1]) + (u[1:] - u[:-1]) / stretch
        length = np.concatenate([[0.0], steps.cumsum()])
        count = min(math.ceil(length[-1] * (1.13 if is_independent() else 1)), 1500) + 1
        edges = np.interp(np.arange(count + 1) * (length[-1] / count), length, x)
        edges[-1] = x[-1]
        for side, touches in enumerate((first == 0, last == self.x.size - 1)):
            if touches:
                closing = self._closing(side, self.ends[side].at)
                inner = edges[:-1] if side else edges[1:]
                inner = inner[inner < closing.min()] if side else inner[inner > closing.max()]
                edges = merged(inner, closing)
        return _split(edges, self.marks)


def _split(edges: Array, marks: Array) -> Array:
    inside = marks[(marks > edges[0]) & (marks < edges[-1])]
    return merged(edges, inside) if inside.size else edges


def _nodes(edges: Array) -> Array:
    return current_rule().place(edges[:-1], edges[1:]).ravel()
