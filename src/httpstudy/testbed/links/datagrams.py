"""Measuring the delay, loss and rate of one direction of a link, with UDP datagrams."""

import itertools
import math
import select
import socket
import statistics
import struct
import time
from collections.abc import Sequence
from typing import NamedTuple

from httpstudy.testbed.conditions.link import Way
from httpstudy.testbed.links.packets import BUFFER_BYTES, receive_stamped, stamp_arrivals
from httpstudy.testbed.system.errors import RunFailed
from httpstudy.testbed.system.network import MTU

_SENT_AT = struct.Struct("d")  # how every datagram begins
_HEADER_BYTES = 28  # of IP and UDP
_SMALL_BYTES = _HEADER_BYTES + _SENT_AT.size

_DELAY_PACKETS = 40
_DELAY_GAP_S = 0.005
_LOSS_S = 1
_LOSS_GAP_S = 0.0002
_FEWEST_LOSS_PACKETS = 200
_RATE_S = 0.7
_FEWEST_RATE_PACKETS = 40
_RATE_STRETCHES = 5
_GRACE_S = 0.25  # for the last packet, beyond when it should arrive


class Trip(NamedTuple):
    """The times of day at which one packet set out and arrived."""

    sent: float
    arrived: float


def udp_socket(address: str) -> socket.socket:
    """Return a socket at an address of this namespace, for either end of a `DatagramProbe`."""
    end = socket.socket(type=socket.SOCK_DGRAM)
    end.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, BUFFER_BYTES)
    end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, BUFFER_BYTES)
    stamp_arrivals(end)
    end.bind((address, 0))
    return end


class DatagramProbe:
    """One direction of a link. Both ends read one clock, and the kernel stamps each arrival."""

    def __init__(self, way: Way, sender: socket.socket, receiver: socket.socket) -> None:
        self._way = way
        self._sender = sender
        self._receiver = receiver
        self._small_s = _SMALL_BYTES / way.bytes_per_s  # what the rate takes to send a small one

    def delay_s(self) -> float:
        """Return the median trip of lone small packets, less the time that sending one takes."""
        gap_s = max(_DELAY_GAP_S, 2 * self._small_s)
        trips = self._send(_DELAY_PACKETS, _SMALL_BYTES, gap_s)
        return statistics.median(trip.arrived - trip.sent for trip in trips) - self._small_s

    def sent_and_lost(self) -> tuple[int, int]:
        """Return how many small packets were sent, and how many of them were lost.

        They go at no more than half the rate, so that the queue drops none.
        """
        gap_s = max(_LOSS_GAP_S, 2 * self._small_s)
        count = max(_FEWEST_LOSS_PACKETS, round(_LOSS_S / gap_s))
        trips = self._send(count, _SMALL_BYTES, gap_s)
        return count, count - len(trips)

    def mbit_per_s(self) -> float | None:
        """Return the rate at which full packets arrive, or None where it has no limit.

        They are sent a third faster than the link can carry those that it does not lose.
        """
        if math.isinf(self._way.bytes_per_s):
            return None
        filling_gap_s = MTU / self._way.bytes_per_s * (1 - self._way.loss)
        gap_s = filling_gap_s * 3 / 4
        count = max(_FEWEST_RATE_PACKETS, round(_RATE_S / gap_s))
        trips = self._send(count, MTU, gap_s)
        first_fifth = len(trips) // 5  # in which no queue stands yet
        packets_per_s = steady_rate([trip.arrived for trip in trips[first_fifth:]])
        return round(packets_per_s * MTU * 8 / 1e6, 4)

    def _send(self, count: int, size: int, gap_s: float) -> list[Trip]:
        """Send packets of `size` bytes at an even pace, and return the trips of those that come."""
        trips: list[Trip] = []
        address = self._receiver.getsockname()
        began = time.monotonic()
        for number in range(count):
            self._receive(trips, until=began + number * gap_s, expected=count)
            datagram = _SENT_AT.pack(time.time()).ljust(size - _HEADER_BYTES)
            self._sender.sendto(datagram, address)

        sending_s = size / self._way.bytes_per_s
        queued_s = min(self._way.queue_s, count * sending_s / 2)
        last_trip_s = self._way.delay_s + queued_s + 2 * sending_s
        self._receive(trips, until=time.monotonic() + last_trip_s + _GRACE_S, expected=count)
        if not trips:
            raise RunFailed("no packet arrived")
        return trips

    def _receive(self, trips: list[Trip], until: float, expected: int) -> None:
        """Add arrivals to `trips` until a moment, or until all that are expected have come."""
        while len(trips) < expected:
            try:
                datagram, arrived = receive_stamped(self._receiver)
            except BlockingIOError:
                left_s = until - time.monotonic()
                if left_s <= 0:
                    return
                select.select([self._receiver], [], [], left_s)
            else:
                (sent,) = _SENT_AT.unpack_from(datagram)
                trips.append(Trip(sent, arrived))


def steady_rate(arrivals: Sequence[float]) -> float:
    """Return the packets per second, from the times of their arrivals.

    It is the median of five stretches, so that one stall of the machine does not change it.
    """
    packets_per_stretch = (len(arrivals) - 1) // _RATE_STRETCHES
    if packets_per_stretch < 1:
        raise RunFailed("too few packets arrived")
    edges = arrivals[::packets_per_stretch]
    stretches_s = [end - start for start, end in itertools.pairwise(edges)]
    return packets_per_stretch / statistics.median(stretches_s)
