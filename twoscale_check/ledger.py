"""Every claim made in this process, so that one on an unnamed object is not lost.

The plugin reads this on every pytest run, so it imports nothing heavy.
"""

import sys
from collections.abc import Callable
from types import FrameType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .claims import Claim

CLAIMS: list["Claim"] = []
GUARDS: list[Callable[["Claim"], None]] = []
"""One for each pytest session in progress. The innermost may refuse a claim by raising."""


def record(claim: "Claim") -> None:
    __tracebackhide__ = True
    if GUARDS:
        GUARDS[-1](claim)
    CLAIMS.append(claim)


def running_module() -> dict[str, Any]:
    """The namespace of the innermost module whose top level is being executed."""
    frame: FrameType = sys._getframe()
    while frame.f_back and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return frame.f_globals
