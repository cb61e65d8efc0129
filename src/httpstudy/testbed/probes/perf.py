"""A server's CPU time and hardware events, counted by `perf stat`."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from httpstudy.testbed.system.errors import RunFailed
from httpstudy.testbed.system.programs import plain_locale


class Perf:
    """`perf stat`, counting from the moment that it is made until `stop`.

    perf counts while its workload lives. The workload is `cat`: its echo says that counting has
    begun, and closing its input ends it.
    """

    def __init__(self, pids: Sequence[int], report_path: Path) -> None:
        self._report_path = report_path
        watched = ",".join(map(str, pids))
        self._process = subprocess.Popen(
            ["perf", "stat", "-d", "-o", report_path, "-p", watched, "--", "cat"],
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
            raise RunFailed("perf could not attach to the server")

    def stop(self) -> str:
        """Stop counting, and return perf's report."""
        self._input.close()
        self._process.wait()
        return self._report_path.read_text()


def perf_works(scratch: Path) -> bool:
    """Return whether perf is there, and the kernel lets it count a process of ours."""
    try:
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as subject:
            report = Perf([subject.pid], scratch / "perf.txt").stop()
    except (OSError, RunFailed):
        return False
    return "task-clock" in report
