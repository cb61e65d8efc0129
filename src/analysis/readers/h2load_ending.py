"""h2load's summary and its log as one run, with the requests that neither counts as failed.

With `--duration`, a request whose connection broke or that got no reply has no row in the log. The
summary has it as started and not done, like the requests that were merely under way at the end.
h2load does not use such a connection again. So the log's end shows how many connections were still
at work, and the other unfinished requests have failed.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from analysis.doubts import Doubt
from analysis.readers.reading import Reading
from analysis.readers.summaries import NONE_SUCCEEDED

if TYPE_CHECKING:
    import polars as pl

NO_ROW = Doubt(
    "h2load logs no row for a request that broke or got no reply, so requests_failed is a lower "
    "bound; keep its summary beside the log",
    "tool",
)
_NOT_REOPENED = Doubt(
    "h2load does not reopen a connection that broke or hung, so its load fell during the run",
    "file",
)
_LEAST_PATIENCE_S = 0.5
_PATIENCE_IN_LONGEST_REPLIES = 2
_FROM_LOG = ("requests_redirected", "start_rate_ratio", "start_latency_ratio")


def ending_of(batches: Iterable["pl.DataFrame"]) -> dict[str, float]:
    """Return how a log ends.

    `rows` and `successes` count all of it, and `span_s` is from its first start to its last end.
    `patience_s` is a wait that no reply should need, and `under_way` the most requests at once
    within that time of the last end.
    """
    first_s, last_s, patience_s = np.inf, -np.inf, _LEAST_PATIENCE_S
    starts_s, ends_s = np.empty(0), np.empty(0)
    row_count = successes = 0
    for rows in batches:
        if not rows.height:
            continue
        row_count += rows.height
        successes += int(rows["ok"].sum())
        starts_s = np.concatenate([starts_s, rows["start_s"].to_numpy()])
        ends_s = np.concatenate([ends_s, rows["end_s"].to_numpy()])
        first_s = min(first_s, starts_s.min())
        last_s = max(last_s, ends_s.max())
        patience_s = max(patience_s, _PATIENCE_IN_LONGEST_REPLIES * (ends_s - starts_s).max())
        is_recent = ends_s >= last_s - patience_s
        starts_s, ends_s = starts_s[is_recent], ends_s[is_recent]
    started = np.arange(1, len(starts_s) + 1)
    ended = np.searchsorted(np.sort(ends_s), np.sort(starts_s))  # before each of those starts
    return {
        "rows": row_count,
        "successes": successes,
        "span_s": float(last_s - first_s),
        "patience_s": float(patience_s),
        "under_way": int((started - ended).max(initial=0)),
    }


def summary_with_log(summary: Reading, log: Reading) -> Reading | None:
    """Return the two as one measurement, or None if they are of different runs.

    The summary gives the duration, the bytes and the number of requests. The log tells which of
    those succeeded, and gives their times.
    """
    totals, logged = summary.values, log.values
    ending = logged["ending"]
    successes = int(ending["successes"])
    if successes != totals["requests_ok"] and ending["rows"] != totals["progress"]["done"]:
        return None
    ended = totals["requests_ok"] + totals["requests_failed"]
    lost = _lost_requests(summary, log)
    values = {name: value for name, value in totals.items() if not name.endswith("_latency_s")}
    values |= {name: value for name, value in logged.items() if name.endswith("_latency_s")}
    values |= {name: logged[name] for name in _FROM_LOG}
    values["requests_ok"] = successes
    values["requests_failed"] = ended - successes + lost
    if successes != totals["requests_ok"]:
        values["bytes_ok"] = None

    warnings = [doubt for doubt in summary.warnings if doubt != NONE_SUCCEEDED or not successes]
    warnings += [doubt for doubt in log.warnings if doubt != NO_ROW and doubt.kind != "rates"]
    if lost:
        warnings.append(_NOT_REOPENED)
    return replace(summary, values=values, warnings=tuple(warnings))


def _lost_requests(summary: Reading, log: Reading) -> int:
    """Return how many of the unfinished requests were not merely under way at the end."""
    ending = log.values["ending"]
    silence_s = (summary.values["duration_s"] or 0) - ending["span_s"]
    under_way = 0 if silence_s > ending["patience_s"] else ending["under_way"]
    return int(max(summary.values["progress"]["unfinished"] - under_way, 0))
