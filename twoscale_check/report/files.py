"""One writer for each report file. Each returns a line that says what it wrote."""

import hashlib
import json
import math
import re
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..search.result import Result

JSON_FORMAT = 1
LONGEST_STEM = 100
_ENCODING = "# coding: utf-8"
"""Python would take a name that contains "coding:" for the encoding, were it to come first."""


def write_json(path: Path, results: Mapping[str, Result], complete: bool) -> str:
    entries = [
        {"id": name, **asdict(result), "plots": None, "script": None}
        for name, result in results.items()
    ]
    report = _strict({"format": JSON_FORMAT, "complete": complete, "results": entries})
    _write(path, json.dumps(report, indent=2, allow_nan=False) + "\n")
    return f"wrote {path}"


def _strict(value: Any) -> Any:
    """Without the fields that do not apply, and with infinities as strings."""
    if isinstance(value, dict):
        members = ((key, _strict(member)) for key, member in value.items())
        return {key: member for key, member in members if member not in (None, "", {})}
    if isinstance(value, list):
        return [_strict(member) for member in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


def write_page(path: Path, results: Mapping[str, Result], complete: bool) -> str:
    from .page import page

    _write(path, page(results, complete))
    return f"wrote {path}"


def write_scripts(directory: Path, results: Mapping[str, Result], complete: bool) -> str:
    falsified = {name: r.script for name, r in results.items() if r.verdict == "falsified"}
    written: set[str] = set()
    for name, script in falsified.items():
        if script:
            stem = _stem(name, written)
            written.add(stem.lower())
            _write(directory / f"{stem}.py", f"{_ENCODING}\n# Counterexample to {name!a}\n{script}")
    missing = len(falsified) - len(written)
    return f"wrote {len(written)} witness script(s) to {directory}" + (
        f"; {missing} counterexample(s) have none, and their notes say why" if missing else ""
    )


def _stem(name: str, used: set[str]) -> str:
    """A file name that is safe everywhere, also where case is ignored."""
    stem = re.sub(r"[^A-Za-z0-9]+", "_", name.replace(".py::", "::")).strip("_")
    if len(stem) <= LONGEST_STEM and stem.lower() not in used:
        return stem
    return f"{stem[-LONGEST_STEM:]}_{hashlib.sha256(ascii(name).encode()).hexdigest()[:8]}"


def _write(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8", errors="backslashreplace")
