"""A link that is up: a server's namespace, a client's, and what lies between them."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from multiprocessing.connection import Connection

from httpstudy.testbed import network
from httpstudy.testbed.conditions import Level, RunFailed
from httpstudy.testbed.links import netem
from httpstudy.testbed.links.link import Link
from httpstudy.testbed.links.namespaces import Namespace
from httpstudy.testbed.links.relay import Rebinding, relay
from httpstudy.testbed.processes import Child, contained, die_with_parent
from httpstudy.testbed.sites import MOST_HOSTS

CLIENT_ADDRESS, MOVED_ADDRESS = "10.77.0.1", "10.76.0.2"
SERVER_ADDRESSES = tuple(f"10.77.1.{host + 1}" for host in range(MOST_HOSTS))
_CLIENT_MAC, _SERVER_MAC = "02:00:00:00:00:01", "02:00:00:00:00:02"
_RELAY_DIED = "the link's relay died"


class Wire:
    """Made in a contained process, whose own private network becomes the server's.

    Neither end has a route to anywhere but the other.
    """

    def __init__(
        self,
        link: Link,
        use_netem: bool,
        relay_cpus: Sequence[int],
        tcp: Mapping[str, Level] | None = None,
        move_after_bytes: int | None = None,
    ) -> None:
        self.server, self.client = Namespace(), Namespace.new()
        self._relay: Child | None = None
        if link.shaped or move_after_bytes:
            middle = Namespace.new()
            for name, end in (("server", self.server), ("client", self.client)):
                middle.run("ip", _pair(name, end), *_raised(name), peer=end)
            if use_netem and not move_after_bytes:
                self.shaper = "netem"
                middle.run("ip", *netem.BRIDGE)
                middle.run("tc", *netem.queues(link))
            elif link.only_rates and not move_after_bytes and _limit_rates(middle, link):
                self.shaper = "tbf"
            else:
                self.shaper = "relay"
                work = partial(_be_relay, middle, link, relay_cpus, move_after_bytes)
                self._relay = Child(work)
                self._relay.receive()
        else:
            self.shaper = "none"
            self.server.run("ip", _pair("wire", self.client), peer=self.client)
        self._configure(tcp or {})

    def _configure(self, tcp: Mapping[str, Level]) -> None:
        options = f"congctl {tcp.get('congestion_control', 'cubic')}"
        if window := tcp.get("initial_window"):
            options += f" initcwnd {window} initrwnd {max(int(window), 44)}"
        ends = (
            (self.server, _SERVER_MAC, SERVER_ADDRESSES, CLIENT_ADDRESS, _CLIENT_MAC),
            (self.client, _CLIENT_MAC, [CLIENT_ADDRESS], SERVER_ADDRESSES[0], _SERVER_MAC),
        )
        for end, mac, addresses, peer, peer_mac in ends:
            end.send_whole_packets("wire")
            end.run(
                "ip",
                "link set dev lo up",
                f"link set dev wire address {mac}",
                *(f"address add {address}/32 dev wire" for address in addresses),
                *_raised("wire"),
                f"neighbour add {peer} lladdr {peer_mac} dev wire nud permanent",
                f"route add 10.76.0.0/15 via {peer} dev wire onlink {options}",
            )
            _tune(end, tcp)
        with self.client.entered():
            network.widen_limits()

    def counters(self) -> list[str]:
        """Each end's line of /proc/net/dev, after its name."""
        return [
            f"{name} {line.strip()}"
            for name, end in (("server", self.server), ("client", self.client))
            for line in end.read("net/dev").splitlines()
            if line.strip().startswith("wire:")
        ]

    def death(self) -> str:
        """Empty while the link lives. A relay says nothing unasked, until it ends."""
        return _RELAY_DIED if self._relay and self._relay.channel.poll() else ""

    def overruns(self) -> int:
        """Packets lost because the relay fell behind, since this was last asked."""
        if not self._relay:
            return 0
        try:
            self._relay.channel.send("overruns")
            return int(self._relay.receive())
        except OSError:
            raise RunFailed(_RELAY_DIED) from None


def _pair(name: str, end: Namespace) -> str:
    return f"link add name {name} type veth peer name wire netns {end.path}"


def _raised(device: str) -> list[str]:
    """With no IPv6 address, a device sends nothing of its own accord."""
    return [f"link set dev {device} addrgenmode none", f"link set dev {device} up"]


def _limit_rates(middle: Namespace, link: Link) -> bool:
    """In the kernel, if it can: the relay would take half a core at 100 Mbit/s."""
    try:
        middle.run("ip", netem.BRIDGE[0])
        middle.run("tc", *netem.buckets(link))
    except (RunFailed, OSError):
        return False
    middle.run("ip", *netem.BRIDGE[1:])
    return True


def _tune(end: Namespace, tcp: Mapping[str, Level]) -> None:
    if "slow_start_after_idle" in tcp:
        end.set("ipv4/tcp_slow_start_after_idle", str(int(tcp["slow_start_after_idle"] == "on")))
    if "tcp_buffer_kib" in tcp:
        size = int(tcp["tcp_buffer_kib"]) * 1024
        for name in ("tcp_rmem", "tcp_wmem"):
            end.set(f"ipv4/{name}", f"4096 {size} {size}")
    if tcp.get("pacing") == "on":
        end.run("tc", "qdisc add dev wire root fq")


def _be_relay(
    middle: Namespace, link: Link, cpus: Sequence[int], move_after: int | None, channel: Connection
) -> None:
    die_with_parent()
    os.sched_setaffinity(0, cpus)
    middle.enter()
    rebinding = Rebinding(move_after, CLIENT_ADDRESS, MOVED_ADDRESS) if move_after else None
    relay(link, rebinding, channel)


def obstacle(use_netem: bool = False, tcp: Mapping[str, Level] | None = None) -> str:
    """Why such a link cannot be made here, found by making one. Empty if it can."""

    def attempt(_: object) -> str:
        try:
            network.enter_private_network()
            Wire(Link(1, 1, 1), use_netem, sorted(os.sched_getaffinity(0)), tcp)
        except (OSError, RunFailed) as error:
            return " ".join(str(error).split())
        return ""

    return contained(attempt)
