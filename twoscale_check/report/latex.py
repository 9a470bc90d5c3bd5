"""Inequalities and counterexamples as LaTeX that needs no packages."""

import ast
import unicodedata

from ..search.result import Result
from ..search.wording import SETTING, latex_number
from .plain import greek_name

_GREEK = (  # noqa: SIM905
    "alpha beta gamma delta epsilon zeta eta theta kappa lambda mu nu xi pi rho sigma tau phi chi "
    "psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
).split()
_SIGNS = {
    "≤": r"\leq", "≥": r"\geq", "≠": r"\neq", "±": r"\pm", "×": r"\times", "·": r"\cdot",
    "∇": r"\nabla", "∂": r"\partial", "∞": r"\infty", "∫": r"\int", "√": r"\surd", "‖": r"\|",
    "⟨": r"\langle", "⟩": r"\rangle", "→": r"\to", "↦": r"\mapsto", "⇒": r"\Rightarrow",
    "∈": r"\in", "⊗": r"\otimes", "−": "-", "′": "'", "″": "''", "½": "1/2",
    "<": "<", ">": ">", "|": "|", "\\": r"\backslash", "~": r"\sim", "\u0304": r"\bar{}",
    "\u0302": r"\hat{}",
}  # fmt: skip
_LITERALS = {**{char: f"\\{char}" for char in "#$%&_{}"}, "^": r"\^{}", '"': "''", "`": "{`}"}
_QUANTITIES = {
    "expect": "E", "variance": "Var", "entropy": "Ent", "phi_entropy": "J", "energy": "Energy",
    "tv": "TV", "kl": "KL", "w1": "W_1", "w2": "W_2", "renyi": "D", "fisher": "I",
}  # fmt: skip
_OPERATORS = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: r"\cdot",
    ast.LtE: r"\leq", ast.Lt: r"\leq", ast.GtE: r"\geq", ast.Gt: r"\geq",
}  # fmt: skip


def escaped(text: str) -> str:
    """Any text, as LaTeX that only prints it."""
    return "".join(map(_escaped_character, " ".join(text.split())))


def _escaped_character(char: str) -> str:
    plain = unicodedata.normalize("NFKD", char)[0]
    if char in _LITERALS:
        return _LITERALS[char]
    if char in _SIGNS:
        return rf"\({_SIGNS[char]}\)"
    if (letter := greek_name(char)) in _GREEK:
        return rf"\(\{letter}\)"
    for tag, mark in (("<super>", "^"), ("<sub>", "_")):
        if unicodedata.decomposition(char).startswith(tag):
            return rf"\({{}}{mark}{{\mbox{{\scriptsize {_escaped_character(plain)}}}}}\)"
    if plain.isascii() and plain.isprintable():
        return plain if plain == char else _escaped_character(plain)
    return f"[U+{ord(char):04X}]"


def inequality(result: Result) -> str | None:
    """For mathematics mode. A conjecture's is translated from its Python, if that is plain."""
    if result.latex:
        return result.latex
    try:
        tree = ast.parse(result.inequality, mode="eval").body
        return None if isinstance(tree, ast.Name) else _formula(tree)
    except (SyntaxError, ValueError, KeyError):
        return None


def _formula(node: ast.expr) -> str:
    match node:
        case ast.Compare(left, operators, others):
            rest = zip(operators, others, strict=True)
            return _formula(left) + "".join(
                f" {_OPERATORS[type(o)]} {_formula(x)}" for o, x in rest
            )
        case ast.BinOp(left, ast.Div(), right):
            return rf"\frac{{{_formula(left)}}}{{{_formula(right)}}}"
        case ast.BinOp(left, ast.Pow(), right):
            return f"{{{_grouped(left, ast.BinOp | ast.UnaryOp)}}}^{{{_formula(right)}}}"
        case ast.BinOp(left, operator, right):
            first = _factor(left) if isinstance(operator, ast.Mult) else _formula(left)
            return f"{first} {_OPERATORS[type(operator)]} {_factor(right)}"
        case ast.UnaryOp(ast.USub(), operand):
            return f"-{_factor(operand)}"
        case ast.Call(function, arguments, []):
            return _call(function, [_formula(argument) for argument in arguments])
        case ast.Attribute(ast.Name("np" | "ts" | "math"), name) | ast.Name(name):
            return _symbol(name)
        case ast.Attribute(owner, name):
            return f"{_symbol(name)}({_formula(owner)})"
        case ast.Tuple(members) | ast.List(members):
            return r",\quad ".join(map(_formula, members))
        case ast.Constant(int() | float() as number):
            return latex_number(str(number))
    raise ValueError(f"no formula for {type(node).__name__}")


def _call(function: ast.expr, arguments: list[str]) -> str:
    name = function.attr if isinstance(function, ast.Attribute) else ast.unparse(function)
    forms = {"abs": r"\left|{}\right|", "sqrt": r"\sqrt{{{}}}", "equal": "{} = {}"}
    if name in forms and forms[name].count("{}") == len(arguments):
        return forms[name].format(*arguments)
    head = rf"\mathrm{{{_QUANTITIES[name]}}}" if name in _QUANTITIES else _symbol(name)
    if isinstance(function, ast.Attribute) and ast.unparse(function.value) not in ("np", "ts"):
        head = f"{{{head}}}_{{{_formula(function.value)}}}"
    return rf"{head}\left({', '.join(arguments)}\right)"


def _factor(node: ast.expr) -> str:
    is_sum = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub)
    return _grouped(node, ast.BinOp if is_sum else ast.UnaryOp)


def _grouped(node: ast.expr, kinds: type | object) -> str:
    return rf"\left({_formula(node)}\right)" if isinstance(node, kinds) else _formula(node)  # type: ignore[arg-type]


def _symbol(name: str) -> str:
    if not (name.isascii() and name.isidentifier()):
        raise ValueError(f"no symbol for {name}")
    stem = name.rstrip("0123456789")
    if stem in _GREEK or (len(stem) == 1 and stem.isalpha()):
        letter = stem if len(stem) == 1 else f"\\{stem}"
        return f"{{{letter}_{{{name[len(stem) :]}}}}}" if stem != name else f"{{{letter}}}"
    return r"\mathrm{" + name.replace("_", r"\_") + "}"


def counterexample(name: str, result: Result) -> str:
    """A paragraph to paste into a paper or a referee's report."""
    example, formula = result.counterexample, inequality(result)
    assert example is not None
    stated = (
        rf"\[ {formula} \]"
        if formula
        else rf"\begin{{quote}}{escaped(result.inequality)}\end{{quote}}"
    )
    given = {label: result.details[label] for label in SETTING if label in result.details}
    given |= example.formulas
    choices = [rf"  \item {{{escaped(f'{key} = {text}')}}}" for key, text in given.items()]
    standing = "proved in ball arithmetic" if result.certified else "confirmed numerically"
    lines = [
        rf"\paragraph{{Counterexample}} (\texttt{{{escaped(name)}}}) The statement",
        stated,
        *(["fails for", r"\begin{itemize}", *choices, r"\end{itemize}"] if choices else ["fails."]),
        f"The left side is {escaped(example.left)} and the right side is {escaped(example.right)}.",
        f"That the statement is false was {standing}.",
    ]
    return "\n".join(lines)
