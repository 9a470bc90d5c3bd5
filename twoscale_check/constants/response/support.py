"""The criteria differentiate the density in y, which misses mass that an edge sweeps along."""

import math

import numpy as np

from ...arguments import Array
from ...kernels.kernel import Kernel
from ...kernels.screening import if_computable
from ..evidence import line_of
from ..scan.table import Fatal, shown
from ..scan.terrain import Terrain

EDGE_TOLERANCE = 1e-9


def refuse_moving_support(kernel: Kernel, reference: Array, y: Array) -> None:
    """On the line: the ends of the support at y must be those at the reference point."""
    here, there = line_of(kernel.at(y)), None
    with if_computable():
        there = line_of(kernel.at(reference))
    if there is None:
        return
    for one, other, at, elsewhere in ((here, there, y, reference), (there, here, reference, y)):
        for edge, outward in ((one.low, -1), (one.high, 1)):
            x = edge + outward * EDGE_TOLERANCE * (one.scale + abs(edge))
            if math.isfinite(edge) and other.ends[0].at < x < other.ends[1].at:
                raise moving_support(np.array([x]), elsewhere, at)


def refuse_lost_points(kernel: Kernel, x: Array, y: Array, terrain: Terrain) -> None:
    """In any dimension: points x that have mass at y must be possible nearby and at home."""
    nearby = np.clip(y + np.array([[0.3], [-0.3]]) * terrain.unit, *terrain.box.T)
    for other in (terrain.centres[0], *nearby):
        lost = x[kernel.potential.values(x, other[None]) == math.inf]
        if len(lost) and kernel.potential.fault(lost[0], other) is None:
            raise moving_support(lost[0], y, other)


def moving_support(x: Array, possible: Array, impossible: Array) -> Fatal:
    return Fatal(
        f"the support of G(x, y) moves with y: x = {shown(x)} is possible at y = {shown(possible)} "
        f"but not at y = {shown(impossible)}. The criteria need one support for every y. Smooth "
        "the edge; Exc and curvature can also be had from sampler code, with Kernel.from_step"
    )
