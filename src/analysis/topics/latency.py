"""The requests of each run, one log at a time, and what their summaries say over the runs."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis import wording
from analysis.checks.flags import failed, name_runs
from analysis.checks.notes import refusal
from analysis.checks.sample import Sample, take_sample
from analysis.design.columns import has, numbers
from analysis.doubts import Doubt, Effect
from analysis.errors import DataError
from analysis.estimators.result import Finding
from analysis.notebook.parameters import as_number
from analysis.notebook.study import Study
from analysis.readers.requests.lookup import requests_of_run
from analysis.stats.intervals import Interval, Mean

_LOGGERS = ("curl", "h2load", "har", "hey", "httpstudy", "jmeter", "k6", "oha", "table", "vegeta")
_PACED_TOOLS = ("vegeta", "har")  # whose requests do not wait for earlier ones
_MEDIAN, _WITHIN = "p50", "within_target"
_ENOUGH_BEYOND = 10  # requests beyond a percentile
_LEAST_BEYOND = 1
_BUSY = 0.8  # the share of the connections that a closed loop keeps waiting
_NEARLY_ALL = 99.9  # a percentage above this would be rounded to 100


class LatencyLimits(NamedTuple):
    """The `percentile` of interest, the response time to meet, and the time to leave out."""

    percentile: float
    target_ms: float
    warmup_s: float


def logged_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the runs that may have a log of several requests, as far as their table tells.

    Parameters
    ----------
    runs : pandas.DataFrame
        The run table.

    Returns
    -------
    pandas.DataFrame
        The runs of a tool that can log its requests. No file is opened.
    """
    if "reduced_by" in runs:
        return refusal(runs, "A reduced table has no logs of requests.")
    if not has(runs, "tool", "latency_p50_s"):
        return refusal(runs, "No run has response times from a load generator's own output.")
    return runs[runs["tool"].isin(_LOGGERS) & (numbers(runs, "requests_ok") > 1)]


def latency_limits(percentile: Any, target_ms: Any, warmup_s: Any) -> LatencyLimits:
    """Return the parameters of the notebook `latency` as numbers.

    Parameters
    ----------
    percentile : float or str
        Above 0 and below 100, as `99.9` or `p99.9`.
    target_ms : float or str
        The response time to meet, as `200` or `200 ms`.
    warmup_s : float or str
        How much of each run's start to leave out, as `5` or `5 s`.

    Returns
    -------
    percentile, target_ms, warmup_s : float
    """
    percent = as_number("percentile", str(percentile).strip("pP% "), least=0)
    if not 0 < percent < 100:
        raise DataError(f"percentile must be above 0 and below 100, as 99.9, not {percentile!r}")
    return LatencyLimits(
        percentile=percent,
        target_ms=as_number("target_ms", str(target_ms).removesuffix("ms"), least=0),
        warmup_s=as_number("warmup_s", str(warmup_s).removesuffix("s"), least=0),
    )


def request_logs(study: Study, runs: pd.DataFrame) -> Iterator[tuple[Any, pd.DataFrame]]:
    """Read the runs' logs of requests one at a time, so that only one is in memory.

    Parameters
    ----------
    study : Study
        The study that has the raw files.
    runs : pandas.DataFrame
        Its runs. Those that failed or have no log are passed over.

    Yields
    ------
    label
        The run's label in the index of `runs`.
    log : pandas.DataFrame
        What `read_requests` gives, less the requests that were sent after the run's `duration_s`.
        Each row stands for as many requests as its column `requests` says.
    """
    if study.raw is None:
        return
    for label, run in runs[~failed(runs)].iterrows():
        path = study.raw.file(run, "requests")
        if not path:
            continue
        log = requests_of_run(path, study.raw.columns, run)
        if "requests" not in log:
            log["requests"] = 1
        yield label, log[log["requests"] > 0]


def latency_estimates(
    runs: pd.DataFrame, each: pd.DataFrame, percentile: float, target_ms: float
) -> Finding | None:
    """Estimate the tail, the median and the share within a target, over the runs.

    Each is the mean of the runs' own values, with its t interval. The run is the unit, since the
    requests of one run are not independent. It warns of a run too short for its percentile, and of
    a closed loop, which hides the tail (coordinated omission).

    Parameters
    ----------
    runs : pandas.DataFrame
        One group's runs.
    each : pandas.DataFrame
        A row for each logged run, under its label in `runs`. It has the number of `requests`, the
        per cent `within_target`, and in ms `p50` and the percentile, named as `p99.9`.
    percentile : float
        The percentile of the tail.
    target_ms : float
        The target, for the sentence.

    Returns
    -------
    Finding or None
        Its `.table` has a row for each `quantity`, with `estimate`, `low`, `high` and `unit`. It
        is None if none of the runs is in `each`.

    Examples
    --------
    >>> runs = pd.DataFrame({"tool": "vegeta", "requests_ok": [5000, 5000, 5000]})
    >>> each = pd.DataFrame({"p50": [10, 11, 12], "p99": [80, 90, 100], "requests": 5000})
    >>> each["within_target"] = [99.0, 98.5, 98.0]
    >>> found = latency_estimates(runs, each, percentile=99, target_ms=80)
    >>> found.table[["quantity", "estimate", "low", "high", "unit"]].round(1)
            quantity  estimate   low   high unit
    0            p99      90.0  65.2  114.8   ms
    1            p50      11.0   8.5   13.5   ms
    2  within_target      98.5  97.3   99.7    %
    """
    logged = runs.index.isin(each.index)
    if not logged.any():
        return None
    sample = take_sample(runs[logged], "requests_ok", [])
    unlogged = runs[~logged & ~failed(runs)]
    if len(unlogged):
        text = f"Left out, with no logged request after the warm-up: {name_runs(unlogged)}."
        sample.warn("left out", text)
    each = each.loc[sample.rows.index]
    _warn_of_too_little(sample, each["requests"], percentile)
    _warn_of_closed_loop(sample)

    tail = f"p{percentile:.10g}"
    units = {tail: "ms", _MEDIAN: "ms", _WITHIN: "%"}
    means = {name: _mean_over_runs(each[name], unit) for name, unit in units.items()}
    rows = [
        {"quantity": name, **mean._asdict(), "unit": units[name], "n_runs": each[name].count()}
        for name, mean in means.items()
    ]
    table = pd.DataFrame(rows).assign(origin=sample.origin, warnings="\n".join(sample.warnings))
    successes = _successes_in_words(each, means[_WITHIN])
    text = f"{_times_in_words(means, tail)}. {successes} succeeded within {target_ms:,g} ms."
    return Finding(text=text, table=table, labels=("quantity",), **sample.shared_fields())


def _mean_over_runs(column: pd.Series, unit: str) -> Interval:
    """Return the mean, with bounds that are possible. Runs that all agree give no bounds."""
    values = column.dropna()
    if values.empty:
        return Interval(None)
    mean = Mean.of(values).interval()
    if values.nunique() == 1:
        mean = Interval(mean.estimate)
    most = 100 if unit == "%" else np.inf
    return Interval.of(*mean.floats().clip(0, most))


def _times_in_words(means: Mapping[str, Interval], tail: str) -> str:
    if means[tail].estimate is None:
        return "No request succeeded"
    text = f"The {tail} response time is {wording.interval(*means[tail], 'ms')}"
    if tail != _MEDIAN:
        text += f", and the median {wording.interval(*means[_MEDIAN], 'ms')}"
    return text


def _successes_in_words(each: pd.DataFrame, within: Interval) -> str:
    """Return the requests that met the target, as the subject of a sentence."""
    total = each["requests"].sum()
    missed = (each["requests"] * (1 - each[_WITHIN] / 100)).sum()
    if missed == 0:
        return f"All {total:,.0f} requests"
    if within.estimate is not None and within.estimate > _NEARLY_ALL:
        return f"All but {missed:,.0f} of {total:,.0f} requests"
    return f"Of the requests, {wording.interval(*within, '%')}"


def _warn_of_too_little(sample: Sample, requests: pd.Series, percentile: float) -> None:
    if len(sample.rows) == 1:
        text = "One run gives no interval, as its requests are not independent; measure three."
        sample.warn("no interval", text)
    percent_beyond = min(percentile, 100 - percentile)
    needed = round(_ENOUGH_BEYOND * 100 / percent_beyond)
    if requests.min() < needed:
        text = (
            f"A run has only {requests.min():,.0f} of the {needed:,} requests that this "
            "percentile takes to be steady; run for longer."
        )
        # The interval over runs covers an unsteady percentile, but not one that no run reaches.
        is_covered = len(sample.rows) > 1 and requests.min() * percent_beyond / 100 >= _LEAST_BEYOND
        effect = Effect.NONE if is_covered else Effect.POSSIBLE
        sample.warnings.append(Doubt(text, "few requests", effect=effect))


def _warn_of_closed_loop(sample: Sample) -> None:
    """Warn unless the runs are known to have been paced, and kept few connections waiting.

    Little's law gives how many waited. A log alone cannot tell a closed loop from an even rate.
    """
    runs = sample.rows
    waiting = numbers(runs, "requests_per_s") * numbers(runs, "latency_mean_s")
    busy = waiting > _BUSY * numbers(runs, "connections")
    paced = has(runs, "new_connections_per_s") or runs["tool"].isin(_PACED_TOOLS).all()
    if busy.sum() > len(runs) / 2:
        typical = wording.number(waiting.median(), 2)
        sign = f"With {typical} requests always waiting, this is a closed loop"
    elif not paced:
        sign = "Unless you set an arrival rate, this is a closed loop"
    else:
        return
    text = f"{sign}, which hides the tail (coordinated omission); measure at a fixed rate."
    sample.warn("closed loop", text)
