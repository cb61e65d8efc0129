"""Fitting an estimator to each group of runs, and the table of answers that this gives."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from analysis import wording
from analysis.checks.notes import notes_of, with_notes
from analysis.design.cells import ordered, shared_levels
from analysis.design.columns import GROUP, require_columns
from analysis.design.roles import Role, design_of
from analysis.doubts import Doubt
from analysis.errors import DataError
from analysis.estimators.result import Result
from analysis.stats.intervals import Interval
from analysis.vocabulary import FACTORS

ANSWER = (*Interval._fields, "verdict")


class _Rows(NamedTuple):
    """What an estimator gave, as rows. `leading` are the columns to put before the answer's."""

    rows: list[dict[str, Any]]
    leading: Sequence[str] = ()


def fit_each(
    runs: pd.DataFrame, keys: str | Sequence[str], estimator: Callable[..., Any], /, **given: Any
) -> pd.DataFrame:
    """Call an estimator for each group of runs, and return a table of its answers.

    Parameters
    ----------
    runs : pandas.DataFrame
        The run table.
    keys : str or list of str
        The columns whose values name a group, usually `Group` from `grouped`. Runs that lack a
        value are a group of their own.
    estimator : callable
        It is called as `estimator(rows, **given)`, and returns a result, a table, an estimate with
        its two bounds, or None. If it raises `DataError`, that group has no row, and
        `study.answer` says why.
    **given
        Further arguments of the estimator.

    Returns
    -------
    pandas.DataFrame
        A row for each answer, with its group's factors, then `estimate`, `low`, `high`, `verdict`,
        whatever else the estimator gave, and the `result` itself.

    Examples
    --------
    >>> from analysis import fit_slope
    >>> runs = pd.DataFrame({"server": list("aaabbb"), "connections": [10, 20, 30] * 2})
    >>> runs["fds"] = [18, 28, 38, 28, 48, 68]
    >>> slopes = fit_each(runs, "server", fit_slope, x="connections", y="fds")
    >>> slopes[["server", "estimate"]].round(1)
      server  estimate
    0      a       1.0
    1      b       2.0
    """
    keys = [keys] if isinstance(keys, str) else list(keys)
    require_columns(runs, keys)
    if not runs.index.is_unique:
        runs = runs.reset_index(drop=True)
    of_group = _levels_of_groups(runs) if GROUP in keys else {}

    rows, leading, refused = [], keys[:1], defaultdict(list)
    for key, part in _in_order(runs, keys):
        condition = of_group.get(key.get(GROUP), {}) | key
        try:
            found = _fit(partial(estimator, **given), part, condition)
        except DataError as error:
            refused[str(error)].append(place_name(key.values()))
            continue
        rows += [condition | row for row in found.rows]
        if found.rows:
            leading += [*condition, *found.leading]

    table = pd.DataFrame(rows)
    table = table.reindex(columns=list(dict.fromkeys([*leading, *keys, *ANSWER, *table, "result"])))
    table = table.astype(dict.fromkeys(Interval._fields, float))
    if GROUP in keys:
        table[GROUP] = pd.Categorical(table[GROUP], ordered(runs, GROUP), ordered=True)
    refusals = [_refusal(names, why) for why, names in refused.items()]
    return with_notes(table, [*notes_of(runs), *refusals])


def place_name(levels: Any) -> str:
    """Return a group and further levels as one name, such as `nginx, HTTP/3`."""
    return ", ".join(map(wording.level, levels)).removeprefix("all runs, ")


def _levels_of_groups(runs: pd.DataFrame) -> dict[Hashable, dict[str, Any]]:
    """Return the factors that each group holds fixed. A user's own count only if they vary."""
    design = design_of(runs)
    known = [factor for factor in FACTORS if design.roles.get(factor) is Role.FACTOR]
    factors = list(dict.fromkeys([*known, *design.factors]))
    groups = runs[[*factors, GROUP]].groupby(GROUP, observed=True)
    return {name: shared_levels(rows, factors) for name, rows in groups}


def _in_order(
    runs: pd.DataFrame, keys: Sequence[str]
) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """Yield each group's values and runs, in the order of figures, with unset values last."""
    orders = [{level: place for place, level in enumerate(ordered(runs, key))} for key in keys]

    def places(values: Sequence[Any]) -> list[int]:
        return [order.get(value, len(order)) for order, value in zip(orders, values, strict=True)]

    # `sorted` would ask for the number of groups, which pandas 2 cannot give if a key is unset.
    groups = iter(runs.groupby(list(keys), observed=True, dropna=False))
    for values, rows in sorted(groups, key=lambda group: places(group[0])):
        yield dict(zip(keys, values, strict=True)), rows


def _fit(estimator: Callable[..., Any], runs: pd.DataFrame, condition: Mapping[str, Any]) -> _Rows:
    found = estimator(runs.copy(deep=False))
    if found is None:
        return _Rows([])
    if isinstance(found, Result):
        result = replace(found, condition=condition, refit=partial(_without, estimator, runs))
        return _Rows([row | {"result": result} for row in result.to_rows()], result.labels)
    if isinstance(found, pd.DataFrame):
        return _Rows(found.to_dict("records"), list(found))
    return _Rows([Interval.of(*found)._asdict()])


def _without(estimator: Callable[..., Any], runs: pd.DataFrame, dropped: Sequence[Hashable]) -> Any:
    return estimator(runs.drop(index=list(dropped), errors="ignore"))


def _refusal(places: Sequence[str], why: str) -> Doubt:
    return Doubt(f"No answer for {wording.listing(places, 3)}: {why.rstrip('.')}.", "refused")


def results_in(table: pd.DataFrame) -> list[Result]:
    """Return each result that a table of answers holds, once."""
    found = table.get("result", ())
    return list(dict.fromkeys(each for each in found if isinstance(each, Result)))


def joined(*tables: pd.DataFrame) -> pd.DataFrame:
    """Return several tables of answers as one.

    Parameters
    ----------
    *tables : pandas.DataFrame
        Tables that `fit_each` returned, or others with their columns.

    Returns
    -------
    pandas.DataFrame
        Their rows one after another, with the factors first. Its groups are in the order in which
        they first appear, and it keeps the reasons why some have no answer.
    """
    filled = [table for table in tables if len(table)]
    whole = pd.concat(filled or tables[:1], ignore_index=True)
    labels = [name for found in results_in(whole) for name in (*found.condition, *found.labels)]
    leading = [name for name in (GROUP, *labels) if name in whole]
    whole = whole.reindex(columns=list(dict.fromkeys([*leading, *ANSWER, *whole])))
    if GROUP in whole:
        groups = list(whole[GROUP])
        whole[GROUP] = pd.Categorical(groups, list(whole[GROUP].dropna().unique()), ordered=True)
    return with_notes(whole, [note for table in tables for note in notes_of(table)])
