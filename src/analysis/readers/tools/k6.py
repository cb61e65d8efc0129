"""k6 --out csv and --out json: a row for each metric of each request, stamped at its end."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from analysis.errors import Caveat
from analysis.readers.reading import Reading
from analysis.readers.requests import Log, Table, outcome, reduce, reject, since_first
from analysis.readers.requests.cells import epoch_us, typed
from analysis.readers.requests.records import batched, member, objects, starts_with_object
from analysis.readers.requests.rows import WITHOUT_HANDSHAKE, has_error, require, with_absent
from analysis.readers.requests.table import headings
from analysis.readers.source import Source
from analysis.readers.tools.k6_summary import DROPPED

SHORTEST_RUN_S = 5  # that stamps in whole seconds can time

_REQUIRED = {"metric_name": str, "timestamp": str, "metric_value": float}
_TAGS = {"status": int, "expected_response": str, "error": str, "proto": str}
_TAGS |= {"group": str, "scenario": str}
_KINDS = _REQUIRED | _TAGS
_METRICS = ["http_req_duration", "data_received", "dropped_iterations"]
_HEADERS = "k6's bytes include headers and TLS, so its goodput is above the body's"


def recognise(source: Source) -> bool:
    return _is_json(source) or bool(headings(source, _REQUIRED))


def read(source: Source, duration_s: float | None) -> Reading:
    reading = reduce(log(source), duration_s)
    values, warnings = dict(reading.values), []
    values["bytes"] = values["bytes"] or None
    values["bytes_ok"] = None if values["requests_failed"] else values["bytes"]
    if values["bytes"] and not values["bytes_ok"]:
        warnings.append("k6 does not tie bytes to requests and some failed: goodput is unknown")
    if not duration_s and _in_whole_seconds(source):
        too_short = (values["duration_s"] or 0) < SHORTEST_RUN_S
        values["duration_s"] = None if too_short else values["duration_s"]
        doubt = "too coarse to give this run a rate" if too_short else "so the duration is ±1 s"
        warnings.append(
            f"k6's timestamps are whole seconds, {doubt}; "
            "give duration_s, or record with K6_CSV_TIME_FORMAT=unix_micro"
        )
    about_rates = (Caveat(text, "rates") for text in warnings)
    return replace(reading, values=values, warnings=(*reading.warnings, *about_rates))


def log(source: Source) -> Log:
    warnings: set[str] = set()

    def load() -> Iterator[pl.DataFrame]:
        for rows in _points(source):
            if (dropped := rows["metric_name"] == "dropped_iterations").any():
                warnings.add(DROPPED)
            # A group of the user's may have the same name, but it runs in a scenario.
            staged = pl.col("group").str.contains("^::(?:setup|teardown)(?:::|$)").fill_null(False)
            rows = rows.filter(~dropped, ~(staged & pl.col("scenario").is_null()))
            if rows.height:
                yield rows.with_columns(_stamp_us(source, rows))

    def batches() -> Iterator[pl.DataFrame]:
        return (_requests(source, rows) for rows in since_first(load(), "timestamp"))

    return Log(source, "k6", batches, (WITHOUT_HANDSHAKE.format(tool="k6"), _HEADERS), warnings)


def _is_json(source: Source) -> bool:
    kind = '"Metric"' in source.head or '"Point"' in source.head
    return kind and starts_with_object(source, "metric", "type", "data")


def _points(source: Source) -> Iterator[pl.DataFrame]:
    batches: Iterable[pl.DataFrame]
    kinds = _KINDS | source.extras("name")
    if _is_json(source):
        batches = batched(source, _json_rows(source, list(kinds)[len(_REQUIRED) :]), kinds)
    else:
        batches = Table.with_header(source, kinds)
    for rows in batches:
        rows = rows.with_columns(rows["metric_name"].str.strip_chars().str.to_lowercase())
        rows = rows.filter(rows["metric_name"].is_in(_METRICS))
        require(source, rows, *_REQUIRED)
        if rows.height:
            yield with_absent(rows, _TAGS)


def _json_rows(source: Source, names: list[str]) -> Iterator[tuple[Any, ...]]:
    for line, point in objects(source):
        if point.get("metric") in _METRICS and point.get("type") == "Point":
            time, value = member(point, "data", "time"), member(point, "data", "value")
            tags = (member(point, "data", "tags", name) for name in names)
            yield line, point["metric"], time, value, *tags


def _in_whole_seconds(source: Source) -> bool:
    return not (_stamp_us(source, next(_points(source))) % 1_000_000 != 0).any()


def _stamp_us(source: Source, rows: pl.DataFrame) -> pl.Series:
    """An RFC 3339 time, or an epoch in s, ms, µs or ns, whose unit shows in its size."""
    if "-" in rows["timestamp"][0]:
        return epoch_us(source, rows, "timestamp")
    stamps = typed(source, rows, {"timestamp": int})["timestamp"]
    digits = len(str(stamps[0]))
    return stamps // 1000 if digits > 17 else stamps * 1000 ** ((17 - digits) // 3)


def _requests(source: Source, rows: pl.DataFrame) -> pl.DataFrame:
    """Rows of `data_received` stay in as traffic that belongs to no request."""
    is_request, value = rows["metric_name"] == "http_req_duration", rows["metric_value"]
    said = rows["expected_response"].str.strip_chars().str.to_lowercase()
    expected = said.replace_strict({"true": True, "false": False}, default=None)
    ok = expected.cast(pl.Boolean).fill_null(outcome(source, rows)) & ~has_error(rows["error"])
    cause = "the request has no status and no expected_response; keep them in k6's systemTags"
    reject(source, rows, is_request & ok.is_null(), cause)
    latency_s, end_s = pl.when(is_request).then(value / 1e3), rows["timestamp"] / 1e6
    return rows.select(
        *{"line", "status", "name"}.intersection(rows.columns),
        ok=pl.when(is_request).then(ok),
        start_s=pl.lit(end_s) - latency_s,
        end_s=end_s,
        latency_s=latency_s,
        bytes=pl.when(is_request).then(None if source.in_full else 0).otherwise(value),
        protocol="proto",
    )
