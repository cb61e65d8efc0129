"""Samples of a server's memory by pmap, and of its open files by lsof."""

import re
import subprocess
from collections.abc import Sequence

from httpstudy.testbed.system.errors import RunFailed
from httpstudy.testbed.system.neutral import neutral_path
from httpstudy.testbed.system.programs import plain_locale

_TIMEOUT_S = 60
_PMAP_HEADING = re.compile(r"(?P<pid>\d+):\s*(?P<program>[^ ]*)")
_TOTAL_OF_AN_ENDED_PROCESS = re.compile(r"total kB +0 ")


def pmap_sample(pids: Sequence[int]) -> str:
    """Return the totals of `pmap -x`. Each follows its `pid: name` line."""
    kept = []
    named = ""
    for line in _output_lines("pmap", "-x", *map(str, pids)):
        heading = _PMAP_HEADING.match(line)
        if heading:
            named = f"{heading['pid']}:   {neutral_path(heading['program'])}"
        elif line.startswith("total") and not _TOTAL_OF_AN_ENDED_PROCESS.match(line):
            kept += [named, line]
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
