"""What a server of many processes uses, and the state of its connections, at one moment."""

import os
import re
import subprocess
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from httpstudy.testbed.conditions import RunFailed
from httpstudy.testbed.probes import cpu_ns
from httpstudy.testbed.processes import family
from httpstudy.testbed.servers.base import find_program


def memory(server: int) -> dict[str, int]:
    """RSS counts a shared page in every process that maps it; PSS divides it among them."""
    found = [_numbers(pid, "smaps_rollup") for pid in family(server)]
    alive = [each for each in found if "Rss" in each]
    return {
        "processes": len(alive),
        "rss_kib": sum(each["Rss"] for each in alive),
        "pss_kib": sum(each["Pss"] for each in alive),
    }


def usage(server: int, clients: Sequence[int]) -> dict[str, int]:
    """Counters that only rise, since a parent inherits those of the children that have ended."""
    pids = family(server)
    return {
        "server_cpu_ns": sum(map(cpu_ns, pids)),
        "client_cpu_ns": sum(map(cpu_ns, clients)),
        "disk_read_bytes": sum(_numbers(pid, "io").get("read_bytes", 0) for pid in pids),
    }


def tcp_sockets(port: int) -> dict[str, Any]:
    """The server's established connections, and how many have each congestion window."""
    listing = _ss("-ti", f"sport = :{port}")
    windows = Counter(map(int, re.findall(r"\bcwnd:(\d+)", listing)))
    return {"open": windows.total(), "cwnd": dict(sorted(windows.items()))}


def quic_sockets(port: int) -> dict[str, Any]:
    """The kernel knows QUIC's connections only on the client's side, where each has a socket."""
    return {"open": len(_ss("-u", f"dport = :{port}").splitlines())}


def _ss(options: str, match: str) -> str:
    argv = [find_program("ss") or "ss", "-Hn", options, "state", "established", match]
    done = subprocess.run(argv, capture_output=True, text=True, env={**os.environ, "LC_ALL": "C"})
    if done.returncode:
        raise RunFailed(f"ss could not list the connections: {done.stderr.strip()}")
    return done.stdout


def _numbers(pid: int, name: str) -> dict[str, int]:
    with suppress(OSError):  # the process has gone
        text = Path(f"/proc/{pid}/{name}").read_text()
        return {key: int(value) for key, value in re.findall(r"^(\w+): +(\d+)", text, re.MULTILINE)}
    return {}
