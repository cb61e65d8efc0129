"""What every run stands on: a fresh network, and a fresh server in it."""

import os
import random
import re
import resource
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from multiprocessing.connection import wait
from pathlib import Path
from time import monotonic, sleep
from typing import Any

from httpstudy.testbed import network
from httpstudy.testbed.certificates import HOST, Certificate, certificate
from httpstudy.testbed.client import Target
from httpstudy.testbed.conditions import Condition, RunFailed
from httpstudy.testbed.confinement import Confinement
from httpstudy.testbed.links.wire import SERVER_ADDRESSES, Wire
from httpstudy.testbed.machine import Machine
from httpstudy.testbed.neutral import neutral_message, neutral_paths
from httpstudy.testbed.probes import ProcSnapshots
from httpstudy.testbed.processes import Child, die_with_parent, wait_until_quiet
from httpstudy.testbed.servers.base import FILE_NAME, Server, Site, find_program, mix_file_name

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
    link_fault: str = ""


def addresses_of(condition: Condition) -> tuple[str, ...]:
    """Where the client finds the server: one address for each host of the site."""
    if not condition.link:
        return (HOST,)
    return SERVER_ADDRESSES[: condition.website.hosts if condition.website else 1]


def certificate_of(condition: Condition) -> Certificate:
    return certificate(condition.key_type, *(addresses_of(condition) if condition.link else ()))


class Stage:
    """Lives in a contained process, so it need not stop what it starts."""

    def __init__(self, condition: Condition, server: Server, machine: Machine, scratch: Path):
        if machine.private_network:
            network.enter_private_network()
        os.sched_setaffinity(0, machine.probe_cpus)
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        files = min(most_files, max(20_000, 3 * condition.connections))
        resource.setrlimit(resource.RLIMIT_NOFILE, (files, most_files))

        self.condition, self.machine, self.scratch = condition, machine, scratch
        addresses = addresses_of(condition)
        listen = addresses[0] if len(addresses) == 1 else "0.0.0.0"
        self.site = Site(scratch, network.free_port(), len(machine.server_cpus), listen)
        scheme = "https" if condition.tls else "http"
        self.origins = [f"{scheme}://{address}:{self.site.port}" for address in addresses]
        self.confinement = Confinement(condition.limits, scratch)
        self.launch = server.launch(condition, self.site)
        self.wire: Wire | None = None
        self._server: subprocess.Popen[bytes] | None = None

    def target(self, name: str, size: int) -> Target:
        url, condition = f"{self.origins[0]}/{name}", self.condition
        return Target(url, self.scratch / "cert.pem", condition.protocol, size, condition.timeout_s)

    def furnish(self, more_files: Mapping[str, int] = {}) -> None:
        """Everything but the server: the link, the certificate and the files, by their sizes."""
        condition, machine = self.condition, self.machine
        if int(condition.factors.get("udp_buffer_kib", 0)) > machine.udp_buffer_kib:
            raise RunFailed(f"net.core.rmem_max allows only {machine.udp_buffer_kib} KiB")
        if condition.link:
            self.wire = Wire(
                condition.link,
                machine.netem,
                machine.relay_cpus,
                condition.tcp,
                condition.move_after_bytes,
            )
        pem, key_pem = certificate_of(condition)
        (self.scratch / "cert.pem").write_bytes(pem)
        (self.scratch / "key.pem").write_bytes(key_pem)
        os.umask(0o022)  # for a server that gives up root; the scratch folder keeps others out
        (self.scratch / "www").mkdir()
        sizes = {mix_file_name(size): size for size in condition.mix_bytes}
        noise = random.Random(0)  # which nothing can compress
        for name, size in {FILE_NAME: condition.file_bytes, **sizes, **more_files}.items():
            with (self.scratch / "www" / name).open("wb") as served:
                for offset in range(0, size, 2**20):
                    served.write(noise.randbytes(min(2**20, size - offset)))
        if condition.website:
            condition.website.write(self.scratch / "www", self.origins)
        for name, text in self.launch.files.items():
            (self.scratch / name).write_text(text)

    def start_server(self) -> None:
        program, *arguments = self.launch.argv

        def pin() -> None:
            die_with_parent()
            os.sched_setaffinity(0, self.machine.server_cpus)
            self.confinement.join()

        with (self.scratch / "server.log").open("wb") as log:
            self._server = subprocess.Popen(
                [find_program(program) or program, *arguments],
                cwd=self.scratch,
                env={**os.environ, **self.launch.env},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                preexec_fn=pin,
            )
        self.pid = self._server.pid
        self._wait_for_listener()
        wait_until_quiet(self.pid, START_TIMEOUT_S / 3)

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
            self.watch_until(monotonic() + 0.005)
        if not self.machine.private_network and not all(map(network.on_loopback, sockets)):
            raise RunFailed("the server listens beyond the loopback; bind it to {host}")

    def become_client(self, cpus: list[int]) -> None:
        """For a child process: take the client's side of the link."""
        die_with_parent()
        os.sched_setaffinity(0, cpus)
        if self.wire:
            self.wire.client.enter()

    def snapshots(self, clients: list[int]) -> ProcSnapshots:
        counters = self.wire.counters if self.wire else None
        private = self.machine.private_network
        return ProcSnapshots(self.pid, clients, self.site.port, private, counters)

    def hear(self, clients: list[Child], deadline: float = float("inf")) -> list[Any]:
        """The next message of every client."""
        for client in clients:
            while not wait([client.channel], 0.2):
                self.watch_until(0)
                if monotonic() > deadline:
                    raise RunFailed("the client stopped responding")
        return [client.receive() for client in clients]

    def watch_until(self, moment: float) -> None:
        while not (death := self._death()):
            if (left_s := moment - monotonic()) <= 0:
                return
            sleep(min(left_s, 0.25))
        raise RunFailed(death)

    def finished(self, client_cores: int, files: dict[str, str]) -> Recording:
        launch = self.launch
        setup = {
            "command": [self._general(item) for item in launch.argv],
            "environment": {name: self._general(text) for name, text in launch.env.items()},
            "files": {name: self._general(text) for name, text in launch.files.items()},
        }
        overruns = self.wire.overruns() if self.wire else 0
        fault = f"the relay fell behind and lost {overruns} packets" if overruns else ""
        return Recording(client_cores, files, setup, link_fault=fault)

    def failed(self, client_cores: int, failure: Exception) -> Recording:
        cause = " ".join(neutral_message(self._death(0.1) or str(failure)).split())
        return Recording(client_cores, self._server_log(), failure=cause)

    def _death(self, wait_s: float = 0) -> str:
        """How the server or the link ended; empty while they live."""
        try:
            status = self._server.wait(wait_s) if self._server else None
        except subprocess.TimeoutExpired:
            status = None
        if status is None:
            return self.wire.death() if self.wire else ""
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        return f"the server {how}; see server.log"

    def _server_log(self) -> dict[str, str]:
        if not self._server:
            return {}
        with (self.scratch / "server.log").open("rb") as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
            text = log.read(_LOG_TAIL_BYTES).decode(errors="replace")
        return {"server.log": neutral_message(self._general(text))}

    def _general(self, text: str) -> str:
        """The text without what differs from one run of a set-up to the next."""
        text = text.replace(str(self.scratch), "{scratch}")
        text = re.sub(rf"(?:(?<=[:=])|^){self.site.port}\b", "{port}", text)
        return neutral_paths(text)
