"""What kernels share whose witnesses are fitted on a sample, and so give only lower bounds."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from ...arguments import Array
from ...functions.base import Function
from ...quadrature.estimate import Estimate
from ..constant import Sides
from ..ritz import Dual
from ..scan.search import guided
from ..scan.table import SCANT, Sweep, pointwise
from .base import Reading, Response, Trial, unit_vectors
from .probes import Quadric
from .sample import Sample, Scored
from .sides import Score
from .tilts import Tail, best_tilt, mgf_reading, mgf_trials, tails

MESH_ERROR, SAMPLING_ERROR = 1e-7, 2e-3
"""The relative error expected of a smooth mean on a fixed mesh, and on a fixed random rule."""
SHARPENING = 5.0
STRONGEST_TILT = {True: 5.0, False: 1.5}
"""In deviations of the score: how far a mesh, and a random rule, can follow a tilted law."""


class Fit(NamedTuple):
    reading: Reading
    witness: Any


class Fitted(Response):
    budget = SCANT
    tolerance = 1e-6
    pair_gaps = (3e-3,)

    @property
    @abstractmethod
    def is_meshed(self) -> bool: ...

    @abstractmethod
    def scored(self, y: Array) -> Scored:
        """A sample with the score at each point, in the coordinates of `score`."""

    @abstractmethod
    def score(self, y: Array, u: Array) -> Score: ...

    @abstractmethod
    def sample(self, y: Array) -> Sample: ...

    @abstractmethod
    def rough_sample(self, y: Array) -> Sample:
        """A sample that is small enough to try many test functions on."""

    @abstractmethod
    def dual(self, y: Array) -> Dual: ...

    @abstractmethod
    def exchange(self, y: Array, u: Array, f: Function, power: int) -> Sides: ...

    @abstractmethod
    def guides(self, kind: str) -> list[Sweep]:
        """Searches of cheap stand-ins for this kind, of which the first is a lower bound."""

    @property
    def rule_error(self) -> float:
        return MESH_ERROR if self.is_meshed else SAMPLING_ERROR

    def search(self, kind: str) -> Sweep:
        objective = pointwise(lambda y: self.read(kind, y).size, self.budget, self.tolerance)
        is_smooth = self.kernel.dim <= 2 or (self.is_meshed and kind in ("exc", "var"))
        return guided(self.guides(kind), objective, self.terrain, climb=is_smooth)

    @cached_property
    def _fits(self) -> Callable[[str, bytes], Fit]:
        return lru_cache(64)(lambda kind, key: self.fit(kind, np.frombuffer(key).copy()))

    def read(self, kind: str, y: Array) -> Reading:
        return self._fits(kind, y.tobytes()).reading

    def fit(self, kind: str, y: Array) -> Fit:
        if kind == "var":
            size, direction = self.scored(y).fisher
            return self.found(float(size), None, direction)
        if kind == "mgf":
            sample = self.scored(y)
            tilt = best_tilt(sample.score, sample.rule.weights, STRONGEST_TILT[self.is_meshed])
            ratio, _, direction = mgf_reading(tilt, 0.0, self.tails(y))
            return self.found(ratio, tilt, direction)
        if kind == "speed":
            return self.found(*self.rough_sample(y).fastest())
        if kind == "exc_l1":
            return self.found(
                *self.rough_sample(y).steepest([self._fits("exc", y.tobytes()).witness])
            )
        straight = self.found(*self.sample(y).straightest())
        if straight.reading.size.value >= self.sample(y).ceiling * (1 - MESH_ERROR):
            return straight
        matrix, coarse, witness = self.dual(y)
        squares, directions = np.linalg.eigh(matrix)
        norm, direction = math.sqrt(max(squares[-1], 0.0)), directions[:, -1]
        if straight.reading.size.value >= norm * (1 - MESH_ERROR):
            return straight
        unconverged = max(norm - math.sqrt(max(direction @ coarse @ direction, 0.0)), 0.0)
        return self.found(norm, witness(direction), direction, unconverged)

    def tails(self, y: Array) -> list[Tail]:
        """Along the coordinates, the principal axes, and the ways in which the law changes."""
        sample = self.scored(y)
        variances, axes = np.linalg.eigh(sample.moments.cov)
        ways = np.vstack([np.eye(len(axes)), axes.T, unit_vectors(sample.ridges)])
        strides = np.vstack([ways, -ways]) * math.sqrt(variances[-1])
        error = self.rule_error * float(sample.fisher[0])
        return tails(self.score(y, y), sample.moments.mean, strides, error)

    def found(self, size: float, witness: Any, direction: Array, error: float = 0.0) -> Fit:
        error = 0.0 if size == math.inf else error + self.rule_error * size
        estimate = Estimate(size, error, upper=math.inf)
        return Fit(Reading(estimate, self.norms.y_basis @ direction), witness)

    def trials(self, kind: str, y: Array) -> Iterator[Trial]:
        (_, u), witness = self._fits(kind, y.tobytes())
        if kind == "var":
            yield Trial(u, self.score(y, u).variance)
        elif kind == "mgf":
            yield from mgf_trials(self.score(y, u), witness, self.tails(y))
        else:
            # A fixed sample cannot judge a sharp step, but adaptive quadrature can.
            is_step = kind == "exc_l1" and isinstance(witness, Quadric) and self.kernel.dim <= 2
            sharper = [witness.steepened(SHARPENING)] if is_step else []
            for f in (*sharper, witness):
                yield Trial(f, partial(self.exchange, y, u, f, 2 if kind == "exc" else 1))
