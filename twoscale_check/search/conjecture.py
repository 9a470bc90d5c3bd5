"""`@conjecture`: search for arguments on which a function returns a violated relation."""

import inspect
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial, wraps
from random import Random
from typing import Any, Literal, Never

from hypothesis.strategies import SearchStrategy

from ..arguments import checked_positive
from ..evaluation import OutOfTime
from ..settings import current_settings
from .counterexample import improve, simplest_and_worst, with_proof
from .examples import code_for, inequality_of, location_of
from .hunt import Hunt, Settled
from .recipes import Source
from .result import Result, VerdictError
from .saved import save, saved
from .schedule import affordable, search
from .trials import Conjecture
from .trials import assume as assume
from .verdicts import falsified, history, unfalsified

Strategies = Mapping[str, SearchStrategy[Any]]
Pinned = Sequence[Mapping[str, Any]]
Origin = Literal["search", "replay", "pinned"]

EVALUATIONS = {"quick": 150, "default": 600, "thorough": 4000}


def conjecture(
    *misplaced: Never,
    expect: Literal["survived", "falsified"] = "survived",
    pinned: Pinned = (),
    budget: float = 1.0,
    **strategies: SearchStrategy[Any],
) -> Callable[[Callable[..., Any]], Callable[..., None]]:
    """Make a test of a function that returns relations, drawing the named arguments.

    Its other arguments are left to pytest. `pinned` lists examples, as dicts of arguments, that
    are always tried first. `budget` multiplies the number of examples.
    """
    if misplaced:
        raise TypeError("give the strategies by name, as in @ts.conjecture(t=tst.reals(0, 1))")
    if expect not in ("survived", "falsified"):
        raise ValueError(f'expect must be "survived" or "falsified", not {expect!r}')
    _check(strategies, pinned, budget)

    def decorate(function: Callable[..., Any]) -> Callable[..., None]:
        signature = _without(function, strategies)

        @wraps(function)
        def test(*args: Any, **kwargs: Any) -> None:
            __tracebackhide__ = True
            settings = current_settings()
            given = signature.bind(*args, **kwargs).arguments
            bound = wraps(function)(partial(function, **given))
            key = f"{settings.name or _twin(function, given)}:{function.__qualname__}"
            result = run_conjecture(bound, strategies, key=key, pinned=pinned, budget=budget)
            result = replace(result, expected=expect)
            settings.publish(result)
            if result.verdict != expect:
                raise VerdictError(result)

        vars(test).update(__signature__=signature, __twoscale__=strategies)
        return test

    return decorate


def _twin(function: Callable[..., Any], given: Mapping[str, Any]) -> str:
    """Outside pytest nothing names the test, so its other arguments tell it from its twins."""
    return f"{function.__module__}({', '.join(map(code_for, given.values()))})"


def _check(strategies: Strategies, pinned: Pinned, budget: float) -> None:
    checked_positive(budget, "budget")
    for name, strategy in strategies.items():
        if not isinstance(strategy, SearchStrategy):
            remedy = "call it" if callable(strategy) else "for a fixed value use st.just"
            raise TypeError(f"{name} must be a Hypothesis strategy, not {strategy!r}; {remedy}")
    for example in pinned:
        if not isinstance(example, Mapping) or set(example) != set(strategies):
            raise ValueError(
                f"pinned must be a list of dicts with the keys {list(strategies)}; got {example!r}"
            )


def _without(function: Callable[..., Any], drawn: Iterable[str]) -> inspect.Signature:
    """The signature that pytest is to fill."""
    if not inspect.isfunction(function) or inspect.iscoroutinefunction(function):
        raise TypeError(f"@ts.conjecture(...) needs an ordinary function, not {function!r}")
    parameters = inspect.signature(function).parameters
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    if not takes_any and (unknown := [name for name in drawn if name not in parameters]):
        raise TypeError(f"{function.__name__} has no parameter named {', '.join(unknown)}")
    left = [
        p for name, p in parameters.items() if name not in drawn and p.kind is not p.VAR_KEYWORD
    ]
    return inspect.Signature(left)


def run_conjecture(
    function: Callable[..., Any],
    strategies: Strategies,
    *,
    key: str | None = None,
    pinned: Pinned = (),
    budget: float = 1.0,
    polish: float = 0.3,
) -> Result:
    """The verdict on a conjecture under the current settings.

    Counterexamples are saved and replayed under `key`. `polish` is the share of a usual budget
    that goes on making one worse. At 0 the first confirmed one is not simplified either.
    """
    _check(strategies, pinned, budget)
    settings = current_settings()
    seed = secrets.randbelow(10**6) if settings.seed is None else settings.seed
    evaluations = budget * EVALUATIONS[settings.effort]
    hunt = Hunt(Conjecture(function, strategies), Random(seed), settings.progress)
    result = Result("survived", inequality_of(function), location=location_of(function))
    try:
        origin = _find(hunt, pinned, saved(key) if key else (), evaluations)
    except OutOfTime as error:
        origin = "search"
        remedy = "or search less, with budget= or --twoscale-effort quick"
        hunt.interruption = f"{error}, {remedy}"
    if hunt.found:
        if origin == "search" and polish:
            improve(hunt, hunt.found, polish * min(evaluations, EVALUATIONS[settings.effort]))
        simplest, worst = simplest_and_worst(hunt, hunt.found)
        if key and origin == "search":
            save(key, [simplest, worst])
        result = replace(falsified(hunt, result, simplest, worst), origin=origin)
        result = with_proof(result, hunt.conjecture, simplest, worst)
    else:
        result = unfalsified(hunt, result)
    details = {**result.details, **hunt.remarks, "seed": str(seed)}
    return replace(result, details=details, plots=history(hunt) if settings.plots else [])


def _find(hunt: Hunt, pinned: Pinned, replays: Iterable[Source], evaluations: float) -> Origin:
    """Run until the hunt is settled, and say at which stage that was."""
    stages: dict[Origin, Iterable[Source]] = {
        "pinned": [Source(fixed=example) for example in pinned],
        "replay": replays,
    }
    for origin, sources in stages.items():
        for source in sources:
            with suppress(Settled):
                hunt.attempt(source)
        if hunt.found or hunt.broken:
            return origin
    with suppress(Settled):
        allowed = affordable(hunt, evaluations, least=EVALUATIONS["quick"])
        if allowed < evaluations:
            hunt.remarks["shortened"] = (
                f"to {allowed / evaluations:.0%} of its budget, to fit --twoscale-timeout"
            )
        search(hunt, allowed)
    return "search"
