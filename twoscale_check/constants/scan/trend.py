"""Whether values that are still rising where a search ends will level off."""

import math

import numpy as np

from ...arguments import Array

STEADY = 0.95
"""Gains that keep this share from one stride to the next, as a logarithm's do, have no bound."""
SLOWEST_DECAY = 0.9
SIGNIFICANT = 1e-4
"""The least relative gain in a stride that counts as growth."""


def still_to_gain(remoteness: Array, values: Array, errors: Array, stride: float = 10.0) -> float:
    """How much the running maximum has yet to rise as `remoteness` grows: 0, finite or inf.

    It compares the gains over the last three strides, each a factor `stride` in remoteness.
    """
    kept = np.flatnonzero(np.isfinite(values + errors) & (remoteness > 0) & (remoteness < math.inf))
    if len(kept) < 4:
        return 0.0
    kept = kept[np.argsort(remoteness[kept])]
    distance, values, errors = np.log(remoteness[kept]), values[kept], errors[kept]
    record = np.maximum.accumulate(values - errors)
    first = int(np.argmax(values + errors >= record[-1] - 1e-12 * abs(record[-1])))
    end, step = distance[first], math.log(stride)
    if end < distance[-1] - math.log(2.01) or end < distance[0] + 2 * step:
        return 0.0
    early, middle, late = np.diff(np.interp(end - step * np.arange(3, -1, -1), distance, record))
    if record[first] - np.interp(end - step / 4, distance, record) < late / 12:
        # It has all but levelled off within the last stride.
        early, middle, late = np.diff(
            np.interp(end - step * np.arange(3, -1, -1) / 4, distance, record)
        )
    steady = late >= STEADY * middle and middle >= STEADY * early
    # A bounded oscillation can set one late record by chance, but not two, nor double itself.
    repeated = middle > 0 or late > record[-1] / 2
    if steady and repeated and late > SIGNIFICANT * record[-1] + 30 * errors[first]:
        return math.inf
    if early <= 0 or late <= 0:
        return 0.0
    decay = min(math.sqrt(late / early), SLOWEST_DECAY)
    return float(late * decay / (1 - decay))
