"""Where a density on the line ends, and whether it may end there."""

import math
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from ..arguments import Array
from ..errors import DefinitionError
from ..functions.base import Function
from .samples import Samples, complaint

VANISHED = 30.0
"""This far above its minimum, a potential may fail to evaluate."""
IRRELEVANT = 800.0
"""This far above its minimum, the exact place where it fails does not matter."""
STUB_FLOATS = 2.0**13
"""Closer to a singular edge than this many floats, a power law stands in for the density."""
PLATEAU = 10.0
"""A potential that is constant this far above its minimum was probably capped on purpose."""
_SECTIONS = np.linspace(0, 1, 65)[1:-1]
_TOWARDS_EDGE = 3.0 ** np.arange(-32, 26)


class End(NamedTuple):
    """An `edge` of the support; one where the potential is `singular`; or the last point of an
    `open` tail that could be evaluated."""

    at: float
    kind: Literal["edge", "singular", "open"]
    power: float = 0.0
    """Near a singular end the density is like distance^power."""


def not_normalisable(x: float | None, falling: bool) -> DefinitionError:
    """Towards a point x of the line, or in several dimensions if it is None."""
    where = "in some direction" if x is None else f"towards x = {x:.3g}"
    if falling:
        return DefinitionError(
            f"the density cannot be normalised: the potential keeps falling {where}. "
            "A potential is minus the log density; if this is a log density, negate it or use "
            "Measure.from_log_density. Otherwise pass support=(low, high)"
        )
    check = "Check that dim is right and every coordinate is used. " if x is None else ""
    return DefinitionError(
        f"the density cannot be normalised: its integral diverges {where}. {check}"
        "Make the potential grow faster there, or pass support=(low, high)"
    )


def levels_off(height: float) -> DefinitionError:
    return DefinitionError(
        f"the density cannot be normalised: the potential levels off at {height:.4g}. If that "
        "number stands for a point outside the support, return inf instead. If it comes from "
        "clipping, or from a small number added inside a logarithm, remove that"
    )


def undefined_in_mass(potential: Function, x: float) -> DefinitionError:
    return DefinitionError(
        f"the potential cannot be evaluated at x = {x:.9g}, where the density has mass: "
        f"{complaint(potential, x)}. If the support ends there, pass support=(low, high) or "
        "return inf outside it; if the formula overflows, rewrite it, for example with logaddexp"
    )


def stub_width(edge: float, scale: float) -> float:
    return max(STUB_FLOATS * math.ulp(edge), 1e-14 * scale)


def outer_probes(low: float, high: float) -> Array:
    """Points at every distance from each finite edge, and evenly between two."""
    probes = [np.empty(0)]
    for edge, inward in ((low, 1), (high, -1)):
        if math.isfinite(edge):
            distance = _TOWARDS_EDGE * (min(high - low, 1e4) if high - low < math.inf else 1.0)
            probes.append(edge + inward * distance[distance > 4 * math.ulp(edge)])
    if high - low < math.inf:
        probes.append(low + (high - low) * _SECTIONS)
    return np.concatenate(probes)


def close_in(samples: Samples) -> None:
    """Narrow each relevant step between finite and non-finite samples to neighbouring floats."""
    for _ in range(14):
        finite = np.isfinite(samples.v)
        if finite.all():
            return
        x, step = samples.x, np.flatnonzero(finite[1:] != finite[:-1])
        inner = samples.v[step + finite[step + 1]]
        left, right = x[step], x[step + 1]
        resolution = np.maximum(np.spacing(np.maximum(-left, right)), 1e-30)
        relevant = inner < samples.v[finite].min() + IRRELEVANT
        wide = np.flatnonzero(relevant & (right - left > resolution))[:64]
        if not wide.size:
            return
        samples.add((left[wide, None] + (right - left)[wide, None] * _SECTIONS).ravel())


def judged_ends(samples: Samples, scale: float) -> tuple[tuple[End, End], Array, Array, Array]:
    """The two ends, the samples between them, and the edges of any gaps in the support."""
    x, v = samples.x, samples.v
    finite = np.isfinite(v)
    first, last, gaps = 0, x.size - 1, []
    if not finite.all():
        first, last = np.flatnonzero(finite)[[0, -1]]
        floor = v[finite].min()
        steps = np.flatnonzero(finite[first:last] != finite[first + 1 : last + 1]) + first
        for before, after in zip(steps[::2], steps[1::2] + 1, strict=True):
            isolated = x[after] - x[before] < stub_width(x[after], scale)
            if not isolated:
                for inner, outer in ((before, before + 1), (after, after - 1)):
                    _judge_boundary(samples, inner, outer, scale, floor)
                finite[before:after] = True
            gaps += [x[before + 1], x[after - 1]]
    low, high = _end(samples, first, -1, scale), _end(samples, last, 1, scale)
    keep = finite & (x >= low.at) & (x <= high.at)
    return (low, high), x[keep], np.where(np.isfinite(v), v, math.inf)[keep], np.array(gaps)


def _end(samples: Samples, last: int, outward: int, scale: float) -> End:
    x, v = samples.x, samples.v
    bound = samples.high if outward > 0 else samples.low
    if 0 <= last + outward < x.size:
        floor = v[np.isfinite(v)].min()
        end = _judge_boundary(samples, last, last + outward, scale, floor)
        if end.kind == "open" and v[last] > floor + 200:
            # Just before they underflow, values are subnormal and have lost their digits.
            sound = np.flatnonzero(v < v[last] - 40)
            return End(float(x[sound[-1 if outward > 0 else 0]]), "open")
        return end
    if math.isfinite(bound):
        return _edge(bound, _edge_power(samples, bound, -outward, scale))
    inner = last - 8 * outward
    if v[last] == v[inner] > np.nanmin(v) + PLATEAU:
        raise levels_off(v[last])
    if v[last] - v[inner] <= (1 + 1e-6) * math.log(x[last] / x[inner]):
        raise not_normalisable(outward * math.inf, falling=v[last] < v[inner] - 1e-9)
    return End(float(x[last]), "open")


def _edge(at: float, power: float) -> End:
    return End(at, "singular" if power else "edge", power)


def _judge_boundary(samples: Samples, inner: int, outer: int, scale: float, floor: float) -> End:
    """What it means that the potential stops being finite between these neighbouring samples."""
    x, v = samples.x, samples.v
    height, inward = v[inner] - floor, inner - outer
    if height >= IRRELEVANT:
        return End(float(x[inner]), "open")
    # The value on the boundary itself, such as log 0, says nothing about what lies beyond.
    beyond = x[outer] - inward * stub_width(x[outer], scale)
    value = samples.potential.values(np.array([[beyond]]))[0]
    meant = samples.fault(beyond) is None and not math.isnan(value)
    power = _edge_power(samples, x[outer], inward, scale)
    if meant and value == -math.inf:
        raise not_normalisable(beyond, falling=True)
    if meant or power > 0 or not samples.low < beyond < samples.high:
        return _edge(float(x[outer]), power)
    if height > VANISHED:
        return End(float(x[inner]), "open")
    if height == 0 and not power and v[np.isfinite(v)].max() > floor + 10 * VANISHED > v[inner]:
        _reject_log_density(samples, inner)
    raise undefined_in_mass(samples.potential, beyond)


def _reject_log_density(samples: Samples, lowest: int) -> None:
    """A potential that falls from a peak until it overflows has the wrong sign."""
    finite = np.flatnonzero(np.isfinite(samples.v))
    if samples.v[lowest] < -10 * VANISHED and lowest in (finite[0], finite[-1]):
        raise not_normalisable(samples.x[lowest], falling=True)


def _edge_power(samples: Samples, edge: float, inward: int, scale: float) -> float:
    """The a for which the density is like distance^a at this edge; 0 where it is regular."""
    distance = stub_width(edge, scale) * np.array([1.0, 8.0, 64.0])
    values = samples.potential.values((edge + inward * distance)[:, None])
    near, far = (float(a - b) / math.log(8) for a, b in pairwise(values))
    if not (1e-7 < abs(near) < math.inf and 0.7 * abs(far) < abs(near) < 1.3 * abs(far)):
        return 0.0
    if near < -1 + 1e-4:
        raise not_normalisable(edge, falling=False)
    return near
