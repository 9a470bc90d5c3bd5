"""A solver's witness as code: its formula if it has one, and else ever finer tables of it."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ...arguments import Array
from ...constants.witness import Mapped, Packet, Ridge
from ...functions.base import Function
from ...functions.user import as_function
from ...measures.measure import Measure
from .laws import LEVELS, LawProgram, frame_of, panel_edges
from .program import literal

Writer = Callable[[LawProgram], str]
"""Adds a test function to a program, and returns its name."""
TABLE_DIGITS = 12
KNOTS_PER_PANEL = {1: (1, 3, 9), 2: (1, 2), 3: (1,)}
"""By dimension."""


def writers(witness: Function, law: Measure, power: float | None) -> Iterator[Writer]:
    """From the shortest to the most faithful. `power` is that of Φ, if it has one."""
    if isinstance(witness, Packet):
        yield partial(_packet, witness, 1.0)
    elif isinstance(witness, Mapped) and isinstance(witness.inner, Packet) and power:
        yield partial(_packet, witness.inner, 2 / power)
    elif isinstance(witness, Ridge) and law.dim > 1:
        yield partial(_ridge, witness)
    else:
        yield partial(formula, witness)
        for count in KNOTS_PER_PANEL.get(law.dim, ()):
            yield partial(_table if law.dim == 1 else _surface, witness, law, count)


def formula(witness: Function, program: LawProgram) -> str:
    if witness.dims == (1,):
        program.resolve(witness.breaks)
    return program.function("f", witness)


def _ridge(witness: Ridge, program: LawProgram) -> str:
    profile = program.function(
        "profile", as_function(lambda u: witness.profile(u[0]), 1), points="u"
    )
    direction = program.define("DIRECTION", literal(witness.direction))
    origin = program.define("ORIGIN", literal(witness.centre))
    return program.step("f", f"lambda x: {profile}([{direction} @ (x - {origin})])")


def _packet(packet: Packet, exponent: float, program: LawProgram) -> str:
    program.resolve(packet.centre + packet.radius * np.linspace(-1, 1, 9))
    u = f"(x[0] - {literal(packet.centre)})"
    bump = (
        f"np.exp({literal(packet.rate)} * {u}) * np.cos(np.pi / 2 * {u} / {literal(packet.radius)})"
    )
    raised = bump if exponent == 1 else f"({bump}) ** {exponent!r}"
    return program.step("f", f"lambda x: {raised} if abs{u} < {literal(packet.radius)} else 0.0")


def _subdivided(edges: Array, count: int) -> Array:
    positions = np.arange((len(edges) - 1) * count + 1) / count
    return np.asarray(np.interp(positions, range(len(edges)), edges))


def _table(witness: Function, law: Measure, count: int, program: LawProgram) -> str:
    edges = np.unique(witness.breaks) if len(witness.breaks) > 1 else panel_edges(law, 50.0)
    knots = _subdivided(edges, count)
    values, slopes = witness.values(knots[:, None]), witness.gradient(knots[:, None]).value[:, 0]
    program.resolve(knots)
    columns = (
        program.define("KNOTS", literal(knots)),
        program.define("VALUES", literal(values, TABLE_DIGITS)),
        program.define("SLOPES", literal(np.nan_to_num(slopes), TABLE_DIGITS // 2)),
    )
    return program.step("f", f"table({', '.join(columns)})")


def _surface(witness: Function, law: Measure, count: int, program: LawProgram) -> str:
    edges, axes = frame_of([law], LEVELS)
    knots = [_subdivided(along, count) for along in edges]
    points = np.stack(np.meshgrid(*knots, indexing="ij"), axis=-1)
    values = witness.values(points.reshape(-1, law.dim) @ axes.T).reshape(points.shape[:-1])
    columns = (
        program.define("KNOTS", f"[{', '.join(map(literal, knots))}]"),
        program.define("KNOT_AXES", literal(axes)),
        program.define("VALUES", literal(values, TABLE_DIGITS // 2 + 2)),
    )
    return program.step("f", f"surface({', '.join(columns)})")
