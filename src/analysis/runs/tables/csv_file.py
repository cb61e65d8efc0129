"""CSV as people save it: with a title, comments, empty rows, or several tables joined."""

import codecs
import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from analysis.errors import DataError
from analysis.headings import meaning_of
from analysis.readers.columns import Columns
from analysis.readers.delimited import find_header
from analysis.readers.source import COLOUR, MIB, Source
from analysis.runs.export import unescaped
from analysis.runs.tables.csv_rows import Header, is_comment, split_rows
from analysis.runs.tables.text_column import Mask
from analysis.runs.tables.text_table import (
    MAX_BYTES,
    TOO_LARGE,
    TextTable,
    heading_name,
    under_headings,
)
from analysis.runs.tables.values import KNOWN_COLUMNS, may_be_number

_COMMENT_MARK = re.compile(r"(?:#+|//)(?P<space>\s*)")
_NO_ROWS = "the table has a header but no rows"


def locate_header(source: Source, wanted: Collection[str]) -> Header:
    """Return the line that names most of `wanted`, or else the one with the most words."""
    try:
        plainest = Header(*find_header(source, ()))
        named = Header(*find_header(source, wanted))
    except DataError:
        return Header(*find_header(source, ()))
    # A line such as `server,nginx` may stand above a header that has none of our names.
    is_wider = len(plainest.headings) > len(named.headings) and plainest.line > named.line
    everyday = [heading for heading in plainest.headings if meaning_of(heading)]
    return plainest if is_wider and len(everyday) > 1 else named


def read_csv(source: Source, columns: Columns) -> TextTable:
    """Return the rows below the header, without those that hold no values."""
    header = locate_header(source, KNOWN_COLUMNS | set(columns.theirs))
    headings, cells, lines = split_rows(_text_from(source, header.line), header, source)
    by_position = {str(position): column for position, column in enumerate(cells)}
    table = TextTable.of_file(by_position, source.path, lines)
    if not len(table):
        raise source.error(_NO_ROWS)
    table = _without_filler(table, headings)
    if not len(table):
        raise source.error(_NO_ROWS)
    if "reduced_by" in headings:
        headings = [unescaped(heading) for heading in headings]
        table.columns = {name: column.map(unescaped) for name, column in table.columns.items()}
    return replace(under_headings(table, headings), separator=header.separator)


def _text_from(source: Source, line: int) -> bytes:
    """Return the file from this line on, as UTF-8 with `\\n` for line ends and no colours."""
    content = bytearray()
    with source.open() as stream:
        while block := stream.read(MIB):
            content += block
            if len(content) > MAX_BYTES:
                raise source.error(TOO_LARGE)
    text = bytes(content)
    if not text.isascii():  # files that were joined keep their byte-order marks
        text = text.replace(codecs.BOM_UTF8, b"")
    if b"\x1b" in text:
        text = COLOUR.sub("", text.decode()).encode()
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return text.split(b"\n", line - 1)[-1]


def _without_filler(table: TextTable, headings: list[str]) -> TextTable:
    """Return the table without empty rows, comments, and the header where it comes again."""
    names = [heading_name(heading) for heading in headings]
    first, *others = table.columns.values()
    filler = first.is_empty() | first.where(is_comment)
    for column in others:
        filler &= column.is_empty()
    filler |= _repeated_headers(table, names, ~filler)
    if "reduced_by" not in names:
        filler |= _commented_rows(table, ~filler)
    return table.take(np.flatnonzero(~filler)) if filler.any() else table


def _repeated_headers(table: TextTable, names: list[str], among: Mask) -> Mask:
    """Return which rows repeat the header. Refuse one that repeats it in another order."""

    def shape(name: str) -> str:
        return re.sub(r"\d", "0", name)

    shapes = {shape(name) for name in names}
    candidates = among.copy()
    for column in table.columns.values():
        candidates &= column.where(lambda text: shape(heading_name(text)) in shapes)
    repeated = np.zeros(len(table), bool)
    for row in np.flatnonzero(candidates).tolist():
        found = [heading_name(column[row]) for column in table.columns.values()]
        if found == names:
            repeated[row] = True
        elif sorted(found) == sorted(names):
            raise table.error("the header comes again in another order; put all rows in one", row)
    return repeated


def _commented_rows(table: TextTable, among: Mask) -> Mask:
    """Return which full rows were commented out, and note them.

    Among words, `#412 checkout` and `#general` are labels, and so is any where all rows start so.
    A comment has a space after its mark, or else a label that other rows have too.
    """
    first, *_ = table.columns.values()
    commented = among & first.where(is_comment)
    others = among & ~commented
    if not (commented.any() and others.any()):
        return np.zeros(len(table), bool)
    if not first.where(may_be_number)[others].all():
        texts, codes = first.distinct
        labels = set(texts)
        commented &= np.array([_is_commented_label(text, labels) for text in texts])[codes]
    if commented.any():
        table.note(f"Left out as comments: {table.places(np.flatnonzero(commented))}.", "rows")
    return commented


def _is_commented_label(text: str, labels: Collection[str]) -> bool:
    mark = _COMMENT_MARK.match(text)
    if not mark:
        return False
    rest = text[mark.end() :]
    return bool(mark["space"]) or (rest in labels and not rest.isdigit())
