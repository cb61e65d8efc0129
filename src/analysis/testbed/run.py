"""One run: a fresh network, a fresh server, a load, and the probes around it."""

import gc
import os
import random
import re
import resource
import subprocess
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.connection import Connection, wait
from pathlib import Path
from time import monotonic, sleep
from typing import Any

from analysis.testbed import client_log, network
from analysis.testbed.certificates import HOST, certificate
from analysis.testbed.client import Pump, Target, negotiated
from analysis.testbed.conditions import Condition, RunFailed
from analysis.testbed.machine import Machine
from analysis.testbed.modes import MODES, Window
from analysis.testbed.neutral import neutral_message, neutral_paths
from analysis.testbed.probes import Perf, ProcSnapshots, lsof_sample, pmap_sample
from analysis.testbed.processes import Child, contained, die_with_parent, family, wait_until_quiet
from analysis.testbed.servers import (
    FILE_NAME,
    Launch,
    Server,
    Site,
    find_program,
    largest_udp_buffer_kib,
    mix_file_name,
)

START_TIMEOUT_S = 30
_LOG_TAIL_BYTES = 16_384


@dataclass
class Recording:
    """What a run leaves: its files, or its failure and the server's log."""

    client_cores: int
    files: dict[str, str] = field(default_factory=dict)
    setup: dict[str, Any] = field(default_factory=dict)  # for the provenance
    times: dict[str, float] = field(default_factory=dict)  # the warm-up and window as they were
    failure: str = ""


def take_run(condition: Condition, server: Server, machine: Machine) -> Recording:
    certificate(condition.key_type)  # made once, here, for every later run to inherit
    return contained(lambda scratch: _Run(condition, server, machine, scratch).record())


class _Run:
    """Lives in a contained process, so it need not stop what it starts."""

    def __init__(self, condition: Condition, server: Server, machine: Machine, scratch: Path):
        if machine.private_network:
            network.enter_private_network()
        os.sched_setaffinity(0, machine.probe_cpus)
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        files = min(most_files, max(20_000, 3 * condition.connections))
        resource.setrlimit(resource.RLIMIT_NOFILE, (files, most_files))

        self.condition, self.machine, self.scratch = condition, machine, scratch
        self.site = Site(scratch, network.free_port(), len(machine.server_cpus))
        self.launch = server.launch(condition, self.site)
        self.target = Target(
            f"https://{HOST}:{self.site.port}/{FILE_NAME}",
            scratch / "cert.pem",
            condition.protocol,
            condition.file_bytes,
            condition.timeout_s,
        )
        self.probes = machine.probes.intersection(condition.probes)
        self.client_cpus = machine.client_cpus[: condition.connections]
        self.files: dict[str, str] = {}
        self.times: dict[str, float] = {}
        self.server: subprocess.Popen[bytes] | None = None

    def record(self) -> Recording:
        try:
            self._start_server()
            self._sample("pmap", "lsof")  # the baseline, before any connection
            self._load()
            setup = {**self._configuration(self.launch), "negotiated": negotiated(self.target)}
        except (RunFailed, BrokenPipeError) as failure:
            cause = " ".join(neutral_message(self._death(0.1) or str(failure)).split())
            return Recording(len(self.client_cpus), self._server_log(), failure=cause)
        return Recording(len(self.client_cpus), self.files, setup, self.times)

    def _start_server(self) -> None:
        if int(self.condition.factors.get("udp_buffer_kib", 0)) > largest_udp_buffer_kib():
            raise RunFailed(f"net.core.rmem_max allows only {largest_udp_buffer_kib()} KiB")
        self._furnish()
        program, *arguments = self.launch.argv

        def pin() -> None:
            die_with_parent()
            os.sched_setaffinity(0, self.machine.server_cpus)

        with (self.scratch / "server.log").open("wb") as log:
            self.server = subprocess.Popen(
                [find_program(program) or program, *arguments],
                cwd=self.scratch,
                env={**os.environ, **self.launch.env},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                preexec_fn=pin,
            )
        self.pid = self.server.pid
        self._wait_for_listener()
        wait_until_quiet(self.pid, START_TIMEOUT_S / 3)

    def _furnish(self) -> None:
        pem, key_pem = certificate(self.condition.key_type)
        (self.scratch / "cert.pem").write_bytes(pem)
        (self.scratch / "key.pem").write_bytes(key_pem)
        (self.scratch / "www").mkdir()
        sizes = {mix_file_name(size): size for size in self.condition.mix_bytes}
        noise = random.Random(0)  # which nothing can compress
        for name, size in {FILE_NAME: self.condition.file_bytes, **sizes}.items():
            with (self.scratch / "www" / name).open("wb") as served:
                for offset in range(0, size, 2**20):
                    served.write(noise.randbytes(min(2**20, size - offset)))
        for name, text in self.launch.files.items():
            (self.scratch / name).write_text(text)

    def _wait_for_listener(self) -> None:
        """Watch /proc, since a trial connection would spoil the baseline."""
        transport = "udp" if self.condition.protocol == "h3" else "tcp"
        deadline = monotonic() + START_TIMEOUT_S
        while not (sockets := network.listeners(transport, self.site.port)):
            if monotonic() > deadline:
                raise RunFailed(
                    f"the server did not listen on {transport.upper()} {{port}} "
                    f"within {START_TIMEOUT_S} s"
                )
            self._watch_until(monotonic() + 0.005)
        if not self.machine.private_network and not all(map(network.on_loopback, sockets)):
            raise RunFailed("the server listens beyond the loopback; bind it to {host}")

    def _load(self) -> None:
        window = Window()
        clients = [
            Child(partial(self._be_client, index, window)) for index in range(len(self.client_cpus))
        ]
        self._hear(clients)
        for client in clients:
            client.channel.send("go")
        began = monotonic()
        self._hear(clients)  # that all their slots are busy, which takes one reply for each
        duration_s = self.condition.window_s(round_s=monotonic() - began)
        self._watch_until(began + self.condition.warmup_s)
        self._measure(window, duration_s, [client.pid for client in clients])
        if MODES[self.condition.mode].sends_requests:
            self.times = {"duration_s": duration_s, "warmup_s": round(window.start - began, 2)}
        self._sample("pmap", "lsof")  # outside the window, but with the load still on
        for client in clients:
            client.channel.send("stop")
        logs = self._hear(clients)
        outcomes = client_log.outcomes(logs)
        if MODES[self.condition.mode].sends_requests and not outcomes[""]:
            errors = ", ".join(f"{error} ({count})" for error, count in outcomes.most_common(3))
            raise RunFailed(f"no request succeeded: {errors or 'none ended within duration_s'}")
        self.files["client.csv"] = client_log.as_csv(logs, duration_s)

    def _measure(self, window: Window, duration_s: float, clients: list[int]) -> None:
        perf = None
        if "perf" in self.probes and MODES[self.condition.mode].sends_requests:
            perf = Perf(family(self.pid), self.scratch / "perf.txt")
        window.open(duration_s)
        snapshots = ProcSnapshots(self.pid, clients, self.site.port, self.machine.private_network)
        snapshots.take(window.start)
        end = window.start + duration_s
        while monotonic() + 1.25 < end:
            self._watch_until(monotonic() + 1)
            self._sample("pmap")
        self._watch_until(end)
        if perf:
            perf.stop()
        snapshots.take(window.start)
        self.files["proc.txt"] = snapshots.report()
        if perf:
            self.files["perf.txt"] = perf.report()

    def _be_client(self, index: int, window: Window, channel: Connection) -> object:
        die_with_parent()
        os.sched_setaffinity(0, [self.client_cpus[index]])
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

    def _hear(self, clients: list[Child]) -> list[Any]:
        """The next message of every client."""
        for client in clients:
            while not wait([client.channel], 0.2):
                self._watch_until(0)
        return [client.receive() for client in clients]

    def _sample(self, *probes: str) -> None:
        for probe in probes:
            if probe in self.probes:
                sample = {"pmap": pmap_sample, "lsof": lsof_sample}[probe](family(self.pid))
                sample = sample.replace(self.scratch.name, "scratch")
                self.files[f"{probe}.txt"] = self.files.get(f"{probe}.txt", "") + sample

    def _watch_until(self, moment: float) -> None:
        while not (death := self._death()):
            if (left_s := moment - monotonic()) <= 0:
                return
            sleep(min(left_s, 0.25))
        raise RunFailed(death)

    def _death(self, wait_s: float = 0) -> str:
        """How the server ended; empty while it lives."""
        try:
            status = self.server.wait(wait_s) if self.server else None
        except subprocess.TimeoutExpired:
            status = None
        if status is None:
            return ""
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        return f"the server {how}; see server.log"

    def _server_log(self) -> dict[str, str]:
        if not self.server:
            return {}
        with (self.scratch / "server.log").open("rb") as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
            text = log.read(_LOG_TAIL_BYTES).decode(errors="replace")
        return {"server.log": neutral_message(self._general(text))}

    def _configuration(self, launch: Launch) -> dict[str, Any]:
        return {
            "command": [self._general(item) for item in launch.argv],
            "environment": {name: self._general(text) for name, text in launch.env.items()},
            "files": {name: self._general(text) for name, text in launch.files.items()},
        }

    def _general(self, text: str) -> str:
        """The text without what differs from one run of a set-up to the next."""
        text = text.replace(str(self.scratch), "{scratch}")
        text = re.sub(rf"(?:(?<=[:=])|^){self.site.port}\b", "{port}", text)
        return neutral_paths(text)
