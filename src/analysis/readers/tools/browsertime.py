"""Browsertime's JSON: one page load time for each iteration."""

import re
from collections.abc import Iterator

from analysis.readers.reading import Reading
from analysis.readers.source import Source
from analysis.readers.summaries import Document
from analysis.vocabulary import protocol_name

_KEYS = re.compile(r'"browserScripts"\s*:\s*\[|"browsertime"\s*:\s*\{\s*"version"')
_HAR = re.compile(r'\s*\{\s*"log"')


def recognise(source: Source) -> bool:
    """Whether this is Browsertime's result, and not the HAR that it writes beside it."""
    head = source.head
    return '"browser' in head and _KEYS.search(head) is not None and not _HAR.match(head)


def read(source: Source, duration_s: float | None) -> Reading:
    """`pageLoadTime` of every iteration that loaded with no error."""
    content = source.json()
    pages = [
        Document(source, page) for page in (content if isinstance(content, list) else [content])
    ]
    iterations = [iteration for page in pages for iteration in _iterations(page)]
    loads = [(load_ms / 1000, protocol) for load_ms, protocol in iterations if load_ms]
    if not loads:
        raise source.error("no iteration loaded its page")
    protocols = {protocol for _, protocol in loads if protocol}
    warnings = []
    if len(loads) < len(iterations):
        warnings.append(f"{len(iterations) - len(loads)} failed iterations are left out")
    if len(pages) > 1:
        warnings.append(f"the load times of {len(pages)} pages are pooled; give each its own run")
    values = {
        "page_load_s": [load_s for load_s, _ in loads],
        "protocol": "mixed" if len(protocols) > 1 else min(protocols, default=None),
    }
    return Reading("client", "Browsertime", values, tuple(warnings))


def _iterations(page: Document) -> Iterator[tuple[float | None, str]]:
    """Each one's load time in ms, or None if it failed, and the main document's protocol."""
    scripts, errors = page.get("browserScripts"), page.get("errors")
    if page.get("markedAsFailure"):
        said = page.get("failureMessages")
        raise page.source.error(f"Browsertime marked the test as failed: {said!r:.100}")
    if not isinstance(scripts, list):
        raise page.source.error("browserScripts is missing")
    # Errors can be tied to iterations only where each has its own list.
    if not isinstance(errors, list) or len(errors) != len(scripts):
        errors = [None] * len(scripts)
    for script, error in zip(scripts, errors, strict=True):
        iteration = Document(page.source, script)
        load_ms = iteration.get("timings", "pageTimings", "pageLoadTime")
        loaded = type(load_ms) in (int, float) and 0 < load_ms < 1e12 and not error
        protocol = iteration.get("pageinfo", "nextHopProtocol")
        yield load_ms if loaded else None, protocol_name(str(protocol or ""))
