"""HTTP/1.0 and HTTP/1.1 on a bare socket, since libcurl does not pipeline."""

import asyncio
import ssl
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from time import monotonic
from typing import cast
from urllib.parse import urlsplit

from httpstudy.testbed.clients.client_log import NO_STATUS, Reply
from httpstudy.testbed.clients.target import Target
from httpstudy.testbed.clients.users.agent import Agent
from httpstudy.testbed.clients.users.response_parser import (
    BrokenConnection,
    Response,
    ResponseParser,
)

_PIPELINING_POLICIES = ("pipelined", "early_close")


class _Connection(asyncio.Protocol):
    """Answers the server's close at once, as a browser does, even while it is idle."""

    def __init__(self) -> None:
        self.arrivals: asyncio.Queue[Response | BrokenConnection] = asyncio.Queue()
        self.has_served = False
        self._parser = ResponseParser()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        try:
            for response in self._parser.feed(data):
                self.arrivals.put_nowait(response)
        except BrokenConnection as fault:
            self.arrivals.put_nowait(fault)
            self.transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        self.arrivals.put_nowait(BrokenConnection("connection closed"))


class Http1Agent(Agent):
    _connection: _Connection | None = None

    async def fetch(self, targets: Sequence[Target]) -> None:
        if self.condition.policy in _PIPELINING_POLICIES:
            await self._fetch_together(targets)
        else:
            for target in targets:
                await self._fetch_together([target])

    async def close(self) -> None:
        if self._connection:
            self._connection.transport.close()
            self._connection = None

    async def _fetch_together(self, targets: Sequence[Target]) -> None:
        """Fetch files that share one start and one timeout."""
        waiting = deque(targets)
        start = monotonic()
        try:
            async with asyncio.timeout(self.condition.timeout_s):
                while waiting:
                    await self._exchange(waiting, start)
        except (BrokenConnection, OSError) as fault:
            await self.close()
            failure = Reply(NO_STATUS, size=0, protocol="", error=_error_name(fault))
            for _ in waiting:
                self.report_reply(start, failure)

    async def _exchange(self, waiting: deque[Target], start: float) -> None:
        """Send all that waits in one write, and take replies while the connection lasts."""
        if not self._connection or self._connection.transport.is_closing():
            self._connection = await self._connect(waiting[0])
        connection = self._connection
        connection.transport.write(b"".join(map(_request_text, waiting)))
        while waiting and self._connection:
            response = await connection.arrivals.get()
            if isinstance(response, BrokenConnection):
                if not connection.has_served:
                    raise response
                # A server may close a connection that has served, so what is left is sent again.
                await self.close()
                return
            connection.has_served = True
            target = waiting.popleft()
            self.report_reply(start, target.judge(response.status, response.size, target.protocol))
            if not response.keeps_open or target.protocol == "h1.0":
                await self.close()

    async def _connect(self, target: Target) -> _Connection:
        self.report_connection()
        url = urlsplit(target.url)
        tls = _tls_context(target.certificate) if url.scheme == "https" else None
        _transport, connection = await asyncio.get_running_loop().create_connection(
            _Connection, str(url.hostname), int(url.port or 0), ssl=tls
        )
        return connection


def _request_text(target: Target) -> bytes:
    _scheme, _empty, host, path = target.url.split("/", 3)
    version = target.protocol.removeprefix("h")
    return f"GET /{path} HTTP/{version}\r\nHost: {host}\r\n\r\n".encode()


def _error_name(fault: BrokenConnection | OSError) -> str:
    """Return the name under which a fault is logged, which is libcurl's where that has one."""
    if isinstance(fault, BrokenConnection):
        return str(fault)
    if isinstance(fault, TimeoutError):
        return "timeout"
    return "couldnt_connect"


@cache
def _tls_context(certificate: Path | None) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=certificate)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    with suppress(ssl.SSLError):  # Debian 12's Python cannot name it; its OpenSSL prefers it anyway
        context.set_ecdh_curve("X25519")
    context.set_alpn_protocols(["http/1.1"])
    return context
