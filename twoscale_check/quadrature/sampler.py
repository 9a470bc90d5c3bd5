"""A proposal in the coordinates of a chart: where the points of a randomised rule come from."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..arguments import Array
from .chart import Chart, charted
from .descent import Energy, Peaks
from .frame import Rule
from .proposal import Proposal, efficiency, fitted, laplace, log_sum
from .sampling import FIT, Replicate, replicate_size, stream

GUARD = 1 / 8
"""The share of the points that come from a heavy-tailed part."""
_LIGHT = 4.0
"""A well is light when its mass is below exp(-this) of the heaviest."""
_POOR_FIT = 0.75
"""The share of effective points below which the marginals are straightened first."""
_MARGINAL_POINTS = 2**15
_FOCUS_ROUNDS = 8


class Sampler(NamedTuple):
    chart: Chart
    proposal: Proposal

    def draw(self, count: int, random: np.random.Generator) -> Replicate:
        u, log_weights = self.proposal.draw(count, random)
        points, log_slopes = self.chart.points(u)
        return points, log_weights + log_slopes.sum(axis=1)

    def log_rate(self, points: Array, count: int) -> Array:
        """How densely `draw` covers these points."""
        u = self.chart.coordinates(points)
        rates = self.proposal.log_rate(u, count) - self.chart.points(u)[1].sum(axis=1)
        return np.where(np.isnan(rates), -np.inf, rates)

    def focused(self, energy: Energy, covectors: Array) -> "Sampler":
        """With half of its points for exp(-energy), and most even along the `covectors`."""
        start, chart = self.proposal.normal_parts(), self.chart
        focus = fitted(charted(energy, chart), start, stream(FIT), _FOCUS_ROUNDS)
        slopes = np.exp(chart.points(focus.means[:1])[1])
        return Sampler(chart, self.proposal.joined(focus, 1 / 2).turned(slopes.T * covectors))

    def weighed(self, energy: Energy, random: np.random.Generator) -> tuple[float, Rule]:
        """The share of effective points for exp(-energy), and the rule that they make."""
        points, log_weights = self.draw(_MARGINAL_POINTS, random)
        rule = Rule.from_logs(points, log_weights - energy(points))
        return efficiency(rule.weights) * len(rule.weights) / len(points), rule


def fitted_sampler(energy: Energy, chart: Chart, peaks: Peaks) -> Sampler:
    """For exp(-energy), whose `peaks` are in the coordinates of the chart."""
    random, dim = stream(FIT), len(chart.support)
    proposal = fitted(charted(energy, chart), laplace(peaks), random)
    # The fit forgets a light well, which can still decide a constant or a divergence.
    if (light := peaks.log_masses < peaks.log_masses[0] - _LIGHT).any():
        proposal = proposal.joined(laplace(peaks.take(light)), GUARD)
    best = Sampler(chart, proposal.guarded(GUARD).turned())
    record, rule = best.weighed(energy, random)
    # A few Gaussians cannot follow many coordinates that are each far from Gaussian.
    standard = Proposal.standard(dim)
    for _ in range(4 if record < _POOR_FIT and not _has_remote_well(peaks) else 0):
        warped = chart.gaussianising(rule)
        proposal = fitted(charted(energy, warped), standard, random, _FOCUS_ROUNDS)
        candidate = Sampler(warped, proposal.guarded(GUARD))
        quality, rule = candidate.weighed(energy, random)
        settled = quality < 1.1 * record
        if quality > record:
            best, record = candidate, quality
        if settled:
            break
    return best


def _has_remote_well(peaks: Peaks) -> bool:
    """Whether a light well lies outside the range of the heavy ones, where no marginal sees it."""
    heavy = peaks.take(peaks.log_masses >= peaks.log_masses[0] - _LIGHT)
    widths = 3 * np.linalg.norm(heavy.shapes, axis=2)
    low, high = (heavy.points - widths).min(axis=0), (heavy.points + widths).max(axis=0)
    return bool(((peaks.points < low) | (peaks.points > high)).any())


def replicates(samplers: Sequence[Sampler], count: int, purpose: int) -> Iterator[Replicate]:
    """Independent rules, each of which pools the points of all the samplers."""
    random, size = stream(purpose), replicate_size(len(samplers[0].chart.support))
    for _ in range(count):
        draws = [sampler.draw(size, random) for sampler in samplers]
        if len(draws) == 1:
            yield draws[0]
        else:
            points = np.concatenate([points for points, _ in draws])
            rates = np.array([sampler.log_rate(points, size) for sampler in samplers])
            yield points, np.nan_to_num(-log_sum(rates), nan=-np.inf)
