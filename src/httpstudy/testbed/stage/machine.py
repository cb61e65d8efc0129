"""What this machine offers a measurement, and how it is described in a study."""

import hashlib
import os
import platform
import re
import shutil
import socket
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import pycurl

from httpstudy.testbed.links import wire
from httpstudy.testbed.probes.perf import perf_works
from httpstudy.testbed.system import network
from httpstudy.testbed.system.processes import contained
from httpstudy.testbed.system.programs import output_of
from httpstudy.testbed.system.sockets import largest_udp_buffer_kib

_CLIENT_CORES_PER_SERVER_CORE = 4


@dataclass(frozen=True)
class Machine:
    """Its CPUs as they are shared out, and what works on it."""

    server_cpus: list[int]
    client_cpus: list[int]
    probe_cpus: list[int]
    private_network: bool
    probes: frozenset[str]  # those that work here
    # Read here, since older kernels do not show it inside a namespace.
    udp_buffer_kib: int = field(default_factory=largest_udp_buffer_kib)

    @cached_property
    def netem(self) -> bool:
        """Whether netem works. It takes a link to find out, so ask only where one is wanted."""
        return self.private_network and not wire.obstacle(use_netem=True)

    @property
    def relay_cpus(self) -> list[int]:
        """A spare core, or else the server's, which has least to do behind a slow link."""
        has_spare = self.probe_cpus != self.client_cpus
        cpus = self.probe_cpus if has_spare else self.server_cpus
        return [cpus[-1]]

    @classmethod
    def survey(
        cls, server_cores: int = 1, client_cores: int | None = None, private: bool = True
    ) -> "Machine":
        """Return this machine, once its namespaces and probes have been tried."""
        private = private and network.private_network_works()

        def try_perf(scratch: Path) -> bool:
            if private:
                network.enter_private_network()
            return perf_works(scratch)

        probes = {name for name in ("pmap", "lsof") if shutil.which(name)}
        if contained(try_perf):
            probes.add("perf")
        cores = {cpu: _core_of(cpu) for cpu in sorted(os.sched_getaffinity(0))}
        server, client, probe = share_cpus(cores, server_cores, client_cores)
        return cls(server, client, probe, private_network=private, probes=frozenset(probes))

    def describe(self) -> dict[str, object]:
        """Return the provenance. `machine` changes with the host and set-up, but names neither."""
        model = re.search(r"^model name\s*: (.*)", _read("/proc/cpuinfo"), re.MULTILINE)
        facts = {
            "cpu": model[1] if model else platform.machine(),
            "cpu_model": _cpu_model(),
            "cpus": os.cpu_count(),
            "server_cpus": self.server_cpus,
            "client_cpus": self.client_cpus,
            "governor": _read("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor") or None,
            "kernel": platform.release(),
            "network": network.describe(self.private_network),
        }
        identity = f"{socket.gethostname()} {_read('/etc/machine-id')} {facts}"
        digest = hashlib.sha256(identity.encode()).hexdigest()[:6]
        return {"machine": f"{facts['cpu']} ({digest})", **facts, "versions": self._versions()}

    def _versions(self) -> dict[str, str]:
        versions = {
            "httpstudy": version("httpstudy"),
            "python": platform.python_version(),
            "client": pycurl.version,
        }
        for probe in sorted(self.probes):
            said = output_of(probe, "-v" if probe == "lsof" else "--version")
            number = re.search(r"\d+\.\d+[\w.-]*", said)
            versions[probe] = number[0] if number else ""
        return versions


class CpuShares(NamedTuple):
    server: list[int]
    client: list[int]
    probes: list[int]


def share_cpus(cores: dict[int, str], server_cores: int, client_cores: int | None) -> CpuShares:
    """Return the CPUs of the server, the client and the probes. `cores` gives each CPU's core.

    Two threads of one core slow each other, so second threads are used only for lack of cores.
    """
    first_thread: dict[str, int] = {}
    for cpu, core in cores.items():
        first_thread.setdefault(core, cpu)
    usable = sorted(first_thread.values())
    if len(usable) < server_cores + (client_cores or 1):
        usable += [cpu for cpu in cores if cpu not in usable]
    server = usable[:server_cores]
    rest = usable[server_cores:] or server
    client = rest[: client_cores or _CLIENT_CORES_PER_SERVER_CORE * server_cores]
    spare = rest[len(client) :]
    return CpuShares(server, client, probes=spare or client)


def _cpu_model() -> str:
    """Return the processor's numbers, since a virtual machine may name every generation alike."""
    first_cpu, _, _ = _read("/proc/cpuinfo").partition("\n\n")
    found = re.findall(r"(?m)^(cpu family|model|stepping|CPU part)\s*: (.*)", first_cpu)
    return ", ".join(f"{name} {value}" for name, value in found)


def _core_of(cpu: int) -> str:
    return _read(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list") or str(cpu)


def _read(path: str) -> str:
    with suppress(OSError):
        return Path(path).read_text().strip()
    return ""
