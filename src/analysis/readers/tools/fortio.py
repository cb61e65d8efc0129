"""The summary that `fortio load` prints. Times are in seconds."""

import re

from analysis.readers.reading import Reading
from analysis.readers.source import Source
from analysis.readers.summaries import (
    COUNT,
    NUMBER,
    TIME,
    Summary,
    by_outcome,
    client_reading,
    seconds,
)

_SIGNS = re.compile(r"Aggregated Function Time : |Fortio \S+ running at ")
_FLOAT = rf"{NUMBER}(?:e[-+]\d\d)?"


def recognise(source: Source) -> bool:
    return _SIGNS.search(source.head) is not None


def read(source: Source, duration_s: float | None) -> Reading:
    """Sleeps, errors and connecting have tables like that of the response times."""
    summary = Summary(source)
    done = summary.need(rf"All done ({COUNT}) calls .* ({NUMBER}) qps", "'All done' line")
    table = rf"Aggregated Function Time : count \d+ avg ({_FLOAT}) .*((?:\n[#>].*)*)"
    times = summary.need(table, "table of times")
    codes = summary.all(rf"Code (-?\d+) : ({COUNT}) ")
    ok, failed = by_outcome({line[1]: int(line[2]) for line in codes})
    if ok + failed != int(done[1]):
        raise summary.error("the HTTP statuses do not add up to the calls", done)
    ended, per_s = (
        summary.find(rf"Ended after ({TIME}) "),
        float(done[2]),
    )  # -quiet has no such line
    sizes = (rf"Response {part} Sizes.* sum ({_FLOAT})$" for part in ("Body/Total", "Header"))
    total, headers = (round(float(line[1])) if line else None for line in map(summary.find, sizes))
    ranks = re.findall(rf"# target ({NUMBER})% ({_FLOAT})", times[2])
    return client_reading(
        "fortio",
        ok=ok,
        failed=failed,
        mixed_in=failed,
        duration_s=seconds(ended[1]) if ended else per_s and (ok + failed) / per_s,
        mean_s=float(times[1]),
        percentiles_s={rank: float(time) for rank, time in ranks},
        received=total,
        payload=total and max(total - (headers or 0), 0),
    )
