"""Which reader knows a file."""

import pkgutil
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from types import ModuleType
from weakref import WeakKeyDictionary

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
