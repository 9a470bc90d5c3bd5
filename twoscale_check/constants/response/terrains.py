"""The terrain on which y is searched, for each way of defining a kernel."""

import math
from dataclasses import replace

import numpy as np

from ...arguments import Array
from ...functions.base import Derivative, Function
from ...functions.compose import Vectorised
from ...functions.user import as_function
from ...kernels.composed import ComposedKernel
from ...kernels.gaussian import GaussianKernel
from ...kernels.kernel import Kernel
from ...kernels.metropolis import MetropolisKernel
from ...kernels.screening import if_computable
from ...kernels.step import StepKernel
from ...quadrature.line import Line
from ...quadrature.space import Space
from ..scan.home import home_of
from ..scan.scout import Signature
from ..scan.terrain import Terrain, origin_of
from .averaged import AveragedStep, few_draws
from .recognise import in_y

MOST_COLUMNS = 6


def terrain_of(kernel: Kernel, home: Array) -> Terrain:
    if isinstance(kernel, GaussianKernel):
        return _gaussian_terrain(kernel, home)
    if isinstance(kernel, StepKernel):
        return _step_terrain(kernel, home)
    if isinstance(kernel, MetropolisKernel):
        proposal, target = terrain_of(kernel.proposal, home), kernel.target.potential
        inner = proposal.signature or (lambda y: y)
        return _terrain(
            kernel,
            home,
            proposal.unit,
            lambda y: np.column_stack([inner(y), target.values(y)]),
            [target],
        )
    if isinstance(kernel, ComposedKernel):
        # Whatever is abrupt in the second kernel, the first one's noise smooths out.
        return replace(terrain_of(kernel.first, home), box=kernel.y_range)
    return _density_terrain(kernel, home)


def find_home(kernel: Kernel) -> Array:
    if kernel.y_dim != kernel.dim:
        return origin_of(kernel.y_range)
    if isinstance(kernel, MetropolisKernel):
        target = kernel.target.potential
        return home_of(target, kernel.y_range, target.batched)
    if isinstance(kernel, ComposedKernel):
        home, (low, high) = find_home(kernel.second), kernel.y_range.T
        inside = home.shape == low.shape and ((low < home) & (home < high)).all()
        return home if inside else origin_of(kernel.y_range)
    if isinstance(kernel, StepKernel):
        spread = _noise_spread(kernel, origin_of(kernel.y_range))
        drift = AveragedStep(kernel.step, np.zeros((1, kernel.noise_dim)))
        kernel = GaussianKernel(drift, spread**2, kernel.dim, y_range=kernel.y_range)
    potential = kernel.potential

    def slope(y: Array) -> Derivative:
        in_x, in_y = (potential.gradient(y, y, argnum=i).value for i in range(2))
        return Derivative(in_x + in_y)

    staying = Vectorised(lambda y: potential.values(y, y), (kernel.dim,), slope)
    return home_of(staying, kernel.y_range, potential.batched)


def _noise_spread(kernel: StepKernel, y: Array) -> float:
    with np.errstate(all="ignore"):
        spread = float(kernel.step.values(y[None], few_draws(kernel.noise_dim)).std(axis=0).max())
    return spread if 1e-100 < spread < 1e100 else 1.0


def _step_terrain(kernel: StepKernel, home: Array) -> Terrain:
    step, draws = kernel.step, few_draws(kernel.noise_dim)[:2, None]

    def signature(y: Array) -> Array:
        return np.hstack([condensed(step.values(y, z)) for z in draws])

    source = as_function(lambda y: step(y, draws[0, 0]), kernel.dim, shape=step.shape)
    terrain = _terrain(kernel, home, _noise_spread(kernel, home), signature, [source])
    # A branch may be taken only where the chain lives, or only beside a wall far from there.
    (path,) = terrain.paths
    jumps = [site.cells[-1].mean() for site in path.features if len(site.cells)]
    kernel.reject_branches(np.vstack([terrain.centres, path.at(np.array(jumps))]))
    return terrain


def _terrain(
    kernel: Kernel, home: Array, spread: float, signature: Signature | None, sources: list[Function]
) -> Terrain:
    """`sources` are the functions of y that the signature is made of."""
    unit = spread if kernel.y_dim == kernel.dim and 0 < spread < math.inf else 1.0
    unit = min(float(np.clip(unit, 1e-12, 1e6)), np.ptp(kernel.y_range, axis=1).min() / 10)
    marks = tuple(mark for f in sources for mark in f.breaks) if kernel.y_dim == 1 else ()
    return Terrain(kernel.y_range, home, unit, signature, all(f.batched for f in sources), marks)


def condensed(values: Array) -> Array:
    """A few random combinations of many columns: a feature of any column shows in all of them."""
    flat = values.reshape(len(values), -1)
    if flat.shape[1] <= MOST_COLUMNS:
        return flat
    return np.asarray(flat @ np.random.default_rng(0).standard_normal((flat.shape[1], 2)))


def _gaussian_terrain(kernel: GaussianKernel, home: Array) -> Terrain:
    cov = kernel.cov
    varying = [cov] if isinstance(cov, Function) else []

    def signature(y: Array) -> Array:
        return np.hstack([condensed(part.values(y)) for part in (kernel.mean, *varying)])

    spread = 1 / np.abs(kernel.whitener(home[None] + 1e-9)).max()
    return _terrain(kernel, home, spread, signature, [kernel.mean, *varying])


def _density_terrain(kernel: Kernel, home: Array) -> Terrain:
    """The signature is G at a few typical x, held still and carried along with y."""
    region = None
    with if_computable():
        region = kernel.at(Terrain(kernel.y_range, home, 1.0).centres[0]).region
    if region is None:
        return _terrain(kernel, home, 1.0, None, [])
    if isinstance(region, Line):
        x, spread = region.grid().quantile(np.array([0.07, 0.43, 0.9]))[:, None], region.scale
    else:
        assert isinstance(region, Space)
        points, weights = region.rule
        x = points[np.random.default_rng(0).choice(len(points), 3, p=weights / weights.sum())]
        spread = math.sqrt(np.linalg.eigvalsh(region.moments[1])[0])
    carried = kernel.y_dim == kernel.dim and not np.isfinite(kernel.support).any()

    # Offsets of few digits add to y exactly. Rounding would look like a jump at each power of two.
    quantum = 2.0 ** (math.frexp(spread)[1] - 8)
    offsets = np.round((x[::2] - home) / quantum) * quantum if carried else []

    def signature(y: Array) -> Array:
        probes = [*x[:, None], *(y + offset for offset in offsets)]
        return np.stack([kernel.potential.values(probe, y) for probe in probes], axis=1)

    return _terrain(kernel, home, spread, signature, [in_y(kernel.potential, x[1])])
