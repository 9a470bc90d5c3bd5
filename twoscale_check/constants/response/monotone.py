"""Sampler code on the line that is monotone in one noise, and so has a density.

The density needs the code inverted, which is slow. So the search over y works with the noise z.
"""

from functools import partial

import numpy as np

from ...arguments import Array
from ...errors import Inconclusive
from ...kernels.step import StepKernel
from ...quadrature.estimate import Estimate
from ...quadrature.frame import Rule
from ..scan.search import guided, sweep
from ..scan.table import SCANT, SPARSE, Sweep, pointwise
from ..scan.terrain import Terrain
from .line import LineResponse
from .shapes import refuse_blurred
from .step import noise_slope, require_true_velocity
from .tilts import best_tilt

_NODES = np.linspace(-8, 8, 401)
_NOISE = Rule.from_logs(_NODES[:, None], -(_NODES**2) / 2)


class MonotoneStep(LineResponse):
    kernel: StepKernel

    def search(self, kind: str) -> Sweep:
        guide = sweep(pointwise(partial(self._in_noise, kind), SPARSE, 1e-9), self.terrain)
        objective = pointwise(lambda y: self.read(kind, y).size, SCANT, self.tolerance)
        return guided([guide], objective, self.terrain, climb=False)

    def _in_noise(self, kind: str, y: Array) -> Estimate:
        step, (z, weights) = self.kernel.step, _NOISE
        require_true_velocity(step, y)
        velocity, stretch = (step.gradient(y[None], z, argnum=i).value.ravel() for i in range(2))
        if not np.isfinite(velocity + stretch).all():
            raise Inconclusive("the step's derivatives are not finite for some noise")
        error = 1e-9 + refuse_blurred(y[0], abs(np.median(stretch)), 0.0)
        if kind in ("var", "mgf"):
            score = -noise_slope(step, y, z).value[:, 0] * self.norms.y_basis[0, 0]
        if kind == "mgf":
            size = best_tilt((score - weights @ score)[:, None], weights, strongest=4.0).ratio
        elif kind == "exc_l1":
            size = float(np.abs(velocity).max())
        elif kind == "speed":
            size = float(weights @ np.abs(velocity))
        else:
            size = np.sqrt(weights @ (score if kind == "var" else velocity) ** 2)
        return Estimate(size, error * size)


def is_monotone(kernel: StepKernel, terrain: Terrain) -> bool:
    """Is it a monotone map of one noise onto the whole line, so that the exact method applies?"""
    if kernel.dim > 1 or kernel.noise_dim > 1:
        return False
    (path,) = terrain.paths
    y = path.at(
        np.concatenate([path.centres, *path.rays(2), *(site.points for site in path.features)])
    )
    z = np.linspace(-14, 14, 57)[:, None]
    with np.errstate(all="ignore"):
        pairs = y.repeat(len(z), axis=0), np.tile(z, (len(y), 1))
        slopes = kernel.step.gradient(*pairs, argnum=1).value.reshape(len(y), len(z))
        shares = slopes / slopes[:, [len(z) // 2]]
    usable = np.isfinite(slopes.sum(axis=1))
    return bool(usable.any() and (shares[usable] > 1e-3).all())
