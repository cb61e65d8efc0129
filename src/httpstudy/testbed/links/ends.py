"""Setting up one end of a link: its device, its addresses, its one route and its TCP."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from httpstudy.testbed.conditions.condition import Level
from httpstudy.testbed.links.namespaces import Namespace

DEVICE = "wire"  # as both ends name it
_LINK_NETWORK = "10.76.0.0/15"  # which holds every address of both ends
_LEAST_RECEIVE_WINDOW = 44  # segments
_LEAST_TCP_BUFFER_BYTES = 4096


class End(NamedTuple):
    namespace: Namespace
    mac: str
    addresses: Sequence[str]


def bring_up(device: str) -> list[str]:
    """Return the commands of `ip` that raise a device.

    It gets no IPv6 address, so that it sends nothing of its own accord.
    """
    return [f"link set dev {device} addrgenmode none", f"link set dev {device} up"]


def configure(end: End, peer: End, tcp: Mapping[str, Level]) -> None:
    """Give an end its addresses, a route to its peer, and the plan's settings of TCP."""
    gateway = peer.addresses[0]
    commands = ["link set dev lo up", f"link set dev {DEVICE} address {end.mac}"]
    for address in end.addresses:
        commands.append(f"address add {address}/32 dev {DEVICE}")
    commands += bring_up(DEVICE)
    commands += [
        f"neighbour add {gateway} lladdr {peer.mac} dev {DEVICE} nud permanent",
        f"route add {_LINK_NETWORK} via {gateway} dev {DEVICE} onlink {_route_options(tcp)}",
    ]
    end.namespace.turn_off_offloads(DEVICE)
    end.namespace.run("ip", *commands)
    _tune_tcp(end.namespace, tcp)


def _route_options(tcp: Mapping[str, Level]) -> str:
    """Return those settings of TCP that Linux keeps with a route."""
    options = f"congctl {tcp.get('congestion_control', 'cubic')}"
    initial_window = tcp.get("initial_window")
    if initial_window:
        receive_window = max(int(initial_window), _LEAST_RECEIVE_WINDOW)
        options += f" initcwnd {initial_window} initrwnd {receive_window}"
    return options


def _tune_tcp(namespace: Namespace, tcp: Mapping[str, Level]) -> None:
    if "slow_start_after_idle" in tcp:
        restarts = "1" if tcp["slow_start_after_idle"] == "on" else "0"
        namespace.set_sysctl("ipv4/tcp_slow_start_after_idle", restarts)
    if "tcp_buffer_kib" in tcp:
        size = int(tcp["tcp_buffer_kib"]) * 1024
        least_default_most = f"{_LEAST_TCP_BUFFER_BYTES} {size} {size}"
        namespace.set_sysctl("ipv4/tcp_rmem", least_default_most)
        namespace.set_sysctl("ipv4/tcp_wmem", least_default_most)
