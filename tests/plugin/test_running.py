"""Outcomes, options and reports, as a user sees them."""

import subprocess
import sys
import xml.etree.ElementTree as ElementTree

import pytest

from twoscale_check.plugin import deadline, reporting, running

CLAIMS = ("--twoscale", "--twoscale-claims-only")
KERNELS = """\
import autograd.numpy as np
import twoscale_check as ts

def broken(x):
    return x[0] ** 2 + missing

normal = ts.gaussian(1, 2).claim(poincare=2, log_sobolev=1.5)
normal.claim(poincare=1, expect="falsified", name="regression")
normal.claim(poincare=3, expect="falsified", name="stale")
heavy = ts.Measure(lambda x: 2 * np.log1p(x[0] ** 2)).claim(poincare=100)
wrong = ts.Measure(broken).claim(poincare=1)
"""
PARAMETRIZE = '@pytest.mark.parametrize("bound", [1, 0.5])'
CONJECTURES = f"""\
import pytest
import twoscale_check as ts
from hypothesis import strategies as st

{PARAMETRIZE}
@ts.conjecture(t=st.floats(0, 1))
def test_square(t, bound):
    return ts.exact(t) ** 2 <= bound

@ts.conjecture(t=st.floats(0, 1), budget=0.1)
def test_vacuous(t):
    ts.assume(ts.exact(t) >= 2)
    return ts.exact(t) <= 0
"""
SLOW = """\
import time
import twoscale_check as ts

def slow(x):
    time.sleep(60)

stuck = ts.Measure(slow).claim(poincare=1)
"""


def summary(output):
    return output.partition("= twoscale =")[2].partition("twoscale: wrote")[0]


def test_verdicts_outcomes_and_json(project):
    project.write("kernels.py", KERNELS)
    outcome = project.run(*CLAIMS, "-rf")
    exact, short, regression, stale, heavy, wrong = outcome.report["results"]
    assert outcome.report["format"] == 1
    assert "4 failed, 2 passed" in outcome.output
    assert (exact["verdict"], exact["tightness"]) == ("survived", pytest.approx(1))
    assert "counterexample" not in exact
    assert (short["claimed"], short["found"]) == (1.5, pytest.approx(2))
    assert short["tightness"] == pytest.approx(4 / 3)
    assert (short["origin"], short["certified"]) == ("search", True)
    assert (regression["verdict"], stale["verdict"]) == ("falsified", "survived")
    assert "FAILED kernels.py::stale::poincare" in outcome.output
    assert (heavy["verdict"], heavy["found"], heavy["tightness"]) == ("falsified", "inf", "inf")
    assert wrong["verdict"] == "error"


def test_a_failure_reads_as_a_note(project):
    project.write("kernels.py", KERNELS)
    output = project.run(*CLAIMS).output
    for part in ("Ent f² ≤ 2 · 1.5", "sharp constant", "left side", "±", "kernels.py:7"):
        assert part in output
    assert "kernels.py:5" in output  # where the broken potential raised
    assert "twoscale_check/" not in output
    assert "not a proof" in summary(output)


def test_junit_properties(project):
    project.write("kernels.py", KERNELS)
    project.run(*CLAIMS, "--junit-xml=junit.xml", "-k", "log_sobolev")
    properties = ElementTree.parse("junit.xml").iter("property")
    values = {entry.get("name"): entry.get("value") for entry in properties}
    assert (values["twoscale_verdict"], values["twoscale_claimed"]) == ("falsified", "1.5")


def test_conjectures_are_reported_without_the_flag(project):
    project.write("test_guess.py", CONJECTURES)
    outcome = project.run("--twoscale-seed=7", "--twoscale-effort=quick")
    assert list(outcome.verdicts.values()) == ["survived", "falsified", "inconclusive"]
    assert outcome.results["test_guess.py::test_square[1]"]["details"]["seed"] == "7"
    assert "test_guess.py::test_square[0.5]" in summary(outcome.output)
    assert "2 failed, 1 passed" in outcome.output
    assert "twoscale_check/" not in outcome.output


def test_a_conjecture_whose_fixture_fails_is_an_error(project):
    broken = "@pytest.fixture\ndef bound(): return 1 / 0"
    project.write("test_guess.py", CONJECTURES.replace(PARAMETRIZE, broken))
    (result,) = project.run("-k", "square").results.values()
    assert (result["verdict"], result["reason"][:17]) == ("error", "ZeroDivisionError")


def test_inconclusive_can_be_a_skip(project):
    project.write("test_guess.py", CONJECTURES)
    outcome = project.run("--twoscale-inconclusive=skip", "-k", "vacuous", "-rs")
    assert (outcome.status, list(outcome.verdicts.values())) == (0, ["inconclusive"])
    assert "SKIPPED [1] test_guess.py:" in outcome.output


def test_a_long_search_shows_progress(project, monkeypatch):
    monkeypatch.setattr(running, "PROGRESS_INTERVAL", 0)
    project.write(
        "test_long.py",
        """
        from twoscale_check.settings import current_settings
        import twoscale_check.evaluation

        def test_long():
            current_settings().progress("halfway")
        """,
    )
    assert "test_long.py::test_long: halfway" in project.run().output


def test_a_function_that_hangs_is_inconclusive(project, monkeypatch):
    monkeypatch.setattr(deadline, "GRACE", 0.1)
    project.write("kernels.py", SLOW)
    (result,) = project.run(*CLAIMS, "--twoscale-timeout=0.1").results.values()
    assert result["verdict"] == "inconclusive"
    assert "--twoscale-timeout" in result["reason"]


def test_xdist_gives_the_same_summary_and_files(project):
    workers = ["--dist=load", f"--tx=2*popen//python={sys.executable}"]
    project.write("kernels.py", KERNELS)
    files = ["--twoscale-witnesses=scripts", "--twoscale-html=page.html", "-k", "not heavy"]
    spread = project.run(*CLAIMS, *files, *workers, isolated=True)
    assert len(list((project.path / "scripts").iterdir())) == 2
    assert (project.path / "page.html").read_text(encoding="utf-8").count("<section") == 5
    serial = project.run(*CLAIMS, "-k", "not heavy")
    assert summary(spread.output).strip("=") == summary(serial.output).strip("=")
    assert list(spread.verdicts.items()) == list(serial.verdicts.items())


def test_xdist_counts_unchecked_claims_once(project):
    project.write("kernels.py", KERNELS)
    assert "6 claims left unchecked" in project.run("kernels.py", "-n", "2", isolated=True).output


def test_the_check_that_crashes_a_worker_is_an_error(project):
    fatal = "import os\nfatal = ts.Measure(lambda x: os._exit(1)).claim(poincare=1)"
    project.write("kernels.py", KERNELS + fatal)
    outcome = project.run(*CLAIMS, "-n", "1", "-k", "fatal or stale", isolated=True)
    assert list(outcome.verdicts.values()) == ["survived", "error"]


def test_a_function_that_exits_is_an_error_without_a_traceback(project):
    project.write("kernels.py", KERNELS.replace("return x[0] ** 2 + missing", "raise SystemExit"))
    outcome = project.run(*CLAIMS, "-k", "wrong")
    assert list(outcome.verdicts.values()) == ["error"]
    assert "twoscale_check/" not in outcome.output


def test_an_ascii_terminal_gets_a_legible_note(project, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    project.write("kernels.py", KERNELS)
    outcome = project.run(*CLAIMS, "-k", "log_sobolev", isolated=True)
    assert "falsified: Ent f^2 <= 2 * 1.5 E|grad f|^2\n" in outcome.output


@pytest.mark.parametrize("option", ["json", "html"])
def test_a_report_never_overwrites_a_python_file(project, option):
    project.write("kernels.py", KERNELS)
    outcome = project.run(*CLAIMS, f"--twoscale-{option}", "kernels.py")
    assert outcome.status == pytest.ExitCode.USAGE_ERROR
    assert (project.path / "kernels.py").read_text() == KERNELS


def test_an_interrupt_keeps_the_finished_results(project):
    project.write("kernels.py", KERNELS)
    project.write("test_stop.py", "def test_stop(): raise KeyboardInterrupt")
    outcome = project.run(*CLAIMS, "-k", "normal or stop", "--twoscale-html=page.html")
    assert (len(outcome.results), outcome.report["complete"]) == (4, False)
    assert "kernels.py::normal::poincare" in summary(outcome.output)
    assert "stopped early" in (project.path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("option", ["json", "html", "witnesses"])
def test_an_unwritable_path_fails_before_the_run(project, option):
    project.write("kernels.py", "open('imported', 'w')")
    project.write("occupied", "")
    outcome = project.run(*CLAIMS, f"--twoscale-{option}=occupied/report")
    assert outcome.status == pytest.ExitCode.USAGE_ERROR
    assert f"--twoscale-{option} cannot write" in outcome.output
    assert not (project.path / "imported").exists()


def test_html_without_the_extra_gives_the_install_command(project, monkeypatch):
    monkeypatch.setattr(reporting, "find_spec", lambda name: None)
    outcome = project.run("--twoscale-html=page.html")
    assert outcome.status == pytest.ExitCode.USAGE_ERROR
    assert "pip install" in outcome.output


def test_options_come_from_pyproject_unless_given(project):
    (project.path / "pytest.ini").unlink()
    project.write(
        "pyproject.toml",
        """
        [tool.pytest.ini_options]
        twoscale = true
        twoscale_no_certify = true
        twoscale_seed = 3
        twoscale_timeout = 90
        twoscale_effort = "quick"
        twoscale_witnesses = "out/scripts"
        """,
    )
    project.write("kernels.py", KERNELS)
    project.write("test_guess.py", CONJECTURES)
    claim, guess = project.run("-k", "regression or vacuous").results.values()
    assert (claim["certified"], guess["details"]["seed"]) == (False, "3")
    assert list((project.path / "out/scripts").iterdir())
    (guess,) = project.run("-k", "vacuous", "--twoscale-seed=0").results.values()
    assert guess["details"]["seed"] == "0"


@pytest.mark.parametrize(
    "option",
    ["--twoscale-seed=-1", "--twoscale-timeout=nan", "-otwoscale_effort=max", "-otwoscale_seed=x"],
)
def test_a_bad_option_is_a_usage_error(project, option):
    assert project.run(option).status == pytest.ExitCode.USAGE_ERROR


def test_an_idle_run_imports_nothing_heavy(project):
    project.write("test_plain.py", "def test_plain(): pass")
    program = (
        "import sys, pytest; pytest.main(['-q']); assert 'twoscale_check.plugin' in sys.modules; "
        "assert not {'numpy', 'scipy', 'autograd', 'flint', 'matplotlib'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "twoscale" not in done.stdout
