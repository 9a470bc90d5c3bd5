"""NumPy's, SciPy's and autograd's functions in terms of a graph's operations."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from . import graph
from .calculus import pull_back, scatter
from .distributions import normal_log_density, rule_for_method
from .graph import Node, Unrecordable, apply, lift, numeric, reshape, take
from .logarithms import log, logarithm

_LONGEST_SORT = 32

Rule = Callable[..., Any]


def rule_for(function: Any) -> Rule | None:
    """How to record a library function, if it is one that we know."""
    if function in _RULES:
        return _RULES[function]
    if isinstance(function, np.ufunc) and function.nout == 1 and function.signature is None:
        return partial(apply, function)
    owner = getattr(function, "__self__", None)
    if type(owner).__module__.startswith("scipy.stats"):
        return _distribution_rule(owner, function.__name__)
    if getattr(function, "__module__", "").startswith("autograd."):
        return _AUTOGRAD.get(function.__name__)
    return None


def _distribution_rule(owner: Any, method: str) -> Rule | None:
    if not type(owner).__name__.startswith("multivariate_normal"):
        return rule_for_method(owner, method)
    frozen = {"mean": owner.mean, "cov": owner.cov} if hasattr(owner, "cov") else {}
    logpdf = partial(_multinormal_logpdf, **frozen)
    if method == "pdf":
        return lambda *args, **kwargs: apply(np.exp, logpdf(*args, **kwargs))
    return logpdf if method == "logpdf" else None


def _add(a: Any, b: Any) -> Node:
    a, b = lift(a), lift(b)
    return apply(np.logical_or if a.boolean and b.boolean else np.add, a, b)


def _rearranged(function: Rule, a: Any, *args: Any, **kwargs: Any) -> Node:
    """Learn what a function moves where by applying it to positions. Position 0 is a zero."""
    node = lift(a)
    index = function(node.positions() + 1, *args, **kwargs)
    return take(node, index - 1) if index.all() else take(graph.join([lift(0), node]), index)


def _combined(function: Rule, arrays: Any, *args: Any, **kwargs: Any) -> Node:
    nodes = [lift(array) for array in arrays]
    starts = np.cumsum([0] + [node.size for node in nodes])
    positions = [start + node.positions() for start, node in zip(starts, nodes, strict=False)]
    return take(graph.join(nodes), function(positions, *args, **kwargs))


def assigned(target: Node, key: Any, value: Any) -> Node:
    """`target` after `target[key] = value`."""
    index, new = target.positions(), lift(value)
    index[key] = target.size + new.positions()
    return take(graph.join([target, new]), index)


def reduced(op: Rule, a: Any, axis: Any = None, *, keepdims: bool = False) -> Node:
    node = lift(a)
    if axis is None and not keepdims:
        return graph.fold(op, reshape(node, (node.size,)))
    every = range(len(node.shape))
    axes = np.lib.array_utils.normalize_axis_tuple(every if axis is None else axis, len(every))
    index = np.moveaxis(node.positions(), axes, range(len(axes)))
    result = graph.fold(op, take(node, index.reshape(-1, *index.shape[len(axes) :])))
    kept = tuple(1 if i in axes else length for i, length in enumerate(node.shape))
    return reshape(result, kept) if keepdims else result


def _mean(a: Any, axis: Any = None, *, keepdims: bool = False, ddof: int = 0) -> Node:
    total = reduced(np.add, a, axis, keepdims=keepdims)
    return total / (lift(a).size // total.size - ddof)


def _variance(a: Any, axis: Any = None, **options: Any) -> Node:
    return _mean((lift(a) - _mean(a, axis, keepdims=True)) ** 2, axis, **options)


def _sorted(a: Any) -> Node:
    """By a network of minima and maxima, which needs no branch."""
    if len(shape := lift(a).shape) != 1 or shape[0] > _LONGEST_SORT:
        raise Unrecordable("it sorts something other than a short vector")
    entries = [lift(a)[i] for i in range(shape[0])]
    for end in range(1, len(entries)):
        for i in range(end, 0, -1):
            pair = entries[i - 1 : i + 1]
            entries[i - 1 : i + 1] = apply(np.minimum, *pair), apply(np.maximum, *pair)
    return lift(entries)


def _logsumexp(a: Any, axis: Any = None, b: Any = None, keepdims: bool = False) -> Node:
    terms = a if b is None else apply(np.log, b) + a
    return reduced(np.logaddexp, terms, axis, keepdims=keepdims)


def _norm(x: Any, ord: Any = None, axis: int | None = None, keepdims: bool = False) -> Node:
    node, over = lift(x), partial(reduced, axis=axis, keepdims=keepdims)
    if ord is not None and not (ord > 0 and (len(node.shape) == 1 or isinstance(axis, int))):
        raise Unrecordable("it takes a matrix norm")
    if ord == math.inf or node.size == 1:
        return over(np.maximum, apply(np.absolute, node))
    if ord in (None, 2):
        return apply(np.sqrt, over(np.add, node**2))
    return apply(np.power, over(np.add, apply(np.absolute, node) ** ord), 1 / ord)


def _transposed(node: Node) -> Node:
    return node if len(node.shape) < 2 else take(node, node.positions().T)


def _dot(a: Any, b: Any) -> Node:
    a, b = lift(a), lift(b)
    if not a.shape or not b.shape:
        return apply(np.multiply, a, b)
    if max(len(a.shape), len(b.shape)) > 2 or a.shape[-1] != b.shape[0]:
        raise Unrecordable("it multiplies stacks of matrices")
    shape, length = a.shape[:-1] + b.shape[1:], b.shape[0]
    if a.op is graph.CONSTANT:
        return reshape(graph.transform(a.data.reshape(-1, length), b), shape)
    if b.op is graph.CONSTANT:
        product = graph.transform(b.data.reshape(length, -1).T, _transposed(a))
        return reshape(_transposed(product), shape)
    if not shape:
        return graph.total(a * b)
    left, right = reshape(_transposed(a), (length, -1, 1)), reshape(b, (length, 1, -1))
    return reshape(graph.total(left * right), shape)


def _fixed(value: Any) -> Any:
    node = lift(value)
    if node.op is not graph.CONSTANT:
        raise Unrecordable("it factorises a matrix that depends on the point")
    return node.data


def _clip(a: Any, a_min: Any = None, a_max: Any = None) -> Node:
    node = lift(a) if a_min is None else apply(np.maximum, a, a_min)
    return node if a_max is None else apply(np.minimum, node, a_max)


def _cumsum(a: Any, axis: int | None = None) -> Node:
    node = lift(a)
    if len(node.shape) > 1:
        raise Unrecordable("it takes cumulative sums of a matrix")
    return graph.transform(np.tri(node.size), reshape(node, (node.size,)))


def _diff(a: Any) -> Node:
    return lift(a)[..., 1:] - lift(a)[..., :-1]


def converted(a: Any, dtype: Any = None, *, copy: Any = None, ndmin: int = 0) -> Node:
    node = lift(a)
    if dtype is not None and np.dtype(dtype) != float and not (node.boolean and dtype is int):
        raise Unrecordable(f"it converts to {np.dtype(dtype)}")
    node = node if dtype is None else numeric(node)
    return reshape(node, (1,) * (ndmin - len(node.shape)) + node.shape)


def _filled(a: Any, fill_value: Any, dtype: Any = None) -> Node:
    return converted(graph.broadcast(lift(fill_value), lift(a).shape), dtype)


def _multinormal_logpdf(x: Any, mean: Any, cov: Any) -> Node:
    root = np.linalg.cholesky(np.atleast_2d(_fixed(cov)))
    white = _dot(lift(x) - mean, np.linalg.inv(root).T)
    return reduced(np.add, normal_log_density(white) - log(np.diag(root)), -1)


def _dot_adjoint(place: int, other: Any, weight: Any, *metadata: Any) -> Node:
    factor = graph.variable(metadata[place][0])
    product = _dot(other, factor) if place else _dot(factor, other)
    return pull_back(product, factor, lift(weight))


def _untake(weight: Any, key: Any, space: Any) -> Node:
    index = graph.variable(space.shape).positions()[key]
    return scatter([(lift(weight), index)], space.shape)


_MOVES: tuple[Rule, ...] = (
    np.reshape,
    np.ravel,
    np.squeeze,
    np.expand_dims,
    np.transpose,
    np.swapaxes,
    np.moveaxis,
)
_MOVES += (np.atleast_1d, np.atleast_2d, np.broadcast_to, np.repeat, np.tile, np.roll, np.flip)
_MOVES += (np.diag, np.diagonal, np.tril, np.triu, np.take, np.delete, np.copy)
_COMBINATIONS = (np.concatenate, np.stack, np.hstack, np.vstack, np.column_stack)
_REDUCTIONS: dict[Rule, Rule] = {
    np.sum: np.add,
    np.prod: np.multiply,
    np.any: np.logical_or,
    np.all: np.logical_and,
}
_REDUCTIONS |= {np.max: np.maximum, np.amax: np.maximum, np.min: np.minimum, np.amin: np.minimum}

_RULES: dict[Any, Rule] = {
    **{move: partial(_rearranged, move) for move in _MOVES},
    **{combination: partial(_combined, combination) for combination in _COMBINATIONS},
    **{function: partial(reduced, op) for function, op in _REDUCTIONS.items()},
    np.add: _add,
    np.log: log,
    np.log1p: lambda a: logarithm(lift(a) + 1, apply(np.log1p, a)),
    np.log2: lambda a: log(a) / log(2),
    np.log10: lambda a: log(a) / log(10),
    np.exp2: lambda a: apply(np.power, 2, a),
    np.square: lambda a: lift(a) ** 2,
    np.reciprocal: lambda a: 1 / lift(a),
    np.float_power: partial(apply, np.power),
    np.fabs: partial(apply, np.absolute),
    np.where: partial(apply, np.where),
    **dict.fromkeys((np.positive, np.conjugate, np.real), lift),
    **dict.fromkeys((np.array, np.asarray, np.astype), converted),
    **dict.fromkeys((np.zeros_like, np.empty_like), partial(_filled, fill_value=0)),
    np.ones_like: partial(_filled, fill_value=1),
    np.full_like: _filled,
    np.clip: _clip,
    np.mean: _mean,
    np.var: _variance,
    np.std: lambda *args, **kwargs: apply(np.sqrt, _variance(*args, **kwargs)),
    np.cumsum: _cumsum,
    np.diff: _diff,
    np.dot: _dot,
    np.matmul: _dot,
    np.inner: lambda a, b: _dot(a, _transposed(lift(b))),
    np.outer: lambda a, b: reshape(lift(a), (-1, 1)) * reshape(lift(b), (1, -1)),
    np.linalg.norm: _norm,
    np.linalg.solve: lambda a, b: _dot(np.linalg.inv(_fixed(a)), b),
    np.sort: _sorted,
    special.logsumexp: _logsumexp,
    special.log_expit: lambda a: log(apply(special.expit, a)),
    special.logit: lambda a: log(a) - apply(np.log1p, -lift(a)),
    special.xlogy: lambda a, b: apply(graph.masked_product, a, log(b)),
}

_AUTOGRAD: dict[str, Rule] = {
    "array_from_args": lambda args, kwargs, *entries: converted(entries, *args, **kwargs),
    "_array_from_scalar_or_array": lambda args, kwargs, a: converted(a, *args, **kwargs),
    "concatenate_args": lambda axis, *arrays: _combined(np.concatenate, arrays, axis),
    "dot_adjoint_0": partial(_dot_adjoint, 0),
    "dot_adjoint_1": partial(_dot_adjoint, 1),
    "untake": _untake,
    "sparse_add": lambda space, dense, sparse: lift(dense) + sparse.mut_add(space.zeros()),
}
