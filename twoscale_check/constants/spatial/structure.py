"""Constants that follow from those of a factor or of a Gaussian, in up to a thousand dimensions."""

from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np

from ...arguments import Array
from ...functions.base import Derivative, Function
from ...measures.combinations import Product
from ...measures.gaussian import Gaussian
from ...measures.measure import Measure
from ...quadrature.estimate import Estimate
from ..constant import Constant, Sides
from ..witness import Tabulated

Solver = Callable[[Measure, Array | None], Constant]
"""The constant of a measure under a metric."""

_AFFINE_PROBES = np.geomspace(0.01, 1e3, 64)
_ROUNDING = 1e-12


class Projected(Tabulated):
    """inner(rows @ (x - centre))."""

    def __init__(self, inner: Function, rows: Array, centre: Array) -> None:
        self.inner, self.rows, self.centre, self.dims = inner, rows, centre, (len(centre),)

    def values(self, *points: Array) -> Array:
        return self.inner.values((points[0] - self.centre) @ self.rows.T)

    def gradient(self, *points: Array, argnum: int = 0) -> Derivative:
        value, error = self.inner.gradient((points[0] - self.centre) @ self.rows.T)
        return Derivative(value @ self.rows, np.broadcast_to(error, value.shape) @ abs(self.rows))

    def __str__(self) -> str:
        used = np.flatnonzero(self.rows.any(axis=0))
        if not self.centre.any() and np.array_equal(self.rows[:, used], np.eye(len(used))):
            argument = f"x[{used[0]}]" if len(used) == 1 else f"x[{used[0]}:{used[-1] + 1}]"
        else:
            rows, centre = (
                np.array2string(part.squeeze(), precision=6, separator=", ", threshold=20)
                for part in (self.rows, self.centre)
            )
            argument = f"{rows} · (x - {centre})"
        return f"h({argument}), where h(x) is {self.inner}"


def _lifted(constant: Constant, measure: Measure, rows: Array, centre: Array) -> Constant:
    """From the law of rows @ (x - centre) to the measure itself."""
    escalate = constant.escalate
    return replace(
        constant,
        subject=measure,
        witness=Projected(constant.witness, rows, centre),
        escalate=escalate and (lambda claimed: _lifted(escalate(claimed), measure, rows, centre)),
    )


def product_constant(measure: Product, metric: Array | None, solve: Solver) -> Constant | None:
    """The largest constant of a factor, unless the metric couples the factors."""
    ends = accumulate((factor.dim for factor in measure.factors), initial=0)
    blocks = [slice(*span) for span in pairwise(ends)]
    metrics = [None if metric is None else metric[block, block] for block in blocks]
    if metric is not None and np.count_nonzero(metric) > sum(map(np.count_nonzero, metrics)):  # type: ignore[arg-type]
        return None
    solved: dict[object, tuple[Constant, slice]] = {}
    for factor, block, own in zip(measure.factors, blocks, metrics, strict=True):
        if (key := (id(factor), None if own is None else own.tobytes())) not in solved:
            solved[key] = solve(factor, own), block
    constants = [constant for constant, _ in solved.values()]
    best, block = max(solved.values(), key=lambda pair: (pair[0].value, pair[0].lower))
    rows = np.eye(measure.dim)[block]
    return replace(
        _lifted(best, measure, rows, np.zeros(measure.dim)),
        error=max(
            best.error,
            *(c.value + c.error - best.value for c in constants if c.value < np.inf),
            0.0,
        ),
        doubt=next((c.doubt for c in constants if c.doubt), None),
        upper=max(c.upper for c in constants),
        basis="proved" if all(c.basis == "proved" for c in constants) else "numerical",
        searched="each factor, since a product has the constant of its worst one",
    )


def affine_constant(
    measure: Measure, transform: Function, root: Array, solve: Solver
) -> Constant | None:
    """An affine image of normal noise is Gaussian, and its widest direction decides."""
    count = transform.dims[0]
    probes = np.random.default_rng(0).standard_normal((len(_AFFINE_PROBES), count))
    probes *= _AFFINE_PROBES[:, None]
    noise = np.concatenate([np.zeros((1, count)), np.eye(count), probes])
    images = transform.values(noise).reshape(len(noise), -1)
    if not np.isfinite(images).all():
        return None
    centre, slopes = images[0], images[1 : count + 1] - images[0]
    rounding = _ROUNDING * (1 + np.abs(probes)) @ (np.abs(slopes) + np.abs(centre) / 100)
    if (np.abs(images[count + 1 :] - centre - probes @ slopes) > rounding).any():
        return None
    lengths = np.linalg.inv(root)
    _, widths, turn = np.linalg.svd(slopes @ lengths.T, full_matrices=False)
    rows = turn[:1] @ lengths
    if widths[0] == 0:
        # A point mass: every test function has a left side of zero.
        unit = _lifted(solve(Gaussian(0.0, 1.0), None), measure, rows, centre)
        sides = Sides(Estimate(0.0), Estimate(1.0))
        return replace(unit, value=0.0, error=0.0, lower=0.0, upper=0.0, confirm=lambda: sides)
    constant = _lifted(solve(Gaussian(0.0, widths[0] ** 2), None), measure, rows, centre)
    # The slopes are differences, which lose digits far from the origin.
    blur = 1e-15 * count * (1 + float(np.abs(lengths @ centre).max()) / widths[0])
    return replace(
        constant,
        error=constant.error + blur * constant.value,
        lower=constant.lower * (1 - blur),
        upper=constant.upper * (1 + blur),
        basis="numerical",
        searched="all test functions, the step being affine in the noise at every point tried",
    )
