"""Simplifying an example: plainer families first, then rounder numbers."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from .hunt import Hunt
from .recipes import Address, Gene
from .trials import Trial

_LARGE = 1e4


def clutter(trial: Trial) -> float:
    """Roughly how much a person has to read."""
    return sum(1 + _clutter(gene, gene.value) for gene in trial.recipe.values())


def _clutter(gene: Gene, value: Any) -> float:
    if value == gene.simplest:
        return 0.0
    if gene.axis and gene.continuous:
        return gene.axis.clutter(value)
    distance = abs(value - gene.simplest) if gene.axis else 1
    return float(2 - 1 / (1 + distance))


def shrink(hunt: Hunt, start: Trial, budget: float) -> None:
    """Add ever simpler confirmed counterexamples to the hunt."""
    best = start

    def accepts(changes: dict[Address, Any]) -> bool:
        nonlocal best
        trial = hunt.changed(best, changes)
        if clutter(trial) < clutter(best) and hunt.confirms(trial):
            best = trial
        return best is trial

    with hunt.allowance(budget):
        before = None
        while best is not before:
            before = best
            for depth in range(1, max(map(len, best.recipe), default=0)):
                for group in dict.fromkeys(address[:depth] for address in best.recipe):
                    inside = [a for a in best.recipe if a[:depth] == group]
                    if len(inside) > 1 and any(_is_cluttered(best, a) for a in inside):
                        accepts(dict.fromkeys(inside))
            for address in list(best.recipe):
                if _is_cluttered(best, address):
                    any(accepts({address: value}) for value in _simpler(best.recipe[address]))


def _is_cluttered(trial: Trial, address: Address) -> bool:
    gene = trial.recipe.get(address)
    return gene is not None and gene.value != gene.simplest


def _simpler(gene: Gene) -> Iterator[Any]:
    yield gene.simplest
    if gene.axis and gene.continuous:
        value = gene.value if math.isfinite(gene.value) else math.copysign(1e300, gene.value)
        # An unbounded st.floats can draw a number beyond the axis along which it is moved.
        axis = replace(gene.axis, low=min(gene.axis.low, value), high=max(gene.axis.high, value))
        if abs(value) > _LARGE:
            yield math.copysign(10.0 ** (round(math.log10(abs(value))) // 2), value)
        limit = axis.clutter(gene.value)
        yield from (n for n in dict.fromkeys(axis.roundings(value)) if axis.clutter(n) < limit)
    elif gene.axis:
        distance = gene.value - gene.simplest
        sign = 1 if distance > 0 else -1
        yield gene.simplest + sign
        halvings = range(1, abs(distance).bit_length())
        yield from (gene.value - sign * (abs(distance) >> n) for n in halvings)
