"""Which variables a notebook's cell reads, and which it assigns."""

import ast
import dis
import re
from collections.abc import Iterator
from itertools import pairwise
from types import CodeType
from typing import NamedTuple

_READS = ("LOAD_NAME", "LOAD_GLOBAL")
_ASSIGNS = ("STORE_NAME", "STORE_GLOBAL")
_IMPORTS = ("IMPORT_NAME", "IMPORT_FROM")
_ASSIGNMENT = re.compile(r"^(?P<name>\w+) *=(?P<value>[^#\n]*)", re.MULTILINE)


class CellNames(NamedTuple):
    """The variables that a cell `needs` from other cells, and those that it `assigns`."""

    needs: set[str]
    assigns: set[str]


def names_in(source: str) -> CellNames:
    """Return the variables of a cell of Python. What it imports is no variable."""
    try:
        code = compile(source, "<cell>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    except (SyntaxError, ValueError):
        return _names_in_mistyped(source)
    names = CellNames(set(), set())
    for earlier, step in pairwise(_steps(code)):
        if step.opname in _READS and step.argval not in names.assigns:
            names.needs.add(step.argval)
        elif step.opname in _ASSIGNS and earlier.opname not in _IMPORTS:
            names.assigns.add(step.argval)
    return names


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    """Yield the instructions of a cell, and then those of the functions that it defines.

    Unlike a syntax tree, they are in the order of execution, and tell local names from global ones.
    """
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _steps(constant)


def _names_in_mistyped(source: str) -> CellNames:
    """Return the variables in the lines `name = value` of a cell that does not compile."""
    names = CellNames(set(), set())
    for line in _ASSIGNMENT.finditer(source):
        names.needs.update(set(re.findall(r"\w+", line["value"])) - names.assigns)
        names.assigns.add(line["name"])
    return names
