"""Kernels whose law has an atom. They have no score, so only their speed in W1 is defined."""

from collections.abc import Iterator

import numpy as np

from ...arguments import Array
from ...measures.transport import w1
from ...quadrature.estimate import Estimate
from .base import Reading, Response, Trial

GAP = 1e-4
"""The distance between the two laws that are compared, in units."""


class AtomResponse(Response):
    tolerance = 1e-7
    pair_gaps = (GAP, 1e-2)

    def read(self, kind: str, y: Array) -> Reading:
        gap = GAP * self.terrain.scales[0] + 1e-9 * np.abs(y)
        left, right, _ = self.pair_sides(*np.clip([y - gap / 2, y + gap / 2], *self.terrain.box.T))
        speed = left / right
        # A speed averaged over the gap falls short of its peak.
        size = Estimate(
            speed.value,
            speed.error + GAP**2 * speed.value,
            speed.doubt,
            upper=speed.upper * (1 + GAP),
        )
        return Reading(size, self.norms.y_basis[0])

    def trials(self, kind: str, y: Array) -> Iterator[Trial]:
        return self.pair_trials(y)

    def distance(self, first: Array, second: Array) -> Estimate:
        return w1(self.kernel.at(first), self.kernel.at(second)) * float(self.norms.x_root[0, 0])
