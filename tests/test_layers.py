"""Imports run one way, down the list of layers."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = [
    {"plugin"},
    {"report"},
    {"theorems"},
    {"twoscale_strategies"},
    {"search"},
    {"certify"},
    {"constants"},
    {"kernels"},
    {"measures"},
    {"claims", "ledger"},
    {"quadrature"},
    {"functions"},
    {"errors", "settings", "evaluation", "arguments"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
# A notebook asks the constant itself to display, so these methods hand over when called.
DISPLAY_HOOKS = {("twoscale_check.constants.constant", "twoscale_check.report.notebook")}


def layer(module):
    package, _, rest = module.partition(".")
    return rest.partition(".")[0] if package == "twoscale_check" else package


def upward_imports(module, source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            targets = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            at_top = base == "twoscale_check"
            targets = [f"{base}.{alias.name}" for alias in node.names] if at_top else [base]
        else:
            continue
        for target in targets:
            if DEPTH.get(layer(target), len(LAYERS)) < DEPTH[layer(module)]:
                yield module, target


def test_no_module_imports_from_a_layer_above_it():
    found = set()
    for base, package in [(ROOT, "twoscale_check"), (ROOT / "strategies", "twoscale_strategies")]:
        for path in (base / package).rglob("*.py"):
            module = ".".join(path.relative_to(base).with_suffix("").parts)
            if module != "twoscale_check.__init__":
                found |= set(upward_imports(module, path.read_text(encoding="utf-8")))
    assert found <= DISPLAY_HOOKS


@pytest.mark.parametrize(
    "source",
    [
        "def f():\n from ..search.result import X",
        "from .. import report",
        "import twoscale_strategies",
    ],
)
def test_an_upward_import_is_noticed(source):
    assert list(upward_imports("twoscale_check.measures.measure", source))
