"""One raw file in, its headline values out. Files are told apart by content, never by name.

A reader is a module in `tools` for a load generator, or in `probes` for what watches a server.
It has two functions, `recognise(source) -> bool` and `read(source, duration_s) -> Reading`.
Where its files hold them, it also has `log(source)` for single requests, and
`loads(source, hosts)` for page loads. See docs/formats.md.
"""

from os import PathLike
from typing import Any

from analysis.readers.reading import Reading
from analysis.readers.registry import reader_of, reading_of
from analysis.readers.source import ForeignFile, Source
from analysis.readers.split import only_run

__all__ = ["ForeignFile", "Reading", "read", "reader_of", "reading_of", "summarize"]

_INTERNAL = ("loads", "progress", "ending", "pids")  # of a reading's values


def read(path: str | PathLike[str], *, duration_s: float | None = None) -> Reading:
    """Return one raw file's values. `duration_s` is the window in which a log is measured."""
    return reading_of(only_run(Source(path)), duration_s)


def summarize(path: str | PathLike[str]) -> dict[str, Any]:
    """Return one raw file's headline values, as plain numbers and lists.

    Parameters
    ----------
    path : str or path
        The output of one run of a load generator, or of a probe such as perf or pmap. It may be
        gzipped, and its tool is recognised by its content.

    Returns
    -------
    dict
        `tool` names what wrote the file, and `warnings` lists what to know before trusting its
        values. What the file does not tell is None, never 0. The other keys depend on the tool:

        - a load generator: `requests_ok`, `requests_failed`, `duration_s`, `mean_latency_s`,
          `p50_latency_s`, `p99_latency_s`, `bytes`, `protocol` and more
        - perf: `task_clock_s`, `elapsed_s`, and the `counters` by name
        - pmap: `rss_kib` and `size_kib`, as lists with an entry for each sample
        - lsof: `lines`, `fds`, `tcp` and `udp`, likewise
        - pidstat: `rss_kib`, `size_kib` and `cpu_cores`, likewise
        - top and docker stats: `process` and `rss_kib`, with an entry for each process and sample

        The samples' `time_s` is there too, if the file has times.

    Raises
    ------
    DataError
        If the file is cut, damaged, of no known tool, or holds several runs' summaries.

    See Also
    --------
    load_runs : A row for each run of a whole study.
    read_requests : A row for each request of a log.
    read_samples : A row for each sample of a probe.

    Notes
    -----
    A log's response times are those of its successful requests. Its percentiles are interpolated
    as by `numpy.quantile`. Past 250,000 of them they come from a histogram, and are within 0.2%.
    docs/formats.md says what each tool's figures include.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> folder = tempfile.TemporaryDirectory()
    >>> log = pathlib.Path(folder.name, "client.csv")
    >>> _ = log.write_text("start_s,end_s,status\\n0,0.25,200\\n0.25,1,200\\n1,2,503\\n")
    >>> values = summarize(log)
    >>> values["requests_ok"], values["requests_failed"], values["mean_latency_s"]
    (2, 1, 0.5)
    >>> folder.cleanup()
    """
    reading = read(path)
    values = {name: value for name, value in reading.values.items() if name not in _INTERNAL}
    warnings = [str(warning) for warning in reading.warnings]
    return {**values, "tool": reading.tool, "warnings": warnings}
