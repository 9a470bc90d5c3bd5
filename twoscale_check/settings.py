"""The choices that hold for one check: its seed, its effort and where it reports."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal

Effort = Literal["quick", "default", "thorough"]


def _discard(_: object) -> None:
    """Outside pytest nobody listens."""


@dataclass(frozen=True)
class Settings:
    """`name` identifies the running test; `publish` receives its `Result`."""

    seed: int | None = None
    effort: Effort = "default"
    certify: bool = True
    plots: bool = False
    scripts: bool = False
    name: str = ""
    progress: Callable[[str], None] = _discard
    publish: Callable[[Any], None] = _discard


_DEFAULTS = Settings()
_current = ContextVar("settings", default=_DEFAULTS)


def current_settings() -> Settings:
    return _current.get()


@contextmanager
def using(settings: Settings) -> Iterator[None]:
    token = _current.set(settings)
    try:
        yield
    finally:
        _current.reset(token)
