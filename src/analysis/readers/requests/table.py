"""A log's requests as one pandas table."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pandas as pd
import polars as pl

from analysis.readers.requests.log import Log
from analysis.readers.requests.reducer import timed_rows
from analysis.secrets import masked

_NUMBERS = ("start_s", "end_s", "latency_s", "status", "bytes")
_COLUMNS = ("start_s", "end_s", "latency_s", "ok", "status", "bytes", "name", "requests")


def whole_table(log: Log) -> pd.DataFrame:
    """Return all of the log's requests."""
    return _as_table(log, log)


def table_of_run(log: Log, run: Any) -> pd.DataFrame:
    """Return the requests that count in the times and failures of a row of the run table."""
    batches = list(log)
    if batches and "test" in batches[0].columns:
        tests = pl.concat(rows["test"] for rows in batches).unique(maintain_order=True)
        position = run.get("run_in_file")
        if len(tests) > 1 and position in range(1, len(tests) + 1):
            log.source.test = tests[int(position) - 1]
    stated_s = run.get("duration_s")
    duration_s = None if pd.isna(stated_s) else float(stated_s)
    return _as_table(log, timed_rows(replace(log, batches=lambda: batches), duration_s))


def _as_table(log: Log, batches: Iterable[pl.DataFrame]) -> pd.DataFrame:
    """Return batches of the log as one table. Its clock starts with the measurement."""
    public = [_public_columns(rows, log.from_zero) for rows in batches]
    if not public:
        raise log.source.error(log.if_empty)
    requests = pl.concat(public, how="diagonal").to_pandas()
    earliest_s = requests["start_s"].min()
    starts_elsewhere = earliest_s < 0 or log.source.test is not None  # than at the file's first row
    if starts_elsewhere and not log.from_zero:
        requests[["start_s", "end_s"]] -= earliest_s
    return requests


def _public_columns(rows: pl.DataFrame, from_zero: bool) -> pl.DataFrame:
    """Return a batch's measured requests, with the columns that `read_requests` documents."""
    absent = [pl.lit(None).alias(name) for name in _NUMBERS if name not in rows.columns]
    rows = rows.with_columns(absent).with_columns(pl.col(_NUMBERS).cast(pl.Float64, strict=False))
    start, end, status = pl.col("start_s"), pl.col("end_s"), pl.col("status")
    if from_zero:
        rows = rows.filter(pl.coalesce(end, start, 0) >= 0)
    rows = rows.drop_nulls("ok").with_columns(
        end_s=end.fill_null(start + pl.col("latency_s")),
        status=pl.when(status > 0).then(status),
    )
    if "name" in rows.columns and not rows["name"].count():
        rows = rows.drop("name")
    if "name" in rows.columns:
        names = rows["name"].cast(pl.String)
        shown = {name: masked(name) for name in names.drop_nulls().unique()}
        rows = rows.with_columns(names.replace(shown))
    return rows.select(name for name in _COLUMNS if name in rows.columns)
