"""Set-up shared by all tests."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest

# The matrices are small and xdist fills the cores, so threads in BLAS only get in the way.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")


class Outcome(NamedTuple):
    status: int
    output: str
    report: dict

    @property
    def results(self):
        return {result["id"]: result for result in self.report["results"]}

    @property
    def verdicts(self):
        return {name: result["verdict"] for name, result in self.results.items()}


class Project:
    """A user's directory, in which to write files and run pytest."""

    def __init__(self, path, capsys):
        self.path, self._capsys = path, capsys

    def write(self, name, source):
        (self.path / name).parent.mkdir(exist_ok=True)
        (self.path / name).write_text(textwrap.dedent(source), encoding="utf-8")

    def run(self, *options, isolated=False):
        """Runs in this process unless `isolated`, which saves importing SciPy each time."""
        report = self.path / "results.json"
        report.unlink(missing_ok=True)
        options = [f"--twoscale-json={report}", "--color=no", *options]
        status, output = (self._spawn if isolated else self._call)(options)
        text = report.read_text() if report.exists() else "{}"
        return Outcome(status, output, json.loads(text, parse_constant=pytest.fail))

    def _spawn(self, options):
        command = [sys.executable, "-m", "pytest", *options]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600)
        return done.returncode, done.stdout + done.stderr

    def _call(self, options):
        search_path = list(sys.path)
        try:
            return pytest.main(["--capture=sys", *options]), "".join(self._capsys.readouterr())
        finally:
            sys.path[:] = search_path
            for name, module in list(sys.modules.items()):
                if Path(getattr(module, "__file__", None) or "").is_relative_to(self.path):
                    del sys.modules[name]


@pytest.fixture
def project(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delitem(sys.modules, "conftest", raising=False)
    (tmp_path / "pytest.ini").touch()
    return Project(tmp_path, capsys)
