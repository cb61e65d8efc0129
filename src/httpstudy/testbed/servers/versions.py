"""What a server was built from, and which settings it is too old for."""

import re
from pathlib import Path

from httpstudy.testbed.servers.base import Server
from httpstudy.testbed.system.programs import find_program

_VERSION_NUMBER = re.compile(r"\d+(?:\.\d+)+")
_NAME_AND_COMMIT = re.compile(r"^(\S+)[ \t]+(\S+)\s*$", re.MULTILINE)


def is_older(server: Server, than: str) -> bool:
    """Return whether the server's version comes before another.

    A build that gives no number, as one from source may, is taken to be new.
    """
    number = _VERSION_NUMBER.match(server.version())
    if number is None:
        return False
    return _parts(number[0]) < _parts(than)


def too_old(server: Server, oldest: str, lacks: str) -> str | None:
    """Return the obstacle that a version before `oldest` is, or None for a later one."""
    if not is_older(server, than=oldest):
        return None
    return f"{server.program} {server.version()} has no {lacks}: it takes {oldest} or later"


def commits_of(program: str) -> dict[str, str]:
    """Return the commit of each project that a program was built from.

    They are read from the file `PROGRAM.version` beside it, in lines of `NAME COMMIT`.
    """
    executable = Path(find_program(program) or program).resolve()
    listing = Path(f"{executable}.version")
    if not listing.is_file():
        return {}
    return dict(_NAME_AND_COMMIT.findall(listing.read_text(errors="replace")))


def _parts(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]
