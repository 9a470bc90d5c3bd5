"""The report as one HTML page, with no scripts and nothing to fetch."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from html import escape
from importlib.resources import files

from ..search.result import Result
from . import latex
from .drawing import formula_image, plot_image
from .table import CAVEAT, HEADINGS, cells, colour, split, status, tally

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def page(results: Mapping[str, Result], complete: bool) -> str:
    style = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    warning = "" if complete else '<p class="red">The run stopped early, so checks are missing.</p>'
    main, applied = split(results)
    anchors = {name: f"check-{number}" for number, name in enumerate(results)}
    theorems = (
        _folded(f"Theorems for {escape(kernel)}: {tally(found)}", _table(found, anchors))
        for kernel, found in applied.items()
    )
    in_order = [*main, *(name for found in applied.values() for name in found)]
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>twoscale-check report</title>
<style>{style}</style>
</head>
<body>
<h1>twoscale-check report</h1>
{warning}
<p class="tally">{tally(main) or "No claims"}. Here {CAVEAT}.</p>
{_table(main, anchors)}
{"".join(theorems)}
{"".join(_section(anchors[name], name, results[name]) for name in in_order)}
</body>
</html>
"""


def _table(results: Mapping[str, Result], anchors: Mapping[str, str]) -> str:
    head = "".join(f"<th>{heading}</th>" for heading in HEADINGS)
    body = "".join(_row(anchors[name], name, result) for name, result in results.items())
    return f"<table><thead><tr>{head}</tr></thead>\n<tbody>{body}</tbody></table>"


def _row(anchor: str, name: str, result: Result) -> str:
    _, _, *rest = cells(name, result)
    labelled = zip(HEADINGS[2:], rest, strict=True)
    others = "".join(f'<td data-label="{label}">{escape(text)}</td>' for label, text in labelled)
    link = f'<a href="#{anchor}">{_breakable(name)}</a>'
    return f"<tr><td>{link}</td><td>{_badge(result)}</td>{others}</tr>\n"


def _breakable(name: str) -> str:
    return escape(name).replace("::", "::<wbr>")


def _badge(result: Result) -> str:
    return f'<span class="badge {colour(result)}">{status(result)}</span>'


def _section(anchor: str, name: str, result: Result) -> str:
    parts = "\n".join(_parts(name, result))
    heading = f"<h2>{_breakable(name)} {_badge(result)}</h2>"
    return f'<section id="{anchor}">\n{heading}\n{parts}\n</section>\n'


def _parts(name: str, result: Result) -> Iterator[str]:
    yield _inequality(result)
    if result.reason:
        yield f'<p class="reason">{escape(result.reason)}</p>'
    facts = [_definitions(row for row in result.rows() if row[0] != "inequality")]
    for title, example in result.examples():
        facts.append(f"<h3>{escape(title.capitalize())}</h3>{_definitions(example.rows())}")
    images = (f'<img src="{plot_image(p)}" alt="{escape(p.title)}">' for p in result.plots)
    yield f'<div class="columns"><div>{"".join(facts)}</div><div>{"".join(images)}</div></div>'
    if result.counterexample:
        source = escape(latex.counterexample(name, result))
        yield _folded("This counterexample as LaTeX", f"<pre>{source}</pre>")


def _inequality(result: Result) -> str:
    text = escape(result.inequality)
    with suppress(ValueError):
        if formula := latex.inequality(result):
            return f'<p class="formula"><img src="{formula_image(formula)}" alt="{text}"></p>'
    return f'<p class="formula">{text}</p>' if text else ""


def _definitions(rows: Iterable[tuple[str, str]]) -> str:
    pairs = (f"<dt>{escape(label)}</dt><dd>{escape(text)}</dd>" for label, text in rows)
    return f"<dl>{''.join(pairs)}</dl>"


def _folded(summary: str, content: str) -> str:
    return f"<details><summary>{summary}</summary>{content}</details>"
