"""Finding the responses of HTTP/1.0 and HTTP/1.1 in the bytes that a connection brings."""

import re
from typing import NamedTuple

_END_OF_HEAD = b"\r\n\r\n"
_STATUS_LINE = re.compile(rb"HTTP/1\.([01]) (\d{3})")
_CONTENT_LENGTH = re.compile(rb"\r\ncontent-length:[ \t]*(\d{1,18})[ \t]*\r\n", re.IGNORECASE)
_CONNECTION_CLOSE = re.compile(rb"\r\nconnection:[^\r]*\bclose\b", re.IGNORECASE)
_LONGEST_HEAD_BYTES = 65_536


class Response(NamedTuple):
    status: int
    size: int  # of the body, in bytes
    keeps_open: bool


class BrokenConnection(Exception):
    """Why no further response will come on a connection."""


class ResponseParser:
    """Reads responses that state their length, from bytes that may be cut anywhere."""

    def __init__(self) -> None:
        self._partial_head = b""
        self._response: Response | None = None  # the one whose body is being read
        self._body_bytes_left = 0

    def feed(self, data: bytes) -> list[Response]:
        """Return the responses that these bytes complete. Raises BrokenConnection."""
        complete: list[Response] = []
        while True:
            if self._response is None:
                head, end_of_head, data = (self._partial_head + data).partition(_END_OF_HEAD)
                if len(head) > _LONGEST_HEAD_BYTES:
                    raise BrokenConnection("malformed response")
                if not end_of_head:
                    self._partial_head = head
                    return complete
                self._partial_head = b""
                self._response = _parse_head(head + end_of_head)
                self._body_bytes_left = self._response.size
            if len(data) < self._body_bytes_left:
                self._body_bytes_left -= len(data)
                return complete
            complete.append(self._response)
            self._response = None
            data = data[self._body_bytes_left :]


def _parse_head(head: bytes) -> Response:
    status_line = _STATUS_LINE.match(head)
    if not status_line:
        raise BrokenConnection("malformed response")
    length = _CONTENT_LENGTH.search(head)
    if not length:
        raise BrokenConnection("no content-length")
    minor_version, status = status_line.groups()
    keeps_open = minor_version == b"1" and not _CONNECTION_CLOSE.search(head)
    return Response(int(status), int(length[1]), keeps_open)
