"""From one endpoint's windows to its highest rate, and the loads at which things give way."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from analysis.errors import DataError
from analysis.estimators.ramp.windows import LEAST_WINDOWS, Windows, pooled
from analysis.estimators.saturation import Shape
from analysis.readers.ramps.climb import USERS
from analysis.stats.intervals import ALPHA, Interval
from analysis.stats.ramp_curve import RampCurve, fit_ramp_curve
from analysis.stats.threshold import allowing_for, first_crossing

_COLLAPSED, _COLLAPSED_WINDOWS = 0.6, 3  # a share of the peak, and for how long
_LIGHT = 1 / 3  # of the knee
_STILL_UP = 0.9
_WIDEST_SWING = 1.5  # of one window's rate around its neighbours'
_LEAST_SUCCESSES, _LEAST_LIGHT = 50, 20  # for a curve, and for what is usual at light load
_SEEN_TO_RISE = 1.1  # a knee below this many times the lightest load is only a guess
_EXPLAINED = 0.3  # the share of the time that users lose which slower replies must account for
_MORE_FAILURES = 0.01
_FARTHEST = 20  # a response time counts as at most this many times its limit, or as few
_FINEST_S = 1e-3  # some tools round to this, so a shorter time has no double


class Limits(NamedTuple):
    """What one series of windows shows. A limit that was not reached has no `high`.

    Attributes
    ----------
    rate : Interval
        The highest rate of successes.
    knee : Interval
        The load from which that rate no longer follows. It has no `low` if no load was lighter.
    doubling, failures : Interval
        The loads at which the mean response time is twice that at light load, and at which the
        share that fails is a point above twice that at light load.
    target : Interval
        The heaviest load that meets the target. It has no `low` if there were too few requests to
        see the percentile, and its estimate is None if even the lightest load missed.
    verdict : {"peak", "ceiling", "rising"}
    is_clients : bool
        Whether the rate levelled off though the replies were hardly slower or worse.
    fitted : pandas.Series
        The rate in each window before any collapse.
    """

    rate: Interval
    knee: Interval
    doubling: Interval
    failures: Interval
    target: Interval
    verdict: Shape
    is_clients: bool
    fitted: pd.Series


def limits_of(
    table: pd.DataFrame, windows: Windows, target_s: float, whole: Limits | None = None
) -> Limits:
    """Return the limits of one endpoint's rows of `windows`. `whole` has those of all requests."""
    standing = _before_collapse(table)
    served = standing[standing["requests_per_s"] > 0]
    successes = served["requests_per_s"] * served["seconds"]
    if len(served) < LEAST_WINDOWS / 2 or successes.sum() < _LEAST_SUCCESSES:
        raise DataError(f"only {successes.sum():,.0f} requests succeeded, too few for a curve")
    load, steadied = served["load"].to_numpy(), _steadied(served)
    curve = fit_ramp_curve(load, steadied)
    has_collapsed = len(standing) < len(table)
    assert curve.knee.estimate is not None
    light = _light_load(table, curve.knee.estimate)

    verdict = _shape(curve, has_collapsed)
    is_clients = whole.is_clients if whole else not _is_strained(table, light, windows.x)
    is_clients = is_clients and verdict != "rising"
    rate, knee = curve.top, curve.knee
    if is_clients or verdict == "rising":
        verdict = "rising"
        rate, knee = rate._replace(high=None), knee._replace(high=None)
    elif has_collapsed and curve.p_level < 1 - ALPHA:
        rate, knee = _up_to_collapse(curve, load.max(), table["load"].iloc[len(standing)])
    elif curve.knee.estimate < _SEEN_TO_RISE * load.min():
        knee = Interval(knee.estimate, None, knee.high)
    wander = 0 if verdict == "rising" else _wander(load, steadied, curve)
    if has_collapsed:  # which may leave a plateau no longer than one quick spell
        rate = allowing_for(rate, wander / 2)
    return Limits(
        rate=rate,
        knee=knee,
        doubling=_doubling(table, light, curve.knee.estimate, wander),
        failures=_failures(table, light, wander),
        target=_target(table, windows, target_s, wander),
        verdict=verdict,
        is_clients=is_clients,
        fitted=pd.Series(curve.fitted, served.index),
    )


def _shape(curve: RampCurve, has_collapsed: bool) -> Shape:
    if has_collapsed:
        return "peak"
    if curve.p_level < 1 - ALPHA:
        return "rising"
    return "peak" if curve.p_fallen > 1 - ALPHA / 2 else "ceiling"


def _before_collapse(table: pd.DataFrame) -> pd.DataFrame:
    """Return the windows up to a fall that is too deep for the curve, and that lasts."""
    rate = table["requests_per_s"].to_numpy()
    steady = table["requests_per_s"].rolling(5, center=True, min_periods=3).median()
    peak = int(steady.argmax())
    floor = _COLLAPSED * steady.max()
    counted = steady.max() * table["seconds"].mean()
    floor = min(floor, steady.max() * (1 - 4 / np.sqrt(max(counted, 1))))  # counts are noisy
    for place in range(peak + 1, len(rate) - _COLLAPSED_WINDOWS + 1):
        if rate[place] < floor and np.quantile(rate[place:], 0.75) < floor:
            # The fall may have begun within the two windows before, which would bend the curve.
            is_up = rate[:place] >= _STILL_UP * steady.max()
            last_up = np.flatnonzero(is_up).max(initial=0)
            return table.head(max(last_up + 1, place - 2))
    return table


def _up_to_collapse(curve: RampCurve, last: float, fallen: float) -> tuple[Interval, Interval]:
    """Return the rate and the knee, which may have gone on rising until the load was `fallen`."""
    reach = np.array([1, 1, max(fallen / last, 1)])
    return Interval.of(*curve.top.floats() * reach), Interval.of(*curve.knee.floats() * reach)


def _steadied(served: pd.DataFrame) -> np.ndarray:
    """Return the rates with a stall, and the rush after it, drawn in towards their neighbours."""
    each = served["requests_per_s"] / served["load"]
    usual = each.rolling(5, center=True, min_periods=1).median()
    counted = usual * served["load"] * served["seconds"]
    swing = np.maximum(_WIDEST_SWING, 1 + 3 / np.sqrt(counted))
    return np.asarray(each.clip(usual / swing, usual * swing) * served["load"])


def _wander(load: np.ndarray, rate: np.ndarray, curve: RampCurve) -> float:
    """Return the deviation of the log rate past the knee, where it shows the server's speed."""
    misses = np.log(rate / curve.fitted)[load > curve.knee.estimate]
    return float(np.sqrt(np.mean(misses**2))) if len(misses) else 0.0


def _light_load(table: pd.DataFrame, knee: float) -> pd.DataFrame:
    """Return the windows up to a third of the knee, and at least the first few successes."""
    served = table[table["requests_per_s"] > 0]
    successes = served["requests_per_s"] * served["seconds"]
    first = served[successes.cumsum() - successes < _LEAST_LIGHT]
    return served[served["load"] <= max(_LIGHT * knee, first["load"].max())]


def _mean_s(table: pd.DataFrame) -> float:
    successes = table["requests_per_s"] * table["seconds"]
    return float((table["latency_mean_s"] * successes).sum() / successes.sum())


def _failed_share(table: pd.DataFrame) -> float:
    return float(
        (table["failed_percent"] * table["requests"]).sum() / table["requests"].sum() / 100
    )


def _is_strained(table: pd.DataFrame, light: pd.DataFrame, x: str) -> bool:
    """Return whether the heaviest loads' replies were bad enough to have held the rate back."""
    heavy = table.nlargest(3, "load")
    has_stopped = not (heavy["requests_per_s"] > 0).all()
    if has_stopped or _failed_share(heavy) > _failed_share(light) + _MORE_FAILURES:
        return True
    slower_s = _mean_s(heavy) - _mean_s(light)
    if slower_s > _mean_s(light):
        return True
    return x == USERS and slower_s > _EXPLAINED * (_cycle_s(heavy) - _cycle_s(light))


def _cycle_s(table: pd.DataFrame) -> float:
    """Return the time from one request of a user to the next, by Little's law."""
    return float((table["load"] * table["seconds"]).sum() / table["requests"].sum())


def _log_ratio(times_s: pd.Series, limit_s: float) -> np.ndarray:
    return np.asarray(np.log((times_s / max(limit_s, 1e-9)).clip(1 / _FARTHEST, _FARTHEST)))


def _doubling(table: pd.DataFrame, light: pd.DataFrame, knee: float, wander: float) -> Interval:
    """Return where the mean has doubled. The lower bound allows for a light load that was slow."""
    timed = table.dropna(subset="latency_mean_s")

    def from_base(base_s: float) -> Interval:
        excess = _log_ratio(timed["latency_mean_s"], base_s + max(base_s, _FINEST_S))
        return _take_off(timed, excess, wander)

    found = from_base(_mean_s(light))
    if found.high and light["load"].mean() > _LIGHT * knee:
        return found._replace(low=0.0)
    quickest_s = (timed["latency_mean_s"] * (1 + timed["requests"] ** -0.5)).min()
    if quickest_s < _mean_s(light):  # as after a warm-up too mild to be left out
        return found._replace(low=min(found.low or 0.0, from_base(quickest_s).low or 0.0))
    return found


def _failures(table: pd.DataFrame, light: pd.DataFrame, wander: float) -> Interval:
    counts = table.assign(failed=table["failed_percent"] * table["requests"] / 100)
    pools = _in_pools(counts, pooled(table, 1 / _MORE_FAILURES), failed="sum")
    level = min(2 * _failed_share(light), (1 + _failed_share(light)) / 2) + _MORE_FAILURES
    # The root of a share has about the same noise at any size.
    excess = np.sqrt(pools["failed"] / pools["requests"]) - np.sqrt(level)
    found = _take_off(pools, excess, wander)
    if found.high is None or _fails_more(table, light, found.estimate):
        return found
    heaviest = float(table["load"].max())
    return Interval(heaviest, heaviest)


def _fails_more(table: pd.DataFrame, light: pd.DataFrame, load: float | None) -> bool:
    """Return whether more fail from `load` on than a light load that was merely lucky explains."""
    share = _failed_share(table[table["load"] >= load])
    requests = light["requests"].sum()
    failed = _failed_share(light) * requests
    most_at_light = scipy.special.betaincinv(failed + 1, requests - failed, 0.999)
    earlier = table["requests"].cumsum() - table["requests"]
    first_quarter = table[earlier < table["requests"].sum() / 4]
    return bool(share > min(most_at_light, 2 * _failed_share(first_quarter)))


def _take_off(table: pd.DataFrame, excess: np.ndarray, wander: float) -> Interval:
    """Return the crossing if it is beyond doubt, and otherwise how far it was not reached."""
    found = _crossing(table, excess, wander)
    low = found.low or 0.0
    if found.high is None:
        return Interval(found.estimate or float(table["load"].max()), low)
    return found._replace(low=low)


def _crossing(table: pd.DataFrame, excess: np.ndarray, wander: float) -> Interval:
    load, requests = table["load"].to_numpy(), table["requests"].to_numpy()
    return allowing_for(first_crossing(load, np.asarray(excess), requests), wander)


def _in_pools(table: pd.DataFrame, pool: np.ndarray, **how: str) -> pd.DataFrame:
    pools = table.groupby(pool).agg({"load": "mean", "requests": "sum", **how})
    return pools[pools["requests"] > 0]


def _target(table: pd.DataFrame, windows: Windows, target_s: float, wander: float) -> Interval:
    pools = _in_pools(table, table["pool"].to_numpy(), latency_tail_s="first").dropna()
    if pools.empty:
        return Interval(None)
    excess = _log_ratio(pools["latency_tail_s"], target_s + 1e-9)
    estimate, low, high = _crossing(pools, excess, wander)
    loads = pools["load"]
    if estimate is None:
        estimate = float(loads.max())
    elif estimate <= loads.min():
        return Interval(None, None, high or float(loads.max()))
    elif table["starts_step"].any():  # no load between two steps is known to meet it
        estimate = float(loads[loads <= estimate].max())

    nearest = pools["requests"].iloc[(loads - estimate).abs().argsort()[:3]]
    may_miss = 1 - (windows.percentile or 0) / 100
    if nearest.max() * may_miss < 0.5:  # a pool's slowest request is then short of the percentile
        shown = _shown_by_lighter(pools[loads <= estimate], may_miss)
        if shown is None:
            return Interval(estimate, None, high)
        low = min(low or 0, shown)
    if low and high and windows.lag_s:
        low, high = _either_side(table, low, high, windows.lag_s / 2)
    return Interval(estimate, low or 0.0, high)


def _shown_by_lighter(met: pd.DataFrame, may_miss: float) -> float | None:
    """Return the heaviest load from which enough requests met the target, by the rule of three."""
    heaviest_first = met.sort_values("load", ascending=False)
    enough = heaviest_first[heaviest_first["requests"].cumsum() * may_miss >= 3]
    return float(enough["load"].max()) if len(enough) else None


def _either_side(table: pd.DataFrame, low: float, high: float, by_s: float) -> tuple[float, float]:
    """Return the loads of `by_s` seconds before `low` was reached, and as long after `high` was."""
    time_s, load = table["time_s"], table["load"].cummax()
    low_s, high_s = np.interp([low, high], load, time_s)
    earlier, later = np.interp([low_s - by_s, high_s + by_s], time_s, load)
    return min(float(earlier), low), max(float(later), high)
