"""Tables whose cells come with types: a DataFrame, Parquet and JSON records.

Their cells are turned into text, so that one set of rules reads every table.
"""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from analysis.errors import DataError
from analysis.readers.columns import Columns
from analysis.readers.source import Source
from analysis.runs.tables.text_column import TextColumn
from analysis.runs.tables.text_table import TextTable, check_size, under_headings
from analysis.vocabulary import METRICS

_OBJECT_ON_EACH_LINE = re.compile(r"\s*\{.*\}\s*\n\s*\{")


def frame_as_text(frame: pd.DataFrame, columns: Columns, path: Path | None = None) -> TextTable:
    """Return the rows of a DataFrame. An index that has a name is a column too."""
    index_names = [name for name in frame.index.names if name is not None and name not in frame]
    if index_names:
        frame = frame.reset_index(index_names)
    if frame.empty:
        raise DataError("the table has no rows", path)
    headings, kept = [], []
    for label, values in frame.items():
        heading = " ".join(map(str, label)) if isinstance(label, tuple) else str(label)
        # A run table has a column for every metric, and most of them are empty.
        if heading not in METRICS or values.notna().any() or heading in columns.theirs:
            headings.append(heading)
            kept.append(values)
    check_size(len(frame), len(kept), path)
    texts = {str(place): _series_as_text(values, columns) for place, values in enumerate(kept)}
    table = TextTable.of_file(texts, path, np.arange(1, len(frame) + 1))
    return replace(under_headings(table, headings), has_lines=False)


def value_as_text(value: object, columns: Columns) -> str:
    """Return a value as text. A float gets the decimal mark that `columns` states."""
    text = str(value).strip()
    if isinstance(value, float) and columns.decimal:
        return text.replace(".", columns.decimal)
    return text


def read_parquet(source: Source) -> pd.DataFrame:
    """Return a Parquet file's columns, without an index that has no name."""
    import pyarrow.parquet as pq  # not above, since few tables need it

    try:
        with source.open_bytes() as stream:
            stored = pq.ParquetFile(stream)
            check_size(stored.metadata.num_rows, stored.metadata.num_columns, source.path)
            frame = stored.read().to_pandas(ignore_metadata=True, integer_object_nulls=True)
    except (pa.ArrowException, OSError) as fault:
        raise source.error(f"the Parquet file is cut or damaged: {fault}") from None
    return frame.loc[:, ~frame.columns.str.startswith("__index_level_")]


def read_json(source: Source) -> pd.DataFrame:
    """Return a row for each JSON object. Nested keys are joined by `_`."""
    records = _json_records(source)
    if not all(isinstance(record, dict) for record in records):
        raise source.error("expected a list of JSON objects, one for each run")
    keys = {key for record in records for key in record}
    check_size(len(records), len(keys), source.path)
    return pd.json_normalize(records, sep="_")


def _json_records(source: Source) -> list[Any]:
    """Return the object on each line, or a list by itself or as the only one in an object."""
    if _OBJECT_ON_EACH_LINE.match(source.head):
        return [source.parse_json(text, line) for line, text in source.lines() if text.strip()]
    document = source.json()
    if not isinstance(document, dict):
        return list(document)
    lists = [value for value in document.values() if _is_list_of_objects(value)]
    return list(lists[0]) if len(lists) == 1 else [document]


def _is_list_of_objects(value: object) -> bool:
    return isinstance(value, list) and len(value) > 0 and isinstance(value[0], dict)


def _series_as_text(values: pd.Series, columns: Columns) -> TextColumn:
    if values.dtype == object:  # it may hold lists, which cannot be hashed
        values = values.mask(values.notna(), values.astype(str))
    codes, distinct = pd.factorize(values)
    texts = ["", *(value_as_text(value, columns) for value in distinct)]
    return TextColumn(texts).take(codes + 1)  # a missing value has the code -1
