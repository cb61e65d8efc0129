"""The mode `idle`: connections that finish their handshake and then carry nothing."""

import select
from collections.abc import Callable
from time import monotonic
from typing import ClassVar
from urllib.parse import urlsplit

import pycurl

from httpstudy.testbed.clients.libcurl import PROTOCOL_OF, Transfer
from httpstudy.testbed.clients.modes.mode import AT_ONCE, Mode
from httpstudy.testbed.servers.base import FILE_NAME
from httpstudy.testbed.system.errors import RunFailed

_DROPPED = (
    "the server dropped idle connections before their memory was sampled; "
    "shorten duration_s or raise its idle timeout"
)
_PROOFS_AT_ONCE = 32
_READ_BYTES = 4096
_POLL_MS = 20


class Idle(Mode):
    """A transfer keeps its connection only while it stays in the pump, so none is removed."""

    sends_requests = False
    factors: ClassVar[tuple[str, ...]] = ()
    options = (AT_ONCE,)

    def prepare(self) -> None:
        self.set_option(pycurl.CONNECT_ONLY, 1)
        self._connected: dict[Transfer, float] = {}
        self._arrivals = select.epoll()
        self._quic_by_descriptor: dict[int, Transfer] = {}
        for transfer in self.open_connections():
            self._connected[transfer] = monotonic()
            if self.target.protocol == "h3":
                transfer.send(b"")  # sends nothing, but libcurl will not receive before it
                descriptor = transfer.getinfo(pycurl.ACTIVESOCKET)
                self._quic_by_descriptor[descriptor] = transfer
                self._arrivals.register(descriptor, select.EPOLLIN)
                self.acknowledge_quic(wait_s=0)

    def run(self, loaded: Callable[[], None]) -> None:
        loaded()
        self._arrivals.register(self.pump.stop_descriptor, select.EPOLLIN)
        while not self.pump.stopped:
            self.acknowledge_quic(wait_s=1)
        released = monotonic()
        self.prove_open()
        for transfer in self.transfers:
            self.log_held(self.started[transfer], self._connected[transfer], released)

    def acknowledge_quic(self, wait_s: float) -> None:
        """Do for QUIC what the kernel does for TCP, or the server would keep resending."""
        for descriptor, _events in self._arrivals.poll(wait_s):
            if descriptor == self.pump.stop_descriptor:
                self.pump.stopped = True
                continue
            transfer = self._quic_by_descriptor[descriptor]
            if _receive(transfer, most_bytes=1) is not None:  # nothing was asked for
                raise RunFailed(_DROPPED)

    def prove_open(self) -> None:
        """Ask for the file on each connection. QUIC times out in silence, so nothing less tells."""
        # libcurl translates this text into the frames of HTTP/2 and HTTP/3.
        host = urlsplit(self.target.url).netloc
        request = f"GET /{FILE_NAME} HTTP/1.1\r\nHost: {host}\r\n\r\n".encode()
        for first in range(0, len(self.transfers), _PROOFS_AT_ONCE):
            batch = self.transfers[first : first + _PROOFS_AT_ONCE]
            for transfer in batch:
                _send(transfer, request)
            for transfer in batch:
                protocol = _protocol_of_answer(transfer, self.target.timeout_s)
                if protocol != self.target.protocol:
                    raise RunFailed(f"fallback to {protocol} on an idle connection")


def _send(transfer: Transfer, request: bytes) -> None:
    try:
        transfer.send(request)
    except (pycurl.error, OSError):
        raise RunFailed(_DROPPED) from None


def _receive(transfer: Transfer, most_bytes: int) -> bytes | None:
    """Return what has arrived: None if nothing has, and b'' if the connection has ended."""
    try:
        received: bytes = transfer.recv(most_bytes)
    except BlockingIOError:
        return None
    except pycurl.error:
        return b""
    return received


def _protocol_of_answer(transfer: Transfer, timeout_s: float) -> str:
    """Wait for the answer to begin, and return its protocol."""
    deadline = monotonic() + timeout_s
    while monotonic() < deadline:
        received = _receive(transfer, _READ_BYTES)
        if transfer.getinfo(pycurl.RESPONSE_CODE):
            return PROTOCOL_OF[transfer.getinfo(pycurl.INFO_HTTP_VERSION)]
        if received:  # HTTP/1 arrives unparsed
            return "h1.0" if received.startswith(b"HTTP/1.0") else "h1.1"
        descriptor = transfer.getinfo(pycurl.ACTIVESOCKET)
        if received == b"" or descriptor < 0:
            break
        readable = select.poll()
        readable.register(descriptor, select.POLLIN)
        readable.poll(_POLL_MS)
    raise RunFailed(_DROPPED)
