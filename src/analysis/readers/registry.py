"""Which reader knows a file."""

import pkgutil
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from types import ModuleType

from analysis.readers.source import ForeignFile, Source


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
    yield from _readers_in("analysis.readers")
    yield from _readers_in("analysis.readers.tools")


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
