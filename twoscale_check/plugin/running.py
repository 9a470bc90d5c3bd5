"""Runs each item under its settings, and turns its result into a pytest outcome."""

import json
import sys
import time
from collections.abc import Callable, Generator
from dataclasses import asdict, replace
from functools import partial

import pytest

from ..search.faults import with_fault
from ..search.result import Result, VerdictError
from ..settings import Settings, using
from .deadline import enforced_budget
from .items import CheckItem
from .options import Options

PROGRESS_INTERVAL = 10.0
"""Seconds of silence after which a search says how it is getting on."""
_PROPERTIES = ("verdict", "claimed", "found", "tightness", "margin", "statement", "certified")
_RESULT = pytest.StashKey[Result]()
_CRASHED = Result(
    "error", reason="its worker crashed, perhaps out of memory; run this check alone, without -n"
)
"""Sent ahead of each check, since a worker that crashes can send nothing."""


class Running:
    def __init__(self, session: pytest.Session, options: Options) -> None:
        self._options = options
        self._positions = {item: position for position, item in enumerate(session.items)}
        self._settings = Settings(
            seed=options.seed,
            effort=options.effort,
            certify=not options.no_certify,
            plots=options.html is not None,
            scripts=options.witnesses is not None,
        )

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        settings = replace(self._settings, name=item.nodeid, progress=_progress(item))
        if _is_check(item):
            settings = replace(settings, publish=partial(item.stash.__setitem__, _RESULT))
        with using(settings):
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        __tracebackhide__ = True
        if not _is_check(item):
            return (yield)
        try:
            with enforced_budget(self._options.timeout):
                return (yield)
        except VerdictError as failure:
            item.stash[_RESULT] = failure.result
            if self._skips(item, failure.result):
                pytest.skip(failure.result.headline())
            raise

    def _skips(self, item: pytest.Item, result: Result) -> bool:
        optional = isinstance(item, CheckItem) and item.entry.optional
        lenient = optional or self._options.inconclusive == "skip"
        return result.verdict == "not_applicable" or (result.verdict == "inconclusive" and lenient)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        result = item.stash.get(_RESULT, None)
        if result is None and report.failed and call.excinfo and _is_check(item):
            result = with_fault(Result("error"), call.excinfo.value)  # in a fixture, say
        if call.when == "setup" and report.passed and _is_check(item):
            self._attach(_CRASHED, item, report)
            return report
        if result is None or call.when == "teardown":
            return report
        self._attach(result, item, report)
        properties = [(f"twoscale_{key}", getattr(result, key)) for key in _PROPERTIES]
        item.user_properties += [(key, str(text)) for key, text in properties if text is not None]
        report.user_properties = list(item.user_properties)
        if isinstance(report.longrepr, tuple):  # a skip, which should point at the user's line
            file, line, _ = item.reportinfo()
            report.longrepr = (str(file), (line or 0) + 1, report.longrepr[2])
        elif call.excinfo and call.excinfo.errisinstance(VerdictError):
            report.longrepr = result.text()
        return report

    def _attach(self, result: Result, item: pytest.Item, report: pytest.TestReport) -> None:
        # xdist can send only plain types, and an np.float64 is not one.
        data = json.dumps(asdict(result), default=lambda scalar: scalar.item())
        vars(report)["twoscale"] = (self._positions.get(item, 0), data)


def _is_check(item: pytest.Item) -> bool:
    return isinstance(item, CheckItem) or hasattr(getattr(item, "obj", None), "__twoscale__")


def _progress(item: pytest.Item) -> Callable[[str], None]:
    plugins, last = item.config.pluginmanager, time.monotonic()

    def show(message: str) -> None:
        nonlocal last
        capture = plugins.get_plugin("capturemanager")
        terminal = plugins.get_plugin("terminalreporter")
        if time.monotonic() - last < PROGRESS_INTERVAL or not (capture and terminal):
            return
        last, line = time.monotonic(), f"  {item.nodeid}: {message}"
        with capture.global_and_fixture_disabled():
            if hasattr(item.config, "workerinput"):  # only a worker's stderr reaches the user
                print(line, file=sys.stderr, flush=True)
            else:
                terminal.write_line(line)
                terminal.flush()

    return show
