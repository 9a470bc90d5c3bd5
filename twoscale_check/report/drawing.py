"""Plots and formulas drawn by matplotlib, which is the optional extra `report`."""

import base64
import io
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from ..search.result import Plot

try:
    import matplotlib
    from matplotlib.figure import Figure
except ImportError as error:
    raise ImportError("plots need matplotlib: pip install 'twoscale-check[report]'") from error

PANEL = (4.2, 3.0)
"""Inches."""
COLOURS = ("#2563a8", "#d9730d", "#4b8b3b")
WIDE_RANGE = 200.0
"""An axis whose extremes are this many times its typical value is compressed."""
CROWDED = 0.2
"""On such an axis, a label this near to 0, as a share of the farthest, would overlap its label."""
# Text stays text, never TeX, whatever the user's own matplotlibrc says.
_STYLE: Any = {"svg.fonttype": "none", "text.usetex": False, "mathtext.fontset": "cm"}


def draw_all(plots: Sequence[Plot], figure: Any = None) -> Figure:
    """Side by side, on `figure` or else on one that needs no display."""
    figure = figure or Figure()
    figure.set(size_inches=(PANEL[0] * len(plots), PANEL[1]), layout_engine="constrained")
    for plot, axes in zip(plots, figure.subplots(1, len(plots), squeeze=False)[0], strict=True):
        _draw(plot, axes)
    return figure  # type: ignore[no-any-return]


def _draw(plot: Plot, axes: Any) -> None:
    axes.set_title(plot.title, parse_math=False, fontsize=10)
    axes.set_xlabel(plot.x_label, parse_math=False)
    axes.set_ylabel(plot.y_label, parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    if plot.surface:
        x, y, rows = plot.surface
        heights = np.ma.masked_invalid(rows)
        signed = heights.min() < 0 < heights.max()
        contours = axes.contourf(x, y, heights, levels=12, cmap="RdBu" if signed else "Blues")
        axes.figure.colorbar(contours)
        return
    for index, (name, (x, y)) in enumerate(plot.curves.items()):
        style = {"ls": "", "marker": ".", "ms": 4, "alpha": 0.7} if name in plot.dotted else {}
        axes.plot(x, y, label=name, color=COLOURS[index % len(COLOURS)], **style)
    if plot.level is not None and np.isfinite(plot.level):
        axes.axhline(plot.level, color="#b42318", ls="--", lw=1, label="claimed")
    if plot.dotted:
        x, y = np.hstack([np.array(curve) for curve in plot.curves.values()])
        _compress(axes.set_xscale, axes.xaxis, x)
        _compress(axes.set_yscale, axes.yaxis, y)
    below = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.2), "ncols": 3}
    for label in axes.legend(frameon=False, fontsize=8, **below).get_texts():
        label.set_parse_math(False)


def _compress(set_scale: Any, axis: Any, values: Any) -> None:
    """Values that span many decades get an axis that is linear near 0 and logarithmic far out."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    if not sizes.size or sizes.max() <= WIDE_RANGE * (typical := np.quantile(sizes, 0.25)):
        return
    width = min(max(typical, 1.0), sizes.max())
    set_scale("asinh", linear_width=width)
    axis.get_major_locator().set_params(numticks=6)
    low, high = axis.get_view_interval()
    ticks = axis.get_majorticklocs()
    near_zero = np.arcsinh(np.abs(ticks) / width) < CROWDED * np.arcsinh(sizes.max() / width)
    axis.set_ticks(ticks[((ticks == 0) | ~near_zero) & (low <= ticks) & (ticks <= high)])


def plot_image(plot: Plot) -> str:
    with matplotlib.rc_context(_STYLE):
        return _data_url(draw_all([plot]))


@cache
def formula_image(latex: str) -> str:
    """Raises ValueError for LaTeX that matplotlib cannot set."""
    with matplotlib.rc_context({**_STYLE, "svg.fonttype": "path"}):
        figure = Figure()
        figure.text(0, 0, f"${latex}$", fontsize=14)
        return _data_url(figure, bbox_inches="tight", pad_inches=0.04)


def _data_url(figure: Figure, **options: Any) -> str:
    image = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # a missing glyph must not cost the page
        figure.savefig(image, format="svg", transparent=True, metadata={"Date": None}, **options)
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
