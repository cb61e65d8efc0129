"""Real HTTP/1.1, HTTP/2 and HTTP/3 transfers through libcurl: making one, and reading its end."""

import math
import os
import socket
from typing import Any
from urllib.parse import urlsplit

import pycurl

from httpstudy.testbed.clients.attempt import LOST, Attempt
from httpstudy.testbed.clients.client_log import Reply
from httpstudy.testbed.clients.target import Target
from httpstudy.testbed.conditions.request import Request
from httpstudy.testbed.system.certificates import DOMAIN

CIPHER = "TLS_AES_128_GCM_SHA256"
KEY_SHARE = "X25519"
UDP_BUFFER_BYTES = 4 * 1024 * 1024
_READ_BUFFER_BYTES = 256 * 1024

Transfer = Any  # a pycurl.Curl, with an `attempt`

# The protocol that a reply came in, and the version that asks for each.
PROTOCOL_OF = {
    pycurl.CURL_HTTP_VERSION_1_0: "h1.0",
    pycurl.CURL_HTTP_VERSION_1_1: "h1.1",
    pycurl.CURL_HTTP_VERSION_2_0: "h2",
    pycurl.CURL_HTTP_VERSION_3: "h3",
}
_VERSION_FOR = {
    "h1.1": pycurl.CURL_HTTP_VERSION_1_1,
    "h2": pycurl.CURL_HTTP_VERSION_2TLS,
    "h3": pycurl.CURL_HTTP_VERSION_3ONLY,
}

# libcurl's own messages hold times and addresses, which would make every failure a new outcome.
_ERROR_NAMES: dict[int, str] = {
    getattr(pycurl, name): name.removeprefix("E_").lower()
    for name in dir(pycurl)
    if name.startswith("E_") and "MULTI" not in name  # whose numbers are another series
}
_ERROR_NAMES[pycurl.E_OPERATION_TIMEDOUT] = "timeout"
_ERROR_NAMES[pycurl.E_PEER_FAILED_VERIFICATION] = "certificate not trusted"
_UNNAMED_ERROR = "curl error "


def error_name(code: int) -> str:
    """Return the name under which one of libcurl's errors is logged."""
    return _ERROR_NAMES.get(code, f"{_UNNAMED_ERROR}{code}")


def error_code(name: str) -> int:
    """Return the code that `error_name` gave this name, and 0 for ''. curl exits with it."""
    if not name:
        return 0
    for code, known in _ERROR_NAMES.items():
        if known == name:
            return code
    return int(name.removeprefix(_UNNAMED_ERROR))


def new_transfer(target: Target) -> Transfer:
    """Return a transfer that asks for the target, follows no redirect and discards the body."""
    transfer = pycurl.Curl()
    transfer.setopt(pycurl.NOSIGNAL, 1)
    transfer.setopt(pycurl.TIMEOUT_MS, math.ceil(target.timeout_s * 1000))
    transfer.setopt(pycurl.BUFFERSIZE, _READ_BUFFER_BYTES)
    transfer.attempt = Attempt(target.request.expect_body)
    if target.request.expect_body:
        transfer.setopt(pycurl.WRITEFUNCTION, transfer.attempt.search)
    else:
        transfer.setopt(pycurl.WRITEFUNCTION, len)  # the cheapest way to discard a body
    _set_destination(transfer, target)
    _set_tls(transfer, target)
    _set_request(transfer, target.request)
    return transfer


def new_load_transfer(target: Target) -> Transfer:
    """Return a transfer that fails if its request is lost, where a browser would send it again."""
    transfer = new_transfer(target)
    transfer.setopt(pycurl.PREREQFUNCTION, transfer.attempt.before_sending)
    return transfer


def reply_of(transfer: Transfer, target: Target, error: str = "") -> Reply:
    """Return the reply of a transfer that has ended, with libcurl's `error` or the target's."""
    status = transfer.getinfo(pycurl.RESPONSE_CODE)
    size = transfer.getinfo(pycurl.SIZE_DOWNLOAD_T)
    protocol = PROTOCOL_OF.get(transfer.getinfo(pycurl.INFO_HTTP_VERSION), "")
    if error:
        return Reply(status, size, protocol, LOST if transfer.attempt.was_lost else error)
    return target.judge(status, size, protocol, transfer.attempt.lacks_body)


def _set_destination(transfer: Transfer, target: Target) -> None:
    transfer.setopt(pycurl.URL, target.url)
    transfer.setopt(pycurl.PATH_AS_IS, 1)
    transfer.setopt(pycurl.PROXY, "")  # whatever the environment says
    if target.protocol == "h2" and target.url.startswith("http:"):
        transfer.setopt(pycurl.HTTP_VERSION, pycurl.CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE)
    else:
        transfer.setopt(pycurl.HTTP_VERSION, _VERSION_FOR[target.protocol])
    if target.protocol == "h3":
        transfer.setopt(pycurl.SOCKOPTFUNCTION, _widen_receive_buffer)
    host = urlsplit(target.url).hostname or ""
    if host.endswith(DOMAIN):  # a name that spells its own address
        address = host.removesuffix(DOMAIN).replace("-", ".")
        transfer.setopt(pycurl.CONNECT_TO, [f"::{address}:"])


def _set_tls(transfer: Transfer, target: Target) -> None:
    transfer.setopt(pycurl.SSL_SESSIONID_CACHE, 0)
    transfer.unsetopt(pycurl.CAPATH)  # with one, libcurl reloads its trust for each connection
    if target.certificate:
        transfer.setopt(pycurl.CAINFO, str(target.certificate))
    else:
        transfer.setopt(pycurl.SSL_VERIFYPEER, 0)
        transfer.setopt(pycurl.SSL_VERIFYHOST, 0)
    if target.pinned:
        transfer.setopt(pycurl.SSLVERSION, pycurl.SSLVERSION_TLSv1_3)
        transfer.setopt(pycurl.TLS13_CIPHERS, CIPHER)
        transfer.setopt(pycurl.SSL_EC_CURVES, KEY_SHARE)


def _set_request(transfer: Transfer, request: Request) -> None:
    # A header without a value keeps libcurl from adding its own.
    headers = [*request.header_lines, "Expect:"]
    if request.body == b"":
        headers.append("Content-Type:")
    transfer.setopt(pycurl.HTTPHEADER, [os.fsencode(header) for header in headers])
    if request.body is not None:
        transfer.setopt(pycurl.POSTFIELDS, request.body)
    if request.method != "GET" or request.body is not None:
        transfer.setopt(pycurl.CUSTOMREQUEST, request.method)
    if request.method == "HEAD":
        transfer.setopt(pycurl.NOBODY, 1)


def _widen_receive_buffer(descriptor: int, purpose: int) -> int:
    """Keep the client from dropping datagrams, which would be charged to the server."""
    borrowed = socket.socket(fileno=descriptor)
    borrowed.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, UDP_BUFFER_BYTES // 2)  # it is doubled
    borrowed.detach()
    return 0  # CURL_SOCKOPT_OK
