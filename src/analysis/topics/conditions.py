"""The contenders' changes condition by condition: which hold among so many, and the largest."""

from dataclasses import replace
from typing import Any

import pandas as pd

from analysis.design.columns import GROUP
from analysis.estimators.result import Finding
from analysis.notebook.fitting import place_name
from analysis.stats.intervals import ALPHA
from analysis.stats.multiplicity import false_discovery
from analysis.topics import versus_sentences as sentences
from analysis.topics.versus_sentences import FAILED, NOT_SHOWN


def among_conditions(found: pd.DataFrame, by: str) -> pd.DataFrame:
    """Withdraw the verdicts that chance could give among so many conditions.

    Of 20 unchanged endpoints, one would else be called better or worse in each metric. A verdict
    stays if it holds at a false discovery rate of 5% over all rows, by Benjamini and Hochberg.

    Parameters
    ----------
    found : pandas.DataFrame
        What `fit_each` made with `against_reference`.
    by : str
        The factor whose values compete.

    Returns
    -------
    pandas.DataFrame
        The same rows. With one condition, they are unchanged.
    """
    if found[GROUP].nunique() < 2:
        return found
    is_tested = (found["mean"] != found["reference_mean"]) | (found["y"] != FAILED)
    holds = false_discovery(found["p_value"].astype(float).where(is_tested)) < ALPHA
    found = found.assign(verdict=found["verdict"].where(holds, NOT_SHOWN))
    groups = found.groupby(GROUP, observed=True)
    results = {group: _with_verdicts(rows, by) for group, rows in groups}
    return found.assign(result=[results[group] for group in found[GROUP]])


def _with_verdicts(rows: pd.DataFrame, by: str) -> Finding:
    """Return a group's result with the verdicts of its rows."""
    result: Finding = rows["result"].iloc[0]
    table = result.table.assign(verdict=list(rows["verdict"]))
    if table.equals(result.table):
        return result
    text = sentences.one_against_another(table, by) if table[by].nunique() == 1 else result.text
    return replace(result, table=table, text=text, refit=None)


def changes_by_condition(found: pd.DataFrame, by: str) -> pd.DataFrame:
    """Return each change in words, with the conditions that have the largest shown ones first.

    Parameters
    ----------
    found : pandas.DataFrame
        What `among_conditions` returned.
    by : str
        The factor whose values compete.

    Returns
    -------
    pandas.DataFrame
        The rows of `found`, with their `change`, less those on failures if there were none. With
        several rivals to the reference, `Group` names the rival too.
    """
    if found.empty:
        return found
    failures = found.loc[found["y"] == FAILED, ["mean", "reference_mean"]]
    rows = found.copy() if failures.any(axis=None) else found[found["y"] != FAILED].copy()
    names = rows[GROUP].astype(str)
    if rows[by].nunique() > 1:
        names = rows[[GROUP, by]].apply(place_name, axis=1)
    rows[GROUP] = names
    rows["change"] = [_in_words(row) for row in rows.itertuples()]

    worse = rows[rows["verdict"] == "worse"]
    shown = rows[rows["verdict"] != NOT_SHOWN]
    leading = [name for part in (worse, shown) for name in sentences.largest_first(part)[GROUP]]
    rows[GROUP] = pd.Categorical(names, list(dict.fromkeys([*leading, *names])), ordered=True)
    return rows.sort_values(GROUP, kind="stable")


def _in_words(row: Any) -> str:
    size = sentences.size_of_change(row)
    return size if row.verdict == NOT_SHOWN else f"{size}, {row.verdict}"
