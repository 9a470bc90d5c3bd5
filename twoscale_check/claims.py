"""Claims about measures and kernels, checked for sense at the line that makes them."""

import difflib
import math
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypedDict, Unpack

import numpy as np

from . import ledger
from .arguments import Array, checked_matrix

if TYPE_CHECKING:
    from .functions.phi import Phi

Expectation = Literal["survived", "falsified"]
MEASURE_KINDS = ("poincare", "log_sobolev", "phi_sobolev")
AGREEMENTS = ("invariant", "same_as")


class Statements(TypedDict, total=False):
    """The keywords that each make a claim."""

    poincare: float
    log_sobolev: float
    phi_sobolev: "Mapping[Phi, float]"
    exc: float
    exc_l1: float
    var: float
    mgf: float
    curvature: float
    invariant: "Claimable"
    same_as: "Claimable"


@dataclass(frozen=True, eq=False)
class Claim:
    """`value` is the constant, or for an agreement the other measure or kernel."""

    subject: Any
    kind: str
    value: Any
    phi: "Phi | None" = None
    metric: Array | None = None
    expect: Expectation = "survived"
    name: str | None = None
    file: str = ""
    line: int = 0
    namespace: dict[str, Any] = field(default_factory=dict, repr=False)
    """Of the module whose import made the claim."""

    @property
    def factor(self) -> float:
        """The c with which the claim reads left <= c * right."""
        return float(1 - self.value if self.kind == "curvature" else self.value)


class Claimable:
    """Gives measures and kernels their `claim` method."""

    is_kernel: ClassVar[bool] = False
    dim: int

    def claim(
        self,
        *,
        metric: Any = None,
        expect: Expectation = "survived",
        name: str | None = None,
        **statements: Unpack[Statements],
    ) -> Self:
        """State constants for `pytest --twoscale` to check, and return this object.

        Measures take `poincare`, `log_sobolev` and `phi_sobolev={phi: c}`; on a kernel these
        mean "for every y". Kernels also take `exc`, `exc_l1`, `var`, `mgf`, `curvature` (a lower
        bound), `invariant=measure` and `same_as=kernel`. `metric=M` measures distance by vᵀMv,
        `expect="falsified"` marks claims that must fail, and `name` sets their pytest id.
        """
        __tracebackhide__ = True
        if expect not in ("survived", "falsified"):
            raise ValueError(f'expect must be "survived" or "falsified", not {expect!r}')
        if name is not None and not (isinstance(name, str) and name):
            raise TypeError(f"name must be a string that is not empty, not {name!r}")
        caller, namespace = sys._getframe(1), ledger.running_module()
        file, line = caller.f_code.co_filename, caller.f_lineno
        for claim in parse_claims(self, statements, metric):
            ledger.record(
                replace(claim, expect=expect, name=name, file=file, line=line, namespace=namespace)
            )
        return self

    @property
    def claims(self) -> tuple[Claim, ...]:
        """What has been claimed about this object, in order."""
        return tuple(claim for claim in ledger.CLAIMS if claim.subject is self)


def parse_claims(
    subject: Claimable, statements: Mapping[str, Any], metric: Any = None
) -> list[Claim]:
    """One claim for each keyword and each Φ, without recording them."""
    if not statements:
        raise TypeError("claim() needs something to check, as in claim(poincare=1.0)")
    claims = [claim for item in statements.items() for claim in _parse(subject, *item)]
    if metric is None:
        return claims
    if set(statements) <= set(AGREEMENTS):
        raise TypeError("metric has no bearing on invariant or same_as; leave it out")
    matrix = checked_matrix(metric, subject.dim, "metric")
    return [replace(claim, metric=matrix) for claim in claims]


def _parse(subject: Claimable, kind: str, value: Any) -> Iterator[Claim]:
    _check_kind(subject, kind)
    if kind in AGREEMENTS:
        yield Claim(subject, kind, _checked_partner(subject, kind, value))
    elif kind == "phi_sobolev":
        for phi, constant in _checked_phis(value).items():
            yield Claim(subject, kind, _checked_constant(constant, kind), phi)
    else:
        yield Claim(subject, kind, _checked_constant(value, kind))


def _check_kind(subject: Claimable, kind: str) -> None:
    kinds = list(Statements.__annotations__)
    if kind not in kinds:
        spellings = {word: word for word in [*kinds, "metric", "expect", "name"]}
        spellings |= {"lsi": "log_sobolev", "pi": "poincare", "kappa": "curvature"}
        close = difflib.get_close_matches(kind.lower(), spellings, n=1)
        hint = f" Did you mean {spellings[close[0]]}?" if close else ""
        raise TypeError(f"{kind!r} is not a claim.{hint} The claims are {', '.join(kinds)}")
    if not subject.is_kernel and kind not in MEASURE_KINDS:
        raise TypeError(
            f"{kind} is a claim about a kernel, and this is a measure, "
            f"which takes {', '.join(MEASURE_KINDS)}"
        )


def _checked_constant(value: Any, kind: str) -> float:
    number = np.asarray(getattr(value, "value", value))  # an Estimate stands for its value
    if number.size != 1 or not (
        number.dtype.kind in "iufO" and hasattr(number.item(), "__float__")
    ):
        raise TypeError(f"{kind} must be one real number, not {value!r}")
    constant = float(number.item())
    if math.isnan(constant):
        raise ValueError(f"{kind} is NaN; check the formula that gave it")
    if constant < 0 and kind != "curvature":
        raise ValueError(f"{kind} cannot be negative, but is {constant}")
    return constant


def _checked_phis(value: Any) -> "Mapping[Phi, Any]":
    from .functions.phi import Phi

    if not (isinstance(value, Mapping) and value and all(isinstance(phi, Phi) for phi in value)):
        raise TypeError(
            "phi_sobolev must map each Φ to its constant, "
            f"as in {{ts.power_phi(1.5): 1.0}}, not {value!r}"
        )
    return value


def _checked_partner(kernel: Any, kind: str, other: Any) -> Claimable:
    wants_kernel = kind == "same_as"
    if not isinstance(other, Claimable) or other.is_kernel != wants_kernel:
        raise TypeError(
            f"{kind} must be a {'kernel' if wants_kernel else 'measure'}, not {other!r}"
        )
    ours, theirs = (kernel.dim, kernel.y_dim), (other.dim, getattr(other, "y_dim", other.dim))
    if ours != theirs:
        raise ValueError(
            f"{kind} needs matching dimensions, but the kernel has (dim, y_dim) = {ours} "
            f"and the other needs {theirs}; set dim on both"
        )
    return other
