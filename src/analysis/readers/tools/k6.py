"""k6 --out csv and --out json: a row for each metric of each request, stamped at its end."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

import polars as pl

from analysis.doubts import Doubt
from analysis.readers.json_values import member
from analysis.readers.ramps.tally import reduce_with_climb
from analysis.readers.reading import Reading
from analysis.readers.requests import CsvLog, Log, outcome, reject, require, since_first
from analysis.readers.requests.conversion import epoch_us, typed
from analysis.readers.requests.csv_header import headings
from analysis.readers.requests.json_lines import objects, starts_with_object, typed_batches
from analysis.readers.requests.log import without_handshake
from analysis.readers.requests.rows import has_error, with_absent
from analysis.readers.source import Source
from analysis.readers.tools.k6_summary import DROPPED_ITERATIONS

_SHORTEST_RUN_S = 5  # that stamps in whole seconds can time

_REQUIRED = {"metric_name": str, "timestamp": str, "metric_value": float}
_TAGS = {
    "status": int,
    "expected_response": str,
    "error": str,
    "proto": str,
    "group": str,
    "scenario": str,
}
_TRAFFIC = ["http_req_duration", "data_received"]
_METRICS = [*_TRAFFIC, "vus", "dropped_iterations"]
_STAGE_GROUP = "^::(?:setup|teardown)(?:::|$)"
_MICROSECOND_DIGITS = 16  # of an epoch; each coarser unit has three fewer

_HEADERS = Doubt("k6's bytes include headers and TLS, so its goodput is above the body's", "tool")
_UNTIED_BYTES = Doubt(
    "k6 does not tie bytes to requests and some failed: goodput is unknown", "rates"
)


def recognise(source: Source) -> bool:
    """Return whether the file holds k6's points, as JSON lines or as CSV."""
    return _is_json(source) or bool(headings(source, _REQUIRED))


def read(source: Source, duration_s: float | None) -> Reading:
    """Return the run's totals, less what k6's bytes and stamps cannot tell."""
    reading = reduce_with_climb(log(source), duration_s)
    received = reading.values["bytes"] or None
    reading = reading.with_values(bytes=received, bytes_ok=received)
    if received and reading.values["requests_failed"]:
        reading = reading.with_values(bytes_ok=None).with_warnings(_UNTIED_BYTES)
    if not duration_s and _in_whole_seconds(source):
        reading = _with_coarse_duration(reading)
    return reading


def log(source: Source) -> Log:
    """Return the requests of the load itself, its traffic, and its users."""
    warnings = [without_handshake("k6"), _HEADERS]

    def points_of_load() -> Iterator[pl.DataFrame]:
        has_begun = False
        for points in _points(source):
            if (points["metric_name"] == "dropped_iterations").any():
                warnings.append(DROPPED_ITERATIONS)
            # A group of the user's may have a stage's name, but it runs in a scenario.
            named_as_stage = pl.col("group").str.contains(_STAGE_GROUP).fill_null(False)
            in_setup_or_teardown = named_as_stage & pl.col("scenario").is_null()
            kept = points.filter(~in_setup_or_teardown)
            if not has_begun:  # the clock starts with the first traffic
                kept = kept.filter(pl.col("metric_name").is_in(_TRAFFIC).cum_sum() > 0)
            if kept.height:
                has_begun = True
                yield kept.with_columns(_stamp_us(source, kept))

    def batches() -> Iterator[pl.DataFrame]:
        for points in since_first(points_of_load(), "timestamp"):
            yield _requests(source, points)

    return Log(source, "k6", batches, warnings, has_every_request=True)


def _is_json(source: Source) -> bool:
    has_type = '"Metric"' in source.head or '"Point"' in source.head
    return has_type and starts_with_object(source, "metric", "type", "data")


def _points(source: Source) -> Iterator[pl.DataFrame]:
    """Yield the points of `_METRICS`, with a column for each of `_TAGS`."""
    tags = _TAGS | source.extra_columns("name")
    batches: Iterable[pl.DataFrame]
    if _is_json(source):
        batches = typed_batches(source, _json_rows(source, tags), _REQUIRED | tags)
    else:
        batches = CsvLog.with_header(source, _REQUIRED | tags)
    for rows in batches:
        metric = rows["metric_name"].str.strip_chars().str.to_lowercase()
        points = rows.with_columns(metric).filter(metric.is_in(_METRICS))
        require(source, points, *_REQUIRED)
        if points.height:
            yield with_absent(points, _TAGS)


def _json_rows(source: Source, tag_names: Collection[str]) -> Iterator[tuple[Any, ...]]:
    """Yield each point's line, its values of `_REQUIRED`, and then its tags."""
    for line, point in objects(source):
        if point.get("metric") in _METRICS and point.get("type") == "Point":
            data = point.get("data")
            tags = [member(data, "tags", name) for name in tag_names]
            yield line, point["metric"], member(data, "time"), member(data, "value"), *tags


def _in_whole_seconds(source: Source) -> bool:
    stamps_us = _stamp_us(source, next(_points(source)))
    return (stamps_us % 1_000_000 == 0).all()


def _with_coarse_duration(reading: Reading) -> Reading:
    """Return the reading, without a duration if the stamps are too coarse for it.

    Both ends are cut to the second, so the error has no bias and is part of the runs' spread.
    """
    advice = "give duration_s, or record with K6_CSV_TIME_FORMAT=unix_micro"
    if (reading.values["duration_s"] or 0) >= _SHORTEST_RUN_S:
        text = f"k6's timestamps are whole seconds, so the duration is ±1 s; {advice}"
        return reading.with_warnings(Doubt(text, "tool"))
    text = f"k6's timestamps are whole seconds, too coarse to give this run a rate; {advice}"
    return reading.with_values(duration_s=None).with_warnings(Doubt(text, "rates"))


def _stamp_us(source: Source, points: pl.DataFrame) -> pl.Series:
    """Return µs from an RFC 3339 time, or from an epoch whose unit shows in its digits."""
    if "-" in points["timestamp"][0]:
        return epoch_us(source, points, "timestamp")
    stamps = typed(source, points, {"timestamp": int})["timestamp"]
    digits = len(str(stamps[0]))
    coarser_units = round((_MICROSECOND_DIGITS - digits) / 3)  # 2 for s, 1 for ms, -1 for ns
    if coarser_units < 0:
        return stamps // 1000
    us_per_unit: int = 1000**coarser_units
    return stamps * us_per_unit


def _requests(source: Source, points: pl.DataFrame) -> pl.DataFrame:
    """Return the common shape. The other metrics stay in, as rows that are no request."""
    metric = points["metric_name"]
    is_request = metric == "http_req_duration"
    is_received = metric == "data_received"  # which k6 writes once for each iteration
    ok = _succeeded(source, points)
    cause = "the request has no status and no expected_response; keep them in k6's systemTags"
    reject(source, points, is_request & ok.is_null(), cause)
    value = points["metric_value"]
    latency_s = pl.when(is_request).then(value / 1e3)
    end_s = points["timestamp"] / 1e6
    # A request's own size is unknown. As 0, it leaves the total to `data_received`.
    request_bytes = None if source.in_full else 0
    return points.select(
        *(name for name in ("line", "status", "name") if name in points.columns),
        ok=pl.when(is_request).then(ok),
        start_s=pl.lit(end_s) - latency_s,
        end_s=end_s,
        latency_s=latency_s,
        bytes=pl.when(is_request).then(request_bytes).when(is_received).then(value),
        protocol="proto",
        users=pl.when(metric == "vus").then(value),
        iterations=is_received.cast(pl.Float64),
        dropped=pl.when(metric == "dropped_iterations").then(value),
    )


def _succeeded(source: Source, points: pl.DataFrame) -> pl.Series:
    """Return k6's own verdict, or where it has none that of the status. An error overrules both."""
    text = points["expected_response"].str.strip_chars().str.to_lowercase()
    expected = text.replace_strict({"true": True, "false": False}, default=None).cast(pl.Boolean)
    return expected.fill_null(outcome(source, points)) & ~has_error(points["error"])
