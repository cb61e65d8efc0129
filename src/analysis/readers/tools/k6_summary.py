"""k6's `--summary-export`, or the same data saved by `handleSummary`."""

import re

from analysis.readers.reading import Reading
from analysis.readers.source import Source
from analysis.readers.summaries import Document, client_reading

_SUCCESSES = "http_req_duration{expected_response:true}"
_EXPORTED = re.compile(r'"http_req(?:s|_duration)"\s*:\s*\{')
_PRINTED = "http_req_duration...."
_NOT_COMPARABLE = (
    "k6's response times leave out connecting, and its bytes include headers and TLS; "
    "with any failure, goodput is unknown"
)


def recognise(source: Source) -> bool:
    """Whether k6's metrics are here, as JSON keys or as it prints them."""
    head = source.head
    return _PRINTED in head or ('"metrics"' in head and _EXPORTED.search(head) is not None)


def read(source: Source, duration_s: float | None) -> Reading:
    """`passes` of `http_req_failed` counts the requests that failed."""
    if _PRINTED in source.head:
        raise source.error(
            "k6's printed summary is rounded and changes between versions; "
            "record with --summary-export FILE or --out csv=FILE",
            source.head.partition(_PRINTED)[0].count("\n") + 1,
        )
    export = Document(source, source.json())
    names = ("http_reqs", "http_req_failed", "data_received", "http_req_duration", _SUCCESSES)
    found = {n: export.get("metrics", n, "values") or export.get("metrics", n) for n in names}
    metrics = Document(source, found)
    count, per_s = (metrics.need("http_reqs", key) for key in ("count", "rate"))
    ok, failed = (int(metrics.need("http_req_failed", key)) for key in ("fails", "passes"))
    timed = _SUCCESSES if found[_SUCCESSES] else "http_req_duration"
    mean, p50, p99 = ((metrics.number(timed, key) or 0) / 1000 for key in ("avg", "med", "p(99)"))
    received = int(metrics.number("data_received", "count") or 0) or None
    return client_reading(
        "k6",
        ok=ok,
        failed=failed,
        mixed_in=0 if timed == _SUCCESSES else failed,
        duration_s=count / per_s if per_s else None,
        latencies_s=(mean, p50, p99),
        received=received,
        payload=None if failed else received,
        warnings=[_NOT_COMPARABLE],
    )
