"""Integration in four dimensions and more, by randomised quasi-Monte Carlo."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from ..arguments import EPSILON, Array
from ..evaluation import check_time, is_independent
from ..settings import current_settings
from .estimate import Estimate
from .region import Integral, Integrand

Replicate = tuple[Array, Array]
"""Points, and the logarithms of their weights for Lebesgue measure."""

FIT, RULE, INTEGRATE = range(3)
"""Purposes, each with its own random numbers: nothing is judged on the points it was fitted to."""
REPLICATES = 32
STANDARD_ERRORS = 8.7
"""Student's t with 31 degrees of freedom is this far from 0 with probability under 1e-9."""
_LEAST_EFFECTIVE = 300
"""Below this many effective points, the spread of the replicates says little about the error."""
_HEAVIEST_TAIL = 0.7
"""The Pareto shape of the largest terms beyond which their mean is not to be trusted."""
_TAIL_TERMS = 200
_UNSEEN = 21.0
"""An event that n points all miss has probability below this / n, except once in 1e9."""
_LARGEST_LOG = 720.0
"""A little above the logarithm of the largest float."""
OVERFLOWS = "the integrand overflows where it has mass, so its integral may be infinite"


def stream(purpose: int) -> np.random.Generator:
    """Random numbers that differ with the purpose, the seed, and in a confirmation."""
    seed = current_settings().seed
    return np.random.default_rng([purpose, is_independent(), abs(seed or 0)])


def replicate_size(dim: int) -> int:
    doublings = 2 if current_settings().effort == "thorough" else 0
    return int(2 ** (int(np.clip(math.log2(2**17 / dim), 7, 12)) + doublings))


def sampled_integrals(integrand: Integrand, replicates: Iterable[Replicate]) -> list[Integral]:
    with np.errstate(all="ignore"):
        logs, factor, noise = np.stack(list(_evaluated(integrand, replicates)), axis=2)
        return [_integral(*row) for row in zip(logs, factor, noise, strict=True)]


def _evaluated(integrand: Integrand, replicates: Iterable[Replicate]) -> Iterator[Array]:
    for points, log_weights in replicates:
        check_time()
        log_weight, factor, noise = integrand(points)
        yield np.array(np.broadcast_arrays(np.atleast_2d(log_weight + log_weights), factor, noise))


def _integral(logs: Array, factor: Array, noise: Array) -> Integral:
    """From terms of shape (replicates, n)."""
    sound = np.isfinite(logs) & np.isfinite(factor) & np.isfinite(noise)
    top = float(np.max(logs, where=sound, initial=-np.inf))
    top = top if top > -math.inf else 0.0
    height = np.where(sound, np.exp(logs - top), 0.0)
    terms = np.where(sound, height * factor, 0.0)
    sums, sizes = terms.sum(axis=1), np.abs(terms).ravel()
    error = STANDARD_ERRORS * sums.std(ddof=1) / math.sqrt(len(sums))
    blur = np.sum(height * noise, where=sound) / len(sums)
    error += blur + 8 * EPSILON * (1 + abs(top)) * sizes.sum() / len(sums)
    broken = ~sound & (logs > top - 50)
    overflown = logs + factor == np.inf
    if (broken & overflown).any():
        return Integral(top, Estimate(math.inf, lower=sums.mean() - error))
    doubt = None
    if broken.any() or np.isnan(logs).mean() > 0.05:
        doubt = "the integrand is not a number at some of the sampled points"
    elif (logs[overflown] + _LARGEST_LOG > top).any():
        doubt = OVERFLOWS
    elif not sizes.any():
        # Nothing was seen, so the integrand is taken for the indicator of a rare event.
        return Integral(0.0, Estimate(0.0, _UNSEEN / sizes.size + error * math.exp(min(top, 700))))
    elif sizes.sum() / len(sums) > blur:
        doubt = _degeneracy(sizes / sizes.max())
    return Integral(top, Estimate(sums.mean(), error, doubt))


def _degeneracy(sizes: Array) -> str | None:
    effective = sizes.sum() ** 2 / (sizes @ sizes)
    largest = np.partition(sizes, -_TAIL_TERMS)[-_TAIL_TERMS:]
    hill_estimate = np.log(largest / largest[0]).mean()
    if effective >= _LEAST_EFFECTIVE and hill_estimate <= _HEAVIEST_TAIL:
        return None
    return (
        f"the importance weights degenerate ({effective:.0f} effective points of {sizes.size}): "
        "the integrand has its mass where few points fall"
    )
