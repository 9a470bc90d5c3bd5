"""Draws from any Hypothesis strategy that can be repeated with some of their choices changed.

A strategy is a function of the primitive choices that its backend makes. Ours files each choice
under its place in the tree of nested draws, so changing one argument leaves the others alone.
This is the only module that uses Hypothesis' backend interface.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from random import Random
from typing import Any, NamedTuple

from hypothesis.control import BuildContext
from hypothesis.errors import StopTest, UnsatisfiedAssumption
from hypothesis.internal.conjecture.choice import choice_from_index, choice_permitted
from hypothesis.internal.conjecture.data import ConjectureData
from hypothesis.internal.conjecture.providers import HypothesisProvider, PrimitiveProvider
from hypothesis.reporting import with_reporter
from hypothesis.strategies import SearchStrategy

from .axes import Axis

Address = tuple[Any, ...]
"""The argument's name, and then the path through the draws that built it."""

_REACH = 1e6
"""How far the search moves a number that has no bound."""
_FEW = 1000
_TYPES = {"boolean": bool, "integer": int, "float": float, "string": str, "bytes": bytes}


class Rejected(BaseException):
    """This example does not meet the hypotheses. Not an Exception, so that nothing swallows it."""


class Gene(NamedTuple):
    """One choice. Floats and integers have an `axis` to move along."""

    value: Any
    simplest: Any
    axis: Axis | None = None

    @property
    def continuous(self) -> bool:
        return isinstance(self.value, float)


Recipe = Mapping[Address, Gene]


@dataclass(frozen=True)
class Source:
    """Choices that are `known` are kept. The rest are simplest, or random with chance `variety`."""

    known: Callable[[Address, Gene], Any] = lambda address, simplest: None
    random: Random | None = None
    variety: float = 1.0
    fixed: Mapping[str, Any] = field(default_factory=dict)
    """Arguments that are given rather than drawn."""


def following(recipe: Recipe, changes: Mapping[Address, Any]) -> Callable[[Address, Gene], Any]:
    """Knows the recipe's choices but for the changes, in which None stands for the simplest."""
    # After a change of family, a place may hold a number with another meaning.
    reshaped = any(address in recipe and not recipe[address].continuous for address in changes)

    def known(address: Address, simplest: Gene) -> Any:
        gene = recipe.get(address)
        if gene is None or (reshaped and gene.axis != simplest.axis):
            return None
        return changes.get(address, gene.value)

    return known


class _Unprimed(HypothesisProvider):
    def _maybe_draw_constant(self, *args: Any, **kwargs: Any) -> None:
        """Constants lifted from whatever modules are loaded would make seeds irreproducible."""


class Tape(PrimitiveProvider):
    """A Hypothesis backend that takes its choices from a `Source`, and records them."""

    def __init__(self, source: Source) -> None:
        super().__init__(None)
        self.source = source
        self.recipe: dict[Address, Gene] = {}
        self.notes: list[str] = []
        self.argument = ""
        self._path: list[int] = []
        self._next = 0

    def begin(self, argument: str) -> None:
        self.argument, self._path, self._next = argument, [], 0

    def span_start(self, label: int, /) -> None:
        self._path.append(self._next)
        self._next = 0

    def span_end(self, discard: bool, /) -> None:
        if not self._path:  # Hypothesis closes spans twice when it abandons an example.
            return
        if discard:  # A filter refused this draw, and its next attempt takes the same place.
            refused = (self.argument, *self._path)
            self.recipe = {a: g for a, g in self.recipe.items() if a[: len(refused)] != refused}
        self._next = self._path.pop() + (not discard)

    def _choose(
        self, simplest: Gene, fits: Callable[[Any], bool], fresh: Callable[[Random], Any]
    ) -> Any:
        address, random = (self.argument, *self._path, self._next), self.source.random
        self._next += 1
        value = self.source.known(address, simplest)
        if type(value) is not type(simplest.value):
            varied = random is not None and random.random() < self.source.variety
            value = fresh(random) if random and varied else simplest.value
        if simplest.axis and not fits(value):
            value = type(value)(simplest.axis.clip(value))
        self.recipe[address] = gene = simplest._replace(value=value) if fits(value) else simplest
        return gene.value

    def draw_number(self, axis: Axis) -> Any:
        simplest = Gene(axis.simplest, axis.simplest, axis)
        return self._choose(simplest, lambda value: axis.low <= value <= axis.high, axis.sample)

    def _draw(self, kind: Any, constraints: Any) -> Any:
        simplest = _TYPES[kind](choice_from_index(0, kind, constraints))
        axis = _axis(constraints, simplest) if kind in ("integer", "float") else None

        def fresh(random: Random) -> Any:
            if axis and kind == "float" and random.random() < 0.8:
                return axis.sample(random)
            if axis and kind == "integer" and axis.high - axis.low < _FEW:
                return random.randint(int(axis.low), int(axis.high))
            data = ConjectureData(random=random, provider=_Unprimed)
            return getattr(data.provider, f"draw_{kind}")(**constraints)

        gene = Gene(simplest, simplest, axis)
        return self._choose(gene, lambda value: choice_permitted(value, constraints), fresh)

    def draw_boolean(self, p: float = 0.5) -> Any:
        return self._draw("boolean", {"p": p})

    def draw_integer(self, min_value: Any = None, max_value: Any = None, **others: Any) -> Any:
        return self._draw("integer", {"min_value": min_value, "max_value": max_value, **others})

    def draw_float(self, **constraints: Any) -> Any:
        return self._draw("float", constraints)

    def draw_string(self, intervals: Any, **others: Any) -> Any:
        return self._draw("string", {"intervals": intervals, **others})

    def draw_bytes(self, min_size: int = 0, max_size: int = _FEW) -> Any:
        return self._draw("bytes", {"min_size": min_size, "max_size": max_size})


def _axis(constraints: Mapping[str, Any], simplest: float) -> Axis:
    """The range of `st.floats` or `st.integers`, on a scale that suits its width."""
    low, high = constraints["min_value"], constraints["max_value"]
    reach = _REACH * max(1.0, abs(simplest))
    low = simplest - reach if low is None or low < -1e100 else low
    high = simplest + reach if high is None or high > 1e100 else high
    if low > 1e-30 and high > 50 * low:
        return Axis(float(low), float(high), float(simplest), "log")
    is_wide = high - low > _FEW and math.isfinite(high - low)
    return Axis(float(low), float(high), float(simplest), "wide" if is_wide else "linear")


@contextmanager
def drawing(strategies: Mapping[str, SearchStrategy[Any]], tape: Tape) -> Iterator[dict[str, Any]]:
    """The arguments. Inside the block `st.data()` and Hypothesis' own `assume` work as usual."""
    data = ConjectureData(random=None, provider=tape)
    arguments = dict(tape.source.fixed)
    try:
        # In a final run, hypothesis.note and interactive draws say what they did.
        context = BuildContext(data, is_final=True, wrapped_test=drawing)
        with context, with_reporter(lambda note: tape.notes.append(str(note))):
            for name, strategy in strategies.items():
                if name not in arguments:
                    tape.begin(name)
                    arguments[name] = data.draw(strategy)
            tape.begin("")
            yield arguments
    except (StopTest, UnsatisfiedAssumption):
        raise Rejected("a filter or hypothesis.assume refused the example") from None
