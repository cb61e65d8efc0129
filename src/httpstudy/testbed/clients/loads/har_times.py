"""Putting the browser's own times into a HAR from Playwright.

Playwright stamps a page and a request when it hears of them, leaves queueing out of a request's
`time`, and counts the TLS handshake in it twice. A request's start plus its time is then not its
end. The page's Resource Timing has both.
"""

import datetime
import json
from collections import defaultdict, deque
from typing import Any

BEFORE_LOADING = "performance.setResourceTimingBufferSize(100000)"
AFTER_LOADING = """() => {
  const observer = new PerformanceObserver(() => {});
  observer.observe({type: "largest-contentful-paint", buffered: true});
  const [page] = performance.getEntriesByType("navigation");
  return {
    origin: performance.timeOrigin,
    page: {
      onContentLoad: page.domContentLoadedEventStart,
      onLoad: page.loadEventStart,
      _firstContentfulPaint: performance.getEntriesByName("first-contentful-paint")[0]?.startTime,
      _largestContentfulPaint: observer.takeRecords().at(-1)?.startTime,
    },
    requests: [page, ...performance.getEntriesByType("resource")]
      .map(entry => [entry.name, entry.fetchStart, entry.responseEnd]),
  };
}"""
_COMMENT = "Start times, time, blocked and pageTimings are from the page's Performance API."
_PHASES = ("dns", "connect", "send", "wait", "receive")


def with_browser_times(har: str, timing: dict[str, Any]) -> str:
    """Return the HAR with the browser's times. `timing` is what AFTER_LOADING gave."""
    origin_ms = timing["origin"]
    archive = json.loads(har)
    log = archive["log"]
    log["comment"] = _COMMENT

    page = log["pages"][0]
    page["startedDateTime"] = _iso_time(origin_ms)
    page["pageTimings"] = {name: round(ms, 1) for name, ms in timing["page"].items() if ms}

    # A URL may be asked for more than once. Its spans are then handed out in order.
    spans_by_url: dict[str, deque[tuple[float, float]]] = defaultdict(deque)
    for url, start_ms, end_ms in timing["requests"]:
        spans_by_url[url].append((start_ms, end_ms))
    for entry in log["entries"]:
        spans = spans_by_url[entry["request"]["url"]]
        if spans:
            start_ms, end_ms = spans.popleft()
            _retime(entry, started_ms=origin_ms + start_ms, total_ms=end_ms - start_ms)
    return json.dumps(archive, separators=(",", ":")) + "\n"


def _retime(entry: dict[str, Any], started_ms: float, total_ms: float) -> None:
    """Give a request its start and its time. What its phases do not account for is `blocked`."""
    timings = entry["timings"]
    accounted_ms = sum(max(timings.get(phase, 0), 0) for phase in _PHASES)  # -1 stands for none
    entry["startedDateTime"] = _iso_time(started_ms)
    entry["time"] = round(total_ms, 3)
    timings["blocked"] = round(max(total_ms - accounted_ms, 0), 3)


def _iso_time(epoch_ms: float) -> str:
    moment = datetime.datetime.fromtimestamp(epoch_ms / 1000, datetime.UTC)
    return moment.isoformat(timespec="microseconds")
