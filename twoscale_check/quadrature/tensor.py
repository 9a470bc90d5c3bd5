"""The region of a product of two or three densities on the line, which needs no search."""

import itertools
from collections.abc import Sequence

import numpy as np

from ..arguments import Array
from ..evaluation import is_independent
from .boxes import tiled
from .cubature import Cubature
from .descent import Energy, Peaks
from .estimate import Estimate
from .frame import Frame
from .line import Line
from .region import Terms
from .space import Meshed

_EDGES = {2: np.array([-8.0, -3.0, 0.0, 3.0, 8.0]), 3: np.array([-7.0, -2.0, 2.0, 7.0])}
MAX_MARKS = 8


class _Tensor(Meshed):
    """Its cells hold the features of each line, and are refined only when an integral needs it."""

    def nodes(self) -> tuple[Array, Array]:
        cubature = Cubature(lambda points: Terms(-self.energy(points)), self.frame, self.support)
        cubature.run(self.boxes)
        self.boxes = cubature.cells[:2]
        return super().nodes()


def tensor_region(energy: Energy, lines: Sequence[Line], log_normaliser: Estimate) -> Meshed:
    centre, scale = np.array([(line.centre, line.scale) for line in lines]).T
    support = np.array([(line.low, line.high) for line in lines])
    frame = Frame(centre, np.diag(scale), (support - centre[:, None]) / scale[:, None])
    points = np.array(list(itertools.product(*(line.modes for line in lines))))
    peaks = Peaks(points, np.tile(frame.axes, (len(points), 1, 1)), energy(points))
    edges = [
        _edges(line, len(lines), *limits) for line, limits in zip(lines, frame.limits, strict=True)
    ]
    region = _Tensor(energy, support, peaks, frame, tiled(edges))
    region.log_normaliser = log_normaliser
    return region


def _edges(line: Line, dim: int, low: float, high: float) -> Array:
    """In scales from the centre: a core, the near ends of the support, wells and kinks."""
    core = _EDGES[dim] * 1.0713 + 0.1379 if is_independent() else _EDGES[dim]
    marks = line.marks[np.argsort(np.interp(line.marks, line.x, line.depth))[:MAX_MARKS]]
    features = (
        np.append(marks, line.modes if line.modes.size > 1 else []) - line.centre
    ) / line.scale
    outer = [features.min(initial=0.0) + core[0], features.max(initial=0.0) + core[-1]]
    return np.unique(np.concatenate([core[1:-1], features, outer]).clip(low, high))
