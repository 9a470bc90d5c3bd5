"""A user's kernel as the statements need it: with constants, and a region in which they hold."""

import copy
import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from hypothesis import strategies as st

import twoscale_strategies as tst

from ..arguments import Array
from ..constants import criteria, inequalities
from ..constants.response.choice import study_of
from ..errors import DefinitionError, Inconclusive
from ..kernels.kernel import Kernel
from ..settings import current_settings, using

Strategies = Mapping[str, st.SearchStrategy[Any]]

SOLVERS = {
    "exc": criteria.exc_constant,
    "exc_l1": criteria.exc_l1_constant,
    "var": criteria.var_constant,
    "mgf": criteria.mgf_constant,
    "poincare": inequalities.poincare_constant,
    "log_sobolev": inequalities.log_sobolev_constant,
}
RADIUS = 4.0
"""In the kernel's own unit of length, about where it is at rest: every search for y covers that."""
CLEARANCE = 0.01
"""The share of the region that is left out at each end, since y_range may end at a singularity."""
SHARE = 1 / 6
"""The standard deviation of the simplest mixing measure, as a share of the region's radius."""
OFF_CENTRE = 0.01 * math.sqrt(2)
"""Formulas have their kinks at round numbers, so the simplest point avoids the centre."""


class Measured:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self._found: dict[str, float | Inconclusive | DefinitionError] = {}

    def constant(self, kind: str) -> float:
        """The cautious end of the measured value. A failure to measure it is remembered too."""
        if kind not in self._found:
            try:
                self._found[kind] = _measure(self.kernel, kind)
            except (Inconclusive, DefinitionError) as failure:
                self._found[kind] = failure
        found = self._found[kind]
        if isinstance(found, Exception):
            raise found
        return found

    def again(self, kinds: Iterable[str]) -> None:
        """Search only the region, and harder. A constant can only grow."""
        narrowed = copy.copy(self.kernel)
        narrowed.y_range = self.box
        vars(narrowed).pop("_studies", None)
        with using(replace(current_settings(), effort="thorough")):
            for kind in kinds:
                self._found[kind] = max(self.constant(kind), _measure(narrowed, kind))

    @cached_property
    def box(self) -> Array:
        terrain = study_of(self.kernel).terrain
        home = terrain.home.clip(*terrain.box.T)[:, None]
        ends = (home + RADIUS * terrain.unit * np.array([-1, 1])).clip(*terrain.box.T[..., None])
        return np.asarray(ends + CLEARANCE * np.diff(ends) * [1, -1])

    @property
    def region(self) -> str:
        return "within " + " × ".join(f"({low:.4g}, {high:.4g})" for low, high in self.box)

    def confined(self, strategies: Strategies) -> Strategies:
        """A statement's strategies without the kernel, and with y kept inside the region."""
        inside, drawn = {"y": self._points, "rho": self._measures}, dict(strategies)
        del drawn["kernel"]
        for name in drawn:
            if family := inside.get(name.rstrip("12")):
                drawn[name] = family(name.endswith("2"))
        return drawn

    def _placed(self, position: Array) -> Array:
        """From the cube (-1, 1)ᵈ into the region."""
        return np.asarray(self.box.mean(axis=1) + position * np.diff(self.box)[:, 0] / 2)

    def _points(self, second: bool) -> st.SearchStrategy[Array]:
        """The second of a pair starts elsewhere, so that even the simplest example has a gap."""
        start = OFF_CENTRE + second * SHARE
        return tst.vectors(len(self.box), -0.8, 0.8).map(lambda step: self._placed(start + step))

    def _measures(self, second: bool) -> st.SearchStrategy[tst.Gibbs]:
        """Gaussians cut off at the region's edge, with a ripple in the potential."""
        radii = np.diff(self.box)[:, 0] / 2

        def build(centre: Array, width: float, ripple: float) -> tst.Gibbs:
            widths = SHARE * width * radii
            wave = tst.Ridge("sin", width=widths[0], direction=np.eye(1, len(radii))[0])
            return tst.Gibbs(tst.Quadratic(np.diag(widths**-2), centre) + ripple * wave, self.box)

        return st.builds(build, self._points(second), tst.scales(0.2, 5), tst.reals(-1, 1))


def _measure(kernel: Kernel, kind: str) -> float:
    constant = SOLVERS[kind](kernel)
    if constant.doubt or math.isnan(constant.value):
        raise Inconclusive(f"its {kind} constant could not be measured: {constant.doubt or 'NaN'}")
    return constant.likely[1]
