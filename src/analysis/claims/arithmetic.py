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
    """Return the value of `187/40` or `(a+b)/c`, where `column` gives the value of a name."""
    not_arithmetic = DataError(f"{text!r} is not made of numbers, columns, brackets and + - * /")

    def value_of(node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=int() | float() as number):
                return float(number)
            case ast.Name(id=name) if column:
                return column(name)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return -value_of(operand)
            case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _OPERATORS:
                operation = _OPERATORS[type(sign)]
                return operation(value_of(left), value_of(right))
        raise not_arithmetic

    try:
        return value_of(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, ZeroDivisionError) as error:
        raise not_arithmetic from error
