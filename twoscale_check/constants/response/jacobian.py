"""The y at which a mean's Jacobian stretches most, from its products with vectors alone."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from ...arguments import Array
from ...evaluation import check_time
from ...functions.base import Function
from ..scan.terrain import REACH, Terrain
from .base import top_singular, unit_vectors

LANCZOS_STEPS = 20
SETTLING_STEPS = 200
ASCENT = {"maxfun": 150, "ftol": 1e-13, "gtol": 1e-9}
FAILED = 1e3
"""Deeper than the logarithm of any float, so that an ascent backs away."""


@dataclass(frozen=True, eq=False)
class Jacobian:
    """root (J(y) - shift I) basis, where J is the Jacobian of `mean`."""

    mean: Function
    root: Array
    basis: Array
    terrain: Terrain
    shift: float = 0.0
    hints: dict[bytes, Array] = field(default_factory=dict)
    """The best directions that ascents found, which a short Lanczos run would miss."""

    def _push(self, y: Array, u: Array) -> Array:
        move = u @ self.basis.T
        image = self.mean.along((y,), move).value
        return np.asarray((image - self.shift * move if self.shift else image) @ self.root.T)

    def _pull(self, y: Array, v: Array) -> Array:
        """The transposed product, short of the last factor `basis`."""
        covector = v @ self.root
        pulled = self.mean.pullback((y,), covector).value
        return pulled - self.shift * covector if self.shift else pulled

    def lanczos(self, y: Array) -> Array:
        """For each y, the most stretched direction within a Krylov space."""
        start = np.random.default_rng(0).standard_normal(y.shape[1:])
        # Where automatic derivatives overflow, pullbacks take dim differences each. Skip those y.
        probed = np.vstack([self.terrain.centres[:1], y])
        value, error = self.mean.along((probed,), start[None])
        differenced = np.asarray((~np.isfinite(value) | (error != 0)).any(axis=1))
        skipped = differenced[1:] & ~differenced[0]
        y = np.where(skipped[:, None], math.nan, y)
        starts = np.array([self.hints.get(point.tobytes(), start) for point in y])
        krylov, images = unit_vectors(starts)[:, None], []
        for _ in range(min(LANCZOS_STEPS, y.shape[1] - 1)):
            images.append(self._push(y, krylov[:, -1]))
            new = self._pull(y, unit_vectors(images[-1])) @ self.basis
            for _ in range(3):  # Once the space is invariant, rounding supplies the new direction.
                new = unit_vectors(new)
                new -= ((new[:, None] @ krylov.mT) @ krylov)[:, 0]
            krylov = np.concatenate([krylov, unit_vectors(new)[:, None]], axis=1)
        images.append(self._push(y, krylov[:, -1]))
        weights = top_singular(np.stack(images, axis=-1))[1]
        return np.where(skipped[:, None], math.nan, unit_vectors((weights[:, None] @ krylov)[:, 0]))

    def climb(self, start: Array, turning: bool = True) -> Array:
        """Maximise log |J(y) u| over y and, if `turning`, the unit vector u."""
        from scipy.optimize import minimize

        terrain, size = self.terrain, len(start)
        scale = terrain.scales[0] + np.linalg.norm(start - terrain.home) / (10 * math.sqrt(size))
        step = 1e-4 * terrain.scales[0] + 1e-9 * np.abs(start).max()

        def descent(state: Array) -> tuple[float, Array]:
            check_time()
            y, u = start + scale * state[None, :size], unit_vectors(state[None, size:])
            image = self._push(y, u)
            square, move = float((image**2).sum()), u @ self.basis.T
            # Second derivatives commute, so the gradient in y is a difference of pullbacks along u.
            gap = step / np.linalg.norm(move)
            behind, here, ahead = self._pull(y + np.outer([-gap, 0, gap], move), image.repeat(3, 0))
            in_u = (here @ self.basis - square * u[0]) / np.linalg.norm(state[size:])
            slope = np.concatenate([scale * (ahead - behind) / (2 * gap), in_u * turning]) / square
            if not np.isfinite(slope).all():
                return FAILED, np.zeros_like(state)
            return -math.log(square) / 2, -slope

        free = np.full((size, 2), [-math.inf, math.inf])
        limits = np.where(np.isfinite(terrain.box), (self._inside - start[:, None]) / scale, free)
        y, state, bounds = start, np.zeros(2 * size), np.vstack([limits, free])
        with np.errstate(all="ignore"):
            for _ in range(1 + turning):
                state[size:] = self.lanczos(y[None])[0] if turning else np.resize([1, 1, -1], size)
                state = minimize(descent, state, jac=True, bounds=bounds, options=ASCENT).x
                y = np.clip(start + scale * state[:size], *self._inside.T)
                self.hints[y.tobytes()] = state[size:].copy()
        return y

    @property
    def _inside(self) -> Array:
        box = self.terrain.box
        return np.asarray(np.nextafter(box, box[:, ::-1]).clip(-REACH, REACH))

    def seeds(self) -> tuple[Array, ...]:
        """Starts that lead to peaks which the top singular value hides from afar."""
        centre = self.terrain.centres[0]
        # Raising the stretch of one generic direction lifts every singular value at once.
        found = [self.climb(centre, turning=False), self._oddest()]
        if self.mean.shape == self.mean.dims:
            # A long step overshoots only near where the drift is stiffest, as at a sharp mode.
            found.append(replace(self, shift=1.0).climb(self._settled(centre)))
        return tuple(found)

    def _oddest(self) -> Array:
        """Where on a slanted line the mean's slope is furthest from its usual one."""
        (path,) = self.terrain.paths
        t = path.grids[1]
        slopes = np.diff(self.mean.values(path.at(t)), axis=0) / np.diff(t)[:, None]
        usual = np.median(np.nan_to_num(slopes), axis=0)
        oddness = np.nan_to_num(np.abs(slopes - usual).sum(axis=1), posinf=0.0)
        return path.at(((t[1:] + t[:-1]) / 2)[oddness.argmax()])

    def _settled(self, start: Array) -> Array:
        """Where the drift leads, in strides that grow until it turns back."""
        y, gain, last = start, 0.3, np.zeros_like(start)
        for _ in range(SETTLING_STEPS):
            check_time()
            drift = self.mean.values(y[None])[0] - y
            gain *= 1.3 if drift @ last >= 0 else 0.4
            if not np.abs(y + gain * drift).max() < REACH:
                return start
            y, last = np.clip(y + gain * drift, *self._inside.T), drift
        return y
