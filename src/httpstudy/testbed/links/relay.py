"""Rate, queue, delay and loss in user space, for kernels without netem."""

import ctypes
import gc
import math
import os
import random
import select
import socket
import struct
from collections import deque
from contextlib import suppress
from multiprocessing.connection import Connection
from time import monotonic, time

from httpstudy.testbed.links.link import Link, Way
from httpstudy.testbed.processes import LIBC

ETHERNET_BYTES = 14
_IPV4, _SOL_PACKET, _PACKET_STATISTICS, _PR_SET_TIMERSLACK = 0x0800, 263, 6, 29
_SOURCE, _DESTINATION = slice(26, 30), slice(30, 34)
SO_TIMESTAMPNS = 35
_EARLY_S = 75e-6  # about what waking up and sending take
_BATCH = 16  # packets taken from one side before the other side and the clock get a turn


class Lane:
    """The packets under way in one direction."""

    def __init__(self, way: Way, chance: random.Random) -> None:
        self._way, self._chance = way, chance
        self._free_at = 0.0  # when the last queued packet will have left
        self._frames: deque[tuple[float, bytes]] = deque()

    def offer(self, frame: bytes, now: float) -> None:
        rate, delay_s, queue_s, loss = self._way
        if (loss and self._chance.random() < loss) or self._free_at - now > queue_s:
            return
        self._free_at = max(self._free_at, now) + (len(frame) - ETHERNET_BYTES) / rate
        self._frames.append((self._free_at + delay_s, frame))

    @property
    def due(self) -> float:
        return self._frames[0][0] if self._frames else math.inf

    def take(self) -> bytes:
        return self._frames.popleft()[1]


class Rebinding:
    """A NAT at the server's end of the link, which gives the client a new address once.

    The 16-bit words of both addresses have the same sum, so every checksum stays right.
    """

    def __init__(self, after_bytes: int, old: str, new: str) -> None:
        self._left = after_bytes
        self._old, self._new = socket.inet_aton(old), socket.inet_aton(new)

    def from_server(self, frame: bytes) -> bytes | None:
        if self._left > 0:
            self._left -= len(frame)
            return frame
        if frame[_DESTINATION] != self._new:
            return None
        return frame[: _DESTINATION.start] + self._old + frame[_DESTINATION.stop :]

    def to_server(self, frame: bytes) -> bytes:
        if self._left > 0:
            return frame
        return frame[: _SOURCE.start] + self._new + frame[_SOURCE.stop :]


def relay(link: Link, rebinding: Rebinding | None, channel: Connection) -> None:
    """Carry packets between the devices `server` and `client`.

    Each message on `channel` is answered with the number of packets, since the last one, that the
    kernel dropped because the relay fell behind.
    """
    _be_punctual()
    server, client = listen("server"), listen("client")
    down, up = Lane(link.down, random.Random()), Lane(link.up, random.Random())
    watched: list[socket.socket | Connection] = [server, client, channel]
    channel.send("ready")
    while True:
        wait_s = min(max(min(down.due, up.due) - _EARLY_S - monotonic(), 0), 60)
        for ready in select.select(watched, [], [], wait_s)[0]:
            if not isinstance(ready, socket.socket):
                channel.recv()
                channel.send(overruns(server) + overruns(client))
                continue
            with suppress(BlockingIOError):
                for _ in range(_BATCH):
                    frame, arrived = stamped(ready)
                    arrived += monotonic() - time()
                    if ready is client:
                        up.offer(frame, arrived)
                    elif passed := rebinding.from_server(frame) if rebinding else frame:
                        down.offer(passed, arrived)
        now = monotonic() + _EARLY_S
        while down.due <= now:
            client.send(down.take())
        while up.due <= now:
            server.send(rebinding.to_server(up.take()) if rebinding else up.take())


def stamped(receiver: socket.socket) -> tuple[bytes, float]:
    """A waiting packet, and the time of day at which the kernel took it in."""
    packet, stamps, _, _ = receiver.recvmsg(2048, 64, socket.MSG_DONTWAIT)
    seconds, nanoseconds = struct.unpack("ll", stamps[0][2])
    return packet, seconds + nanoseconds / 1e9


def _be_punctual() -> None:
    gc.disable()
    LIBC.prctl(_PR_SET_TIMERSLACK, ctypes.c_ulong(1))
    with suppress(PermissionError):  # for root alone; calibration shows whether it was needed
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))


def listen(device: str, protocol: int = _IPV4) -> socket.socket:
    tap = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
    tap.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**24)
    tap.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
    tap.bind((device, protocol))
    return tap


def overruns(tap: socket.socket) -> int:
    return int(struct.unpack("II", tap.getsockopt(_SOL_PACKET, _PACKET_STATISTICS, 8))[1])
