"""The Poincaré constant on the line: the top eigenvalue of the Green operator on slopes."""

import math
from typing import NamedTuple

import numpy as np

from ..arguments import Array
from ..measures.measure import Measure
from ..quadrature.estimate import Estimate
from ..quadrature.grid import DOUBTFUL, MAX_DEPTH, Grid
from .ascent import Basis
from .constant import Constant, Sides
from .evidence import Evidence, as_constant, evidence_from, line_of, strongest
from .remote import Remote, gentle_depth
from .witness import Piecewise

BULK_DEPTH, SLOW_DEPTH = 36.0, 160.0
"""How deep the grid goes at first, and when the eigenfunction decays slowly."""
CUT_TOLERANCE = 1e-11
RESIDUAL = 1.5e-6
"""The eigenvalue's error is about the square of this."""
MAX_STEPS = 400
PINCHED = 1e6
"""An unresolved constant this many times the squared scale comes from a zero of the density."""


class Eigenfunction(NamedTuple):
    """On a grid. `z` is its slope in `slope_basis`; `cut` is the relative cost of the cut-off."""

    grid: Grid
    value: float
    z: Array
    residual: float
    cut: float


def slope_basis(grid: Grid) -> Basis:
    """Functions given by z = slope * √mass, whose energy is |z|²."""
    inverse_root = grid.mass**-0.5
    return Basis(
        grid.mass,
        lambda z: grid.antiderivative(z * inverse_root),
        lambda load: grid.pull_back(load) * inverse_root,
    )


def as_piecewise(grid: Grid, z: Array, offset: float) -> Piecewise:
    slope = z / np.sqrt(grid.mass)
    return Piecewise(grid.edges, offset + grid.antiderivative(slope), slope)


def line_poincare(measure: Measure) -> Constant:
    top, remote, error = top_eigenfunction(measure)
    bulk = _evidence(measure, top, error)
    best = bulk if remote is None else strongest(bulk, *remote.evidence(top.value))
    if best.estimate.value == top.value and top.cut <= CUT_TOLERANCE and not best.estimate.doubt:
        upper = top.value * (1 + top.residual) + best.estimate.error
        return as_constant(measure, "poincare", best, upper)
    return as_constant(measure, "poincare", best, beating=remote.beating if remote else None)


def top_eigenfunction(measure: Measure) -> tuple[Eigenfunction, Remote | None, float]:
    """On a grid as deep as it needs; what lies beyond, if that may matter; the cut-off's error."""
    line = line_of(measure)
    top = eigenfunction_to(measure, BULK_DEPTH)
    if top.cut <= CUT_TOLERANCE and not gentle_depth(line, 2, 0.8 * top.value, BULK_DEPTH - 6):
        return top, None, top.cut * top.value
    remote = Remote(measure, 2)
    if remote.limit == math.inf:
        return top, remote, 0.0
    gentle = gentle_depth(line, 2, max(0.8 * top.value, 1.05 * remote.limit), BULK_DEPTH - 6)
    depth = min(max(SLOW_DEPTH, gentle + BULK_DEPTH), MAX_DEPTH)
    top = eigenfunction_to(measure, depth)
    if top.cut > CUT_TOLERANCE and top.value > remote.limit:
        shallow = eigenfunction_to(measure, MAX_DEPTH / 2) if depth > MAX_DEPTH / 2 else top
        top = eigenfunction_to(measure, MAX_DEPTH)
        # At the edge of a continuous spectrum the shortfall goes as 1/depth².
        if top.cut > CUT_TOLERANCE:
            return top, remote, min(abs(top.value - shallow.value), 1e3 * top.cut * top.value)
    return top, remote, min(top.cut, 1.0) * top.value


def eigenfunction_to(measure: Measure, depth: float) -> Eigenfunction:
    line = line_of(measure)
    grid = line.grid(depth)
    basis = slope_basis(grid)
    value, z, residual = _lanczos(grid, basis)
    f = basis.values(z)
    f -= grid.mean(f)
    cut = 0.0
    for side, end in enumerate(line.ends):
        if end.kind == "open" or grid.edges[-side] != end.at:
            weighted = f[-side, -side] * math.sqrt(grid.mass[-side, -side] / value)
            cut += weighted**2 / grid.rule.weights[0]
    return Eigenfunction(grid, value, z, residual, float(cut))


def _lanczos(grid: Grid, basis: Basis) -> tuple[float, Array, float]:
    """The top eigenpair and its relative residual. ARPACK would cost more than the whole solve."""
    mass = grid.mass

    def green(z: Array) -> Array:
        f = basis.values(z.reshape(mass.shape))
        f -= np.vdot(mass, f)
        return basis.pull_back(scaled_mass * f).ravel() / unit

    # A linear function is nearly right. The root of the operator's diagonal is added because it
    # overlaps every eigenvector, however deep its well.
    flat = mass.ravel()
    nearer_tail = np.minimum(flat.cumsum(), flat[::-1].cumsum()[::-1])
    vector = grid.weights.ravel() * np.sqrt(nearer_tail / flat)
    unit = float(vector.max())
    vector, scaled_mass = np.sqrt(flat) + vector * (3e-3 / unit), mass / unit
    steps = min(MAX_STEPS, flat.size)
    vectors, matrix = np.empty((16, flat.size)), np.zeros((16, 16))
    size, check = math.sqrt(vector @ vector), 4
    for k in range(steps):
        if k == len(vectors):
            vectors, matrix = np.concatenate([vectors, vectors]), np.pad(matrix, (0, k))
        vectors[k] = vector / size
        vector = green(vectors[k])
        spanned = vectors[: k + 1]
        matrix[k, : k + 1] = overlap = spanned @ vector
        vector -= overlap @ spanned
        if k > 2:
            vector -= (spanned @ vector) @ spanned
        size = math.sqrt(vector @ vector)
        if k >= check or size < 1e-3 * matrix[0, 0] or k == steps - 1:
            values, ritz = np.linalg.eigh(matrix[: k + 1, : k + 1])
            residual = float(size * abs(ritz[k, -1]) / values[-1])
            if residual < RESIDUAL:
                break
            check = k + 1 + max(k // 5, residual > 100 * RESIDUAL)
    z = math.copysign(1.0, ritz[0, -1]) * (ritz[:, -1] @ spanned)
    return float(values[-1]) * unit**2, z.reshape(mass.shape), residual


def _evidence(measure: Measure, top: Eigenfunction, cut_error: float) -> Evidence:
    grid, z = top.grid, top.z / math.sqrt(top.value)
    slope = z / np.sqrt(grid.mass)
    f = grid.antiderivative(slope)
    f -= grid.mean(f)
    witness = Piecewise(grid.edges, f, slope)
    variance, energy = (grid.mass * f * f).sum(axis=1), (z * z).sum(axis=1)
    ratio = variance.sum() / energy.sum()
    blur = grid.errors @ (variance / variance.sum() + energy / energy.sum()) + 2e-13
    # The user can place an edge of the support only to the nearest float.
    edges = [end.at for end in line_of(measure).ends if end.kind != "open"]
    blur += sum(map(math.ulp, edges)) / math.sqrt(8 * top.value)
    error = top.value * (blur + top.residual**2 * 30) + abs(ratio - top.value)

    def sides() -> Sides:
        return Sides(measure.variance(witness), measure.energy(witness))

    if blur < DOUBTFUL:
        return Evidence(Estimate(top.value, error + cut_error), top.value - error, witness, sides)
    # The witness of an unresolved density is still a witness, if its two sides can be evaluated.
    found = evidence_from(witness, sides)
    if found.lower > PINCHED * line_of(measure).scale ** 2:
        return found._replace(estimate=Estimate(math.inf))
    where = grid.edges[(grid.errors * energy).argmax()]
    doubt = f"the density could not be resolved near x = {where:.6g}"
    return found._replace(estimate=Estimate(top.value, error + cut_error, doubt))
