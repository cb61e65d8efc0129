"""Writing a file whole or not at all, and knowing which files a report wrote."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

REPORT_LIST = ".httpstudy-report.json"  # in a report's folder: each file of it, with its digest

_OPEN_FILES = "/proc/self/fd"
_NAMELESS = getattr(os, "O_TMPFILE", 0)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch path to write, which takes the place of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    with ExitStack() as stack:
        stack.callback(scratch.unlink, missing_ok=True)
        try:  # on Linux the file has no name until it is whole, so even a kill leaves nothing
            stack.callback(os.close, own := os.open(_OPEN_FILES, os.O_RDONLY))
            stack.callback(os.close, file := os.open(path.parent, _NAMELESS | os.O_WRONLY, 0o666))
        except OSError:
            file = None
        yield scratch if file is None else Path(_OPEN_FILES, str(file))
        if file is not None:
            os.link(str(file), scratch, src_dir_fd=own)
        scratch.replace(path)


def json_object(path: Path) -> dict[str, Any]:
    """What a JSON file holds. Empty if it is missing, or holds anything but an object."""
    try:
        content = json.loads(path.read_bytes()) if path.is_file() else None
    except (OSError, ValueError, RecursionError):
        return {}
    return content if isinstance(content, dict) else {}
