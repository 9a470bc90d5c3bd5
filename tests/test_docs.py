"""The Python in the README and the docs runs, and its claims and conjectures end as it says."""

import re
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


def code_of(page):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    return "\n".join(textwrap.dedent(block) for _, block in blocks)


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if code_of(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, project):
    """A page may show something being falsified, if a comment in its code says that it is false."""
    code = code_of(page)
    project.write("page.py", code)
    outcome = project.run("page.py", "--twoscale", "--twoscale-claims-only", "-rfE")
    surprises = [one for one in outcome.results.values() if one["verdict"] != one["expected"]]
    assert [one for one in surprises if one["verdict"] != "falsified"] == []
    assert len(surprises) <= len(re.findall(r"#.*\b(false|falsified|fails)\b", code, re.IGNORECASE))
    failures = re.findall(r"^(?:FAILED|ERROR) ", outcome.output, re.MULTILINE)
    assert len(failures) == len(surprises), outcome.output


def test_the_example_of_the_main_job_passes(project):
    project.write("kernels.py", (ROOT / "examples/kernels.py").read_text())
    outcome = project.run("--twoscale", "--twoscale-claims-only", "kernels.py")
    assert outcome.status == 0, outcome.output
    assert outcome.verdicts["kernels.py::ula_as_printed::log_sobolev"] == "falsified"
