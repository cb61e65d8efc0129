"""The load of a run, as far as its summary or the script's lines before it state it."""

import re
from typing import Any

from analysis.readers.headings import announces_warm_up
from analysis.secrets import masked

_CONNECTIONS = re.compile(
    r"threads and (\d{1,9}) connections"  # wrk
    r"|Concurrency Level:\s+(\d{1,9})"  # ab
    r"|Preparing (\d{1,9}) concurrent users"  # siege
    r"|Starting at .*? with (\d{1,9}) thread"  # fortio
    r"|spawning thread #\d+: (\d{1,9}) total client"  # h2load, for each thread
)
_WRK_THREADS = re.compile(r"\b(\d{1,9}) threads and \d+ connections")
_URL = re.compile(r"(?: test @|^Fortio .*? procs.*?:) (\S+)")
_AB_URL = re.compile(r"Server Hostname:\s+(\S+)\s+Server Port:\s+(\d+)(?s:.*?)Path:\s+(\S+)")
# What no tool prints, from the lines before the run, where scripts echo their commands.
_ECHOED = {
    "connections": re.compile(r"\b(?:hey|oha)(?: .{0,500}?)? -c[ =]?(\d{1,9})\b"),
    "pipeline": re.compile(
        r"(?i)pipelin(?:e|ing)(?:\w*\.lua\b.{0,500}? --|(?:[ _]depth)?\s?[:=]?) ?(\d{1,9})\b"
    ),
}
_LINES_SEARCHED = 20
_CHARACTERS_SEARCHED = 1000  # of each line


def stated_settings(summary: str, before: str) -> dict[str, Any]:
    """Return `threads`, `warm_up`, and any of `connections`, `pipeline` and `url` that show."""
    last_lines = before.rsplit("\n", _LINES_SEARCHED)[-_LINES_SEARCHED:]
    echoed = "\n".join(line[:_CHARACTERS_SEARCHED] for line in last_lines)
    settings: dict[str, Any] = {}
    for name, pattern in _ECHOED.items():
        numbers = pattern.findall(echoed)
        if numbers:
            settings[name] = int(numbers[-1])
    connections = [int("".join(groups)) for groups in _CONNECTIONS.findall(summary)]
    if connections:
        settings["connections"] = sum(connections)
    settings["threads"] = _threads(summary)
    if match := _URL.search(summary):
        settings["url"] = masked(match[1])
    elif match := _AB_URL.search(summary):
        host, port, path = match.groups()
        settings["url"] = masked(f"{host}:{port}{path}")
    settings["warm_up"] = announces_warm_up(echoed)
    return settings


def _threads(summary: str) -> int | None:
    if match := _WRK_THREADS.search(summary):
        return int(match[1])
    return summary.count("spawning thread #") or None
