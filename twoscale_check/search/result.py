"""The outcome of one check as plain data, which survives a trip through JSON."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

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
    dotted: list[str] = field(default_factory=list)
    """The curves that are separate samples, and so not joined up."""


@dataclass(frozen=True)
class Example:
    """Arguments of a conjecture, by name: as formulas, and as code that rebuilds them exactly."""

    formulas: dict[str, str]
    code: dict[str, str]
    left: str
    right: str
    ratio: float | None = None

    def rows(self) -> Iterator[tuple[str, str]]:
        yield from self.formulas.items()
        yield "left side", self.left
        yield "right side", self.right
        if self.ratio is not None:
            yield "ratio", f"{self.ratio:.10g}"
        if self.code:
            yield "as code", "\n".join(f"{name} = {code}" for name, code in self.code.items())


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

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Result":
        """The inverse of `dataclasses.asdict`."""
        examples = {key: Example(**data[key]) for key in ("counterexample", "worst") if data[key]}
        return cls(**{**data, **examples, "plots": [Plot(**plot) for plot in data["plots"]]})

    @property
    def is_measurement(self) -> bool:
        """Whether a constant was asked for, and nothing claimed about it."""
        return self.found is not None and self.claimed is None

    def headline(self) -> str:
        unexpected = self.expected not in ("survived", self.verdict)
        verdict = self.verdict + (f", but expected to be {self.expected}" if unexpected else "")
        return ": ".join(filter(None, [verdict, self.reason or self.inequality]))

    def rows(self) -> Iterator[tuple[str, str]]:
        """The labelled facts, apart from the examples."""
        if self.reason and self.inequality:
            yield "inequality", self.inequality
        if self.statement:
            yield "statement", self.statement + (f", as {self.form}" if self.form else "")
        numbers = {
            "claimed": self.claimed,
            "sharp constant": self.found,
            "tightness": self.tightness,
            "margin": self.margin,
            "dimension": self.dim,
        }
        yield from ((name, f"{n:.12g}") for name, n in numbers.items() if n is not None)
        yield from self.details.items()
        if self.location:
            yield "stated at", self.location

    def examples(self) -> Iterator[tuple[str, Example]]:
        if self.counterexample:
            source = {"replay": " (saved by an earlier run)", "pinned": " (pinned)"}
            yield "counterexample" + source.get(self.origin or "", ""), self.counterexample
        if self.worst and self.worst != self.counterexample:
            title = "worst violation" if self.claimed is None else "the solver's witness"
            yield title if self.counterexample else "closest approach", self.worst

    def text(self) -> str:
        """A note for a person to read."""
        parts = [f"{self.headline()}\n{_aligned(list(self.rows()))}"]
        parts += [f"{title}:\n{_aligned(list(shown.rows()))}" for title, shown in self.examples()]
        return "\n\n".join(part.rstrip() for part in parts)


def _aligned(rows: list[tuple[str, str]]) -> str:
    width = max((len(label) for label, _ in rows), default=0)
    new_line = "\n" + " " * (width + 4)
    return "\n".join(
        f"  {label:{width}}  {new_line.join(text.splitlines())}" for label, text in rows
    )


class VerdictError(AssertionError):
    """A check ended with a verdict other than the expected one."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return self.result.text()


@dataclass(frozen=True)
class Check:
    """Work that has a name before it is done."""

    name: str
    run: Callable[[], Result]
