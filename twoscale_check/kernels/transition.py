"""A kernel's normalised density on large batches, for integration against a mixing measure."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from ..arguments import Array
from ..errors import Inconclusive
from ..evaluation import per_evaluation
from ..functions.base import Derivative, Function
from ..measures.bulk import anchors, bulk_of, landmarks, line_of
from ..measures.measure import Measure
from ..measures.mixing import Conditional, gaussian_levels
from ..quadrature.line import Line
from ..quadrature.panels import adapt, current_rule
from ..quadrature.region import Terms
from ..quadrature.rows import integrate_rows
from ..quadrature.table import REACH, Table, tabulated
from .forms import gaussian_form
from .gaussian import GaussianKernel
from .kernel import Kernel

AGREEMENT = 1e-8
"""Normalisers found in a batch must match this closely those that a full search finds."""
SMOOTH = 1e-9
KINK_WIDTH = 1e-5
"""A panel that had to be cut to this share of the range of y is beside a kink."""
MAX_FEATURES = 40
NARROW = 0.03
"""Noise below this share of a mixture's scale lets features through that a table could miss."""
TABULATED_REACH = 1500.0
"""Normalisers are found down to this depth of ρ, since each costs an integral."""
_FAR = np.outer([-1, 1], [100.0, 1e4, 1e8, 1e12]).ravel()
"""Fixed edges, in scales, for mass that does not move with y as it did near the bulk."""


def transition(kernel: Kernel, rho: Measure) -> "Transition":
    """The kernel's density, ready for the points y that `rho` reaches."""
    gaussian = gaussian_form(kernel)
    return GaussianTransition(gaussian) if gaussian else GeneralTransition(kernel, rho)


class Transition(Conditional):
    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.dim, self.support = kernel, kernel.dim, kernel.support

    def bulk(self, y: Array) -> tuple[Array, Array]:
        return bulk_of(self.kernel.at(y))

    def score(self, x: Array, y: Array) -> Derivative:
        return self.kernel.score(x, y)


class GaussianTransition(Transition):
    kernel: GaussianKernel
    is_smooth = True

    def log_density(self, x: Array, y: Array, which: Array) -> tuple[Array, Array | float]:
        points, dim = y.reshape(-1, y.shape[-1]), self.dim
        mean = self.kernel.mean.values(points).reshape(*y.shape[:2], dim)
        whitener = np.broadcast_to(self.kernel.whitener(points), (len(points), dim, dim))
        whitener = whitener.reshape(*y.shape[:2], dim, dim)
        log_height = np.log(np.diagonal(whitener, 0, 2, 3) / math.sqrt(2 * math.pi)).sum(axis=-1)
        index = which if len(y) > 1 else slice(None)
        gaps = [x[:, None, j] - mean[index, :, j] for j in range(dim)]
        level = log_height[index]
        for i in range(dim):
            level = level - sum(whitener[index, :, i, j] * gaps[j] for j in range(i + 1)) ** 2 / 2
        return level, 0.0

    def features(self, edges: Array) -> Array:
        """Kinks, and the turning points of the mean. Between them each x has one crest."""
        rule = current_rule()

        def sample(low: Array, high: Array) -> Array:
            y = rule.place(low, high).reshape(-1, 1)
            log_width = np.broadcast_to(np.log(self.kernel.whitener(y)[:, 0, :1]), y.shape)
            return np.nan_to_num([self.kernel.mean.values(y)[:, :1], log_width]).reshape(
                2, low.size, -1
            )

        def excess(low: Array, high: Array, table: Array) -> Array:
            size = np.abs(table).max(axis=2) + np.array(
                [np.exp(-table[1].max(axis=1)), 1 + 0 * low]
            )
            return np.asarray((rule.roughness(table) / (SMOOTH * size)).max(axis=0))

        with np.errstate(all="ignore"):
            edges, (mean, _) = adapt(edges, sample, excess)
        y, widths = rule.place(edges[:-1], edges[1:]).ravel(), np.diff(edges)
        narrow = np.flatnonzero(widths < KINK_WIDTH * np.ptp(edges))
        clusters = np.split(narrow, np.flatnonzero(np.diff(narrow) > 1) + 1)
        kinks = [np.median(edges[c[widths[c] < 2 * widths[c].min()]]) for c in clusters if c.size]
        moves = np.diff(mean.ravel())
        moving = np.flatnonzero(np.abs(moves) > SMOOTH * np.abs(mean.ravel()[1:]))
        turns = y[moving[1:][np.diff(np.sign(moves[moving])) != 0]]
        return np.append(
            kinks[:MAX_FEATURES], turns[np.argsort(np.abs(turns - np.median(edges)))][:MAX_FEATURES]
        )

    def x_features(self, scale: float) -> Array:
        marks = self.kernel.mean.breaks + getattr(self.kernel.cov, "breaks", ())
        if not marks or self.kernel.y_dim > 1:
            return np.empty(0)
        y = np.array(marks)[:, None]
        with np.errstate(all="ignore"):
            centre, width = self.kernel.mean.values(y)[:, 0], 1 / self.kernel.whitener(y)[:, 0, 0]
        around = centre + np.outer([-6, 0, 6], width)
        return np.asarray(around[:, np.broadcast_to(width < NARROW * scale, len(y))].ravel())

    def against(self, y: Array) -> Callable[[Array], Array]:
        means = self.kernel.mean.values(y)
        if isinstance(self.kernel.cov, Function) or self.dim == 1 or not np.isfinite(means).all():
            return super().against(y)
        return gaussian_levels(means, self.kernel.whitener(y)[0])


class GeneralTransition(Transition):
    """A kernel that may need its normaliser Z(y), which is then tabulated over the range of ρ."""

    def __init__(self, kernel: Kernel, rho: Measure) -> None:
        super().__init__(kernel)
        self.rho = rho
        self._is_normalised = type(kernel).log_density is not Kernel.log_density
        self.reach = REACH if self._is_normalised else TABULATED_REACH

    def log_density(self, x: Array, y: Array, which: Array) -> tuple[Array, Array | float]:
        shape = len(x), y.shape[1]
        xs, ys = np.repeat(x, shape[1], axis=0), y[which].reshape(-1, y.shape[-1])
        if self._is_normalised:
            return self.kernel.log_density(xs, ys).reshape(shape), 0.0
        log_z, error = (
            a.reshape(y.shape[:2]) for a in self.log_normalisers(y.reshape(-1, y.shape[-1]))
        )
        return -self.kernel.potential.values(xs, ys).reshape(shape) - log_z[which], error[which]

    def score(self, x: Array, y: Array) -> Derivative:
        if self._is_normalised or self.rho.dim > 1:
            return self.kernel.score(x, y)
        slope, error = self.kernel.potential.gradient(x, y, argnum=1)
        z_slope, z_error = self._table.slopes(y[:, 0])
        return Derivative(-slope - z_slope[:, None], error + z_error[:, None])

    def edges(self, x: Array) -> Array:
        """If the support moves with y, the y at which it is centred on x; no slope leads there."""
        if self.dim > 1:
            return super().edges(x)
        y, line, (slope,) = self._drift
        if not slope or [line.low, line.high] == self.support[0].tolist():
            return super().edges(x)
        return np.asarray(y + (x - line.centre + line.scale * np.array([-3, 0, 3])) / slope)

    def x_edges(self, y: Array) -> Array:
        """For each y, panels in x that follow the mass and span the support."""
        anchor, line, slopes = self._drift
        moving = landmarks(line) + (y - anchor) @ slopes[:, None]
        fixed = np.append(line.marks, line.centre + line.scale * _FAR)
        edges = np.hstack([moving, np.tile(fixed, (len(y), 1))])
        return np.sort(edges.clip(*self.support[0]), axis=1)

    @cached_property
    def _drift(self) -> tuple[Array, Line, Array]:
        """A y in the bulk of ρ, the law there, and how fast that law's centre moves with y."""
        y = anchors(self.rho)
        centres = self.bulks(y)[0]
        slopes = np.linalg.lstsq(y[1:] - y[0], centres[1:] - centres[0])[0]
        return y[0], line_of(self.kernel.at(y[0])), slopes

    def log_normalisers(self, y: Array) -> tuple[Array, Array]:
        if self.rho.dim == 1:
            errors = self._table.errors(y[:, 0])
            return np.where(errors < 1, self._table.values(y[:, 0]), np.nan), errors
        if self.dim > 1:
            raise Inconclusive(
                "a kernel given by its potential can be mixed only if x or y has one dimension; "
                "in more, it must be Gaussian"
            )
        return self._batched(y)

    @per_evaluation
    def _table(self) -> Table:
        solve = self._one_by_one
        if self.dim == 1:
            y = anchors(self.rho)
            if np.abs(self._batched(y)[0] - self._one_by_one(y)[0]).max() < AGREEMENT:
                solve = self._batched
        line = line_of(self.rho)
        return tabulated(
            lambda y: solve(y[:, None]),
            landmarks(line, self.reach),
            lambda y: np.interp(y, line.x, line.depth),
        )

    def _one_by_one(self, y: Array) -> tuple[Array, Array]:
        totals = [self.kernel.at(point).log_normaliser for point in y]
        return np.array([z.value for z in totals]), np.array([z.error for z in totals])

    def _batched(self, y: Array) -> tuple[Array, Array]:
        def terms(row: Array, x: Array) -> Terms:
            ys = np.repeat(y[row], x.shape[1], axis=0)
            level = -self.kernel.potential.values(x.reshape(-1, 1), ys).reshape(x.shape)
            return Terms(np.where(level < np.inf, level, -np.inf))

        values, errors = integrate_rows(self.x_edges(y), terms).logarithms()
        return np.where(values > -np.inf, values, np.nan), errors
