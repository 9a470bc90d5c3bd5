"""Gathers results from test reports, and writes them out. Under xdist only the controller does."""

import json
import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from ..report.plain import legible
from .options import Options, flag

if TYPE_CHECKING:
    from ..search.result import Result


class Reporting:
    def __init__(self, config: pytest.Config, options: Options) -> None:
        self._config = config
        self._options = options
        self._encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        self._fallbacks: dict[str, tuple[int, str]] = {}
        self._received: dict[tuple[int, str], str] = {}
        self._results: dict[str, Result] = {}
        self._notes: list[str] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        if self._options.html and find_spec("matplotlib") is None:
            raise pytest.UsageError(
                "--twoscale-html needs matplotlib: pip install 'twoscale-check[report]'"
            )
        for name in ("json", "html", "witnesses"):
            if path := getattr(self._options, name):
                try:
                    _try_writing(path / f".probe-{os.getpid()}" if name == "witnesses" else path)
                except OSError as error:
                    raise pytest.UsageError(f"{flag(name)} cannot write {path}: {error}") from None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        sent = getattr(report, "twoscale", None)
        if sent and report.when == "setup" and report.passed:
            self._fallbacks[report.nodeid] = sent
        elif sent:
            self._received[sent[0], report.nodeid] = sent[1]
            if isinstance(report.longrepr, str):
                report.longrepr = legible(report.longrepr, self._encoding)
        elif report.failed and report.nodeid in self._fallbacks:  # xdist says its worker crashed
            position, fallback = self._fallbacks[report.nodeid]
            self._received.setdefault((position, report.nodeid), fallback)

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        options = self._options
        wanted = self._received or options.json or options.html
        if not wanted or self._config.getoption("collectonly"):
            return
        from ..report import files
        from ..search.result import Result
        from .naming import unused

        for (_, name), text in sorted(self._received.items()):
            # Files outside pytest's root directory may share their ids.
            self._results[unused(name, self._results)] = Result.from_dict(json.loads(text))
        complete = exitstatus in (0, 1, 5) and not (session.shouldstop or session.shouldfail)
        for path, write in (
            (options.json, files.write_json),
            (options.witnesses, files.write_scripts),
            (options.html, files.write_page),
        ):
            if path is None:
                continue
            try:
                self._notes.append(write(path, self._results, complete))
            except OSError as error:
                self._notes.append(f"could not write {path}: {error}")
                session.exitstatus = exitstatus or pytest.ExitCode.USAGE_ERROR

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._results:
            from ..report.table import terminal_lines

            terminalreporter.section("twoscale")
            for line, colour in terminal_lines(self._results, self._config.get_verbosity() > 0):
                markup = {colour: True} if colour else {}
                terminalreporter.write_line(legible(line, self._encoding), **markup)
        for note in self._notes:
            terminalreporter.write_line(f"twoscale: {note}")


def _try_writing(path: Path) -> None:
    """Raise OSError now, rather than after the run. Any existing file is left as it is."""
    if path.suffix == ".py":  # as in `--twoscale-json kernels.py`, meant as a flag and a file
        raise OSError("that is a Python file; give the report a path of its own, after =")
    path.parent.mkdir(parents=True, exist_ok=True)
    existed = os.path.lexists(path)
    path.open("a").close()
    if not existed:
        path.unlink()
