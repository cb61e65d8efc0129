"""Keeps this machine's folders and name out of a study, so that it can be published as it is."""

import os
import re
import socket
from collections.abc import Collection
from functools import cache

_SYSTEM = {"bin", "dev", "etc", "lib", "lib32", "lib64", "proc", "sbin", "sys", "usr"}
_PATH = re.compile(r"""(?<![\w./}])/([^\s"',;:/]+)/[^\s"',;:]*""")


@cache
def _is_private(top_folder: str) -> bool:
    return top_folder not in _SYSTEM and os.path.isdir(f"/{top_folder}")  # noqa: PTH112


def neutral_path(path: str) -> str:
    """`/.../name` for a path outside the system's folders."""
    parts = path.rstrip("/").split("/")
    return f"/.../{parts[-1]}" if len(parts) > 2 and _is_private(parts[1]) else path


def neutral_paths(text: str, besides: Collection[str] = ()) -> str:
    """`besides` are the paths of URLs, which may look like this machine's, as /home/feed does."""
    kept = {found[0] for path in besides for found in _PATH.finditer(path)}
    return _PATH.sub(lambda match: match[0] if match[0] in kept else neutral_path(match[0]), text)


def neutral_message(text: str) -> str:
    """For what a server says, which may also name the host."""
    host = re.escape(socket.gethostname())
    return re.sub(rf"(?<![\w-]){host}(?![\w-])", "HOST", neutral_paths(text))
