"""The page loads in a HAR."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from analysis.readers.json_values import amount, member, seconds_from_ms
from analysis.readers.loads import VISUAL, Load, phases
from analysis.readers.tools.har_entries import Archive
from analysis.vocabulary import protocol_name

_HOST = re.compile(r"\w+://(?:[^/@]*@)?(\[[^\]]*\]|[^/:?#]*)")
_ADDRESS = re.compile(r"[\d.]+|\[.*\]")


class _Reply(NamedTuple):
    start_s: float  # since 1970
    time_s: float
    entry: Any

    @property
    def host(self) -> str:
        match = _HOST.match(str(member(self.entry, "request", "url")))
        return match[1].lower() if match else ""

    @property
    def status(self) -> float:
        return amount(member(self.entry, "response", "status")) or 0

    @property
    def is_redirect(self) -> bool:
        return 300 <= self.status < 400 and self.status != 304

    def phase_s(self, name: str) -> float:
        return seconds_from_ms(member(self.entry, "timings", name)) or 0.0

    def start_after(self, other: "_Reply") -> float:
        """Return how much later this started, without the error of subtracting two epochs."""
        return round(self.start_s - other.start_s, 6)


def page_loads(archive: Archive, hosts: Collection[str]) -> list[Load]:
    """Return a load for each page whose document came. With no pages, all entries are one load."""
    loads = []
    for page, replies in _pages_with_replies(archive):
        document = next((reply for reply in replies if not reply.is_redirect), None)
        if document and 200 <= document.status < 400:
            loads.append(_page_times(page) | _reply_times(replies, document, hosts))
    return loads


def _pages_with_replies(archive: Archive) -> list[tuple[Any, list[_Reply]]]:
    """Return each page with its replies, in the order of their starts."""
    replies = sorted(_replies(archive), key=lambda reply: reply.start_s)
    if not archive.pages:
        return [({}, replies)]
    if len(archive.pages) == 1:
        return [(archive.pages[0], replies)]
    by_page = defaultdict(list)
    for reply in replies:
        by_page[str(member(reply.entry, "pageref"))].append(reply)
    return [(page, by_page[str(member(page, "id"))]) for page in archive.pages]


def _replies(archive: Archive) -> Iterator[_Reply]:
    for rows in archive.sent:
        timed = rows.select("line", "startedDateTime", "time").drop_nulls()
        for number, start_us, time_ms in timed.iter_rows():
            yield _Reply(start_us / 1e6, time_ms / 1e3, archive.entries[number - 1])


def _page_times(page: Any) -> Load:
    timings = member(page, "pageTimings")
    visual = member(page, "_visualMetrics")
    return {
        "page_load_s": seconds_from_ms(member(timings, "onLoad")),
        "first_paint_s": seconds_from_ms(member(timings, "_firstContentfulPaint")),
        "largest_paint_s": seconds_from_ms(member(timings, "_largestContentfulPaint")),
        **{ours: seconds_from_ms(member(visual, theirs)) for ours, theirs in VISUAL.items()},
    }


def _reply_times(replies: Sequence[_Reply], document: _Reply, hosts: Collection[str]) -> Load:
    answered = [reply for reply in replies if reply.status]
    home = document.host
    counted = [reply for reply in answered if _belongs(reply.host, hosts, home)]
    ends_s = [reply.start_after(counted[0]) + reply.time_s for reply in counted]
    last_byte_s = max(ends_s, default=0) or None
    load = {
        "last_byte_s": last_byte_s,
        "hosts_contacted": len({reply.host for reply in answered}),
        "protocol": protocol_name(str(member(document.entry, "response", "httpVersion") or "")),
    }
    if last_byte_s is None:
        return load
    # Redirects and queueing come before the document's first phase, and belong to none.
    before_s = document.phase_s("blocked") + max(document.start_after(counted[0]), 0)
    return load | _document_phases(document, last_byte_s - before_s)


def _document_phases(document: _Reply, last_byte_s: float) -> Load:
    resolved = document.phase_s("dns")
    secured = resolved + document.phase_s("connect")  # ssl lies inside connect
    return phases(
        resolved=resolved,
        connected=secured - document.phase_s("ssl"),
        secured=secured,
        first_byte=secured + document.phase_s("send") + document.phase_s("wait"),
        last_byte=last_byte_s,
    )


def _belongs(host: str, hosts: Collection[str], home: str) -> bool:
    """Return whether `host` is or lies under one of `hosts`, or else the page's own host."""
    if not hosts and _ADDRESS.fullmatch(home):  # a testbed's site, which has no names
        return bool(_ADDRESS.fullmatch(host))
    domains = hosts or [home.removeprefix("www.")]
    return any(host == domain or host.endswith(f".{domain}") for domain in domains)
