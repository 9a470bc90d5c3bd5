"""The outcome of one check as plain data, which survives a trip through JSON."""

from dataclasses import dataclass, field
from typing import Literal

Verdict = Literal["falsified", "survived", "inconclusive", "error", "not_applicable"]


@dataclass(frozen=True)
class Plot:
    """Named curves (x, y), or contours of `surface` over the axes in its first two entries."""

    title: str
    x_label: str
    y_label: str
    curves: dict[str, tuple[list[float], list[float]]] = field(default_factory=dict)
    level: float | None = None
    surface: tuple[list[float], list[float], list[list[float]]] | None = None


@dataclass(frozen=True)
class Example:
    """Arguments of a conjecture, by name: as formulas, and as code that rebuilds them exactly."""

    formulas: dict[str, str]
    code: dict[str, str]
    left: str
    right: str
    ratio: float | None = None


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    inequality: str = ""
    latex: str = ""
    reason: str = ""
    """The cause and remedy, unless the verdict is `falsified` or `survived`."""
    location: str = ""
    dim: int | None = None
    claimed: float | None = None
    found: float | None = None
    tightness: float | None = None
    margin: float | None = None
    statement: str | None = None
    form: Literal["printed", "corrected"] | None = None
    expected: Verdict = "survived"
    counterexample: Example | None = None
    """The simplest one."""
    worst: Example | None = None
    """The worst violation or, on a pass, the closest approach."""
    origin: Literal["search", "replay", "pinned"] | None = None
    certified: bool | None = None
    details: dict[str, str] = field(default_factory=dict)
    """Labelled lines for the reader, in order."""
    plots: list[Plot] = field(default_factory=list)
    script: str | None = None
    """Source of a stand-alone program that reproduces the counterexample."""
