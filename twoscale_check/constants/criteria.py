"""Sharp constants for how fast a kernel's law changes with the current point y.

Below, s = ∇_y log p_y(x) is the score, and expectations are under P_y.
"""

import math
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import tee
from typing import Any

import numpy as np

from ..arguments import Array, checked_matrix
from ..errors import DefinitionError
from ..evaluation import overridable
from ..kernels.kernel import Kernel
from ..measures.divergences import tv
from ..quadrature.estimate import Estimate
from .constant import Constant, Sides, restated
from .evidence import Evidence, evidence_from
from .response.base import Response, Trial
from .response.choice import Study, study_of
from .scan.scout import ZOOM
from .scan.table import Fatal, Sweep, shown
from .scan.trend import still_to_gain
from .supremum import supremum

CLOSE_ENOUGH = 3e-7
"""No further witnesses are tried once one forces all but this share of the constant."""


@overridable
def exc_constant(kernel: Kernel, *, metric: Any = None) -> Constant:
    """The least L with |E s f| <= L (E|∇f|²)^½ for every f and y."""
    return _criterion(kernel, "exc", metric)


@overridable
def exc_l1_constant(kernel: Kernel, *, metric: Any = None) -> Constant:
    """The least L with |E s f| <= L E|∇f| for every f and y."""
    return _criterion(kernel, "exc_l1", metric)


@overridable
def var_constant(kernel: Kernel, *, metric: Any = None) -> Constant:
    """The least L with E⟨u, s⟩² <= L² |u|² for every u and y."""
    return _criterion(kernel, "var", metric)


@overridable
def mgf_constant(kernel: Kernel, *, metric: Any = None) -> Constant:
    """The least L with log E exp⟨u, s⟩ <= L² |u|² / 2 for every u and y."""
    return _criterion(kernel, "mgf", metric)


@overridable
def curvature(kernel: Kernel, *, metric: Any = None) -> Constant:
    """The greatest κ with W1(P_y1, P_y2) <= (1 - κ) |y1 - y2| for every pair of points."""
    return _as_curvature(_criterion(kernel, "speed", metric))


def _as_curvature(speed: Constant) -> Constant:
    further, flipped = speed.escalate, 1 - speed
    return replace(
        speed,
        value=flipped.value,
        error=flipped.error if math.isfinite(flipped.value) else 0.0,
        lower=flipped.lower,
        upper=flipped.upper,
        kind="curvature",
        escalate=further and (lambda claim: _as_curvature(further(1 - claim))),
        profile=speed.profile and (speed.profile[0], 1 - speed.profile[1]),
    )


def _criterion(kernel: Kernel, kind: str, metric: Any) -> Constant:
    if not isinstance(kernel, Kernel):
        raise TypeError(f"expected a kernel, not {kernel!r}; wrap G(x, y) in ts.Kernel")
    matrix = None if metric is None else checked_matrix(metric, kernel.dim, "metric")
    study = study_of(kernel)
    key = (kind, None if matrix is None else matrix.tobytes())
    try:
        return study.run(lambda: study.remember(key, lambda: _solve(study, kind, matrix)))
    except Fatal as fault:
        raise DefinitionError(str(fault)) from None


def _solve(study: Study, kind: str, metric: Array | None) -> Constant:
    response = study.response(kind, metric)
    same = response.equivalent(kind)
    with np.errstate(all="ignore"):
        found = study.remember((response, same), lambda: response.search(same))
        jump = _across_jump(study.kernel, response, kind, found)
        return jump or supremum(found, study.terrain, partial(_at, study.kernel, response, kind))


@np.errstate(all="ignore")
def _at(kernel: Kernel, response: Response, kind: str, y: Array) -> Constant:
    trials = response.pair_trials(y) if kind == "speed" else response.trials(kind, y)
    return _forced(kernel, kind, response.read(kind, y).size, trials)


def _forced(kernel: Kernel, kind: str, size: Estimate, trials: Iterable[Trial]) -> Constant:
    """A constant of about this size, with the first witness that comes close to forcing it."""
    (evidence,) = tee((evidence_from(*trial) for trial in trials), 1)

    @np.errstate(all="ignore")
    def beating(level: float) -> Constant:
        tried: list[Evidence] = []
        for candidate in copy(evidence):
            tried.append(candidate)
            if candidate.lower > level:
                break
        best = max(tried, key=lambda candidate: candidate.lower)
        value, error = size.value, size.error
        if value < size.upper == math.inf and best.lower > 0:
            # A size fitted on a sample is biased; the witness's own ratio is not.
            value, error = best.estimate.value, max(best.estimate.error, error)
        return Constant(
            max(value, best.lower),
            error,
            size.doubt,
            lower=best.lower,
            upper=max(size.upper, best.lower),
            kind=kind,
            subject=kernel,
            witness=best.witness,
            confirm=best.sides,
            escalate=beating if size.value == math.inf else None,
        )

    if size.value == math.inf:
        return beating(100.0)
    return beating(size.value * (1 - CLOSE_ENOUGH) - 3 * size.error)


def _across_jump(kernel: Kernel, response: Response, kind: str, found: Sweep) -> Constant | None:
    """Derivatives in y miss a jump. Yet Exc(L) bounds W1, and Var(L) twice TV, by L |y1 - y2|."""

    def variation(first: Array, second: Array) -> Sides:
        return Sides(
            2 * tv(kernel.at(first), kernel.at(second)), response.norms.y_length(second - first)
        )

    sides: Callable[..., Sides] = variation if kind in ("var", "mgf") else response.pair_sides
    # Rounding also makes steps, but none far steeper than is usual. Test functions are preferred.
    rows = found.rows.select(found.rows.reliable)
    to_beat = 2 * np.median(rows.values) if len(rows.values) else 0.0
    if found.is_unbounded and kind != "speed":
        to_beat = max(to_beat, rows.best_lower)
    for path in response.terrain.paths:
        for cells in (feature.cells for feature in path.features if len(feature.cells)):
            pairs = [tuple(path.at(cell)) for cell in cells]
            trials = [Trial(pair, partial(sides, *pair)) for pair in pairs]
            ratios = np.array([evidence_from(*trial).lower or math.nan for trial in trials])
            gain = still_to_gain(1 / np.ptp(cells, axis=1), ratios, 0 * ratios, ZOOM**2)
            if gain == math.inf and np.nanmax(ratios) > to_beat:
                y = path.at(cells[-1].mean())
                searched = f"the law jumps, or moves infinitely fast, at y = {shown(y)}"
                constant = _forced(kernel, kind, Estimate(math.inf), trials)
                return restated(constant, at=y, searched=searched)
    return None
