"""Comparing laws by bounded test functions, which needs no density."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arguments import Array
from ..quadrature.estimate import Estimate
from .bulk import bulk_of
from .measure import Measure
from .pushforward import Lazy, Pushforward

DIRECTIONS = 6
FREQUENCIES = np.array([0.6, 1.5])
LINE_FREQUENCIES = np.array([0.3, 0.6, 1.2, 2.0, 3.5, 6.0])
"""In radians per standard deviation."""
PILOT_DRAWS = 256
SHOWN = 6


@dataclass(frozen=True, eq=False)
class Waves:
    """cos and sin of w·(x - centre), for each row w of `vectors`.

    Each ranges over an interval of length 2, so half a difference of means is at most the TV.
    """

    centre: Array
    vectors: Array

    @staticmethod
    def fitting(centre: Array, cov: Array) -> "Waves":
        """Waves on the scale of this covariance, along its axes and across them."""
        dim = len(centre)
        variances, axes = np.linalg.eigh(cov)
        spread = np.sqrt(np.maximum(variances, 1e-10 * variances.max() + 1e-300))
        turns = np.random.default_rng(0).standard_normal((DIRECTIONS, dim))
        aligned = [0, dim - 1, dim // 2][:dim]
        turns[: len(aligned)] = np.eye(dim)[aligned]
        turns /= np.linalg.norm(turns, axis=1, keepdims=True)
        white = LINE_FREQUENCIES[:, None] if dim == 1 else np.kron(FREQUENCIES[:, None], turns)
        return Waves(rounded(centre, spread.min()), (white / spread) @ axes.T)

    def __call__(self, points: Array) -> Array:
        """Shape (waves, n)."""
        phases = self.vectors @ (points - self.centre).T
        return np.vstack([np.cos(phases), np.sin(phases)])

    def smoothed(self, means: Array, covs: Array) -> Array:
        """The mean of each wave under each of these Gaussians."""
        damping = np.exp(-((self.vectors @ covs) * self.vectors).sum(axis=2).T / 2)
        return np.asarray(self(means) * np.vstack([damping, damping]))

    def clearest(self, gaps: Sequence[Estimate]) -> tuple[Estimate, str]:
        """The lower bound on TV from the difference of means that is surest, and its wave."""
        margins = np.array([abs(gap.value) - gap.error for gap in gaps])
        index = int(np.fmax(margins, -math.inf).argmax())
        size = abs(gaps[index]) / 2
        if size.lower <= 0:
            doubt = next((gap.doubt for gap in gaps if gap.doubt), None)
            typical = np.median([gap.error for gap in gaps]) / 2
            size = Estimate(size.value, max(size.error, typical), doubt)
        kind, row = divmod(index, len(self.vectors))
        w, centre = (shown(v) for v in (self.vectors[row], self.centre))
        return size, f"{('cos', 'sin')[kind]}({w}·(x - {centre}))"


def rounded(vector: Array, scale: float) -> Array:
    """Without the digits that mean nothing on this scale."""
    if not 0 < scale < math.inf:
        return vector
    return np.round(vector, 5 - math.floor(math.log10(scale))) + 0.0  # Adding 0 turns -0 into 0.


def shown(vector: Array) -> str:
    entries = [f"{entry:.5g}" for entry in vector[:SHOWN]] + ["..."] * (vector.size > SHOWN)
    return entries[0] if len(entries) == 1 else f"[{', '.join(entries)}]"


def rough_moments(measure: Measure) -> tuple[Array, Array]:
    """A centre and a covariance that give the measure's place and size."""
    if isinstance(measure, Pushforward):
        z = np.random.default_rng(0).standard_normal((PILOT_DRAWS + measure.dim, measure.noise_dim))
        x = measure.transform.values(z)
        return x.mean(axis=0), np.atleast_2d(np.cov(x.T))
    return bulk_of(measure.moves if isinstance(measure, Lazy) else measure)
