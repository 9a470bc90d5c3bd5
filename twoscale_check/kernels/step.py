"""A kernel given by its sampler code: the next point is step(y, z), with z standard normal."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ..arguments import MAX_DIM, Array, checked_dim
from ..errors import DefinitionError
from ..functions.base import Derivative, Function
from ..functions.compose import bind
from ..functions.user import as_function
from ..measures.measure import Measure
from ..measures.pushforward import Pushforward
from ..quadrature.jumps import zoom
from .gaussian import GaussianKernel
from .kernel import Kernel
from .step_density import StepPotential

NOISE_SCALES = np.array([1.0, 2.0, 4.0])
"""Exaggerated noise provokes the rare rejections of a sampler with a small step."""
SMALLEST_JUMP = 1e-4
"""Relative to the spread of a step. Inner solvers stop at a tolerance, and so jump a little."""


class StepKernel(Kernel):
    def __init__(
        self,
        step: Callable[..., Any],
        dim: int | None = None,
        noise_dim: int | None = None,
        y_range: Any = None,
    ) -> None:
        self._set_spaces(dim, None, None, y_range, limit=MAX_DIM)
        self.noise_dim = self.dim if noise_dim is None else checked_dim(noise_dim, "noise_dim")
        self._code = as_function(
            step,
            self.dim,
            self.noise_dim,
            shape=(self.dim,),
            role="step",
            dim_given=dim is not None,
        )
        self.potential = StepPotential(lambda: self.step, self.dim)

    @cached_property
    def step(self) -> Function:
        """The code, once it is known to have no branch that would spoil its derivative."""
        self.reject_branches(self.typical_points(32 if self._code.batched else 8))
        return self._code

    def as_gaussian(self) -> GaussianKernel | None:
        """The same kernel as a Gaussian one, if the step is affine in noise of full rank."""
        from .forms import gaussian_form

        return gaussian_form(self)

    def _law(self, y: Array) -> Measure:
        if gaussian := self.as_gaussian():
            return gaussian.at(y)
        return Pushforward(bind(self.step, 0, y), bind(self.potential, 1, y))

    def log_density(self, x: Array, y: Array) -> Array:
        if gaussian := self.as_gaussian():
            return gaussian.log_density(x, y)
        return -self.potential.values(x, y)

    def score(self, x: Array, y: Array) -> Derivative:
        if gaussian := self.as_gaussian():
            return gaussian.score(x, y)
        slope, error = self.potential.gradient(x, y, argnum=1)
        return Derivative(-slope, error)

    def typical_points(self, count: int) -> Array:
        """Points of moderate size in the range of y, none of them round."""
        random = np.random.default_rng(count)
        y = random.standard_normal((count, self.dim)) * np.resize([1.0, 0.1, 3.0, 10.0], (count, 1))
        low, high = self.y_range.T
        inward = np.minimum(np.abs(y), (high - low) * random.uniform(size=y.shape))
        return np.asarray(np.select([y <= low, y >= high], [low + inward, high - inward], y))

    @np.errstate(all="ignore")
    def reject_branches(self, y: Array) -> None:
        """Raise an error if an accept/reject branch shows at one of these points."""
        draws = 32 if self._code.batched else 12
        z = np.random.default_rng(0).standard_normal((len(y), draws, self.noise_dim))
        z *= np.resize(NOISE_SCALES, (draws, 1))
        x = self._at(y, z)
        stays = x == y[:, None]
        moves = np.abs(x - y[:, None]) > 1e-9 * np.abs(y[:, None])
        atoms = (stays.any(axis=1) & moves.any(axis=1)).any(axis=1)
        if atoms.any():
            raise _branching(f"for some noise it returns the current point y = {y[atoms][0]}")
        spread = np.nan_to_num(np.ptp(x[:, :: NOISE_SCALES.size], axis=1).max(axis=1), nan=np.inf)
        self._reject_moving_jumps(y, z[:, 1], z[:, 4], spread)

    def _reject_moving_jumps(self, y: Array, start: Array, end: Array, spread: Array) -> None:
        """A jump in z is harmless only if its place does not depend on y."""

        def along(lines: Array, t: Array, shift: float = 0.0) -> Array:
            z = start[lines, None] + t[..., None] * (end - start)[lines, None]
            return self._at(np.clip(y[lines] * (1 + shift), *self.y_range.T), z)

        found = zoom(along, np.zeros(len(y)), np.ones(len(y)), SMALLEST_JUMP * spread)
        lines = np.flatnonzero(found.is_jump)
        if lines.size:
            t = np.column_stack([found.low, found.high])[lines]
            here, moved = (
                np.abs(np.diff(along(lines, t, h), axis=1)).max(axis=(1, 2)) for h in (0, 1e-4)
            )
            if (moving := lines[moved < here / 2]).size:
                raise _branching(f"at y = {y[moving[0]]} it jumps, at a z that depends on y")

    def _at(self, y: Array, z: Array) -> Array:
        """The step from each y with each of its several draws."""
        flat = self._code.values(y.repeat(z.shape[1], axis=0), z.reshape(-1, self.noise_dim))
        return flat.reshape(*z.shape[:2], self.dim)


def _branching(evidence: str) -> DefinitionError:
    return DefinitionError(
        f"the step seems to have an accept/reject branch: {evidence}. The derivative of such code "
        "misses how the chance of the branch changes with y. Write only the proposal as a step, "
        "and add the accept/reject part with ts.metropolis(proposal, target)"
    )
