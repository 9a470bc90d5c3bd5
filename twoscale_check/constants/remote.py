"""Witnesses on the line that live where the density is too small for a float."""

import numpy as np

from ..measures.measure import Measure
from ..quadrature.line import Line
from .evidence import Evidence, strongest
from .packets import Tail, local_ratio
from .steps import behind_barrier, on_ledge


class Remote:
    """Everything beyond the bulk, on both sides."""

    def __init__(self, measure: Measure, power: float) -> None:
        self.measure, self.power = measure, power
        self.tails = [Tail(measure, power, side) for side in (0, 1)]
        self.limit = max(tail.limit.value for tail in self.tails)

    def evidence(self, known: float) -> list[Evidence | None]:
        found = [behind_barrier(self.measure, self.power, side) for side in (0, 1)]
        tails = sorted(self.tails, key=lambda tail: -tail.expected.max(initial=0.0))
        clear = [side for side in (0, 1) if found[side] is None]
        found += [tail.evidence(known) for tail in tails]
        known = max(known, *(one.estimate.value if one else 0.0 for one in found))
        return [*found, *(on_ledge(self.measure, self.power, side, known) for side in clear)]

    def beating(self, claimed: float) -> Evidence | None:
        found = [evidence for tail in self.tails if (evidence := tail.beating(claimed))]
        return strongest(*found) if found else None


def gentle_depth(line: Line, power: float, ratio: float, below: float) -> float:
    """The greatest depth past `below` at which a packet might reach this ratio; 0 if none."""
    x, depth = line.x, line.depth
    with np.errstate(all="ignore"):
        slope = (depth[1:] - depth[:-1]) / (x[1:] - x[:-1])
        slope[: line.summit] *= -1
        steep = (slope > 0) & (local_ratio(power, depth[1:], slope) < ratio)
    return float(depth[1:][~steep & (depth[1:] > below)].max(initial=0.0))
