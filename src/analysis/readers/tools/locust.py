"""Locust's `_stats.csv` and `_stats_history.csv`."""

import re
from contextlib import suppress
from typing import NamedTuple

from analysis.doubts import Doubt
from analysis.errors import DataError
from analysis.readers.plausibility import Times
from analysis.readers.ramps import locust_history
from analysis.readers.ramps.climb import find_climb
from analysis.readers.reading import Reading
from analysis.readers.source import Source
from analysis.readers.summaries import Outcomes, client_reading
from analysis.readers.tools.locust_rows import Row, aggregates, is_http
from analysis.wording import listing

_STATS_NAME = re.compile(r"(.*_stats)\.csv(?:\.gz)?")
_CHARACTERS_SEARCHED = 4000

_SEVERAL_RUNS = Doubt("the history holds several runs, and only the last was read", "file")
_COARSE_HISTORY = Doubt(
    "the history is in whole seconds and may miss the run's end; prefer _stats.csv", "file"
)


class _Run(NamedTuple):
    first: Row
    last: Row
    follows_another: bool


def recognise(source: Source) -> bool:
    """Return whether Locust's headings are near the start."""
    start = source.head[:_CHARACTERS_SEARCHED].lower()
    return "requests/s" in start and "average content size" in start


def read(source: Source, duration_s: float | None) -> Reading:
    """Return the totals of the last `Aggregated` row, less the events that are no requests."""
    first, last, follows_another = _last_run(source)
    rows = _rows_of_requests(last)
    count = sum(row.need("request_count") for row in rows)
    failed = sum(row.need("failure_count") for row in rows)
    if not count or failed > count:
        raise source.error(f"Locust recorded {count:.0f} requests, {failed:.0f} failed", last.line)
    received = round(_total(rows, "average_content_size"))
    mean_s = _total(rows, "average_response_time") / count / 1000

    warnings = []
    if rows != [last]:
        warnings.append(_events_doubt(last, has_percentiles=len(rows) == 1))
    if follows_another:
        warnings.append(_SEVERAL_RUNS)
    if "timestamp" in last.numbers:  # a history, whose rate is only a recent one
        taken_s = max(last.need("timestamp") - first.need("timestamp"), 0)
        warnings.append(_COARSE_HISTORY)
    else:
        per_s = last.need("requests/s")
        taken_s = last.need("request_count") / per_s if per_s else 0
    longest_ms = max(row.numbers.get("max_response_time") or 0 for row in rows)
    reading = client_reading(
        "Locust",
        Outcomes(int(count - failed), int(failed), mixed_in=int(failed)),
        Times(mean_s, _percentiles_s(rows[0]) if len(rows) == 1 else {}, longest_ms / 1000),
        duration_s=taken_s,
        received=received,
        payload=received,
        warnings=warnings,
    )
    return _with_climb(reading, source)


def history_of(source: Source) -> Source | None:
    """Return the file if it is a history, or else the history that Locust wrote beside it."""
    if "total request count" in source.head[:_CHARACTERS_SEARCHED].lower():
        return source
    stats = _STATS_NAME.fullmatch(source.path.name)
    names = [f"{stats[1]}_history.csv", f"{stats[1]}_history.csv.gz"] if stats else []
    for name in names:
        path = source.path.with_name(name)
        if path.is_file() and not path.is_symlink():  # which might lead out of the study
            return Source(path, encoding=source.encoding)
    return None


def _with_climb(reading: Reading, source: Source) -> Reading:
    """Return the reading with `rising_share`, if the run has a history in which the load climbs."""
    history = history_of(source)
    climb = None
    with suppress(DataError):  # the totals hold, and whoever asks for the ramp is told the cause
        climb = find_climb(locust_history.profile(history)) if history else None
    return reading.with_values(rising_share=climb.rising_share) if climb else reading


def _rows_of_requests(aggregate: Row) -> list[Row]:
    """Return the aggregate, or its HTTP requests if a script fired other events beside those."""
    used = [row for row in aggregate.parts if row.need("request_count")]
    requests = [row for row in used if is_http(row)]
    return requests if 0 < len(requests) < len(used) else [aggregate]


def _total(rows: list[Row], average: str) -> float:
    return sum(row.need("request_count") * row.need(average) for row in rows)


def _events_doubt(aggregate: Row, has_percentiles: bool) -> Doubt:
    kinds = sorted({row.kind for row in aggregate.parts if not is_http(row)})
    text = f"rows of the type {listing(kinds, 3)} are no HTTP requests, and were left out"
    if not has_percentiles:
        text += "; Locust's percentiles include them, and so are unknown"
    return Doubt(text, "file")


def _percentiles_s(row: Row) -> dict[str, float]:
    """Return the percentiles. Of a history's, only the median is of the whole run."""
    percentiles_ms = {} if "timestamp" in row.numbers else row.percentiles_ms()
    percentiles_ms["50"] = row.numbers.get("median_response_time") or 0
    return {rank: ms / 1000 for rank, ms in percentiles_ms.items() if ms > 0}


def _last_run(source: Source) -> _Run:
    """Return the rows since the counts last began: with the file, --reset-stats or Start."""
    run = None
    follows_another = False
    previous_count = 0.0
    was_stopped = False
    for row in aggregates(source):
        count = row.need("request_count")
        stopped = row.numbers.get("user_count") == 0
        if run is None or count < previous_count or (was_stopped and not count):
            if was_stopped and previous_count:
                follows_another = True
            run = _Run(first=row, last=row, follows_another=follows_another)
        elif count > previous_count or not stopped:
            run = run._replace(last=row)
        previous_count = count
        was_stopped = stopped
    if run is None:
        raise source.error("there is no Aggregated row: the end is missing, or it was deleted")
    return run
