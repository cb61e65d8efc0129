"""The commands that make the kernel shape a link, in the namespace between its two ends."""

import math

from httpstudy.testbed.links.link import Link, Way
from httpstudy.testbed.links.relay import ETHERNET_BYTES
from httpstudy.testbed.network import MTU

BRIDGE = (
    "link add name between type bridge mcast_snooping 0",
    "link set dev between addrgenmode none",
    "link set dev server master between",
    "link set dev client master between",
    "link set dev between up",
)


def queues(link: Link) -> list[str]:
    """For `tc`. Each device is named for the end that it leads to."""
    return [*_queue("client", link.down), *_queue("server", link.up)]


def _queue(device: str, way: Way) -> list[str]:
    """netem's own limit counts packets, delayed ones too, so tbf holds the queue, in bytes."""
    commands = [
        f"qdisc add dev {device} root handle 1: netem limit 1000000 "
        f"delay {way.delay_s * 1e6:.0f}us loss {way.loss * 100:.6f}%"
    ]
    if math.isfinite(way.bytes_per_s):
        commands.append(f"qdisc add dev {device} parent 1: {_bucket(way, 0.0005)}")
    return commands


def buckets(link: Link) -> list[str]:
    """For a link that has only its two rates, which needs no netem.

    A bucket holds 2 ms, since at 100 Mbit/s a smaller one overflows whenever its timer is late.
    """
    ways = {"client": link.down, "server": link.up}
    return [f"qdisc add dev {device} root {_bucket(way, 0.002)}" for device, way in ways.items()]


def _bucket(way: Way, burst_s: float) -> str:
    frame = MTU + ETHERNET_BYTES
    rate = way.bytes_per_s * frame / MTU  # tbf counts the Ethernet header
    burst = max(frame + 100, rate * burst_s)
    return f"tbf rate {rate * 8:.0f}bit burst {burst:.0f} limit {rate * way.queue_s + frame:.0f}"
