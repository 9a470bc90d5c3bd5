"""Whether one step leaves a measure unchanged, and if not, the size of the bias."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from ..arguments import Array
from ..errors import Inconclusive
from ..evaluation import is_independent
from ..measures.combinations import Product
from ..measures.derived import log_density_with_error
from ..measures.gaussian import Gaussian
from ..measures.measure import Measure
from ..measures.waves import Waves, rough_moments
from ..quadrature.estimate import Estimate
from ..quadrature.region import Integral, Terms
from .agreement import Discrepancy, Distance, contrast, distance, reported
from .composed import ComposedKernel
from .forms import linear_form, moments
from .joint import joint_integrals
from .kernel import Kernel
from .metropolis import MetropolisKernel
from .screening import SLOPPINESS, if_computable, is_batched
from .step import StepKernel
from .transition import transition

HERMITE_ORDERS = {1: (24, 32), 2: (9, 12)}
"""For noise of these dimensions, two Gauss rules whose difference is the error."""
NEGLIGIBLE = 35.0
POINTS_AT_ONCE = 200
BALANCE_POINTS = 8

Change = Callable[[Any, Measure, Waves], list[Integral]]
"""How much one step of a kernel changes the mean of each wave."""


def invariance_defect(kernel: Kernel, measure: Measure) -> Discrepancy:
    """The distance between a measure and its law after one step."""
    return reported(lambda: _defect(kernel, measure), more=lambda: _long_run_bias(kernel, measure))


def _defect(kernel: Kernel, pi: Measure) -> Distance:
    if isinstance(kernel, MetropolisKernel):
        return _by_waves(pi, _unbalanced_flow, kernel)
    if isinstance(kernel, ComposedKernel) and kernel.gibbs_law is not None:
        size, name = distance(kernel.gibbs_law, pi)
        return size, f"{name} between the measure and the only law that the kernel leaves unchanged"
    is_gaussian = moments(kernel, rough_moments(pi)[0][None]) is not None
    is_exact = isinstance(pi, Gaussian) and linear_form(kernel) is not None
    if is_exact or (pi.dim == 1 and (is_gaussian or not isinstance(kernel, StepKernel))):
        after = kernel.mixture(pi)
        size, name = distance(after, pi)
        return size, f"{name} after one step"
    if is_gaussian:
        return _by_waves(pi, _gaussian_change, kernel)
    if isinstance(kernel, StepKernel):
        return _by_waves(pi, _sampled_change, kernel)
    return _detailed_balance(kernel, pi)


def _by_waves(pi: Measure, change: Change, kernel: Kernel) -> Distance:
    waves = Waves.fitting(*rough_moments(pi))
    with np.errstate(all="ignore"):
        size, wave = waves.clearest([integral.estimate() for integral in change(kernel, pi, waves)])
    return size, f"a lower bound on the total variation after one step, from the mean of {wave}"


def _gaussian_change(kernel: Kernel, pi: Measure, waves: Waves) -> list[Integral]:
    def terms(y: Array) -> Terms:
        found = moments(kernel, y)
        assert found is not None
        return Terms(0.0, waves.smoothed(*found) - waves(y), SLOPPINESS)

    return pi.integrate(terms)


def _sampled_change(kernel: StepKernel, pi: Measure, waves: Waves) -> list[Integral]:
    """Over the noise by Gauss rules if it has few dimensions, and else along with y."""
    step, count = kernel.step, kernel.noise_dim

    def paired(points: Array) -> Terms:
        y, z = np.split(points, [pi.dim], axis=1)
        after = (waves(step.values(y, z)) + waves(step.values(y, -z))) / 2
        return Terms(0.0, after - waves(y), SLOPPINESS)

    # The adaptive rule in the plane copes with kinks, but takes too many points for slow code.
    is_nested = (pi.dim + count > 2 and pi.dim <= 2) if step.batched else pi.dim == 1
    if count not in HERMITE_ORDERS or not is_nested:
        return Product(pi, Gaussian(np.zeros(count), 1.0)).integrate(paired)
    rules = [_hermite(order + is_independent(), count) for order in HERMITE_ORDERS[count]]
    floor = pi.log_density(rough_moments(pi)[0][None])[0] - NEGLIGIBLE

    def nested(y: Array) -> Terms:
        change, error = np.zeros((2, 2 * len(waves.vectors), len(y)))
        error += 2.0
        rows = np.flatnonzero(pi.log_density(y) > floor)
        for some in np.array_split(rows, -(-rows.size // POINTS_AT_ONCE)) if rows.size else ():
            coarse, fine = (
                waves(
                    step.values(y[some].repeat(len(z), axis=0), np.tile(z, (some.size, 1)))
                ).reshape(-1, some.size, len(z))
                @ weights
                for z, weights in rules
            )
            change[:, some], error[:, some] = (
                fine - waves(y[some]),
                np.abs(fine - coarse) + SLOPPINESS,
            )
        return Terms(0.0, change, error)

    return pi.integrate(nested)


def _hermite(order: int, dim: int) -> tuple[Array, Array]:
    nodes, weights = np.polynomial.hermite_e.hermegauss(order)
    grid = np.stack(np.meshgrid(*[nodes] * dim, indexing="ij"), axis=-1).reshape(-1, dim)
    return grid, reduce(np.multiply.outer, [weights / weights.sum()] * dim).ravel()


def _unbalanced_flow(kernel: MetropolisKernel, pi: Measure, waves: Waves) -> list[Integral]:
    """Only the part of the flow from y to x that does not flow back changes a mean."""

    def terms(points: Array) -> Terms:
        x, y = np.split(points, 2, axis=1)
        (proposed, accepted), back = kernel.log_moves(x, y), sum(kernel.log_moves(y, x))
        (here, here_error), (there, there_error) = (log_density_with_error(pi, p) for p in (y, x))
        imbalance = np.nan_to_num(there + back - here - proposed - accepted, nan=-np.inf)
        blur = SLOPPINESS * (np.abs(here) + np.abs(proposed) + 1) + np.minimum(
            here_error + there_error, 1e-9
        )
        change = waves(x) - waves(y)
        return Terms(accepted, -np.expm1(np.minimum(imbalance, 0.0)) * change, 2 * blur)

    return joint_integrals(transition(kernel.proposal, pi), pi, terms)


def _detailed_balance(kernel: Kernel, pi: Measure) -> Distance:
    """In several dimensions, a kernel given by its potential can only be shown to be reversible."""
    centre, cov = rough_moments(pi)
    draws = np.random.default_rng(0).multivariate_normal(centre, cov, 8 * BALANCE_POINTS)
    points = draws[np.isfinite(pi.log_density(draws))][:BALANCE_POINTS]
    moves, errors = np.array(
        [log_density_with_error(kernel.at(y), points) for y in points]
    ).transpose(1, 0, 2)
    flow = moves + pi.log_density(points)[:, None]
    with np.errstate(all="ignore"):
        imbalance = np.where(flow == flow.T, 0.0, np.abs(flow - flow.T))
    if (imbalance <= errors + errors.T + 1e-9).all():
        size = Estimate(0.0, 2 * errors.max())
        return size, f"detailed balance holds between {len(points)} points"
    raise Inconclusive(
        "the kernel is not reversible for this measure, and its law after one step cannot be "
        f"computed in {pi.dim} dimensions from its potential; define it with ts.gaussian_kernel "
        "or Kernel.from_step"
    )


def _long_run_bias(kernel: Kernel, pi: Measure) -> str:
    if isinstance(kernel, ComposedKernel) and kernel.gibbs_law is not None:
        return f"; {contrast(kernel.gibbs_law, pi)}"
    with if_computable():
        if is_batched(kernel):
            law = kernel.stationary()
            size, name = distance(law, pi)
            return f"; the stationary law is off by {size:.3g} ({name}), with {contrast(law, pi)}"
    return ""
