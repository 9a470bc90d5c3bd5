"""Kernels given by sampler code x = T(y, z), for which E[s f] = E[∇f(T) · ∂_y T]."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from ...arguments import EPSILON, MAX_DENSITY_DIM, Array
from ...errors import Inconclusive
from ...evaluation import check_time
from ...functions.base import Derivative, Function
from ...functions.compose import bind
from ...kernels.gaussian import GaussianKernel
from ...kernels.kernel import Kernel, per_point
from ...kernels.step import StepKernel
from ...kernels.step_density import inverted
from ...measures.gaussian import Gaussian
from ...quadrature.estimate import Estimate
from ...quadrature.frame import Rule
from ...quadrature.region import Terms
from ...quadrature.space import MAX_MESHED_DIM
from ..constant import Sides
from ..ritz import Dual, cloud_dual, normal_rule
from ..scan.search import sweep
from ..scan.space import MAX_POLISHED_DIM
from ..scan.table import SCANT, SPARSE, Sweep, pointwise
from .averaged import DRAWS, AveragedStep, few_draws
from .base import unit_vectors
from .fitted import Fit, Fitted
from .probes import linear
from .sample import Moved, Scored, thinned
from .sides import Score, steepness
from .translation import Translation, checked_by_differences

RANDOM_POINTS, SCORED_POINTS = 8192, 2048
AVERAGED_ENTRIES = 4096
ALMOST = 1 - 2.0**-20
"""An integrand seen only as zero has no scale, and quadrature would give it a wide error."""
MISFIT = 1e-4
THINNEST = 1e-4
"""A law is thickened to this share of its width in the directions that the noise misses."""
NOISE_STEP = 2.0**-20
"""For differences in the noise, whose scale is always one."""


def noise_slope(step: Function, y: Array, z: Array) -> Derivative:
    """Minus the score at T(y, z): div w - z·w, where ∂_z T w = ∂_y T."""

    def pull(points: Array) -> Array:
        velocity, stretch = (step.gradient(y[None], points, argnum=i).value for i in range(2))
        return np.asarray(inverted(stretch) @ velocity)

    w, divergence, error = pull(z), 0.0, 0.0
    for axis, move in enumerate(NOISE_STEP * np.eye(z.shape[1])):
        check_time()
        ahead, behind = pull(z + move)[:, axis], pull(z - move)[:, axis]
        divergence += (ahead - behind) / (2 * NOISE_STEP)
        error += (
            np.abs(ahead + behind - 2 * w[:, axis]) + 64 * EPSILON * np.abs(ahead)
        ) / NOISE_STEP
    return Derivative(divergence - np.einsum("ni,nik->nk", z, w), error)


def require_true_velocity(step: Function, y: Array) -> None:
    """Far out, an underflow can spoil automatic derivatives and leave no other sign."""
    if not step.batched:
        return
    direction = np.sqrt(np.arange(1.0, len(y) + 1) / len(y))[None]
    for z in 3 * few_draws(step.dims[1], 2):
        at_z = bind(step, 1, z)
        automatic = at_z.along((y[None],), direction).value
        differenced, error = checked_by_differences(at_z, y[None], direction, automatic)
        slack = 10 * error + MISFIT * np.abs(differenced).max()
        if (np.abs(automatic - differenced) > slack).any():
            raise Inconclusive("the step's derivative in y disagrees with differences of it")


def require_density(kernel: Kernel, y: Array) -> None:
    """A kernel that has no density at y raises an error that says why."""
    kernel.log_density(np.resize(y, (1, kernel.dim)), y[None])


class StepResponse(Fitted):
    kernel: StepKernel

    @property
    def is_meshed(self) -> bool:
        return self.kernel.noise_dim <= MAX_MESHED_DIM

    @cached_property
    def _noise(self) -> Gaussian:
        return Gaussian(np.zeros(self.kernel.noise_dim), 1.0)

    @cached_property
    def _rule(self) -> Rule:
        rule = normal_rule(self.kernel.noise_dim).heaviest(1e-11)
        return rule if self.is_meshed else thinned(rule, RANDOM_POINTS)

    def _moved(self, noise: Rule, y: Array) -> Moved:
        step = self.kernel.step
        require_true_velocity(step, y)
        points = step.values(y[None], noise.points)
        velocity = step.gradient(y[None], noise.points).value @ self.norms.y_basis
        if not np.isfinite(points.sum() + velocity.sum()):
            raise Inconclusive("the step, or its derivative in y, is not finite for some noise")
        return Moved(Rule(points, noise.weights), self.norms, velocity)

    @cached_property
    def _samples(self) -> Callable[[Array], Moved]:
        return per_point(partial(self._moved, self._rule), 2)

    def sample(self, y: Array) -> Moved:
        return self._samples(y)

    def _averaged(self, count: int) -> Translation:
        kernel = self.kernel
        mean = AveragedStep(kernel.step, few_draws(kernel.noise_dim, count))
        twin = GaussianKernel(mean, 1.0, kernel.dim, y_range=kernel.y_range)
        return Translation(twin, self.norms, self.terrain)

    @cached_property
    def _average(self) -> Translation:
        """The mean of the step, on as many draws as an ascent can afford."""
        pairs = AVERAGED_ENTRIES // self.kernel.dim // 2 if self.kernel.step.batched else 0
        return self._averaged(2 * max(pairs, 1))

    @cached_property
    def _guides(self) -> list[Sweep]:
        """The mean velocity, which is what linear functions see, and the mean square one."""
        is_large = self.kernel.dim > MAX_DENSITY_DIM
        rough = self._averaged(2 if is_large else DRAWS).objective("exc")
        rough = replace(rough, budget=min(rough.budget, 2 * SPARSE), tolerance=1e-7)
        guides = [sweep(rough, self.terrain)]
        if self.kernel.dim > MAX_POLISHED_DIM and self.kernel.step.batched:
            best = guides[0].rows.points[guides[0].rows.scores.argmax()]
            guides.append(guides[0]._replace(rows=self._average.peak_near("exc", best)))
        if is_large:
            return guides
        draws = Rule(few_draws(self.kernel.noise_dim), np.full(DRAWS, 1 / DRAWS))

        def ceiling(y: Array) -> Estimate:
            size = self._moved(draws, y).ceiling
            return Estimate(size, (1e-9 + EPSILON * np.abs(y).max() / self.terrain.unit) * size)

        return [*guides, sweep(pointwise(ceiling, SPARSE, 1e-7), self.terrain)]

    def guides(self, kind: str) -> list[Sweep]:
        return [self._fisher_guide] if kind in ("var", "mgf") else self._guides

    @cached_property
    def _fisher_guide(self) -> Sweep:
        draws = few_draws(self.kernel.noise_dim, 4 * DRAWS)
        rule = Rule(draws, np.full(len(draws), 1 / len(draws)))

        def fisher(y: Array) -> Estimate:
            slopes, errors = noise_slope(self.kernel.step, y, draws)
            size = float(Scored.from_slopes(rule, self.norms, slopes).fisher[0])
            return Estimate(size, 1e-9 * size + np.mean(errors))

        return sweep(pointwise(fisher, SPARSE if self.is_meshed else SCANT, 1e-7), self.terrain)

    def rough_sample(self, y: Array) -> Moved:
        return self._moved(thinned(self._rule, 2 * RANDOM_POINTS), y)

    def scored(self, y: Array) -> Scored:
        return self._scores(y)

    @cached_property
    def _scores(self) -> Callable[[Array], Scored]:
        return per_point(self._new_scores, 2)

    def _new_scores(self, y: Array) -> Scored:
        require_density(self.kernel, y)
        count = 8 * SCORED_POINTS if self.is_meshed else SCORED_POINTS
        rule = thinned(self._rule.heaviest(1e-7), count)
        slopes = noise_slope(self.kernel.step, y, rule.points).value
        return Scored.from_slopes(rule, self.norms, slopes)

    def score(self, y: Array, u: Array) -> Score:
        slope = partial(noise_slope, self.kernel.step, y)
        return Score(self._noise, slope, self.norms, u, self.scored(y).offset)

    def fit(self, kind: str, y: Array) -> Fit:
        if self.kernel.dim <= MAX_DENSITY_DIM:
            return super().fit(kind, y)
        (size, u), (trial,) = self._average.read("exc", y), self._average.trials("exc", y)
        return self.found(size.value, trial.witness, self.norms.y_root @ u)

    def dual(self, y: Array) -> Dual:
        sample = self.sample(y)
        points, weights = sample.rule
        root = self.norms.x_root
        variances, axes = np.linalg.eigh(root @ sample.moments.cov @ root.T)
        # Ritz leaves out directions with no spread, but a gradient along them still sees motion.
        flat = self.norms.x_basis @ axes[:, variances < THINNEST**2 * variances[-1]]
        fuzz = np.random.default_rng(0).standard_normal((len(points), flat.shape[1])) @ flat.T
        points = points + THINNEST * np.sqrt(variances[-1]) * fuzz
        return cloud_dual(points, weights, sample.velocity, self.norms.metric)

    def _expect(self, integrand: Callable[[Array], Derivative]) -> Estimate:
        """Less a typical value, so that the error shrinks with the integrand's variation."""

        def terms(z: Array) -> Terms:
            value, error = integrand(z)
            return Terms(0.0, value - level, error + 8 * EPSILON * abs(level))

        with np.errstate(all="ignore"):
            level = ALMOST * float(np.median(integrand(few_draws(self.kernel.noise_dim)).value))
            return self._noise.integrate(terms)[0].estimate() + level

    def exchange(self, y: Array, u: Array, f: Function, power: int) -> Sides:
        step = self.kernel.step

        def rate(z: Array) -> Derivative:
            slope = f.gradient(step.values(y[None], z)).value
            return step.along((y[None], z), u[None]).contracted(slope, (1,))

        def energy(z: Array) -> Derivative:
            log_weight, size, noise = steepness(f, step.values(y[None], z), self.norms, power)
            return Derivative(np.exp(log_weight) * size, np.exp(log_weight) * noise)

        return Sides(abs(self._expect(rate)), self._expect(energy) ** (1 / power))

    def distance(self, first: Array, second: Array) -> Estimate:
        """The change in the mean of one 1-Lipschitz function, on common noise."""
        step, (noise, weights) = self.kernel.step, thinned(self._rule, 2 * RANDOM_POINTS)
        before, after = (step.values(y[None], noise) for y in (first, second))
        moved = Moved(Rule((before + after) / 2, weights), self.norms, (after - before)[..., None])
        if self.kernel.dim <= MAX_DENSITY_DIM:
            f = moved.fastest()[1]
        else:
            theta = unit_vectors(self.norms.x_root @ (weights @ (after - before)))
            f = linear(theta @ self.norms.x_root, weights @ before)

        def change(z: Array) -> Derivative:
            ends = [step.values(y[None], z) for y in (first, second)]
            rounding = (
                8 * EPSILON * np.linalg.norm(np.abs(ends[0]) @ np.abs(self.norms.x_root.T), axis=1)
            )
            return Derivative(f.values(ends[1]) - f.values(ends[0]), rounding)

        return abs(self._expect(change))
