"""The requests of one file, for analyses that need more than a run's headline values."""

from collections.abc import Mapping
from os import PathLike

import pandas as pd
import polars as pl

from analysis.errors import DataError
from analysis.readers import reader_of
from analysis.readers.columns import Columns
from analysis.readers.requests.mapped import mapped_log
from analysis.readers.requests.reducer import Log
from analysis.readers.source import Source

_NUMBERS = ("start_s", "end_s", "latency_s", "status", "bytes")
_COLUMNS = ("start_s", "end_s", "latency_s", "ok", "status", "bytes", "name", "requests")


def read_requests(
    path: str | PathLike[str],
    columns: Columns | Mapping[str, str] | str | None = None,
    *,
    encoding: str | None = None,
) -> pd.DataFrame:
    """A per-request log or a HAR, one row per request. What the file does not tell is NaN.

    The columns are `start_s`, `end_s`, `latency_s`, `ok`, `status`, `bytes`, and `name` where the
    file has a URL or label. A row of an interval log stands for `requests` requests, with their
    `bytes` added up. The warm-up and idle connections are left out. The options are `load_runs`'s.
    """
    mapping = Columns.parse(columns or getattr(path, "columns", None), encoding)  # of `raw_file`
    log = request_log(Source(path, in_full=True, encoding=mapping.encoding), mapping)
    batches = [_uniform(rows, log.from_zero) for rows in log]
    if not batches:
        raise log.source.error(log.if_empty)
    requests = pl.concat(batches, how="diagonal").to_pandas()
    if not log.from_zero and (first_s := requests["start_s"].min()) < 0:
        requests[["start_s", "end_s"]] -= first_s  # the first row is not always the earliest
    return requests


def request_log(source: Source, columns: Columns) -> Log:
    """The file's requests in batches. `columns` counts even where a reader would know the file."""
    fault = None
    if columns.describes_requests:
        try:
            return mapped_log(source, columns)
        except DataError as error:
            fault = error
    try:
        reader = reader_of(source)
    except DataError as error:
        raise fault or error from None
    if not hasattr(reader, "log"):
        raise source.error("holds no single requests, only totals or samples; use summarize")
    log: Log = reader.log(source)
    return log


def _uniform(rows: pl.DataFrame, from_zero: bool) -> pl.DataFrame:
    absent = (pl.lit(None).alias(name) for name in _NUMBERS if name not in rows.columns)
    rows = rows.with_columns(absent).with_columns(pl.col(_NUMBERS).cast(pl.Float64, strict=False))
    start, end, status = pl.col("start_s"), pl.col("end_s"), pl.col("status")
    if from_zero:
        rows = rows.filter(pl.coalesce(end, start, 0) >= 0)
    rows = rows.drop_nulls("ok").with_columns(
        end.fill_null(start + pl.col("latency_s")), pl.when(status > 0).then(status)
    )
    if "name" in rows.columns and not rows["name"].count():
        rows = rows.drop("name")
    return rows.select(name for name in _COLUMNS if name in rows.columns)
