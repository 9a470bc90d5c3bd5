"""The region of a product of densities on the line, which follows from theirs."""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy.ndimage import maximum_filter

from ..arguments import Array
from ..functions.base import Function
from .boxes import tiled
from .chart import Chart
from .cubature import Cubature
from .descent import Energy, Peaks
from .frame import Frame
from .line import Line
from .peaks import find_peaks
from .proposal import Proposal
from .region import Integral, Integrand, Region, Terms
from .sampler import Sampler
from .space import Meshed, Sampled, Space, staggered

_EDGES = {2: np.array([-8.0, -3.0, 0.0, 3.0, 8.0]), 3: np.array([-7.0, -2.0, 2.0, 7.0])}
MAX_MARKS = 8
CREST_DEPTH = 20.0
_SCOUTS = {dim: 3 * np.sinh(np.linspace(-6.5, 6.5, count)) for dim, count in ((2, 44), (3, 22))}


class _Tensor(Meshed):
    """Its cells hold the features of each line, and are refined only when an integral needs it."""

    def integrate(
        self, integrand: Integrand, *, others: Sequence[Region] = (), breaks: Sequence[float] = ()
    ) -> list[Integral]:
        peaks = [other.peaks for other in others if isinstance(other, Space)]
        with np.errstate(all="ignore"):
            remote = self._remote_crests(integrand)
        return Cubature(integrand, self.frame, self.support).run(self.boxes, [*peaks, *remote])

    def _remote_crests(self, integrand: Integrand) -> list[Peaks]:
        """Crests of the integrand on a coarse, wide lattice, beyond the cells of the bulk."""
        axes = [
            np.unique(_SCOUTS[len(self.support)].clip(low + 1e-6, high - 1e-6))
            for low, high in self.frame.limits
        ]
        z = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
        log_weight, factor, _ = integrand(self.frame.points(z.reshape(-1, len(axes))))
        levels = np.atleast_2d(log_weight + np.log(np.abs(factor)))
        levels = np.where(levels < np.inf, levels, -np.inf).reshape(-1, *z.shape[:-1])
        grid = tuple(range(1, levels.ndim))
        heights = levels - levels.max(axis=grid, keepdims=True)
        crests = (levels == maximum_filter(levels, 3, axes=grid)) & (heights > -CREST_DEPTH)
        found = z[crests.any(axis=0) & (np.abs(z) > _EDGES[len(axes)][-1]).any(axis=-1)][:MAX_MARKS]
        shapes = self.frame.axes * np.maximum(np.abs(found) / 30, 1.0)[:, None]
        return [Peaks(self.frame.points(found), shapes, np.zeros(len(found)))] if len(found) else []

    def nodes(self) -> tuple[Array, Array]:
        cubature = Cubature(lambda points: Terms(-self.energy(points)), self.frame, self.support)
        cubature.run(self.boxes)
        self.boxes = cubature.cells[:2]
        return super().nodes()


def sampled_product(potential: Function, support: Array, scores: Array, quantiles: Array) -> Space:
    """Normal points, carried along each axis to the `quantiles` (n, dim) at the `scores`."""
    chart, warps = Chart(support), []
    with np.errstate(all="ignore"):
        peaks = chart.placed(find_peaks(potential, chart))
        for images in chart.coordinates(quantiles).T:
            kept = np.isfinite(images) & (np.diff(images, prepend=-np.inf) > 0)
            warps.append(np.array([scores[kept], images[kept]]))
    standard = Proposal.standard(len(support)).guarded(1 / 32)
    return Sampled(potential.values, peaks, Sampler(Chart(support, tuple(warps)), standard))


def meshed_product(energy: Energy, support: Array, lines: Sequence[Line]) -> Space:
    centre, scale = np.array([(line.centre, line.scale) for line in lines]).T
    frame = Frame(centre, np.diag(scale), (support - centre[:, None]) / scale[:, None])
    points = np.array(list(itertools.product(*(line.modes for line in lines))))
    peaks = Peaks(points, np.tile(frame.axes, (len(points), 1, 1)), energy(points))
    edges = [
        _edges(line, len(lines), *limits) for line, limits in zip(lines, frame.limits, strict=True)
    ]
    return _Tensor(energy, support, peaks, frame, tiled(edges))


def _edges(line: Line, dim: int, low: float, high: float) -> Array:
    """In scales from the centre: a core, the near ends of the support, wells and kinks."""
    core = staggered(_EDGES[dim])
    marks = line.marks[np.argsort(np.interp(line.marks, line.x, line.depth))[:MAX_MARKS]]
    features = (
        np.append(marks, line.modes if line.modes.size > 1 else []) - line.centre
    ) / line.scale
    outer = [features.min(initial=0.0) + core[0], features.max(initial=0.0) + core[-1]]
    return np.unique(np.concatenate([core[1:-1], features, outer]).clip(low, high))
