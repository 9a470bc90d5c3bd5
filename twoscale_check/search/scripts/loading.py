"""How a witness script reaches what it could not write out: by importing the user's file."""

import importlib
import inspect
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from ... import ledger
from ...claims import Claim
from ...quadrature.relation import Relation
from ..recipes import Source
from ..trials import Conjecture


def module_at(file: str) -> ModuleType:
    """Imported as pytest would. A copy beside the script serves if the original is not there."""
    path = Path(file) if Path(file).exists() else Path(sys.argv[0]).parent / Path(file).name
    root = next(
        folder for folder in path.resolve().parents if not (folder / "__init__.py").exists()
    )
    sys.path[:0] = [str(root), str(Path.cwd())]
    return importlib.import_module(".".join(path.resolve().relative_to(root).with_suffix("").parts))


def claims_in(file: str) -> list[Claim]:
    namespace = vars(module_at(file))
    return [claim for claim in ledger.CLAIMS if claim.namespace is namespace]


def relations_at(test: Any, arguments: dict[str, Any]) -> list[Relation]:
    """What a conjecture returns for these arguments; nothing if they fail its hypotheses."""
    trial = Conjecture(lambda: inspect.unwrap(test)(**arguments), {}).evaluate(Source())
    if trial.error:
        raise trial.error
    return trial.relations
