import configparser
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

ROOT = Path(__file__).parents[1]


def versions(requirements):
    parsed = map(Requirement, requirements)
    return {one.name: Version(next(iter(one.specifier)).version) for one in parsed}


def test_tox_pins_the_oldest_versions_that_are_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = project["dependencies"] + project["optional-dependencies"]["report"]
    tox = configparser.ConfigParser()
    tox.read(ROOT / "tox.ini")
    assert versions(tox["testenv:oldest"]["deps"].split()) == versions(declared)
