"""Turns files into items: one for each claim, unclaimed constant and applicable theorem."""

import os
import sys
from collections.abc import Generator, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from ..claims import Claim, Claimable
from ..search.claims import check_claim, measurements
from ..search.faults import FAULTS, LIBRARIES, with_fault
from ..search.result import Result
from .custody import Custody
from .items import Entry, file_items, nodes
from .naming import named_objects, printable, unused
from .options import Options


class Collection:
    def __init__(self, custody: Custody, options: Options) -> None:
        self._custody = custody
        self._claims_only = options.claims_only
        self._planned: dict[Path, list[Entry]] = {}
        self._examined: dict[int, Claimable] = {}

    @pytest.hookimpl(wrapper=True)
    def pytest_collect_file(
        self, file_path: Path, parent: pytest.Collector
    ) -> Generator[None, list[pytest.Collector], list[pytest.Collector]]:
        found = yield
        wanted = file_path.suffix == ".py" and _matches(file_path, parent.config, "twoscale_files")
        if wanted and not any(isinstance(node, ClaimsModule) for node in found):
            found = [*found, self.pytest_pycollect_makemodule(file_path, parent)]
        return found

    def pytest_pycollect_makemodule(
        self, module_path: Path, parent: pytest.Collector
    ) -> pytest.Module:
        return ClaimsModule.from_parent(parent, path=module_path, collection=self)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> None:
        """Claims made by conftest.py, or by a module that a collected file imports."""
        if all("::" in argument for argument in session.config.args):
            return
        for path in sorted(self._custody.waiting()):
            name = Path(os.path.relpath(path, session.path.resolve())).as_posix()
            already = len(self._planned.get(path, []))
            items.extend(file_items(session, name, path, self.plan(path)[already:]))

    def has_claims(self, path: Path) -> bool:
        return path.resolve() in self._custody.waiting()

    def plan(self, path: Path, namespace: dict[str, Any] | None = None) -> list[Entry]:
        """All the entries of a file. Without a namespace, only those that its claims call for."""
        planned = self._planned.setdefault(path.resolve(), [])
        ids = {f"{entry.label}::{entry.name}" for entry in planned}
        for entry in self._entries(self._custody.take(path, namespace or {}), namespace):
            unique = unused(f"{entry.label}::{entry.name}", ids)
            ids.add(unique)
            planned.append(replace(entry, name=unique.removeprefix(f"{entry.label}::")))
        return list(planned)

    def _entries(self, claims: list[Claim], namespace: dict[str, Any] | None) -> Iterator[Entry]:
        named = named_objects(namespace or (claims[0].namespace if claims else {}))
        labels = {key: label for key, (label, _) in named.items()}
        for claim in claims:
            if id(claim.subject) not in labels:
                anonymous = "kernel" if claim.subject.is_kernel else "measure"
                label = claim.name or unused(f"unnamed_{anonymous}", set(labels.values()))
                labels[id(claim.subject)] = printable(label)
            yield _claim_entry(claim, labels[id(claim.subject)])
        if self._claims_only:
            return
        subjects = [claim.subject for claim in claims] + [
            subject
            for label, subject in named.values()
            if namespace and not (label.startswith("_") or subject.claims)
        ]
        for subject in subjects:
            if id(subject) not in self._examined:
                self._examined[id(subject)] = subject
                yield from _further_entries(subject, labels[id(subject)])


def _claim_entry(claim: Claim, label: str) -> Entry:
    name = claim.kind + (f"[{printable(claim.phi.name)}]" if claim.phi else "")
    run = partial(check_claim, claim)
    return Entry(printable(claim.name or "") or label, name, run, claim.line, keywords=(label,))


def _further_entries(subject: Any, label: str) -> Iterator[Entry]:
    """What is done for an object although nobody asked, so being unable to is no failure."""
    checks = [] if subject.claims else list(measurements(subject))
    if subject.is_kernel:
        from ..theorems.applied import kernel_checks

        checks += kernel_checks(subject)
    return (Entry(label, check.name, check.run, optional=True) for check in checks)


def _matches(path: Path, config: pytest.Config, option: str) -> bool:
    return any(path.match(pattern) for pattern in config.getini(option))


class ClaimsModule(pytest.Module):
    """A Python file with its tests, if it has any, and then its measures and kernels."""

    def __init__(self, *, collection: Collection, **node: Any) -> None:
        super().__init__(**node)
        self._collection = collection

    def collect(self) -> list[pytest.Item | pytest.Collector]:
        is_test_file = _matches(self.path, self.config, "python_files")
        if not is_test_file:
            _forget_namesakes(self.path.parent)
        try:
            namespace = vars(self.obj)
        except FAULTS as error:
            if is_test_file and not self._collection.has_claims(self.path):
                raise
            # A collection error would stop the run, and lose every other result.
            failure = Entry("", "import", partial(_import_failure, self.path, error))
            return list(nodes(self, [*self._collection.plan(self.path), failure]))
        tests = list(super().collect())
        return [*tests, *nodes(self, self._collection.plan(self.path, namespace))]


def _forget_namesakes(folder: Path) -> None:
    """Let each folder have a kernels.py, and a potentials.py for it to import, of its own."""
    if (folder / "__init__.py").exists():
        return
    for path in folder.glob("*.py"):
        file = getattr(sys.modules.get(path.stem), "__file__", None)
        is_users = file and not file.startswith(LIBRARIES) and Path(file).name == path.name
        if file and is_users and Path(file).resolve() != path.resolve():
            del sys.modules[path.stem]


def _import_failure(path: Path, error: BaseException) -> Result:
    if isinstance(error, pytest.Collector.CollectError):  # pytest's wrapping of an import error
        error = error.__cause__ or error
    lost = {"consequence": "the rest of this file did not run, so its claims are not checked"}
    if "." in path.stem and isinstance(error, ModuleNotFoundError):
        lost["remedy"] = "Python cannot import a file with a dot in its name, so rename it"
    return with_fault(Result("error", details=lost), error)
