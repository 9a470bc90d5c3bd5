"""Which claims become items, under which ids, and that none is lost."""

import pytest

HEAD = "import twoscale_check as ts\ndef normal(): return ts.gaussian(0, 1)\n"
CLAIMS = ("--twoscale", "--twoscale-claims-only")


def ids(outcome):
    return [name.removeprefix("kernels.py::") for name in outcome.results]


MANY = f"""{HEAD}
one = normal().claim(poincare=1, log_sobolev=1).claim(poincare=2)
alias = one
family = [normal().claim(poincare=1), {{"wide": normal().claim(phi_sobolev={{ts.SQUARE: 1}})}}]
family.append(family)
normal().claim(poincare=1)
for c in (1, 2):
    normal().claim(poincare=c)
one.claim(poincare=3, name="generous")
gone = normal().claim(poincare=1, name="a::b\\n")
del gone
"""
MANY_IDS = [
    "one::poincare",
    "one::log_sobolev",
    "one::poincare-2",
    "family[0]::poincare",
    "family[1][wide]::phi_sobolev[t^2]",
    "unnamed_measure::poincare",
    "unnamed_measure-2::poincare",
    "unnamed_measure-3::poincare",
    "generous::poincare",
    "a:.b\\n::poincare",
]


def test_each_claim_is_one_item(project):
    project.write("kernels.py", MANY)
    outcome = project.run(*CLAIMS)
    assert (outcome.status, ids(outcome)) == (0, MANY_IDS)


@pytest.mark.parametrize("name", MANY_IDS[2:6])
def test_an_id_selects_its_item(project, name):
    project.write("kernels.py", MANY)
    assert ids(project.run(*CLAIMS, f"kernels.py::{name}")) == [name]


def test_keywords_select_by_object_and_by_kind(project):
    project.write("kernels.py", MANY)
    outcome = project.run(*CLAIMS, "-k", "one and poincare")
    assert ids(outcome) == ["one::poincare", "one::poincare-2", "generous::poincare"]


def test_which_files_are_searched(project):
    source = HEAD + "m = normal().claim(poincare=1)"
    for name in ("my_kernels.py", "test_mine.py", "models.py"):
        project.write(name, source)
    files = lambda *options: {name.split("::")[0] for name in project.run(*options).results}  # noqa: E731
    assert files(*CLAIMS) == {"my_kernels.py", "test_mine.py"}
    assert files(*CLAIMS, "models.py") == {"models.py"}
    assert files(*CLAIMS, "-o", "twoscale_files=mod*.py") == {"models.py", "test_mine.py"}


@pytest.mark.parametrize("mode", ["prepend", "importlib"])
@pytest.mark.parametrize("files", [(), ("a_kernels.py",), ("test_b.py", "kernels.py")])
def test_a_claim_belongs_to_the_file_that_makes_it(project, files, mode):
    project.write("kernels.py", HEAD + "m = normal().claim(poincare=1)\nnormal().claim(poincare=2)")
    project.write("a_kernels.py", "from kernels import m as first")
    project.write("test_b.py", "from kernels import *")
    outcome = project.run("--twoscale", f"--import-mode={mode}", "-o", "pythonpath=.", *files)
    assert ids(outcome) == ["m::poincare", "unnamed_measure::poincare"]
    assert "2 passed" in outcome.output


def test_claims_in_a_conftest_are_checked(project):
    project.write("conftest.py", HEAD + "m = normal().claim(poincare=0.5)")
    project.write("test_other.py", "def test_other(): pass")
    assert project.run(*CLAIMS).verdicts == {"conftest.py::m::poincare": "falsified"}
    selected = project.run(*CLAIMS, "test_other.py::test_other")
    assert "1 claim left unchecked" in selected.output


def test_objects_without_claims_are_measured_once(project):
    project.write("kernels.py", HEAD + "wide = ts.gaussian(0, 3)\n_helper = normal()")
    project.write("test_more.py", "from kernels import wide")
    outcome = project.run("--twoscale")
    assert ids(outcome) == ["wide::poincare", "wide::log_sobolev"]
    assert all(result["found"] == pytest.approx(3) for result in outcome.results.values())
    assert outcome.status == 0
    assert "2 measured" in outcome.output


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("normal().claim(poincar=1)", "Did you mean poincare?"),
        ("ts.gaussian(0, -1)", "positive definite"),
        ("raise SystemExit(2)", "SystemExit"),
        ("import no_such_module", "no_such_module"),
    ],
)
def test_a_file_that_raises_halfway_loses_no_other_result(project, line, cause):
    project.write("kernels.py", f"{HEAD}m = normal().claim(poincare=1)\n{line}\n")
    project.write("more_kernels.py", HEAD + "m = normal().claim(poincare=1)")
    outcome = project.run(*CLAIMS)
    assert list(outcome.verdicts.values()) == ["survived", "error", "survived"]
    failure = outcome.results["kernels.py::import"]
    assert cause in failure["reason"]
    assert failure["details"]["raised at"] == f"kernels.py:4\n{line}"
    assert "twoscale_check/" not in outcome.output


def test_a_syntax_error_is_an_error_of_its_file(project):
    project.write("kernels.py", "x = (")
    assert project.run(*CLAIMS).verdicts == {"kernels.py::import": "error"}


def test_a_broken_test_file_without_claims_stays_a_collection_error(project):
    project.write("test_broken.py", "1 / 0")
    outcome = project.run(*CLAIMS)
    assert (outcome.status, outcome.report["complete"]) == (pytest.ExitCode.INTERRUPTED, False)


def test_a_run_without_the_flag_counts_what_it_left(project):
    project.write("kernels.py", HEAD + "normal().claim(poincare=0.1, log_sobolev=0.1)")
    project.write("test_late.py", "def test_imports():\n    import kernels")
    outcome = project.run()
    assert outcome.status == 0
    assert "2 claims left unchecked; run with --twoscale" in outcome.output


@pytest.mark.parametrize("options", [(), CLAIMS])
def test_a_claim_inside_a_test_raises(project, options):
    project.write("test_late.py", HEAD + "def test_late():\n    normal().claim(poincare=1)")
    outcome = project.run(*options)
    assert outcome.status == 1
    assert "made after collection" in outcome.output


def test_a_kernel_gets_the_theorems_that_apply(project):
    project.write("kernels.py", HEAD + "k = ts.proximal_forward(0.5).claim(exc=1)")
    listed = project.run("--twoscale", "--collect-only", "-q").output
    assert "kernels.py::k::thm-3.2-var" in listed
    assert "thm" not in project.run(*CLAIMS, "--collect-only", "-q").output


def test_the_paper_needs_no_file_and_leaves_other_tests_alone(project):
    project.write("test_other.py", "def test_other(): pass")
    listed = project.run("--twoscale-paper", "--collect-only", "-q").output
    assert "paper::prop-a.4" in listed
    assert "test_other" not in listed
    assert "test_other" in project.run("--twoscale-paper", "--collect-only", "-q", ".").output


def test_folders_may_have_files_of_the_same_name(project):
    for folder, variance in (("narrow", 1), ("wide", 2)):
        project.write(f"{folder}/sizes.py", f"VARIANCE = {variance}")
        source = "from sizes import VARIANCE\nm = ts.gaussian(0, VARIANCE).claim(poincare=1)"
        project.write(f"{folder}/kernels.py", HEAD + source)
    assert project.run(*CLAIMS).verdicts == {
        "narrow/kernels.py::m::poincare": "survived",
        "wide/kernels.py::m::poincare": "falsified",
    }


def test_files_outside_the_root_directory_keep_their_results(project):
    project.write("root/pytest.ini", "")
    for name, claimed in (("a_kernels.py", 0.5), ("b_kernels.py", 1)):
        project.write(name, HEAD + f"m = normal().claim(poincare={claimed})")
    outcome = project.run(*CLAIMS, "-c", "root/pytest.ini", "a_kernels.py", "b_kernels.py")
    assert list(outcome.verdicts.values()) == ["falsified", "survived"]
