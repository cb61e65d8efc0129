"""A server's CPU time and hardware events, counted by `perf stat`."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from httpstudy.testbed.system.errors import RunFailed
from httpstudy.testbed.system.processes import has_ended
from httpstudy.testbed.system.programs import plain_locale


class Perf:
    """`perf stat`, counting from the moment that it is made until `stop`.

    perf counts while its workload lives. The workload is `cat`: its echo says that counting has
    begun, and closing its input ends it.
    """

    def __init__(self, pids: Sequence[int], report_path: Path) -> None:
        self._report_path = report_path
        watched = _living(pids)
        while not self._attach(watched):
            survivors = _living(watched)  # perf gives up if one ends while it attaches
            if survivors == watched:
                raise RunFailed("perf could not attach to the server")
            watched = survivors

    def _attach(self, pids: Sequence[int]) -> bool:
        """Start perf on these processes, and return whether it counts."""
        if not pids:
            return False
        watched = ",".join(map(str, pids))
        self._process = subprocess.Popen(
            ["perf", "stat", "-d", "-o", self._report_path, "-p", watched, "--", "cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            env=plain_locale(),
        )
        assert self._process.stdin and self._process.stdout
        self._input = self._process.stdin
        self._input.write(b"\n")
        echo = self._process.stdout.read(1)
        if not echo:
            self._process.communicate()
        return bool(echo)

    def stop(self) -> str:
        """Stop counting, and return perf's report."""
        self._input.close()
        self._process.wait()
        return self._report_path.read_text()


def _living(pids: Sequence[int]) -> list[int]:
    return [pid for pid in pids if not has_ended(pid)]


def perf_works(scratch: Path) -> bool:
    """Return whether perf is there, and the kernel lets it count a process of ours."""
    try:
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as subject:
            report = Perf([subject.pid], scratch / "perf.txt").stop()
    except (OSError, RunFailed):
        return False
    return "task-clock" in report
