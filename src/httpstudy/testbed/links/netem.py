"""The commands that make the kernel shape a link, in the namespace between its two ends.

There, each device is named for the end that it leads to.
"""

import math

from httpstudy.testbed.conditions.link import Link, Way
from httpstudy.testbed.links.packets import ETHERNET_BYTES
from httpstudy.testbed.system.network import MTU

# For `ip`.
ADD_BRIDGE = "link add name between type bridge mcast_snooping 0"
JOIN_BRIDGE = (
    "link set dev between addrgenmode none",
    "link set dev server master between",
    "link set dev client master between",
    "link set dev between up",
)

_FRAME_BYTES = MTU + ETHERNET_BYTES
_SMALLEST_BURST_BYTES = _FRAME_BYTES + 100
_BURST_BEHIND_NETEM_S = 0.0005
_BURST_ALONE_S = 0.002  # at 100 Mbit/s a smaller bucket overflows whenever its timer is late


def netem_commands(link: Link) -> list[str]:
    """Return the commands of `tc` that give a link its delay, loss and rates."""
    return [*_netem_on("client", link.down), *_netem_on("server", link.up)]


def rate_commands(link: Link) -> list[str]:
    """Return the commands of `tc` for a link that has only its two rates, and needs no netem."""
    return [
        f"qdisc add dev client root {_token_bucket(link.down, _BURST_ALONE_S)}",
        f"qdisc add dev server root {_token_bucket(link.up, _BURST_ALONE_S)}",
    ]


def _netem_on(device: str, way: Way) -> list[str]:
    """Return the commands for one direction.

    netem's own limit counts packets, delayed ones too, so tbf holds the queue, in bytes.
    """
    netem = f"netem limit 1000000 delay {way.delay_s * 1e6:.0f}us loss {way.loss * 100:.6f}%"
    commands = [f"qdisc add dev {device} root handle 1: {netem}"]
    if math.isfinite(way.bytes_per_s):
        bucket = _token_bucket(way, _BURST_BEHIND_NETEM_S)
        commands.append(f"qdisc add dev {device} parent 1: {bucket}")
    return commands


def _token_bucket(way: Way, burst_s: float) -> str:
    bytes_per_s = way.bytes_per_s * _FRAME_BYTES / MTU  # tbf counts the Ethernet header
    burst_bytes = max(_SMALLEST_BURST_BYTES, bytes_per_s * burst_s)
    queue_bytes = bytes_per_s * way.queue_s + _FRAME_BYTES
    return f"tbf rate {bytes_per_s * 8:.0f}bit burst {burst_bytes:.0f} limit {queue_bytes:.0f}"
