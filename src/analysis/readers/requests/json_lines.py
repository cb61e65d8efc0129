"""A log of JSON objects as batches of typed columns."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import polars as pl

from analysis.readers.requests.conversion import ColumnTypes, typed
from analysis.readers.source import MAX_JSON_DEPTH, MAX_LINE_LENGTH, MIB, Source, in_mib

BATCH_ROWS = 50_000

_NOT_BETWEEN_OBJECTS = re.compile(r"[^\s,\[\]\ufeff]")
_DECODER = json.JSONDecoder()
_CHARACTERS_SEARCHED = 200


def starts_with_object(source: Source, *keys: str) -> bool:
    """Return whether the file is JSON whose head has all these keys."""
    start = source.head[:_CHARACTERS_SEARCHED].lstrip(" \t\n[")
    return start.startswith("{") and all(f'"{key}"' in source.head for key in keys)


def objects(
    source: Source, mend: Callable[[str], str] = str
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each object's line and content: one a line, run together, or indented in a list.

    `mend` may put right what a tool writes that is not JSON.
    """
    line = 1
    text = ""  # a stretch of the file, of which all before `position` is done with
    position = 0
    at_end_of_file = False
    with source.open_text() as stream:
        while True:
            following = _NOT_BETWEEN_OBJECTS.search(text, position)
            start = following.start() if following else len(text)
            line += text.count("\n", position, start)
            if following and following[0] != "{":
                found = text[start : start + 40]
                raise source.error(f"expected a JSON object, not {found!r}", line)
            try:
                content, position = _DECODER.raw_decode(text, start)
            except RecursionError:
                cause = f"JSON is nested over the limit of {MAX_JSON_DEPTH} levels"
                raise source.error(cause, line) from None
            except ValueError:  # the object may go on past `text`
                unread = text[start:]
                if at_end_of_file and not unread:
                    return
                _check_can_go_on(source, line, unread, at_end_of_file)
                more = stream.read(max(MIB, len(unread)))
                at_end_of_file = not more
                text = mend(unread + more)
                position = 0
            else:
                yield line, content
                line += text.count("\n", start, position)


def _check_can_go_on(source: Source, line: int, unread: str, at_end_of_file: bool) -> None:
    cause = "the JSON object is cut or invalid"
    if at_end_of_file:
        raise source.error(cause, line) from None
    if len(unread) > MAX_LINE_LENGTH:
        limit = in_mib(MAX_LINE_LENGTH)
        raise source.error(f"{cause}, or over the limit of {limit}", line) from None


def typed_batches(
    source: Source, rows: Iterable[Sequence[Any]], types: ColumnTypes
) -> Iterator[pl.DataFrame]:
    """Yield frames from rows of a line and a value for each of `types`, checked as cells are."""
    remaining = iter(rows)
    while batch := list(islice(remaining, BATCH_ROWS)):
        yield typed(source, _frame_of_text(batch, list(types)), types)


def _frame_of_text(rows: list[Sequence[Any]], names: list[str]) -> pl.DataFrame:
    lines, *columns = zip(*rows, strict=True)
    cells = [pl.Series("line", lines, pl.Int64)]
    for name, values in zip(names, columns, strict=True):
        cells.append(pl.Series(name, [_as_text(value) for value in values], pl.String))
    return pl.DataFrame(cells)


def _as_text(value: Any) -> str | None:
    """Return a value as text that polars takes. JSON can hold half of a surrogate pair."""
    if value is None:
        return None
    text = str(value)
    return text if text.isascii() else text.encode(errors="replace").decode()
