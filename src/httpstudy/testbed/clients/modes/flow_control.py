"""One connection through aioquic or h2, whose flow-control windows can be set, unlike libcurl's."""

import asyncio
import socket
import ssl
from typing import Any, Protocol, cast
from urllib.parse import urlsplit

import h2.connection
import h2.events
from aioquic.asyncio.protocol import QuicConnectionProtocol
from aioquic.h3.connection import H3Connection
from aioquic.quic.configuration import QuicConfiguration
from aioquic.quic.connection import QuicConnection
from aioquic.quic.events import QuicEvent
from h2.settings import SettingCodes

from httpstudy.testbed.clients.client_log import NO_STATUS
from httpstudy.testbed.clients.target import Target
from httpstudy.testbed.system.errors import RunFailed

_FIRST_H2_WINDOW_BYTES = 65_535  # of the connection, whatever the settings say
_IDLE_TIMEOUT_S = 3600
_HTTPS_PORT = 443


class OpenConnection(Protocol):
    async def ask(self) -> None:
        """Ask for the target. Raises RunFailed if the reply is wrong."""


async def open_h3(target: Target, window_bytes: int) -> OpenConnection:
    """Return a connection of HTTP/3, which gives itself and each stream this window."""
    configuration = QuicConfiguration(
        alpn_protocols=["h3"],
        max_data=window_bytes,
        max_stream_data=window_bytes,
        verify_mode=ssl.CERT_NONE,
        idle_timeout=_IDLE_TIMEOUT_S,
    )
    client = _H3Client(target, QuicConnection(configuration=configuration))
    loop = asyncio.get_running_loop()
    await loop.create_datagram_endpoint(lambda: client, family=socket.AF_INET)
    await client.shake_hands()
    return client


async def open_h2(target: Target, window_bytes: int) -> OpenConnection:
    """Return a connection of HTTP/2, which gives itself and each stream this window."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname = False
    tls.verify_mode = ssl.CERT_NONE
    tls.set_alpn_protocols(["h2"])
    url = urlsplit(target.url)
    client = _H2Client(target, window_bytes)
    loop = asyncio.get_running_loop()
    await loop.create_connection(
        lambda: client, str(url.hostname), url.port or _HTTPS_PORT, ssl=tls
    )
    return client


class _H3Client(QuicConnectionProtocol):
    def __init__(self, target: Target, quic: QuicConnection) -> None:
        super().__init__(quic)
        self._target = target
        self._reply_events: asyncio.Queue[Any] = asyncio.Queue()

    async def shake_hands(self) -> None:
        url = urlsplit(self._target.url)
        self.connect((url.hostname, url.port))
        self._http = H3Connection(self._quic)
        await self.wait_connected()

    def quic_event_received(self, event: QuicEvent) -> None:
        for http_event in self._http.handle_event(event):
            self._reply_events.put_nowait(http_event)

    async def ask(self) -> None:
        stream = self._quic.get_next_available_stream_id()
        self._http.send_headers(stream, _request_headers(self._target), end_stream=True)
        self.transmit()
        await _check_reply(self._target, self._reply_events)


class _H2Client(asyncio.Protocol):
    def __init__(self, target: Target, window_bytes: int) -> None:
        self._target = target
        self._reply_events: asyncio.Queue[Any] = asyncio.Queue()
        self._http = h2.connection.H2Connection()
        self._http.initiate_connection()
        self._http.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: window_bytes})
        if window_bytes > _FIRST_H2_WINDOW_BYTES:
            self._http.increment_flow_control_window(window_bytes - _FIRST_H2_WINDOW_BYTES)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transmit()

    def data_received(self, data: bytes) -> None:
        for event in self._http.receive_data(data):
            if isinstance(event, h2.events.DataReceived):
                self._http.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            if hasattr(event, "stream_ended"):  # as the parts of a reply have
                self._reply_events.put_nowait(event)
        self._transmit()

    async def ask(self) -> None:
        stream = self._http.get_next_available_stream_id()
        self._http.send_headers(stream, _request_headers(self._target), end_stream=True)
        self._transmit()
        await _check_reply(self._target, self._reply_events)

    def _transmit(self) -> None:
        self._transport.write(self._http.data_to_send())


def _request_headers(target: Target) -> list[tuple[bytes, bytes]]:
    url = urlsplit(target.url)
    return [
        (b":method", b"GET"),
        (b":scheme", b"https"),
        (b":authority", url.netloc.encode()),
        (b":path", url.path.encode()),
    ]


async def _check_reply(target: Target, events: asyncio.Queue[Any]) -> None:
    """Read one reply, and raise RunFailed if it is wrong.

    Both libraries' events have `headers` or `data`, and say whether they are the last.
    """
    status = NO_STATUS
    size = 0
    while True:
        event = await events.get()
        headers = dict(getattr(event, "headers", []))
        if b":status" in headers:
            status = int(headers[b":status"])
        size += len(getattr(event, "data", b""))
        if event.stream_ended:
            break
    reply = target.judge(status, size, target.protocol)
    if reply.error:
        raise RunFailed(f"the server answered wrongly: {reply.error}")
