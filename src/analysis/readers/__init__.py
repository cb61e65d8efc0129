"""One raw file in, its headline values out. Files are told apart by content, never by name.

A reader is a module here, or in `tools` for a load generator, with two functions:
`recognise(source) -> bool` and `read(source, duration_s) -> Reading`. See docs/formats.md.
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
    from analysis.readers.columns import Columns

__all__ = ["ForeignFile", "Reading", "read", "summarize"]


def read(
    path: str | PathLike[str],
    *,
    duration_s: float | None = None,
    columns: "Columns | None" = None,
) -> Reading:
    """Reduce one raw file.

    Requests of a log that end after `duration_s` do not count. `columns` describes a
    per-request table that no built-in reader knows.
    """
    source = Source(path)
    if not source.head.strip():
        raise source.error("the file is empty: the tool wrote nothing, or its process had exited")
    if reader := _reader_of(source):
        reading: Reading = reader.read(source, duration_s)
        return reading
    if columns is not None:
        from analysis.readers.tools.client import read_mapped

        return read_mapped(source, duration_s, columns)
    raise _foreign(source)


def summarize(path: str | PathLike[str]) -> dict[str, Any]:
    """One raw file's headline values as plain numbers and lists, with `tool` and `warnings`."""
    reading = read(path)
    return {**reading.values, "tool": reading.tool, "warnings": list(reading.warnings)}


def _readers() -> Iterator[ModuleType]:
    """The server's probes first, so that their files are read without importing polars."""
    yield from _readers_in(__name__)
    yield from _readers_in(f"{__name__}.tools")


@cache
def _readers_in(package: str) -> tuple[ModuleType, ...]:
    found = pkgutil.iter_modules(import_module(package).__path__)
    modules = (import_module(f"{package}.{module.name}") for module in found if not module.ispkg)
    return tuple(module for module in modules if hasattr(module, "recognise"))


def _reader_of(source: Source) -> ModuleType | None:
    return next((reader for reader in _readers() if reader.recognise(source)), None)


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
