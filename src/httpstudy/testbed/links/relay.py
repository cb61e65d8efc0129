"""Rate, queue, delay and loss in user space, for kernels without netem."""

import ctypes
import gc
import math
import os
import random
import select
import socket
from collections import deque
from contextlib import suppress
from multiprocessing.connection import Connection
from time import monotonic, time

from httpstudy.testbed.conditions.link import Link, Way
from httpstudy.testbed.links.packets import ETHERNET_BYTES, listen, overruns, receive_stamped
from httpstudy.testbed.system.processes import LIBC

_PR_SET_TIMERSLACK = 29
# Where a frame has its IP addresses.
_SOURCE = slice(26, 30)
_DESTINATION = slice(30, 34)
_EARLY_S = 75e-6  # about what waking up and sending take
_LONGEST_WAIT_S = 60
_BATCH = 16  # packets taken from one side before the other side and the clock get a turn


class Lane:
    """The packets under way in one direction."""

    def __init__(self, way: Way, chance: random.Random) -> None:
        self._way = way
        self._chance = chance
        self._free_at = 0.0  # when the last queued packet will have left
        self._frames: deque[tuple[float, bytes]] = deque()  # each after when it is due

    def offer(self, frame: bytes, now: float) -> None:
        """Queue a frame that arrived `now`, unless it is lost or the queue is full."""
        bytes_per_s, delay_s, queue_s, loss = self._way
        if loss and self._chance.random() < loss:
            return
        if self._free_at - now > queue_s:
            return
        sending_s = (len(frame) - ETHERNET_BYTES) / bytes_per_s
        self._free_at = max(self._free_at, now) + sending_s
        self._frames.append((self._free_at + delay_s, frame))

    @property
    def due(self) -> float:
        """When the next frame is to reach the other end; infinite if there is none."""
        if not self._frames:
            return math.inf
        due, _frame = self._frames[0]
        return due

    def take(self) -> bytes:
        """Remove the next frame, and return it."""
        _due, frame = self._frames.popleft()
        return frame


class Rebinding:
    """A NAT at the server's end of the link, which gives the client a new address once.

    The 16-bit words of both addresses must have the same sum, so that every checksum stays right.
    """

    def __init__(self, after_bytes: int, old: str, new: str) -> None:
        self._bytes_left = after_bytes  # to go towards the client before its address changes
        self._old = socket.inet_aton(old)
        self._new = socket.inet_aton(new)

    def from_server(self, frame: bytes) -> bytes | None:
        """Return the frame as the client is to get it, or None if it is for a former address."""
        if self._bytes_left > 0:
            self._bytes_left -= len(frame)
            return frame
        if frame[_DESTINATION] != self._new:
            return None
        return _with_address(frame, _DESTINATION, self._old)

    def to_server(self, frame: bytes) -> bytes:
        """Return the frame as the server is to get it."""
        if self._bytes_left > 0:
            return frame
        return _with_address(frame, _SOURCE, self._new)


def _with_address(frame: bytes, place: slice, address: bytes) -> bytes:
    return frame[: place.start] + address + frame[place.stop :]


class Relay:
    """Carries packets between the devices `server` and `client` of the namespace that it is in."""

    def __init__(self, link: Link, rebinding: Rebinding | None) -> None:
        self._rebinding = rebinding
        self._server = listen("server")
        self._client = listen("client")
        self._down = Lane(link.down, random.Random())
        self._up = Lane(link.up, random.Random())

    def run(self, channel: Connection) -> None:
        """Say "ready" on `channel`, and carry packets for ever.

        Each message on `channel` is answered with the number of packets, since the last one, that
        the kernel dropped because the relay fell behind.
        """
        _be_punctual()
        watched: list[socket.socket | Connection] = [self._server, self._client, channel]
        channel.send("ready")
        while True:
            until_due_s = min(self._down.due, self._up.due) - _EARLY_S - monotonic()
            wait_s = min(max(until_due_s, 0), _LONGEST_WAIT_S)
            readable, _, _ = select.select(watched, [], [], wait_s)
            if self._server in readable:
                self._take_in(self._server, self._down, self._rebinding)
            if self._client in readable:
                self._take_in(self._client, self._up, rebinding=None)
            if channel in readable:
                channel.recv()
                channel.send(overruns(self._server) + overruns(self._client))
            self._deliver()

    def _take_in(self, side: socket.socket, lane: Lane, rebinding: Rebinding | None) -> None:
        """Offer a batch of the frames that wait on one side to their lane."""
        for _ in range(_BATCH):
            try:
                frame, time_of_day = receive_stamped(side)
            except BlockingIOError:
                return
            arrived = time_of_day + (monotonic() - time())
            passed = rebinding.from_server(frame) if rebinding else frame
            if passed:
                lane.offer(passed, arrived)

    def _deliver(self) -> None:
        """Send on the frames that are due."""
        now = monotonic() + _EARLY_S
        while self._down.due <= now:
            self._client.send(self._down.take())
        while self._up.due <= now:
            frame = self._up.take()
            if self._rebinding:
                frame = self._rebinding.to_server(frame)
            self._server.send(frame)


def _be_punctual() -> None:
    gc.disable()
    LIBC.prctl(_PR_SET_TIMERSLACK, ctypes.c_ulong(1))
    with suppress(PermissionError):  # for root alone; calibration shows whether it was needed
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
