"""The stationary law of a chain: in closed form if it is linear and Gaussian, else on the line."""

import math

import numpy as np
from scipy.linalg import solve_discrete_lyapunov

from ..errors import DefinitionError, Inconclusive
from ..functions.base import Function
from ..measures.blend import Normalised, Tabulated
from ..measures.bulk import line_of
from ..measures.derived import RoundedGaussian
from ..measures.functionals import ROUNDING
from ..measures.measure import Measure
from ..quadrature.table import Table
from .composed import ComposedKernel
from .forms import gaussian_form, linear_form
from .kernel import Kernel
from .metropolis import MetropolisKernel
from .step import StepKernel
from .window import Window, stages_of

MAX_NODES, CHEAP_NODES = 3000, 500
MAX_INVERTED_NODES = 800
"""For sampler code, whose density takes a Newton iteration for each pair of nodes."""
NEEDED_DEPTH, WANTED_DEPTH = 45.0, 250.0
"""How far below its peak the density must be at the window's ends, and should be if it is cheap."""
PANEL_WIDTH = 5.0
"""In standard deviations of one step."""
REFINEMENTS, MAX_REFINED_PANELS = 5, 64
ESCAPED = 1e100


def stationary_law(kernel: Kernel) -> Measure:
    if linear := linear_form(kernel):
        matrix, offset, cov = linear
        radius = np.abs(np.linalg.eigvals(matrix)).max()
        if radius >= 1 - 1e-14:
            raise _none(
                f"its mean is linear with spectral radius {radius:.6g}, which is not below 1"
            )
        mean = np.linalg.solve(np.eye(kernel.dim) - matrix, offset)
        rounding = 4 * ROUNDING * kernel.dim / (1 - radius)
        return RoundedGaussian(mean, solve_discrete_lyapunov(matrix, cov), rounding)
    if isinstance(kernel, ComposedKernel) and kernel.gibbs_law is not None:
        return kernel.gibbs_law
    if isinstance(kernel, MetropolisKernel) and kernel.acceptance is None:
        return kernel.target
    return Stationary(kernel)


def _none(cause: str) -> DefinitionError:
    return DefinitionError(
        f"the chain has no stationary law: {cause}. Use a smaller step or a potential with a "
        "Lipschitz gradient, or ask for the law after a number of steps with kernel.iterate"
    )


class Stationary(Normalised):
    def __init__(self, kernel: Kernel) -> None:
        if kernel.dim > 1:
            raise Inconclusive(
                "the stationary law is computed in one dimension, and above that only for a "
                f"linear Gaussian kernel; this kernel has {kernel.dim} dimensions"
            )
        self.kernel = kernel
        super().__init__(Tabulated(self._tabulate, kernel.support), support=kernel.support)

    def _tabulate(self) -> tuple[Table, tuple[float, float]]:
        with np.errstate(all="ignore"):
            _reject_escape(self.kernel)
            window = _grown(self.kernel)
            _reject_other_wells(self.kernel, window)
            for _ in range(REFINEMENTS):
                table = window.corrected()
                edges = window.finer_edges(table)
                if not window.edges.size < edges.size < MAX_REFINED_PANELS:
                    break
                window = Window(self.kernel, edges)
            else:
                table = window.corrected()
            return window.trusted(table), window.near

    def __repr__(self) -> str:
        return f"{self.kernel!r}.stationary()"


def _reject_escape(kernel: Kernel) -> None:
    """With noise of a fixed size, a mean that runs away from far points takes the chain along."""
    gaussian = gaussian_form(kernel)
    if gaussian is None or isinstance(gaussian.cov, Function):
        return
    starts = np.outer([-1.0, 1.0], 10.0 ** np.arange(9)).reshape(-1, 1)
    y = np.where(np.isfinite(gaussian.mean.values(starts)), starts, 0.0)
    for _ in range(40):
        moved = gaussian.mean.values(y)
        y = np.where(
            np.abs(y) > ESCAPED, y, np.where(np.isfinite(moved), moved, 2 * ESCAPED * (y != 0))
        )
    escaping = starts[np.abs(y) > 1e6 * np.maximum(np.abs(starts), 1e8)]
    if escaping.size:
        start = escaping[np.abs(escaping).argmin()]
        raise _none(f"from y = {start:g} its mean runs off to infinity")


def _step(kernel: Kernel, y: float) -> tuple[float, float]:
    """About where a step from y lands, and the smallest scale of its stages."""
    scales = []
    for stage in stages_of(kernel):
        law = stage.at(y)
        y, scale = law.near or (line_of(law).centre, line_of(law).scale)
        scales.append(scale)
    return y, min(scales)


def _resting_point(kernel: Kernel) -> tuple[float, float]:
    """A point that a step hardly moves, and the scale of a step from it."""
    low, high = kernel.support[0]
    y = _step(kernel, float(np.clip(0.0, *np.clip(kernel.y_range[0], low + 1e-3, high - 1e-3))))[0]
    for _ in range(30):
        moved, scale = _step(kernel, y)
        if abs(moved - y) < 0.1 * scale:
            break
        # Aitken's extrapolation, where the steps shrink.
        ratio = (_step(kernel, moved)[0] - moved) / (moved - y)
        y = (
            float(np.clip(y + (moved - y) / (1 - ratio), low, high))
            if -1 < ratio < 0.999
            else moved
        )
    return y, scale


def _reject_other_wells(kernel: Kernel, window: Window) -> None:
    """Everywhere outside the window, a step must lead back towards it."""
    gaussian, centre = gaussian_form(kernel), window.near[0]
    stretch = np.geomspace(1, 100, 400 if gaussian and gaussian.mean.batched else 6)
    y = centre + np.outer(window.ends - centre, stretch).ravel()
    y = y[(y > kernel.support[0, 0]) & (y < kernel.support[0, 1])]
    moved = gaussian.mean.values(y[:, None])[:, 0] if gaussian else [_step(kernel, t)[0] for t in y]
    if (staying := y[(moved - y) * (y - centre) >= 0]).size:
        raise Inconclusive(
            f"the chain settles near {centre:.4g}, but does not return there from y = "
            f"{staying[0]:.4g}; its wells are too far apart for the stationary law to be computed"
        )


def _grown(kernel: Kernel) -> Window:
    """A window that is widened until the stationary density is negligible at both ends."""
    centre, scale = _resting_point(kernel)
    ends, support = centre + 5 * PANEL_WIDTH * scale * np.array([-1.0, 1.0]), kernel.support[0]
    if len(stages_of(kernel)) > 1:
        support = np.array([-math.inf, math.inf])
    is_costly = isinstance(kernel, StepKernel) and not gaussian_form(kernel)
    ends = ends.clip(*support)
    while True:
        panels = math.ceil(np.ptp(ends) / (PANEL_WIDTH * scale))
        window = Window(kernel, np.linspace(ends[0], ends[1], panels + 1))
        depth = np.where(window.ends == support, math.inf, window.end_depths)
        short = depth < (WANTED_DEPTH if window.x.size < CHEAP_NODES / 1.5 else NEEDED_DEPTH)
        if not short.any():
            return window
        growth = np.ptp(window.ends) * np.array([-1.0, 1.0]) * np.where(depth < 20, 0.5, 0.25)
        ends = (window.ends + growth * short).clip(*support)
        if np.ptp(ends) / np.ptp(window.ends) * window.x.size > (
            MAX_INVERTED_NODES if is_costly else MAX_NODES
        ):
            raise Inconclusive(
                f"no stationary law was found: the chain's mass still reaches the ends of "
                f"[{window.ends[0]:.4g}, {window.ends[1]:.4g}]. Either there is no stationary "
                "law, as for a random walk, or it is too wide for steps of this size"
            )
