"""HTTP/1.0 and HTTP/1.1 on a bare socket, since libcurl no longer pipelines."""

import asyncio
import re
import ssl
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from time import monotonic
from typing import NamedTuple, cast
from urllib.parse import urlsplit

from httpstudy.testbed.client import Target
from httpstudy.testbed.users.agent import Agent, Fetched

_STATUS = re.compile(rb"HTTP/1\.([01]) (\d{3})")
_LENGTH = re.compile(rb"\r\ncontent-length:[ \t]*(\d{1,18})[ \t]*\r\n", re.IGNORECASE)
_CLOSES = re.compile(rb"\r\nconnection:[^\r]*\bclose\b", re.IGNORECASE)
_LONGEST_HEAD = 65_536


class Response(NamedTuple):
    status: int
    size: int
    keeps_open: bool


class Broken(Exception):
    """Why no further response will come on a connection."""


class Parser:
    """Responses that state their length, from bytes that may be cut anywhere."""

    def __init__(self) -> None:
        self._head = b""
        self._response: Response | None = None
        self._left = 0

    def feed(self, data: bytes) -> list[Response]:
        complete: list[Response] = []
        while True:
            if not self._response:
                head, found, data = (self._head + data).partition(b"\r\n\r\n")
                if len(head) > _LONGEST_HEAD:
                    raise Broken("malformed response")
                self._head = b"" if found else head
                if not found:
                    return complete
                self._response = _response(head + found)
                self._left = self._response.size
            if len(data) < self._left:
                self._left -= len(data)
                return complete
            complete.append(self._response)
            self._response, data = None, data[self._left :]


def _response(head: bytes) -> Response:
    if not (status := _STATUS.match(head)):
        raise Broken("malformed response")
    if not (length := _LENGTH.search(head)):
        raise Broken("no content-length")
    return Response(int(status[2]), int(length[1]), status[1] == b"1" and not _CLOSES.search(head))


class _Connection(asyncio.Protocol):
    """Answers the server's close at once, as a browser does, even while it is idle."""

    def __init__(self) -> None:
        self.arrivals: asyncio.Queue[Response | Broken] = asyncio.Queue()
        self.used = False
        self._parser = Parser()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        try:
            for response in self._parser.feed(data):
                self.arrivals.put_nowait(response)
        except Broken as fault:
            self.arrivals.put_nowait(fault)
            self.transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        self.arrivals.put_nowait(Broken("connection closed"))


@cache
def _tls(certificate: Path) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=certificate)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    with suppress(ssl.SSLError):  # Debian 12's Python cannot name it; its OpenSSL prefers it anyway
        context.set_ecdh_curve("X25519")
    context.set_alpn_protocols(["http/1.1"])
    return context


class Http1(Agent):
    _open: _Connection | None = None

    async def fetch(self, targets: Sequence[Target]) -> None:
        together = self.condition.policy in ("pipelined", "early_close")
        for batch in [targets] if together else [[target] for target in targets]:
            waiting, start = deque(batch), monotonic()
            try:
                async with asyncio.timeout(self.condition.timeout_s):
                    while waiting:
                        await self._exchange(waiting, start)
            except (Broken, OSError) as fault:
                await self.close()
                error = "timeout" if isinstance(fault, TimeoutError) else "couldnt_connect"
                for _ in waiting:
                    reply = (0, 0, "", str(fault) if isinstance(fault, Broken) else error)
                    self.fetched(Fetched(self.connection, start, reply))

    async def close(self) -> None:
        if self._open:
            self._open.transport.close()
            self._open = None

    async def _exchange(self, waiting: deque[Target], start: float) -> None:
        """Send all that waits in one write, and take replies while the connection lasts."""
        if not self._open or self._open.transport.is_closing():
            self._open = await self._connect(waiting[0])
        connection = self._open
        connection.transport.write(b"".join(map(_request, waiting)))
        while waiting and self._open:
            response = await connection.arrivals.get()
            if isinstance(response, Broken):
                # A server may close a connection that has served, so what is left is sent again.
                if not connection.used:
                    raise response
                return await self.close()
            connection.used, target = True, waiting.popleft()
            reply = target.judged(response.status, response.size, target.protocol)
            self.fetched(Fetched(self.connection, start, reply))
            if not response.keeps_open or target.protocol == "h1.0":
                await self.close()

    async def _connect(self, target: Target) -> _Connection:
        self.count_connection()
        url = urlsplit(target.url)
        tls = _tls(target.certificate) if url.scheme == "https" else None
        _, connection = await asyncio.get_running_loop().create_connection(
            _Connection, str(url.hostname), int(url.port or 0), ssl=tls
        )
        return connection


def _request(target: Target) -> bytes:
    _, _, host, path = target.url.split("/", 3)
    return f"GET /{path} HTTP/{target.protocol[1:]}\r\nHost: {host}\r\n\r\n".encode()
