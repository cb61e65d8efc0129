"""Locust's `_stats_history.csv` second by second.

Its counts and its mean are running totals, whose differences are exact. Its percentiles are of the
whole run so far, unless `--csv-full-history` was given: then they are of about the last 10 s, and
each endpoint has rows of its own. All its times include those of failures.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from analysis.readers.ramps.endpoints import OTHERS, Endpoints
from analysis.readers.ramps.profile import LONGEST_GAP_S, Profile, seconds_around
from analysis.readers.source import Source
from analysis.readers.tools.locust_rows import Row, aggregates, http_parts

WINDOW_S = 10
_LONGEST_DELAY_S = 4  # of a row; a longer gap is a pause, or a step of the clock
_RARE = 0.1


class Reply(NamedTuple):
    """A row of a timeline's replies."""

    second: int
    endpoint: str
    ok: bool
    requests: float
    waited_s: float
    latency_s: float


class _Gain(NamedTuple):
    """What one endpoint's totals gained in a second, and the row that shows it."""

    second: int
    requests: float
    failed: float
    waited_s: float
    row: Row


def profile(history: Source) -> Profile:
    """Return the load in each second."""
    totals = _totals(history)
    stamps = np.array([int(row.need("timestamp")) for row in totals])
    seconds = seconds_around(history, stamps)
    users = np.full(len(seconds), np.nan)
    users[seconds.searchsorted(stamps)] = [row.numbers.get("user_count") for row in totals]
    ended, waited_s = np.zeros((2, len(seconds)))
    for gain in _gains(totals):
        place = seconds.searchsorted(gain.second)
        ended[place] += gain.requests
        waited_s[place] += gain.waited_s
    return Profile(seconds, users, ended, ended, np.zeros(len(seconds)), waited_s)


def replies(history: Source) -> list[Reply]:
    """Return each second's requests, with response times only where the history is a full one."""
    totals = _totals(history)
    is_full = any(total.parts for total in totals)
    by_name: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for total in totals:
        for row in http_parts(total) if is_full else [total]:
            by_name[row.kind, row.name].append(row)
    endpoints = Endpoints().of(name for _, name in by_name)
    found: list[Reply] = []
    for (_, name), rows in by_name.items():
        endpoint = endpoints[name] if is_full else OTHERS
        gains = list(_gains(rows))
        for place, gain in enumerate(gains):
            recent = gains[max(place + 1 - WINDOW_S, 0) : place + 1]
            times_s = _response_times(gain, recent) if is_full else {}
            found += _replies_of(gain, endpoint, times_s or {math.nan: 1.0})
    return found


def _totals(history: Source) -> list[Row]:
    """Return the `Aggregated` rows in the order of time. Raises if the clock stepped back."""
    totals = list(aggregates(history))
    if not totals:
        raise history.error("there is no Aggregated row: the end is missing, or it was deleted")
    if all(_step_s(*pair) <= 0 for pair in pairwise(totals)):  # sorted with the newest first
        totals.reverse()
    for before, after in pairwise(totals):
        if _step_s(before, after) < 0:
            cause = f"the clock steps back by {-_step_s(before, after):,} s; cut the history here"
            raise history.error(cause, after.line)
    return list(_on_even_clock(totals))


def _on_even_clock(totals: Sequence[Row]) -> Iterator[Row]:
    """Yield the rows with stamps that leave out the seconds which the file only seems to skip.

    Rows are a little over their interval apart, and their stamps are cut to the second.
    """
    steps_s = np.array([_step_s(*pair) for pair in pairwise(totals)] or [1])
    late_s = steps_s - np.quantile(steps_s, 0.5, method="lower")
    is_skip = (late_s == 1) & (np.mean(late_s == 1) < _RARE)
    skipped_s = np.cumsum([0, *np.where(is_skip | (late_s > _LONGEST_DELAY_S), late_s, 0)])
    for total, seconds in zip(totals, skipped_s, strict=False):
        stamp = {"timestamp": total.need("timestamp") - seconds}
        parts = tuple(row._replace(numbers=row.numbers | stamp) for row in total.parts)
        yield total._replace(numbers=total.numbers | stamp, parts=parts)


def _step_s(before: Row, after: Row) -> int:
    return int(after.need("timestamp")) - int(before.need("timestamp"))


def _running_totals(row: Row) -> np.ndarray:
    requests = row.need("request_count")
    waited_s = requests * row.need("average_response_time") / 1000
    return np.array([requests, row.need("failure_count"), waited_s])


def _gains(rows: Sequence[Row]) -> Iterator[_Gain]:
    """Yield what was added in each second between the rows."""
    for before, after in pairwise(rows):
        gained = _running_totals(after) - _running_totals(before)
        if gained[0] < 0:  # the statistics were reset
            gained = _running_totals(after)
        last = int(after.need("timestamp"))
        n_seconds = min(max(_step_s(before, after), 1), LONGEST_GAP_S)
        requests, failed, waited_s = gained.clip(min=0) / n_seconds
        for second in range(last + 1 - n_seconds, last + 1):
            yield _Gain(second, requests, min(failed, requests), waited_s, after)


def _response_times(gain: _Gain, recent: Sequence[_Gain]) -> dict[float, float]:
    """Return times with their shares: the window's percentiles, scaled to this second's mean."""
    recent_s = sum(each.waited_s for each in recent)
    if not (gain.requests and recent_s):
        return {}
    recent_mean_s = recent_s / sum(each.requests for each in recent)
    scale = gain.waited_s / gain.requests / recent_mean_s
    shares: dict[float, float] = defaultdict(float)
    below = 0.0
    for percent, ms in sorted(gain.row.percentiles_ms().items(), key=lambda pair: float(pair[0])):
        shares[scale * ms / 1000] += (float(percent) - below) / 100
        below = float(percent)
    return {time_s: share * 100 / below for time_s, share in shares.items()} if below else {}


def _replies_of(gain: _Gain, endpoint: str, times_s: Mapping[float, float]) -> Iterator[Reply]:
    if not gain.requests:
        return
    mean_s = gain.waited_s / gain.requests
    if gain.failed:
        yield Reply(gain.second, endpoint, False, gain.failed, gain.failed * mean_s, math.nan)
    for time_s, share in times_s.items():
        requests = share * (gain.requests - gain.failed)
        if requests:
            yield Reply(gain.second, endpoint, True, requests, requests * mean_s, time_s)
