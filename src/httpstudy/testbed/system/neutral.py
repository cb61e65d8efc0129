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
    """Return `/.../name` for a path outside the system's folders, and any other as it is."""
    _, *parts = path.rstrip("/").split("/")
    if len(parts) > 1 and _is_private(parts[0]):
        return f"/.../{parts[-1]}"
    return path


def neutral_paths(text: str, besides: Collection[str] = ()) -> str:
    """Return the text with every path in it made neutral.

    `besides` are the paths of URLs, which may look like this machine's, as /home/feed does.
    """
    kept = {match[0] for path in besides for match in _PATH.finditer(path)}

    def neutral(match: re.Match[str]) -> str:
        return match[0] if match[0] in kept else neutral_path(match[0])

    return _PATH.sub(neutral, text)


def neutral_message(text: str) -> str:
    """Return what a program said with neutral paths, and with HOST for this machine's name."""
    host = re.escape(socket.gethostname())
    return re.sub(rf"(?<![\w-]){host}(?![\w-])", "HOST", neutral_paths(text))
