"""Listing a study's files without leaving it, and remembering what was looked at."""

import os
import stat
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple, TypeAlias

from analysis.errors import DataError

MAX_DEPTH = 32
MAX_NESTED_LINKS = 1000  # folders that link to each other have more paths than could be walked

OUTSIDE = "leads outside the study; move or copy it into the study's folder"
NOT_REGULAR = "not a regular file"
TOO_DEEP = f"folders are nested over the limit of {MAX_DEPTH} levels"

_CLUTTER = frozenset({"__macosx", "__pycache__", "thumbs.db", "desktop.ini"})

_SECOND_NS = 10**9
# Two changes this close together may get the same timestamp.
_TICK_NS = 20_000_000
_COARSE_TICK_NS = 2 * _SECOND_NS  # on a file system that keeps whole seconds

# A number that differs after any change to a file or a folder.
Stamp: TypeAlias = int


class Entry(NamedTuple):
    """A file by its path in the study, and why it must not be opened, if so."""

    name: str
    refusal: str = ""
    line: int | None = None  # of the table `name`, where the fault is in one of its rows


def status_of(path: str) -> os.stat_result | None:
    """Return the status of what `path` leads to, or None if there is nothing."""
    try:
        return os.stat(path)  # noqa: PTH116 (making a Path takes longer than the call)
    except (OSError, ValueError):
        return None


def stamp(status: os.stat_result | None) -> Stamp:
    """Return a file's stamp. Its status time moves even if its time of change is put back."""
    if status is None:
        return 0
    # The hash of integers, unlike that of text, is the same in every process.
    return hash((status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino))


def is_clutter(name: str) -> bool:
    """Return whether a file or folder is hidden, or was left by a system or an editor."""
    return name.startswith((".", "~$")) or name.lower() in _CLUTTER


def real_path(path: Path) -> Path:
    """Return the path without links. Before Python 3.13, `Path.resolve` raises at a loop."""
    return Path(os.path.realpath(path))


def why_absent(path: Path) -> str:
    """Return why there is nothing at `path`."""
    return "is a loop of links" if real_path(path).is_symlink() else "no such file or folder"


class Folder:
    """A study's folder. `stamps` holds every path that was seen, or looked for in vain."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.real = real_path(root)
        self.stamps: dict[str, Stamp] = {}
        self._opened_ns = time.time_ns()
        self._last_change_ns = 0
        self._nested_links = 0

    def look_at(self, name: str) -> os.stat_result | None:
        """Keep the stamp of `name`, and return its status, or None if there is nothing."""
        status = status_of(f"{self.real}/{name}")
        self.stamps[name] = stamp(status)
        if status is not None:
            self._last_change_ns = max(self._last_change_ns, status.st_ctime_ns)
        return status

    def settle(self) -> bool:
        """Wait until any further change would alter a stamp, and return whether that took time.

        If it did, a file may have changed unseen since it was looked at.
        """
        keeps_whole_seconds = self._last_change_ns % _SECOND_NS == 0
        tick_ns = _COARSE_TICK_NS if keeps_whole_seconds else _TICK_NS
        age_ns = self._opened_ns - self._last_change_ns
        if abs(age_ns) >= tick_ns:
            return False
        time.sleep((tick_ns - age_ns) / _SECOND_NS)
        return True

    def locate(self, name: str) -> str | None:
        """Return where `name` really is in the study, or None if it leads outside."""
        is_absolute = name.startswith("/") or name[1:3] == ":/"
        if is_absolute or "\0" in name:
            return None
        # This is asked for every run, and texts are several times quicker than Paths.
        root = str(self.real).removesuffix(os.sep) + os.sep
        real = os.path.realpath(root + name).removesuffix(os.sep) + os.sep
        if not real.startswith(root):
            return None
        return real.removeprefix(root).replace(os.sep, "/").removesuffix("/") or "."

    def files(self, name: str, others: Collection[str] = ()) -> Iterator[Entry]:
        """Yield the file `name`, or all below it but clutter and the paths in `others`."""
        self._nested_links = 0
        return self._walk(name, others, ancestors=(), is_link=False)

    def _walk(
        self, name: str, others: Collection[str], ancestors: tuple[Stamp, ...], is_link: bool
    ) -> Iterator[Entry]:
        status = self.look_at(name)
        if is_link and self.locate(name) is None:
            yield Entry(name, OUTSIDE)
        elif status is None:
            yield Entry(name, why_absent(self.real / name))
        elif stat.S_ISREG(status.st_mode):
            yield Entry(name)
        elif not stat.S_ISDIR(status.st_mode):
            yield Entry(name, NOT_REGULAR)
        elif len(ancestors) >= MAX_DEPTH:
            yield Entry(name, TOO_DEEP)
        elif not (is_link and self._leads_back(name, ancestors)):
            yield from self._walk_children(name, others, (*ancestors, self.stamps[name]))

    def _walk_children(
        self, name: str, others: Collection[str], ancestors: tuple[Stamp, ...]
    ) -> Iterator[Entry]:
        try:
            with os.scandir(f"{self.real}/{name}") as found:
                children = sorted((child.name, child.is_symlink()) for child in found)
        except OSError as fault:
            yield Entry(name, f"cannot be read: {fault.strerror}")
            return
        for child, is_link in children:
            path = child if name == "." else f"{name}/{child}"
            if not is_clutter(child) and path not in others:
                yield from self._walk(path, others, ancestors, is_link)

    def _leads_back(self, link: str, ancestors: tuple[Stamp, ...]) -> bool:
        """Return whether a link leads to a folder that holds it."""
        path = self.real / link
        real_parent = real_path(path.parent)
        if real_parent != path.parent:
            self._nested_links += 1
        if self._nested_links > MAX_NESTED_LINKS:
            cause = f"links lead through other links over {MAX_NESTED_LINKS:,} times, as in a loop"
            raise DataError(f"{cause}; remove those that lead back", self.root)
        return self.stamps[link] in ancestors or real_parent.is_relative_to(real_path(path))
