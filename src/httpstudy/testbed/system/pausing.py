"""Stopping a server between its turns, so that all its work falls into its own."""

import os
import signal
from contextlib import suppress

from httpstudy.testbed.system.processes import family


class Pause:
    """Stops and continues the process groups of a family. A `root` of 0 has none."""

    def __init__(self, root: int) -> None:
        self._groups = set()
        for pid in family(root) if root else []:
            with suppress(ProcessLookupError):
                self._groups.add(os.getpgid(pid))

    def begin(self) -> None:
        self._send(signal.SIGSTOP)

    def end(self) -> None:
        self._send(signal.SIGCONT)

    def _send(self, number: signal.Signals) -> None:
        for group in self._groups:
            with suppress(ProcessLookupError):
                os.killpg(group, number)
