"""Measures that need not have a density: images of Gaussian noise, and laws with an atom."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..arguments import MAX_DIM, Array
from ..functions.base import Function
from ..quadrature.estimate import Estimate
from ..quadrature.region import Integral, Integrand
from .derived import Derived, summed
from .gaussian import Gaussian
from .measure import Measure

_SCORES = np.linspace(-12, 12, 481)


class Pushforward(Derived):
    """The law of `transform(z)` for standard normal z. Its `potential` may refuse to evaluate."""

    max_dim = MAX_DIM

    def __init__(self, transform: Function, potential: Function) -> None:
        self.transform, self.noise_dim = transform, transform.dims[0]
        super().__init__(potential)

    @cached_property
    def noise(self) -> Gaussian:
        return Gaussian(np.zeros(self.noise_dim), 1.0)

    @property
    def near(self) -> tuple[float, float] | None:  # type: ignore[override]
        if self.dim > 1 or self.noise_dim > 1:
            return None
        low, centre, high = self.transform.values(np.array([[-1.0], [0.0], [1.0]]))[:, 0]
        return centre, abs(high - low) / 2

    def integrate(
        self, integrand: Integrand, breaks: Sequence[float] = (), others: Sequence[Measure] = ()
    ) -> list[Integral]:
        return self.noise.integrate(
            lambda z: integrand(self.transform.values(z)), self._preimages(breaks)
        )

    def _preimages(self, breaks: Sequence[float]) -> list[float]:
        if not len(breaks) or self.noise_dim > 1:
            return []
        gaps = self.transform.values(_SCORES[:, None]) - np.asarray(breaks)
        left, column = np.nonzero(np.diff(np.sign(gaps), axis=0))
        before, after = gaps[left, column], gaps[left + 1, column]
        return list(_SCORES[left] + (_SCORES[1] - _SCORES[0]) * before / (before - after))

    def __repr__(self) -> str:
        return f"<Pushforward dim={self.dim}, noise_dim={self.noise_dim}>"


class Lazy(Measure):
    """Stays at `point`, or moves with the defective density exp(-moves.potential)."""

    def __init__(self, point: Array, moves: Measure, potential: Function) -> None:
        self.point, self.moves = point, moves
        super().__init__(potential)

    @property
    def moving_chance(self) -> Estimate:
        return self.moves.log_normaliser.apply(np.exp)

    def integrate(
        self, integrand: Integrand, breaks: Sequence[float] = (), others: Sequence[Measure] = ()
    ) -> list[Integral]:
        chance = self.moving_chance
        moved = self.moves.integrate(integrand, breaks)
        fields = (
            np.broadcast_to(np.ravel(field), len(moved)) for field in integrand(self.point[None])
        )
        return [
            summed(
                [
                    Integral(scale, scaled * chance),
                    Integral(log_weight, Estimate(factor, noise) * (1 - chance)),
                ]
            )
            if log_weight > -math.inf
            else Integral(scale, scaled * chance)
            for (scale, scaled), log_weight, factor, noise in zip(moved, *fields, strict=True)
        ]

    def __repr__(self) -> str:
        return f"<a law with an atom at {self.point}>"
