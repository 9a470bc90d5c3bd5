"""The pytest plugin. Every pytest run loads it, so each part is imported only when needed."""

import sys

import pytest

from . import options
from .custody import Custody
from .reporting import Reporting

_CUSTODY = pytest.StashKey[Custody]()


def pytest_addoption(parser: pytest.Parser) -> None:
    options.declare(parser)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A conftest.py may make claims, and is imported before anything is configured."""
    early_config.stash[_CUSTODY] = Custody(early_config)


def pytest_configure(config: pytest.Config) -> None:
    chosen = options.read(config)
    custody = config.stash.get(_CUSTODY, None) or Custody(config)
    custody.checking = chosen.twoscale
    config.pluginmanager.register(custody, "twoscale-custody")
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Reporting(config, chosen), "twoscale-reporting")
    if chosen.twoscale:
        from .collection import Collection

        config.pluginmanager.register(Collection(custody, chosen), "twoscale-collection")
    if chosen.paper:
        from .paper import Paper

        config.pluginmanager.register(Paper(config, chosen), "twoscale-paper")


def pytest_collection_finish(session: pytest.Session) -> None:
    chosen = options.read(session.config)
    in_use = "twoscale_check.evaluation" in sys.modules
    if in_use or chosen.twoscale or chosen.paper or chosen.seed is not None:
        from .running import Running

        session.config.pluginmanager.register(Running(session, chosen))
