"""Tensor products of B-splines."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.interpolate import BSpline, NdBSpline

from ...arguments import Array
from ...functions.base import Derivative
from ...quadrature.cells import ORDER
from ...quadrature.frame import Frame
from ..witness import Tabulated


class Axis:
    """The splines of one degree on these edges, continued as constants outside them."""

    def __init__(self, edges: Array, degree: int) -> None:
        self.edges, self.degree = edges, degree
        self.knots = np.concatenate([[edges[0]] * degree, edges, [edges[-1]] * degree])
        self.size = len(edges) + degree - 1
        self._splines = BSpline.construct_fast(self.knots, np.eye(self.size), degree)

    def design(self, z: Array, order: int = 0) -> Array:
        """A derivative of every spline at z, along a new last axis."""
        return np.asarray(self._splines(np.clip(z, self.edges[0], self.edges[-1]), order))

    def contains(self, z: Array) -> Array:
        return np.asarray((z >= self.edges[0]) & (z <= self.edges[-1]))

    @cached_property
    def anchors(self) -> Array:
        """Where each coefficient is close to the value of the function."""
        return np.convolve(self.knots[1:-1], np.full(self.degree, 1 / self.degree), "valid")

    @cached_property
    def lowered(self) -> "Axis":
        return Axis(self.edges, self.degree - 1)

    def differentiated(self, coefficients: Array, axis: int) -> Array:
        """Coefficients on the `lowered` axis. Equal neighbours give a slope of exactly zero."""
        steps = np.diff(self.anchors).reshape(-1, *[1] * (coefficients.ndim - 1 - axis))
        return np.asarray(np.diff(coefficients, axis=axis) / steps)


def contracted(tensor: Array, matrices: Sequence[Array]) -> Array:
    """Apply one matrix along each axis. Stacks of matrices give a stack of results."""
    stack = matrices[0].shape[:-2]
    result = tensor.reshape(len(tensor), -1).T @ matrices[0].swapaxes(-1, -2)
    for matrix in matrices[1:]:
        rows = result.reshape(*stack, matrix.shape[-1], -1).swapaxes(-1, -2)
        result = rows @ matrix.swapaxes(-1, -2)
    return result.reshape(*stack, *(matrix.shape[-2] for matrix in matrices))


class TensorSpline(Tabulated):
    """A spline in the coordinates of a frame."""

    def __init__(self, frame: Frame, axes: Sequence[Axis], coefficients: Array) -> None:
        self.frame, self.axes, self.coefficients = frame, list(axes), coefficients
        self.dims = (len(axes),)

    @cached_property
    def _partials(self) -> list["TensorSpline"]:
        return [
            TensorSpline(
                self.frame,
                [*self.axes[:k], axis.lowered, *self.axes[k + 1 :]],
                axis.differentiated(self.coefficients, k),
            )
            for k, axis in enumerate(self.axes)
        ]

    def _at(self, z: Array) -> Array:
        knots, degrees = zip(*((axis.knots, axis.degree) for axis in self.axes), strict=True)
        low, high = np.array([axis.edges[[0, -1]] for axis in self.axes]).T
        return np.asarray(NdBSpline(knots, self.coefficients, degrees)(np.clip(z, low, high)))

    def values(self, *points: Array) -> Array:
        return self._at(self.frame.coordinates(points[0]))

    def gradient(self, *points: Array, argnum: int = 0) -> Derivative:
        z = self.frame.coordinates(points[0])
        slopes = [
            partial._at(z) * axis.contains(along)
            for partial, axis, along in zip(self._partials, self.axes, z.T, strict=True)
        ]
        return Derivative(np.column_stack(slopes) @ np.linalg.inv(self.frame.axes))

    def slopes_on_grids(self, nodes: Sequence[Array]) -> Array:
        """The derivative along each axis, on the product of these nodes or a stack of products."""
        designs = [axis.design(z) for axis, z in zip(self.axes, nodes, strict=True)]
        slopes = []
        for k, (partial, z) in enumerate(zip(self._partials, nodes, strict=True)):
            lowered = partial.axes[k].design(z) * self.axes[k].contains(z)[..., None]
            slope = contracted(partial.coefficients, [*designs[:k], lowered, *designs[k + 1 :]])
            slopes.append(slope.ravel())
        return np.array(slopes)

    def on_grids(self, nodes: Sequence[Array]) -> tuple[Array, Array]:
        """Values and gradients."""
        designs = [axis.design(z) for axis, z in zip(self.axes, nodes, strict=True)]
        gradients = np.linalg.inv(self.frame.axes).T @ self.slopes_on_grids(nodes)
        return contracted(self.coefficients, designs).ravel(), gradients.T

    def on_cells(self, points: Array) -> tuple[Array, Array]:
        """Values and gradients at the nodes of whole cells in this frame, many times faster."""
        dim = len(self.axes)
        first = np.arange(0, len(points), ORDER**dim)[:, None]
        lines = (first + ORDER ** (dim - 1 - k) * np.arange(ORDER) for k in range(dim))
        nodes = [self.frame.coordinates(points[line])[..., k] for k, line in enumerate(lines)]
        return self.on_grids(nodes)

    def __str__(self) -> str:
        shape = " × ".join(map(str, self.coefficients.shape))
        return f"a spline of degree {self.axes[0].degree} with {shape} coefficients"
