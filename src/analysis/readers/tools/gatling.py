"""The `Global Information` that Gatling prints, with `(OK=… KO=…)` or in columns."""

import re

from analysis.errors import Caveat
from analysis.readers.reading import Reading
from analysis.readers.source import Source
from analysis.readers.summaries import NUMBER, Summary, client_reading

_CELL = r"(-|\d{1,18}(?:,\d{3}){0,5}(?:\.\d{1,18})?)"
_CELLS = rf"(?: \(\w+\))? (?:\| )?{_CELL} (?:\(OK=|\| ){_CELL} (?:KO=|\| ){_CELL}(?: ?\))?$"
_ROUNDED = Caveat("Gatling rounds its response times to whole milliseconds", "tool")


def recognise(source: Source) -> bool:
    return "---- Global Information --" in source.head or "---- Requests --" in source.head


def read(source: Source, duration_s: float | None) -> Reading:
    """The times are those of the `OK` column."""
    summary = Summary(source)

    def row(label: str, what: str) -> list[float]:
        return _numbers(summary.need(f"> (?:{label}){_CELLS}", what))

    total, ok, failed = row("request count", "count of requests")
    per_s = row("mean requests/sec|mean throughput", "rate")[0]
    if total != ok + failed:
        raise summary.error("the counts of requests do not add up")
    ranks = summary.all(rf"> response time ({NUMBER})\w\w percentile{_CELLS}")
    return client_reading(
        "Gatling",
        ok=int(ok),
        failed=int(failed),
        mixed_in=0,
        duration_s=total / per_s if per_s else None,
        mean_s=row("mean response time", "mean time")[1] / 1000,
        percentiles_s={line[1]: _numbers(line)[1] / 1000 for line in ranks},
        warnings=[_ROUNDED],
    )


def _numbers(row: re.Match[str]) -> list[float]:
    """The total, OK and KO."""
    return [float(cell.replace(",", "").replace("-", "0")) for cell in row.groups()[-3:]]
