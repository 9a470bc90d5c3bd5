"""Where a measure with a density has its mass, in the forms that other rules start from."""

from typing import Any

import numpy as np

from ..arguments import Array
from ..quadrature.line import Line
from ..quadrature.table import REACH, ladder
from .gaussian import Gaussian
from .measure import Measure


def line_of(measure: Measure) -> Line:
    line = measure.region
    assert isinstance(line, Line)
    return line


def bulk_of(measure: Measure) -> tuple[Array, Array]:
    """A centre and a covariance that give the place and size of a measure with a density."""
    if isinstance(measure, Gaussian):
        return measure.mean, measure.cov
    if measure.dim == 1:
        line = line_of(measure)
        return np.array([line.centre]), np.array([[line.scale**2]])
    region: Any = measure.region
    return region.moments  # type: ignore[no-any-return]


def anchors(measure: Measure) -> Array:
    """The centre of the bulk, then points on either side of it along each axis."""
    centre, cov = bulk_of(measure)
    steps = 0.7 * np.linalg.cholesky(cov).T
    return np.asarray((centre + np.vstack([0 * centre, -steps, steps])).clip(*measure.support.T))


def landmarks(line: Line, depth: float = REACH) -> Array:
    """Edges that span a density's whole reach and end at each of its features."""
    kept = np.flatnonzero(line.depth < 1.5 * depth)
    low, high = line.x[max(kept[0] - 1, 0)], line.x[min(kept[-1] + 1, line.x.size - 1)]
    low, high = (
        end.at if end.kind != "open" and sample in line.x[[0, -1]] else sample
        for end, sample in zip(line.ends, (low, high), strict=True)
    )
    features = np.append(line.marks, line.modes if line.modes.size > 1 else [])
    return np.union1d(ladder(line.centre, line.scale, low, high), features.clip(low, high))
