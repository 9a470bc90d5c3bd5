"""The nodes that the plugin adds to pytest's tree."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from ..search.faults import FAULTS, with_fault
from ..search.result import Result, VerdictError
from ..settings import current_settings


@dataclass(frozen=True)
class Entry:
    """An item to be, with the id `label::name`. An optional one is skipped when inconclusive."""

    label: str
    name: str
    run: Callable[[], Result]
    line: int | None = None
    keywords: tuple[str, ...] = ()
    optional: bool = False


class CheckItem(pytest.Item):
    def __init__(self, *, entry: Entry, **node: Any) -> None:
        super().__init__(**node)
        self.entry = entry
        self.extra_keyword_matches.update(entry.keywords)

    def runtest(self) -> None:
        __tracebackhide__ = True
        try:
            result = self.entry.run()
        except FAULTS as error:
            if self.config.getoption("fulltrace"):
                raise
            result = with_fault(Result("error"), error)
        current_settings().publish(result)
        if result.verdict != result.expected:
            raise VerdictError(result)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        """Formatting a traceback that nobody will see takes longer than most checks."""
        if excinfo.errisinstance(VerdictError):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, (self.entry.line or 1) - 1, self.nodeid.partition("::")[2]


class Group(pytest.Collector):
    """The entries of one object, or of a file that pytest did not collect."""

    def __init__(self, *, members: Callable[[pytest.Collector], Any], **node: Any) -> None:
        super().__init__(**node)
        self._members = members

    def collect(self) -> list[pytest.Item | pytest.Collector]:
        return list(self._members(self))


def nodes(
    parent: pytest.Collector, entries: Sequence[Entry]
) -> Iterator[pytest.Item | pytest.Collector]:
    by_label: dict[str, list[Entry]] = {}
    for entry in entries:
        by_label.setdefault(entry.label, []).append(entry)
    for label, group in by_label.items():
        # pytest splits an id only up to its first bracket, so what follows must be one node.
        if not label or "[" in label:
            yield from _items(parent, group, f"{label}::" if label else "")
        else:
            members = lambda node, group=group: _items(node, group)  # noqa: E731
            yield Group.from_parent(parent, name=label, members=members)


def _items(parent: pytest.Collector, entries: list[Entry], prefix: str = "") -> list[CheckItem]:
    return [CheckItem.from_parent(parent, name=prefix + one.name, entry=one) for one in entries]


def file_items(
    session: pytest.Session, name: str, path: Path, entries: Sequence[Entry]
) -> Iterator[pytest.Item]:
    """Items under a top-level node of their own, announced to pytest as any others are."""
    top = Group.from_parent(
        session, name=name, nodeid=name, path=path, members=lambda node: nodes(node, entries)
    )
    return session.genitems(top)
