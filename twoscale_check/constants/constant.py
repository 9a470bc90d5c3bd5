"""A sharp constant with the evidence for it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from ..arguments import Array
from ..quadrature.estimate import Estimate


class Sides(NamedTuple):
    """A claim of c says left <= c * right. Both may be scaled by exp(-log_scale) to fit a float."""

    left: Estimate
    right: Estimate
    log_scale: float = 0.0


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Constant(Estimate):
    """An estimate of a supremum: `witness` forces `lower`, and `upper` may be infinite."""

    kind: str
    """The keyword that claims it, such as "poincare"."""
    subject: Any
    witness: Any
    confirm: Callable[[], Sides]
    """Evaluates the inequality at the witness afresh; call it inside `independently()`."""
    basis: Literal["proved", "numerical"] = "numerical"
    at: Array | None = None
    searched: str = ""
    """Where the solver looked, in words."""
    escalate: Callable[[float], "Constant"] | None = None
    """For a supremum far out: the mildest witness that beats a given claim, or else the best."""
    profile: tuple[Array, Array] | None = None
    """For a kernel: the points y that were tried, and the constant at each."""
    resolution: float | None = None
    """For a randomised rule: the smallest relative understatement that would be caught."""

    def __repr__(self) -> str:
        upper = "" if self.upper == math.inf else f", upper={self.upper:.12g}"
        return f"Constant({self.kind}={self.value:.12g}, lower={self.lower:.12g}{upper})"

    def _repr_html_(self) -> str:
        from ..report.notebook import as_html

        return as_html(self)

    def plot(self, claimed: float | None = None) -> Any:
        """A matplotlib figure: the density with the witness, and a kernel's constant against y."""
        from ..report.notebook import as_figure

        return as_figure(self, claimed)


def restated(constant: Constant, **fields: Any) -> Constant:
    """With these fields replaced, in every escalation of it too."""
    further = constant.escalate
    escalate = further and (lambda claim: restated(further(claim), **fields))
    return replace(constant, escalate=escalate, **fields)
