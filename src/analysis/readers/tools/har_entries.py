"""A HAR's entries as checked rows, with the quirks of the programs that write them undone."""

from typing import Any

import polars as pl

from analysis.errors import DataError
from analysis.readers.json_values import amount, member
from analysis.readers.requests.conversion import epoch_us
from analysis.readers.requests.json_lines import typed_batches
from analysis.readers.source import Source

_TYPES = {
    "startedDateTime": str,
    "time": float,
    "status": int,
    "error": str,
    "size": int,
    "httpVersion": str,
    "url": str,
}
_PHASES = ("blocked", "dns", "connect", "send", "wait", "receive")  # ssl lies inside connect
_NO_STATUS = (0, -1)
_WEBPAGETEST_ERRORS = range(12_000, 13_000)  # which it gives as statuses
_ROUNDING_MS = 0.002


class _ByEntry(Source):
    """Names a fault by its entry's number, since a HAR is often one line."""

    def error(self, cause: str, line: int | None = None) -> DataError:
        return super().error(f"entry {line}: {cause}" if line else cause)


class Archive:
    """A HAR's content.

    Attributes
    ----------
    source : Source
        The file, whose errors take an entry's number for a line.
    sent : list of polars.DataFrame
        The entries that went over the network. `line` is the entry's number, from 1,
        `startedDateTime` is in µs since 1970, and `time` in ms.
    """

    def __init__(self, source: Source) -> None:
        log = member(source.json(), "log")
        entries = member(log, "entries")
        if not isinstance(entries, list):
            raise source.error("the HAR has no list of entries")
        pages = member(log, "pages")
        self.source = _ByEntry(source.path)
        self.creator = str(member(log, "creator", "name"))
        self.comment = member(log, "comment")
        self.entries: list[Any] = entries
        self.pages: list[Any] = pages if isinstance(pages, list) else []
        self._undo_quirks()
        rows = (_row(number, entry) for number, entry in enumerate(entries, 1) if _was_sent(entry))
        self.sent: list[pl.DataFrame] = [
            batch.with_columns(epoch_us(self.source, batch, "startedDateTime"))
            for batch in typed_batches(self.source, rows, _TYPES)
        ]

    def _undo_quirks(self) -> None:
        is_firefox = "Firefox" in self.creator
        for entry in self.entries:
            response = member(entry, "response")
            if isinstance(response, dict):
                _mend_response(response)
                if is_firefox:
                    _mend_firefox_entry(response, member(entry, "timings"))
                    if _is_cached_in_firefox(entry):
                        entry["_fromCache"] = "disk"
        if is_firefox and len(self.pages) > 1:  # it gives all pages the same load time
            for page in self.pages:
                if member(page, "pageTimings", "onLoad"):
                    page["pageTimings"]["onLoad"] = None


def _mend_response(response: dict[str, Any]) -> None:
    status = response.get("status")
    if isinstance(status, int) and (status < 0 or status in _WEBPAGETEST_ERRORS):
        response["status"] = 0
    version = str(response.get("httpVersion"))
    if version[:1].isdigit():
        response["httpVersion"] = f"HTTP/{version}"


def _mend_firefox_entry(response: dict[str, Any], timings: Any) -> None:
    """Undo that Firefox's bodySize includes the headers, and that its connect leaves out ssl."""
    response.setdefault("_transferSize", response.get("bodySize"))
    ssl_ms = amount(member(timings, "ssl"))
    if ssl_ms:
        timings["connect"] = (amount(timings.get("connect")) or 0) + ssl_ms


def _is_cached_in_firefox(entry: Any) -> bool:
    """Return whether a reply came in no time and from no address. Firefox has no mark for that.

    Its times are whole milliseconds, so a reply from a near server may take none too.
    """
    is_answered = bool(member(entry, "response", "status"))
    waited = any(amount(member(entry, "timings", phase)) for phase in _PHASES)
    took_time = waited or amount(member(entry, "time"))
    return is_answered and not took_time and not member(entry, "serverIPAddress")


def _was_sent(entry: Any) -> bool:
    if str(member(entry, "request", "url")).startswith(("data:", "blob:")):
        return False
    if member(entry, "_fromCache") in ("memory", "disk"):
        return False
    if member(entry, "response", "status") == 304:  # which Safari also puts down to its cache
        return True
    return member(entry, "_fetchType") not in ("Memory Cache", "Disk Cache")


def _row(number: int, entry: Any) -> tuple[Any, ...]:
    """Return the entry's number, and then its value for each of `_TYPES`."""
    response = member(entry, "response")
    status = member(response, "status")
    version = member(response, "httpVersion")
    if version == "unknown" or status in _NO_STATUS:
        version = None
    return (
        number,
        member(entry, "startedDateTime"),
        _time_ms(entry, answered=status not in _NO_STATUS),
        status,
        member(response, "_error"),
        _wire_bytes(response),
        version,
        member(entry, "request", "url"),
    )


def _time_ms(entry: Any, answered: bool) -> Any:
    """Return the entry's `time`, or the sum of its phases where that is unknown or wrong."""
    time = member(entry, "time")
    timings = member(entry, "timings")
    phases_ms = [amount(member(timings, phase)) for phase in _PHASES]
    known_ms = [ms for ms in phases_ms if ms is not None]
    if time is not None and time != -1 and not _counts_ssl_twice(time, timings, sum(known_ms)):
        return time
    if answered and not known_ms:
        return None
    return sum(known_ms)


def _counts_ssl_twice(time: Any, timings: Any, phases_ms: float) -> bool:
    """Return whether `time` is Playwright's, which adds ssl to the sum and has no `blocked`."""
    ssl_ms = amount(member(timings, "ssl"))
    if not ssl_ms or amount(member(timings, "blocked")) is not None:
        return False
    return abs((amount(time) or 0) - phases_ms - ssl_ms) < _ROUNDING_MS


def _wire_bytes(response: Any) -> int | None:
    """Return the bytes on the wire. `content.size` is no use, being after decompression."""
    transferred = amount(member(response, "_transferSize"))
    if transferred is not None:
        return round(transferred)
    body = amount(member(response, "bodySize"))
    headers = amount(member(response, "headersSize")) or 0
    return None if body is None else round(body + headers)
