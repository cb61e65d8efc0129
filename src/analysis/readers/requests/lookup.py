"""The requests of one file, for analyses that need more than a run's headline values."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from typing import Any

import pandas as pd
import polars as pl

from analysis.errors import DataError
from analysis.readers.columns import Columns
from analysis.readers.registry import reader_of
from analysis.readers.requests.log import Log
from analysis.readers.requests.mapped import mapped_log
from analysis.readers.requests.reducer import timed_rows
from analysis.readers.source import Source
from analysis.secrets import masked

_NUMBERS = ("start_s", "end_s", "latency_s", "status", "bytes")
_COLUMNS = ("start_s", "end_s", "latency_s", "ok", "status", "bytes", "name", "requests")


def read_requests(
    path: str | PathLike[str],
    columns: Columns | Mapping[str, str] | str | None = None,
    *,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a per-request log or a HAR, with one row per request.

    Parameters
    ----------
    path : str or path
        The file, plain or gzipped. Its tool is recognised by its content.
    columns : dict or str, optional
        For a table that no known tool wrote, which of its columns are ours, as for `load_runs`:
        `"start_s=sent:ms, latency_s=took:ms, status=code"`.
    encoding : str, optional
        That of text without a byte-order mark, such as `cp1252`. The default is UTF-8.

    Returns
    -------
    pandas.DataFrame
        The columns are `start_s`, `end_s`, `latency_s`, `ok`, `status`, `bytes`, and `name` where
        the file has a URL or label, with any key masked.
        What the file does not tell is NaN. A row of an interval log
        stands for `requests` requests, with their `bytes` added up.

    Raises
    ------
    DataError
        If the file is damaged, of no known tool, or holds only totals or samples.

    See Also
    --------
    summarize : The same file's headline values, in memory that does not grow with its size.

    Notes
    -----
    A request is `ok` if it has a status from 200 to 399 and no error, or by the tool's own verdict
    where it records one. The warm-up and idle connections are left out. docs/formats.md says what
    each tool's times and bytes include.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> folder = tempfile.TemporaryDirectory()
    >>> log = pathlib.Path(folder.name, "log.csv")
    >>> _ = log.write_text("sent,took,code\\n1000,250,200\\n1500,500,503\\n")
    >>> read_requests(log, "start_s=sent:ms, latency_s=took:ms, status=code")
       start_s  end_s  latency_s     ok  status  bytes
    0      0.0   0.25       0.25   True   200.0    NaN
    1      0.5   1.00       0.50  False   503.0    NaN
    >>> folder.cleanup()
    """
    study_columns = getattr(path, "columns", None)  # a study's `raw_file` brings them along
    mapping = Columns.parse(columns or study_columns, encoding)
    log = request_log(Source(path, in_full=True, encoding=mapping.encoding), mapping)
    return _as_table(log, log)


def requests_of_run(path: str | PathLike[str], columns: Columns, run: Any) -> pd.DataFrame:
    """Return what `read_requests` gives, cut down to what counts in a run's times and failures.

    `run` is its row of the run table, which may have a `duration_s` and a `run_in_file`.
    """
    log = request_log(Source(path, in_full=True, encoding=columns.encoding), columns)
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


def request_log(source: Source, columns: Columns) -> Log:
    """Return the file's requests. `columns` counts even where a reader would know the file."""
    mapping_error = None
    if columns.describes_requests:
        try:
            return mapped_log(source, columns)
        except DataError as error:
            mapping_error = error
    try:
        reader = reader_of(source)
    except DataError as error:
        raise mapping_error or error from None
    if not hasattr(reader, "log"):
        raise source.error("holds no single requests, only totals or samples; use summarize")
    log: Log = reader.log(source)
    return log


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
