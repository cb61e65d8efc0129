"""Finding the header, the separator and the decimal mark of a table as people save it."""

import csv
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from analysis.errors import DataError
from analysis.readers.source import Source

SEPARATORS = ",;\t|"
MAX_HEADER_LINE = 100
DIGIT_GAP = r"[ \u00a0\u202f\u2009'’]"  # the spaces and apostrophes that group digits

_GAP_IN_NUMBER = re.compile(rf"(?<=\d){DIGIT_GAP}(?=\d{{3}}(?!\d))")
_GROUP_MARK = {".": ",", ",": "."}  # that goes with each decimal mark


def _number_pattern(decimal: str) -> re.Pattern[str]:
    point, group = re.escape(decimal), re.escape(_GROUP_MARK[decimal])
    whole = rf"\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+"
    exponent = r"[eE][-+]?\d+"
    return re.compile(rf"[-+]?(?:(?:{whole})(?:{point}\d*)?|{point}\d+)(?:{exponent})?", re.ASCII)


_NUMBER = {decimal: _number_pattern(decimal) for decimal in _GROUP_MARK}


@dataclass(frozen=True)
class Layout:
    """How a table is written. `names` has one entry per column, as `column_name` spells it."""

    separator: str
    decimal: str
    header_line: int
    names: tuple[str, ...]


class Row(NamedTuple):
    """One line of a table, cut into cells."""

    separator: str
    line: int
    cells: list[str]


class _Cell(NamedTuple):
    line: int
    text: str


def column_name(text: str) -> str:
    """Return the spelling by which headings are compared: ` Start S` is `start_s`."""
    return "_".join(text.strip().strip('"').lower().split())


def parse_number(text: str, decimal: str = ".") -> float | None:
    """Return the number that a cell holds, with or without digit groups; None if it holds none."""
    text = _GAP_IN_NUMBER.sub("", text.strip()).replace("\N{MINUS SIGN}", "-")
    if not _NUMBER[decimal].fullmatch(text):
        return None
    return float(text.replace(_GROUP_MARK[decimal], "").replace(",", "."))


def find_layout(source: Source, wanted: Collection[str], decimal: str | None = None) -> Layout:
    """Return a table's layout, judged by its head. Only `wanted` columns settle the decimals."""
    header = find_header(source, wanted)
    if not decimal:
        cells = _cells_below(source, header, wanted)
        decimal = decimal_mark(cells, header.separator, source.error)
    names = tuple(column_name(heading) for heading in header.cells)
    return Layout(header.separator, decimal, header.line, names)


def find_header(source: Source, wanted: Collection[str]) -> Row:
    """Return the first line that names most of `wanted`.

    With nothing wanted, the header is the first line with the most cells that are not numbers.
    """
    wanted_names = {column_name(name) for name in wanted}
    header = None
    most_named = most_words = 0
    for row in _possible_headers(source):
        words = [cell for cell in row.cells if cell and parse_number(cell) is None]
        named = len(wanted_names & {column_name(word) for word in words})
        if (named, len(words)) > (most_named, most_words):
            header = row
            most_named, most_words = named, len(words)
    if header is None:
        raise source.error("found no header row")
    if wanted_names and not most_named:
        raise source.error(f"found no header row with any of {', '.join(sorted(wanted_names))}")
    return header


def decimal_mark(
    cells: Iterable[tuple[int, str]],
    separator: str,
    error: Callable[[str, int], DataError],
    place: Callable[[int], str] = "line {}".format,
) -> str:
    """Return the decimal mark of these (line, text) cells. `1.234` alone does not settle it."""
    proofs: dict[str, _Cell] = {}  # for each mark, the first cell that is a number only with it
    ambiguous: dict[str, _Cell] = {}
    for line, text in cells:
        if "." not in text and "," not in text:
            continue
        with_point = parse_number(text, ".")
        with_comma = parse_number(text, ",")
        if with_point == with_comma:
            continue
        cell = _Cell(line, text.strip())
        if with_comma is None:
            proofs.setdefault(".", cell)
        elif with_point is None:
            proofs.setdefault(",", cell)
        else:
            ambiguous.setdefault("." if "." in text else ",", cell)
    if len(proofs) > 1:
        first, second = sorted(proofs.values())
        cause = f"{second.text} and {first.text} ({place(first.line)}) use different decimal marks"
        raise error(f"{cause}; use one throughout", second.line)
    if proofs:
        (mark,) = proofs
        return mark
    if not ambiguous or (separator == "," and "." in ambiguous):
        return "."
    first = min(ambiguous.values())
    raise error(
        f"{first.text} is ambiguous: its mark may set off decimals or thousands; "
        "add decimal=point or decimal=comma to the columns option",
        first.line,
    )


def _possible_headers(source: Source) -> Iterator[Row]:
    """Yield each of the first lines, once for each separator that it holds."""
    for number, line in enumerate(source.head.split("\n")[:MAX_HEADER_LINE], 1):
        separators = [mark for mark in SEPARATORS if mark in line]
        for separator in separators or [","]:
            yield Row(separator, number, [cell.strip() for cell in _split(line, separator)])


def _cells_below(source: Source, header: Row, wanted: Collection[str]) -> Iterator[tuple[int, str]]:
    """Yield the line and text of the head's cells in the `wanted` columns."""
    wanted_names = {column_name(name) for name in wanted}
    names = [column_name(heading) for heading in header.cells]
    body = source.head.split("\n")[header.line :]
    for number, line in enumerate(body, header.line + 1):
        for name, cell in zip(names, _split(line, header.separator), strict=False):
            if name in wanted_names:
                yield number, cell


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
