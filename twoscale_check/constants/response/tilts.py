"""The MGF criterion at one y: the best tilt in the bulk, and what the far tails force."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ...arguments import Array
from ...measures.measure import Measure
from ..evidence import line_of
from ..scan.trend import still_to_gain
from .base import Trial, top_singular, unit_vectors
from .sides import Score

GENTLE = 1e-3
"""A tilt of this many deviations of the score reproduces the limit at zero to about 1e-7."""
_TILTS = np.concatenate([[GENTLE], np.geomspace(0.02, 40, 20)])
_OUTWARD = 2.0 ** np.concatenate([np.arange(1, 32), [40, 50, 65, 85, 110, 140, 180, 230, 300]])
SHALLOW, DEEP = 15.0, 1e15
"""The tails are read between these values of minus the log density."""
CUBE = 1e-6
"""The side of the cube that stands for a point in a tail, as a share of the room there."""


class Tilt(NamedTuple):
    ratio: float
    u: Array
    small: bool


def best_tilt(scores: Array, mass: Array, strongest: float = math.inf) -> Tilt:
    """Maximise √(2 log E exp⟨u, s⟩) / |u| for centred scores (n, k) with probabilities `mass`.

    No tilt is tried beyond `strongest` deviations.
    """
    spread, axis = top_singular(np.sqrt(mass)[:, None] * scores)
    if not spread > 0:
        return Tilt(0.0, axis, True)
    scores, tilts = scores / spread, _TILTS[strongest >= _TILTS]
    axes = axis[None] if len(axis) == 1 else np.vstack([axis, np.eye(len(axis))])
    trials = np.concatenate([np.outer(tilts, sign * a) for a in axes for sign in (1, -1)])
    u = trials[_ratios(scores, mass, trials).argmax()]
    for width in (0.4, 0.05, 0.006):
        u = _turned(scores, mass, u)
        lengths = (np.linalg.norm(u) * np.exp(np.linspace(-width, width, 9))).clip(
            GENTLE, tilts[-1]
        )
        trials = np.outer(lengths, unit_vectors(u))
        ratios = _ratios(scores, mass, trials)
        u = trials[ratios.argmax()]
    return Tilt(float(max(ratios.max(), 1.0) * spread), u / spread, bool(np.linalg.norm(u) < 0.1))


def _ratios(scores: Array, mass: Array, tilts: Array) -> Array:
    exponents = tilts @ scores.T
    peak = (exponents + np.log(mass)).max(axis=1)
    plain = peak + np.log(np.exp(exponents + np.log(mass) - peak[:, None]).sum(axis=1))
    gentle = exponents.max(axis=1) < 100
    plain[gentle] = np.log1p((np.expm1(exponents[gentle]) - exponents[gentle]) @ mass)
    return np.asarray(np.sqrt(2 * plain.clip(0)) / np.linalg.norm(tilts, axis=1))


def _turned(scores: Array, mass: Array, u: Array) -> Array:
    """A convex function's maximum on a sphere is climbed by turning towards its gradient."""
    for _ in range(0 if len(u) == 1 else 12):
        exponent = scores @ u + np.log(mass)
        u = np.linalg.norm(u) * unit_vectors(np.exp(exponent - exponent.max()) @ scores)
    return u


class Tail(NamedTuple):
    """Points along one way out of the bulk, with minus the log density and the score there."""

    x: Array
    room: Array
    """The distance over which the density's shape changes."""
    depth: Array
    score: Array
    noise: Array

    def limit(self, ratios: Array, remoteness: Array, stride: float) -> tuple[float, float]:
        """The level that the ratios approach, and its error."""
        errors = ratios * np.nan_to_num(self.noise / np.linalg.norm(self.score, axis=1))
        # One late leap is no trend: it is another mode taking over.
        sustained = (ratios[-4:] > 10 * errors[-4:]).all() and ratios[-4] > 1e-3 * ratios[-3] > 0
        if sustained and still_to_gain(remoteness, ratios, errors, stride) == math.inf:
            return math.inf, 0.0
        error = np.ptp(ratios[-4:]) + errors[-1]
        return (float(ratios[-1]), float(error)) if error < 1e-3 * ratios[-1] else (0.0, 0.0)

    @property
    def cost(self) -> Array:
        """Minus the log probability of the neighbourhood of each point."""
        return np.asarray(self.depth - self.x.shape[1] * np.log(self.room))

    @property
    def is_open(self) -> bool:
        return bool(self.room[-1] > self.room[0])

    @property
    def is_heavy(self) -> bool:
        """Does the probability fall only like a power of the distance?"""
        return bool(np.ptp(self.cost) < 50 * np.ptp(np.log(self.room)))

    def lengths(self, law: Measure) -> Array:
        """The distance over which the density falls by a factor e."""
        slope = np.linalg.norm(law.score(self.x).value, axis=1)
        return np.asarray(1 / np.fmax(slope, 1 / self.room))

    def speed_limit(self, law: Measure) -> tuple[float, float]:
        """Far out, mass moves at the score times that length. At an edge it does not move."""
        speeds = np.linalg.norm(self.score, axis=1) * self.lengths(law)
        return self.limit(speeds, self.room, stride=4.0) if self.is_open else (0.0, 0.0)

    def mgf_limit(self) -> tuple[float, float]:
        """A sub-Gaussian score with parameter L has |s| <= L √(2 cost) far out."""
        ratios = np.linalg.norm(self.score, axis=1) / np.sqrt(2 * self.cost)
        return self.limit(ratios, self.cost, stride=2.0)


def tails(score: Score, centre: Array, strides: Array, offset_error: float) -> list[Tail]:
    """One tail for each row of `strides` along which enough of it can be evaluated."""
    law, found = score.law, []
    for stride in strides:
        x, room = _ray(law, centre, stride)
        depth = -law.log_density(x)
        cost = depth - law.dim * np.log(room)
        kept = (cost > SHALLOW) & (cost < DEEP) & (room > 1e-9 * np.abs(x).max(axis=1))
        if kept.sum() >= 4:
            slope, error = score.slope(x[kept])
            noise = np.linalg.norm(error + 1e-12 * np.abs(slope) + 10 * offset_error, axis=1)
            centred = (score.offset - slope) @ score.norms.y_basis
            columns = x[kept], room[kept], depth[kept], centred, noise
            found.append(Tail(*(column[np.isfinite(noise)] for column in columns)))
    return [tail for tail in found if len(tail.x) >= 4]


def _ray(law: Measure, centre: Array, stride: Array) -> tuple[Array, Array]:
    """Points outward for ever, or up to the edge of the support, and the room round each."""
    box = law.support if law.dim > 1 else np.array([[line_of(law).low, line_of(law).high]])
    moving, length = stride != 0, np.linalg.norm(stride)
    edge = ((box - centre[:, None])[moving] / stride[moving, None]).max(axis=1).min()
    if edge == math.inf:
        return centre + np.outer(_OUTWARD, stride), _OUTWARD * length
    end = (centre + edge * stride).clip(*box.T)
    return end - np.outer(edge / _OUTWARD, stride), edge / _OUTWARD * length


def mgf_reading(tilt: Tilt, error: float, ways_out: list[Tail]) -> tuple[float, float, Array]:
    """The largest of what the bulk and the tails force: the size, its error and its direction."""
    options = [(tilt.ratio, error, unit_vectors(tilt.u))]
    options += [(*tail.mgf_limit(), unit_vectors(tail.score[-1])) for tail in ways_out]
    return max(options, key=lambda option: option[0] - 2 * option[1])


def mgf_trials(score: Score, tilt: Tilt, ways_out: list[Tail]) -> Iterator[Trial]:
    """The best tilt in the bulk, then those that move the mass ever further into a tail."""
    basis = score.norms.y_basis
    yield Trial(basis @ tilt.u, partial(replace(score, u=basis @ tilt.u).cumulant, tilt.small))
    tail = max(ways_out, key=lambda tail: tail.mgf_limit()[0], default=None)
    if tail is None or tail.mgf_limit()[0] <= tilt.ratio:
        return
    for x, room, cost, s in zip(tail.x, tail.room, tail.cost, tail.score, strict=True):
        if s.any():
            u = basis @ (2 * (cost - len(x) * math.log(CUBE)) * s / (s @ s))
            yield Trial(u, partial(replace(score, u=u).remote_cumulant, x, CUBE * room))
