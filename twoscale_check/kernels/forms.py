"""Seeing from the form of its code that a kernel is Gaussian, or linear and Gaussian."""

from functools import lru_cache
from typing import Any, NamedTuple

import autograd.numpy as anp
import numpy as np

from ..arguments import Array
from ..functions.base import Function
from ..functions.calculus import pull_back
from ..functions.compose import Vectorised, bind
from ..functions.derivatives import gradient_function
from ..functions.graph import LINEAR, Graph, Unrecordable, ancestry, lift
from ..functions.replayed import Replayed, graph_of
from ..functions.structure import is_affine
from ..functions.user import as_function
from .composed import ComposedKernel
from .gaussian import GaussianKernel
from .kernel import Kernel
from .step import StepKernel

SINGULAR = 1e-13
"""Noise whose correlation matrix has an eigenvalue below this misses a direction."""


class Linear(NamedTuple):
    """The kernel N(matrix y + offset, cov), where `cov` may be singular."""

    matrix: Array
    offset: Array
    cov: Array

    def then(self, second: "Linear") -> "Linear":
        matrix, offset, cov = second
        return Linear(
            matrix @ self.matrix, matrix @ self.offset + offset, matrix @ self.cov @ matrix.T + cov
        )

    def kernel(self, y_range: Any = None) -> GaussianKernel:
        matrix, offset, cov = self
        dim, y_dim = matrix.shape
        return GaussianKernel(lambda y: anp.dot(matrix, y) + offset, cov, dim, y_dim, y_range)


def linear_form(kernel: Kernel) -> Linear | None:
    """The kernel's coefficients, if it is linear and Gaussian."""
    origin = np.zeros((1, kernel.y_dim))
    if isinstance(kernel, ComposedKernel):
        first, second = linear_form(kernel.first), linear_form(kernel.second)
        return first.then(second) if first and second else None
    if isinstance(kernel, StepKernel):
        if not (is_affine(kernel.step) and _has_constant_slope(kernel.step, 1)):
            return None
        mean, root = bind(kernel.step, 1, np.zeros(kernel.noise_dim)), _root(kernel, origin)[0]
        cov = root @ root.T
    else:
        gaussian = gaussian_form(kernel)
        if gaussian is None or isinstance(gaussian.cov, Function) or not is_affine(gaussian.mean):
            return None
        mean, cov = gaussian.mean, gaussian.cov
    return Linear(mean.gradient(origin).value[0], mean.values(origin)[0], cov)


@lru_cache(maxsize=64)
def gaussian_form(kernel: Kernel) -> GaussianKernel | None:
    """The kernel as a Gaussian one, if its sampler code or its potential proves it to be one."""
    if isinstance(kernel, GaussianKernel):
        return kernel
    if isinstance(kernel, StepKernel):
        return _from_step(kernel)
    if isinstance(kernel, ComposedKernel):
        linear = linear_form(kernel)
        return linear.kernel(kernel.y_range) if linear and is_regular(linear.cov) else None
    if type(kernel).log_density is Kernel.log_density and not np.isfinite(kernel.support).any():
        return _from_potential(kernel)
    return None


def moments(kernel: Kernel, y: Array) -> tuple[Array, Array] | None:
    """The mean and covariance at each y, if the law is Gaussian there, though perhaps singular."""
    if isinstance(kernel, StepKernel) and is_affine(kernel.step, 1):
        root = _root(kernel, y[:1] if _has_constant_slope(kernel.step, 1) else y)
        return kernel.step.values(y, np.zeros((1, kernel.noise_dim))), root @ root.mT
    if gaussian := gaussian_form(kernel):
        cov = gaussian.cov
        return gaussian.mean.values(y), cov.values(y) if isinstance(cov, Function) else cov[None]
    return None


def is_regular(cov: Array) -> bool:
    spread = np.sqrt(np.abs(np.diag(cov)))
    if not (np.isfinite(cov).all() and spread.all()):
        return False
    return bool(np.linalg.eigvalsh(cov / np.outer(spread, spread))[0] > SINGULAR)


def _root(kernel: StepKernel, y: Array) -> Array:
    return kernel.step.gradient(y, np.zeros((1, kernel.noise_dim)), argnum=1).value


def _from_step(kernel: StepKernel) -> GaussianKernel | None:
    if kernel.noise_dim < kernel.dim or not is_affine(kernel.step, 1):
        return None

    def covariances(y: Array) -> Array:
        root = _root(kernel, y)
        return np.asarray(root @ root.mT)

    typical = covariances(kernel.typical_points(1))[0]
    if not is_regular(typical):
        return None
    varying = Vectorised(covariances, (kernel.dim,), shape=typical.shape)
    cov = typical if _has_constant_slope(kernel.step, 1) else varying
    mean = bind(kernel.step, 1, np.zeros(kernel.noise_dim))
    return GaussianKernel(mean, cov, kernel.dim, y_range=kernel.y_range)


def _from_potential(kernel: Kernel) -> GaussianKernel | None:
    force = _Force(kernel.potential)
    if not (isinstance(force.graph, Graph) and _has_constant_slope(force, 0)):
        return None
    origin, y = np.zeros(kernel.dim), np.clip(0.37, *kernel.y_range.T)[None]
    precision = force.gradient(origin[None], y).value[0]
    if not (np.diag(precision) > 0).all() or not is_regular(precision):
        return None
    cov, dim = np.linalg.inv(precision), kernel.dim
    whole = as_function(lambda xy: kernel.potential(xy[:dim], xy[dim:]), dim + kernel.y_dim)
    slope = gradient_function(whole)
    return GaussianKernel(
        lambda y: -anp.dot(cov, slope(anp.concatenate([origin, y]))[:dim]),
        cov,
        dim,
        kernel.y_dim,
        kernel.y_range,
    )


class _Force(Replayed):
    """The gradient of a kernel's potential in x."""

    def __init__(self, potential: Function) -> None:
        super().__init__()
        self._potential, self.dims, self.shape = potential, potential.dims, potential.dims[:1]
        graph = graph_of(potential)
        try:
            if isinstance(graph, Graph):
                graph = Graph(graph.inputs, pull_back(graph.output, graph.inputs[0], lift(1)))
        except Unrecordable as refusal:
            graph = refusal
        self._graph = graph

    @property
    def graph(self) -> Graph | Unrecordable:
        return self._graph

    def __call__(self, *point: Any) -> Any:
        return self.values(*(np.reshape(part, (1, -1)) for part in point))[0]

    def values(self, *points: Array) -> Array:
        return self._potential.gradient(*points).value


def _has_constant_slope(function: Function, argnum: int) -> bool:
    """Whether it is affine in one of its two arguments, with a slope that ignores the other."""
    graph = graph_of(function)
    if not (isinstance(graph, Graph) and is_affine(function, argnum)):
        return False
    moving, other = {graph.inputs[argnum]}, {graph.inputs[1 - argnum]}
    for node in ancestry([graph.output]):
        for dependents in (moving, other):
            if any(arg in dependents for arg in node.args):
                dependents.add(node)
        additive = node.op in LINEAR or node.op in (np.add, np.subtract, np.negative)
        if (
            node in moving
            and not additive
            and any(arg in other and arg not in moving for arg in node.args)
        ):
            return False
    return True
