"""Measures with the density ∫ p(x | y) ρ(dy), which is tabulated on first use."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arguments import Array
from ..errors import DefinitionError, Inconclusive
from ..evaluation import per_evaluation
from ..functions.base import Derivative
from ..quadrature.estimate import Estimate
from ..quadrature.locate import locate
from ..quadrature.region import Integral, Integrand, Region
from ..quadrature.table import Table, ladder, reach, tabulated
from .bulk import anchors, line_of
from .derived import Computed, Derived
from .measure import Measure
from .mixing import Conditional, Mixing

if TYPE_CHECKING:
    from ..quadrature.sheet import Sheet

LOST_MASS = 1e-6
"""A computed density whose total mass is further than this from 1 is not used."""
HEAVY_REACH = 1e6
"""A table that is this many scales long has followed a heavy tail far enough to extrapolate it."""
CLOUD_ERROR = 1e-5
"""A fixed rule for y must give the density of x this accurately, or it is not used."""


class NoDensity(Inconclusive):
    """The density was computed, but failed a check."""


class Tabulated(Computed):
    """A potential on the line, read from a table of the log density that is built on first use."""

    dims = (1,)

    def __init__(
        self, build: Callable[[], tuple[Table, tuple[float, float]]], support: Array
    ) -> None:
        self._build, self._support = build, support[0]

    @per_evaluation
    def built(self) -> tuple[Table, tuple[float, float]]:
        """The table, and the centre and scale of the density."""
        return self._build()

    @property
    def breaks(self) -> tuple[float, ...]:  # type: ignore[override]
        table, near = self.built
        plain = ladder(*near, table.edges[0], table.edges[-1])
        return tuple(np.union1d(np.setdiff1d(table.edges, plain), table.span))

    def values(self, *points: Array) -> Array:
        x = points[0][:, 0]
        outside = (x < self._support[0]) | (x > self._support[1])
        return np.where(outside, np.inf, -self.built[0].values(x))

    def gradient(self, *points: Array, argnum: int = 0) -> Derivative:
        slope, error = self.built[0].slopes(points[0][:, 0])
        return Derivative(-slope[:, None], error[:, None])

    def error(self, *points: Array) -> Array:
        return self.built[0].errors(points[0][:, 0])

    def fault(self, *point: Array) -> str | None:
        if np.isnan(self.values(point[0][None])[0]):
            return "this is further out than the derived density could be computed"
        return None


class _Spatial(Computed):
    """The potential in several dimensions: an integral for each value, or a spline in the plane."""

    def __init__(self, blend: "Blend", dim: int) -> None:
        self._blend, self.dims = blend, (dim,)

    @per_evaluation
    def sheet(self) -> "Sheet | None":
        from ..quadrature.sheet import Sheet

        if self.dims != (2,) or np.isfinite(self._blend.support).any():
            return None
        sheet = Sheet(self._blend.integrals.log_density, *self._blend.rough_bulk())
        return sheet if sheet.is_usable else None

    def _evaluated(self, x: Array, want_error: bool) -> Array:
        sheet, result = self.sheet, np.empty(len(x))
        covered = sheet.covers(x) if sheet else np.zeros(len(x), dtype=bool)
        if sheet and covered.any():
            result[covered] = (sheet.errors if want_error else sheet.values)(x[covered])
        if not covered.all():
            result[~covered] = self._blend.integrals.log_density(x[~covered], want_error)[
                want_error
            ]
        return result

    def values(self, *points: Array) -> Array:
        return -self._evaluated(points[0], want_error=False)

    def error(self, *points: Array) -> Array:
        return self._evaluated(points[0], want_error=True)


class Normalised(Derived):
    """A computed density that should have mass 1, which checks the computation."""

    def _locate(self) -> Region:
        near = self.potential.built[1] if isinstance(self.potential, Tabulated) else None
        try:
            region = locate(self.potential, self.support, near)
        except DefinitionError as error:
            if near is None:
                raise
            # The definitions have all been used to build the table, so the fault is not theirs.
            raise NoDensity(f"the density of {self!r} could not be computed far enough") from error
        total = region.log_normaliser
        if abs(total.value) > LOST_MASS + (total.error if near else 10 * total.error + 1e-3):
            raise NoDensity(
                f"the density of {self!r} could not be computed: the logarithm of its mass came "
                f"out as {total.value:.3g}, not 0"
            )
        return region

    @property
    def log_normaliser(self) -> Estimate:
        total = self.region.log_normaliser
        return Estimate(total.value, total.error + abs(total.value), total.doubt)

    def log_density(self, points: Array) -> Array:
        if self.dim > 1:
            return super().log_density(points)
        return -self.region.log_normaliser.value - self.potential.values(points)

    def integrate(
        self, integrand: Integrand, breaks: Sequence[float] = (), others: Sequence[Measure] = ()
    ) -> list[Integral]:
        integrals = super().integrate(integrand, breaks, others)
        if self.dim > 1 or not self._mass_cut_off:
            return integrals
        return [_cut_short(integral, self._mass_cut_off) for integral in integrals]

    @per_evaluation
    def _mass_cut_off(self) -> float:
        """About the probability beyond the ends of a table that stops in a light tail."""
        line = line_of(self)
        ends = np.array([end.at for end in line.ends if end.kind == "open"])
        ends = ends[np.abs(ends - line.centre) < HEAVY_REACH * line.scale]
        return float(np.nansum(np.exp(self.log_density(ends[:, None]))) * line.scale)


def _cut_short(integral: Integral, mass: float) -> Integral:
    """What lies past a table may be all of a tiny integral, and growth up to its end may stop."""
    estimate = integral.estimate()
    if math.isinf(integral.scaled.value):
        doubt = "the integrand still grows where the derived density ends"
        return Integral(0.0, estimate + Estimate(0.0, doubt=doubt))
    return Integral(0.0, estimate + Estimate(0.0, mass)) if abs(estimate.value) < mass else integral


class Blend(Normalised):
    """The law of x when y follows `mixing` and x follows `conditional`."""

    def __init__(self, mixing: Measure, support: Array) -> None:
        self.mixing, dim = mixing, len(support)
        potential = Tabulated(self._tabulate, support) if dim == 1 else _Spatial(self, dim)
        super().__init__(potential, support=support)

    @property
    @abstractmethod
    def conditional(self) -> Conditional:
        """The density of x given y."""

    @per_evaluation
    def integrals(self) -> Mixing:
        return Mixing(self.conditional, self.mixing)

    def _locate(self) -> Region:
        if min(self.dim, self.mixing.dim) > 2:
            raise Inconclusive(
                f"the density of {self!r} is not computed: x or y must have at most two "
                "dimensions. Means, variances and entropies need no density"
            )
        if self.mixing.dim > 1 and not self._is_resolved:
            raise Inconclusive(
                f"the density of {self!r} could not be computed: the kernel is too narrow for a "
                "fixed rule on the mixing measure. Means, variances and entropies need no density"
            )
        return super()._locate()

    @per_evaluation
    def _is_resolved(self) -> bool:
        centre, cov = self.rough_bulk()
        x = np.random.default_rng(0).multivariate_normal(centre, cov, 32).clip(*self.support.T)
        return bool(np.median(self.integrals.log_density(x)[1]) < CLOUD_ERROR)

    def integrate(
        self, integrand: Integrand, breaks: Sequence[float] = (), others: Sequence[Measure] = ()
    ) -> list[Integral]:
        is_cheap = self.dim == 1 and (self.mixing.dim == 1 or self._is_resolved)
        if is_cheap or (self.dim == self.mixing.dim == 2 and self._has_sheet()):
            return super().integrate(integrand, breaks, others)
        return self._without_density(integrand)

    def _has_sheet(self) -> bool:
        assert isinstance(self.potential, _Spatial)
        return self.conditional.is_smooth and self._is_resolved and self.potential.sheet is not None

    @abstractmethod
    def _without_density(self, integrand: Integrand) -> list[Integral]:
        """The expectations as integrals over both x and y."""

    def rough_bulk(self) -> tuple[Array, Array]:
        """In several dimensions, about the mean and covariance of x."""
        laws = [self.conditional.bulk(y) for y in anchors(self.mixing)]
        centres = np.array([centre for centre, _ in laws])
        return centres[0], laws[0][1] + (centres - centres[0]).T @ (centres - centres[0])

    def _tabulate(self) -> tuple[Table, tuple[float, float]]:
        def log_density(x: Array) -> tuple[Array, Array]:
            return self.integrals.log_density(x[:, None])

        chain = [self.mixing]
        while isinstance(chain[-1], Blend):
            chain.append(chain[-1].mixing)
        for earlier in reversed(chain):
            _ = earlier.region  # In order, since a long chain would exhaust the stack.
        centre, scale, hints = self._layout()
        low, high = reach(
            log_density, (centre, scale), self.support[0], hints, self.conditional.reach
        )
        hints = np.append(hints, self.conditional.x_features(scale))
        edges = np.union1d(ladder(centre, scale, low, high), hints[(hints > low) & (hints < high)])
        return tabulated(log_density, edges), (centre, scale)

    def _layout(self) -> tuple[float, float, Array]:
        """A centre and a scale for x, and the places where other modes may be."""
        region: Any = self.mixing.region
        around = anchors(self.mixing)
        modes = region.modes[:, None] if self.mixing.dim == 1 else region.peaks.points
        modes = modes if len(modes) > 1 else modes[:0]
        centres, scales = self.conditional.bulks(np.vstack([around, modes]))
        spread = np.ptp(centres[: len(around)]) / 1.4
        scale = math.hypot(spread, scales[: len(around)].max())
        return float(centres[0]), scale, centres[len(around) :]
