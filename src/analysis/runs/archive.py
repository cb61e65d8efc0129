"""A zip or tar archive as a folder, unpacked within limits into a temporary one."""

import atexit
import lzma
import posixpath
import shutil
import stat
import tarfile
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from analysis.errors import DataError
from analysis.readers.source import MAX_EXPANSION, MIB, UNCHECKED_BYTES
from analysis.runs.cache import settle
from analysis.runs.folder import MAX_DEPTH, Folder, Stamp, is_clutter, real_path, stamp
from analysis.runs.layouts import table_name
from analysis.runs.pattern import Pattern

MAX_ENTRIES = 100_000
MAX_BYTES = 4096 * MIB  # unpacked
SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")

_FAULTS = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError)


class _Member(NamedTuple):
    name: str
    size: int
    open: Callable[[], Any] | None  # None but for a plain file
    link: str | None  # where it leads, from the top of the archive


def is_archive(path: Path) -> bool:
    """By its name, since a workbook is a zip file too."""
    return path.name.lower().endswith(SUFFIXES) and path.is_file()


@contextmanager
def unpacked(path: Path, pattern: str | None) -> Iterator[tuple[Path, Folder | None]]:
    """Where to read `path`, with the archive's stamp if it is one. Errors name the archive."""
    if not is_archive(path):
        yield path, None
        return
    archive, looked_ns = Folder(path.parent), time.time_ns()
    archive.mode(path.name)
    settle(archive, looked_ns)
    with TemporaryDirectory(prefix="httpstudy-") as scratch:
        root = real_path(Path(scratch))
        try:
            _unpack(path, root)
        except DataError:
            raise
        except (*_FAULTS, tarfile.TarError, zipfile.BadZipFile) as fault:
            cause = str(fault).replace(str(root), ".").partition("\n")[0]
            raise DataError(f"cannot be unpacked: {cause}", path) from None
        try:
            yield _study_in(root, pattern), archive
        except DataError as fault:
            cause, place = (
                t.replace(str(root), str(path)) for t in (fault.cause, fault.path or "")
            )
            raise type(fault)(cause, place or None, fault.line) from None


def unpacked_until_exit(path: Path, pattern: str | None) -> Path:
    """As `unpacked`, for files that a notebook may read at any time."""
    return _lasting(path.absolute(), pattern, stamp(path.stat())) if is_archive(path) else path


@cache
def _lasting(path: Path, pattern: str | None, _: Stamp) -> Path:
    atexit.register((stack := ExitStack()).close)
    return stack.enter_context(unpacked(path, pattern))[0]


def _study_in(root: Path, pattern: str | None) -> Path:
    """An archive often wraps its study in one folder, which a pattern may name or leave out."""
    tops = [top for top in root.iterdir() if not is_clutter(top.name)]
    if len(tops) != 1 or not tops[0].is_dir():
        return root
    if pattern:
        names = (entry.name for entry in Folder(root).files("."))
        return root if any(map(Pattern(pattern).match, names)) else tops[0]
    return tops[0] if table_name(Folder(tops[0])) else root


def _unpack(path: Path, root: Path) -> None:
    with ExitStack() as stack:
        if path.suffix.lower() == ".zip":
            listed = _zip_members(stack.enter_context(zipfile.ZipFile(path)))
        else:
            listed = _tar_members(stack.enter_context(tarfile.open(path)))
        members = list(_checked(listed, path))
        # Links come last, so that no file is written through one.
        for member in sorted(members, key=lambda member: member.link is not None):
            place = root / member.name
            place.parent.mkdir(parents=True, exist_ok=True)
            if member.link is not None:
                place.symlink_to(root / member.link)
            elif member.open:
                with member.open() as content, place.open("wb") as file:
                    shutil.copyfileobj(content, file)


def _checked(members: Iterator[_Member], path: Path) -> Iterator[_Member]:
    """Every entry passes here before any is written."""
    most, size = min(MAX_BYTES, UNCHECKED_BYTES + MAX_EXPANSION * path.stat().st_size), 0
    advice = "if it is sound, unpack it and give the folder"
    for number, member in enumerate(members, 1):
        if number > MAX_ENTRIES:
            raise DataError(f"is over the limit of {MAX_ENTRIES:,} entries; {advice}", path)
        if (size := size + member.size) > most:
            limit = f"{MAX_BYTES // MIB:,} MiB, or {MAX_EXPANSION} times its size"
            raise DataError(f"unpacks to over the limit of {limit}; {advice}", path)
        name, link = (
            posixpath.normpath(text.replace("\\", "/")) for text in (member.name, member.link or "")
        )
        if any(t.partition("/")[0] in ("", "..") or t[1:2] == ":" for t in (name, link)):
            raise DataError(f"its entry {member.name[:200]!r} leads outside the archive", path)
        if name.count("/") > MAX_DEPTH:
            raise DataError(f"folders are nested over the limit of {MAX_DEPTH} levels", path)
        yield member._replace(name=name, link=link if member.link else None)


def _zip_members(archive: zipfile.ZipFile) -> Iterator[_Member]:
    for entry in archive.infolist():
        name, link = entry.filename, None
        if stat.S_ISLNK(entry.external_attr >> 16):
            with archive.open(entry) as content:
                link = posixpath.join(posixpath.dirname(name), content.read(4096).decode())
        opener = None if name.endswith(("/", "\\")) else partial(archive.open, entry)
        yield _Member(name, entry.file_size, opener, link)


def _tar_members(archive: tarfile.TarFile) -> Iterator[_Member]:
    for entry in archive:
        start = posixpath.dirname(entry.name) if entry.issym() else ""
        link = posixpath.join(start, entry.linkname) if entry.issym() or entry.islnk() else None
        opener = partial(archive.extractfile, entry) if entry.isfile() else None
        yield _Member(entry.name, max(entry.size, 0), opener, link)
