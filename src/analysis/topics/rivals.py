"""Who competes in a study, against whom, and how each was measured."""

import re
from typing import Any

import pandas as pd
from packaging.version import InvalidVersion, Version

from analysis.checks.handicaps import handicap_doubts
from analysis.checks.notes import refusal
from analysis.checks.sides import CIRCUMSTANCES, failed_shares
from analysis.design.cells import levels, split
from analysis.design.columns import GROUP, has, numbers, require_columns
from analysis.design.roles import design_of
from analysis.design.scenarios import rate_was_fixed
from analysis.doubts import are_unlike
from analysis.notebook.groups import choose_metric
from analysis.notebook.parameters import as_list, level_in
from analysis.topics.versus_sentences import FAILED
from analysis.vocabulary import FACTORS

# The factors that are compared unless another one is named, from the likeliest on.
VERSIONS = ("build", "version", "release", "commit", "branch", "variant")
_RIVALS = (*VERSIONS, "server", "framework", "setup", "protocol")
FAILING_MORE = 0.01  # a share of requests
_REFERENCES = ("old", "base", "baseline", "before", "control", "main", "master", "stock", "off")


def contenders(
    runs: pd.DataFrame, by: str = "", y: Any = ""
) -> tuple[pd.DataFrame, str, list[str]]:
    """Choose what a study compares, and in which metrics.

    Parameters
    ----------
    runs : pandas.DataFrame
        The run table.
    by : str, optional
        The factor whose values compete. By default it is the build, the server or the protocol,
        whichever varies, or else the factor of your own that has the fewest names.
    y : str or list of str, optional
        The metrics. By default they are the rate, the median, the 99th percentile and failures.

    Returns
    -------
    runs : pandas.DataFrame
        The runs that have the first metric, with their `failed_percent`.
    by : str
    metrics : list of str
    """
    require_columns(runs, [by, *as_list(y)] if by else as_list(y))
    runs = runs.assign(**{FAILED: 100 * failed_shares(runs)})
    metrics = as_list(y) or _usual_metrics(runs)
    if metrics in ([], [FAILED]):
        return refusal(runs, "No run has a rate or a time."), "protocol", ["requests_per_s"]
    runs = runs.dropna(subset=metrics[:1])
    by = by or _rival_factor(runs, metrics[0])
    if not by:
        return (
            refusal(runs, "The runs differ in no build, server or protocol."),
            "protocol",
            metrics,
        )
    return runs.dropna(subset=[by]), by, metrics


def _usual_metrics(runs: pd.DataFrame) -> list[str]:
    median = choose_metric(runs, among=["latency_p50_s", "latency_mean_s"])
    usual = dict.fromkeys([choose_metric(runs), median, "latency_p99_s", FAILED])
    if rate_was_fixed(runs):  # it cannot win, but it can still fall short
        usual["requests_per_s"] = None
    return [metric for metric in usual if has(runs, metric)]


def _rival_factor(runs: pd.DataFrame, y: str) -> str:
    """Return the factor that the study most likely compares, or "" if none varies."""
    cell = design_of(runs, metrics=[y]).cell
    own = [factor for factor in cell if factor not in (*FACTORS, "warm_up")]
    named = [factor for factor in own if not numbers(runs, factor).count()]
    named.sort(key=lambda factor: runs[factor].nunique())
    return next((factor for factor in (*_RIVALS, *named) if factor in cell), "")


def reference_of(runs: pd.DataFrame, by: str, reference: Any = "") -> Any:
    """Return the contender that the others are set against.

    Parameters
    ----------
    runs : pandas.DataFrame
        The runs, with their `Group`.
    by : str
        The factor whose values compete.
    reference : optional
        The value that was asked for, as it was typed.

    Returns
    -------
    value of `by`
        That one, or else one called `old`, `baseline` or the like, or else the one that meets
        another in the most groups. Of versions such as `v1.9` and `v1.10`, it is the earliest.
    """
    if reference != "":
        return level_in(runs, by, reference)
    entries = runs.drop_duplicates([GROUP, by])
    meetings = entries.loc[entries.duplicated(GROUP, keep=False), by].value_counts()

    def unlikeliness(level: Any) -> tuple[bool, int]:
        return str(level).lower() not in _REFERENCES, -meetings.get(level, 0)

    return min(_earliest_first(levels(runs[by])), key=unlikeliness, default=None)


def _earliest_first(names: list[Any]) -> list[Any]:
    """Return the names in the order of their version numbers, if each ends in one."""
    try:
        return sorted(names, key=lambda name: Version(re.sub(r"^\D*", "", str(name))))
    except InvalidVersion:
        return names


def with_circumstances(means: pd.DataFrame, runs: pd.DataFrame, by: str) -> pd.DataFrame:
    """Return means of the runs with what a verdict must know of how each contender was measured."""
    names = means[by].astype(object)
    for column in CIRCUMSTANCES:
        if column != by and has(runs, column):
            used = runs.dropna(subset=[column]).groupby(by, observed=True)[column].unique()
            lists = {level: ", ".join(sorted(map(str, values))) for level, values in used.items()}
            means = means.assign(**{column: names.map(lists)})
    for column in ("requests_ok", "requests_redirected", FAILED):
        if column not in means and has(runs, column):
            usual = runs.groupby(by, observed=True)[column].mean().to_dict()
            means = means.assign(**{column: names.map(usual)})
    return means


def is_handicapped(runs: pd.DataFrame, by: str, y: str) -> bool:
    """Return whether a fault may explain the order in some group, and so in their average."""
    groups = (rows for _, rows in split(runs, [GROUP]))
    return any(are_unlike(handicap_doubts(rows, by, [y]), y) for rows in groups)
