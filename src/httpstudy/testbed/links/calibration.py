"""Measuring a link with UDP datagrams, and saying where it misses what was asked."""

import itertools
import math
import os
import select
import socket
import statistics
import struct
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from scipy.special import bdtr, bdtrc

from httpstudy.testbed import network
from httpstudy.testbed.conditions import RunFailed
from httpstudy.testbed.links.link import Link, Way
from httpstudy.testbed.links.relay import SO_TIMESTAMPNS, stamped
from httpstudy.testbed.links.wire import CLIENT_ADDRESS, SERVER_ADDRESSES, Wire
from httpstudy.testbed.processes import contained

TOLERANCE = 0.05
LOSS_CONFIDENCE = 0.999  # a plan has many links, and each is tested in both directions
_HEADERS, _SMALL = 28, 36  # bytes: IP and UDP, and those with a time stamp


def calibrate(
    link: Link, use_netem: bool, relay_cpus: Sequence[int], probe_cpus: Sequence[int]
) -> dict[str, Any]:
    """The link as asked for and as measured, and its `fault`, which is empty if they agree."""

    def work(_: object) -> dict[str, Any]:
        network.enter_private_network()
        os.sched_setaffinity(0, probe_cpus)
        try:
            wire = Wire(link, use_netem, relay_cpus)
            measured = _measure(link, wire)
        except (RunFailed, OSError) as failure:
            return {"fault": f"the link could not be measured: {' '.join(str(failure).split())}"}
        fault = "; ".join(faults(link, measured))
        return {"shaper": wire.shaper, "measured": measured, "fault": fault}

    return {"target": asdict(link), **contained(work)}


def faults(link: Link, measured: dict[str, Any]) -> Iterator[str]:
    for name in ("rtt_ms", "down_mbit_per_s", "up_mbit_per_s"):
        target = getattr(link, name)
        if target and not abs(measured[name] / target - 1) <= TOLERANCE:
            yield f"{name} was {measured[name]:g}, not {target:g}"
    for name, way in (("down", link.down), ("up", link.up)):
        sent, lost = measured[f"{name}_sent"], measured[f"{name}_lost"]
        at_least = bdtrc(lost - 1, sent, way.loss) if lost else 1
        if min(bdtr(lost, sent, way.loss), at_least) < (1 - LOSS_CONFIDENCE) / 2:
            yield f"{name}_loss_percent was {100 * lost / sent:.3g}, not {100 * way.loss:g}"


def steady_rate(arrivals: Sequence[float]) -> float:
    """Packets a second: the median of five stretches, so that one stall of the machine is none."""
    if not (step := (len(arrivals) - 1) // 5) > 0:
        raise RunFailed("too few packets arrived")
    spans = (end - start for start, end in itertools.pairwise(arrivals[::step]))
    return step / statistics.median(spans)


def _measure(link: Link, wire: Wire) -> dict[str, Any]:
    with wire.server.entered():
        server = _socket(SERVER_ADDRESSES[0])
    with wire.client.entered():
        client = _socket(CLIENT_ADDRESS)
    measured: dict[str, Any] = {}
    rtt_s = 0.0
    for name, way, ends in (
        ("down", link.down, (server, client)),
        ("up", link.up, (client, server)),
    ):
        probe = _Probe(way, *ends)
        rtt_s += probe.delay_s()
        measured[f"{name}_sent"], measured[f"{name}_lost"] = probe.losses()
        measured[f"{name}_mbit_per_s"] = probe.mbit_per_s()
    if death := wire.death():
        raise RunFailed(death)
    return {"rtt_ms": round(rtt_s * 1000, 3), **measured}


def _socket(address: str) -> socket.socket:
    end = socket.socket(type=socket.SOCK_DGRAM)
    for option in (socket.SO_RCVBUF, socket.SO_SNDBUF):
        end.setsockopt(socket.SOL_SOCKET, option, 2**24)
    end.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
    end.bind((address, 0))
    return end


class _Probe:
    """One direction of a link. Both ends read one clock, and the kernel stamps each arrival."""

    def __init__(self, way: Way, sender: socket.socket, receiver: socket.socket) -> None:
        self._way, self._sender, self._receiver = way, sender, receiver
        self._small_s = _SMALL / way.bytes_per_s

    def delay_s(self) -> float:
        """The median of lone small packets, less the time that the rate takes to send one."""
        trips = self._send(40, _SMALL, max(0.005, 2 * self._small_s))
        return statistics.median(arrived - sent for sent, arrived in trips) - self._small_s

    def losses(self) -> tuple[int, int]:
        """Small packets at no more than half the rate, so that the queue drops none."""
        gap_s = max(0.0002, 2 * self._small_s)
        count = max(200, round(1 / gap_s))
        return count, count - len(self._send(count, _SMALL, gap_s))

    def mbit_per_s(self) -> float | None:
        """Full packets, a third faster than the link can carry those that it does not lose."""
        if math.isinf(self._way.bytes_per_s):
            return None
        gap_s = network.MTU / self._way.bytes_per_s * (1 - self._way.loss) * 0.75
        trips = self._send(max(40, round(0.7 / gap_s)), network.MTU, gap_s)
        arrivals = [arrived for _, arrived in trips[len(trips) // 5 :]]  # once a queue stands
        return round(steady_rate(arrivals) * network.MTU * 8e-6, 4)

    def _send(self, count: int, size: int, gap_s: float) -> list[tuple[float, float]]:
        """When each packet that arrived was sent, and when it arrived."""
        trips: list[tuple[float, float]] = []
        address, began = self._receiver.getsockname(), time.monotonic()
        for number in range(count):
            self._receive(trips, began + number * gap_s)
            self._sender.sendto(struct.pack("d", time.time()).ljust(size - _HEADERS), address)
        queued_s = min(self._way.queue_s, count * size / self._way.bytes_per_s / 2)
        last_s = self._way.delay_s + queued_s + 2 * size / self._way.bytes_per_s
        self._receive(trips, time.monotonic() + last_s + 0.25, enough=count)
        if not trips:
            raise RunFailed("no packet arrived")
        return trips

    def _receive(self, trips: list[tuple[float, float]], until: float, enough: int = -1) -> None:
        while True:
            with suppress(BlockingIOError):
                while True:
                    packet, arrived = stamped(self._receiver)
                    trips.append((struct.unpack_from("d", packet)[0], arrived))
            if len(trips) == enough or (left_s := until - time.monotonic()) <= 0:
                return
            select.select([self._receiver], [], [], left_s)
