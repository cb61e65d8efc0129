"""The packets at the server's end of a link, counted by type as they pass."""

import socket
import struct
import time
from collections import Counter
from contextlib import suppress
from typing import Any

from httpstudy.testbed.links.packets import (
    ALL_PROTOCOLS,
    ETHERNET_BYTES,
    IPV4,
    listen,
    overruns,
    receive_stamped,
)

# Ethernet's type of payload; then IP's version and header length, total length, and protocol.
_ETHERNET_AND_IP = struct.Struct("!12xH BxH5xB")
_PORTS = struct.Struct("!HH")  # with which both TCP's and UDP's header begin
_TCP_LENGTH_AND_FLAGS = struct.Struct("!12xBB")
_WORD_BYTES = 4  # in which IP and TCP give the length of their headers
_UDP_HEADER_BYTES = 8
_TCP = 6
_UDP = 17
_FIN = 0x01
_SYN = 0x02
_RST = 0x04

_SO_RCVBUFFORCE = 33
_BUFFER_BYTES = 256 * 1024 * 1024
_POLL_S = 0.002


class Census:
    """Counts the frames to and from one port. Times are seconds from the start of the window.

    Frames before the window only set the scene: which connections are open, and what they await.
    """

    def __init__(self, port: int, window_s: float) -> None:
        self._port = port
        self._window_s = window_s
        self._counts: Counter[str] = Counter()
        self._counts_before_window: Counter[str] = Counter()  # which are not reported
        self._connection_s = 0.0  # summed over the connections that have ended
        # These two are by the client's port.
        self._open_since_s: dict[int, float] = {}
        self._unanswered: Counter[int] = Counter()

    def add(self, time_s: float, frame: bytes) -> None:
        ether_type, version_and_words, ip_bytes, transport = _ETHERNET_AND_IP.unpack_from(frame)
        if ether_type != IPV4 or transport not in (_TCP, _UDP) or time_s >= self._window_s:
            return
        ip_header_bytes = _WORD_BYTES * (version_and_words & 0x0F)
        segment = frame[ETHERNET_BYTES + ip_header_bytes : ETHERNET_BYTES + ip_bytes]
        source, destination = _PORTS.unpack_from(frame, ETHERNET_BYTES + ip_header_bytes)
        if self._port not in (source, destination):
            return
        is_down = source == self._port
        counts = self._counts if time_s >= 0 else self._counts_before_window
        if transport == _UDP:
            kind = "quic"
            payload = segment[_UDP_HEADER_BYTES:]
        else:
            header_words, flags = _TCP_LENGTH_AND_FLAGS.unpack_from(segment)
            payload = segment[_WORD_BYTES * (header_words >> 4) :]
            kind = _tcp_kind(flags, payload)
            client = destination if is_down else source
            self._follow_connection(client, flags, is_down, max(time_s, 0))
            self._follow_requests(client, payload, is_down, counts)
        counts[kind] += 1
        counts["data_bytes"] += len(payload)
        direction = "down" if is_down else "up"
        counts[f"{direction}_packets"] += 1
        counts[f"{direction}_bytes"] += ip_bytes

    def report(self) -> dict[str, Any]:
        """Return the counts, and the seconds for which connections were open within the window."""
        still_open_s = sum(self._window_s - since_s for since_s in self._open_since_s.values())
        return {**self._counts, "connection_s": round(self._connection_s + still_open_s, 6)}

    def _follow_connection(self, client: int, flags: int, is_down: bool, time_s: float) -> None:
        """Time a connection, from the server's SYN to the first FIN or reset of either side."""
        if flags & _SYN and is_down:
            self._open_since_s.setdefault(client, time_s)
            del self._unanswered[client]
        elif flags & (_FIN | _RST) and client in self._open_since_s:
            self._connection_s += time_s - self._open_since_s.pop(client)

    def _follow_requests(
        self, client: int, payload: bytes, is_down: bool, counts: Counter[str]
    ) -> None:
        """Count requests, and those that are pipelined. TLS hides both.

        A request is pipelined if the answer to an earlier one has not begun.
        """
        if is_down:
            answers_begun = payload.count(b"HTTP/1.")
            self._unanswered[client] = max(self._unanswered[client] - answers_begun, 0)
            return
        requests = payload.count(b"GET /")
        if requests == 0:
            return
        counts["requests"] += requests
        if self._unanswered[client] > 0:
            counts["pipelined"] += requests
        else:
            counts["pipelined"] += requests - 1
        self._unanswered[client] += requests


def _tcp_kind(flags: int, payload: bytes) -> str:
    """Return a packet's one type, so that a FIN that carries data is a data packet."""
    if payload:
        return "data"
    if flags & _SYN:
        return "syn"
    if flags & (_FIN | _RST):
        return "fin"
    return "ack"


class Tap:
    """Listens from when it is made. The kernel stamps each frame, so reading may lag."""

    def __init__(self, device: str) -> None:
        self._socket = listen(device, ALL_PROTOCOLS)
        with suppress(PermissionError):
            self._socket.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, _BUFFER_BYTES)

    def count(self, port: int, zero: float, window_s: float) -> dict[str, Any]:
        """Return the census of a window, once it has closed. It opens at the monotonic `zero`."""
        census = Census(port, window_s)
        zero_time_of_day = zero + time.time() - time.monotonic()
        while True:
            try:
                frame, arrived = receive_stamped(self._socket)
            except BlockingIOError:
                if time.monotonic() > zero + window_s:
                    break
                time.sleep(_POLL_S)
                continue
            time_s = arrived - zero_time_of_day
            if time_s >= window_s:
                break
            census.add(time_s, frame)
        return {**census.report(), "missed": overruns(self._socket)}
