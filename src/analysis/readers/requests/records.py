"""A log of JSON objects as batches of typed columns."""

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import polars as pl

from analysis.readers.requests.cells import Kinds, typed
from analysis.readers.source import MAX_JSON_DEPTH, MAX_LINE_LENGTH, MIB, Source

BATCH_ROWS = 50_000

_BETWEEN = re.compile(r"[\s,\[\]\ufeff]*")
_DECODER = json.JSONDecoder()


def starts_with_object(source: Source, *keys: str) -> bool:
    """Whether the file is JSON whose head has all these keys."""
    head = source.head
    start = head[:200].lstrip(" \t\n[")
    return start.startswith("{") and all(f'"{key}"' in head for key in keys)


def objects(
    source: Source, mend: Callable[[str], str] = str
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object and its line: one a line, run together, or indented in a list."""
    line, text, at, ended = 1, "", 0, False
    with io.TextIOWrapper(source.open(), encoding="utf-8-sig", errors="replace") as stream:
        while True:
            start = _BETWEEN.match(text, at).end()  # type: ignore[union-attr]
            line, at = line + text.count("\n", at, start), start
            if text[at : at + 1] not in ("{", ""):
                raise source.error(f"expected a JSON object, not {text[at : at + 40]!r}", line)
            try:
                found, end = _DECODER.raw_decode(text, at)
            except RecursionError:
                cause = f"JSON is nested over the limit of {MAX_JSON_DEPTH} levels"
                raise source.error(cause, line) from None
            except ValueError:
                if ended and at == len(text):
                    return
                if ended or len(text) - at > MAX_LINE_LENGTH:
                    limit = "" if ended else f", or over the limit of {MAX_LINE_LENGTH // MIB} MiB"
                    raise source.error(f"the JSON object is cut or invalid{limit}", line) from None
                fresh = stream.read(max(MIB, len(text) - at))
                text, at, ended = mend(text[at:] + fresh), 0, not fresh
                continue
            yield line, found
            line, at = line + text.count("\n", at, end), end


def member(found: Any, *path: str) -> Any:
    """The value at a path of keys, or None."""
    for key in path:
        found = found.get(key) if isinstance(found, dict) else None
    return found


def batched(source: Source, rows: Iterable[Sequence[Any]], kinds: Kinds) -> Iterator[pl.DataFrame]:
    """Rows of a line and then one value for each of `kinds`, checked as a table's cells are."""
    rows = iter(rows)
    while batch := list(islice(rows, BATCH_ROWS)):
        lines, *columns = zip(*batch, strict=True)
        cells = (
            pl.Series(name, [_text(value) for value in column], pl.String)
            for name, column in zip(kinds, columns, strict=True)
        )
        yield typed(source, pl.DataFrame([pl.Series("line", lines, pl.Int64), *cells]), kinds)


def _text(value: Any) -> str | None:
    if value is None:
        return None
    text = str(value)
    return text if text.isascii() else text.encode(errors="replace").decode()
