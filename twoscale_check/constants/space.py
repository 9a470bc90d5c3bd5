"""Sharp constants of measures in two dimensions and more, and of pushforwards of noise."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from ..arguments import MAX_DENSITY_DIM, Array
from ..errors import Inconclusive
from ..functions.phi import Phi
from ..measures.combinations import Product
from ..measures.measure import Measure
from ..quadrature.estimate import Estimate
from ..quadrature.peaks import directions
from ..quadrature.space import MAX_MESHED_DIM, Meshed, Sampled, Space
from .ascent import PowerLink
from .constant import Constant
from .evidence import Evidence, strongest
from .sobolev import end_powers, exact_power
from .spatial.bulk import SAFETY, Bulk, Found, any_phi
from .spatial.knots import first_knots
from .spatial.lattice import Lattice
from .spatial.mesh import DEGREES, Mesh
from .spatial.pursuit import Pursuit, Source
from .spatial.structure import affine_constant, product_constant
from .spatial.trial import dual_root
from .spatial.valleys import RADII, Valley, limit_of, secant_ratio

MeasureSolver = Callable[[Measure, Phi, str, Array | None], Constant]

_ACCEPTED = 1.02
"""A result that may be further than this factor from the truth gets a second opinion."""


def space_constant(
    measure: Measure, phi: Phi, kind: str, metric: Array | None, solver: MeasureSolver
) -> Constant:
    """`solver` takes the factors of a product. For "log_sobolev" the witness is f, else ψ."""

    def solve(part: Measure, own_metric: Array | None) -> Constant:
        return solver(part, phi, kind, own_metric)

    if isinstance(measure, Product):
        if constant := product_constant(measure, metric, solve):
            return constant
        if measure.dim > MAX_DENSITY_DIM:
            raise Inconclusive(
                f"a metric that couples the factors of a product is limited to {MAX_DENSITY_DIM} "
                "dimensions; use one that is block diagonal"
            )
    root = dual_root(metric, measure.dim)
    transform = getattr(measure, "transform", None)
    if transform and (constant := affine_constant(measure, transform, root, solve)):
        return constant
    with np.errstate(all="ignore"):
        return _Search(measure, root).constant(phi, kind)


def _likely(estimate: Estimate) -> float:
    """Where a search in the bulk was heading, without the margin of safety in its error."""
    return estimate.value + estimate.error / SAFETY


class _Search:
    """The bulk and the far tails of one measure under one metric."""

    def __init__(self, measure: Measure, root: Array) -> None:
        self.measure, self.root = measure, root
        self.transform = getattr(measure, "transform", None)
        region = None if self.transform else measure.region
        self.region = region if isinstance(region, Space) else None

    def _bulks(self) -> Iterator[Bulk]:
        """Splines suit barriers and edges. Smooth features suit what is too thin for a grid."""
        measure, region = self.measure, self.region
        if isinstance(region, Meshed):
            order = DEGREES[measure.dim] + 3
            mesh = Mesh(measure, self.root, *first_knots(region), order)
            yield Bulk(Lattice(mesh, region.peaks), region.peaks)
        source = Source(measure, self.root, region if isinstance(region, Sampled) else None)
        yield Bulk(Pursuit.begin(source), region.peaks if region else None)

    def _in_bulk(self, power: float, limit: float) -> tuple[Evidence, Found]:
        results = []
        for bulk in self._bulks():
            results.append(bulk.poincare(limit) if power == 2 else bulk.power(power, limit))
            estimate = results[-1][0].estimate
            if _likely(estimate) <= _ACCEPTED * max(limit, 0 if estimate.doubt else estimate.value):
                break
        return max(results, key=lambda result: result[0].lower)

    def constant(self, phi: Phi, kind: str) -> Constant:
        power = phi.power or exact_power(phi)
        if power is None:
            return self._described(kind, self._any_phi(phi))
        best, _, valley = self._power(power)

        def shown(evidence: Evidence) -> Evidence:
            if kind != "phi_sobolev" or power == 2:
                return evidence
            return evidence._replace(witness=PowerLink(2 / power).test_function(evidence.witness))

        def escalate(claimed: float) -> Constant:
            other = valley.beating(claimed) if valley else None
            if other is None or other.lower <= min(claimed, best.lower):
                return self._described(kind, shown(best))
            return self._described(kind, shown(other._replace(estimate=best.estimate)))

        far = valley is not None and valley.limit.value >= best.estimate.value
        return self._described(kind, shown(best), escalate if far else None)

    def _power(self, power: float) -> tuple[Evidence, Found | None, Valley | None]:
        valley = Valley(self.measure, self.region, self.root, power) if self.region else None
        limit = valley.limit if valley else self._noise_limit(power)
        if valley and limit.value == math.inf and (far := valley.evidence(0.0)) and far.lower:
            return far, None, valley
        best, found = self._in_bulk(power, limit.value)
        if limit.value > best.estimate.value:
            error = max(limit.error, _likely(best.estimate) - limit.value)
            best = best._replace(estimate=Estimate(limit.value, error))
        return strongest(best, valley.evidence(best.lower) if valley else None), found, valley

    def _any_phi(self, phi: Phi) -> Evidence:
        """Towards an end of its domain Φ is like a power of t, whose constant it then reaches."""
        solved = [self._power(power) for power in {2.0, *end_powers(phi)}]
        shapes = [found for _, found, _ in solved if found] or [self._in_bulk(2.0, math.inf)[1]]
        best = strongest(*(any_phi(phi, shape) for shape in shapes))
        return best._replace(estimate=strongest(best, *(e for e, _, _ in solved)).estimate)

    def _noise_limit(self, power: float) -> Estimate:
        """For a pushforward, the tails are as heavy as the transform grows along rays of noise."""
        if self.transform is None:
            return Estimate(0.0)
        rays = directions(self.transform.dims[0], 64)
        origin, reaches = self.transform.values(0 * rays[:1]), []
        for radius in RADII[:7] / 3:
            offsets = (self.transform.values(radius * rays) - origin).reshape(len(rays), -1)
            reaches.append(np.linalg.norm(np.linalg.solve(self.root, offsets.T), axis=0).max())
        ratios = secant_ratio(power, np.array(reaches), (RADII[:7] / 3) ** 2 / 2)
        return limit_of(ratios[np.isfinite(ratios)])

    def _described(
        self, kind: str, evidence: Evidence, escalate: Callable[[float], Constant] | None = None
    ) -> Constant:
        estimate, lower = evidence.estimate, evidence.lower
        value = max(estimate.value, lower)
        meshed = (self.transform or self.measure.potential).dims[0] <= MAX_MESHED_DIM
        return Constant(
            value,
            estimate.error,
            estimate.doubt or (self.region.log_normaliser.doubt if self.region else None),
            lower=lower,
            upper=math.inf,
            kind=kind,
            subject=self.measure,
            witness=evidence.witness,
            confirm=evidence.sides,
            searched="smooth functions where the mass is, and packets along the slowest tail",
            escalate=escalate,
            resolution=None if meshed or not 0 < value < math.inf else 1 - lower / value,
        )
