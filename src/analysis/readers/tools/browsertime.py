"""Browsertime's JSON: the times of one page load for each iteration."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from analysis.doubts import Doubt
from analysis.readers.json_values import member, seconds_from_ms
from analysis.readers.loads import VISUAL, Load, phases, summarize_loads
from analysis.readers.reading import Reading, common_protocol
from analysis.readers.source import Source
from analysis.vocabulary import protocol_name

_KEYS = re.compile(r'"browserScripts"\s*:\s*\[|"browsertime"\s*:\s*\{\s*"version"')
_HAR = re.compile(r'\s*\{\s*"log"')
_SMALLEST_EPOCH_S = 1e9  # a load time this large is a date


def recognise(source: Source) -> bool:
    """Return whether this is Browsertime's result, and not the HAR that it writes beside it."""
    head = source.head
    return '"browser' in head and _KEYS.search(head) is not None and not _HAR.match(head)


def read(source: Source, duration_s: float | None) -> Reading:
    """Return `pageLoadTime` of every iteration that loaded with no error, and their medians."""
    pages = _pages(source)
    iterations = [iteration for page in pages for iteration in _iterations(source, page)]
    loaded = [load for load in iterations if load]
    if not loaded:
        raise source.error("no iteration loaded its page")
    warnings = []
    if len(loaded) < len(iterations):
        text = f"{len(iterations) - len(loaded)} failed iterations are left out"
        warnings.append(Doubt(text, "file"))
    if len(pages) > 1:
        text = f"the load times of {len(pages)} pages are pooled; give each its own run"
        warnings.append(Doubt(text, "file"))
    values = {
        "page_load_s": [load["page_load_s"] for load in loaded],
        "protocol": common_protocol({load["protocol"] for load in loaded if load["protocol"]}),
        **summarize_loads(loaded),
    }
    return Reading("client", "Browsertime", values, tuple(warnings))


def loads(source: Source, hosts: Collection[str]) -> list[Load]:
    """Return the times of every iteration that loaded with no error."""
    return [load for page in _pages(source) for load in _iterations(source, page) if load]


def _pages(source: Source) -> list[Any]:
    content = source.json()
    return content if isinstance(content, list) else [content]


def _iterations(source: Source, page: Any) -> Iterator[Load | None]:
    """Yield each iteration's times, or None if it failed."""
    if member(page, "markedAsFailure"):
        messages = member(page, "failureMessages")
        raise source.error(f"Browsertime marked the test as failed: {messages!r:.100}")
    scripts = member(page, "browserScripts")
    if not isinstance(scripts, list):
        raise source.error("browserScripts is missing")
    errors = _by_iteration(member(page, "errors"), len(scripts))
    visuals = _by_iteration(member(page, "visualMetrics"), len(scripts))
    for script, error, visual in zip(scripts, errors, visuals, strict=True):
        load = _times(script, visual)
        has_loaded = load["page_load_s"] and load["page_load_s"] < _SMALLEST_EPOCH_S
        yield load if has_loaded and not error else None


def _by_iteration(items: Any, iterations: int) -> list[Any]:
    """Return an item for each iteration. Only a list of just that length can be tied to them."""
    if isinstance(items, list) and len(items) == iterations:
        return items
    return [None] * iterations


def _times(script: Any, visual: Any) -> Load:
    def seconds(*keys: str) -> float | None:
        return seconds_from_ms(member(script, "timings", *keys))

    load_s = seconds("pageTimings", "pageLoadTime")
    rendered_s = seconds("largestContentfulPaint", "renderTime")
    return {
        "page_load_s": load_s,
        "first_paint_s": seconds("paintTiming", "first-contentful-paint"),
        "largest_paint_s": rendered_s or seconds("largestContentfulPaint", "loadTime"),
        **{ours: seconds_from_ms(member(visual, theirs)) for ours, theirs in VISUAL.items()},
        **_phases(member(script, "timings", "navigationTiming"), load_s),
        "protocol": protocol_name(str(member(script, "pageinfo", "nextHopProtocol") or "")),
    }


def _phases(navigation: Any, load_s: float | None) -> Load:
    began_s = seconds_from_ms(member(navigation, "domainLookupStart")) or 0

    def moment(name: str) -> float | None:
        time_s = seconds_from_ms(member(navigation, name))
        return None if time_s is None else time_s - began_s

    tls_began = moment("secureConnectionStart")
    ready = moment("requestStart")  # which stands for connectEnd, as Browsertime leaves that out
    return phases(
        resolved=moment("domainLookupEnd"),
        connected=ready if tls_began is None else tls_began,
        secured=ready,
        first_byte=moment("responseStart"),
        last_byte=load_s,
    )
