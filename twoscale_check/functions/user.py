"""A user's function of one point, recorded once, replayed on batches and checked as it is used."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import Any

import numpy as np
from autograd.numpy.numpy_boxes import ArrayBox

from ..arguments import Array
from ..errors import DefinitionError
from ..evaluation import is_independent
from .base import Function
from .features import features
from .graph import Graph, Unrecordable, ancestry, inlined, lift
from .pointwise import Pointwise, describe
from .recorder import Symbol, record
from .replayed import Replayed, is_checkpoint
from .stand_ins import with_stand_ins
from .tape import Tape

_SPREAD = 5
_GOLDEN = (5**0.5 - 1) / 2
_SAME = 1e-12
_REPEATABLE = 1e-10
"""Code that starts an iteration from its last answer is not exactly repeatable, and is allowed."""

_hints: ContextVar[tuple[float, ...]] = ContextVar("hints", default=())


def as_function(
    code: Any,
    *dims: int,
    shape: tuple[int, ...] | None = (),
    role: str = "potential",
    dim_given: bool = True,
) -> Function:
    """`code`, a function of points with these dimensions, as a `Function`. Nothing is called yet.

    `role` names it in messages. A `shape` of None accepts any output. Unless `dim_given`, code
    that broadcasts its point against a longer array is refused as ambiguous.
    """
    if isinstance(code, Function):
        if code.dims != dims:
            raise DefinitionError(
                f"the {role} takes points of dimension {_listed(code.dims)}, "
                f"but is used with dimension {_listed(dims)}; give both the same dim"
            )
        return code
    if not callable(code):
        raise TypeError(f"the {role} must be a function of one point, not {code!r:.60}")
    return UserFunction(Pointwise(code, dims, shape, role, dim_given))


@contextmanager
def hinted(breaks: tuple[float, ...]) -> Iterator[None]:
    """Functions on the line that are made meanwhile may have features at these points."""
    token = _hints.set(breaks)
    try:
        yield
    finally:
        _hints.reset(token)


class UserFunction(Replayed):
    """Replays the recorded code while that agrees with direct calls, and else calls it directly."""

    def __init__(self, direct: Pointwise) -> None:
        super().__init__()
        self.direct, self.code, self.dims = direct, direct.code, direct.dims
        self._batches, self._hints = 0, _hints.get()
        self._anchor: tuple[list[Array], Array] | None = None
        """The first point that was checked, and its value."""

    @cached_property
    def graph(self) -> Graph | Unrecordable:
        graph = record(self.direct, self.dims)
        if not isinstance(graph, Graph):
            again = record(lambda *x: self.direct.shaped(with_stand_ins(self.code, *x)), self.dims)
            graph = again if isinstance(again, Graph) else graph
        if not self.direct.dim_given and (
            not isinstance(graph, Graph) or any(n.size > 1 for n in ancestry([graph.output]))
        ):
            self.direct.refuse_ambiguous_dim()
        return graph

    @cached_property
    def _tape(self) -> Tape | None:
        graph = self.graph
        return Tape(graph.inputs, [graph.output]) if isinstance(graph, Graph) else None

    @cached_property
    def shape(self) -> tuple[int, ...]:  # type: ignore[override]
        if self.direct.declared_shape is None and isinstance(self.graph, Graph):
            return self.graph.output.shape
        return self.direct.shape

    @cached_property
    def breaks(self) -> tuple[float, ...]:  # type: ignore[override]
        return self.breaks_given() if len(self.dims) == 1 else ()

    def breaks_given(self, *second: Array) -> tuple[float, ...]:
        if self.dims[0] > 1:
            return ()
        found = features(self.graph, *second) if isinstance(self.graph, Graph) else ()
        return tuple(sorted({*found, *self._hints}))

    def __call__(self, *point: Any) -> Any:
        symbols = [part for part in point if isinstance(part, Symbol)]
        if symbols and ArrayBox not in map(type, point) and isinstance(self.graph, Graph):
            return symbols[0].path.symbol(inlined(self.graph, [lift(part) for part in point]))
        return self.direct(*point)

    def __repr__(self) -> str:
        return repr(self.code)

    def values(self, *points: Array) -> Array:
        result = self._tape(*points)[0] if self._tape else self.direct.values(*points)
        self._batches += 1
        if (is_checkpoint(self._batches) or is_independent()) and len(result):
            rows = self._rows_to_check(result)
            sample = [batch.take(rows, axis=0, mode="wrap") for batch in points]
            if not self._confirmed(sample, result.take(rows, axis=0)):
                self.graph, self._tape = Unrecordable("its record disagrees with it"), None
                self._tapes.clear()
                return self.direct.values(*points)
        return result

    def rounding(self, *points: Array) -> Array | float:
        if not self._tape:
            return 0.0
        return np.nan_to_num(self._tape.rounding(*points), posinf=0.0)

    def fault(self, *point: Array) -> str | None:
        if self._tape and self._tape.chooses_infinity(*(np.reshape(p, (1, -1)) for p in point)):
            return None
        return self.direct.fault(*point)

    def _rows_to_check(self, result: Array) -> list[int]:
        """The lowest value, which for a potential is where the mass is, and a spread of others."""
        count = _SPREAD if is_independent() else 1
        rows = {int((self._batches * _GOLDEN + k / count) % 1 * len(result)) for k in range(count)}
        lowest = [int(np.fmin(result, np.inf).argmin())] if result.ndim == 1 else []
        # At first one point is taken twice running, which shows any state that alternates.
        return [*lowest, *rows, *([] if self._anchor else rows)]

    def _confirmed(self, sample: list[Array], found: Array) -> bool:
        """Whether direct calls give the values found. Raises if they do not even repeat."""
        direct = self.direct.values(*sample)
        self._anchor = self._anchor or ([batch[-1:] for batch in sample], direct[-1:])
        if _close(found, direct, _SAME):
            return True
        self._require_repeat(*self._anchor)
        self._require_repeat(sample, direct if self._tape else found)
        if not isinstance(self.graph, Graph):
            return True
        # Our form may overflow or cancel less than the user's, so compare like with like.
        literal = Tape(self.graph.inputs, [self.graph.output], as_written=True)
        with np.errstate(all="ignore"):
            rounding = literal.rounding(*sample)
            again = literal(*sample)[0]
            excused = ~np.isfinite(rounding) & ~(np.isinf(again) & np.isfinite(direct))
            for row in np.flatnonzero(np.isinf(direct).reshape(len(direct), -1).any(axis=1)):
                excused[row] |= bool(self.direct.fault(*(batch[row] for batch in sample)))
            return _close(again[~excused], direct[~excused], _SAME, 4 * rounding[~excused])

    def _require_repeat(self, sample: list[Array], before: Array) -> None:
        twice = self.direct.values(*(batch.repeat(2, axis=0) for batch in sample))
        for row, now in zip(np.arange(len(before)).repeat(2), twice, strict=True):
            if not _close(now, before[row], _REPEATABLE, _SAME):
                raise DefinitionError(
                    f"{self.direct.title} gave {before[row]} and then {now} at the same point, "
                    f"{describe([batch[row] for batch in sample])}. It must depend on its "
                    "arguments alone: draw random numbers outside it, keep no state in it, and "
                    "build a new measure or kernel after changing a variable that it reads"
                )


def _close(a: Array, b: Array, relative: float, absolute: Array | float = 0.0) -> bool:
    pairs = zip(a.ravel().tolist(), b.ravel().tolist(), strict=True)
    if all(math.isclose(x, y, rel_tol=relative) for x, y in pairs):  # Quicker on so few numbers.
        return True
    with np.errstate(all="ignore"):
        near = np.abs(a - b) <= relative * np.minimum(np.abs(a), np.abs(b)) + absolute
    return bool((near | (a == b) | (np.isnan(a) & np.isnan(b))).all())


def _listed(dims: Sequence[int]) -> str:
    return " and ".join(map(str, dims))
