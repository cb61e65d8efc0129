"""Batches of requests in, the values of one run out."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import polars as pl

from analysis.errors import Caveat
from analysis.readers.reading import Reading
from analysis.readers.requests.rows import reject
from analysis.readers.requests.tallies import Distinct, Latencies, Pace
from analysis.readers.source import Source
from analysis.vocabulary import protocol_name

_LONGEST_S = 1e7  # 115 days: a longer request is a timestamp, or is in another unit
_ROUNDING_S = 1e-9


@dataclass(frozen=True)
class Log:
    """A file's requests. `batches` starts afresh at each call.

    With `from_zero`, times count from the start of the measurement, so that what ends before 0
    is the warm-up. Otherwise the measurement starts with the first request. Every file of the tool
    gets the `remarks`. `warnings` are about this one, and `batches` may add to them.
    """

    source: Source
    tool: str
    batches: Callable[[], Iterable[pl.DataFrame]]
    remarks: tuple[str, ...] = ()
    warnings: Collection[str] = ()
    from_zero: bool = False
    if_empty: str = "the log holds no requests"
    pause_s: float = 60

    def __iter__(self) -> Iterator[pl.DataFrame]:
        """Every row of the file, checked, with the warm-up and the cool-down still in."""
        return map(self._checked, self.batches())

    def _checked(self, rows: pl.DataFrame) -> pl.DataFrame:
        latency = rows["latency_s"]
        if latency.has_nulls():
            untimed = latency.is_null() & rows["ok"]
            reject(self.source, rows, untimed, "a successful request lacks its start or its end")
        # The extremes come first, since they cost no copy of a column.
        if _least(latency) < 0:
            reject(self.source, rows, latency < 0, "the request ends before it starts")
        if _most(latency) > _LONGEST_S:
            cause = "the request lasts for months; check the unit of its times"
            reject(self.source, rows, latency > _LONGEST_S, cause)
        for name in {"bytes", "requests", "connections"}.intersection(rows.columns):
            if _least(rows[name]) < 0:
                reject(self.source, rows, rows[name] < 0, f"{name} should be 0 or more", show=name)
        return rows


def reduce(log: Log, duration_s: float | None) -> Reading:
    """The values of a run. With `duration_s`, requests that end after it do not count."""
    if log.from_zero:
        tally = _Tally(log, 0.0, duration_s or math.inf)
    else:
        # Rows come in any order, so only a first pass tells when the measurement began.
        tally = _Tally(log, -math.inf, math.inf)
        if duration_s and tally.last_s - tally.first_s > duration_s:
            tally = _Tally(log, -math.inf, tally.first_s + duration_s)
    if not (tally.ok or tally.failed or tally.idle):
        if not tally.outside:
            raise log.source.error(log.if_empty)
        raise log.source.error(
            f"none of the {tally.outside:,} requests ends within the measurement; "
            "check duration_s, and that times are seconds from its start"
        )
    remarks = (Caveat(text, "tool") for text in log.remarks)
    warnings = (*remarks, *dict.fromkeys(log.warnings), *tally.doubts(duration_s))
    return Reading("client", log.tool, tally.values(duration_s), warnings)


class _Tally:
    """One pass over a log. It counts the requests that end from `opens_s` to `closes_s`."""

    def __init__(self, log: Log, opens_s: float, closes_s: float) -> None:
        self.log, self.opens_s, self.closes_s = log, opens_s, closes_s + _ROUNDING_S
        self.ok = self.failed = self.idle = self.outside = self.unsized = 0
        self.bytes = self.bytes_ok = self.opened = 0
        self.first_s, self.last_s = math.inf, -math.inf
        self.columns: set[str] = set()
        self.spellings: set[str] = set()
        self.busy_seconds: set[int] = set()
        self.longest_s = 0.0
        self.latencies, self.connections, self.pace = Latencies(), Distinct(), Pace()
        for rows in log:
            self.columns.update(rows.columns)
            self._add(rows)

    def _add(self, rows: pl.DataFrame) -> None:
        if rows["ok"].has_nulls():
            rows = self._without_idle(rows)
        if "end_s" in rows.columns and rows.height:
            rows = self._within_window(rows)
        if not rows.height:
            return
        self._add_protocols(rows)
        ok = rows["ok"].to_numpy()
        good = slice(None) if ok.all() else ok
        counts = rows["requests"].to_numpy() if "requests" in rows.columns else None
        weights, latency_s = None if counts is None else counts[good], rows["latency_s"].to_numpy()
        successes = int(np.count_nonzero(ok) if weights is None else weights.sum())
        self.ok += successes
        self.failed += _requests(rows) - successes
        self.latencies.add(latency_s[good], weights)
        if "end_s" in rows.columns:
            self.pace.add(rows["end_s"], latency_s, ok, counts)
        if "bytes" in rows.columns:
            sizes = rows["bytes"]
            if sizes.has_nulls():
                self.unsized += int((sizes.is_null() & rows["ok"]).sum())
                sizes = sizes.fill_null(0)
            total = round(sizes.sum())
            self.bytes += total
            self.bytes_ok += total - round(sizes.gather(np.flatnonzero(~ok)).sum())
        if "connection" in rows.columns:
            self.connections.add(rows["connection"].filter(rows["ok"]))
        if "connections" in rows.columns:
            self.opened += int(rows["connections"].filter(rows["ok"]).sum())

    def _without_idle(self, rows: pl.DataFrame) -> pl.DataFrame:
        idle = rows["ok"].is_null()
        others = rows.filter(idle)
        self._add_protocols(others)
        if self.log.from_zero:
            self.idle += _requests(others)
        elif "bytes" in rows.columns:  # traffic that the tool does not tie to a request
            self.bytes += round(others["bytes"].filter(others["end_s"] <= self.closes_s).sum())
        return rows.filter(~idle)

    def _within_window(self, rows: pl.DataFrame) -> pl.DataFrame:
        start, end = rows["start_s"], rows["end_s"]
        if start.has_nulls() or end.has_nulls():  # a failure may have only one of them
            start, end = start.fill_null(end), end.fill_null(start)
            reject(self.log.source, rows, end.is_null(), "the request has no start and no end")
        last_s = _most(end)
        self.first_s = min(self.first_s, max(_least(start), self.opens_s))
        self.last_s = max(self.last_s, last_s)
        if not self.log.from_zero:
            self.busy_seconds.update(start.cast(pl.Int64, strict=False).drop_nulls().unique())
            self.longest_s = max(self.longest_s, _most(end - start))
        if _least(end) >= self.opens_s and last_s <= self.closes_s:
            return rows
        inside = rows.filter((end >= self.opens_s) & (end <= self.closes_s))
        self.outside += _requests(rows) - _requests(inside)
        return inside

    def _add_protocols(self, rows: pl.DataFrame) -> None:
        if "protocol" in rows.columns and len(self.spellings) < 100:
            named = rows["protocol"].drop_nulls()
            if len(named):
                self.spellings.update([named[0]] if (named == named[0]).all() else named.unique())

    def protocols(self) -> list[str]:
        names = {protocol_name(spelling.strip()) for spelling in self.spellings}
        return sorted(names - {"", "-", "NA", "N/A", "null", "None"})

    def values(self, duration_s: float | None) -> dict[str, Any]:
        span_s = self.last_s - self.first_s
        p50, p99 = self.latencies.quantiles(0.5, 0.99) if self.ok else (None, None)
        sized = "bytes" in self.columns and not self.unsized
        connections = len(self.connections) + self.opened
        protocols = self.protocols()
        start_rate, start_latency = self.pace.start_ratios(
            self.first_s, min(self.last_s, self.closes_s)
        )
        return {
            "requests_ok": self.ok,
            "requests_failed": self.failed,
            "duration_s": duration_s or (span_s if span_s > 0 else None),
            "mean_latency_s": self.latencies.total_s / self.ok if self.ok else None,
            "p50_latency_s": p50,
            "p99_latency_s": p99,
            "bytes": self.bytes if sized else None,
            "bytes_ok": self.bytes_ok if sized else None,
            "connections": connections or (0 if self.log.from_zero and not self.ok else None),
            "connections_held": self.idle or None,
            "protocol": "mixed" if len(protocols) > 1 else next(iter(protocols), None),
            "page_load_s": None,
            "start_rate_ratio": start_rate,
            "start_latency_ratio": start_latency,
        }

    def doubts(self, duration_s: float | None) -> Iterator[str]:
        span_s = self.last_s - (0 if self.log.from_zero else self.first_s)
        if duration_s and 0 <= span_s < 0.8 * duration_s:
            yield Caveat(
                f"the last request ends after {span_s:.3g} s of the {duration_s:g} s measured, so "
                "rates may be too low; check duration_s, and that the log is whole",
                "rates",
            )
        if self.unsized:
            unsized = f"{self.unsized:,} successful requests have no size"
            yield Caveat(f"{unsized}, so goodput is unknown", "rates")
        if len(self.protocols()) > 1:
            yield f"the requests used several protocols: {', '.join(self.protocols()[:5])}"
        pause_s = np.diff(sorted(self.busy_seconds)).max(initial=0)
        if pause_s > self.log.pause_s + self.longest_s:
            yield Caveat(
                f"no request starts for {pause_s:,} s, which lowers the rates; "
                "if the file holds several runs, keep one in each file",
                "rates",
            )


def _least(column: pl.Series) -> float:
    return cast(float, column.min() or 0)


def _most(column: pl.Series) -> float:
    return cast(float, column.max() or 0)


def _requests(rows: pl.DataFrame) -> int:
    return int(rows["requests"].sum()) if "requests" in rows.columns else rows.height
