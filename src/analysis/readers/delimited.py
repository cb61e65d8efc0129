"""Finding the header, the separator and the decimal mark of a table as people save it."""

import csv
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass

from analysis.errors import DataError
from analysis.readers.source import Source

SEPARATORS = ",;\t|"
MAX_HEADER_LINE = 100

_SPACING = re.compile(r"(?<=\d)[ \u00a0\u202f\u2009'’](?=\d{3}(?!\d))")
_EXPONENT = r"(?:[eE][-+]?\d+)?"
_NUMBER = {
    ".": re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:,\d{{3}})+)(?:\.\d*)?|\.\d+){_EXPONENT}", re.ASCII
    ),
    ",": re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:\.\d{{3}})+)(?:,\d*)?|,\d+){_EXPONENT}", re.ASCII
    ),
}


@dataclass(frozen=True)
class Layout:
    """How a table is written. `names` has one entry per column, as `column_name` spells it."""

    separator: str
    decimal: str
    header_line: int
    names: tuple[str, ...]


def column_name(text: str) -> str:
    """The spelling by which headings are compared: ` Start S` is `start_s`."""
    return "_".join(text.strip().strip('"').lower().split())


def parse_number(text: str, decimal: str = ".") -> float | None:
    """The number that a cell holds, with or without digit groups; None if it holds none."""
    text = _SPACING.sub("", text.strip()).replace("\u2212", "-")
    if not _NUMBER[decimal].fullmatch(text):
        return None
    return float(text.replace("," if decimal == "." else ".", "").replace(",", "."))


def find_layout(source: Source, wanted: Collection[str], decimal: str | None = None) -> Layout:
    """The layout of a table, judged by its head. Only `wanted` columns settle the decimal mark."""
    separator, header_line, headings = find_header(source, wanted)
    names = tuple(map(column_name, headings))
    keys = set(map(column_name, wanted))
    cells = (
        (number, cell)
        for number, line in enumerate(_head_lines(source)[header_line:], header_line + 1)
        for name, cell in zip(names, _split(line, separator), strict=False)
        if name in keys
    )
    decimal = decimal or decimal_mark(cells, separator, source.error)
    return Layout(separator, decimal, header_line, names)


def find_header(source: Source, wanted: Collection[str]) -> tuple[str, int, list[str]]:
    """Separator, line number and headings of the first line that names most of `wanted`.

    With nothing wanted, the header is the first line with the most cells that are not numbers.
    """
    keys = set(map(column_name, wanted))
    best, header = (0, 0), (",", 0, [""])
    for number, separator, cells in _candidates(source):
        words = [cell for cell in cells if cell and parse_number(cell) is None]
        score = (len(keys.intersection(map(column_name, words))), len(words))
        if score > best:
            best, header = score, (separator, number, cells)
    if not best[1]:
        raise source.error("found no header row")
    if keys and not best[0]:
        raise source.error(f"found no header row with any of {', '.join(sorted(keys))}")
    return header


def decimal_mark(
    cells: Iterable[tuple[int, str]],
    separator: str,
    error: Callable[[str, int], DataError],
    place: Callable[[int], str] = "line {}".format,
) -> str:
    """The decimal mark that these (line, text) cells use. `1.234` alone does not settle it."""
    proof: dict[str, tuple[int, str]] = {}
    doubtful: dict[str, tuple[int, str]] = {}
    for line, text in cells:
        if "." not in text and "," not in text:
            continue
        point, comma = parse_number(text, "."), parse_number(text, ",")
        if (point is None) != (comma is None):
            proof.setdefault("," if point is None else ".", (line, text.strip()))
        elif point != comma:
            doubtful.setdefault("." if "." in text else ",", (line, text.strip()))
    if len(proof) == 2:
        (first_line, first), (line, text) = sorted(proof.values())
        cause = f"{text} and {first} ({place(first_line)}) use different decimal marks"
        raise error(f"{cause}; use one throughout", line)
    if proof:
        return next(iter(proof))
    if not doubtful or (separator == "," and "." in doubtful):
        return "."
    line, text = min(doubtful.values())
    raise error(
        f"{text} is ambiguous: its mark may set off decimals or thousands; "
        "add decimal=point or decimal=comma to the columns option",
        line,
    )


def _head_lines(source: Source) -> list[str]:
    return re.split(r"\r\n|\r|\n", source.head)


def _candidates(source: Source) -> Iterator[tuple[int, str, list[str]]]:
    for number, line in enumerate(_head_lines(source)[:MAX_HEADER_LINE], 1):
        for separator in [mark for mark in SEPARATORS if mark in line] or ",":
            yield number, separator, [cell.strip() for cell in _split(line, separator)]


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
