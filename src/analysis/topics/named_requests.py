"""Metrics for each name in a log, so that one slow endpoint cannot hide among the others."""

from collections import Counter
from urllib.parse import urlsplit

import pandas as pd

from analysis.checks.flags import failed
from analysis.checks.notes import noted
from analysis.design.columns import has
from analysis.design.roles import Role, with_roles
from analysis.notebook.study import Study
from analysis.readers.requests.lookup import requests_of_run
from analysis.vocabulary import part_metric

_NAMING_TOOLS = ("k6", "jmeter", "vegeta", "table")
_MOST_NAMES = 50
_MOST_MIB = 256  # a log is read whole


def with_named_requests(study: Study, runs: pd.DataFrame) -> pd.DataFrame:
    """Return the runs with columns such as `latency_mean_s of checkout`, where logs name requests.

    It takes the 50 names that are in the most runs, and among those the busiest.
    """
    if study.raw is None or not has(runs, "tool"):
        return runs
    logged = runs["tool"].str.lower().isin(_NAMING_TOOLS) & ~failed(runs)
    summaries, too_large = {}, False
    for label, run in runs[logged].iterrows():
        path = study.raw.file(run, "requests")
        if path and path.stat().st_size > _MOST_MIB * 2**20:
            too_large = True
        elif path:
            summaries[label] = _by_name(requests_of_run(path, study.raw.columns, run))
    if too_large:
        runs = noted(runs, f"Logs of over {_MOST_MIB} MiB are not judged by their requests' names.")
    names = _usual_names(list(summaries.values()))
    if not names:
        return runs
    rows = {label: _as_columns(table, names) for label, table in summaries.items()}
    columns = pd.DataFrame.from_dict(rows, orient="index")
    role = Role.METRIC if len(names) > 1 else Role.FACT  # a lone name only says what was asked for
    return with_roles(runs.join(columns), dict.fromkeys(columns, role))


def _by_name(log: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each name, with its number of `requests` and its metrics."""
    if "name" not in log:
        return pd.DataFrame(columns=["requests"])
    names = log["name"].map({name: _without_host(name) for name in log["name"].dropna().unique()})
    times = log["latency_s"].where(log["ok"]).groupby(names, observed=True)
    return pd.DataFrame(
        {
            "requests": times.size(),
            "latency_mean_s": times.mean(),
            "latency_p50_s": times.median(),
            "latency_p99_s": times.quantile(0.99),
            "failed_percent": 100 * (~log["ok"]).groupby(names, observed=True).mean(),
        }
    )


def _without_host(name: str) -> str:
    """Return a URL's path, since two builds have two addresses. Any other name stays."""
    if not name.startswith(("http://", "https://")):
        return name
    try:
        return urlsplit(name).path or "/"
    except ValueError:
        return name


def _usual_names(summaries: list[pd.DataFrame]) -> list[str]:
    runs, requests = Counter[str](), Counter[str]()
    for table in summaries:
        runs.update(table.index)
        requests.update(table["requests"].to_dict())
    return sorted(runs, key=lambda name: (-runs[name], -requests[name], name))[:_MOST_NAMES]


def _as_columns(table: pd.DataFrame, names: list[str]) -> dict[str, float]:
    kept = table[table.index.isin(names)].drop(columns="requests")
    return {part_metric(metric, name): value for (name, metric), value in kept.stack().items()}
