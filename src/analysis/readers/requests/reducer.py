"""Batches of requests in, the values of one run out."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from analysis.doubts import Doubt
from analysis.readers.reading import Reading, common_protocol
from analysis.readers.requests.log import Log
from analysis.readers.requests.pauses import Activity, Pause, without_pauses
from analysis.readers.requests.rows import filled, least, most, reject
from analysis.readers.requests.tallies import DistinctIds, Floats, Latencies, Pace
from analysis.readers.source import SeveralTests
from analysis.vocabulary import protocol_name
from analysis.wording import count

_ROUNDING_S = 1e-9
_LEAST_SHARE_COVERED = 0.8  # of `duration_s`, by a log that is whole
_COARSEST_STAMP_S = 1
_MOST_TESTS = 100  # in one log, which is read once for each
_MOST_SPELLINGS = 100  # of protocols; a column with more holds something else
_MOST_PROTOCOLS_NAMED = 5
_NO_PROTOCOL = {"", "-", "NA", "N/A", "null", "None"}


def reduce(log: Log, duration_s: float | None) -> Reading:
    """Return the values of a run. Raises SeveralTests if the log names more than one.

    With `duration_s`, rates count the requests that end within it. Times and failures also count
    those that were sent within it and end later, since those are the slowest.
    """
    tally, pauses = _measure(log, duration_s)
    if not (tally.timed or tally.failed or tally.idle):
        if not tally.outside:
            raise log.source.error(log.if_empty)
        raise log.source.error(
            f"none of the {tally.outside:,} requests ends within the measurement; "
            "check duration_s, and that times are seconds from its start"
        )
    if duration_s and log.has_every_request:
        covered_s = tally.last_s - tally.first_s + _COARSEST_STAMP_S
        if covered_s < _LEAST_SHARE_COVERED * duration_s:
            duration_s = None  # the run was shorter than stated
    warnings = (*dict.fromkeys(log.warnings), *tally.doubts(duration_s), *_pause_doubts(pauses))
    return Reading("client", log.tool, tally.values(duration_s), warnings)


def timed_rows(log: Log, duration_s: float | None) -> Iterator[pl.DataFrame]:
    """Yield the rows that `reduce` counts in times and failures, on a clock without pauses."""
    tally, _ = _measure(log, duration_s)
    for rows in tally.log:
        yield rows.filter(tally.is_timed()) if "end_s" in rows.columns else rows


def requests_counted(reading: Reading) -> int:
    """Return the number of a reading's successes and failures together."""
    return int(reading.values["requests_ok"] + (reading.values["requests_failed"] or 0))


def _measure(log: Log, duration_s: float | None) -> tuple["_Tally", list[Pause]]:
    """Return the tally of the measured window, and the pauses that are no part of it."""
    if log.from_zero:
        return _Tally(log, opens_s=0.0, closes_s=duration_s or math.inf), []
    # Rows come in any order, so only a first pass tells when the measurement began or paused.
    tally = _Tally(log)
    if duration_s and tally.last_s - tally.first_s <= duration_s:
        return tally, []
    pauses = tally.activity.pauses(log.pause_s)
    if pauses:
        log = without_pauses(log, pauses)
    if pauses or duration_s:
        tally = _Tally(log, closes_s=tally.first_s + duration_s if duration_s else math.inf)
    return tally, pauses


def _pause_doubts(pauses: list[Pause]) -> Iterator[Doubt]:
    if pauses:
        paused_s = sum(pause.length_s for pause in pauses)
        yield Doubt(
            f"the rates leave out {count(len(pauses), 'pause')} of {paused_s:,.0f} s in all, as "
            "between runs that were appended to one log; give each run a new file",
            "file",
        )


class _Tally:
    """One pass over a log. It measures the window from `opens_s` to `closes_s`."""

    def __init__(self, log: Log, opens_s: float = -math.inf, closes_s: float = math.inf) -> None:
        self.log = log
        self.opens_s = opens_s
        self.closes_s = closes_s + _ROUNDING_S

        self.ok = 0  # successes that end within the window
        self.timed = 0  # those, and the successes that were sent within it and end later
        self.redirected = 0
        self.has_statuses = False
        self.failed = 0
        self.idle = 0  # connections held without a request
        self.outside = 0  # requests that count in nothing
        self.latencies = Latencies()
        self.protocol_spellings: set[str] = set()

        self.has_bytes = False
        self.bytes = 0
        self.bytes_ok = 0
        self.unsized = 0  # successes with no size

        self.connection_ids = DistinctIds()
        self.connections_opened = 0  # where the log counts them, and gives no ids

        self.first_s = math.inf
        self.last_s = -math.inf
        self.activity = Activity()
        self.pace = Pace()

        tests: dict[str, int] = {}  # each with its first line
        for rows in log:
            if "test" in rows.columns and rows.height:
                _note_tests(log, rows, tests)
            self._add(rows)
        if len(tests) > 1:
            raise _several_tests(log, tests)

    def is_timed(self) -> pl.Expr:
        """Return whether a row ends within the window, or was sent within it and ends later."""
        end = pl.coalesce("end_s", "start_s")
        # A row of an interval log starts with the interval in which its requests ended.
        sent = pl.min_horizontal("start_s", end - pl.col("latency_s"))
        sent_in_time = sent < self.closes_s - 2 * _ROUNDING_S
        return (end >= self.opens_s) & ((end <= self.closes_s) | sent_in_time)

    def _add(self, rows: pl.DataFrame) -> None:
        if "bytes" in rows.columns:
            self.has_bytes = True
        if rows["ok"].has_nulls():
            self._add_other_rows(rows.filter(rows["ok"].is_null()))
            rows = rows.drop_nulls("ok")
        if "end_s" in rows.columns and rows.height:
            rows = self._within_window(rows)
        if not rows.height:
            return
        ok, latency_s = rows["ok"].to_numpy(), rows["latency_s"].to_numpy()
        self._add_protocols(rows)
        self.ok += self._add_times(rows, latency_s, ok)
        if "end_s" in rows.columns:
            requests = rows["requests"].to_numpy() if "requests" in rows.columns else None
            self.pace.add(rows["end_s"], latency_s, ok, requests)
        if "status" in rows.columns:
            self._add_redirects(rows)
        if "bytes" in rows.columns:
            self._add_bytes(rows)
        if "connection" in rows.columns:
            self.connection_ids.add(rows["connection"].filter(rows["ok"]))
        if "connections" in rows.columns:
            self.connections_opened += int(rows["connections"].filter(rows["ok"]).sum())

    def _add_other_rows(self, rows: pl.DataFrame) -> None:
        """Take in idle connections, or traffic that the tool does not tie to a request."""
        self._add_protocols(rows)
        if self.log.from_zero:
            self.idle += _count_requests(rows)
        elif "bytes" in rows.columns:
            self.bytes += round(rows["bytes"].filter(rows["end_s"] <= self.closes_s).sum())

    def _within_window(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Return the rows that end within the window, having timed those that end too late."""
        start, end = rows["start_s"], rows["end_s"]
        if start.has_nulls() or end.has_nulls():  # a failure may have only one of them
            start, end = start.fill_null(end), end.fill_null(start)
            reject(self.log.source, rows, end.is_null(), "the request has no start and no end")
        last_s = most(end)
        self.first_s = min(self.first_s, max(least(start), self.opens_s))
        self.last_s = max(self.last_s, last_s)
        if not self.log.from_zero:
            self.activity.add(start, end)
        if least(end) >= self.opens_s and last_s <= self.closes_s:
            return rows
        inside = rows.filter((end >= self.opens_s) & (end <= self.closes_s))
        late = rows.filter(end > self.closes_s).filter(self.is_timed())
        if late.height:
            self._add_times(late, late["latency_s"].to_numpy(), late["ok"].to_numpy())
        self.outside += _count_requests(rows) - _count_requests(inside) - _count_requests(late)
        return inside

    def _add_times(self, rows: pl.DataFrame, latency_s: Floats, ok: NDArray[np.bool_]) -> int:
        """Take in the rows' response times and failures, and return the number of successes."""
        if "requests" in rows.columns:
            requests = rows["requests"].to_numpy()[ok]
            successes = int(requests.sum())
            self.latencies.add(latency_s[ok], requests)
        else:
            successes = int(np.count_nonzero(ok))
            self.latencies.add(latency_s if ok.all() else latency_s[ok])  # which would copy
        self.timed += successes
        self.failed += _count_requests(rows) - successes
        return successes

    def _add_redirects(self, rows: pl.DataFrame) -> None:
        status = rows["status"]
        highest = most(status)
        if highest > 0:
            self.has_statuses = True
        if highest >= 300:
            is_redirect = (status >= 300) & (status < 400) & rows["ok"]
            if "requests" in rows.columns:
                self.redirected += int(rows["requests"].filter(is_redirect).sum())
            else:
                self.redirected += int(is_redirect.sum())

    def _add_bytes(self, rows: pl.DataFrame) -> None:
        sizes = rows["bytes"]
        if sizes.has_nulls():
            self.unsized += int((sizes.is_null() & rows["ok"]).sum())
            sizes = sizes.fill_null(0)
        of_all = round(sizes.sum())
        of_failures = round(sizes.filter(~rows["ok"]).sum())
        self.bytes += of_all
        self.bytes_ok += of_all - of_failures

    def _add_protocols(self, rows: pl.DataFrame) -> None:
        if "protocol" not in rows.columns or len(self.protocol_spellings) >= _MOST_SPELLINGS:
            return
        spellings = filled(rows["protocol"])
        if spellings.is_empty():
            return
        if (spellings == spellings[0]).all():  # the usual case, and quicker than `unique`
            self.protocol_spellings.add(spellings[0])
        else:
            self.protocol_spellings.update(spellings.unique())

    def _protocols(self) -> list[str]:
        names = {protocol_name(spelling.strip()) for spelling in self.protocol_spellings}
        return sorted(names - _NO_PROTOCOL)

    def _connections(self) -> int | None:
        """Return the connections with a success. Only our own logs can tell that none had one."""
        connections = self.connection_ids.count() + self.connections_opened
        if connections or (self.log.from_zero and not self.ok):
            return connections
        return None

    def values(self, duration_s: float | None) -> dict[str, Any]:
        """Return the values that `Reading` lists for a load generator."""
        if not duration_s:
            span_s = self.last_s - self.first_s
            duration_s = span_s if span_s > 0 else None
        mean_s = p50_s = p99_s = None
        if self.timed:
            mean_s = self.latencies.total_s / self.timed
            p50_s, p99_s = self.latencies.quantiles(0.5, 0.99)
        sizes_known = self.has_bytes and not self.unsized
        end_s = min(self.last_s, self.closes_s)
        start_rate_ratio, start_latency_ratio = self.pace.start_ratios(self.first_s, end_s)
        return {
            "requests_ok": self.ok,
            "requests_failed": self.failed if self.failed or self.log.tells_failures else None,
            "requests_redirected": self.redirected if self.has_statuses else None,
            "duration_s": duration_s,
            "mean_latency_s": mean_s,
            "p50_latency_s": p50_s,
            "p99_latency_s": p99_s,
            "bytes": self.bytes if sizes_known else None,
            "bytes_ok": self.bytes_ok if sizes_known else None,
            "connections": self._connections(),
            "connections_held": self.idle or None,
            "protocol": common_protocol(self._protocols()),
            "page_load_s": None,
            "start_rate_ratio": start_rate_ratio,
            "start_latency_ratio": start_latency_ratio,
        }

    def doubts(self, duration_s: float | None) -> Iterator[Doubt]:
        """Yield what the requests give reason to doubt."""
        covered_s = self.last_s if self.log.from_zero else self.last_s - self.first_s
        if duration_s and 0 <= covered_s < _LEAST_SHARE_COVERED * duration_s:
            yield Doubt(
                f"the last request ends after {covered_s:.3g} s of the {duration_s:g} s measured, "
                "so rates may be too low; check duration_s, and that the log is whole",
                "rates",
            )
        if self.unsized:
            text = f"{self.unsized:,} successful requests have no size, so goodput is unknown"
            yield Doubt(text, "rates")
        protocols = self._protocols()
        if len(protocols) > 1:
            named = ", ".join(protocols[:_MOST_PROTOCOLS_NAMED])
            yield Doubt(f"the requests used several protocols: {named}", "file")


def _note_tests(log: Log, rows: pl.DataFrame, tests: dict[str, int]) -> None:
    """Add the tests that the rows name to `tests`, each with its first line."""
    names = rows["test"]
    first_rows = [0] if (names == names[0]).all() else names.arg_unique().head(_MOST_TESTS + 1)
    for row in first_rows:
        tests.setdefault(names[row], rows["line"][row])
    if len(tests) > _MOST_TESTS:
        raise log.source.error(f"the log names over {_MOST_TESTS} tests; keep fewer in each file")


def _several_tests(log: Log, tests: dict[str, int]) -> SeveralTests:
    _, second_line, *_ = tests.values()
    cause = "a second run starts here; load_runs gives a row for each"
    error = SeveralTests(cause, log.source.path, second_line)
    error.tests = tuple(tests)
    return error


def _count_requests(rows: pl.DataFrame) -> int:
    return int(rows["requests"].sum()) if "requests" in rows.columns else rows.height
