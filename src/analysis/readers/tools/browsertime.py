"""Browsertime's JSON: the times of one page load for each iteration."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from analysis.readers.loads import VISUAL, Load, from_ms, medians, phases
from analysis.readers.reading import Reading
from analysis.readers.source import Source
from analysis.readers.summaries import Document
from analysis.vocabulary import protocol_name

_KEYS = re.compile(r'"browserScripts"\s*:\s*\[|"browsertime"\s*:\s*\{\s*"version"')
# Browsertime leaves out connectEnd, so the request's start stands for it.
_MOMENTS = ("domainLookupEnd", "secureConnectionStart", "requestStart", "responseStart")
_HAR = re.compile(r'\s*\{\s*"log"')


def recognise(source: Source) -> bool:
    """Whether this is Browsertime's result, and not the HAR that it writes beside it."""
    head = source.head
    return '"browser' in head and _KEYS.search(head) is not None and not _HAR.match(head)


def read(source: Source, duration_s: float | None) -> Reading:
    """`pageLoadTime` of every iteration that loaded with no error."""
    pages = _pages(source)
    iterations = [iteration for page in pages for iteration in _iterations(page)]
    loaded = [load for load in iterations if load]
    if not loaded:
        raise source.error("no iteration loaded its page")
    protocols = {load["protocol"] for load in loaded if load["protocol"]}
    warnings = []
    if len(loaded) < len(iterations):
        warnings.append(f"{len(iterations) - len(loaded)} failed iterations are left out")
    if len(pages) > 1:
        warnings.append(f"the load times of {len(pages)} pages are pooled; give each its own run")
    values = {
        "page_load_s": [load["page_load_s"] for load in loaded],
        "protocol": "mixed" if len(protocols) > 1 else min(protocols, default=None),
    }
    return Reading("client", "Browsertime", values | medians(loaded), tuple(warnings))


def loads(source: Source, hosts: Collection[str]) -> list[Load]:
    return [load for page in _pages(source) for load in _iterations(page) if load]


def _pages(source: Source) -> list[Document]:
    content = source.json()
    return [
        Document(source, page) for page in (content if isinstance(content, list) else [content])
    ]


def _iterations(page: Document) -> Iterator[Load]:
    """Each one's times, or nothing if it failed."""
    scripts = page.get("browserScripts")
    if page.get("markedAsFailure"):
        said = page.get("failureMessages")
        raise page.source.error(f"Browsertime marked the test as failed: {said!r:.100}")
    if not isinstance(scripts, list):
        raise page.source.error("browserScripts is missing")

    def each(key: str) -> list[Any]:
        """Only a list with an item for every iteration can be tied to them."""
        items = page.get(key)
        whole = isinstance(items, list) and len(items) == len(scripts)
        return items if whole else [None] * len(scripts)

    for script, error, visual in zip(scripts, each("errors"), each("visualMetrics"), strict=True):
        load = _times(Document(page.source, script), Document(page.source, visual))
        yield load if 0 < (load["page_load_s"] or 0) < 1e9 and not error else {}


def _times(script: Document, visual: Document) -> Load:
    def seconds(*keys: str) -> float | None:
        return from_ms(script.get("timings", *keys))

    load_s = seconds("pageTimings", "pageLoadTime")
    began = seconds("navigationTiming", "domainLookupStart") or 0
    moments = (seconds("navigationTiming", name) for name in _MOMENTS)
    resolved, securing, connected, first_byte = (moment and moment - began for moment in moments)
    largest = [seconds("largestContentfulPaint", name) for name in ("renderTime", "loadTime")]
    return {
        "page_load_s": load_s,
        "first_paint_s": seconds("paintTiming", "first-contentful-paint"),
        "largest_paint_s": largest[0] or largest[1],
        **{ours: from_ms(visual.get(theirs)) for ours, theirs in VISUAL.items()},
        **phases(
            resolved, connected if securing is None else securing, connected, first_byte, load_s
        ),
        "protocol": protocol_name(str(script.get("pageinfo", "nextHopProtocol") or "")),
    }
