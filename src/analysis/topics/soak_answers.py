"""The order and the words of a soak test's answers."""

from typing import Any

import pandas as pd

from analysis import wording
from analysis.design.columns import GROUP, with_columns
from analysis.estimators.growth_sentences import amount_unit, length_unit, subject
from analysis.estimators.growth_verdict import FLAT, GROWS, INCONCLUSIVE, LEVELS_OFF

_WORST_FIRST = [GROWS, INCONCLUSIVE, LEVELS_OFF, FLAT]
_COLUMNS = ["y", "per", "level", "duration", "finding"]


def worst_first(growth: pd.DataFrame) -> pd.DataFrame:
    """Return the answers with the groups that leak first, so that a report leads with those.

    Parameters
    ----------
    growth : pandas.DataFrame
        The rows of `fit_growth` for each `Group`, of which there may be none.

    Returns
    -------
    pandas.DataFrame
        The same rows. Within a group, too, what grows comes first.
    """
    growth = with_columns(growth, _COLUMNS)
    rank = growth["verdict"].map(_WORST_FIRST.index)
    groups = growth[GROUP].astype(object)
    order = list(groups[rank.sort_values(kind="stable").index].unique())
    ranked = growth.assign(**{GROUP: pd.Categorical(groups, order, ordered=True)}, rank=rank)
    return ranked.sort_values([GROUP, "rank"], ignore_index=True).drop(columns="rank")


def request_sentences(by_request: pd.DataFrame) -> pd.DataFrame:
    """Put in words what a request leaves behind.

    Parameters
    ----------
    by_request : pandas.DataFrame
        The rows of `fit_growth` against the requests, by `Group` and `y`.

    Returns
    -------
    pandas.DataFrame
        The groups that have an estimate, each with a part of a sentence as `leaves`.
    """
    rows = by_request.dropna(subset="estimate").reset_index()
    return rows[[GROUP, "estimate"]].assign(leaves=[_leaves(row) for row in rows.itertuples()])


def _leaves(row: Any) -> str:
    unit, size = amount_unit(row.y, row.high)
    bounds = row.estimate / size, row.low / size, row.high / size
    return wording.interval(*bounds, unit or "descriptors")


def limit_sentences(growth: pd.DataFrame) -> pd.DataFrame:
    """Put in words when each growing quantity reaches its limit.

    Parameters
    ----------
    growth : pandas.DataFrame
        The rows of `fit_growth`, with the hours or samples `left`, `left_low` and `left_high`.

    Returns
    -------
    pandas.DataFrame
        The rows that have such a time, each with a part of a sentence as `reaches`.
    """
    rows = growth.dropna(subset="left")
    return rows.assign(reaches=[_reaches(row) for row in rows.itertuples()])


def _reaches(row: Any) -> str:
    if row.left == 0:
        return f"{subject(row.y)} has reached its limit already"
    unit, size = length_unit(row.left, row.per)
    left = wording.interval(row.left / size, row.left_low / size, row.left_high / size, unit)
    return f"{subject(row.y)} reaches its limit in another {left}"
