from twoscale_check.report.table import terminal_lines
from twoscale_check.search.result import Result

RESULTS = {
    "k.py::ula::exc": Result("survived", claimed=1.0, found=0.5, tightness=0.5),
    "k.py::ula::thm-1": Result("survived", statement="thm-1", tightness=0.25),
    "k.py::ula::thm-2": Result("not_applicable", statement="thm-2"),
    "k.py::ula::thm-3": Result("error", statement="thm-3"),
    "paper::thm-1::printed": Result("falsified", statement="thm-1", expected="falsified"),
}


def rows(verbose):
    return {line.split()[0]: line.split()[1:] for line, _ in terminal_lines(RESULTS, verbose)}


def test_a_kernels_theorems_share_a_row_unless_they_fail():
    shown = rows(verbose=False)
    assert " ".join(shown["k.py::ula::*"]) == "theorems 0.25 1 not_applicable, 1 survived"
    assert shown["k.py::ula::exc"] == ["survived", "1", "0.5", "0.5"]
    assert set(RESULTS) - set(shown) == {"k.py::ula::thm-1", "k.py::ula::thm-2"}


def test_verbose_lists_everything():
    assert set(RESULTS) <= set(rows(verbose=True))
