"""Choosing a question's runs, and dividing them so that no estimate pools over a factor."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd
from pandas.api.types import is_numeric_dtype

from analysis import wording
from analysis.checks.notes import refusal
from analysis.design.cells import differs_within, ordered, shared_levels, split
from analysis.design.columns import GROUP, has, only, require_columns, with_columns
from analysis.design.roles import design_of
from analysis.design.scenarios import MEMORY, RATES, TIMES, rate_was_fixed, scenarios_of
from analysis.errors import DataError
from analysis.vocabulary import FACTORS, METRICS


def choose_metric(runs: pd.DataFrame, y: str = "", among: Sequence[str] = ()) -> str:
    """Return the metric to analyse.

    Parameters
    ----------
    runs : pandas.DataFrame
        The run table.
    y : str, optional
        The metric that was asked for. The runs must have this column.
    among : list of str, optional
        The metrics to choose from if `y` is empty, from the most wanted on. By default they are
        the rates, then the times, then memory, and then all other known metrics. Where the
        rate was fixed, the times come first.

    Returns
    -------
    str
        `y`, or else the first of `among` that some run has, or else the first of `among`.
    """
    if y:
        require_columns(runs, [y])
        if has(runs, y) and not is_numeric_dtype(runs[y].infer_objects()):
            raise DataError(f"{y} holds no numbers, so it cannot be the metric y")
        return y
    if not among:
        among = [*RATES, *TIMES, MEMORY, *METRICS]
        if rate_was_fixed(runs):
            among = ["latency_p50_s", *TIMES, "latency_p99_s", "cpu_s_per_request", *among]
        if has(runs, "site_kind"):  # a site that the testbed loads counts as one whole
            among = ["last_byte_s", *among]
    return next((metric for metric in among if has(runs, metric)), among[0])


def sweeping(
    runs: pd.DataFrame, y: str, along: Sequence[str], *, least: int = 2, prefer: str = ""
) -> pd.DataFrame:
    """Return the runs of the scenarios that vary some factors.

    Parameters
    ----------
    runs : pandas.DataFrame
        The run table. Runs that name no scenario count as one.
    y : str
        The metric that a scenario must have recorded.
    along : list of str
        The factors that it must have varied.
    least : int, default 2
        How many values it must have tried of each.
    prefer : str, optional
        A scenario to take alone, if it is among those.

    Returns
    -------
    pandas.DataFrame
        Those scenarios' runs. If there are none, an answer from the table says what is missing.
    """
    require_columns(runs, [name for name in along if name not in FACTORS])
    needed = [y, *along]
    if not has(runs, *needed):
        missing = [name for name in needed if not has(runs, name)] or needed
        return refusal(runs, f"No run has {wording.listing(missing)}.", needed)
    scenarios, recorded = scenarios_of(runs), runs[y].notna()
    tried = runs.loc[recorded, list(along)].groupby(scenarios[recorded]).nunique()
    swept = list(tried.index[tried.min(axis=1) >= least])
    if not swept:
        values = f"{least} or more values of {wording.listing(along)}"
        return refusal(runs, f"No scenario has {y} at {values}.")
    return runs[scenarios.isin([prefer] if prefer and prefer in swept else swept)]


def grouped(
    runs: pd.DataFrame, y: str, within: Sequence[str], by: str = "protocol"
) -> pd.DataFrame:
    """Return the runs with a column `Group`, so that no estimate pools runs that differ.

    Parameters
    ----------
    runs : pandas.DataFrame
        The run table.
    y : str
        The metric.
    within : list of str
        The factors that may vary within a group. Any other factor of the design parts the runs.
    by : str, default "protocol"
        The factor whose levels will be compared. One that only follows it, such as each
        protocol's certificate, parts no runs; the estimators warn of it.

    Returns
    -------
    pandas.DataFrame
        The runs with their `Group`, an ordered category that names what sets each group apart. If
        `protocol` is among `within`, runs that name none get the protocol `unlabelled`.
    """
    if "protocol" in within:
        runs = with_columns(runs, ["protocol"])
        if runs["protocol"].hasnans:
            runs = runs.assign(protocol=runs["protocol"].astype(object).fillna("unlabelled"))
    missing = [name for name in within if name not in runs]
    if not has(runs, y):
        missing.insert(0, y)
    if missing:
        return refusal(runs, f"No run has {wording.listing(missing)}.", [y, *within, GROUP])

    numbered = runs.reset_index(drop=True)
    parts = list(divide(numbered, y, within, by))
    if all(pd.notna(levels.get("network")) for levels, _ in parts):
        networks = ordered(runs, "network")
        parts.sort(key=lambda part: networks.index(part[0]["network"]))
    names: list[str] = []
    column = pd.Series("", numbered.index, dtype=object)
    for levels, rows in parts:
        name = group_name(rows, levels)
        names.append(f"{name} ({len(names) + 1})" if name in names else name)
        column[rows.index] = names[-1]
    return runs.assign(**{GROUP: pd.Categorical(column, names, ordered=True)})


def divide(
    runs: pd.DataFrame, y: str, within: Sequence[str], by: str
) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """Yield the levels that set each group apart, and its runs, with only their factors."""
    design = design_of(runs, factors=within, metrics=[y])
    others = [factor for factor in design.factors if factor not in within]
    narrow = only(runs, [*within, *others, "server"])
    yield from _divide(narrow, others, within, [by] if by in within else [])


def _divide(
    runs: pd.DataFrame, factors: Sequence[str], within: Sequence[str], compared: Sequence[str]
) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """Split by one factor at a time, so that one which merely follows another is not named too."""
    for factor in factors:
        if differs_within(runs, factor, compared if factor in FACTORS else within):
            rest = [other for other in factors if other != factor]
            for level, part in split(runs, [factor]):
                for levels, rows in _divide(part, rest, within, compared):
                    yield level | levels, rows
            return
    yield {}, runs


def group_name(runs: pd.DataFrame, levels: Mapping[str, Any]) -> str:
    """Return `nginx, gso on`: the server, and the `levels` that set these runs apart."""
    named = shared_levels(runs, ["server"]) | dict(levels)
    stated = {factor: level for factor, level in named.items() if pd.notna(level)}
    labelled = {factor: level for factor, level in stated.items() if level != "unlabelled"}
    return wording.condition(labelled) or "all runs"
