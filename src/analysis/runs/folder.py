"""Listing a study's files without leaving it, and remembering what was looked at."""

import os
import stat
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from analysis.errors import DataError

MAX_DEPTH = 32
MAX_NESTED_LINKS = 1000  # folders that link to each other have more paths than could be walked

_CLUTTER = frozenset({"__macosx", "__pycache__", "thumbs.db", "desktop.ini"})
OUTSIDE = "leads outside the study; move or copy it into the study's folder"

Stamp = tuple[int, int, int, int]
MISSING: Stamp = (0, 0, 0, 0)


class Entry(NamedTuple):
    """A file by its path in the study, and why it must not be opened, if so."""

    name: str
    refusal: str = ""
    line: int | None = None  # of the table `name`, where the fault is in one of its rows


def stamp(status: os.stat_result) -> Stamp:
    """What differs after any change. The status time moves even if mtime is put back."""
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino


def is_clutter(name: str) -> bool:
    """Whether a file or folder is hidden, or was left by a system or an editor."""
    return name.startswith((".", "~$")) or name.lower() in _CLUTTER


def real_path(path: Path) -> Path:
    """As `Path.resolve`, which before Python 3.13 raises RuntimeError at a loop of links."""
    return Path(os.path.realpath(path))


def absence(path: Path) -> str:
    """Why there is nothing at `path`."""
    return "is a loop of links" if real_path(path).is_symlink() else "no such file or folder"


class Folder:
    """A study's folder. `stamps` holds every path that was seen, or looked for in vain."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.real = real_path(root)
        self.stamps: dict[str, Stamp] = {}
        self._nested_links = 0

    def mode(self, name: str) -> int:
        """The type of what `name` leads to, 0 if there is nothing."""
        try:
            status = os.stat(f"{self.real}/{name}")  # noqa: PTH116 (Path is slower than the call)
        except (OSError, ValueError):
            self.stamps[name] = MISSING
            return 0
        self.stamps[name] = stamp(status)
        return status.st_mode

    def locate(self, name: str) -> str | None:
        """Where `name` really is in the study, or None if it leads outside."""
        if "\0" in name or name.startswith("/") or name[1:3] == ":/":
            return None
        real = real_path(self.real / name)
        return real.relative_to(self.real).as_posix() if real.is_relative_to(self.real) else None

    def files(self, name: str, others: Collection[str] = ()) -> Iterator[Entry]:
        """The file `name`, or all below it but hidden ones and the paths in `others`."""
        self._nested_links = 0
        return self._walk(name, others, (), link=False)

    def _walk(
        self, name: str, others: Collection[str], above: tuple[Stamp, ...], link: bool
    ) -> Iterator[Entry]:
        mode = self.mode(name)
        if link and self.locate(name) is None:
            yield Entry(name, OUTSIDE)
        elif stat.S_ISREG(mode):
            yield Entry(name)
        elif not stat.S_ISDIR(mode):
            yield Entry(name, "not a regular file" if mode else absence(self.real / name))
        elif len(above) >= MAX_DEPTH:
            yield Entry(name, f"folders are nested over the limit of {MAX_DEPTH} levels")
        elif not (link and self._loops(name, above)):
            try:
                with os.scandir(f"{self.real}/{name}") as found:
                    children = sorted((child.name, child.is_symlink()) for child in found)
            except OSError as fault:
                yield Entry(name, f"cannot be read: {fault.strerror}")
                return
            for child, is_link in children:
                path = child if name == "." else f"{name}/{child}"
                if not is_clutter(child) and path not in others:
                    yield from self._walk(path, others, (*above, self.stamps[name]), is_link)

    def _loops(self, name: str, above: tuple[Stamp, ...]) -> bool:
        path = self.real / name
        self._nested_links += real_path(path.parent) != path.parent
        if self._nested_links > MAX_NESTED_LINKS:
            cause = f"links lead through other links over {MAX_NESTED_LINKS:,} times, as in a loop"
            raise DataError(f"{cause}; remove those that lead back", self.root)
        return self.stamps[name] in above or real_path(path.parent).is_relative_to(real_path(path))
