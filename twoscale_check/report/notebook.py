"""A constant as a notebook shows it."""

from html import escape
from typing import Any

from ..constants.constant import Constant
from ..search.plots import constant_plots
from ..search.wording import FORMS, facts_of, shown_witness


def as_html(constant: Constant) -> str:
    rows = {
        "inequality": FORMS[constant.kind].text.replace("@", "c"),
        "sharp c": f"{constant.value:.12g} ± {constant.error:.2g}",
        "doubt": constant.doubt,
        **facts_of(constant),
        **{f"witness {name}": text for name, text in shown_witness(constant.witness).items()},
    }
    cell = '<{0} style="text-align: left">{1}</{0}>'.format
    lines = (cell("th", name) + cell("td", escape(text)) for name, text in rows.items() if text)
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    return f"<table><caption>{escape(constant.kind)}</caption>{body}</table>"


def as_figure(constant: Constant, claimed: float | None) -> Any:
    from .drawing import draw_all  # says how to install matplotlib, so it must come first

    plots = constant_plots(constant, claimed)
    if not plots:
        raise ValueError(
            "only densities in one or two dimensions, and constants of kernels, can be plotted"
        )
    from matplotlib import pyplot

    figure = draw_all(plots, pyplot.figure())
    if pyplot.get_backend().endswith("inline"):  # or the notebook would show it twice
        pyplot.close(figure)
    return figure
