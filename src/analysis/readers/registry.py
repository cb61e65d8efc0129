"""Which reader knows a file."""

import pkgutil
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from types import ModuleType
from weakref import WeakKeyDictionary

from analysis.readers.reading import Reading
from analysis.readers.source import ForeignFile, Source

# Looking for a file's runs and reading it both ask for its reader, which is sought only once.
_RECOGNISED = WeakKeyDictionary[Source, ModuleType | None]()


def reader_of(source: Source) -> ModuleType:
    """Return the reader that knows the file. Raises ForeignFile if none does."""
    if not source.head.strip():
        raise source.error("the file is empty: the tool wrote nothing, or its process had exited")
    if source not in _RECOGNISED:
        _RECOGNISED[source] = _first_to_recognise(source)
    reader = _RECOGNISED[source]
    if reader is None:
        raise _foreign_file_error(source)
    return reader


def reading_of(source: Source, duration_s: float | None) -> Reading:
    """Return what the file says, as its reader takes it."""
    reading: Reading = reader_of(source).read(source, duration_s)
    if reading.kind == "client" and source.terms.window_s:
        return _without_last_wait(reading, source.terms.window_s)
    return reading


def _without_last_wait(reading: Reading, window_s: float) -> Reading:
    """Return the reading with a duration that leaves out any long wait for the last replies.

    The replies that came after the window are counted, and at the window's rate they stand for one
    mean response time more (Little's law).
    """
    taken_s = reading.values["duration_s"]
    if not taken_s:
        return reading
    loaded_s = window_s + (reading.values["mean_latency_s"] or 0)
    return reading.with_values(duration_s=min(taken_s, loaded_s))


def _first_to_recognise(source: Source) -> ModuleType | None:
    for reader in _readers():
        if reader.recognise(source):
            return reader
    return None


def _readers() -> Iterator[ModuleType]:
    """Yield every reader; the probes first, so that their files are read without polars."""
    yield from _readers_in("analysis.readers.probes")
    yield from _readers_in("analysis.readers.tools")


@cache
def _readers_in(package: str) -> tuple[ModuleType, ...]:
    """Return the package's modules that have `recognise`, in the order of their names."""
    listed = pkgutil.iter_modules(import_module(package).__path__)
    modules = [import_module(f"{package}.{module.name}") for module in listed]
    return tuple(module for module in modules if hasattr(module, "recognise"))


def _foreign_file_error(source: Source) -> ForeignFile:
    if "\0" in source.head:
        return ForeignFile("not UTF-8 text or gzip; save or unpack it as such", source.path)
    text = source.head.lstrip()
    blank_lines = source.head.removesuffix(text).count("\n")
    start = text.split("\n")[0][:60]
    return ForeignFile(
        f"not the output of perf stat, pmap, lsof or a known load generator: it starts {start!r}",
        source.path,
        blank_lines + 1,
    )
