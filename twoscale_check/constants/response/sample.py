"""A law as weighted points, with how they respond to y, and the test functions tried on it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import autograd.numpy as anp
import numpy as np

from ...arguments import Array
from ...errors import Inconclusive
from ...functions.base import Function
from ...quadrature.frame import Rule
from ...quadrature.space import MAX_MESHED_DIM
from .base import Norms, top_singular, unit_vectors
from .probes import Quadric, linear
from .stretching import Frame

LEVELS = np.array([0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99])
"""The quantiles at which a ridge may step or fold."""
STEP_WIDTHS = (0.4, 0.15)
ROUNDED = 0.02
"""The corner of a distance function is rounded over this many deviations."""


def thinned(rule: Rule, count: int) -> Rule:
    """At most about `count` points: the heavy ones, and a systematic draw of the light ones."""
    if len(rule.weights) <= count:
        return rule
    if rule.points.shape[1] > MAX_MESHED_DIM:  # The start of a quasi-random rule is one itself.
        return Rule.from_logs(rule.points[:count], np.log(rule.weights[:count]))
    chances = np.minimum(count * np.sqrt(rule.weights) / np.sqrt(rule.weights).sum(), 1.0)
    kept = np.diff(np.floor(chances.cumsum() + 0.5), prepend=0) > 0
    return Rule.from_logs(rule.points[kept], np.log(rule.weights[kept] / chances[kept]))


class Moments(NamedTuple):
    """The mean and covariance, and their derivatives in k directions of y along the last axis."""

    mean: Array
    cov: Array
    shift: Array
    stretch: Array

    def linear_bound(self, norms: Norms) -> float:
        """What linear test functions force on Exc, its L¹ form and the speed."""
        return float(top_singular(norms.x_root @ self.shift)[0])

    def quadratic_bound(self, norms: Norms) -> float:
        """What quadratic test functions force on Exc: its value for a Gaussian of these moments."""
        variances, axes = np.linalg.eigh(norms.x_root @ self.cov @ norms.x_root.T)
        frame = Frame(variances.clip(1e-12 * variances[-1])[None], (axes.T @ norms.x_root)[None])
        return float(top_singular(frame.stacked("exc", self.shift[None], self.stretch[None]))[0][0])


@dataclass(frozen=True, eq=False)
class Sample(ABC):
    rule: Rule
    norms: Norms

    @abstractmethod
    def load(self, f: Function) -> Array:
        """The derivative of E f in each of k directions of y."""

    @property
    @abstractmethod
    def moments(self) -> Moments: ...

    @property
    def ceiling(self) -> float:
        """A bound on Exc and the speed from above."""
        return math.inf

    def straightest(self) -> tuple[float, Function, Array]:
        """The largest |∇_y E f| among linear functions of unit slope."""
        f = linear(self.ridges[0], self.moments.mean)
        return _best([(f, self.load(f))])

    def steepest(self, others: list[Function]) -> tuple[float, Function, Array]:
        """The largest |∇_y E f| / E|∇f| among smoothed half-spaces and the `others`."""
        options = []
        for f in (*self._steps(), *others):
            slopes = np.linalg.norm(f.gradient(self.rule.points).value @ self.norms.x_basis, axis=1)
            options.append((f, self.load(f) / (self.rule.weights @ slopes)))
        return _best(options)

    def fastest(self) -> tuple[float, Function, Array]:
        """The largest |∇_y E f| among some 1-Lipschitz functions."""
        return _best([(f, self.load(f)) for f in self._distances()])

    @cached_property
    def ridges(self) -> Array:
        """Unit covectors along which the mean moves most, and the variance changes most."""
        root, (_, _, shift, stretch) = self.norms.x_root, self.moments
        moved = root @ shift @ top_singular(root @ shift)[1]
        stretch = stretch @ top_singular(stretch.reshape(-1, stretch.shape[-1]))[1]
        both = [unit_vectors(moved), top_singular(root @ stretch @ root.T)[1]]
        return np.asarray(np.array(both[: len(root)]) @ root)

    def _crossings(self) -> Iterator[tuple[Array, Array, float]]:
        """Each ridge, with a point at each level and the deviation along it."""
        (points, weights), (mean, cov, _, _) = self.rule, self.moments
        for theta in self.ridges:
            along = (points - mean) @ theta
            if (deviation := math.sqrt(max(theta @ cov @ theta, 0.0))) > 0:
                for level in np.quantile(along, LEVELS, weights=weights, method="inverted_cdf"):
                    yield theta, mean + level * theta / (theta @ theta), deviation

    def _steps(self) -> Iterator[Function]:
        yield linear(self.ridges[0], self.moments.mean)
        flat = 0 * self.moments.cov
        for theta, centre, deviation in self._crossings():
            for width in STEP_WIDTHS:
                yield Quadric(centre, theta / (width * deviation), flat, _tanh, "tanh(q)")

    def _distances(self) -> Iterator[Function]:
        mean, cov, _, _ = self.moments
        yield linear(self.ridges[0], mean)
        for theta, centre, deviation in self._crossings():
            yield _distance(centre, np.outer(theta, theta), deviation)
        metric = self.norms.x_root.T @ self.norms.x_root
        if (spread := math.sqrt((metric * cov).sum() / len(mean))) > 0:
            yield _distance(mean, metric, spread)


def _best(options: list[tuple[Function, Array]]) -> tuple[float, Function, Array]:
    """The first option, which is linear, unless another is clearly better."""
    sizes = np.nan_to_num([np.linalg.norm(load) for _, load in options], posinf=0.0)
    best = int(sizes.argmax()) if sizes.max() > 1.003 * sizes[0] else 0
    return float(sizes[best]), options[best][0], unit_vectors(options[best][1])


def _tanh(q: Any) -> tuple[Any, Any]:
    value = anp.tanh(q)
    return value, 1 - value**2


def _distance(centre: Array, matrix: Array, deviation: float) -> Quadric:
    corner = (ROUNDED * deviation) ** 2

    def profile(q: Any) -> tuple[Any, Any]:
        value = anp.sqrt(2 * q + corner)
        return value, 1 / value

    return Quadric(centre, 0 * centre, matrix, profile, f"√(2q + {corner:.3g})")


@dataclass(frozen=True, eq=False)
class Scored(Sample):
    """The points stay and their weights change, at the centred rates `score` (n, k)."""

    score: Array
    offset: Array
    """The mean slope, which centring removed."""

    @staticmethod
    def from_slopes(rule: Rule, norms: Norms, slopes: Array) -> "Scored":
        sound = np.isfinite(slopes).all(axis=1)
        if not rule.weights[sound].sum() > 1 - 1e-6:
            raise Inconclusive("the score is not finite where there is mass")
        rule, slopes = Rule(rule.points[sound], rule.weights[sound]), slopes[sound]
        offset = rule.weights @ slopes
        return Scored(rule, norms, (offset - slopes) @ norms.y_basis, offset)

    def load(self, f: Function) -> Array:
        return np.asarray((self.rule.weights * f.values(self.rule.points)) @ self.score)

    @cached_property
    def moments(self) -> Moments:
        mean, cov = self.rule.moments()
        centred, rates = self.rule.points - mean, self.rule.weights[:, None] * self.score
        stretch = np.stack([(centred.T * rate) @ centred for rate in rates.T], axis=-1)
        return Moments(mean, cov, centred.T @ rates, stretch)

    @property
    def fisher(self) -> tuple[Array, Array]:
        """The root of the Fisher matrix's top eigenvalue, and its direction."""
        return top_singular(np.sqrt(self.rule.weights)[:, None] * self.score)


@dataclass(frozen=True, eq=False)
class Moved(Sample):
    """The weights stay and the points move, with `velocity` (n, dim, k)."""

    velocity: Array

    def load(self, f: Function) -> Array:
        slopes = self.rule.weights[:, None] * f.gradient(self.rule.points).value
        return np.asarray(np.tensordot(slopes, self.velocity, 2))

    @cached_property
    def moments(self) -> Moments:
        (mean, cov), (points, weights) = self.rule.moments(), self.rule
        half = np.tensordot((points - mean).T * weights, self.velocity, 1)
        return Moments(
            mean, cov, np.tensordot(weights, self.velocity, 1), half + half.swapaxes(0, 1)
        )

    @property
    def ceiling(self) -> float:
        """The L² norm of the velocity."""
        rows = np.sqrt(self.rule.weights)[:, None, None] * (self.norms.x_root @ self.velocity)
        return float(top_singular(rows.reshape(-1, rows.shape[-1]))[0])
