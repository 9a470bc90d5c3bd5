"""Makes sure that each claim is checked, refused, or counted as unchecked."""

from collections import Counter
from collections.abc import Hashable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from .. import ledger

if TYPE_CHECKING:
    from ..claims import Claim


class Custody:
    def __init__(self, config: pytest.Config) -> None:
        self.checking = False
        self._config = config
        self._read = len(ledger.CLAIMS)
        self._runner = ledger.running_module()
        self._collected = False
        self._counts: Counter[int] = Counter()
        self._known: set[Hashable] = set()
        self._waiting: dict[Path, list[Claim]] = {}
        self._unchecked_by_workers = 0
        ledger.GUARDS.append(self._guard)
        config.add_cleanup(partial(self._close, self._read))

    def _close(self, start: int) -> None:
        ledger.GUARDS.remove(self._guard)
        if ledger.GUARDS:  # an enclosing session is not to answer for this one's claims
            del ledger.CLAIMS[start:]

    def waiting(self) -> dict[Path, list["Claim"]]:
        """The claims that no item has taken, by the file whose import made them."""
        for claim in ledger.CLAIMS[self._read :]:
            self._admit(claim)
        self._read = len(ledger.CLAIMS)
        return self._waiting

    def take(self, path: Path, namespace: dict[str, Any]) -> list["Claim"]:
        """Hand over the claims of one file."""
        self.waiting()
        if id(namespace) not in self._counts:  # it may have been imported before this session
            for claim in ledger.CLAIMS:
                if claim.namespace is namespace:
                    self._admit(claim)
        return self._waiting.pop(path.resolve(), [])

    def _admit(self, claim: "Claim") -> None:
        imported = claim.namespace is not self._runner and claim.namespace.get("__file__")
        home = Path(imported or claim.file).resolve()
        self._counts[id(claim.namespace)] += 1
        # A file that is imported under two names makes the same claims twice.
        value = claim.value if isinstance(claim.value, float) else None
        key = (home, self._counts[id(claim.namespace)], claim.line, claim.kind, value)
        if key not in self._known:
            self._known.add(key)
            self._waiting.setdefault(home, []).append(claim)

    def _guard(self, claim: "Claim") -> None:
        __tracebackhide__ = True
        # A test may import a file of claims, as long as nobody expects them to be checked.
        if self._collected and (self.checking or claim.namespace is self._runner):
            raise RuntimeError(
                f"this {claim.kind} claim was made after collection, so it would never be checked. "
                "Make it at the top level of a collected file, or assert it here, "
                "as in: assert ts.poincare_constant(measure) <= 1.0"
            )

    def _unchecked(self) -> int:
        return self._unchecked_by_workers or sum(map(len, self.waiting().values()))

    def pytest_collection_finish(self) -> None:
        self._collected = True

    def pytest_sessionfinish(self) -> None:
        if hasattr(self._config, "workeroutput"):
            self._config.workeroutput["twoscale_unchecked"] = self._unchecked()

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        """Every xdist worker collects everything, so their counts do not add."""
        count = getattr(node, "workeroutput", {}).get("twoscale_unchecked", 0)
        self._unchecked_by_workers = max(self._unchecked_by_workers, count)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if count := self._unchecked():
            remedy = "they lie outside the selection" if self.checking else "run with --twoscale"
            claims = "1 claim" if count == 1 else f"{count} claims"
            terminalreporter.write_line(f"twoscale: {claims} left unchecked; {remedy}", yellow=True)
