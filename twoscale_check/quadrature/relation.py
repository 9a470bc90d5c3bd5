"""An inequality or identity between two estimates, and whether their errors let it be decided."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NoReturn

from ..errors import Inconclusive
from .choices import choose, note_branch
from .estimate import PLAIN_ROUNDING, Estimate, Quantity, lifted
from .intervals import Interval, widened

Status = Literal["holds", "violated", "undecided"]


def _exceeds(a: Interval, b: Interval) -> bool:
    """With a little room, because even an `exact` number may be the result of float arithmetic."""
    return widened(a, PLAIN_ROUNDING)[0] > widened(b, PLAIN_ROUNDING)[1]


@dataclass(frozen=True, eq=False, repr=False)
class Relation:
    """left <= right or, for an identity, left = right."""

    left: Estimate
    right: Estimate
    identity: bool = False

    @cached_property
    def status(self) -> Status:
        """`holds` includes a tie within the error; `certain` excludes it."""
        if self._fault:
            return "undecided"
        if self._fails_on(*((side.lower, side.upper) for side in (self.left, self.right))):
            return "violated"
        return "undecided" if self.looks_violated or self.margin == -math.inf else "holds"

    @property
    def looks_violated(self) -> bool:
        """Whether the best estimates break it, whatever the bounds that they come with."""
        return not self._fault and self._fails_on(self.left.likely, self.right.likely)

    @property
    def certain(self) -> bool:
        """Whether it holds beyond its error."""
        if self.status != "holds" or self.left.upper > self.right.lower:
            return False
        return not self.identity or self.right.upper <= self.left.lower

    @property
    def reason(self) -> str:
        """Why it is undecided; otherwise empty."""
        if self.status != "undecided":
            return ""
        if not (self._fault or self.looks_violated):
            return f"a side of {self} overflowed; compare logarithms instead"
        return self._fault or (
            f"{self} looks violated, but a side is known only as a bound, "
            "and the bound points the wrong way to show it"
        )

    @property
    def ratio(self) -> float | None:
        """left / right, above 1 for a violation; None for identities and non-positive sides."""
        if self.identity or not (self.left.value >= 0 and self.right.likely[0] > 0):
            return None
        ratio = self.left.value / self.right.value
        return None if math.isnan(ratio) else ratio

    @property
    def margin(self) -> float:
        """The room that is left, negative for a violation."""
        gap = 0.0 if self.left.value == self.right.value else self.right.value - self.left.value
        return -abs(gap) if self.identity and gap else gap

    @cached_property
    def _fault(self) -> str:
        for name, side in (("left", self.left), ("right", self.right)):
            if side.doubt:
                return side.doubt
            if math.isnan(side.value):
                return f"the {name} side is not a number"
            if side.likely == (-math.inf, math.inf):
                return f"the error of the {name} side is unbounded"
        return ""

    def _fails_on(self, left: Interval, right: Interval) -> bool:
        return _exceeds(left, right) or (self.identity and _exceeds(right, left))

    def __bool__(self) -> bool:
        note_branch(self)
        if self.status == "undecided":
            raise Inconclusive(self.reason)
        holds = self.status == "holds"
        return choose(holds, self.certain, holds)

    def __and__(self, other: object) -> NoReturn:
        raise TypeError(
            "& and | cannot join relations; return a tuple of them to state each, "
            "and write `a or b` for either"
        )

    __or__ = __and__

    def __repr__(self) -> str:
        return f"{self.left} {'=' if self.identity else '<='} {self.right}"


def equal(a: Quantity, b: Quantity) -> Relation:
    """The identity a = b, which fails only if the two differ by more than their errors."""
    return Relation(lifted(a), lifted(b), identity=True)
