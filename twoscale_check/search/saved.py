"""Counterexamples kept between runs in Hypothesis' example database, under a key of their own."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import hypothesis
from hypothesis.database import DirectoryBasedExampleDatabase, ExampleDatabase

from .recipes import Source
from .trials import Trial


def _database() -> ExampleDatabase | None:
    # Hypothesis drops its database when CI is set; a user who has set none gets none.
    database = hypothesis.settings().database
    if database is None and hypothesis.settings.get_current_profile_name() == "ci":
        return DirectoryBasedExampleDatabase(".hypothesis/examples")
    return database


def _key(name: str) -> bytes:
    return f"twoscale-check:{name}".encode()


def saved(name: str) -> Iterator[Source]:
    """A strategy that has changed since then just draws something else."""
    database = _database()
    for record in sorted(database.fetch(_key(name)), key=len) if database else ():
        try:
            values = list(json.loads(record, object_hook=lambda h: bytes.fromhex(h["hex"])))
        except (ValueError, TypeError, KeyError):
            continue  # A damaged record costs only its replay.
        yield _in_order(iter(values))


def _in_order(values: Iterator[Any]) -> Source:
    return Source(lambda address, simplest: next(values, None))


def save(name: str, trials: Iterable[Trial]) -> None:
    """Replace the saved counterexamples. A run that finds none leaves them alone."""
    if database := _database():
        choices = ([gene.value for gene in trial.recipe.values()] for trial in trials)
        records = {json.dumps(c, default=lambda b: {"hex": b.hex()}).encode() for c in choices}
        for record in set(database.fetch(_key(name))) - records:
            database.delete(_key(name), record)
        for record in records:
            database.save(_key(name), record)
