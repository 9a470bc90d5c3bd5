"""Small changes that make a true statement false, made without a copy of any statement."""

import ast
import inspect
import textwrap
from dataclasses import replace
from functools import wraps

from twoscale_check import Relation

CHANGE = 0.01


def lowered(statement):
    """The statement with the larger side of each inequality 1% lower."""

    @wraps(statement.body)
    def body(**arguments):
        relations = statement.body(**arguments)
        return [
            found if found.identity else found.left <= (1 - CHANGE) * found.right
            for found in ([relations] if isinstance(relations, Relation) else relations)
        ]

    return replace(statement, body=body)


def with_changed_terms(statement):
    """For each term of each identity in the statement: its text, and it made 1% larger."""
    for index, term in enumerate(_terms(_parsed(statement))):
        tree = _parsed(statement)
        scaled = _Scaled(_terms(tree)[index]).visit(tree)
        scope = dict(statement.body.__globals__)
        exec(ast.unparse(scaled), scope)
        yield ast.unparse(term), replace(statement, body=scope[statement.body.__name__])


def _parsed(statement):
    (function,) = ast.parse(textwrap.dedent(inspect.getsource(statement.body))).body
    function.decorator_list = []
    return function


def _terms(tree):
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    sides = [side for call in calls if ast.unparse(call.func) == "equal" for side in call.args]
    return [term for side in sides for term in _summands(side)]


def _summands(node):
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        return _summands(node.left) + _summands(node.right)
    return [node]


class _Scaled(ast.NodeTransformer):
    def __init__(self, term):
        self.term = term

    def visit(self, node):
        if node is self.term:
            return ast.BinOp(ast.Constant(1 + CHANGE), ast.Mult(), node)
        return super().visit(node)
