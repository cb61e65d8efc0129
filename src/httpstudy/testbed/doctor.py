"""What measuring needs, whether this machine has it, and how to get it."""

import os
import resource
import shutil
import socket
from collections.abc import Iterator
from typing import NamedTuple

import pycurl

from httpstudy.testbed.clients.generator import Generator
from httpstudy.testbed.clients.modes import MODES
from httpstudy.testbed.conditions.condition import Condition
from httpstudy.testbed.links import wire
from httpstudy.testbed.plan import Plan
from httpstudy.testbed.plan.client_tables import shipped_clients
from httpstudy.testbed.servers import BUILT_IN
from httpstudy.testbed.servers.base import DEFAULT_UDP_BUFFER_KIB, Server
from httpstudy.testbed.servers.command import Running
from httpstudy.testbed.stage import confinement
from httpstudy.testbed.stage.machine import Machine
from httpstudy.testbed.system.sockets import largest_udp_buffer_kib, may_force_buffers
from httpstudy.testbed.system.templates import hide

_INSTALL = {
    "caddy": "conda install -c conda-forge caddy, or `make tools` in a checkout",
    "nginx": "apt-get install nginx on Debian 13, or `make tools` in a checkout",
    "nghttpd": "apt-get install nghttp2-server, or `make tools` in a checkout",
    "apache": "apt-get install apache2-bin, or `make tools` in a checkout",
    "openlitespeed": "install it as openlitespeed.org describes, and put its program on PATH",
    "proxygen": "build its sample server hq as its README describes, and put that on PATH",
    "pmap": "apt-get install procps",
    "lsof": "apt-get install lsof",
}
# Those that the plans `quick` and `thesis` do not need, each with a protocol that it speaks.
_EXTRA_SERVERS = {"nghttpd": "h2", "apache": "h1.1", "openlitespeed": "h3", "proxygen": "h3"}
_SPARE_DESCRIPTORS = 100
_THESIS_CONNECTIONS = 2000  # the most that it opens


class Finding(NamedTuple):
    """One line of the doctor's report."""

    subject: str
    detail: str
    remedy: str = ""  # empty if all is well
    blocks: bool = False  # if not, measuring goes on with less


def examine(machine: Machine, plan: Plan | None = None) -> list[Finding]:
    """Return what the plan needs, and whether the machine has it.

    Without a plan that is all that the shipped plans need, and only the thesis's needs block.
    """
    findings: list[Finding] = []
    if plan:
        findings += [*_variables(plan), *_schemes(plan), *_host(plan), *_planned_servers(plan)]
    else:
        findings += _built_in_servers()
    findings.append(_libcurl(plan))
    findings += _probes(machine, plan)
    findings += _loopback(machine, plan)
    findings += [_cores(machine, plan), _udp_buffer(plan), _open_files(plan)]
    findings += _links(machine, plan)
    findings += _generators(plan)
    if plan:
        findings += _limits(plan)
    return findings


def _variables(plan: Plan) -> Iterator[Finding]:
    owners: list[Server | Condition] = [*plan.servers.values(), *plan.conditions]
    for name in sorted({name for owner in owners for name in owner.variables}):
        if not os.environ.get(name):  # CI gives an empty value for a secret that it withholds
            yield Finding(f"{{env:{name}}}", "not set, or empty", f"export {name}=...", blocks=True)


def _schemes(plan: Plan) -> Iterator[Finding]:
    """Yield the first running server whose url contradicts its scenario's `scheme`."""
    for condition in plan.conditions:
        server, scheme = plan.servers[condition.server], condition.factors.get("scheme")
        if not isinstance(server, Running) or scheme not in ("http", "https"):
            continue
        url = server.at(condition.factors).url
        if url and not url.lower().startswith(f"{scheme}:"):
            detail = f"its url is not {scheme}"
            yield Finding(condition.server, detail, "correct scheme", blocks=True)
            return


def _host(plan: Plan) -> Iterator[Finding]:
    if plan.loopback != "host":
        return
    try:
        socket.create_server((plan.host, 0)).close()
    except OSError:
        detail = f"{plan.host} is no address of this machine"
        yield Finding("host", detail, "see `ip a`", blocks=True)


def _built_in_servers() -> Iterator[Finding]:
    for name, server in BUILT_IN.items():
        obstacle = server.obstacle(_EXTRA_SERVERS.get(name, "h3"))
        if obstacle:
            yield Finding(name, obstacle, _remedy_for(name), blocks=name not in _EXTRA_SERVERS)
        else:
            yield Finding(name, server.version() or "found")


def _planned_servers(plan: Plan) -> Iterator[Finding]:
    for name, server in plan.servers.items():
        uses = _distinct_uses(plan, name)
        obstacle = _first_obstacle(plan, uses)
        if not obstacle:
            yield Finding(name, plan.server_of(uses[0]).version() or "found")
            continue
        detail = hide(obstacle, server.variables)
        if name in plan.optional_servers:
            yield Finding(name, f"{detail}, so its runs are left out", _remedy_for(name))
        else:
            yield Finding(name, detail, _remedy_for(name), blocks=True)


def _distinct_uses(plan: Plan, server: str) -> list[Condition]:
    """Return one condition for each protocol and set-up in which the plan uses a server."""
    factors = ["protocol", *plan.servers[server].controls]
    uses = {}
    for condition in plan.conditions:
        if condition.server == server:
            uses[tuple(condition.factors.get(name) for name in factors)] = condition
    return list(uses.values())


def _first_obstacle(plan: Plan, conditions: list[Condition]) -> str | None:
    for condition in conditions:
        obstacle = plan.server_of(condition).obstacle(condition.protocol)
        if obstacle:
            return obstacle
    return None


def _remedy_for(server: str) -> str:
    return _INSTALL.get(server, f"correct [servers.{server}]")


def _needs_h3(plan: Plan | None) -> bool:
    return not plan or any(condition.protocol == "h3" for condition in plan.conditions)


def _libcurl(plan: Plan | None) -> Finding:
    _age, version, _number, _host_system, features, *_ = pycurl.version_info()
    if _needs_h3(plan) and not features & pycurl.VERSION_HTTP3:
        remedy = "pip install --force-reinstall --only-binary :all: pycurl"
        return Finding("client", f"libcurl {version} has no HTTP/3", remedy, blocks=True)
    return Finding("client", f"libcurl {version}")


def _links(machine: Machine, plan: Plan | None) -> Iterator[Finding]:
    if plan and not plan.links:
        return
    obstacle = wire.obstacle(machine.netem)
    if obstacle:
        remedy = "apt-get install iproute2, and see that `unshare -Urn ip link add type veth` works"
        yield Finding("links", obstacle, remedy, blocks=bool(plan))
        return
    yield Finding("links", "shaped by netem" if machine.netem else "shaped by the relay (no netem)")
    if plan:
        yield from _tcp_settings(machine, plan)


def _tcp_settings(machine: Machine, plan: Plan) -> Iterator[Finding]:
    linked = [condition for condition in plan.conditions if condition.link]
    settings = dict.fromkeys(setting for condition in linked for setting in condition.tcp.items())
    remedy = "load the kernel's module for it (tcp_bbr), or leave it out of the plan"
    for name, level in settings:
        obstacle = wire.obstacle(machine.netem, {name: level})
        if obstacle:
            yield Finding(f"{name} = {level}", obstacle, remedy, blocks=True)


def _generators(plan: Plan | None) -> Iterator[Finding]:
    uses: dict[tuple[str, Generator], Condition | None] = {}
    if plan:
        for planned in plan.conditions:
            uses[planned.client or planned.mode, plan.generator_of(planned)] = planned
    else:
        uses = dict.fromkeys([*MODES.items(), *shipped_clients().items()])
    for (name, generator), condition in uses.items():
        obstacle = generator.obstacle(condition)
        if obstacle:
            detail, remedy = obstacle
            yield Finding(name, detail, remedy, blocks=bool(plan))
            continue
        version = generator.version()
        if version:
            yield Finding(name, version)


def _limits(plan: Plan) -> Iterator[Finding]:
    limits = {name: level for each in plan.conditions for name, level in each.limits.items()}
    if not limits:
        return
    obstacle = confinement.obstacle(limits)
    if obstacle:
        remedy = (
            f"measure as root, or name a control group of your own in {confinement.DELEGATED}; "
            "until then, runs with a limit are recorded as failed"
        )
        yield Finding("limits", obstacle, remedy)
    else:
        yield Finding("limits", "imposed by a control group")


def _probes(machine: Machine, plan: Plan | None) -> Iterator[Finding]:
    for probe in ("perf", "pmap", "lsof"):
        if plan and not any(probe in each.probes for each in plan.conditions):
            continue
        if probe in machine.probes:
            yield Finding(probe, "works")
        elif probe != "perf":
            yield Finding(probe, "not on PATH", _INSTALL[probe], blocks=True)
        elif shutil.which("perf"):
            remedy = "sysctl kernel.perf_event_paranoid=2, and a perf that suits the kernel"
            yield Finding(probe, "cannot count here, so CPU time comes from /proc", remedy)
        else:
            remedy = "apt-get install linux-perf"
            yield Finding(probe, "not on PATH, so CPU time comes from /proc", remedy)


def _loopback(machine: Machine, plan: Plan | None) -> Iterator[Finding]:
    if machine.private_network:
        yield Finding("network", "a private loopback with an MTU of 1500")
    elif not plan or plan.loopback == "private":
        remedy = "allow unprivileged user namespaces, so that `unshare -Urn true` works"
        yield Finding("network", "only the host's loopback, whose large MTU favours TCP", remedy)


def _cores(machine: Machine, plan: Plan | None) -> Finding:
    one_for_each = 2
    asked = plan.server_cores + (plan.client_cores or 1) if plan else one_for_each
    cpus = len(os.sched_getaffinity(0))
    if asked <= cpus:
        return Finding("cores", f"server on {machine.server_cpus}, client on {machine.client_cpus}")
    if asked == one_for_each:
        return Finding("cores", "server and client share one", "use a machine with two or more")
    remedy = "lower server_cores or client_cores"
    return Finding("cores", f"the plan needs {asked} of {cpus}", remedy, blocks=True)


def _udp_buffer(plan: Plan | None) -> Finding:
    wanted_kib = DEFAULT_UDP_BUFFER_KIB
    if plan:
        wanted_kib = max(
            int(condition.factors.get("udp_buffer_kib", DEFAULT_UDP_BUFFER_KIB))
            for condition in plan.conditions
        )
    allowed_kib = largest_udp_buffer_kib()
    if DEFAULT_UDP_BUFFER_KIB <= allowed_kib < wanted_kib and may_force_buffers():
        return Finding("UDP buffer", f"{wanted_kib} KiB, which root may force")
    detail = f"at most {allowed_kib} KiB"
    if wanted_kib <= allowed_kib or not _needs_h3(plan):
        return Finding("UDP buffer", detail)
    detail += ", so HTTP/3 may drop datagrams, and a run that sets more fails"
    rmem_max = wanted_kib * 1024 // 2  # Linux doubles it
    return Finding("UDP buffer", detail, f"sysctl net.core.rmem_max={rmem_max}")


def _open_files(plan: Plan | None) -> Finding:
    connections = _THESIS_CONNECTIONS
    if plan:
        connections = max(condition.most_open for condition in plan.conditions)
    needed = connections + _SPARE_DESCRIPTORS
    _, allowed = resource.getrlimit(resource.RLIMIT_NOFILE)
    if needed <= allowed:
        return Finding("open files", f"at most {allowed}")
    remedy = f"raise the hard limit (ulimit -Hn) to {needed}"
    return Finding("open files", f"at most {allowed}", remedy, blocks=True)
