"""Derivatives by replaying a graph, checked against differences and replaced by them if need be."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from ..arguments import Array
from ..evaluation import is_independent
from .base import Derivative, Function
from .calculus import pull_back, push_forward, ties
from .differences import aligned, difference_along, difference_gradient
from .graph import Graph, Unrecordable, lift, variable
from .recorder import record
from .tape import Tape, select

Mode = Literal["gradient", "along", "pullback"]

_NUDGE = 2.0**-48
_SMALLEST_NUDGE = 2.0**-70
_ACCURATE = 1e-9
_QUICK_STEP, _QUICK_TOLERANCE = 1e-6, 1e-6
_CHECKED_ROWS = (0.31, 0.47, 0.62)
"""As fractions of the batch, away from the ends and the middle, where special points lie."""


class _Request(NamedTuple):
    """`seed` holds the directions or the cotangents, if the mode has any."""

    mode: Mode
    argnum: int
    points: Sequence[Array]
    seed: Sequence[Array] = ()

    @property
    def inputs(self) -> tuple[Array, ...]:
        return (*self.points, *self.seed)

    def at(self, rows: Array) -> "_Request":
        return self._replace(points=select(self.points, rows), seed=select(self.seed, rows))


class Replayed(Function):
    """A function that is differentiated through its graph, when it has one."""

    def __init__(self) -> None:
        self._tapes: dict[tuple[Mode, int], Tape | None] = {}
        self._uses = 0

    @property
    @abstractmethod
    def graph(self) -> Graph | Unrecordable:
        """The graph, or the reason why there is none."""

    @property
    def batched(self) -> bool:
        return isinstance(self.graph, Graph)

    def _samples(self, *points: Array) -> Array | Derivative:
        """The values to take differences of."""
        return self.values(*points)

    def gradient(self, *points: Array, argnum: int = 0) -> Derivative:
        if not self.shape:
            return self._derivative(_Request("gradient", argnum, points))
        dim, batches = self.dims[argnum], aligned(points)
        repeated = [np.repeat(batch, dim, axis=0) for batch in batches]
        value, error = self.along(repeated, np.tile(np.eye(dim), (len(batches[0]), 1)), argnum)

        def columns(part: Array) -> Array:
            return np.moveaxis(part.reshape(-1, dim, *self.shape), 1, -1)

        return Derivative(
            columns(value), columns(error) if isinstance(error, np.ndarray) else error
        )

    def along(self, points: Sequence[Array], direction: Array, argnum: int = 0) -> Derivative:
        return self._derivative(_Request("along", argnum, points, [direction]))

    def pullback(self, points: Sequence[Array], cotangent: Array, argnum: int = 0) -> Derivative:
        return self._derivative(_Request("pullback", argnum, points, [cotangent]))

    def _derivative(self, request: _Request) -> Derivative:
        key = request[:2]
        if key not in self._tapes:
            self._tapes[key] = self._compile(*key)
        if tape := self._tapes[key]:
            with np.errstate(all="ignore"):
                result = self._replay(tape, request)
                self._uses += 1
                due = is_independent() or is_checkpoint(self._uses)
                if not due or self._agrees(request, result):
                    return result
            self._tapes[key] = None
        return self._differences(request)

    def _compile(self, mode: Mode, argnum: int) -> Tape | None:
        if not isinstance(graph := self.graph, Graph):
            return None
        inputs, output = graph
        seed = variable(inputs[argnum].shape if mode == "along" else output.shape)
        try:
            differentiate = push_forward if mode == "along" else pull_back
            slope = differentiate(output, inputs[argnum], lift(1) if mode == "gradient" else seed)
        except Unrecordable:
            return None
        return Tape(inputs if mode == "gradient" else (*inputs, seed), [slope, *ties(output)])

    def _replay(self, tape: Tape, request: _Request) -> Derivative:
        value, *tied = tape(*request.inputs)
        error = tape.rounding(*request.inputs) if is_independent() else 0.0
        if not (np.isnan(value).any() or any(flags.any() for flags in tied)):
            return Derivative(value, error)
        error = error + np.zeros_like(value)
        rows = np.flatnonzero(np.any([_any(flags) for flags in (np.isnan(value), *tied)], axis=0))
        defined = _any(np.isfinite(self.values(*select(request.points, rows))))
        if len(rows := rows[np.broadcast_to(defined, rows.shape)]):
            value[rows], error[rows] = self._beside(tape, request.at(rows))
        return Derivative(value, error)

    def _beside(self, tape: Tape, request: _Request) -> Derivative:
        """On a kink the rules can be wrong even for a smooth function, such as abs(x)**2."""
        points = [
            batch + np.maximum(_NUDGE * np.abs(batch), _SMALLEST_NUDGE) * _generic(batch, place)
            for place, batch in enumerate(request.points)
        ]
        value, error = tape(*points, *request.seed)[0], tape.rounding(*points, *request.seed)
        if len(rows := np.flatnonzero(_any(~(error <= _ACCURATE * np.abs(value))))):
            other = self._differences(request.at(rows))
            better = ~(error[rows] <= other.error)
            value[rows] = np.where(better, other.value, value[rows])
            error[rows] = np.where(better, other.error, error[rows])
        return Derivative(value, error)

    def _differences(self, request: _Request) -> Derivative:
        mode, argnum, points, seed = request
        if mode == "along":
            return difference_along(self._samples, points, seed[0], argnum)
        jacobian = difference_gradient(self._samples, points, argnum)
        if mode == "gradient":
            return jacobian
        return jacobian.contracted(seed[0][..., None], tuple(range(1, seed[0].ndim)))

    def _agrees(self, request: _Request, result: Derivative) -> bool:
        """Compare with differences along one direction. One point may be unlucky; most are not."""
        if not len(result.value):
            return True
        rows = (np.array(_CHECKED_ROWS) * len(result.value)).astype(int)
        mode, argnum, points, seed = request.at(rows)
        points, claimed = aligned([*points, rows])[:-1], result.value[rows]
        direction = seed[0] if mode == "along" else _generic(points[argnum])
        if mode != "along":
            claimed = claimed @ direction[0]

        def misses(found: Derivative) -> Array:
            if mode == "pullback":
                found = found.contracted(seed[0], tuple(range(1, seed[0].ndim)))
            slack = 10 * found.error + _QUICK_TOLERANCE * np.abs(claimed).max()
            return _any(np.abs(found.value - claimed) > slack)

        pairs = [np.concatenate([batch, batch]) for batch in points]
        pairs[argnum][: len(rows)] += _QUICK_STEP * direction
        pairs[argnum][len(rows) :] -= _QUICK_STEP * direction
        samples = self.values(*pairs)
        quick = Derivative((samples[: len(rows)] - samples[len(rows) :]) / (2 * _QUICK_STEP))
        if not misses(quick).any():
            return True
        return not misses(difference_along(self._samples, points, direction, argnum)).all()


def graph_of(function: Function) -> Graph | Unrecordable:
    """The graph of any function, or the reason why it has none."""
    if isinstance(function, Replayed):
        return function.graph
    cache = vars(function)
    if "_graph" not in cache:
        cache["_graph"] = record(function, function.dims)
    found: Graph | Unrecordable = cache["_graph"]
    return found


def is_checkpoint(uses: int) -> bool:
    """The 1st, 8th, 64th... use, so that checks follow a search to where it ends up, cheaply."""
    return uses.bit_count() == 1 and uses.bit_length() % 3 == 1


def _generic(batch: Array, variant: int = 0) -> Array:
    """A direction, of shape (1, dim), that no simple kink runs along."""
    dim = batch.shape[1]
    return np.array([np.sqrt(np.arange(1, dim + 1) / dim) * (1 + 2 * variant)])


def _any(flags: Array) -> Array:
    return np.asarray(flags.any(axis=tuple(range(1, flags.ndim))))
