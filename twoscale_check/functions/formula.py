"""A function written out: as a formula to read, or as NumPy code that stands alone."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arguments import Array
from . import graph
from .base import Function
from .graph import Graph, Node, Unrecordable, ancestry
from .replayed import graph_of
from .scalars import unrolled

_LONGEST_FORMULA = 200
_MOST_STEPS = 400
_LONGEST_TERM = 70
_RELATION, _SUM, _PRODUCT, _SIGN, _POWER, _ATOM = range(6)
_INFIX = {
    np.add: (" + ", _SUM),
    np.subtract: (" - ", _SUM),
    np.multiply: ("*", _PRODUCT),
    np.divide: ("/", _PRODUCT),
    np.power: ("**", _POWER),
    np.less: (" < ", _RELATION),
    np.less_equal: (" <= ", _RELATION),
    np.greater: (" > ", _RELATION),
    np.greater_equal: (" >= ", _RELATION),
    np.equal: (" == ", _RELATION),
    np.not_equal: (" != ", _RELATION),
}
_READABLE = {
    np.absolute: "abs({0})",
    np.maximum: "max({0}, {1})",
    np.minimum: "min({0}, {1})",
    graph.log_cosh: "log(cosh({0}))",
    graph.as_float: "[{0}]",
}
_CODE = {
    np.absolute: "np.abs({0})",
    graph.log_cosh: "(np.logaddexp({0}, -({0})) - np.log(2))",
    graph.as_float: "np.float64({0})",
    graph.masked_product: "np.where(({0}) == 0, 0.0, ({0})*({1}))",
}
_SPECIAL_CODE = {"expit": "np.exp(-np.logaddexp(0, -({0})))"}


class _Text(NamedTuple):
    text: str
    precedence: int = _ATOM

    def within(self, precedence: int) -> str:
        return self.text if self.precedence >= precedence else f"({self.text})"


def formula(function: Function, names: Sequence[str] = ("x", "y")) -> str | None:
    """Such as "x**2/2 + log(cosh(x))", to six digits. None if there is no short formula."""
    if not (found := _scalar_form(function, as_written=True)):
        return None
    texts = _variables(found[0], names, indexed=False)
    for node in ancestry(found[1].ravel()):
        if node not in texts:
            texts[node] = _written(node, [texts[arg] for arg in node.args], code=False)
            if len(texts[node].text) > _LONGEST_FORMULA:
                return None
    text = _nested(found[1][()] if found[1].size > 1 else found[1].item(), texts)
    return text if len(text) <= _LONGEST_FORMULA else None


def source(function: Function, name: str, names: Sequence[str] = ("x", "y")) -> str | None:
    """The definition of `name`, for one point, using only `np`. None if it would be long."""
    if not (found := _scalar_form(function, as_written=False)):
        return None
    inputs, output = found
    texts, nodes = _variables(inputs, names, indexed=True), ancestry(output.ravel())
    uses = Counter(arg for node in nodes for arg in node.args)
    lines = [f"def {name}({', '.join(names[: len(inputs)])}):"]
    for node in nodes:
        if node in texts:
            continue
        if node.args and not _in_numpy(node):
            return None
        texts[node] = _written(node, [texts[arg] for arg in node.args], code=True)
        if len(texts[node].text) > (_LONGEST_TERM if uses[node] < 2 else 24) and uses[node]:
            lines.append(f"    t{len(lines)} = {texts[node].text}")
            texts[node] = _Text(f"t{len(lines) - 1}")
    result = _nested(output[()], texts)
    return "\n".join([*lines, f"    return {f'np.array({result})' if output.shape else result}"])


def _scalar_form(function: Function, as_written: bool) -> tuple[list[Array], Array] | None:
    if not isinstance(whole := graph_of(function), Graph):
        return None
    try:
        return unrolled(whole, _MOST_STEPS, as_written)
    except Unrecordable:
        return None


def _variables(inputs: list[Array], names: Sequence[str], indexed: bool) -> dict[Node, _Text]:
    return {
        node: _Text(f"{name}[{i}]" if indexed or len(entries) > 1 else name)
        for entries, name in zip(inputs, names, strict=False)
        for i, node in enumerate(entries)
    }


def _nested(entries: Array | Node, texts: dict[Node, _Text]) -> str:
    if isinstance(entries, Node):
        return texts[entries].text
    return f"[{', '.join(_nested(entry, texts) for entry in entries)}]"


def _in_numpy(node: Node) -> bool:
    return node.op in _CODE or node.op.__name__ in _SPECIAL_CODE or hasattr(np, node.op.__name__)


def _written(node: Node, args: list[_Text], code: bool) -> _Text:
    if node.number is not None:
        return _number(node.number, code)
    op = np.multiply if node.op is graph.masked_product and not code else node.op
    if op is np.negative:
        return _Text(f"-{args[0].within(_POWER)}", _SIGN)
    if op is np.arccos and node.args[0].number == -1:
        return _Text("np.pi" if code else "pi")
    if op in _INFIX:
        sign, precedence = _INFIX[op]
        left = args[0].within(precedence + (op is np.power))
        return _Text(f"{left}{sign}{args[1].within(precedence + 1)}", precedence)
    texts = [arg.text for arg in args]
    template = (_CODE.get(op) or _SPECIAL_CODE.get(op.__name__)) if code else _READABLE.get(op)
    if template:
        return _Text(template.format(*texts))
    return _Text(f"{'np.' if code else ''}{op.__name__}({', '.join(texts)})")


def _number(value: float, code: bool) -> _Text:
    if code and not math.isfinite(value):
        text = repr(value).replace("inf", "np.inf").replace("nan", "np.nan")
    else:
        text = repr(value).removesuffix(".0") if code else f"{value:.6g}"
    return _Text(text, _SIGN if text.startswith("-") else _ATOM)
