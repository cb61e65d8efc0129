"""The packets at the server's end of a link, counted by type as they pass."""

import socket
import struct
import time
from collections import Counter
from contextlib import suppress
from typing import Any

from httpstudy.testbed.links.relay import ETHERNET_BYTES, listen, overruns, stamped

_ALL_PROTOCOLS, _IPV4, _TCP, _UDP = 3, b"\x08\x00", 6, 17
_SO_RCVBUFFORCE = 33
_FIN, _SYN, _RST = 1, 2, 4
_BUFFER_BYTES = 256 * 1024 * 1024


class Census:
    """Frames in, by seconds from the start of the window. Those before it only set the scene."""

    def __init__(self, port: int, window_s: float) -> None:
        self._port, self._window_s = port, window_s
        self._counts = Counter[str]()
        self._since: dict[int, float] = {}  # when each open connection began, by the client's port
        self._unanswered = Counter[int]()
        self._connection_s = 0.0

    def add(self, time_s: float, frame: bytes) -> None:
        if frame[12:14] != _IPV4 or frame[23] not in (_TCP, _UDP) or time_s >= self._window_s:
            return
        at = ETHERNET_BYTES + 4 * (frame[14] & 15)
        source, destination = struct.unpack_from("!HH", frame, at)
        if self._port not in (source, destination):
            return
        down = source == self._port
        end = ETHERNET_BYTES + int.from_bytes(frame[16:18])
        counts = self._counts if time_s >= 0 else Counter[str]()
        if frame[23] == _UDP:
            kind, payload = "quic", frame[at + 8 : end]
        else:
            flags, payload = frame[at + 13], frame[at + 4 * (frame[at + 12] >> 4) : end]
            kind = _kind(flags, payload)
            client = destination if down else source
            self._follow(client, flags, down, max(time_s, 0))
            self._pair_up(client, payload, down, counts)
        counts[kind] += 1
        counts["data_bytes"] += len(payload) if kind in ("data", "quic") else 0
        way = "down" if down else "up"
        counts[f"{way}_packets"] += 1
        counts[f"{way}_bytes"] += end - ETHERNET_BYTES

    def report(self) -> dict[str, Any]:
        still_open_s = sum(self._window_s - since for since in self._since.values())
        return {**self._counts, "connection_s": round(self._connection_s + still_open_s, 6)}

    def _follow(self, client: int, flags: int, down: bool, time_s: float) -> None:
        """A connection counts from the server's SYN to the first FIN or reset of either side."""
        if flags & _SYN and down:
            self._since.setdefault(client, time_s)
            del self._unanswered[client]
        elif flags & (_FIN | _RST) and client in self._since:
            self._connection_s += time_s - self._since.pop(client)

    def _pair_up(self, client: int, payload: bytes, down: bool, counts: Counter[str]) -> None:
        """A request is pipelined if the answer to an earlier one has not begun. TLS hides both."""
        if down:
            begun = payload.count(b"HTTP/1.")
            self._unanswered[client] = max(self._unanswered[client] - begun, 0)
        elif requests := payload.count(b"GET /"):
            counts["requests"] += requests
            counts["pipelined"] += requests - (not self._unanswered[client])
            self._unanswered[client] += requests


def _kind(flags: int, payload: bytes) -> str:
    """A packet has one type, so a FIN that carries data is a data packet."""
    if payload:
        return "data"
    return "syn" if flags & _SYN else "fin" if flags & (_FIN | _RST) else "ack"


class Tap:
    """Listens from when it is made. The kernel stamps each frame, so reading may lag."""

    def __init__(self, device: str) -> None:
        self._socket = listen(device, _ALL_PROTOCOLS)  # the only choice that sees what is sent too
        with suppress(PermissionError):
            self._socket.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, _BUFFER_BYTES)

    def count(self, port: int, zero: float, window_s: float) -> dict[str, Any]:
        """Until the window has closed. It opens at `zero` on the monotonic clock."""
        census = Census(port, window_s)
        zero_on_wall = zero + time.time() - time.monotonic()
        while True:
            try:
                frame, arrived = stamped(self._socket)
            except BlockingIOError:
                if time.monotonic() > zero + window_s:
                    break
                time.sleep(0.002)
                continue
            if (time_s := arrived - zero_on_wall) >= window_s:
                break
            census.add(time_s, frame)
        return {**census.report(), "missed": overruns(self._socket)}
