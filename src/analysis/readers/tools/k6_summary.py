"""k6's summary: printed, from `--summary-export` in either form, or saved by `handleSummary`."""

import re
from typing import Any

from analysis.errors import Caveat
from analysis.readers.reading import Reading
from analysis.readers.source import Source
from analysis.readers.summaries import (
    COUNT,
    NUMBER,
    TIME,
    Document,
    Summary,
    client_reading,
    seconds,
)

DROPPED = (
    "k6 dropped iterations for want of free users, so it sent less than the planned load, and the "
    "response times leave out that wait; raise maxVUs"
)

_SUCCESSES = "http_req_duration{expected_response:true}"
_EXPORTED = re.compile(r'"http_req(?:s|_duration)"\s*:\s*\{|"name"\s*:\s*"http_req(?:s|_duration)"')
_PRINTED = re.compile(r"http_req(?:s|_duration)\.{3}|scenarios: \(100\.00%\) \d+ scenario")
_NOT_COMPARABLE = Caveat(
    "k6's response times leave out connecting, and its bytes include headers and TLS; "
    "with any failure, goodput is unknown",
    "tool",
)


def recognise(source: Source) -> bool:
    """Whether k6's metrics are here, as JSON or as it prints them."""
    return _is_json(source) or _PRINTED.search(source.head) is not None


def read(source: Source, duration_s: float | None) -> Reading:
    """`passes` or `matches` of `http_req_failed` counts the requests that failed."""
    export = Document(source, source.json() if _is_json(source) else {"metrics": _printed(source)})
    metrics = Document(source, _by_name(export))
    count = metrics.need("http_reqs", "count")
    if export.get("results"):
        total, failed = (int(metrics.need("http_req_failed", key)) for key in ("total", "matches"))
        ok, taken_s = total - failed, export.number("config", "duration")
    else:
        ok, failed = (int(metrics.need("http_req_failed", key)) for key in ("fails", "passes"))
        taken_s = count / per_s if (per_s := metrics.need("http_reqs", "rate")) else None
    if ok < 0:
        raise source.error("there are more failures than requests")
    timed = _SUCCESSES if metrics.get(_SUCCESSES) else "http_req_duration"
    received = int(metrics.number("data_received", "count") or 0) or None
    return client_reading(
        "k6",
        ok=ok,
        failed=failed,
        mixed_in=0 if timed == _SUCCESSES else failed,
        duration_s=taken_s,
        mean_s=(metrics.number(timed, "avg") or 0) / 1000,
        percentiles_s=metrics.percentiles(timed, unit_s=1e-3),
        received=received,
        payload=None if failed else received,
        warnings=[_NOT_COMPARABLE] + [DROPPED] * bool(metrics.get("dropped_iterations", "count")),
    )


def _is_json(source: Source) -> bool:
    return '"metrics"' in source.head and _EXPORTED.search(source.head) is not None


def _by_name(export: Document) -> dict[str, Any]:
    found = export.get("metrics") or export.get("results", "metrics")
    if isinstance(found, list):
        found = {str(each.get("name")): each for each in found if isinstance(each, dict)}
    metrics = Document(export.source, found)
    names = found if isinstance(found, dict) else ()
    return {name: metrics.get(name, "values") or metrics.get(name) for name in names}


def _printed(source: Source) -> dict[str, Any]:
    """The printed rows, as they would have been exported."""
    summary = Summary(source)
    if summary.find(r"\S+ TOTAL RESULTS$"):  # each group and scenario may repeat the rows below
        summary.text = re.split(r"\n\S+ (?:GROUP|SCENARIO): ", summary.text)[0]

    def label(name: str) -> str:
        return rf"(?:\S{{1,3}} )?{name}\.*: "  # a threshold's mark may come first

    def row(name: str, cells: str) -> re.Match[str]:
        return summary.need(label(name) + cells, f"row {name}")

    sent = row("http_reqs", rf"({COUNT}) ({NUMBER})/s")
    failed = int(row("http_req_failed", rf"\S+% (?:\S+ )??({COUNT}) (?:out of|\S+) {COUNT}$")[1])
    data = row("data_received", rf"({NUMBER}) ([kMGT]?)B .*/s")
    timed = row("http_req_duration", r"(.*)((?:\n(?:\S{1,3} )?\{.*)*)")
    successes = re.search(label(r"\{ expected_response:true \}") + "(.*)", timed[2])
    times = re.findall(rf"(\S+)=({TIME})", (successes or timed)[1])
    return {
        "http_reqs": {"count": int(sent[1]), "rate": float(sent[2])},
        "http_req_failed": {"passes": failed, "fails": int(sent[1]) - failed},
        "data_received": {"count": round(float(data[1]) * 1000 ** " kMGT".index(data[2] or " "))},
        "dropped_iterations": {"count": bool(summary.find(label("dropped_iterations") + "[1-9]"))},
        _SUCCESSES if successes else "http_req_duration": {
            name: 1000 * (seconds(time) or 0) for name, time in times
        },
    }
