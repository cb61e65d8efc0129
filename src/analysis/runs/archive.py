"""A zip or tar archive as a folder, unpacked within limits into a temporary one.

One check serves both formats. tarfile's data filter would cover tar alone, sets no limits, and
unpacks an absolute path as a relative one where we refuse it.
"""

import atexit
import lzma
import posixpath
import shutil
import stat
import tarfile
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
from analysis.runs.find import table_name
from analysis.runs.folder import MAX_DEPTH, TOO_DEEP, Folder, Stamp, is_clutter, real_path, stamp
from analysis.runs.pattern import Pattern

MAX_ENTRIES = 100_000
MAX_BYTES = 4096 * MIB  # unpacked
SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")

_MAX_LINK_BYTES = 4096
_UNPACKING_FAULTS = (
    EOFError,
    OSError,
    RuntimeError,  # an encrypted zip file
    ValueError,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


class Unpacked(NamedTuple):
    """Where to read a study. If it came from an archive, `archive` holds that file's stamp."""

    path: Path
    archive: Folder | None


class _Member(NamedTuple):
    """A file, link or folder of an archive."""

    name: str
    size: int
    open: Callable[[], Any] | None  # for a plain file
    target: str | None  # for a link: where it leads, from the top of the archive


def is_archive(path: Path) -> bool:
    """Return whether a file is named as an archive. By content, a workbook is a zip file too."""
    return path.name.lower().endswith(SUFFIXES) and path.is_file()


@contextmanager
def unpacked(path: Path, pattern: str | None) -> Iterator[Unpacked]:
    """Give the place at which to read `path`. Errors name the archive, not its copy."""
    if not is_archive(path):
        yield Unpacked(path, None)
        return
    archive = Folder(path.parent)
    archive.look_at(path.name)
    archive.settle()
    with TemporaryDirectory(prefix="httpstudy-") as scratch:
        root = real_path(Path(scratch))
        try:
            _unpack(path, root)
        except DataError:
            raise
        except _UNPACKING_FAULTS as fault:
            first_line = str(fault).replace(str(root), ".").partition("\n")[0]
            raise DataError(f"cannot be unpacked: {first_line}", path) from None
        try:
            yield Unpacked(_study_in(root, pattern), archive)
        except DataError as fault:
            cause = fault.cause.replace(str(root), str(path))
            place = fault.path.replace(str(root), str(path)) if fault.path else None
            raise type(fault)(cause, place, fault.line) from None


def unpacked_until_exit(path: Path, pattern: str | None) -> Path:
    """Return a place as `unpacked` does, for files that a notebook may read at any time."""
    if not is_archive(path):
        return path
    return _lasting_copy(path.absolute(), pattern, stamp(path.stat()))


@cache
def _lasting_copy(path: Path, pattern: str | None, version: Stamp) -> Path:
    """Return the unpacked study. Another `version` of the archive gets another copy."""
    stack = ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(unpacked(path, pattern)).path


def _study_in(root: Path, pattern: str | None) -> Path:
    """Return the study's folder. An archive often wraps it in one, which a pattern may name."""
    tops = [top for top in root.iterdir() if not is_clutter(top.name)]
    if len(tops) != 1 or not tops[0].is_dir():
        return root
    wrapper = tops[0]
    if not pattern:
        return wrapper if table_name(Folder(wrapper)) else root
    matcher = Pattern(pattern)
    names_wrapper = any(matcher.match(entry.name) for entry in Folder(root).files("."))
    return root if names_wrapper else wrapper


def _unpack(path: Path, root: Path) -> None:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as zip_file:
            _write(_checked(_zip_members(zip_file), path), root)
    else:
        with tarfile.open(path) as tar_file:
            _write(_checked(_tar_members(tar_file), path), root)


def _write(members: list[_Member], root: Path) -> None:
    """Write the files, and only then the links, so that no file is written through one."""
    for member in members:
        if member.target is None:
            place = root / member.name
            place.parent.mkdir(parents=True, exist_ok=True)
            if member.open:
                with member.open() as content, place.open("wb") as file:
                    shutil.copyfileobj(content, file)
    for member in members:
        if member.target is not None:
            place = root / member.name
            place.parent.mkdir(parents=True, exist_ok=True)
            place.symlink_to(root / member.target)


def _checked(members: Iterator[_Member], path: Path) -> list[_Member]:
    """Return the members with plain paths. Refuse the archive before anything is written."""
    most_bytes = min(MAX_BYTES, UNCHECKED_BYTES + MAX_EXPANSION * path.stat().st_size)
    advice = "if it is sound, unpack it and give the folder"
    checked: list[_Member] = []
    total_bytes = 0
    for member in members:
        if len(checked) == MAX_ENTRIES:
            raise DataError(f"is over the limit of {MAX_ENTRIES:,} entries; {advice}", path)
        total_bytes += member.size
        if total_bytes > most_bytes:
            limit = f"{MAX_BYTES // MIB:,} MiB, or {MAX_EXPANSION} times its size"
            raise DataError(f"unpacks to over the limit of {limit}; {advice}", path)
        name = _plain_path(member.name)
        target = _plain_path(member.target) if member.target else None
        if _leads_outside(name) or (target and _leads_outside(target)):
            raise DataError(f"its entry {member.name[:200]!r} leads outside the archive", path)
        if name.count("/") > MAX_DEPTH:
            raise DataError(TOO_DEEP, path)
        checked.append(member._replace(name=name, target=target))
    return checked


def _plain_path(name: str) -> str:
    return posixpath.normpath(name.replace("\\", "/"))


def _leads_outside(plain_path: str) -> bool:
    has_drive = plain_path[1:2] == ":"
    return has_drive or plain_path == ".." or plain_path.startswith(("/", "../"))


def _zip_members(archive: zipfile.ZipFile) -> Iterator[_Member]:
    for entry in archive.infolist():
        name = entry.filename
        unix_mode = entry.external_attr >> 16
        target = None
        if stat.S_ISLNK(unix_mode):
            with archive.open(entry) as content:
                relative_target = content.read(_MAX_LINK_BYTES).decode()
            target = posixpath.join(posixpath.dirname(name), relative_target)
        is_folder = name.endswith(("/", "\\"))
        opener = None if is_folder else partial(archive.open, entry)
        yield _Member(name, entry.file_size, opener, target)


def _tar_members(archive: tarfile.TarFile) -> Iterator[_Member]:
    for entry in archive:
        target = None
        if entry.issym():
            target = posixpath.join(posixpath.dirname(entry.name), entry.linkname)
        elif entry.islnk():  # a hard link names its target from the top
            target = entry.linkname
        opener = partial(archive.extractfile, entry) if entry.isfile() else None
        yield _Member(entry.name, max(entry.size, 0), opener, target)
