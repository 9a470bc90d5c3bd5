"""Conjectures as pytest tests."""

import pytest
from hypothesis import settings
from hypothesis.database import InMemoryExampleDatabase

HEADER = """
import pytest
from hypothesis import strategies as st
import twoscale_check as ts

"""
TWINS = """
@pytest.fixture
def scale():
    return 2

@pytest.mark.parametrize("bound", [1.5, 3])
@ts.conjecture(t=st.floats(0, 1))
def test_bound(scale, t, bound):
    return scale * ts.exact(t) <= bound

class TestClass:
    @ts.conjecture(t=st.floats(0, 1), expect="falsified", pinned=[{"t": 0.625}])
    def test_pinned(self, t):
        return ts.exact(t) <= 0.5

@ts.conjecture(t=st.floats(0, 1), expect="falsified")
def test_wrongly_expected(t):
    return ts.exact(t) <= 1
"""


@pytest.fixture
def database():
    previous = settings.get_current_profile_name()
    settings.register_profile("in memory", database=InMemoryExampleDatabase())
    settings.load_profile("in memory")
    yield
    settings.load_profile(previous)


def test_fixtures_twins_pins_and_replays(project, database):
    project.write("test_twins.py", HEADER + TWINS)
    first, *later = (project.run("--twoscale-effort=quick") for _ in range(3))
    assert first.verdicts == {
        "test_twins.py::test_bound[1.5]": "falsified",
        "test_twins.py::test_bound[3]": "survived",
        "test_twins.py::TestClass::test_pinned": "falsified",
        "test_twins.py::test_wrongly_expected": "survived",
    }
    assert "2 failed, 2 passed" in first.output
    assert first.results["test_twins.py::TestClass::test_pinned"]["origin"] == "pinned"
    found = first.results["test_twins.py::test_bound[1.5]"]
    assert found["origin"] == "search"
    for run in later:
        replayed = run.results["test_twins.py::test_bound[1.5]"]
        assert replayed["origin"] == "replay"
        assert replayed["counterexample"] == found["counterexample"]


def test_under_ci_the_seed_is_honoured_and_counterexamples_are_kept(project, monkeypatch):
    monkeypatch.setenv("CI", "true")
    source = "@ts.conjecture(t=st.floats(0, 1))\ndef test_t(t):\n    return ts.exact(t) <= 0.5\n"
    project.write("test_ci.py", HEADER + source)
    first, second = (project.run("--twoscale-seed=77", isolated=True) for _ in range(2))
    assert first.results["test_ci.py::test_t"]["details"]["seed"] == "77"
    assert second.results["test_ci.py::test_t"]["origin"] == "replay"
