"""Which settings a server is too old for."""

import re

from httpstudy.testbed.servers.base import Server


def older(server: Server, than: str) -> bool:
    """A build that gives no number, as one from source may, is taken to be new."""
    found = re.match(r"\d+(?:\.\d+)+", server.version())
    return found is not None and _parts(found[0]) < _parts(than)


def too_old(server: Server, oldest: str, lacks: str) -> str | None:
    """The obstacle that a version before `oldest` is."""
    if not older(server, oldest):
        return None
    return f"{server.program} {server.version()} has no {lacks}: it takes {oldest} or later"


def _parts(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]
