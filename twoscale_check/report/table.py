"""The table of verdicts, as cells for any format and as lines for the terminal."""

from collections import Counter
from collections.abc import Iterator, Mapping
from textwrap import shorten

from ..search.result import Result

HEADINGS = ("check", "verdict", "dim", "claimed", "found", "tightness", "note")
NOTE_WIDTH = 90
PAPER = "paper"
"""Stands for a file name in the ids of the catalogue."""
CAVEAT = "survived means that no counterexample was found; it is not a proof"


def status(result: Result) -> str:
    if result.verdict == "survived" and result.is_measurement:
        return "measured"
    if result.expected == result.verdict != "survived":
        return f"{result.verdict} as expected"
    if result.verdict == "survived" != result.expected:
        return "survived unexpectedly"
    return result.verdict


def colour(result: Result) -> str:
    if result.verdict == result.expected:
        return "green"
    return "yellow" if result.verdict in ("inconclusive", "not_applicable") else "red"


def cells(name: str, result: Result) -> tuple[str, ...]:
    closeness = _number(result.tightness)
    if not closeness and result.margin is not None:
        closeness = f"margin {result.margin:.2g}"
    numbers = map(_number, (result.dim, result.claimed, result.found))
    return name, status(result), *numbers, closeness, _note(result)


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.7g}"


def _note(result: Result) -> str:
    note = result.reason
    if result.counterexample:
        shown = "; ".join(f"{key} = {text}" for key, text in result.counterexample.formulas.items())
        note = f"certified; {shown}" if result.certified else shown
    return shorten(note, NOTE_WIDTH, placeholder=" ...")


def tally(results: Mapping[str, Result]) -> str:
    counts = Counter(map(status, results.values()))
    return ", ".join(f"{count} {name}" for name, count in sorted(counts.items()))


def split(results: Mapping[str, Result]) -> tuple[dict[str, Result], dict[str, dict[str, Result]]]:
    """What the user asked for or must act on, and by kernel the theorems applied unasked."""
    main: dict[str, Result] = {}
    applied: dict[str, dict[str, Result]] = {}
    for name, result in results.items():
        if result.statement and not name.startswith(f"{PAPER}::") and colour(result) != "red":
            applied.setdefault(name.rpartition("::")[0], {})[name] = result
        else:
            main[name] = result
    return main, applied


def _folded_cells(kernel: str, results: Mapping[str, Result]) -> tuple[str, ...]:
    ratios = [result.tightness for result in results.values() if result.tightness is not None]
    return (
        f"{kernel}::*",
        "theorems",
        "",
        "",
        "",
        _number(max(ratios, default=None)),
        tally(results),
    )


def terminal_lines(results: Mapping[str, Result], verbose: bool) -> Iterator[tuple[str, str]]:
    """Each line with its colour. Unless `verbose`, a kernel's theorems share one line."""
    main, applied = (results, {}) if verbose else split(results)
    rows = [(HEADINGS, "bold"), *((cells(name, r), colour(r)) for name, r in main.items())]
    rows += [(_folded_cells(kernel, theorems), "") for kernel, theorems in applied.items()]
    columns = zip(*(row for row, _ in rows), strict=True)
    widths = [max(map(len, column)) if any(column[1:]) else 0 for column in columns]
    for row, tint in rows:
        padded = (cell.ljust(width) for cell, width in zip(row, widths, strict=True) if width)
        yield "  ".join(padded).rstrip(), tint
    yield "; ".join(filter(None, [tally(main), "-v lists the theorems" * bool(applied)])), ""
    if "survived" in map(status, results.values()):
        yield f"({CAVEAT})", ""
