"""A ramp's seconds as a few dozen windows of time, each with its load and its replies."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis import wording
from analysis.doubts import Doubt
from analysis.errors import DataError
from analysis.readers.ramps.climb import SHORTEST_RISE_S, USERS, Climb, find_climb
from analysis.readers.ramps.endpoints import OTHERS
from analysis.readers.ramps.timeline import Timeline
from analysis.stats.threshold import pools

ALL = "(all)"
LEAST_WINDOWS = 8

_WINDOWS, _SHORT_WINDOW_S, _LEAST_REQUESTS = 40, 2, 5  # in a window
_MOST_ENDPOINTS = 12
_SHORTEST_STEP_S, _MOST_STEPS = 4, 25
_SLOW_START, _WARM = 1.5, 1.2  # times the lowest mean response time
_LEAST_POOLS = 10
_MISSED_S = 1e6  # a failure's response time, for the percentile


class Windows(NamedTuple):
    """A ramp, ready to be fitted.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each `endpoint` and window in the order of time, first for `(all)`. It has the
        window's `time_s`, `seconds`, `load` and `requests`, the successes' `requests_per_s` and
        `latency_mean_s`, and `failed_percent`. `latency_tail_s` is the `percentile` of all windows
        in a `pool`, and is infinite where it falls on a failure. A window `starts_step` or not.
    x : {"users", "offered_per_s", "under_way"}
        What the load counts.
    percentile : float or None
        None if the file has no percentiles, so that the mean stands in for the tail.
    lag_s : float
        How late the tail may show.
    doubts : tuple of str
        What was left out, and why.
    """

    table: pd.DataFrame
    x: str
    percentile: float | None
    lag_s: float
    doubts: tuple[Doubt, ...]


def windows_of(timeline: Timeline, percentile: float, warmup_s: float = 0) -> Windows:
    """Return the windows of the timeline's climb, after any slow start."""
    climb = find_climb(timeline.profile)
    if climb is None:
        raise DataError(_why_no_climb(timeline))
    seconds = _seconds_in_windows(timeline, climb, warmup_s)
    replies = timeline.replies.merge(seconds[["second", "window"]], on="second")
    if not replies["ok"].any():
        raise DataError("no request succeeded while the load rose")
    has_times = replies.loc[replies["ok"], "latency_s"].notna().any()
    asked = percentile if has_times else None

    frame = seconds.groupby("window").agg(
        time_s=("time_s", "mean"),
        seconds=("second", "size"),
        load=("load", "mean"),
        step=("step", "first"),
    )
    n_slow = _slow_windows(_with_replies(frame, replies))
    doubts = _doubts(climb, slow_s=frame["seconds"].iloc[:n_slow].sum(), has_times=has_times)
    frame = frame.iloc[n_slow:]
    if len(frame) < LEAST_WINDOWS:
        raise DataError(
            f"the ramp is too short: its {replies['requests'].sum():,.0f} requests in "
            f"{len(seconds)} s fill under {LEAST_WINDOWS} windows; raise the load more slowly"
        )
    replies = replies[replies["window"].isin(frame.index)]
    parts = {ALL: replies} | _by_endpoint(replies)
    tables = [_summed_up(frame, rows, asked).assign(endpoint=name) for name, rows in parts.items()]
    table = pd.concat(tables, ignore_index=True)
    return Windows(table, climb.x, asked, timeline.lag_s if has_times else 0, doubts)


def _why_no_climb(timeline: Timeline) -> str:
    profile = timeline.profile
    wanted = f"a ramp takes {SHORTEST_RISE_S} s or more to double it, through three levels or more"
    if len(profile.second) <= SHORTEST_RISE_S + 2:
        return f"the log has only {len(profile.second)} s, too few to see the load rise; {wanted}"
    users = profile.users[profile.users > 0]
    if len(users):
        usual = wording.count(round(np.median(users)), "user")
        return f"the load does not keep rising, and is mostly {usual}; {wanted}"
    return f"the load does not keep rising; {wanted}"


def _seconds_in_windows(timeline: Timeline, climb: Climb, warmup_s: float) -> pd.DataFrame:
    """Return the seconds that count, each with its `load`, its `step` if any, and its `window`."""
    second = timeline.profile.second[climb.places]
    seconds = pd.DataFrame({"second": second, "load": climb.load})
    seconds["time_s"] = second - second[0] + 1
    seconds["ended"] = timeline.profile.ended[climb.places]
    seconds = seconds.head(3 * climb.rise_s)  # a long hold would leave the rise few windows
    seconds = seconds[seconds["time_s"] >= warmup_s]
    if not seconds["ended"].any():
        raise DataError(f"no request of the ramp ends after warmup_s = {warmup_s:g}")
    seconds = _with_steps(seconds) if climb.x == USERS else seconds.assign(step=0)

    sparse_s = _LEAST_REQUESTS / max(seconds["ended"].mean(), 1e-9)
    shortest_s = _SHORT_WINDOW_S if len(seconds) >= _WINDOWS else 1
    width_s = max(len(seconds) / _WINDOWS, shortest_s, sparse_s)
    by_step = seconds.groupby("step")
    length_s = by_step["second"].transform("size")
    part = by_step.cumcount() * (length_s // width_s).clip(lower=1) // length_s
    return seconds.assign(window=seconds.groupby(["step", part]).ngroup())


def _with_steps(seconds: pd.DataFrame) -> pd.DataFrame:
    """Number the steps from 1, and keep their settled seconds. A smooth ramp has only step 0."""
    step = seconds["load"].ne(seconds["load"].shift()).cumsum()
    is_held = step.groupby(step).transform("size") >= _SHORTEST_STEP_S
    n_steps = step[is_held].nunique()
    if not 3 <= n_steps <= _MOST_STEPS or is_held[step < step.max()].mean() < 0.5:
        return seconds.assign(step=0)
    return seconds.assign(step=step)[is_held & step.duplicated()]


def _with_replies(frame: pd.DataFrame, replies: pd.DataFrame) -> pd.DataFrame:
    def total(rows: pd.DataFrame, name: str) -> pd.Series:
        return rows.groupby("window")[name].sum().reindex(frame.index, fill_value=0)

    good = replies[replies["ok"]]
    requests, successes = total(replies, "requests"), total(good, "requests")
    return frame.assign(
        requests=requests,
        requests_per_s=successes / frame["seconds"],
        latency_mean_s=total(good, "waited_s") / successes,
        failed_percent=(100 - 100 * successes / requests).clip(lower=0),
    )


def _slow_windows(table: pd.DataFrame) -> int:
    """Return how many windows at the start were slower, or failed more, than those at more load."""
    early = table.head(len(table) // 3 + 1)
    mean_s, failed = early["latency_mean_s"], early["failed_percent"]
    lowest_s = mean_s.rolling(3).median().min()
    chance = 2 / np.sqrt(early["requests"].clip(lower=1))
    starts_slowly = ((mean_s / lowest_s - chance).dropna().head(1) > _SLOW_START).any()
    is_slow = starts_slowly & (mean_s > _WARM * lowest_s)
    is_failing = (failed > 2 * failed.median() + 10) & (failed * early["requests"] / 100 >= 3)
    is_settled = ~(is_slow | is_failing) & mean_s.notna()
    return int(is_settled.argmax())


def _doubts(climb: Climb, slow_s: int, has_times: bool) -> tuple[Doubt, ...]:
    doubts = []
    if climb.others:
        text = f"The load climbs {climb.others + 1} times, as in runs that were appended to one log"
        doubts.append(Doubt(f"{text}. Only the last of the highest climbs counts.", "left out"))
    if slow_s:
        text = f"The first {slow_s} s were slow or failed, and were left out as a warm-up."
        doubts.append(Doubt(text, "left out"))
    if not has_times:
        text = (
            "Locust's percentiles are of the whole run so far, so the target is applied to the "
            "mean; record with --csv-full-history for a percentile and for each endpoint."
        )
        doubts.append(Doubt(text, "no percentile"))
    return tuple(doubts)


def _by_endpoint(replies: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the replies of the busiest endpoints, and those of the rest together."""
    names = replies["endpoint"].astype(str)
    totals = replies["requests"].groupby(names).sum().sort_values(ascending=False, kind="stable")
    if len(totals) < 2:
        return {}
    busiest = list(totals.drop(OTHERS, errors="ignore").index[:_MOST_ENDPOINTS])
    parts = dict(list(replies.groupby(names.where(names.isin(busiest), OTHERS))))
    return {name: parts[name] for name in [*busiest, OTHERS] if name in parts}


def _summed_up(
    frame: pd.DataFrame, replies: pd.DataFrame, percentile: float | None
) -> pd.DataFrame:
    table = _with_replies(frame, replies)
    step = table.pop("step")
    table["starts_step"] = (step > 0) & ~step.duplicated()
    if percentile is None:
        mean_s = table["latency_mean_s"].mask(table["failed_percent"] > 1, np.inf)
        return table.assign(pool=np.arange(len(table)), latency_tail_s=mean_s)
    table["pool"] = pooled(table, enough=100 / (100 - percentile))
    timed = replies.assign(latency_s=replies["latency_s"].where(replies["ok"], _MISSED_S))
    timed = timed.dropna(subset="latency_s")
    by_pool = timed.groupby(timed["window"].map(table["pool"]))
    tails_s = {pool: _percentile(rows, percentile) for pool, rows in by_pool}
    return table.assign(latency_tail_s=table["pool"].map(tails_s).astype(float))


def pooled(table: pd.DataFrame, enough: float) -> np.ndarray:
    """Return each window's pool. A pool has `enough` requests, unless that leaves under ten."""
    requests = table["requests"].to_numpy()
    enough = min(enough, requests.sum() / _LEAST_POOLS)
    return pools(requests, enough, table["starts_step"].to_numpy())


def _percentile(replies: pd.DataFrame, percent: float) -> float:
    """Return the time that `percent` of the requests met. A failure meets none."""
    times_s, requests = replies["latency_s"].to_numpy(), replies["requests"].to_numpy()
    order = times_s.argsort()
    met = requests[order].cumsum()
    place = min(met.searchsorted(met[-1] * percent / 100 * (1 - 1e-9)), len(met) - 1)
    time_s = float(times_s[order][place])
    return np.inf if time_s == _MISSED_S else time_s
