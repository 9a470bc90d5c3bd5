"""Fixed rules, and the dual norms of linear functionals by Rayleigh-Ritz."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..arguments import Array
from ..errors import Inconclusive
from ..functions.base import Function
from ..measures.gaussian import Gaussian
from ..measures.measure import Measure
from ..quadrature.frame import Rule
from ..quadrature.line import Line
from ..quadrature.space import Space
from .spatial.cloud import Cloud, Span
from .spatial.features import Features, chunks
from .spatial.trial import dual_root

NEGLIGIBLE_WEIGHT = 1e-11
_STEPS = 15
_CONVERGED = 1e-4


class Dual(NamedTuple):
    """The supremum of |E[(u·s) f]|² / E|∇f|² is about uᵀ matrix u, and reached at witness(u)."""

    matrix: Array
    coarse: Array
    """The same on fewer test functions, to show how far it has converged."""
    witness: Callable[[Array], Function]


def fixed_rule(measure: Measure) -> Rule:
    if hasattr(measure, "transform"):
        noise, weights = normal_rule(measure.transform.dims[0])
        return Rule(measure.transform.values(noise).reshape(len(noise), -1), weights)
    region = measure.region
    if isinstance(region, Line):
        grid = region.grid()
        return Rule(grid.points, grid.mass.ravel())
    if not isinstance(region, Space):
        raise Inconclusive("this measure has no rule on which to fit test functions")
    return region.rule


def normal_rule(dim: int) -> Rule:
    if dim > 1:
        return fixed_rule(Gaussian(np.zeros(dim), 1.0))
    # Even spacing is as accurate as any rule here, and also resolves what is integrated.
    nodes = np.linspace(-9.0, 9.0, 2001)[:, None]
    return Rule.from_logs(nodes, -(nodes[:, 0] ** 2) / 2)


def dual_norm(
    measure: Measure, source: Callable[[Array], Array], metric: Array | None = None
) -> Dual:
    """For the functionals f ↦ Cov(s, f), where `source` gives the k functions s on a batch."""
    rule = fixed_rule(measure).heaviest(NEGLIGIBLE_WEIGHT)
    weighted = source(rule.points) * rule.weights[:, None]
    return _dual(Cloud(rule, dual_root(metric, measure.dim)), lambda span: span.table @ weighted)


def cloud_dual(points: Array, weights: Array, velocity: Array, metric: Array | None = None) -> Dual:
    """For the functionals f ↦ E[v·∇f], where `velocity` has shape (n, dim, k)."""

    def loads(features: Features) -> Array:
        total = np.zeros((features.size, velocity.shape[2]))
        for chunk in chunks(len(points)):
            moving = velocity[chunk].reshape(len(weights[chunk]), -1) * weights[chunk, None]
            for rows, slopes, covectors in features.jet(points[chunk])[1]:
                moments = (slopes @ moving).reshape(len(rows), *velocity.shape[1:])
                total[rows] += np.einsum("mi,mik->mk", covectors, moments)
        return total

    cloud = Cloud(Rule(points, weights), dual_root(metric, points.shape[1]))
    return _dual(cloud, lambda span: loads(span.features))


def _dual(cloud: Cloud, loads: Callable[[Span], Array]) -> Dual:
    """Unless a first solution has converged, it shows the directions and places for a second."""
    features, coarse = cloud.features(cloud.whitener[:, :1], _STEPS)
    first = Span(cloud, features)
    load = loads(first)
    fine, rough = first.expand.T @ load, first.leading(coarse).T @ load
    if np.vdot(fine, fine) <= (1 + _CONVERGED) * np.vdot(rough, rough):
        return Dual(fine.T @ fine, rough.T @ rough, lambda u: first.function(fine @ u))
    leader = first.function(np.linalg.svd(fine, full_matrices=False)[0][:, 0])
    leading, busy = cloud.main_directions([leader]), cloud.energy_of(leader)
    second = Span(cloud, cloud.features(leading, 3 * _STEPS, busy)[0])
    finer = second.expand.T @ loads(second)
    return Dual(finer.T @ finer, fine.T @ fine, lambda u: second.function(finer @ u))
