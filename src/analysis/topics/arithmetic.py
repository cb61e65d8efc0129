"""Sums and quotients of numbers and columns, written as text."""

import ast
import operator
from collections.abc import Callable
from typing import Any

from analysis.errors import DataError

_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


def evaluate(text: str, column: Callable[[str], Any] | None = None) -> Any:
    """The value of `187/40` or `(a+b)/c`. `column` gives the value of a name."""
    refusal = DataError(f"{text!r} is not made of numbers, columns, brackets and + - * /")

    def value(node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=int() | float() as number):
                return float(number)
            case ast.Name(id=name) if column:
                return column(name)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return -value(operand)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](value(left), value(right))
        raise refusal

    try:
        return value(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, ZeroDivisionError) as error:
        raise refusal from error
