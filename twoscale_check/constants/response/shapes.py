"""Sparing work on laws that floats cannot resolve, and on those whose shape was seen before."""

import math
from collections.abc import Callable

import numpy as np

from ...arguments import EPSILON, Array
from ...errors import Inconclusive
from ...kernels.kernel import Kernel
from ...measures.measure import Measure
from ...quadrature.chart import Chart
from ...quadrature.estimate import Estimate
from ...quadrature.frame import Rule
from ...quadrature.line import Line
from ...quadrature.peaks import find_peaks
from ..evidence import line_of
from ..ritz import fixed_rule

SAME = 1e-9
"""Log densities that agree this well, far tails included, have the same shape."""
BLURRED = 1e-4
_LEVELS = np.array([0.2, 0.5, 0.8])
_PROBES = np.sinh(np.linspace(-9, 9, 120))


def refuse_blurred(centre: float, scale: float, level: float) -> float:
    """The relative error that floats leave in a law that is far out, or has a large potential."""
    rounding = 16 * EPSILON * (abs(centre) + scale * (abs(level) + 10))
    if not rounding < BLURRED * scale:
        raise Inconclusive("floats cannot resolve the law")
    return rounding / scale


def resolved_rule(law: Measure) -> tuple[Rule, float]:
    """In several dimensions: a rule for the law, and the relative error that floats leave in it."""
    if type(law) is Measure and law.potential.batched:
        # The modes come cheaply, while a mesh would spend its whole budget on rounding noise.
        with np.errstate(all="ignore"):
            heights = find_peaks(law.potential, Chart(law.support)).heights
        refuse_blurred(0.0, 1.0, heights[0])
    rule = fixed_rule(law)
    mean, cov = rule.moments()
    narrowest = math.sqrt(abs(np.linalg.eigvalsh(cov)[0]))
    return rule, refuse_blurred(np.abs(mean).max(), narrowest, law.log_normaliser.value)


def rounding_of(line: Line) -> float:
    return refuse_blurred(line.centre, line.scale, line.floor)


def once_per_shape(
    kernel: Kernel, solve: Callable[[Array], Estimate]
) -> Callable[[Array], Estimate]:
    """`solve(y)`, for a constant that scales like a variance, reusing earlier results."""
    solved: list[tuple[Array, float, Estimate]] = []

    def estimate(y: Array) -> Estimate:
        line = line_of(kernel.at(y))
        rounding = 8 * rounding_of(line)
        low, middle, high = line.grid().quantile(_LEVELS)
        width = high - low
        with np.errstate(all="ignore"):
            levels = line.potential_at(np.append(middle + width * _PROBES, middle))
            shape = levels[:-1] - levels[-1]
        for other, other_width, known in solved:
            if np.allclose(shape, other, SAME + rounding, SAME + rounding, equal_nan=True):
                return known * Estimate(
                    (width / other_width) ** 2, rounding * (width / other_width) ** 2
                )
        result = solve(y)
        if rounding < SAME:
            solved.append((shape, width, result))
        return result

    return estimate
