"""A run that has the machine to itself, and whose load never pauses."""

from multiprocessing.connection import Connection
from time import monotonic

from httpstudy.testbed.clients.modes.mode import Mode
from httpstudy.testbed.clients.modes.window_run import Lengths, WindowRun
from httpstudy.testbed.probes.perf import Perf
from httpstudy.testbed.system.processes import Child, family

_NOTICE_S = 0.03  # in which the probes find the server's processes, before either end of the window
_PMAP_GAP_S = 1
_PMAP_TAKES_S = 0.25  # so no sample begins this near the end of the window


class UnbrokenRun(WindowRun):
    def lead(self, clients: list[Child]) -> Lengths:
        for client in clients:
            client.tell("go")
        began = monotonic()
        self.stage.hear(clients)  # "loaded": all slots are busy, which takes one reply for each
        duration_s = self.condition.window_s(round_s=monotonic() - began)
        self.stage.watch_until(began + self.condition.warmup_s - _NOTICE_S)
        self._watch_window(duration_s, [client.pid for client in clients])
        return Lengths(warmup_s=self.window.start - began, duration_s=duration_s)

    def follow(self, mode: Mode, channel: Connection) -> None:
        channel.recv()  # "go"
        mode.run(loaded=lambda: channel.send("loaded"))

    def _watch_window(self, duration_s: float, client_pids: list[int]) -> None:
        """Open the window, and record the server's CPU time and memory until it closes."""
        stage = self.stage
        perf = None
        if "perf" in stage.probes and self.mode_type.sends_requests:
            perf = Perf(family(stage.pid), stage.scratch / "perf.txt")
        start = monotonic() + _NOTICE_S
        end = start + duration_s
        self.window.open(start, duration_s)
        snapshots = stage.snapshots(client_pids)
        snapshots.take(start)
        while monotonic() + _PMAP_GAP_S + _PMAP_TAKES_S < end:
            stage.watch_until(monotonic() + _PMAP_GAP_S)
            stage.sample("pmap")
        stage.watch_until(end - _NOTICE_S)
        snapshots.take(start, after_s=duration_s)
        stage.recording.files["proc.txt"] = snapshots.report()
        if perf:
            stage.recording.files["perf.txt"] = perf.stop()
