"""The `Global Information` that Gatling prints, with `(OK=… KO=…)` or in columns."""

import re
from typing import NamedTuple

from analysis.readers.plausibility import Times
from analysis.readers.printed import NUMBER, Summary
from analysis.readers.reading import Reading
from analysis.readers.source import Source
from analysis.readers.summaries import Outcomes, client_reading

_CELL = r"-|\d{1,18}(?:,\d{3}){0,5}(?:\.\d{1,18})?"
_CELLS = (
    r"(?: \(\w+\))? "  # the unit
    rf"(?:\| )?(?P<total>{_CELL}) "
    rf"(?:\(OK=|\| )(?P<ok>{_CELL}) "
    rf"(?:KO=|\| )(?P<failed>{_CELL})(?: ?\))?$"
)


class _Row(NamedTuple):
    total: float
    ok: float
    failed: float


def recognise(source: Source) -> bool:
    """Return whether one of Gatling's titles is here."""
    return "---- Global Information --" in source.head or "---- Requests --" in source.head


def read(source: Source, duration_s: float | None) -> Reading:
    """Return the run's totals. The times are those of the `OK` column."""
    summary = Summary(source)

    def need(label: str, what: str) -> _Row:
        return _row(summary.need(f"> (?:{label}){_CELLS}", what))

    requests = need("request count", "count of requests")
    per_s = need("mean requests/sec|mean throughput", "rate").total
    if requests.total != requests.ok + requests.failed:
        raise summary.error("the counts of requests do not add up")
    percentiles = summary.find_all(rf"> response time (?P<rank>{NUMBER})\w\w percentile{_CELLS}")
    longest = summary.find(f"> max response time{_CELLS}")
    times = Times(
        mean_s=need("mean response time", "mean time").ok / 1000,
        percentiles_s={line["rank"]: _row(line).ok / 1000 for line in percentiles},
        longest_s=_row(longest).ok / 1000 if longest else None,
    )
    return client_reading(
        "Gatling",
        Outcomes(int(requests.ok), int(requests.failed)),
        times,
        duration_s=requests.total / per_s if per_s else None,
    )


def _row(line: re.Match[str]) -> _Row:
    return _Row(_number(line["total"]), _number(line["ok"]), _number(line["failed"]))


def _number(cell: str) -> float:
    return 0.0 if cell == "-" else float(cell.replace(",", ""))
