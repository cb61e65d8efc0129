"""What one step of a search shows: a run that is held to the target, or a pair of runs."""

import math
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.checks.flags import fell_short
from analysis.design.columns import numbers
from analysis.design.direction import better_direction
from analysis.errors import DataError
from analysis.readers.columns import Columns
from analysis.readers.requests.lookup import requests_of_run
from httpstudy.testbed.conditions.search_goal import FAILED, Search
from httpstudy.testbed.measurement import Recorder

# A run that is held to a target tells only on which side of the limit its level is.
MET = -math.inf
MISSED = math.inf


class Step(NamedTuple):
    level: float
    value: float  # a pair's log ratio, or MET or MISSED; NaN if the step tells nothing
    client_limited: bool
    fault: str = ""  # what went wrong, if anything


def judge(goal: Search, level: float, runs: pd.DataFrame, recorder: Recorder) -> Step:
    """Return the step that these runs make. `runs` has a row for each side, indexed by `run`."""
    client_limited = bool(runs["client_limited"].fillna(False).any())
    for run, cause in runs["failure"].dropna().items():
        if cause:
            said = recorder.complaint(recorder.store.rows[str(run)] | {"failure": cause})
            value = MISSED if goal.target else math.nan
            return Step(level, value, client_limited, fault=f"{run}: {said}")

    seen = {}
    for metric in goal.target or [goal.metric]:
        seen[metric] = _values_of(metric, runs, recorder.store.folder)
        lacking = runs.index[seen[metric].isna()]
        if len(lacking) > 0:
            return Step(level, math.nan, client_limited, fault=f"{lacking[0]} gave no {metric}")

    if not goal.target:
        first, second = seen[goal.metric]
        return Step(level, _log_ratio(first, second), client_limited)
    beyond = [_is_beyond(name, seen[name].item(), limit) for name, limit in goal.target.items()]
    if any(beyond) or fell_short(runs).any():
        return Step(level, MISSED, client_limited)
    return Step(level, MET, client_limited=False)  # a busy client did no harm


def _is_beyond(metric: str, value: float, limit: float) -> bool:
    return value < limit if better_direction(metric) == "higher" else value > limit


def _log_ratio(first: float, second: float) -> float:
    """Return log(second / first), which is infinite if only one of them is positive."""
    first, second = max(first, 0), max(second, 0)
    if first == second:
        return 0.0
    with np.errstate(divide="ignore"):
        return float(np.log(second) - np.log(first))


def _values_of(metric: str, runs: pd.DataFrame, study: Path) -> pd.Series:
    """Return a column of the run table, or what it lacks: failures in per cent, any percentile."""
    if metric == FAILED:
        return 100 * runs["requests_failed"] / (runs["requests_failed"] + runs["requests_ok"])
    values = numbers(runs, metric)
    if metric.startswith("latency_p"):
        percent = metric.removeprefix("latency_p").removesuffix("_s").replace("_", ".")
        durations_s = numbers(runs, "duration_s")
        for run in values.index[values.isna()]:
            values[run] = latency_quantile(study / run, float(percent) / 100, durations_s[run])
    return values


def latency_quantile(folder: Path, share: float, duration_s: float) -> float:
    """Return a quantile of the latencies in a run's log, in which a row may stand for several."""
    for path in folder.glob("client.*"):
        with suppress(DataError):  # a summary has no single requests
            log = requests_of_run(path, Columns(), {"duration_s": duration_s})
            counted = log[log["ok"]].sort_values("latency_s")
            ranks = numbers(counted, "requests").fillna(1).cumsum()
            return float(counted.loc[ranks >= share * ranks.max(), "latency_s"].min())
    return math.nan
