"""One raw file in, its headline values out. Files are told apart by content, never by name.

A reader is a module here, or in `tools` for a load generator, with two functions:
`recognise(source) -> bool` and `read(source, duration_s) -> Reading`. See docs/formats.md.
A probe's reader also has `samples(source)`, and that of a per-request log `log(source)`.
"""

from os import PathLike
from typing import TYPE_CHECKING, Any

from analysis.readers.reading import Reading
from analysis.readers.registry import reader_of
from analysis.readers.source import ForeignFile, Source
from analysis.readers.split import only_run

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["ForeignFile", "Reading", "read", "read_samples", "reader_of", "summarize"]


def read(path: str | PathLike[str], *, duration_s: float | None = None) -> Reading:
    """Reduce one raw file. Requests of a log that end after `duration_s` do not count."""
    source = only_run(Source(path))
    reading: Reading = reader_of(source).read(source, duration_s)
    return reading


def summarize(path: str | PathLike[str]) -> dict[str, Any]:
    """One raw file's headline values as plain numbers and lists, with `tool` and `warnings`."""
    reading = read(path)
    values = {name: value for name, value in reading.values.items() if name != "loads"}
    return {**values, "tool": reading.tool, "warnings": list(map(str, reading.warnings))}


def read_samples(path: str | PathLike[str]) -> "pd.DataFrame":
    """A probe's file, one row per sample. What the file does not tell is NaN.

    pmap gives `rss_kib` and `size_kib`; lsof `lines`, `fds`, `tcp` and `udp`; perf `task_clock_s`,
    `elapsed_s` and its other counters by name, for each report or interval; pidstat `rss_kib`,
    `size_kib` and `cpu_cores`.
    """
    import pandas as pd  # not above, since workers start without it

    source = Source(path, encoding=path.columns.encoding if hasattr(path, "columns") else None)
    reader = reader_of(source)
    if not hasattr(reader, "samples"):
        raise source.error("holds no samples: it is not the output of pmap, lsof, pidstat or perf")
    return pd.DataFrame(reader.samples(source)).apply(pd.to_numeric)
