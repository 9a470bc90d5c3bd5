"""An exception as a verdict, told in terms of the user's code rather than ours."""

import os
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ..errors import DefinitionError, Inconclusive
from .result import Result

FAULTS = (Exception, SystemExit)
"""What a user's code may raise without ending the run."""
LIBRARIES = (
    str(Path(__file__).parents[1]) + os.sep,
    str(Path(__file__).parents[2] / "strategies" / "twoscale_strategies"),  # if editable
    *(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib")),
    "<frozen",
)


def place(file: str, line: int | None) -> str:
    """`file:line`, relative to the working directory if it lies inside."""
    path, here = Path(file), Path.cwd()
    return f"{path.relative_to(here) if path.is_relative_to(here) else path}:{line}"


def with_fault(result: Result, error: BaseException) -> Result:
    """`result`, turned into the `inconclusive` or `error` that the exception stands for."""
    if isinstance(error, Inconclusive):
        return replace(result, verdict="inconclusive", reason=str(error))
    explained = isinstance(error, DefinitionError)
    reason = str(error) if explained else f"{type(error).__name__}: {error}"
    reason = reason.replace(f"{Path.cwd()}{os.sep}", "")  # paths read as they do in `place`
    frames = list(_frames(error))
    theirs = [frame for frame in frames if not frame.filename.startswith(LIBRARIES)]
    details = dict(result.details)
    # An unexplained exception with none of the user's code in it is probably a fault of ours.
    if shown := theirs or ([] if explained else frames):
        details["raised at"] = f"{place(shown[-1].filename, shown[-1].lineno)}\n{shown[-1].line}"
    return replace(result, verdict="error", reason=reason, details=details)


@contextmanager
def extra(label: str, details: dict[str, str]) -> Iterator[None]:
    """Work that adds to a verdict, such as a plot. If it fails, `details` says so."""
    try:
        yield
    except Exception as error:
        details[label] = f"none ({with_fault(Result('error'), error).reason})"


def _frames(error: BaseException | None) -> Iterator[traceback.FrameSummary]:
    """Outermost first, and then on through the causes."""
    while error is not None:
        yield from traceback.extract_tb(error.__traceback__)
        error = error.__cause__
