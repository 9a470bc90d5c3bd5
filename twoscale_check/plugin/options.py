"""The options, each of which can be given on the command line or in the configuration file."""

from pathlib import Path
from typing import Any, NamedTuple

import pytest

TIMEOUTS = {"quick": 60.0, "default": 120.0, "thorough": 1800.0}
"""Seconds for one check, by effort."""


class Options(NamedTuple):
    twoscale: bool
    paper: bool
    claims_only: bool
    no_certify: bool
    json: Path | None
    html: Path | None
    witnesses: Path | None
    seed: int | None
    effort: Any
    inconclusive: str
    timeout: float


# The second entry is a type, or else the choices with the default first.
_DECLARED: dict[str, tuple[str, Any]] = {
    "twoscale": ("check the claims made about measures and kernels", bool),
    "paper": ("check the statements of the two-scale paper", bool),
    "claims_only": ("do not apply theorems to kernels, nor measure unclaimed objects", bool),
    "no_certify": ("do not try to prove counterexamples in ball arithmetic", bool),
    "json": ("write the results to this JSON file", Path),
    "html": ("write a self-contained page to this file", Path),
    "witnesses": ("write a script for each counterexample to this directory", Path),
    "seed": ("seed for the searches", int),
    "effort": ("how hard to search", ("default", "quick", "thorough")),
    "inconclusive": ("what an inconclusive check does", ("fail", "skip")),
    "timeout": (f"seconds for each check (default {TIMEOUTS['default']:g}; 0: no limit)", float),
}
_INI_TYPES: dict[Any, Any] = {bool: "bool", int: "int", float: "float"}


def _key(name: str) -> str:
    return name if name == "twoscale" else f"twoscale_{name}"


def flag(name: str) -> str:
    return "--" + _key(name).replace("_", "-")


def declare(parser: pytest.Parser) -> None:
    group = parser.getgroup("twoscale", "counterexamples to inequalities in sampling theory")
    for name, (description, kind) in _DECLARED.items():
        if kind is bool:
            form: dict[str, Any] = {"action": "store_true"}
        elif isinstance(kind, tuple):
            form = {"choices": kind}
        else:
            form = {"metavar": "PATH"} if kind is Path else {"metavar": "N", "type": kind}
        group.addoption(flag(name), default=None, help=description, **form)
        parser.addini(_key(name), description, type=_INI_TYPES.get(kind, "string"), default=None)
    parser.addini(
        "twoscale_files",
        "patterns for the files, besides test files, in which --twoscale looks",
        type="args",
        default=["*kernels.py"],
    )


def read(config: pytest.Config) -> Options:
    values = {name: _value(config, name, kind) for name, (_, kind) in _DECLARED.items()}
    if values["timeout"] is None:
        values["timeout"] = TIMEOUTS[values["effort"]]
    return Options(**values)


def _value(config: pytest.Config, name: str, kind: Any) -> Any:
    value, base = config.getoption(_key(name)), config.invocation_params.dir
    if value is None:
        try:
            value = config.getini(_key(name))
        except (TypeError, ValueError) as error:
            raise pytest.UsageError(f"{_key(name)} in {config.inipath}: {error}") from None
        base = config.inipath.parent if config.inipath else base
    if kind is bool:
        return bool(value)
    if kind is Path:
        return base / Path(value).expanduser() if value else None
    if isinstance(kind, tuple):
        if value and value not in kind:
            raise pytest.UsageError(f"{_key(name)} must be one of {', '.join(kind)}, not {value!r}")
        return value or kind[0]
    if value is not None and not value >= 0:
        raise pytest.UsageError(f"{flag(name)} must be 0 or more, not {value}")
    return value
