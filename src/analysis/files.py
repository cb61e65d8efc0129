"""Writing a file whole or not at all, and knowing which files a report wrote."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

REPORT_LIST = ".httpstudy-report.json"  # in a report's folder: each file of it, with its digest

_OPEN_FILES = Path("/proc/self/fd")
_NEW_FILE_MODE = 0o666  # less the user's umask, as for any new file


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch path to write, which takes the place of `path` if the block succeeds.

    On Linux the file has no name until it is whole, so that even a kill leaves nothing behind.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    descriptor = _open_nameless_file(path.parent)
    try:
        if descriptor is None:
            yield scratch
        else:
            yield _OPEN_FILES / str(descriptor)
            _give_name(descriptor, scratch)
        scratch.replace(path)
    finally:
        if descriptor is not None:
            os.close(descriptor)
        scratch.unlink(missing_ok=True)


def json_object(path: Path) -> dict[str, Any]:
    """Return what a JSON file holds, or nothing if it is missing or holds no object."""
    try:
        content = json.loads(path.read_bytes()) if path.is_file() else None
    except (OSError, ValueError, RecursionError):
        return {}
    return content if isinstance(content, dict) else {}


def _open_nameless_file(folder: Path) -> int | None:
    """Return the descriptor of a new file without a name, or None if this system has none."""
    if not hasattr(os, "O_TMPFILE") or not os.access(_OPEN_FILES, os.R_OK):
        return None
    try:
        return os.open(folder, os.O_TMPFILE | os.O_WRONLY, _NEW_FILE_MODE)
    except OSError:  # not every file system has them
        return None


def _give_name(descriptor: int, path: Path) -> None:
    # Only when it is given a folder's descriptor does `os.link` follow the link in /proc.
    open_files = os.open(_OPEN_FILES, os.O_RDONLY)
    try:
        os.link(str(descriptor), path, src_dir_fd=open_files)
    finally:
        os.close(open_files)
