"""A graph as a list of NumPy calls, to be replayed on batches."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..arguments import EPSILON, Array
from ..evaluation import check_time
from . import graph
from .graph import Node

_CHUNK_ENTRIES = 2**17
"""The entries of the largest intermediate array, chosen to stay in the processor's cache."""
_MIN_CHUNK = 32
_ROUNDING_TRIALS = 4
_SMALL_CONSTANT = 64
_LONG = 500
_HUGE = 1e100
_JITTER = 4 * EPSILON
_OVERFLOW, _UNDERFLOW, _DIVIDE_OR_INVALID = 2, 4, 1 | 8

Watcher = Callable[[Node, Callable[..., Array], list[Array]], Array]
"""Takes a step in place of the tape, given its node, its routine and its operands."""


class Tape:
    """Takes batches of shape (n, ...) or (1, ...), and gives one batch for each output."""

    def __init__(
        self, inputs: Sequence[Node], outputs: Sequence[Node], as_written: bool = False
    ) -> None:
        self._outputs = outputs
        self._registers: list[Any] = [None] * len(inputs)
        self._steps: list[tuple[Node, Any, tuple[int, ...], int]] = []
        slots = {node.serial: slot for slot, node in enumerate(inputs)}
        known: dict[Any, int] = {}
        for node in graph.ancestry(outputs, as_written):
            if node.serial in slots:
                continue
            sources = tuple([slots[arg.serial] for arg in graph.operands(node, as_written)])
            key = (node.op, sources, node.shape, _fingerprint(node.data))
            if node.op is graph.same:
                known[key] = sources[0]
            elif key not in known:
                known[key] = self._append(node, sources)
            slots[node.serial] = known[key]
        self._results = [slots[node.serial] for node in outputs]
        self.width = max([step[0].size for step in self._steps], default=1)
        self._last_use = {slot: target for *_, sources, target in self._steps for slot in sources}
        self._last_use.update(dict.fromkeys(self._results, -1))

    def _append(self, node: Node, sources: tuple[int, ...]) -> int:
        slot = len(self._registers)
        if node.op is graph.CONSTANT:
            self._registers.append(node.data[..., None])
        else:
            self._registers.append(None)
            self._steps.append((node, _routine(node), sources, slot))
        return slot

    def __call__(self, *points: Array) -> list[Array]:
        return self._in_chunks(self._recovering, points)

    def rounding(self, *points: Array) -> Array:
        """A generous estimate of the first output's rounding error, from jittering each step."""
        generator = np.random.default_rng(0)
        decided: dict[Node, Array] = {}

        def shaken(value: Array) -> Array:
            return value + value * generator.uniform(-_JITTER, _JITTER, value.shape)

        def jitter(node: Node, routine: Callable[..., Array], operands: list[Array]) -> Array:
            if node.op in (graph.summed, graph.multiplied):  # Their terms may cancel.
                return routine(*map(shaken, operands))
            if node.op in graph.FLAT:  # Rounding moves a jump by an ulp, which carries no mass.
                return decided[node]
            exact = node.boolean or node.op in (graph.pick, graph.chained, np.where)
            return routine(*operands) if exact else shaken(routine(*operands))

        def decide(node: Node, routine: Callable[..., Array], operands: list[Array]) -> Array:
            value = routine(*operands)
            if node.op in graph.FLAT:
                decided[node] = value
            return value

        def spread(*chunk: Array) -> list[Array]:
            plain = self._run(chunk, decide)[0]
            trials = [self._run(chunk, jitter)[0] for _ in range(_ROUNDING_TRIALS)]
            return [4 * np.abs(np.subtract(trials, plain)).max(axis=0)]

        with np.errstate(all="ignore"):
            return self._in_chunks(spread, points)[0]

    def chooses_infinity(self, *point: Array) -> bool:
        """Whether the code is infinite here through an infinite constant, and not by accident."""
        tamed = copy.copy(self)
        tamed._registers = [
            value if value is None else np.where(np.isinf(value), np.sign(value) * _HUGE, value)
            for value in self._registers
        ]
        return bool(np.isinf(self(*point)[0]).all() and np.isfinite(tamed(*point)[0]).all())

    def _in_chunks(self, run: Callable[..., list[Array]], points: Sequence[Array]) -> list[Array]:
        check_time()
        lengths = [len(batch) for batch in points]
        count, size = max(lengths), max(_MIN_CHUNK, _CHUNK_ENTRIES // self.width)
        if 0 in lengths:
            return [np.empty((0, *node.shape)) for node in self._outputs]
        if count <= size:
            return run(*points)
        parts = []
        for start in range(0, count, size):
            parts.append(run(*select(points, slice(start, start + size))))
            check_time()
        return [np.concatenate(part) for part in zip(*parts, strict=True)]

    def _recovering(self, *points: Array) -> list[Array]:
        """Redo in extended precision the points at which a step left the range of a float."""
        status = 0

        def note(_: str, flags: int) -> None:
            nonlocal status
            status |= flags

        with np.errstate(all="call", call=note):
            results = self._run(points)
            if status & _OVERFLOW or (status & _UNDERFLOW and status & _DIVIDE_OR_INVALID):
                rows = self._unbounded(points)
                wide = [batch.astype(np.longdouble) for batch in select(points, rows)]
                if len(rows):
                    for result, again in zip(results, self._run(wide), strict=True):
                        result[rows] = np.where(np.isnan(again), result[rows], again)
        return results

    def _unbounded(self, points: Sequence[Array]) -> Array:
        found = np.zeros(max(map(len, points)), bool)

        def watch(node: Node, routine: Callable[..., Array], operands: list[Array]) -> Array:
            value = routine(*operands)
            if node.op not in graph.LINEAR and node.op is not np.where:
                found[:] |= np.isinf(value).reshape(-1, value.shape[-1]).any(axis=0)
            return value

        self._run(points, watch)
        return np.flatnonzero(found)

    def _run(self, points: Sequence[Array], watch: Watcher | None = None) -> list[Array]:
        count = max(map(len, points))
        registers = self._registers.copy()
        registers[: len(points)] = [
            batch.T if batch.ndim < 3 else np.moveaxis(batch, 0, -1) for batch in points
        ]
        frugal = count * self.width > 8 * _LONG
        for node, routine, sources, target in self._steps:
            operands = [registers[slot] for slot in sources]
            registers[target] = watch(node, routine, operands) if watch else routine(*operands)
            if frugal:
                for slot in sources:
                    if self._last_use[slot] == target:
                        registers[slot] = None
        results = []
        for node, slot in zip(self._outputs, self._results, strict=True):
            value = registers[slot]
            result = np.empty((count, *node.shape), bool if node.boolean else float)
            result[:] = value.T if value.ndim < 3 else np.moveaxis(value, -1, 0)
            results.append(result)
        return results


def select(points: Sequence[Array], rows: Any) -> list[Array]:
    """Some rows of each batch. A batch of one point stands for all its repeats."""
    return [batch if len(batch) == 1 else batch[rows] for batch in points]


def _fingerprint(data: Any) -> Any:
    if isinstance(data, np.ndarray | np.generic) and data.size <= _SMALL_CONSTANT:
        return data.tobytes()
    return id(data)


def _routine(node: Node) -> Any:
    """The quickest NumPy call for a node."""
    if node.op is graph.pick:
        index, start = node.data, node.data.item(0)
        if index.size > 1 and (index.ravel() != np.arange(start, start + index.size)).any():
            return partial(graph.pick, index=index)
        if not index.shape and len(node.args[0].shape) == 1:
            return lambda batch: batch[start]
        run, shape = slice(start, start + index.size), (*node.shape, -1)
        return lambda batch: batch.reshape(-1, batch.shape[-1])[run].reshape(shape)
    if node.op is graph.multiplied:
        return partial(graph.multiplied, matrix=node.data)
    if node.op is np.power and node.args[1].number in range(2, 17):
        return partial(_whole_power, int(node.args[1].data))
    if node.op is np.logaddexp:
        return _logaddexp
    if isinstance(node.op, np.ufunc) and not hasattr(np, node.op.__name__):
        # SciPy's functions mostly lack extended precision.
        return lambda *batches: node.op(*[batch.astype(float, copy=False) for batch in batches])
    return node.op


def _logaddexp(a: Array, b: Array) -> Array:
    """NumPy's own has no vector instructions, so on long arrays these steps beat it."""
    if max(a.size, b.size) < _LONG:
        return np.asarray(np.logaddexp(a, b))
    larger, gap = np.maximum(a, b), np.minimum(a, b)
    gap -= larger
    np.fmin(gap, 0.0, out=gap)  # Equal infinities have no gap.
    larger += np.log1p(np.exp(gap, out=gap), out=gap)
    return np.asarray(larger)


def _whole_power(exponent: int, base: Array, _: Any = None) -> Array:
    """By squaring, which is many times quicker than `pow` on negative numbers."""
    root = base if exponent < 4 else _whole_power(exponent // 2, base)
    power: Array = root * root * base if exponent % 2 else root * root
    return power
