"""One raw file in, its headline values out. Files are told apart by content, never by name.

A reader is a module here, or in `tools` for a load generator, with two functions:
`recognise(source) -> bool` and `read(source, duration_s) -> Reading`. See docs/formats.md.
A probe's reader also has `samples(source)`, and that of a per-request log `log(source)`.
"""

import pkgutil
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from os import PathLike
from types import ModuleType
from typing import TYPE_CHECKING, Any

from analysis.readers.reading import Reading
from analysis.readers.source import ForeignFile, Source

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["ForeignFile", "Reading", "read", "read_samples", "summarize"]


def read(path: str | PathLike[str], *, duration_s: float | None = None) -> Reading:
    """Reduce one raw file. Requests of a log that end after `duration_s` do not count."""
    from analysis.readers.split import only_run  # not above, since it imports this module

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

    source = Source(path)
    reader = reader_of(source)
    if not hasattr(reader, "samples"):
        raise source.error("holds no samples: it is not the output of pmap, lsof, pidstat or perf")
    return pd.DataFrame(reader.samples(source)).apply(pd.to_numeric)


def reader_of(source: Source) -> ModuleType:
    """The reader that knows the file. Raises ForeignFile if none does."""
    if not source.head.strip():
        raise source.error("the file is empty: the tool wrote nothing, or its process had exited")
    for reader in _readers():
        if reader.recognise(source):
            return reader
    raise _foreign(source)


def _readers() -> Iterator[ModuleType]:
    """The server's probes first, so that their files are read without importing polars."""
    yield from _readers_in(__name__)
    yield from _readers_in(f"{__name__}.tools")


@cache
def _readers_in(package: str) -> tuple[ModuleType, ...]:
    found = pkgutil.iter_modules(import_module(package).__path__)
    modules = (import_module(f"{package}.{module.name}") for module in found if not module.ispkg)
    return tuple(module for module in modules if hasattr(module, "recognise"))


def _foreign(source: Source) -> ForeignFile:
    if "\0" in source.head:
        return ForeignFile("not UTF-8 text or gzip; save or unpack it as such", source.path)
    text = source.head.lstrip()
    line = source.head.count("\n", 0, len(source.head) - len(text)) + 1
    start = text.partition("\n")[0][:60]
    return ForeignFile(
        f"not the output of perf stat, pmap, lsof or a known load generator: it starts {start!r}",
        source.path,
        line,
    )
