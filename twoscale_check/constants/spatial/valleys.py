"""Far tails in several dimensions. Φ is t^power, or t log t if the power is 1.

The lowest point of the potential on each of a series of growing spheres traces a valley. How fast
the valley climbs gives the ratio that test functions approach far out, and a packet placed in it
is the witness.
"""

import math
from collections.abc import Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from ...arguments import Array
from ...errors import DefinitionError
from ...functions.compose import Vectorised
from ...measures.measure import Measure
from ...quadrature.descent import Peaks, descend
from ...quadrature.estimate import Estimate
from ...quadrature.frame import inside, near_walls
from ...quadrature.peaks import directions
from ...quadrature.region import Terms
from ...quadrature.space import Space, locate_in_space
from ..constant import Sides
from ..evidence import Evidence, evidence_from, strongest
from ..packets import MAX_LIFT, SOUND_DEPTH, local_ratio
from ..witness import Packet
from .structure import Projected

GROWTH = 3.0
RADII = 6 * GROWTH ** np.arange(17)
"""In the largest standard deviation."""
_WALKERS = 4
_HOPELESS = 0.1
"""A valley is left when its ratio is falling, and is below this share of the largest variance."""
_CLOSE = 3e-4
_NEAR_LIMIT = 0.97
_TELLING = 100.0
"""An infinite constant is shown by a packet with this many times the largest variance."""
_TRIES = 6


class Station(NamedTuple):
    radius: float
    point: Array
    depth: float


def secant_ratio(power: float, radius: Array | float, depth: Array | float) -> Array:
    """The ratio far along a valley that is linear, or for t log t quadratic, from the centre."""
    slope = (2 if power == 1 else 1) * np.divide(depth, radius)
    return local_ratio(power, np.asarray(depth), slope)


def limit_of(ratios: Array) -> Estimate:
    """Where ratios at radii in geometric progression are heading."""
    if len(ratios) < 4:
        return Estimate(0.0)
    before, earlier, later = np.diff(ratios[-4:]).tolist()
    last = float(ratios[-1])
    if later > 1e-3 * last and 0 < 0.9 * before <= earlier and 0.95 * earlier <= later:
        return Estimate(math.inf)
    rest = later**2 / (earlier - later) if abs(later) < 0.95 * abs(earlier) else 0.0
    return Estimate(max(last + rest, 0.0), max(abs(rest), abs(later)) + 1e-9 * last)


class Valley:
    """Lengths are those of the metric, in which a gradient v has the length |v @ root|."""

    def __init__(self, measure: Measure, region: Space, root: Array, power: float) -> None:
        self.measure, self.root, self.power = measure, root, power
        self._peak, (mean, cov) = region.peaks.take([0]), region.moments
        self._walls = walls = near_walls(mean, cov, region.support)
        self._spread = np.sqrt(np.diag(cov))
        self._support, self._open = region.support, ~walls.all(axis=1)
        self._folds = np.where(walls.sum(axis=1) == 1, walls @ [1, -1], 0)
        self._centre = np.where(
            self._folds, region.support[range(len(mean)), 1 * walls[:, 1]], mean
        )
        self._lengths = np.linalg.inv(root) * self._open
        self._variance = float(np.linalg.eigvalsh(self._lengths @ cov @ self._lengths.T)[-1])
        self._radii = RADII * math.sqrt(self._variance) + self._length(mean - self._centre)
        self._rays = directions(len(mean), 24) @ np.linalg.cholesky(cov).T
        self._floor = float(region.peaks.heights.min())
        self._ends = False
        with np.errstate(all="ignore"):
            self.stations = list(self._walk()) if self._open.any() else []

    def _length(self, offsets: Array) -> Array:
        return np.asarray(np.linalg.norm(offsets @ self._lengths.T, axis=-1))

    def _on_sphere(self, offsets: Array, radius: Array | float) -> Array:
        """Open coordinates are scaled onto the sphere, and reflected in a wall."""
        scaled = offsets * (radius / self._length(offsets))[..., None]
        if not self._walls.any():
            return np.asarray(self._centre + scaled)
        scaled = np.where(self._folds, self._folds * np.abs(scaled), scaled)
        middle, half = self._support.mean(axis=1), np.ptp(self._support, axis=1) / 2
        held = middle + half * np.tanh((self._centre + offsets - middle) / half)
        return np.where(self._open, self._centre + scaled, held)

    def _depths(self, points: Array) -> Array:
        values = self.measure.potential.values(points) - self._floor
        if self._walls.any():
            # The volume near a wall counts too, or a pole of the density there would be bottomless.
            gaps = np.abs(points[:, :, None] - self._support) / self._spread[:, None]
            values -= np.log(np.minimum(gaps[:, self._walls], 1.0)).sum(axis=1)
        return np.where(np.isfinite(values) & inside(points, self._support), values, np.inf)

    def _energy(self, radius: float, offsets: Array) -> Array:
        """The depth on the sphere, plus a well that pins the length that it ignores."""
        slack = (self._length(offsets) - radius) ** 2 / self._variance
        return np.asarray(self._depths(self._on_sphere(offsets, radius)) + slack)

    def _walk(self) -> Iterator[Station]:
        fan = self._on_sphere(self._rays, self._radii[:, None])
        levels = self._depths(fan.reshape(-1, fan.shape[2])).reshape(fan.shape[:2])
        seen = secant_ratio(self.power, self._radii, np.maximum(levels.min(axis=1), 1.0))
        walkers, last = self._peak.take(slice(0)), math.inf
        for k, radius in enumerate(self._radii):
            offsets = (
                np.concatenate([self._on_sphere(walkers.points, radius), fan[k]]) - self._centre
            )
            heights = self._energy(radius, offsets)
            shapes = np.concatenate([walkers.shapes, self._peak.shapes.repeat(len(fan[k]), axis=0)])
            fresh = len(walkers.points) + np.argsort(levels[k])[: 1 if k else 2 * _WALKERS]
            starts = Peaks(offsets, shapes, heights).take([*range(len(walkers.points)), *fresh])
            starts = starts.take(np.isfinite(starts.heights))
            if not len(starts.points):
                self._ends = not any(map(self.measure.potential.fault, fan[k, :4]))
                return
            walkers = (
                descend(partial(self._energy, radius), starts).distinct().take(slice(_WALKERS))
            )
            depth = max(float(walkers.heights[0]), 1.0)
            yield Station(radius, self._on_sphere(walkers.points[:1], radius)[0], depth)
            ratio = float(secant_ratio(self.power, radius, depth))
            hopeless = (
                max(ratio, *seen[k:]) < _HOPELESS * self._variance and ratio < last < math.inf
            )
            if hopeless or (depth > 100 * SOUND_DEPTH and k > 2):
                self._ends = hopeless
                return
            last = ratio

    @cached_property
    def _ratios(self) -> Array:
        return np.array([secant_ratio(self.power, s.radius, s.depth) for s in self.stations])

    @cached_property
    def limit(self) -> Estimate:
        return Estimate(0.0) if self._ends else limit_of(self._ratios)

    @cached_property
    def _packets(self) -> list[tuple[float, Station, Packet]]:
        """One at each station, with the ratio that it is expected to reach."""
        if len(self.stations) < 2:
            return []
        radii, depths = np.array([(s.radius, s.depth) for s in self.stations]).T
        slopes = np.gradient(np.log(depths), np.log(radii)) * depths / radii
        packets = []
        for station, slope in zip(self.stations, slopes, strict=True):
            width = min(0.7 * station.radius, MAX_LIFT / max(abs(slope), 1e-300))
            expected = local_ratio(
                self.power, np.asarray(station.depth), np.hypot(slope, np.pi / width)
            )
            if station.depth < SOUND_DEPTH:
                packets.append((float(expected), station, Packet(0.0, width, slope / 2)))
        return packets

    def evidence(self, known: float) -> Evidence | None:
        """The best of this valley, unless it is clearly below what is `known`."""
        expected, limit = np.array([ratio for ratio, _, _ in self._packets]), self.limit
        if not expected.size or max(expected.max(), limit.value) < known:
            return None
        if limit.value == math.inf:
            found = self.beating(min(expected.max() / 2, _TELLING * self._variance))
            return found and found._replace(estimate=limit)
        tried = []
        if limit.value >= known:
            # The mildest packet that is close to the limit; failing that, milder ones.
            distant = np.abs(expected - expected[-1]) > _CLOSE * expected[-1]
            first = np.flatnonzero(distant).max(initial=-1) + 1
            for index in range(first, max(first - 4, -1), -1):
                tried.append(last := self._tried(index))
                is_sharp = last.estimate.error < 10 * _CLOSE * last.lower
                if is_sharp or last.lower > _NEAR_LIMIT * limit.value:
                    break
        if expected.max() > max(known, limit.value):
            tried.append(self._tried(int(expected.argmax())))
        found = strongest(*tried)
        if limit.upper >= found.lower:
            return found._replace(estimate=limit)
        # A packet is only a guess at the best function for a feature at a finite distance.
        return found._replace(estimate=Estimate(found.estimate.value, found.estimate.value))

    def beating(self, claimed: float) -> Evidence | None:
        """The mildest packet that beats the claim or, failing that, the best one tried."""
        hopeful = [index for index, (ratio, _, _) in enumerate(self._packets) if ratio > claimed]
        tried = []
        for index in hopeful[:_TRIES]:
            tried.append(self._tried(index))
            if tried[-1].lower > claimed:
                break
        return strongest(*tried) if tried else None

    def _tried(self, index: int) -> Evidence:
        _, station, packet = self._packets[index]
        offset = self._lengths @ (station.point - self._centre)
        covector = self._lengths.T @ offset / np.linalg.norm(offset)
        sides = partial(self._sides, station.point, covector, packet)
        return evidence_from(Projected(packet, covector[None], station.point), sides)

    def _sides(self, centre: Array, covector: Array, packet: Packet) -> Sides:
        """Both sides at ψ = |g|^(2/power) in units of E g², by locating the density g² p afresh.

        Its coordinates are x - centre, with the packet's argument in place of one of them. That
        one runs along the valley, so that a thin valley stays straight between the packet's ends.
        """
        measure, power, k = self.measure, self.power, int(np.abs(covector).argmax())
        shear = np.eye(len(centre))
        shear[k] = covector
        back, box = np.linalg.inv(shear), self._support - centre[:, None]
        box[k] = -packet.radius, packet.radius
        along = (centre - self._centre) / (covector @ (centre - self._centre))
        along[k], along[np.isfinite(self._support).any(axis=1)] = 0.0, 0.0
        back[:, k] += back @ along

        def log_size(y: Array) -> Array:
            lift, shape, _ = packet.parts(y[:, k])
            return np.asarray(lift + np.log(shape))

        def log_density(y: Array) -> Array:
            return measure.log_density(centre + y @ back.T) - math.log(abs(covector[k]))

        def terms(y: Array) -> Terms:
            lift, shape, slope = packet.parts(y[:, k])
            # Most of the energy is rate² g², which needs no integral.
            rows = [
                shape**2,
                slope**2 - (packet.rate * shape) ** 2,
                2 * xlogy(shape**2, shape) + 2 * shape**2 * lift,
            ]
            return Terms(2 * lift + log_density(y), np.stack(rows))

        def located(exponent: float) -> Space:
            tilted = Vectorised(lambda y: -exponent * log_size(y) - log_density(y), (len(centre),))
            return locate_in_space(tilted, box)

        try:
            with np.errstate(all="ignore"):
                square, energy, lifted = located(2).integrate(terms)
                log_mean = Estimate(0.0) if power == 1 else located(2 / power).log_normaliser
        except DefinitionError as error:
            unknown = Estimate(math.nan, doubt=f"the far tail could not be integrated: {error}")
            return Sides(unknown, unknown)
        unit = Estimate(0.0, measure.log_normaliser.error)
        energy, lifted = (
            row._replace(log_scale=row.log_scale - square.log_scale) for row in (energy, lifted)
        )
        right = (packet.rate**2 + energy.estimate() / square.scaled) * float(
            np.sum((covector @ self.root) ** 2)
        )
        log_square = square.log() + unit
        if power == 1:
            return Sides(
                lifted.estimate() / square.scaled - log_square, 2 * right, log_square.value
            )
        left = 1 - (power * (log_mean + unit) - log_square).apply(np.exp)
        return Sides(left, (2 - 2 / power) * right, log_square.value)
