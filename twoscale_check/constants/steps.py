"""Steps onto parts of the line that the bulk's grid cannot reach: far wells, pieces and ledges."""

import math
from functools import partial

import numpy as np

from ..arguments import Array
from ..errors import DefinitionError, Inconclusive
from ..evaluation import check_time
from ..functions.compose import negated
from ..measures.measure import Measure
from ..quadrature.estimate import Estimate
from ..quadrature.grid import MAX_DEPTH, Grid
from ..quadrature.line import Line
from ..quadrature.panels import current_rule
from .constant import Sides
from .evidence import Evidence, evidence_from, line_of
from .packets import SOUND_DEPTH, local_ratio, remote_sides
from .witness import Piecewise

_MARGIN = 36.0
"""A step onto a ledge starts where the potential is this much lower."""
_PROMISING = 1.02
"""The criterion must leave this much room for a better ratio before a step is tried."""
_BETTER = 1.001
"""A step counts, and casts its doubt, only if it beats the known ratio by this factor."""
_ITERATIONS = 40


def on_ledge(measure: Measure, power: float, side: int, known: float) -> Evidence | None:
    """A step onto a gentle stretch beyond the bulk's grid, if it beats what is `known`.

    Muckenhoupt's criterion shows where. Further out there may be better ones, too short to scan.
    """
    line = line_of(measure)
    outward = slice(line.summit, None) if side else slice(line.summit, None, -1)
    x, depth = line.x[outward], line.depth[outward]
    with np.errstate(all="ignore"):
        ratio = local_ratio(power, depth, np.exp(-_log_criterion(x, depth) / 2))
    ratio = np.where((depth > MAX_DEPTH - _MARGIN) & (depth < SOUND_DEPTH), ratio, 0.0)
    at = int(ratio.argmax())
    if not _PROMISING * known < ratio[at] < math.inf:
        return None
    foot = np.flatnonzero(depth[:at] < depth[at] - _MARGIN)[-1]
    start = np.interp(depth[at] - _MARGIN, depth[foot : foot + 2], x[foot : foot + 2])
    window = (start, line.high) if side else (line.low, start)
    try:
        g = _slowest_step(Line(line.potential, *window).grid(3 * _MARGIN), side)
    except (DefinitionError, Inconclusive):
        check_time()
        return None
    found = evidence_from(g, partial(remote_sides, measure, power, g))
    doubt = f"the far tail has a ledge near x = {x[at]:.6g}, and may have longer ones"
    estimate = Estimate(found.estimate.value, found.estimate.error, doubt)
    return found._replace(estimate=estimate) if found.lower > _BETTER * known else None


def _log_criterion(x: Array, depth: Array) -> Array:
    """The log of (mass beyond x) · ∫ 1/p up to x, with the potential linear between samples."""
    rise = np.abs(np.diff(depth)) + 1e-9
    width = np.log(np.abs(np.diff(x)) * -np.expm1(-rise) / rise)
    mass = np.logaddexp.accumulate((width - np.minimum(depth[1:], depth[:-1]))[::-1])[::-1]
    resistance = np.logaddexp.accumulate(width + np.maximum(depth[1:], depth[:-1]))
    return np.concatenate([[-math.inf], mass[1:] + resistance[:-1], [-math.inf]])[: x.size]


def _slowest_step(grid: Grid, side: int) -> Piecewise:
    """Power iteration towards the Poincaré eigenfunction of a piece of a tail."""
    slope = np.exp(-grid.log_density / 2) * (2 * side - 1)
    for _ in range(_ITERATIONS):
        slope = grid.flux(grid.antiderivative(slope))
        slope /= np.abs(slope).max()
    return _rising(grid, slope, side)


def behind_barrier(measure: Measure, power: float, side: int) -> Evidence | None:
    """A step onto the deepest well that the bulk's grid cannot reach, if there is one."""
    line = line_of(measure)
    outward = slice(line.basin[1], None) if side else slice(line.basin[0], None, -1)
    x, depth = line.x[outward], line.depth[outward]
    with np.errstate(all="ignore"):
        rise = np.where(depth < SOUND_DEPTH, np.maximum.accumulate(depth) - depth, 0.0)
    if not rise.max() > 1:
        return None
    well = int(np.argmin(np.where(rise == rise.max(), depth, math.inf)))
    top = int(depth[:well].argmax())
    if depth[top] < math.inf:
        foot = np.flatnonzero(depth[:top] <= max(depth[well], depth[0]))[-1]
        g = _cheapest_step(line, x[[foot, well]], side)
        found = evidence_from(g, partial(remote_sides, measure, power, g))
        value = found.estimate.value
        slack = min(30 * math.exp(-rise[well]), 3.0) + (0.0 if power == 2 else 1e-6)
        error = found.estimate.error + slack * value if value < math.inf else 0.0
        return found._replace(estimate=Estimate(value, error))
    after = top + int(np.argmax(depth[top:] < math.inf))
    return _across_gap(measure, power, side, x[[top - 1, after]], min(depth[[top - 1, after]]))


def _cheapest_step(line: Line, ends: Array, side: int) -> Piecewise:
    """The step of least energy between two points has slope proportional to 1/p."""
    grid = Line(negated(line.potential), ends.min(), ends.max()).grid()
    return _rising(grid, np.exp(grid.log_density) * (2 * side - 1), side)


def _rising(grid: Grid, slope: Array, side: int) -> Piecewise:
    values = grid.antiderivative(slope)
    start = values[0, 0] if side else values[-1, -1]
    return _Step(grid.edges, values - start, slope, side)


class _Step(Piecewise):
    """Exactly zero on the side of the bulk, where rounding would outweigh the far well."""

    def __init__(self, edges: Array, values: Array, slopes: Array, side: int) -> None:
        super().__init__(edges, values, slopes)
        self._side = side

    def values(self, *points: Array) -> Array:
        x = points[0][:, 0]
        started = x > self.edges[0] if self._side else x < self.edges[-1]
        return np.asarray(super().values(*points) * started)


def _across_gap(measure: Measure, power: float, side: int, ends: Array, depth: float) -> Evidence:
    """A step where the potential is infinite costs nothing, unless that is only underflow."""
    line, nodes = line_of(measure), current_rule().nodes[None]
    edges = np.sort(ends.mean() + (ends - ends.mean()) / 2)
    slope = (2 * side - 1) / (edges[1] - edges[0])
    g = _Step(edges, nodes if side else 1 - nodes, np.full(nodes.shape, slope), side)
    log_energy = -math.inf
    if (
        line.potential.fault(edges.mean(keepdims=True))
        or np.isnan(line.potential.values(edges[:, None])).any()
    ):
        log_energy = math.log(2 * abs(slope)) - depth - line.floor - measure.log_normaliser.value

    def sides() -> Sides:
        left, _, log_scale = remote_sides(measure, power, g)
        return Sides(left, Estimate(0.0, math.exp(min(log_energy - log_scale, 0.0))), log_scale)

    return evidence_from(g, sides)
