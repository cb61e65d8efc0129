"""One file's samples in time, from a probe's output or from a table."""

import re
from os import PathLike

import pandas as pd

from analysis.readers import ForeignFile, Reading, reader_of, reading_of
from analysis.readers.columns import Columns
from analysis.readers.probes import lsof, perf
from analysis.readers.reading import SAMPLERS
from analysis.readers.source import Source
from analysis.runs.tables.sample_table import read_sample_table, sample_table_in

_LEAST_RSS_KIB = 1000
_OF_DESCRIPTORS = re.compile("lsof|fd|descriptor|files|socket", re.IGNORECASE)
_TEXTS = ("process", "pids")


def read_samples(path: str | PathLike[str]) -> pd.DataFrame:
    """Read the output of pmap, lsof, pidstat, perf, top or docker stats, or a table of samples.

    Parameters
    ----------
    path : str or path
        The file, plain or gzipped. Its tool is recognised by its content.

    Returns
    -------
    pandas.DataFrame
        A row for each sample, in the order taken. If the file has times, `time_s` is the seconds
        since its first sample. What the file does not tell is NaN. The other columns depend on the
        tool, and the first four tools' are added up over the processes and threads:

        - pmap: `rss_kib` and `size_kib`
        - lsof: `lines`, `fds`, `tcp` and `udp`
        - pidstat: `rss_kib`, `size_kib` and `cpu_cores`, and with `-v` `fds`
        - perf: `task_clock_s`, `elapsed_s` and its other counters by name, for each report or
          each interval of `-I`
        - top and docker stats: `rss_kib`, in a row for each `process`, and the step in which it
          was printed as `rounding_kib`
        - a table: those of `process`, `rss_kib`, `rounding_kib` and `fds` that it has

    Raises
    ------
    DataError
        If the file is cut, damaged, or not the output of one of these tools.

    See Also
    --------
    summarize : The same file's headline values, with its warnings.
    fit_growth : Whether the samples keep growing.

    Examples
    --------
    Two samples of `date +%T; pmap -x PID | grep total`:

    >>> import pathlib, tempfile
    >>> folder = tempfile.TemporaryDirectory()
    >>> totals = pathlib.Path(folder.name, "pmap.txt")
    >>> _ = totals.write_text("23:59:50\\ntotal kB 90 40 8\\n00:00:20\\ntotal kB 95 44 9\\n")
    >>> read_samples(totals)
       rss_kib  size_kib  time_s
    0       40        90     0.0
    1       44        95    30.0
    >>> folder.cleanup()
    """
    columns = getattr(path, "columns", None) or Columns()  # a study's `raw_file` brings them along
    source = Source(path, encoding=columns.encoding)
    reading = sampled_reading(source, columns)
    if reading is not None:
        if reading.kind == "lsof" and not (reading.values["lines"] or reading.values["fds"]):
            raise source.error(str(lsof.NO_DESCRIPTORS))
        return samples_of(reading).drop(columns="pids", errors="ignore")
    if reader_of(source) is not perf:
        raise source.error("holds no samples of memory, descriptors or CPU use")
    return pd.DataFrame(perf.samples(source)).apply(pd.to_numeric)


def sampled_reading(source: Source, columns: Columns) -> Reading | None:
    """Return a file's samples of memory or descriptors, or None if it holds something else."""
    try:
        reader = reader_of(source)
    except ForeignFile:
        table = sample_table_in(source, columns)
        return None if table is None else read_sample_table(table, columns)
    return reading_of(source, None) if _kind_of(reader.__name__) in SAMPLERS else None


def refuse_bare_memory(source: Source, reading: Reading) -> None:
    """Refuse bare numbers that may as well be the KiB of `ps -o rss=` as the lines of lsof."""
    if not any(doubt.kind == "file.counts" for doubt in reading.warnings):
        return
    if min(reading.values["lines"]) >= _LEAST_RSS_KIB and not _OF_DESCRIPTORS.search(
        source.path.name
    ):
        raise source.error(
            "these bare numbers may be memory or descriptors. For memory, make a table with the "
            "headings time_s and rss_kib; for descriptors, put lsof in the file's name"
        )


def kind_of_file(source: Source, columns: Columns) -> str:
    """Return a probe's name, `samples` for a table of them, `client`, or "" for any other file."""
    try:
        return _kind_of(reader_of(source).__name__)
    except ForeignFile:
        return "" if sample_table_in(source, columns) is None else "samples"


def _kind_of(reader_name: str) -> str:
    *_, package, module = reader_name.split(".")
    return "client" if package == "tools" else module.removesuffix("_stats")


def samples_of(reading: Reading) -> pd.DataFrame:
    """Return a reading's lists as columns. Those that are shorter, or None, are filled with NaN."""
    columns = {}
    for name, values in reading.values.items():
        column = pd.Series(values or [], dtype=object)
        columns[name] = column if name in _TEXTS else pd.to_numeric(column)
    return pd.DataFrame(columns)
