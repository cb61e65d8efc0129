"""What every run stands on: a fresh network, and a fresh server in it."""

import math
import os
import resource
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from multiprocessing.connection import wait
from pathlib import Path
from time import monotonic, sleep
from typing import Any

from analysis.secrets import masked_arguments, masked_field
from httpstudy.testbed.conditions.condition import GROWTH, Condition
from httpstudy.testbed.links.wire import Wire
from httpstudy.testbed.probes.listings import lsof_sample, pmap_sample
from httpstudy.testbed.probes.proc import ProcSnapshots
from httpstudy.testbed.servers.base import Server, Site
from httpstudy.testbed.servers.command import Running
from httpstudy.testbed.stage.confinement import Confinement
from httpstudy.testbed.stage.machine import Machine
from httpstudy.testbed.stage.recording import LOGS, Recording, Redactor
from httpstudy.testbed.stage.served import addresses_of, origins_of, write_files
from httpstudy.testbed.stage.turns import Turns
from httpstudy.testbed.system import network, sockets
from httpstudy.testbed.system.certificates import HOST
from httpstudy.testbed.system.errors import RunFailed
from httpstudy.testbed.system.processes import (
    Child,
    adopt_orphans,
    die_with_parent,
    family,
    wait_until_quiet,
)
from httpstudy.testbed.system.programs import find_program

START_TIMEOUT_S = 30
_SAMPLERS = {"pmap": pmap_sample, "lsof": lsof_sample}
_LEAST_OPEN_FILES = 20_000
_FILES_PER_CONNECTION = 3
_WATCH_EVERY_S = 0.2  # for the server's death
_LISTEN_POLL_S = 0.005
_DYING_S = 0.1  # a client may notice that a server fails before it has exited


class Stage:
    """One run's network and server. It lives in a contained process, so it need not stop them.

    It has `turns` if its load alternates with that of another run.
    """

    def __init__(
        self,
        condition: Condition,
        server: Server,
        machine: Machine,
        scratch: Path,
        turns: Turns | None,
    ) -> None:
        self.condition = condition
        self.server = server
        self.machine = machine
        self.scratch = scratch
        self.turns = turns
        self.recording = Recording()
        self.client_cpus = machine.client_cpus[: condition.connections]
        self.wire: Wire | None = None
        self.pid = 0  # the server's, once it is known
        self._process: subprocess.Popen[bytes] | None = None

        self.private = machine.private_network and not isinstance(server, Running)
        if self.private:
            network.enter_private_network()
        os.sched_setaffinity(0, machine.probe_cpus)
        _allow_open_files(max(_LEAST_OPEN_FILES, _FILES_PER_CONNECTION * condition.most_open))

        addresses = addresses_of(condition)
        listen_on = addresses[0] if len(addresses) == 1 else "0.0.0.0"
        self.site = Site(scratch, network.free_port(), len(machine.server_cpus), listen_on)
        self.origins = origins_of(condition, server, self.site.port)
        self.confinement = Confinement(condition.limits, scratch, self.site.cores)
        self.launch = server.launch(condition, self.site)
        self._redactor = Redactor(
            server.variables | condition.variables,
            scratch,
            self.site.port,
            condition.literal_secrets,
        )

    @property
    def probes(self) -> frozenset[str]:
        """Those that the plan asks for and that work here; none while the server is unknown."""
        if not self.pid:
            return frozenset()
        return self.machine.probes.intersection(self.condition.probes)

    @property
    def _forced_buffer_kib(self) -> int:
        """The UDP buffer that the plan asks for, if the server cannot take it itself; else 0."""
        asked_kib = int(self.condition.factors.get("udp_buffer_kib", 0))
        return asked_kib if asked_kib > self.machine.udp_buffer_kib else 0

    def furnish(self, more_files: Mapping[str, int] = {}) -> None:
        """Make all but the server: the link, the certificate and the files, by their sizes."""
        condition, machine = self.condition, self.machine
        if self._forced_buffer_kib and not sockets.may_force_buffers():
            raise RunFailed(f"net.core.rmem_max allows only {machine.udp_buffer_kib} KiB")
        if condition.link:
            self.wire = Wire(
                condition.link,
                machine.netem,
                machine.relay_cpus,
                condition.tcp,
                condition.move_after_bytes,
            )
        write_files(self.scratch, condition, self.origins, more_files)
        for name, text in self.launch.files.items():
            (self.scratch / name).write_text(text)

    def start_server(self, cached: Sequence[Path] = ()) -> None:
        """Start the server, and wait until it listens and is idle.

        `cached` are the files that a limit on its memory is to hold, the last ones foremost.
        """
        if isinstance(self.server, Running):
            self.pid = self.server.pid()
            return
        self.confinement.impose(cached)
        self._process = self._spawn_server()
        self.pid = self._process.pid
        self._wait_for_listener()
        wait_until_quiet(self.pid, START_TIMEOUT_S / 3)
        try:
            self._tune_sockets()
        except OSError as error:
            raise RunFailed(f"the server's sockets cannot be set: {error.strerror}") from None

    def _tune_sockets(self) -> None:
        """Give the server's sockets what the plan asks for and its configuration cannot."""
        is_quic = self.condition.protocol == "h3"
        buffer_kib = self.launch.udp_buffer_kib or self._forced_buffer_kib
        if is_quic and buffer_kib:
            sockets.set_receive_buffers(self.pid, buffer_kib)
        if not is_quic and self.wire and self.condition.tcp.get("pacing") == "on":
            sockets.pace_tcp(self.pid)

    def _spawn_server(self) -> subprocess.Popen[bytes]:
        def confine() -> None:
            die_with_parent()
            adopt_orphans()  # so that the probes find them in its family
            os.sched_setaffinity(0, self.machine.server_cpus)
            self.confinement.join()

        program, *arguments = self.launch.argv
        try:
            with (self.scratch / "server.log").open("wb") as log:
                return subprocess.Popen(
                    [find_program(program) or program, *arguments],
                    cwd=self.scratch,
                    env={**os.environ, **self.launch.env},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    preexec_fn=confine,
                    process_group=0,  # so that it can be stopped without us
                )
        except OSError as error:
            raise RunFailed(f"the server could not be started: {error}") from None

    def _wait_for_listener(self) -> None:
        """Watch /proc for the server's socket, as a trial connection would spoil the baseline."""
        transport = "udp" if self.condition.protocol == "h3" else "tcp"
        deadline = monotonic() + START_TIMEOUT_S
        listeners = network.listeners(transport, self.site.port)
        while not listeners:
            if monotonic() > deadline:
                raise RunFailed(
                    f"the server did not listen on {transport.upper()} {{port}} "
                    f"within {START_TIMEOUT_S} s"
                )
            self.watch_until(monotonic() + _LISTEN_POLL_S)
            listeners = network.listeners(transport, self.site.port)
        on_hosts_loopback = not self.private and self.condition.host == HOST
        if on_hosts_loopback and not all(network.on_loopback(each) for each in listeners):
            raise RunFailed("the server listens beyond the loopback; bind it to {host}")

    def become_client(self, cpus: list[int]) -> None:
        """Move a child process to these CPUs, and to the client's side of the link."""
        die_with_parent()
        os.sched_setaffinity(0, cpus)
        if self.wire:
            self.wire.client.enter()

    def as_client(self) -> AbstractContextManager[None]:
        """Return a context in which this process is on the client's side of the link."""
        return self.wire.client.entered() if self.wire else nullcontext()

    def snapshots(self, clients: list[int]) -> ProcSnapshots:
        """Return an empty series of /proc snapshots of the server and of these processes."""
        return ProcSnapshots(
            self.pid,
            clients,
            self.site.port,
            self.private,
            link_counters=self.wire.counters if self.wire else None,
            growth=GROWTH in self.condition.probes,
            account=self.confinement.account,
        )

    def sample(self, *probes: str) -> None:
        """Add a sample to the file of pmap or lsof, for those that the plan asks for."""
        files = self.recording.files
        for probe in probes:
            if probe in self.probes:
                sample = self._redactor.listing(_SAMPLERS[probe](family(self.pid)))
                files[f"{probe}.txt"] = files.get(f"{probe}.txt", "") + sample

    def hear(self, clients: list[Child], deadline: float = math.inf) -> list[Any]:
        """Return the next message of every client. Raises RunFailed if the server dies first."""
        for client in clients:
            while not wait([client.channel], _WATCH_EVERY_S):
                self.require_alive()
                if monotonic() > deadline:
                    raise RunFailed("the client stopped responding")
        return [client.receive() for client in clients]

    def watch_until(self, moment: float) -> None:
        """Wait until a time of `monotonic`. Raises RunFailed if the server or the link dies."""
        while True:
            self.require_alive()
            left_s = moment - monotonic()
            if left_s <= 0:
                return
            sleep(min(left_s, _WATCH_EVERY_S))

    def finished(self) -> Recording:
        """Return the recording of a run that went well, with how its server was set up."""
        launch, recording, general = self.launch, self.recording, self._redactor.general
        recording.facts["client_cores"] = len(self.client_cpus)
        recording.setup["command"] = masked_arguments([general(item) for item in launch.argv])
        recording.setup["environment"] = {
            name: masked_field(name, general(text)) for name, text in launch.env.items()
        }
        recording.setup["files"] = {name: general(text) for name, text in launch.files.items()}
        if launch.build:
            recording.setup["build"] = launch.build
        overruns = self.wire.overruns() if self.wire else 0
        if overruns:
            recording.link_fault = f"the relay fell behind and lost {overruns} packets"
        return recording

    def failed(self, failure: Exception) -> Recording:
        """Return the recording of a failed run. A server's death outranks what the client saw."""
        cause = self._redactor.cause(self._death(wait_s=_DYING_S) or str(failure))
        logs = [self.scratch / name for name in LOGS]
        ends = {log.name: self._redactor.end_of(log) for log in logs if log.exists()}
        return Recording(ends, facts={"client_cores": len(self.client_cpus)}, failure=cause)

    def require_alive(self) -> None:
        """Raise RunFailed if the server or the link has died."""
        death = self._death()
        if death:
            raise RunFailed(death)

    def _death(self, wait_s: float = 0) -> str:
        """Return how the server or the link ended; empty while they live."""
        try:
            status = self._process.wait(wait_s) if self._process else None
        except subprocess.TimeoutExpired:
            status = None
        if status is None:
            return self.wire.death() if self.wire else ""
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        return f"the server {how}; see server.log"


def _allow_open_files(wanted: int) -> None:
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(wanted, hard_limit), hard_limit))
