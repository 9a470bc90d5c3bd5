"""The density of a step that maps its noise one to one, by the change of variables."""

import math
from collections.abc import Callable

import numpy as np

from ..arguments import EPSILON, MAX_DENSITY_DIM, Array
from ..errors import DefinitionError, Inconclusive
from ..evaluation import check_time
from ..functions.base import Derivative, Function
from ..functions.differences import aligned, difference_gradient
from ..measures.derived import Computed
from .kernel import per_point

NEWTON_STEPS = 60
FOLD_RADIUS = 7.0
"""A fold further out than this many standard deviations of the noise is ignored."""
FOLD_PROBES = 64
SATURATED = np.array([-40.0, -20.0, 20.0, 40.0])


class StepPotential(Computed):
    """-log p_y(x) = |z|²/2 + log |det ∂step/∂z| + constant, at the z with step(y, z) = x."""

    def __init__(self, step: Callable[[], Function], dim: int) -> None:
        self._get_step, self.dims = step, (dim, dim)
        self._check_folds = per_point(self._reject_fold, 1024)

    @property
    def batched(self) -> bool:
        return self._get_step().batched

    @property
    def _step(self) -> Function:
        step = self._get_step()
        dim, noise_dim = step.dims
        if noise_dim < dim:
            raise _no_density(f"its noise has {noise_dim} dimension(s) and its points have {dim}")
        if noise_dim > dim or dim > MAX_DENSITY_DIM:
            raise Inconclusive(
                "the density of a step is computed if it is affine in z, or else if noise_dim "
                f"equals dim and is at most {MAX_DENSITY_DIM}; write the density with ts.Kernel"
            )
        return step

    def values(self, *points: Array) -> Array:
        x, y = aligned(points)
        with np.errstate(all="ignore"):
            z = self._noise(x, y)
            values, lost = np.full(len(x), np.nan), np.isnan(z[:, 0])
            if not lost.all():
                values[~lost] = self.at_noise(y[~lost], z[~lost])
            if lost.any() and self.dims[0] == 1:
                values[lost] = np.where(self._is_past_edge(x[lost], y[lost]), np.inf, np.nan)
        return values

    def at_noise(self, y: Array, z: Array) -> Array:
        """The potential at the point step(y, z)."""
        volume = np.linalg.slogdet(np.nan_to_num(self._jacobian(y, z)))[1]
        return np.asarray((z**2).sum(axis=1) / 2 + volume + z.shape[1] * math.log(2 * math.pi) / 2)

    def error(self, *points: Array) -> float:
        return 1e-12 if self.batched else 1e-9

    def gradient(self, *points: Array, argnum: int = 0) -> Derivative:
        x, y = aligned(points)
        with np.errstate(all="ignore"):
            z = self._noise(x, y)
            lost, z = np.isnan(z[:, :1]), np.nan_to_num(z)
            inverse = inverted(self._jacobian(y, z))
            value, error = _pulled(inverse, difference_gradient(self.at_noise, (y, z), 1))
            if argnum:
                direct = difference_gradient(self.at_noise, (y, z), 0)
                value, error = _pulled(self._step.gradient(y, z).value, Derivative(value, error))
                value, error = direct.value - value, direct.error + error
        return Derivative(np.where(lost, np.nan, value), error)

    def fault(self, *point: Array) -> str | None:
        if np.isnan(self.values(*(part[None] for part in point))[0]):
            return "no noise was found that takes the step there"
        return None

    def _jacobian(self, y: Array, z: Array) -> Array:
        return self._step.gradient(y, z, argnum=1).value

    def _noise(self, x: Array, y: Array) -> Array:
        """Damped Newton steps from z = 0; NaN where they do not converge."""
        step = self._step
        if (y == y[0]).all():
            self._check_folds(y[0])
        z, rows = np.zeros(x.shape), np.arange(len(x))
        residual, trust = x - step.values(y, z), np.full(len(x), 8.0)
        found = np.full(x.shape, np.nan)
        for _ in range(NEWTON_STEPS):
            check_time()
            inverse = inverted(self._jacobian(y[rows], z[rows]))
            move = (inverse @ residual[rows, :, None])[..., 0]
            length = np.abs(move).max(axis=1)
            floor = EPSILON * (np.abs(inverse) @ np.abs(x[rows, :, None])).max(axis=(1, 2))
            done = length < 1e-9 + np.minimum(16 * floor, 1e-3)
            found[rows[done]] = z[rows[done]] + move[done]
            going = (
                ~done
                & np.isfinite(length)
                & (trust[rows] > 1e-9)
                & (np.abs(z[rows]).max(axis=1) < 1e3)
            )
            if not going.any():
                break
            rows, move, inverse, length = rows[going], move[going], inverse[going], length[going]
            taken = np.minimum(trust[rows], length)
            trial = z[rows] + move * (taken / length)[:, None]
            left = x[rows] - step.values(y[rows], trial)
            better = np.abs(inverse @ left[..., None]).max(axis=(1, 2)) <= length
            z[rows[better]], residual[rows[better]] = trial[better], left[better]
            trust[rows] = np.where(better, 3 * taken, taken / 4)
        return found

    def _reject_fold(self, point: Array) -> None:
        y, dim = point[None], self.dims[0]
        z = np.random.default_rng(0).standard_normal((FOLD_PROBES, dim))
        z *= (np.linspace(0, FOLD_RADIUS, FOLD_PROBES) / np.linalg.norm(z, axis=1))[:, None]
        jacobians = self._jacobian(y, z)
        signs = np.linalg.slogdet(jacobians[np.isfinite(jacobians).all(axis=(1, 2))])[0]
        if signs.size and not ((signs > 0).all() or (signs < 0).all()):
            raise _no_density(f"at y = {y[0]} it is not one to one in its noise")

    def _is_past_edge(self, x: Array, y: Array) -> Array:
        """On the line: whether x is beyond a limit that the step nears as the noise grows."""
        z = np.tile(SATURATED, len(x))[:, None]
        far = np.sort(self._step.values(y.repeat(4, axis=0), z).reshape(-1, 4), axis=1)
        inner = np.minimum(np.abs(far[:, 2] - far[:, 1]), 1 + np.abs(far[:, 1:3]).min(axis=1))
        flat = np.diff(far, axis=1)[:, ::2] < 1e-6 * inner[:, None]
        return np.asarray(
            (flat[:, 0] & (x[:, 0] <= far[:, 0])) | (flat[:, 1] & (x[:, 0] >= far[:, 3]))
        )


def inverted(matrices: Array) -> Array:
    """The inverse of each matrix, and NaN for one that has none."""
    if matrices.shape[-1] == 1:
        return 1 / matrices
    usable = np.isfinite(np.linalg.slogdet(np.nan_to_num(matrices, posinf=0, neginf=0))[1])
    usable &= np.isfinite(matrices).all(axis=(1, 2))
    inverse = np.full(matrices.shape, np.nan)
    inverse[usable] = np.linalg.inv(matrices[usable])
    return inverse


def _pulled(matrices: Array, covector: Derivative) -> Derivative:
    error = np.broadcast_to(covector.error, covector.value.shape)
    return Derivative(
        np.einsum("ni,nij->nj", covector.value, matrices),
        np.einsum("ni,nij->nj", error, np.abs(matrices)),
    )


def _no_density(cause: str) -> DefinitionError:
    return DefinitionError(
        f"this needs a smooth density, and the step has none: {cause}. Poincaré, Φ-Sobolev and Exc "
        "need no density; for the rest, use a smaller step or narrow y_range"
    )
