"""Builds, servers or protocols side by side, in rate, median, tail and failures."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from analysis import wording
from analysis.checks.sample import take_sample
from analysis.checks.sides import (
    failed_shares,
    had_other_loads,
    incredible_gain,
    side_doubts,
)
from analysis.design.columns import GROUP, REPETITION, has
from analysis.design.direction import better_direction
from analysis.doubts import Doubt, are_unlike
from analysis.estimators.contrasts import contrast_of
from analysis.estimators.result import Finding
from analysis.stats.intervals import ALPHA
from analysis.stats.means import cell_means
from analysis.stats.multiplicity import holm
from analysis.topics import versus_sentences as sentences
from analysis.topics.rivals import FAILING_MORE, VERSIONS, is_handicapped, with_circumstances
from analysis.topics.versus_sentences import FAILED, NOT_SHOWN


def against_reference(
    runs: pd.DataFrame, by: str, metrics: Sequence[str], reference: Any
) -> Finding | None:
    """Set each contender against the reference, in each metric.

    The estimate is the ratio of the geometric means, paired by repetition where the runs allow it.
    For failures, and where a value is 0, it is the difference of the means. The verdicts allow for
    the number of contenders by Holm's method. No contender is called better than one that was not
    measured alike, or while more of its requests fail.

    Parameters
    ----------
    runs : pandas.DataFrame
        One group's runs.
    by : str
        The factor whose values compete.
    metrics : list of str
        The metrics to compare.
    reference : value of `by`
        The contender that the others are set against.

    Returns
    -------
    Finding or None
        Its `.table` has a row for each contender and metric, with `estimate`, `low`, `high` and a
        `verdict` of `better`, `worse` or `not shown`. It is None if there is nothing to compare.

    Examples
    --------
    >>> runs = pd.DataFrame({"build": ["old", "new"] * 3, "repetition": [1, 1, 2, 2, 3, 3]})
    >>> runs["requests_per_s"] = [1000, 850, 1300, 1120, 800, 670]
    >>> found = against_reference(runs, "build", ["requests_per_s"], "old")
    >>> found.table[["build", "estimate", "low", "high", "verdict"]].round(2)
      build  estimate   low  high verdict
    0   new      0.85  0.82  0.88   worse
    """
    if runs[by].nunique() < 2 or reference not in set(runs[by]):
        return None
    sample = take_sample(runs, metrics[0])
    recorded = [y for y in metrics if has(sample.rows, y)]
    doubts = _doubts_by_contender(sample.rows, by, recorded, reference)
    sample.warnings += [doubt for own in doubts.values() for doubt in own]
    tables = [_in_one_metric(sample.rows, by, y, reference, doubts) for y in recorded]
    tables = [table for table in tables if len(table)]
    if not tables:
        return None
    table = pd.concat(tables, ignore_index=True).assign(origin=sample.origin)
    if table["low"].isna().all():
        sample.warn("no interval", "One run of each gives no interval; measure three or more.")
    if FAILED in metrics:  # there they are a result
        sample.warnings = [doubt for doubt in sample.warnings if doubt.kind != "failed requests"]
    text = _in_words(sample.rows, table, by)
    return Finding(text=text, table=table, labels=(by, "against", "y"), **sample.shared_fields())


def _doubts_by_contender(
    runs: pd.DataFrame, by: str, metrics: Sequence[str], reference: Any
) -> dict[Any, list[Doubt]]:
    """Return what each contender's verdicts against the reference must obey."""
    old, doubts = runs[runs[by] == reference], {}
    for level, new in runs[runs[by] != reference].groupby(by, observed=True):
        doubts[level] = side_doubts(runs[runs[by].isin([reference, level])], by, metrics)
        doubts[level] += _fails_more(new, old, by, metrics)
        if by in VERSIONS:  # another server may well be five times as fast
            for y in metrics:
                if old[y].mean() > 0:
                    doubts[level] += incredible_gain(old, new, y, new[y].mean() / old[y].mean())
    return doubts


def _fails_more(
    own: pd.DataFrame, other: pd.DataFrame, by: str, metrics: Sequence[str]
) -> list[Doubt]:
    """Return a doubt if one contender fails clearly more requests, which is quicker than work."""
    share, usual = failed_shares(own).mean(), np.nan_to_num(failed_shares(other).mean())
    if not share > usual + FAILING_MORE:
        return []
    gains = [y for y in metrics if y != FAILED and _looks_better(own, other, y)]
    if not gains:
        return []
    name = wording.condition({by: own[by].iloc[0]})
    text = (
        f"{share:.0%} of the requests of {name} fail, so it is not called better in anything else."
    )
    return [Doubt(text, "unlike sides", metrics=gains)]


def _looks_better(own: pd.DataFrame, other: pd.DataFrame, y: str) -> bool:
    """Return whether `own` would be called better in `y` if nothing stood against it."""
    own, other = own.dropna(subset=[y]), other.dropna(subset=[y])
    if own.empty or other.empty:
        return False
    row: dict[str, Any] = {"y": y, **_estimate(other, own, y, doubts=[])}
    is_shown = pd.notna(row["p_value"]) and row["p_value"] < ALPHA
    return _verdict(row, is_shown, doubts=[]) == "better"


def _in_one_metric(
    runs: pd.DataFrame, by: str, y: str, reference: Any, doubts: Mapping[Any, Sequence[Doubt]]
) -> pd.DataFrame:
    """Return a row for each contender that has `y`, if the reference has it too."""
    sides = dict(list(runs.dropna(subset=[y]).groupby(by, observed=True)))
    old = sides.pop(reference, None)
    if old is None or not sides:
        return pd.DataFrame()
    rows = [
        {by: level, "against": reference, "y": y} | _estimate(old, new, y, doubts[level])
        for level, new in sides.items()
    ]
    shown = holm(pd.Series([row["p_value"] for row in rows])) < ALPHA
    verdicts = map(_verdict, rows, shown, [doubts[level] for level in sides])
    return pd.DataFrame(rows).assign(verdict=list(verdicts))


def _estimate(
    old: pd.DataFrame, new: pd.DataFrame, y: str, doubts: Sequence[Doubt]
) -> dict[str, Any]:
    found = contrast_of(old, new, y, doubts)
    if y == FAILED or found.log_ratio is None:
        quantity, interval, p_value = "difference", found.difference(), found.gap.p_value
    else:
        quantity, interval, p_value = "ratio", found.ratio(), found.log_ratio.p_value
    return interval._asdict() | {
        "quantity": quantity,
        "p_value": p_value,
        "mean": found.second.mean(),
        "reference_mean": found.first.mean(),
    }


def _verdict(row: dict[str, Any], shown: bool, doubts: Sequence[Doubt]) -> str:
    if not shown or had_other_loads(doubts):
        return NOT_SHOWN
    no_change = 1 if row["quantity"] == "ratio" else 0
    side = "higher" if row["estimate"] > no_change else "lower"
    better = better_direction(row["y"])
    if better is None:
        return side
    if side != better:
        return "worse"
    return NOT_SHOWN if are_unlike(doubts, row["y"]) else "better"


def _in_words(
    runs: pd.DataFrame, table: pd.DataFrame, by: str, averaged: pd.DataFrame | None = None
) -> str:
    """Return two contenders set against each other, or of more the first two and the last.

    If `runs` are means over groups, `averaged` holds the runs that they were taken from.
    """
    if runs[by].nunique() == 2:
        return sentences.one_against_another(table, by)
    y = table["y"].iloc[0]
    lower = better_direction(y) == "lower"
    means = cell_means(runs, by, y).sort_values("estimate", ascending=lower).set_index(by)
    leader, runner_up = means.index[:2]
    top_two = runs[runs[by].isin([leader, runner_up])]
    doubts = _doubts_by_contender(top_two, by, [y], runner_up)
    lead = _in_one_metric(top_two, by, y, runner_up, doubts).iloc[0]
    is_ahead = lead["verdict"] != NOT_SHOWN and lead["p_value"] * len(means) < ALPHA
    scope = ""
    if averaged is not None:
        scope = f" averaged over {averaged[GROUP].nunique()} conditions"
        is_ahead = is_ahead and not _is_in_doubt(averaged, by, y, [leader, runner_up])
    return sentences.first_of_many(means, y, lower, is_ahead, scope)


def _is_in_doubt(runs: pd.DataFrame, by: str, y: str, pair: Sequence[Any]) -> bool:
    """Return whether a fault in some group may explain the order of two contenders."""
    return is_handicapped(runs[runs[by].isin(pair)], by, y)


def over_conditions(runs: pd.DataFrame, found: pd.DataFrame, by: str) -> pd.DataFrame:
    """Set each contender against the reference on average over the groups.

    Each repetition's geometric mean over the groups counts as one run. Only the groups in which
    all contenders ran are taken. None is called better if a fault in one group, such as a client
    that was the limit, may explain it.

    Parameters
    ----------
    runs : pandas.DataFrame
        The runs, with their `Group`.
    found : pandas.DataFrame
        What `fit_each` made of them with `against_reference`.
    by : str
        The factor whose values compete.

    Returns
    -------
    pandas.DataFrame
        Rows like those of `found`, with a `sentence`. It is empty with fewer than two groups.
    """
    if found[GROUP].nunique() < 2:
        return pd.DataFrame()
    runs = runs[runs[by].isin([*found[by], *found["against"]])]
    entrants = runs.groupby(GROUP, observed=True)[by].transform("nunique")
    runs = runs[entrants == runs[by].nunique()]
    if runs[GROUP].nunique() < 2:
        return pd.DataFrame()

    metrics = list(found["y"].unique())
    means = _repetition_means(runs, by, metrics)
    whole = against_reference(means, by, metrics, found["against"].iloc[0])
    if whole is None:
        return pd.DataFrame()
    table = whole.table.copy()
    for place, row in table[table["verdict"] == "better"].iterrows():
        if _is_in_doubt(runs, by, row["y"], [row[by], row["against"]]):
            table.loc[[place], "verdict"] = NOT_SHOWN
    if runs[by].nunique() == 2:
        return table.assign(sentence=sentences.two_over_conditions(found, table, by))
    said = [_in_words(whole.runs, table, by, averaged=runs), sentences.where_it_differs(found, by)]
    if by in VERSIONS:  # of builds one asks what broke, and of servers which is best
        said.reverse()
    return table.assign(sentence=" ".join(said).strip())


def _repetition_means(runs: pd.DataFrame, by: str, metrics: Sequence[str]) -> pd.DataFrame:
    """Return each contender's mean over the groups in each repetition that has them all.

    Runs that name no repetition are averaged in their order, and are not paired afterwards.
    """
    recorded = has(runs, REPETITION)
    in_order = runs.groupby([GROUP, by], observed=True).cumcount().rename(REPETITION)
    cells = runs.groupby([by, runs[REPETITION] if recorded else in_order, GROUP], observed=True)
    means = {}
    for y in metrics:
        by_group = cells[y].mean().unstack().dropna(axis=1, how="all").dropna()
        if (by_group > 0).all(axis=None):
            means[y] = np.exp(np.log(by_group).mean(axis=1))
        else:
            means[y] = by_group.mean(axis=1)
    table = with_circumstances(pd.DataFrame(means).reset_index(), runs, by)
    return table if recorded else table.drop(columns=REPETITION)
