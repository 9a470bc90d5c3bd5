"""The two ways in which an evaluation can end without an answer."""


class DefinitionError(ValueError):
    """The user's function or definition is at fault. The message gives cause and remedy."""


class Inconclusive(ArithmeticError):
    """The numerics could not decide. The message says why."""
