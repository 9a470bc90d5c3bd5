"""A solver's witness as code: its formula if it has one, and else a table."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ...arguments import Array
from ...constants.evidence import line_of
from ...constants.spatial.splines import TensorSpline
from ...constants.spatial.structure import Projected
from ...constants.witness import Mapped, Packet, Ridge
from ...functions.base import Function
from ...functions.user import as_function
from ...measures.gaussian import Gaussian
from ...measures.measure import Measure
from ..readable import nodes_of
from .laws import LEVELS, LawProgram, panel_edges, rounded
from .program import literal

Writer = Callable[[LawProgram], str]
"""Adds a test function to a program, and returns its name."""
VALUE_DIGITS, SLOPE_DIGITS = 12, 6
PROBES = 8
KNOTS_PER_PANEL = (1, 3, 9)
BESIDE = 1e-4
"""The share of a panel between a kink and the next knot."""
ACROSS = np.geomspace(1e-3, 1e2, 8)
"""Edges on each side of a valley, as shares of the distance from the bulk to the witness."""
_WRITTEN_WHOLE = (Packet, Projected, TensorSpline)


def writers(witness: Function, law: Measure) -> Iterator[Writer]:
    """From the shortest to the most faithful."""
    if isinstance(witness, Packet):
        yield partial(_packet, witness)
    elif isinstance(witness, TensorSpline):
        yield partial(_surface, witness)
    elif isinstance(witness, Projected) and isinstance(witness.inner, Packet) and law.dim == 2:
        yield partial(_remote, witness, witness.inner, law)
    elif isinstance(witness, Mapped) and isinstance(witness.inner, _WRITTEN_WHOLE):
        yield from (partial(_raised, witness, inner) for inner in writers(witness.inner, law))
    elif isinstance(witness, Ridge) and law.dim > 1:
        yield partial(_ridge, witness)
    elif law.dim > 1 and np.ptp(slopes := _slopes(witness, law), axis=0).max() == 0:
        yield partial(_linear, slopes[0])
    else:
        yield partial(_formula, witness)
        if law.dim == 1:
            yield from (partial(_table, witness, law, count) for count in KNOTS_PER_PANEL)


def _slopes(witness: Function, law: Measure) -> Array:
    """At a few points: random ones for a Gaussian, whose dimension may be beyond any rule."""
    if isinstance(law, Gaussian):
        z = np.random.default_rng(0).standard_normal((PROBES, law.dim))
        return witness.gradient(law.mean + z @ law.cholesky.T).value
    points = nodes_of(law)[0]
    return witness.gradient(points[:: len(points) // PROBES]).value


def ridge_direction(witness: Function, law: Measure) -> Array | None:
    """The one direction along which the witness varies under a Gaussian, if there is only one."""
    if not isinstance(law, Gaussian) or law.dim == 1:
        return None
    _, sizes, directions = np.linalg.svd(_slopes(witness, law), full_matrices=False)
    return directions[0] if sizes[1] <= 1e-12 * sizes[0] else None


def _linear(slope: Array, program: LawProgram) -> str:
    return program.step("f", f"lambda x: {program.define('SLOPE', literal(slope))} @ x")


def _formula(witness: Function, program: LawProgram) -> str:
    if witness.dims == (1,):
        program.resolve(witness.breaks)
    return program.function("f", witness)


def _ridge(witness: Ridge, program: LawProgram) -> str:
    shape = as_function(lambda u: witness.profile(u[0]), 1)
    profile = program.function("profile", shape, points="u")
    direction = program.define("DIRECTION", literal(witness.direction))
    origin = program.define("ORIGIN", literal(witness.centre))
    return program.step("f", f"lambda x: {profile}([{direction} @ (x - {origin})])")


def _packet(packet: Packet, program: LawProgram) -> str:
    program.resolve(_panels_of(packet))
    return program.step("f", f"lambda x: {_bump(packet, 'x[0]')}")


def _panels_of(packet: Packet) -> Array:
    return packet.centre + packet.radius * np.linspace(-1, 1, 9)


def _bump(packet: Packet, variable: str) -> str:
    u, radius = f"({variable} - {literal(packet.centre)})", literal(packet.radius)
    bump = f"np.exp({literal(packet.rate)} * {u}) * np.cos(np.pi / 2 * {u} / {radius})"
    return f"{bump} if abs{u} < {radius} else 0.0"


def _remote(witness: Projected, packet: Packet, law: Measure, program: LawProgram) -> str:
    """A packet far out in the plane, on a box that takes in both it and the bulk."""
    (row,), (points, weights) = witness.rows, nodes_of(law)
    rows = np.array([row, [-row[1], row[0]]])
    z = (points - witness.centre) @ rows.T
    along, across = np.quantile(z, LEVELS, 0, method="inverted_cdf", weights=weights).T
    sideways = np.linalg.norm(weights @ z) * ACROSS
    edges = [np.append(along, _panels_of(packet)), np.concatenate([across, sideways, -sideways])]
    box = program.define("BOX", f"[{literal(edges[0])}, {literal(edges[1], SLOPE_DIGITS)}]")
    matrix = program.define("ROWS", literal(rows))
    centre = program.define("CENTRE", literal(witness.centre))
    program.own_box = f"box({box}, np.linalg.inv({matrix}), order, {centre})"
    bump = program.step("bump", f"lambda t: {_bump(packet, 't')}")
    return program.step("f", f"lambda x: {bump}({matrix}[0] @ (x - {centre}))")


def _raised(witness: Mapped, inner: Writer, program: LawProgram) -> str:
    """For a power of t, the solver's witness is |g|^p."""
    power = np.log2(witness.outer(np.array([2.0]))[0][0])
    return program.step("psi", f"lambda x: abs({inner(program)}(x)) ** {power:.14g}")


def _table(witness: Function, law: Measure, count: int, program: LawProgram) -> str:
    edges = np.unique(witness.breaks) if len(witness.breaks) > 1 else panel_edges(law, 50.0)
    knots = np.interp(np.arange((len(edges) - 1) * count + 1) / count, range(len(edges)), edges)
    line = line_of(law)
    knots = np.concatenate([knots[:1], rounded(knots, line)[1:-1], knots[-1:]])
    # Where the density jumps, so does the slope, which then needs a knot on either side.
    marks = np.flatnonzero(np.isin(knots[1:-1], line.marks)) + 1
    beside = [knots[marks] + BESIDE * (knots[marks + side] - knots[marks]) for side in (-1, 1)]
    knots = np.union1d(knots, beside)
    values, slopes = witness.values(knots[:, None]), witness.gradient(knots[:, None]).value[:, 0]
    program.resolve(knots)
    columns = (
        program.define("KNOTS", literal(knots)),
        program.define("VALUES", literal(values, VALUE_DIGITS)),
        program.define("SLOPES", literal(np.nan_to_num(slopes), SLOPE_DIGITS)),
    )
    return program.step("f", f"table({', '.join(columns)})")


def _surface(spline: TensorSpline, program: LawProgram) -> str:
    knots = program.define("KNOTS", f"[{', '.join(literal(axis.edges) for axis in spline.axes)}]")
    axes = program.define("AXES", literal(spline.frame.axes))
    centre = program.define("CENTRE", literal(spline.frame.centre))
    coefficients = program.define("COEFFICIENTS", literal(spline.coefficients, SLOPE_DIGITS + 2))
    every_other = f"[[*along[::2], along[-1]] for along in {knots}]"
    program.own_box = f"box({every_other}, {axes}, order, {centre})"
    degree = spline.axes[0].degree
    return program.step("f", f"surface({knots}, {coefficients}, {degree}, {axes}, {centre})")
