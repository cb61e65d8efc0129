"""A link that is up: a server's namespace, a client's, and what lies between them."""

import os
from collections.abc import Mapping, Sequence
from multiprocessing.connection import Connection
from pathlib import Path

from httpstudy.testbed.conditions.condition import Level
from httpstudy.testbed.conditions.link import Link
from httpstudy.testbed.conditions.sites import MOST_HOSTS
from httpstudy.testbed.links import netem
from httpstudy.testbed.links.ends import DEVICE, End, bring_up, configure
from httpstudy.testbed.links.namespaces import Namespace
from httpstudy.testbed.links.relay import Rebinding, Relay
from httpstudy.testbed.system import network
from httpstudy.testbed.system.errors import RunFailed
from httpstudy.testbed.system.processes import Child, contained, die_with_parent

CLIENT_ADDRESS = "10.77.0.1"
MOVED_ADDRESS = "10.76.0.2"  # the client's, after a change of address
SERVER_ADDRESSES = tuple(f"10.77.1.{host + 1}" for host in range(MOST_HOSTS))
_CLIENT_MAC = "02:00:00:00:00:01"
_SERVER_MAC = "02:00:00:00:00:02"
_RELAY_DIED = "the link's relay died"


class Wire:
    """Made in a contained process, whose own private network becomes the server's.

    Neither end has a route to anywhere but the other. `shaper` names what lies between them:
    "none", "netem", "tbf" or "relay".
    """

    def __init__(
        self,
        link: Link,
        use_netem: bool,
        relay_cpus: Sequence[int],
        tcp: Mapping[str, Level] | None = None,
        move_after_bytes: int | None = None,
    ) -> None:
        self.server = Namespace()
        self.client = Namespace.new()
        self._relay: Child | None = None
        if link.shaped or move_after_bytes:
            self.shaper = self._join_through_shaper(link, use_netem, relay_cpus, move_after_bytes)
        else:
            self.shaper = "none"
            self.server.run("ip", _add_veth(DEVICE, to=self.client), peer=self.client)

        server_end = End(self.server, _SERVER_MAC, SERVER_ADDRESSES)
        client_end = End(self.client, _CLIENT_MAC, [CLIENT_ADDRESS])
        configure(server_end, peer=client_end, tcp=tcp or {})
        configure(client_end, peer=server_end, tcp=tcp or {})
        with self.client.entered():
            network.widen_limits()

    def counters(self) -> list[str]:
        """Return each end's line of /proc/net/dev, after the end's name."""
        lines = []
        for name, end in self._ends().items():
            for line in end.device_counters():
                if line.startswith(f"{DEVICE}:"):
                    lines.append(f"{name} {line}")
        return lines

    def death(self) -> str:
        """Return how the link ended, or '' while it lives."""
        if self._relay and self._relay.channel.poll():  # it says nothing unasked, until it ends
            return _RELAY_DIED
        return ""

    def overruns(self) -> int:
        """Return how many packets the relay lost by falling behind, since this was last asked."""
        if not self._relay:
            return 0
        try:
            self._relay.channel.send("overruns")
            return int(self._relay.receive())
        except OSError:
            raise RunFailed(_RELAY_DIED) from None

    def _ends(self) -> dict[str, Namespace]:
        return {"server": self.server, "client": self.client}

    def _join_through_shaper(
        self, link: Link, use_netem: bool, relay_cpus: Sequence[int], move_after_bytes: int | None
    ) -> str:
        """Join the ends through a namespace that shapes the link, and return the shaper's name."""
        middle = Namespace.new()
        for name, end in self._ends().items():
            middle.run("ip", _add_veth(name, to=end), *bring_up(name), peer=end)

        rebinding = None
        if move_after_bytes:  # which only the relay can do
            rebinding = Rebinding(move_after_bytes, old=CLIENT_ADDRESS, new=MOVED_ADDRESS)
        elif use_netem:
            middle.run("ip", netem.ADD_BRIDGE, *netem.JOIN_BRIDGE)
            middle.run("tc", *netem.netem_commands(link))
            return "netem"
        elif link.only_rates and _try_token_buckets(middle, link):
            return "tbf"
        self._relay = _start_relay(middle, link, rebinding, relay_cpus)
        return "relay"


def _add_veth(name: str, to: Namespace) -> str:
    """Return the command of `ip` that adds a device, whose twin is the DEVICE of an end."""
    return f"link add name {name} type veth peer name {DEVICE} netns {to.path}"


def _try_token_buckets(middle: Namespace, link: Link) -> bool:
    """Limit the rates in the kernel, and return whether it could.

    The relay would take half a core at 100 Mbit/s.
    """
    try:
        middle.run("ip", netem.ADD_BRIDGE)
        middle.run("tc", *netem.rate_commands(link))
    except (RunFailed, OSError):
        return False
    middle.run("ip", *netem.JOIN_BRIDGE)
    return True


def _start_relay(
    middle: Namespace, link: Link, rebinding: Rebinding | None, cpus: Sequence[int]
) -> Child:
    """Return the relay's process, once it carries packets."""

    def be_relay(channel: Connection) -> None:
        die_with_parent()
        os.sched_setaffinity(0, cpus)
        middle.enter()
        Relay(link, rebinding).run(channel)

    relay = Child(be_relay)
    relay.receive()
    return relay


def obstacle(use_netem: bool = False, tcp: Mapping[str, Level] | None = None) -> str:
    """Return why such a link cannot be made here, or '' if it can. It is found by making one."""

    def attempt(_scratch: Path) -> str:
        link = Link(down_mbit_per_s=1, up_mbit_per_s=1, rtt_ms=1)
        try:
            network.enter_private_network()
            Wire(link, use_netem, sorted(os.sched_getaffinity(0)), tcp)
        except (OSError, RunFailed) as error:
            return " ".join(str(error).split())
        return ""

    return contained(attempt)
