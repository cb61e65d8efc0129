"""Samples of a server's memory by pmap, and of its open files by lsof."""

import re
import subprocess
from collections.abc import Sequence

from httpstudy.testbed.system.errors import RunFailed
from httpstudy.testbed.system.neutral import neutral_path
from httpstudy.testbed.system.programs import plain_locale

_TIMEOUT_S = 60
_PMAP_HEADING = re.compile(r"(?P<pid>\d+):\s*(?P<program>[^ ]*)")


def pmap_sample(pids: Sequence[int]) -> str:
    """Return the totals of `pmap -x`. With several processes, each keeps its `pid: name` line."""
    kept = []
    for line in _output_lines("pmap", "-x", *map(str, pids)):
        heading = _PMAP_HEADING.match(line)
        if line.startswith("total"):
            kept.append(line)
        elif heading and len(pids) > 1:
            kept.append(f"{heading['pid']}:   {neutral_path(heading['program'])}")
    return "\n".join(kept) + "\n"


def lsof_sample(pids: Sequence[int]) -> str:
    """Return one listing of open files, with numbers in place of host, port and user names."""
    lines = _output_lines("lsof", "-w", "-nPl", "-p", ",".join(map(str, pids)))
    return "\n".join(_with_neutral_path(line) for line in lines) + "\n"


def _with_neutral_path(lsof_line: str) -> str:
    columns, has_path, path = lsof_line.partition(" /")
    if not has_path:
        return lsof_line
    return f"{columns} {neutral_path('/' + path)}"


def _output_lines(program: str, *arguments: str) -> list[str]:
    try:
        done = subprocess.run(
            [program, *arguments],
            capture_output=True,
            text=True,
            errors="replace",
            env=plain_locale(),
            timeout=_TIMEOUT_S,
        )
    except subprocess.TimeoutExpired:
        raise RunFailed(f"{program} did not finish within a minute") from None
    if not done.stdout:
        raise RunFailed(f"{program} saw nothing of the server: {done.stderr.strip()}")
    return done.stdout.splitlines()
