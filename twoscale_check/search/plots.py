"""The data of the plots that explain a constant."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from ..arguments import Array
from ..constants.constant import Constant
from ..constants.witness import Packet
from ..errors import DefinitionError, Inconclusive
from ..functions.base import Function
from ..measures.measure import Measure
from .readable import law_of, nodes_of
from .result import Plot
from .wording import shown_point

LINE_POINTS, PLANE_POINTS = 400, 60
RIPPLE = 0.1
"""A witness that varies by less than this share of its size would look flat."""
TAIL = 1e-4
"""The mass that a plot leaves out on each side."""


def constant_plots(constant: Constant, claimed: float | None = None) -> list[Plot]:
    """As many as can be drawn. A law without a density has none of its own."""
    plots = list(_against_y(constant, claimed))
    with suppress(DefinitionError, Inconclusive), np.errstate(all="ignore"):
        if constant.subject.dim <= 2:
            plots.extend(_densities(constant))
    return plots


def _against_y(constant: Constant, claimed: float | None) -> Iterator[Plot]:
    if constant.profile is None or not constant.profile[1].size:
        return
    points, values = constant.profile
    points = points.reshape(len(values), -1)
    on_line = points.shape[1] == 1
    x = points[:, 0] if on_line else np.linalg.norm(points, axis=1)
    badness = np.nan_to_num(-values if constant.kind == "curvature" else values, nan=-np.inf)
    runs = np.array_split(np.argsort(x), min(len(x), LINE_POINTS))
    order = [run[badness[run].argmax()] for run in runs]  # thinned, keeping the worst of each run
    curves = {"found": (x[order].tolist(), values[order].tolist())}
    label = "y" if on_line else "|y|"
    yield Plot("The constant at each y", label, constant.kind, curves, claimed, dotted=["found"])


def _densities(constant: Constant) -> Iterator[Plot]:
    witness = constant.witness
    if isinstance(witness, tuple):
        if constant.subject.dim == 1:
            laws = {f"y = {shown_point(y)}": constant.subject.at(y) for y in witness}
            curves = {name: _density(law, _axes(law)[0]) for name, law in laws.items()}
            yield Plot("The laws from the two points", "x", "scaled to peak 1", curves)
        return
    law = law_of(constant)
    where = "" if constant.at is None else f" at y = {shown_point(constant.at)}"
    f = witness if isinstance(witness, Function) else None
    yield from (_on_line if law.dim == 1 else _on_plane)(law, f, where)


def _on_line(law: Measure, f: Function | None, where: str) -> Iterator[Plot]:
    (x,) = _axes(law)
    curves = {"density": _density(law, x)}
    is_remote = isinstance(f, Packet) and not x[0] < f.centre < x[-1]
    if f and not is_remote and np.ptp(values := f.values(x[:, None])) > 0:
        is_ripple = np.ptp(values) < RIPPLE * np.abs(values).max()
        name = "witness less its mean" if is_ripple else "witness"
        curves[name] = _scaled(x, values - is_ripple * values.mean())
    title = "The density and the witness" if len(curves) > 1 else "The density"
    yield Plot(title + where, "x", "scaled to peak 1", curves)
    if f and f.breaks and len(curves) == 1:
        far = np.linspace(min(f.breaks), max(f.breaks), LINE_POINTS)
        curves = {"witness": _scaled(far, f.values(far[:, None]))}
        yield Plot("The witness, out in a tail", "x", "scaled to peak 1", curves)


def _on_plane(law: Measure, f: Function | None, where: str) -> Iterator[Plot]:
    first, second = _axes(law)
    points = np.stack(np.meshgrid(first, second), axis=-1).reshape(-1, 2)
    density = np.exp(law.log_density(points))
    surfaces = {"density": density}
    if f:  # where there is no mass, a witness may do anything
        surfaces["witness"] = np.where(
            density > TAIL * np.nanmax(density), f.values(points), np.nan
        )
    for name, values in surfaces.items():
        rows = values.reshape(len(second), len(first)).tolist()
        yield Plot(
            f"The {name}{where}", "x₀", "x₁", surface=(first.tolist(), second.tolist(), rows)
        )


def _axes(law: Measure) -> Array:
    """For each coordinate, even steps across the mass; heavy tails are cut short."""
    points, weights = nodes_of(law)
    levels = [TAIL, 0.1, 0.9, 1 - TAIL]
    low, near, far, high = np.quantile(points, levels, 0, method="inverted_cdf", weights=weights)
    low, high = np.maximum(low, near - 3 * (far - near)), np.minimum(high, far + 3 * (far - near))
    return np.asarray(np.linspace(low, high, LINE_POINTS if law.dim == 1 else PLANE_POINTS).T)


def _density(law: Measure, x: Array) -> tuple[list[float], list[float]]:
    return _scaled(x, np.exp(law.log_density(x[:, None])))


def _scaled(x: Array, values: Array) -> tuple[list[float], list[float]]:
    peak = np.abs(values[np.isfinite(values)]).max(initial=0.0) or 1.0
    return x.tolist(), (values / peak).tolist()
