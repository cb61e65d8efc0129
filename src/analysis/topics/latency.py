"""The requests of each run, one log at a time, and what their summaries say over the runs."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from analysis import wording
from analysis.errors import DataError
from analysis.parameters import as_number
from analysis.readers.requests.lookup import read_requests
from analysis.stats.factors import has
from analysis.stats.flags import failed, name_runs, numbers
from analysis.stats.interval import Interval, mean_of
from analysis.stats.result import Finding
from analysis.stats.sample import Sample, take_sample
from analysis.study import Study

_LOGGERS = ("curl", "h2load", "har", "hey", "httpstudy", "jmeter", "k6", "oha", "table", "vegeta")
_ENOUGH_BEYOND = 10  # requests beyond a percentile
_BUSY = 0.8  # the share of the connections that a closed loop keeps waiting


def logged_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """The runs that may have a log of several requests, as far as their table tells."""
    if "reduced_by" in runs or not has(runs, "tool", "latency_p50_s"):
        return runs[:0]
    return runs[runs["tool"].isin(_LOGGERS) & (numbers(runs, "requests_ok") > 1)]


def latency_limits(percentile: Any, target_ms: Any, warmup_s: Any) -> tuple[float, float, float]:
    """The parameters as numbers, also from `p99.9`, `200 ms` and `5 s`."""
    percent = as_number("percentile", str(percentile).strip("pP% "), 0)
    if not 0 < percent < 100:
        raise DataError(f"percentile must be above 0 and below 100, as 99.9, not {percentile!r}")
    target = as_number("target_ms", str(target_ms).removesuffix("ms"), 0)
    return percent, target, as_number("warmup_s", str(warmup_s).removesuffix("s"), 0)


def request_logs(study: Study, runs: pd.DataFrame) -> Iterator[tuple[Any, pd.DataFrame]]:
    """Each run's label with its requests, less the cool-down. A row stands for `requests`."""
    for label, run in runs[~failed(runs)].iterrows():
        if study.raw and (path := study.raw.file(run, "requests")):
            log = read_requests(path, study.raw.columns)
            late = log["end_s"] > (run.get("duration_s") or np.nan) + 1e-6
            log["requests"] = log.get("requests", 1)
            yield label, log[~late & (log["requests"] > 0)]


def latency_estimates(
    runs: pd.DataFrame, each: pd.DataFrame, percentile: float, target_ms: float
) -> Finding | None:
    """The mean over the runs of what `each` holds for them, with the doubts about a tail."""
    if not (logged := runs.index.isin(each.index)).any():
        return None
    sample = take_sample(runs[logged], "requests_ok", [])
    if len(lost := runs[~logged & ~failed(runs)]):
        text = f"Left out, with no logged request after the warm-up: {name_runs(lost)}."
        sample.warn("left out", text)
    each, tail, rows = each.loc[sample.rows.index], f"p{percentile:.10g}", []
    for name, unit in ({tail: "ms"} | {"p50": "ms", "within_target": "%"}).items():
        values = each[name].dropna()
        found = mean_of(values) if len(values) else Interval(None)
        bounds = np.array(found if values.nunique() > 1 else found[:1], dtype=float)
        found = Interval.of(*bounds.clip(0, 100 if unit == "%" else None))
        rows.append({"quantity": name, **found._asdict(), "unit": unit, "n_runs": len(values)})
    *times, within = (f"{Interval.of(*list(row.values())[1:4]):{row['unit']}}" for row in rows)
    median = f", and the median {times[-1]}" * (tail != "p50")
    text = f"The {tail} response time is {times[0]}{median}"
    text = text if each[tail].count() else "No request succeeded"
    if (missed := each["requests"] @ (1 - each["within_target"] / 100)) == 0:
        within = f"All {each['requests'].sum():,.0f} requests"
    elif rows[-1]["estimate"] > 99.9:  # which would be rounded to 100%
        within = f"All but {missed:,.0f} of {each['requests'].sum():,.0f} requests"
    else:
        within = f"Of the requests, {within}"
    text += f". {within} succeeded within {target_ms:,g} ms."
    _doubt(sample, each["requests"], percentile)
    table = pd.DataFrame(rows).assign(origin=sample.origin, warnings="\n".join(sample.warnings))
    return Finding(text=text, table=table, **sample.shared_fields())


def _doubt(sample: Sample, requests: pd.Series, percentile: float) -> None:
    runs = sample.rows
    if len(runs) == 1:
        text = "One run gives no interval, as its requests are not independent; measure three."
        sample.warn("no interval", text)
    if requests.min() < (least := round(_ENOUGH_BEYOND * 100 / min(percentile, 100 - percentile))):
        text = f"A run has only {requests.min():,.0f} of the {least:,} requests that this"
        sample.warn("few requests", f"{text} percentile takes to be steady; run for longer.")
    # Little's law. A log alone cannot tell a closed loop from an even rate.
    waiting = numbers(runs, "requests_per_s") * numbers(runs, "latency_mean_s")
    busy = (waiting > _BUSY * numbers(runs, "connections")).mean() > 0.5
    paced = has(runs, "new_connections_per_s") or runs["tool"].isin(["vegeta", "har"]).all()
    if busy or not paced:
        sample.warn(
            "closed loop",
            f"These runs look like a closed loop, with {wording.number(waiting.median(), 2)} "
            "requests waiting at a time. "
            * bool(busy)
            + "Unless you set an arrival rate, the client ran a closed loop. " * (not busy)
            + "That sends nothing while the server stalls, and so hides the tail (coordinated "
            "omission); measure at a fixed rate to see it.",
        )
