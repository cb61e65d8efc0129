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
    """`timing` is what AFTER_LOADING gave."""

    def moment(ms: float) -> str:
        when = datetime.datetime.fromtimestamp((timing["origin"] + ms) / 1000, datetime.UTC)
        return when.isoformat(timespec="microseconds")

    archive = json.loads(har)
    log = archive["log"]
    log["comment"] = _COMMENT
    times = {name: round(ms, 1) for name, ms in timing["page"].items() if ms}
    log["pages"][0].update(startedDateTime=moment(0), pageTimings=times)
    spans: dict[str, deque[tuple[float, float]]] = defaultdict(deque)
    for url, start, end in timing["requests"]:
        spans[url].append((start, end))
    for entry in log["entries"]:
        if span := spans[entry["request"]["url"]]:
            start, end = span.popleft()
            accounted = sum(max(entry["timings"].get(phase, 0), 0) for phase in _PHASES)
            entry.update(startedDateTime=moment(start), time=round(end - start, 3))
            entry["timings"]["blocked"] = round(max(end - start - accounted, 0), 3)
    return json.dumps(archive, separators=(",", ":")) + "\n"
