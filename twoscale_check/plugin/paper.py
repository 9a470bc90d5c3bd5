"""Adds the catalogue of the paper's statements to the run."""

import pytest

from ..report.table import PAPER
from .items import Entry, file_items
from .options import Options


class Paper:
    def __init__(self, config: pytest.Config, options: Options) -> None:
        named_files = config.args_source == pytest.Config.ArgsSource.ARGS
        if config.getoption("twoscale_paper") and not (named_files or options.twoscale):
            config.args = []  # asked for the catalogue alone, not for whatever tests lie here

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> None:
        from ..theorems.catalogue import paper_checks

        entries = [Entry("", check.name, check.run) for check in paper_checks()]
        items.extend(file_items(session, PAPER, session.path / PAPER, entries))
