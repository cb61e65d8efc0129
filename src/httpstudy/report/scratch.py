"""The folder in which a report is made, and clearing those that killed reports left behind."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from analysis.errors import DataError
from httpstudy.report.placing import PAGE

_PREFIX = ".report-httpstudy-"
_RANDOM_PART = "[a-z0-9_]{8}"  # as tempfile makes it


@contextmanager
def scratch_folder(out: Path, notebooks: Collection[str]) -> Iterator[Path]:
    """Give a folder inside `out` that lasts for the block, and remove any earlier report's."""
    out.mkdir(parents=True, exist_ok=True)
    with _sole_writer(out):
        for entry in out.iterdir():
            if _is_scratch(entry, notebooks):
                shutil.rmtree(entry, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix=_PREFIX, dir=out.resolve()) as name:
            yield Path(name)


def _is_scratch(path: Path, notebooks: Collection[str]) -> bool:
    """Return whether a report made this folder.

    Some versions name it just `.report-` and eight characters, as a user might too. Such a folder
    is ours only if it holds notebooks' folders, and at most the page besides.
    """
    if path.is_symlink() or not path.is_dir():
        return False
    if re.fullmatch(re.escape(_PREFIX) + _RANDOM_PART, path.name):
        return True
    if not re.fullmatch(rf"\.report-{_RANDOM_PART}", path.name):
        return False
    names = {entry.name for entry in path.iterdir()}
    folders = {name for name in names if name in notebooks and (path / name).is_dir()}
    return names - {PAGE} == folders and names != {PAGE}


@contextmanager
def _sole_writer(out: Path) -> Iterator[None]:
    """Lock the folder, so that no running report is taken for a killed one. Windows cannot."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(out, os.O_RDONLY)
    try:
        with suppress(OSError):  # nor can every file system
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise DataError("another httpstudy report is writing here", out) from None
        yield
    finally:
        os.close(descriptor)
