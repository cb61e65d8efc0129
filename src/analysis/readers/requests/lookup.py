"""The requests of one file, for analyses that need more than a run's headline values.

Every analysis imports this module and few read a log, so polars is imported only when one does.
"""

from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd

from analysis.errors import DataError
from analysis.readers.columns import Columns
from analysis.readers.registry import reader_of
from analysis.readers.source import Source

if TYPE_CHECKING:
    from analysis.readers.requests.log import Log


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
    from analysis.readers.requests.table import whole_table

    study_columns = getattr(path, "columns", None)  # a study's `raw_file` brings them along
    mapping = Columns.parse(columns or study_columns, encoding)
    log = request_log(Source(path, in_full=True, encoding=mapping.encoding), mapping)
    return whole_table(log)


def requests_of_run(path: str | PathLike[str], columns: Columns, run: Any) -> pd.DataFrame:
    """Return what `read_requests` gives, cut down to what counts in a run's times and failures.

    `run` is its row of the run table, which may have a `duration_s` and a `run_in_file`.
    """
    from analysis.readers.requests.table import table_of_run

    log = request_log(Source(path, in_full=True, encoding=columns.encoding), columns)
    return table_of_run(log, run)


def request_log(source: Source, columns: Columns) -> "Log":
    """Return the file's requests. `columns` counts even where a reader would know the file."""
    from analysis.readers.requests.mapped import mapped_log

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
