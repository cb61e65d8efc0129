"""What libcurl does not tell about a request: whether it was lost, and what its reply held."""

import pycurl

LOST = "closed with no reply"


class Attempt:
    """Watches the request that a transfer has under way. `begin` comes before each one.

    When a reused connection closes with no reply, libcurl sends the request again on a new one,
    even a POST, and reports a success. An attempt stops it from doing so.
    """

    def __init__(self, expected_body: bytes) -> None:
        self._expected = expected_body
        self.begin()

    def begin(self) -> None:
        """Forget the last request."""
        self.was_sent = False
        self.was_lost = False
        self.lacks_body = bool(self._expected)
        self._end_so_far = b""

    def before_sending(self, *_addresses: object) -> int:
        """Let a request go once. libcurl calls this whenever it has a connection to send it on."""
        self.was_lost = self.was_sent
        self.was_sent = True
        verdict: int = pycurl.PREREQFUNC_ABORT if self.was_lost else pycurl.PREREQFUNC_OK
        return verdict

    def search(self, chunk: bytes) -> None:
        """Look for the expected text in a part of the body. It may span several parts."""
        if self.lacks_body:
            text = self._end_so_far + chunk
            self.lacks_body = self._expected not in text
            self._end_so_far = text[-len(self._expected) :]
