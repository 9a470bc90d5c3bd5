"""The Metropolis-Hastings correction: propose a move, then accept it or stay put."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from ..arguments import Array
from ..errors import DefinitionError
from ..functions.base import Derivative
from ..functions.compose import Vectorised
from ..functions.differences import aligned
from ..functions.user import as_function
from ..measures.measure import Measure
from ..measures.mixing import Conditional
from ..measures.pushforward import Lazy
from ..quadrature.frame import inside
from .kernel import Kernel
from .transition import transition

LEAST_LOG_CHANCE = -600.0
"""Rarer acceptances are raised to this, so that the law of an accepted move always exists."""


def _refuse(*_: object) -> NoReturn:
    raise DefinitionError(
        "a Metropolis kernel stays put with positive probability, so it has no density and is "
        "outside the paper's setting. It supports the claims invariant and, in one dimension, "
        "curvature; make other claims about its proposal"
    )


class MetropolisKernel(Kernel):
    def __init__(
        self,
        proposal: Kernel,
        target: Measure,
        acceptance: Callable[..., Any] | None = None,
        y_range: Any = None,
    ) -> None:
        self.proposal, self.target, dim = proposal, target, proposal.dim
        self._set_spaces(dim, dim, None, proposal.y_range if y_range is None else y_range)
        # The chain never leaves the target's support.
        self.y_range = self.y_range.clip(target.support[:, :1], target.support[:, 1:])
        self.acceptance = acceptance and as_function(acceptance, dim, dim, role="acceptance rule")
        self.potential = Vectorised(_refuse, (dim, dim), gradient=_refuse, call=_refuse)

    @cached_property
    def proposals(self) -> Conditional:
        return transition(self.proposal, self.target)

    def log_moves(self, x: Array, y: Array) -> tuple[Array, Array]:
        """The log density of proposing x from y, and the log chance of accepting it."""
        x, y = aligned((x, y))
        with np.errstate(all="ignore"):
            forward = self.proposals.paired(x, y)[0]
            if self.acceptance is None:
                gain = self._log_target(x) - self._log_target(y)
                ratio = gain + self.proposals.paired(y, x)[0] - forward
            else:
                ratio = np.log(self._checked(self.acceptance.values(x, y), x, y))
        # As in sampler code, a ratio that is not a number rejects.
        return forward, np.minimum(np.where(np.isnan(ratio), -np.inf, ratio), 0.0)

    def _log_target(self, x: Array) -> Array:
        within, levels = inside(x, self.target.support), np.full(len(x), -np.inf)
        if within.any():
            levels[within] = -self.target.potential.values(x[within])
        return levels

    @staticmethod
    def _checked(chances: Array, x: Array, y: Array) -> Array:
        if (negative := np.flatnonzero(chances < -1e-12)).size:
            row = negative[np.abs(np.hstack([x, y])[negative]).sum(axis=1).argmin()]
            raise DefinitionError(
                f"the acceptance rule gives {chances[row]:.6g} for the move from y = {y[row]} to "
                f"x = {x[row]}. Return the probability or the ratio, not its logarithm"
            )
        return chances

    def _law(self, y: Array) -> Measure:
        def potential(x: Array) -> Array:
            proposed, accepted = self.log_moves(x, y[None])
            return np.asarray(-proposed - np.maximum(accepted, LEAST_LOG_CHANCE))

        moves = Measure(Vectorised(potential, (self.dim,)), support=self.proposal.support)
        return Lazy(y, moves, Vectorised(_refuse, (self.dim,), gradient=_refuse, call=_refuse))

    def log_density(self, x: Array, y: Array) -> Array:
        _refuse()

    def score(self, x: Array, y: Array) -> Derivative:
        _refuse()


def metropolis(
    proposal: Kernel,
    target: Measure | Callable[..., Any],
    acceptance: Callable[..., Any] | None = None,
    y_range: Any = None,
) -> MetropolisKernel:
    """Draw x from the proposal at y, and move there with the Metropolis-Hastings probability.

    `target` is a measure or its potential. `acceptance(x, y)` replaces that probability by your
    own, for the move from y to x; values above 1 count as 1.
    """
    if not isinstance(proposal, Kernel) or isinstance(proposal, MetropolisKernel):
        raise TypeError(
            f"the proposal must be a kernel with a density, like ts.ula(V, step), not {proposal!r}"
        )
    if not isinstance(target, Measure):
        target = Measure(target, proposal.dim)
    if not proposal.dim == proposal.y_dim == target.dim:
        raise ValueError(
            f"the proposal goes from dimension {proposal.y_dim} to {proposal.dim} and the target "
            f"has dimension {target.dim}; all three must be the same"
        )
    return MetropolisKernel(proposal, target, acceptance, y_range)
