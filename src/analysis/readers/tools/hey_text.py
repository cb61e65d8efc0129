"""The summary that hey prints, and oha's, which follows its layout."""

import re

from analysis.readers.reading import Reading
from analysis.readers.source import Source
from analysis.readers.summaries import (
    COUNT,
    NUMBER,
    SIZE,
    TIME,
    Summary,
    by_outcome,
    client_reading,
    seconds,
    size,
)
from analysis.readers.tools.oha_json import DEADLINE

_HEY_KEEPS = 1_000_000


def recognise(source: Source) -> bool:
    """Whether the summary's first rows are here."""
    return all(label in source.head for label in ("Summary:", "Total:", "Slowest:"))


def read(source: Source, duration_s: float | None) -> Reading:
    """Successes come from the statuses, since `Requests/sec` includes every failure."""
    summary = Summary(source)
    summary.find("Summary:$")
    total = summary.need(rf"Total: ({TIME})$", "'Total' time")
    summary.need("Status code distribution:", "list of statuses")
    if source.unfinished_line and not summary.text.endswith((" responses", DEADLINE, "\n")):
        raise source.cut()
    statuses = summary.all(rf"\[(\d+)\] ({COUNT}) responses$")
    ok, bad = by_outcome({line[1]: int(line[2]) for line in statuses})
    errors = summary.all(rf"\[({COUNT})\] (?!\d+ responses$)(.+)")
    _check_count(summary, total[1], ok + bad, sum(int(line[1]) for line in errors))
    data = summary.find(rf"Total data: ({SIZE})$")
    mean = summary.find(rf"Average: ({TIME})$")
    # With --stats-success-breakdown, the successes have a table of their own.
    table = summary.find(r"Response time distribution \(2xx only\):(?:\n.+)+")
    table = table or summary.find(r"(?:Latency|Response time) distribution:(?:\n.+)+")
    ranks = re.findall(rf"\n({NUMBER})%+ in ({TIME})", table[0] if table else "")
    return client_reading(
        "oha" if summary.find("Success rate:") else "hey",
        ok=ok,
        failed=bad + sum(int(line[1]) for line in errors if line[2] != DEADLINE),
        mixed_in=bad,
        duration_s=seconds(total[1]),
        mean_s=seconds(mean[1]) if mean else None,
        percentiles_s={rank: seconds(time) for rank, time in ranks},
        received=size(data[1]) if data else None,
        payload=size(data[1]) if data else None,
    )


def _check_count(summary: Summary, total: str, responses: int, errors: int) -> None:
    """Nothing marks the end of the lists, but the rate tells how many requests they should hold."""
    per_s = float(summary.need(rf"Requests/sec: ({NUMBER})$", "'Requests/sec' line")[1])
    total_s = seconds(total) or 0
    rounding_s = seconds(f"0.0001 {total.lstrip('0123456789.').strip()}") or 0
    if responses + errors and responses + errors >= (per_s - 1e-4) * (total_s - rounding_s) - 0.5:
        return
    if responses == _HEY_KEEPS:
        raise summary.error(f"hey kept only its first {_HEY_KEEPS:,} results; use a shorter run")
    raise summary.error(
        f"cut short: the lists hold {responses + errors} of about {per_s * total_s:.0f} requests"
    )
