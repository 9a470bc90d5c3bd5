"""A costly, smooth log density in the plane, as a spline with its error."""

import numpy as np
from scipy.interpolate import RectBivariateSpline
from scipy.ndimage import maximum_filter

from ..arguments import Array
from ..evaluation import is_independent
from .frame import Frame
from .table import Noisy

HALF_WIDTH = 60.0
"""In standard deviations."""
DEGREE = 5
USABLE = 1e-5
"""The mean error of a sheet that may stand in for the function."""


class Sheet:
    """Nodes crowd towards the centre. The error is the misfit of a spline on every other node."""

    def __init__(self, function: Noisy, centre: Array, cov: Array) -> None:
        self._frame = Frame(
            centre, np.linalg.cholesky(cov), np.full((2, 2), [-HALF_WIDTH, HALF_WIDTH])
        )
        count = 113 if is_independent() else 105
        self._axis = axis = 2 * np.sinh(np.linspace(-1, 1, count) * np.arcsinh(HALF_WIDTH / 2))
        z = np.stack(np.meshgrid(axis, axis, indexing="ij"), axis=-1).reshape(-1, 2)
        values, errors = (part.reshape(count, count) for part in function(self._frame.points(z)))
        self.is_usable = bool(np.isfinite(values).all())
        if self.is_usable:
            self._spline = RectBivariateSpline(axis, axis, values, kx=DEGREE, ky=DEGREE)
            coarse = RectBivariateSpline(
                axis[::2], axis[::2], values[::2, ::2], kx=DEGREE, ky=DEGREE
            )
            misfit = maximum_filter(np.abs(coarse(axis, axis) - values), 3)
            self._errors = misfit + maximum_filter(errors, 3)
            mass = np.exp(values - values.max()) * np.outer(np.gradient(axis), np.gradient(axis))
            self.is_usable = bool(np.average(misfit, weights=mass) < USABLE)

    def covers(self, points: Array) -> Array:
        return np.asarray((np.abs(self._frame.coordinates(points)) < HALF_WIDTH).all(axis=1))

    def values(self, points: Array) -> Array:
        return np.asarray(self._spline.ev(*self._frame.coordinates(points).T))

    def errors(self, points: Array) -> Array:
        return np.asarray(
            self._errors[tuple(np.searchsorted(self._axis, self._frame.coordinates(points).T))]
        )
