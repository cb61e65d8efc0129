"""A run whose load is kept up through a warm-up and a measured window, by our own client."""

import gc
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from multiprocessing.connection import Connection
from time import monotonic

from httpstudy.testbed.clients.client_log import ClientLog, as_csv, require_success
from httpstudy.testbed.clients.generator import INSTALL_TESTBED, Generator, Obstacle
from httpstudy.testbed.clients.handshake import negotiated
from httpstudy.testbed.clients.modes.mode import Mode, Window
from httpstudy.testbed.clients.pump import Pump
from httpstudy.testbed.clients.target import Target, main_target
from httpstudy.testbed.conditions.condition import Condition
from httpstudy.testbed.probes.perf import Perf
from httpstudy.testbed.stage.stage import Stage
from httpstudy.testbed.system.processes import Child, family

# Seen with nginx and Caddy on one server core and one client core.
_OVERHEAD_S = 0.3
_OPENING_S = {"ecdsa": 0.0016, "rsa2048": 0.002, "rsa4096": 0.007}  # for each connection
_NOTICE_S = 0.03  # in which the probes find the server's processes, before either end of the window
_PMAP_GAP_S = 1
_PMAP_TAKES_S = 0.25  # so no sample begins this near the end of the window


class Sustained(Generator):
    """Runs one mode, in a process on each of the client's cores."""

    def __init__(self, mode: type[Mode]) -> None:
        self.mode = mode
        self.needs = ("connections", *mode.factors)
        self.protocols = mode.protocols
        self.options = mode.options
        if "h1.1" in mode.protocols:
            self.options = ("scheme", *mode.options)
        if not mode.sends_requests:
            self.fixed = {"warmup_s": 0, "min_rounds": 0}

    def obstacle(self, condition: Condition | None) -> Obstacle | None:
        lacking = [name for name in self.mode.packages if not find_spec(name)]
        if lacking:
            return Obstacle(f"needs {' and '.join(lacking)}", INSTALL_TESTBED)
        return None

    def expected_s(self, condition: Condition) -> float:
        opening_s = condition.connections * _OPENING_S[condition.key_type]
        if self.mode.opens_beforehand:
            return _OVERHEAD_S + opening_s + condition.warmup_s + condition.duration_s
        return _OVERHEAD_S + max(opening_s, condition.warmup_s) + condition.window_s(opening_s)

    def record(self, stage: Stage) -> None:
        stage.furnish()
        stage.start_server()
        stage.sample("pmap", "lsof")  # the baseline, before any connection
        target = main_target(stage)
        _SustainedRun(stage, self.mode, target).record()
        if target.url.startswith("https"):
            with stage.as_client():
                stage.recording.setup["negotiated"] = negotiated(target)


class _SustainedRun:
    """Leads the client processes through one run, and watches the server meanwhile."""

    def __init__(self, stage: Stage, mode: type[Mode], target: Target) -> None:
        self._stage = stage
        self._condition = stage.condition
        self._mode_type = mode
        self._target = target
        self._window = Window.shared()

    def record(self) -> None:
        stage = self._stage
        processes = range(len(stage.client_cpus))
        clients = [Child(partial(self._be_client, index)) for index in processes]
        stage.hear(clients)  # "ready"
        stage.meet()
        for client in clients:
            client.tell("go")
        began = monotonic()
        stage.hear(clients)  # "loaded": all their slots are busy, which takes one reply for each
        duration_s = self._condition.window_s(round_s=monotonic() - began)
        stage.watch_until(began + self._condition.warmup_s - _NOTICE_S)
        stage.meet()
        self._watch_window(duration_s, [client.pid for client in clients])
        stage.meet()
        stage.sample("pmap", "lsof")  # outside the window, but with the load still on
        for client in clients:
            client.tell("stop")
        self._keep(stage.hear(clients), duration_s, warmup_s=self._window.start - began)

    def _be_client(self, index: int, channel: Connection) -> ClientLog:
        cpus = self._stage.client_cpus
        self._stage.become_client([cpus[index]])
        gc.disable()  # a collection would show up as a slow reply
        our_connections = range(index, self._condition.connections, len(cpus))
        count = len(our_connections)
        pump = Pump(count, stop_descriptor=channel.fileno())
        # It outlives this call, so that no time goes into closing connections one by one.
        self._mode = self._mode_type(self._condition, self._target, count, pump, self._window)
        self._mode.prepare()
        channel.send("ready")
        channel.recv()  # "go"
        self._mode.run(loaded=lambda: channel.send("loaded"))
        return self._mode.log

    def _watch_window(self, duration_s: float, client_pids: list[int]) -> None:
        """Open the window, and record the server's CPU time and memory until it closes."""
        stage = self._stage
        perf = None
        if "perf" in stage.probes and self._mode_type.sends_requests:
            perf = Perf(family(stage.pid), stage.scratch / "perf.txt")
        start = monotonic() + _NOTICE_S
        end = start + duration_s
        self._window.open(start, duration_s)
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

    def _keep(self, logs: Sequence[ClientLog], duration_s: float, warmup_s: float) -> None:
        """Put the clients' logs, and the facts that go with them, into the recording."""
        recording = self._stage.recording
        if self._mode_type.sends_requests:
            require_success(logs)
            recording.facts = {"duration_s": duration_s, "warmup_s": round(warmup_s, 2)}
        if self._condition.pace_per_s:
            due = self._condition.pace_per_s * duration_s
            # Each process may have had one more due just as the window closed.
            sent = sum(log.sent + 1 for log in logs)
            recording.facts["sent_share"] = round(min(sent / due, 1), 4)
        recording.files["client.csv"] = as_csv(logs, duration_s)
