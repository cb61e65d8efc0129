"""The requests or loads of one file, for analyses that need more than a run's headline values."""

from collections.abc import Collection
from os import PathLike

from analysis.readers import _reader_of
from analysis.readers.columns import Columns
from analysis.readers.loads import Load
from analysis.readers.requests.mapped import mapped_log
from analysis.readers.requests.reducer import Log
from analysis.readers.source import Source


def request_log(path: str | PathLike[str], columns: Columns | None = None) -> Log:
    """Iterate over the result for frames in the common shape; `polars.concat` joins them."""
    source = Source(path)
    reader = _reader_of(source)
    if reader is None and columns is not None:
        return mapped_log(source, columns)
    if reader is None or not hasattr(reader, "log"):
        raise source.error("not a log with one row per request")
    log: Log = reader.log(source)
    return log


def file_loads(path: str | PathLike[str], hosts: Collection[str]) -> list[Load]:
    """The loads in a HAR, Browsertime or curl file; none in any other."""
    source = Source(path)
    read = getattr(_reader_of(source), "loads", None)
    return list(read(source, hosts)) if read else []
