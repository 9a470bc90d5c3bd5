"""Wave packets in a far tail on the line, and the limit of their ratios.

Φ is t^power, or t log t if the power is 1, and all sums are in log space.
"""

import math
from functools import cached_property, partial

import numpy as np

from ..arguments import Array
from ..measures.measure import Measure
from ..quadrature.estimate import Estimate
from ..quadrature.interval import integrate_panels
from ..quadrature.region import Terms
from .constant import Sides
from .evidence import Evidence, evidence_from, line_of, strongest
from .witness import Packet, Piecewise

MAX_LIFT = 600.0
"""How far the logarithm of a packet's square may rise, so that the square fits in a float."""
SOUND_DEPTH, LAST_DEPTH = 1e8, 1e12
"""Rounding in the potential blurs a ratio by about 1e-16 times the depth."""
CLOSE = 1e-4
"""A supremum that is not attained is shown by the mildest packet that comes this close."""
FURTHEST = 1e150


def remote_sides(measure: Measure, power: float, g: Packet | Piecewise) -> Sides:
    """Both sides at ψ = |g|^(2/power), in units of E g²."""
    p = 2 / power

    def terms(points: Array) -> Terms:
        if isinstance(g, Packet):
            lift, shape, slope = g.parts(points[:, 0])
        else:
            lift, shape, slope = 0 * points[:, 0], g.values(points), g.gradient(points).value[:, 0]
        log_size, log_slope = lift + np.log(np.abs(shape)), lift + np.log(np.abs(slope))
        third = 2 * log_size if power == 1 else np.ones(len(points))
        factors = np.stack([np.ones(len(points)), np.ones(len(points)), third])
        lifts = np.stack([2 * log_size, 2 * log_slope, p * log_size])
        return Terms(lifts + measure.log_density(points), factors)

    if isinstance(g, Packet):
        edges = g.centre + g.radius * np.linspace(-1, 1, 13)
        square, energy, third = integrate_panels(edges, terms)[0]
    else:
        square, energy, third = measure.region.integrate(terms, breaks=g.breaks)
    log_square = square.log() + Estimate(0.0, measure.log_normaliser.error)
    right = energy._replace(log_scale=energy.log_scale - square.log_scale).estimate()
    right = right / square.scaled
    if power == 1:
        lifted = third._replace(log_scale=third.log_scale - square.log_scale).estimate()
        return Sides(lifted / square.scaled - log_square, 2 * right, log_square.value)
    left = 1 - (power * third.log() - log_square).apply(np.exp)
    return Sides(left, (2 - p) * right, log_square.value)


class Tail:
    """Packets along one side of the density, with the ratio that each is expected to reach."""

    def __init__(self, measure: Measure, power: float, side: int, reach: float = 0.0) -> None:
        self.measure, self.power, self.side = measure, power, side
        line = line_of(measure)
        self.open, outward = line.ends[side].kind == "open", 2 * side - 1
        reach = reach or 0.999 * abs(line.ends[side].at - line.centre)
        count = max(int(2 * math.log2(max(reach / line.scale, 1.0))), 3)
        distance = reach * 2 ** (np.arange(1 - count, 1) / 2)
        x = line.centre + outward * distance
        with np.errstate(all="ignore"):
            depth = line.potential_at(x) - line.floor
            slope = np.gradient(depth, distance)
            usable = np.isfinite(slope) & (depth > 3)
            usable[[0, -1]] = False
            reach = distance[np.isfinite(depth)].max(initial=0.0)
            self.x, self.depth, slope, distance = (a[usable] for a in (x, depth, slope, distance))
            self.radius = np.minimum(
                np.minimum(0.9 * distance, reach - distance), MAX_LIFT / np.abs(slope)
            )
            self.local = local_ratio(power, self.depth, slope)
            spread = np.hypot(slope, np.pi / self.radius)
            self.expected = local_ratio(power, self.depth - 3, spread)
            if 1 < power < 2:  # Near t log t, Φ(E ψ) becomes negligible only at great depth.
                self.expected *= -np.expm1((1 - power) * self.depth)

    @cached_property
    def limit(self) -> Estimate:
        """Where the local ratio is heading, from three evenly spaced samples at the far end."""
        step = max(self.local.size // 8, 1)
        if not self.open or self.local.size < 2 * step + 1:
            return Estimate(0.0)
        first, second, last = self.local[[-1 - 2 * step, -1 - step, -1]].tolist()
        earlier, later = second - first, last - second
        if last == math.inf or (later > 1e-6 * last and 0 < 0.95 * earlier <= later):
            return Estimate(math.inf)
        if not math.isfinite(earlier + later):
            return Estimate(0.0)
        rest = later**2 / (earlier - later) if abs(later) < 0.95 * abs(earlier) else 0.0
        return Estimate(max(last + rest, 0.0), max(abs(rest), abs(later) / 10) + 1e-12 * last)

    def packet(self, index: int) -> Evidence:
        centre, radius = float(self.x[index]), float(self.radius[index])
        ends = np.array([centre - radius, centre + radius])
        rate = float(np.diff(line_of(self.measure).potential_at(ends))[0]) / (4 * radius)
        most = MAX_LIFT / (2 * radius)
        g = Packet(centre, radius, min(max(rate, -most), most) if math.isfinite(rate) else 0.0)
        return evidence_from(g, partial(remote_sides, self.measure, self.power, g))

    def evidence(self, known: float) -> Evidence | None:
        """The best of this tail, unless it is clearly below what is `known`."""
        sound = np.flatnonzero((self.depth < SOUND_DEPTH) & (self.radius > 0))
        if not sound.size or max(self.expected[sound].max(), self.limit.value) < 0.9 * known:
            return None
        expected = self.expected[sound]
        settled = np.abs(expected - expected[-1]) <= CLOSE * expected[-1]
        picks = {int(np.argmax(expected >= (1 - CLOSE) * expected.max())), int(settled.argmax())}
        best = strongest(*(self.packet(sound[index]) for index in sorted(picks)))
        if self.limit.value + self.limit.error >= best.lower:
            return best._replace(estimate=self.limit)
        # A packet is only a guess at the best function for a feature at a finite distance.
        value, ceiling = best.estimate.value, self.local[sound[min(picks) :]].max()
        return best._replace(estimate=Estimate(value, min(abs(ceiling - value), 3 * value)))

    def beating(self, claimed: float) -> Evidence | None:
        """The mildest packet that beats the claim or, failing that, the best one tried."""
        tail = self
        if self.limit.value == math.inf and not (self.expected > 4 * claimed).any():
            tail = Tail(self.measure, self.power, self.side, FURTHEST)
        usable = (tail.depth < LAST_DEPTH) & (tail.radius > 0)
        hopeful = np.flatnonzero(usable & (tail.expected > claimed))
        tried = []
        for index in hopeful[[n for n in (0, 1, 2, 4, 8, 16, 32) if n < hopeful.size]]:
            tried.append(tail.packet(index))
            if tried[-1].lower > claimed + 0.3 * (min(tail.expected[index], 2 * claimed) - claimed):
                break
        return strongest(*tried) if tried else None


def local_ratio(power: float, depth: Array, slope: Array) -> Array:
    """The ratio that a wide packet reaches where the potential has this depth and slope."""
    return np.asarray((2 * depth if power == 1 else 4 / (2 - 2 / power)) / slope**2)
