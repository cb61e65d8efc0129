"""The page loads in a HAR. `har` reads the file, and has checked every entry before this."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from analysis.readers.loads import VISUAL, Load, amount, from_ms, phases
from analysis.readers.requests.records import member
from analysis.vocabulary import protocol_name

_HOST = re.compile(r"\w+://(?:[^/@]*@)?(\[[^\]]*\]|[^/:?#]*)")
_ADDRESS = re.compile(r"[\d.]+|\[.*\]")


class Reply(NamedTuple):
    start_s: float
    time_s: float
    entry: Any

    @property
    def host(self) -> str:
        found = _HOST.match(str(member(self.entry, "request", "url")))
        return found[1].lower() if found else ""

    @property
    def status(self) -> float:
        return amount(member(self.entry, "response", "status")) or 0


def page_loads(
    pages: Sequence[Any], replies: Sequence[Reply], hosts: Collection[str]
) -> Iterator[Load]:
    """A load for each page whose document came. With no pages, all entries are one load."""
    by_page: dict[str, list[Reply]] = defaultdict(list)
    for reply in sorted(replies, key=lambda reply: reply.start_s):
        by_page[str(member(reply.entry, "pageref")) if len(pages) > 1 else ""].append(reply)
    for page in pages or [{}]:
        sent = by_page[str(member(page, "id")) if len(pages) > 1 else ""]
        document = next((r for r in sent if not 300 <= r.status < 400 or r.status == 304), None)
        if document and 200 <= document.status < 400:
            yield _page_times(page) | _reply_times(sent, document, hosts)


def _page_times(page: Any) -> Load:
    timings = member(page, "pageTimings")
    return {
        "page_load_s": from_ms(member(timings, "onLoad")),
        "first_paint_s": from_ms(member(timings, "_firstContentfulPaint")),
        "largest_paint_s": from_ms(member(timings, "_largestContentfulPaint")),
        **{
            ours: from_ms(member(page, "_visualMetrics", theirs)) for ours, theirs in VISUAL.items()
        },
    }


def _reply_times(sent: Sequence[Reply], document: Reply, hosts: Collection[str]) -> Load:
    answered = [reply for reply in sent if reply.status]
    own = [reply for reply in answered if _belongs(reply.host, hosts, document.host)]
    ends = [round(reply.start_s - own[0].start_s, 6) + reply.time_s for reply in own]
    last_byte_s = max(ends, default=0) or None
    blocked, dns, connect, ssl, send, wait = (
        (amount(member(document.entry, "timings", name)) or 0) / 1e3
        for name in ("blocked", "dns", "connect", "ssl", "send", "wait")
    )
    secured = dns + connect  # ssl lies inside connect
    # Redirects and queueing come before the document's first phase, and belong to none.
    before_s = blocked + (max(round(document.start_s - own[0].start_s, 6), 0) if own else 0)
    return {
        "last_byte_s": last_byte_s,
        "hosts_contacted": len({reply.host for reply in answered}),
        "protocol": protocol_name(str(member(document.entry, "response", "httpVersion") or "")),
        **phases(
            dns,
            secured - ssl,
            secured,
            secured + send + wait,
            last_byte_s and last_byte_s - before_s,
        ),
    }


def _belongs(host: str, hosts: Collection[str], home: str) -> bool:
    """To `hosts`, or else to the page's own host. A name brings those under it."""
    if not hosts and _ADDRESS.fullmatch(home):  # a testbed's site, which has no names
        return bool(_ADDRESS.fullmatch(host))
    return any(f".{host}".endswith(f".{name}") for name in hosts or [home.removeprefix("www.")])
