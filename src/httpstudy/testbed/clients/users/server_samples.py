"""What a server of many processes uses, and the state of its connections, at one moment."""

import re
import subprocess
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from httpstudy.testbed.probes.cpu_time import cpu_ns
from httpstudy.testbed.system.errors import RunFailed
from httpstudy.testbed.system.processes import family
from httpstudy.testbed.system.programs import find_program, plain_locale

_NAME_AND_NUMBER = re.compile(r"^(\w+): +(\d+)", re.MULTILINE)
_CONGESTION_WINDOW = re.compile(r"\bcwnd:(\d+)")


def memory(server: int) -> dict[str, int]:
    """Return how many processes a server has, and their memory.

    RSS counts a shared page in every process that maps it; PSS divides it among them. Both are
    from one walk of the page tables, where psutil would take RSS from a counter that lags.
    """
    rollups = [_proc_numbers(pid, "smaps_rollup") for pid in family(server)]
    alive = [rollup for rollup in rollups if "Rss" in rollup]
    return {
        "processes": len(alive),
        "rss_kib": sum(rollup["Rss"] for rollup in alive),
        "pss_kib": sum(rollup["Pss"] for rollup in alive),
    }


def usage(server: int, clients: Sequence[int]) -> dict[str, int]:
    """Return the CPU time of a server and its clients, and what the server has read from disk.

    These counters only rise, since a parent inherits those of the children that have ended.
    """
    servers = family(server)
    return {
        "server_cpu_ns": sum(cpu_ns(pid) for pid in servers),
        "client_cpu_ns": sum(cpu_ns(pid) for pid in clients),
        "disk_read_bytes": sum(_proc_numbers(pid, "io").get("read_bytes", 0) for pid in servers),
    }


def tcp_sockets(port: int) -> dict[str, Any]:
    """Return how many connections a server has, and how many have each congestion window."""
    listing = _established_sockets("-ti", f"sport = :{port}")
    windows = Counter(int(segments) for segments in _CONGESTION_WINDOW.findall(listing))
    return {"open": windows.total(), "cwnd": dict(sorted(windows.items()))}


def quic_sockets(port: int) -> dict[str, Any]:
    """Return how many connections a server has, as seen in the client's namespace.

    The kernel knows QUIC's connections only on that side, where each has a socket.
    """
    listing = _established_sockets("-u", f"dport = :{port}")
    return {"open": len(listing.splitlines())}


def _established_sockets(options: str, ss_filter: str) -> str:
    argv = [find_program("ss") or "ss", "-Hn", options, "state", "established", ss_filter]
    done = subprocess.run(argv, capture_output=True, text=True, env=plain_locale())
    if done.returncode != 0:
        raise RunFailed(f"ss could not list the connections: {done.stderr.strip()}")
    return done.stdout


def _proc_numbers(pid: int, file_name: str) -> dict[str, int]:
    """Return the named numbers in one of a process's files, or none if the process has gone."""
    try:
        text = Path(f"/proc/{pid}/{file_name}").read_text()
    except OSError:
        return {}
    return {name: int(number) for name, number in _NAME_AND_NUMBER.findall(text)}
