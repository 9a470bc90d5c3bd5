"""Mathematics in ASCII, for a terminal that cannot show its signs."""

import unicodedata

_SIGNS = {
    "≤": "<=", "≥": ">=", "≠": "!=", "±": "+/-", "×": "*", "·": "*", "−": "-", "∇": "grad ",
    "∂": "d", "∞": "inf", "√": "sqrt", "‖": "||", "⟨": "<", "⟩": ">", "→": "->", "⇒": "=>",
    "²": "^2", "½": "(1/2)", "′": "'", "″": "''",
}  # fmt: skip


def legible(text: str, encoding: str) -> str:
    """`text` with what `encoding` lacks spelt out. Otherwise pytest escapes even its newlines."""
    return "".join(char if char.encode(encoding, "ignore") else _spelt(char) for char in text)


def greek_name(char: str) -> str:
    """As TeX spells it, or "" if this is no Greek letter."""
    words = unicodedata.name(char, "").replace("LAMDA", "LAMBDA").split()
    if words[:1] != ["GREEK"]:
        return ""
    return words[-1].lower() if char.islower() else words[-1].title()


def _spelt(char: str) -> str:
    return _SIGNS.get(char) or greek_name(char) or ascii(char)[1:-1]
