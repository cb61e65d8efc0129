"""One run: a fresh network, a fresh server, a load, and the probes around it."""

import gc
from contextlib import nullcontext
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from time import monotonic

from httpstudy.testbed import client_log
from httpstudy.testbed.client import Pump, negotiated
from httpstudy.testbed.conditions import USERS, Condition, RunFailed
from httpstudy.testbed.confinement import Confinement
from httpstudy.testbed.loads import LOADS
from httpstudy.testbed.machine import Machine
from httpstudy.testbed.modes import MODES, Window
from httpstudy.testbed.probes import Perf, lsof_sample, pmap_sample
from httpstudy.testbed.processes import Child, contained, family
from httpstudy.testbed.servers.base import FILE_NAME, Server
from httpstudy.testbed.single_load import record_load
from httpstudy.testbed.stage import Recording, Stage, certificate_of
from httpstudy.testbed.users.record import Users


def take_run(condition: Condition, server: Server, machine: Machine) -> Recording:
    certificate_of(condition)  # made once, here, for every later run to inherit

    def work(scratch: Path) -> Recording:
        stage = Stage(condition, server, machine, scratch)
        if condition.mode == USERS:
            return Users(stage).record()
        return record_load(stage) if condition.mode in LOADS else _Sustained(stage).record()

    return contained(work, lambda scratch: Confinement(condition.limits, scratch).remove())


class _Sustained:
    """A load that is kept up through a warm-up and a measured window."""

    def __init__(self, stage: Stage) -> None:
        self.stage, self.condition = stage, stage.condition
        self.target = stage.target(FILE_NAME, self.condition.file_bytes)
        self.probes = stage.machine.probes.intersection(self.condition.probes)
        self.client_cpus = stage.machine.client_cpus[: self.condition.connections]
        self.files: dict[str, str] = {}
        self.times: dict[str, float] = {}

    def record(self) -> Recording:
        stage = self.stage
        try:
            stage.furnish()
            stage.start_server()
            self._sample("pmap", "lsof")  # the baseline, before any connection
            self._load()
            recording = stage.finished(len(self.client_cpus), self.files)
            with stage.wire.client.entered() if stage.wire else nullcontext():
                recording.setup["negotiated"] = negotiated(self.target)
        except (RunFailed, BrokenPipeError) as failure:
            return stage.failed(len(self.client_cpus), failure)
        recording.times = self.times
        return recording

    def _load(self) -> None:
        window = Window()
        clients = [
            Child(partial(self._be_client, index, window)) for index in range(len(self.client_cpus))
        ]
        self.stage.hear(clients)
        for client in clients:
            client.channel.send("go")
        began = monotonic()
        self.stage.hear(clients)  # that all their slots are busy, which takes one reply for each
        duration_s = self.condition.window_s(round_s=monotonic() - began)
        self.stage.watch_until(began + self.condition.warmup_s)
        self._measure(window, duration_s, [client.pid for client in clients])
        if MODES[self.condition.mode].sends_requests:
            self.times = {"duration_s": duration_s, "warmup_s": round(window.start - began, 2)}
        self._sample("pmap", "lsof")  # outside the window, but with the load still on
        for client in clients:
            client.channel.send("stop")
        logs = self.stage.hear(clients)
        if MODES[self.condition.mode].sends_requests:
            client_log.require_success(logs)
        self.files["client.csv"] = client_log.as_csv(logs, duration_s)

    def _measure(self, window: Window, duration_s: float, clients: list[int]) -> None:
        perf = None
        if "perf" in self.probes and MODES[self.condition.mode].sends_requests:
            perf = Perf(family(self.stage.pid), self.stage.scratch / "perf.txt")
        window.open(duration_s)
        snapshots = self.stage.snapshots(clients)
        snapshots.take(window.start)
        end = window.start + duration_s
        while monotonic() + 1.25 < end:
            self.stage.watch_until(monotonic() + 1)
            self._sample("pmap")
        self.stage.watch_until(end)
        if perf:
            perf.stop()
        snapshots.take(window.start)
        self.files["proc.txt"] = snapshots.report()
        if perf:
            self.files["perf.txt"] = perf.report()

    def _be_client(self, index: int, window: Window, channel: Connection) -> object:
        self.stage.become_client([self.client_cpus[index]])
        gc.disable()  # a collection would show up as a slow reply
        connections = len(range(index, self.condition.connections, len(self.client_cpus)))
        pump = Pump(connections, channel.fileno())
        # Kept on self, so that no time goes into closing connections one by one at the end.
        self.mode = MODES[self.condition.mode](
            self.condition, self.target, connections, pump, window
        )
        self.mode.prepare()
        channel.send("ready")
        channel.recv()
        self.mode.run(lambda: channel.send("loaded"))
        return self.mode.log

    def _sample(self, *probes: str) -> None:
        for probe in probes:
            if probe in self.probes:
                sample = {"pmap": pmap_sample, "lsof": lsof_sample}[probe](family(self.stage.pid))
                sample = sample.replace(self.stage.scratch.name, "scratch")
                self.files[f"{probe}.txt"] = self.files.get(f"{probe}.txt", "") + sample
