"""Choosing a question's runs, and dividing them so that no estimate pools over a factor."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from analysis import wording
from analysis.errors import Caveat, DataError
from analysis.stats import factors
from analysis.stats.factors import GROUP, has, ordered, split, varying_factors
from analysis.stats.interval import Interval
from analysis.stats.result import Result
from analysis.stats.sample import require_columns
from analysis.vocabulary import FACTORS, METRICS

RATES = ("requests_per_s", "connections_per_s", "goodput_mb_per_s")
TIMES = ("latency_mean_s", "latency_p50_s", "page_load_s")
ANSWER = (*Interval._fields, "verdict")


def choose_metric(runs: pd.DataFrame, y: str = "", among: Sequence[str] = ()) -> str:
    """`y` if it is given, or else the first of `among` that the runs have: by default a rate."""
    if y:
        require_columns(runs, [y])
        return y
    whole = ["last_byte_s"] * has(runs, "site_kind")  # the testbed's sites count as one load
    among = among or [*whole, *RATES, *TIMES, "memory_delta_kib", *METRICS]
    return next((metric for metric in among if has(runs, metric)), among[0])


def of_scenario(runs: pd.DataFrame, *names: str) -> pd.DataFrame:
    """The runs whose scenario is one of `names`."""
    return runs[runs["scenario"].isin(names)] if "scenario" in runs else runs.iloc[:0]


def sweeping(
    runs: pd.DataFrame, y: str, along: Sequence[str], *, least: int = 2, prefer: str = ""
) -> pd.DataFrame:
    """The scenarios that recorded `y` at `least` values of each factor, or only a preferred one."""
    require_columns(runs, [name for name in along if name not in FACTORS])
    if not has(runs, *along, y):
        return _none(runs, [y, *along])
    scenario = runs["scenario"].fillna("") if "scenario" in runs else pd.Series("", runs.index)
    counts = runs.loc[runs[y].notna(), list(along)].groupby(scenario[runs[y].notna()]).nunique()
    swept = counts.index[counts.min(axis=1) >= least]
    return runs[scenario.isin([prefer] if prefer and prefer in swept else swept)]


def _none(runs: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    return runs.iloc[:0].reindex(columns=list(dict.fromkeys([*runs, *columns])))


def divide(
    runs: pd.DataFrame, y: str, within: Sequence[str], by: str
) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """One factor at a time, so that a factor which merely follows another is not named too."""
    known = [f for f in varying_factors(runs, besides=[*within, y]) if f in FACTORS]
    apart = [f for f in known if factors.differs_within(runs, f, [by] * (by in within))]
    if not (apart := apart or factors.pooled_factors(runs, within, y)):
        yield {}, runs
        return
    for first, part in split(runs, apart[:1]):
        yield from ((first | rest, rows) for rest, rows in divide(part, y, within, by))


def group_name(runs: pd.DataFrame, levels: Mapping[str, Any]) -> str:
    """`nginx, gso on`: the server, and what sets these runs apart from the others."""
    named = {"server": fixed_factors(runs, ["server"]).get("server")} | dict(levels)
    named = {f: v for f, v in named.items() if pd.notna(v) and v != "unlabelled"}
    return wording.condition(named) or "all runs"


def fixed_factors(runs: pd.DataFrame, among: Sequence[str] = FACTORS) -> dict[str, Any]:
    """The factors that have one value in all these runs."""
    columns = (runs[factor] for factor in among if factor in runs)
    return {c.name: c.iloc[0] for c in columns if c.nunique(dropna=False) == 1 and not c.hasnans}


def grouped(
    runs: pd.DataFrame, y: str, within: Sequence[str], by: str = "protocol"
) -> pd.DataFrame:
    """The runs with a column `Group`, which names all that they differ in besides `within`.

    A factor that only follows `by`, such as each protocol's certificate, parts no runs; the
    estimators warn of it. Runs that name no protocol get the protocol `unlabelled`.
    """
    if "protocol" in within:
        runs = runs.assign(protocol=runs.get("protocol", pd.Series(index=runs.index, dtype=str)))
        runs = runs.fillna({"protocol": "unlabelled"})
    if runs.empty or not has(runs, y) or not set(within) <= set(runs):
        return _none(runs, [y, *within, GROUP])
    numbered = runs.reset_index(drop=True)
    matter = [*within, y, "repetition", *varying_factors(runs)]  # dividing a wide table is slow
    parts = list(divide(numbered.filter(dict.fromkeys([*matter, "server"])), y, within, by))
    if all(pd.notna(levels.get("network")) for levels, _ in parts):
        networks = ordered(runs, "network")
        parts.sort(key=lambda part: networks.index(part[0]["network"]))
    names: dict[str, pd.Index] = {}
    for levels, rows in parts:
        name = group_name(rows, levels)
        names[f"{name} ({len(names) + 1})" if name in names else name] = rows.index
    column = pd.concat(pd.Series(name, rows) for name, rows in names.items()).sort_index()
    return runs.assign(**{GROUP: pd.Categorical(column, list(names), ordered=True)})


def fit_each(
    runs: pd.DataFrame, keys: str | Sequence[str], estimator: Callable[..., Any], /, **given: Any
) -> pd.DataFrame:
    """Call `estimator(rows, **given)` for each value of `keys`, and give a row for each answer.

    A row has the group's factors, then `estimate`, `low`, `high`, `verdict`, whatever else the
    estimator gave, and its `result`. The estimator gives a result, an interval, a table or None.
    Where it refuses with `DataError`, the reason goes to the table's `attrs["notes"]`.
    """
    keys = [keys] if isinstance(keys, str) else list(keys)
    runs = runs if runs.index.is_unique else runs.reset_index(drop=True)
    own = [factor for factor in varying_factors(runs) if factor not in FACTORS]
    groups = runs.groupby(GROUP, observed=True) if GROUP in keys else []
    fixed = {name: fixed_factors(rows, [*FACTORS, *own]) for name, rows in groups}
    places = [ordered(runs, key) for key in keys]
    parts = sorted(
        runs.groupby(keys, observed=True), key=lambda part: list(map(list.index, places, part[0]))
    )
    rows, labels, refused = [], dict.fromkeys(keys[:1]), dict[str, list[str]]()
    for values, part in parts:
        key = dict(zip(keys, values, strict=True))
        try:
            answers = _answers(partial(_without, partial(estimator, **given), part))
        except DataError as error:
            name = ", ".join(map(wording.level, values)).removeprefix("all runs, ")
            refused.setdefault(str(error), []).append(name)
            continue
        for row in answers:
            named = fixed.get(key.get(GROUP), {}) | key
            labels |= dict.fromkeys([*named, *list(row)[: [*row, "estimate"].index("estimate")]])
            rows.append(named | row)
    table = pd.DataFrame(rows)
    table = table.reindex(columns=list(dict.fromkeys([*labels, *keys, *ANSWER, *table, "result"])))
    table = table.astype(dict.fromkeys(Interval._fields, float))
    if GROUP in keys:
        table[GROUP] = pd.Categorical(table[GROUP], places[keys.index(GROUP)], ordered=True)
    table.attrs["notes"] = [*runs.attrs.get("notes", ())] + [
        Caveat(f"No answer for {wording.listing(names, 3)}: {why}".rstrip(".") + ".", "refused")
        for why, names in refused.items()
    ]
    return table


def _without(estimate: Callable[..., Any], runs: pd.DataFrame, dropped: Sequence[Any]) -> Any:
    return estimate(runs.drop(index=list(dropped), errors="ignore"))


def _answers(fit: Callable[[Sequence[Any]], Any]) -> list[dict[str, Any]]:
    found = fit(())
    if isinstance(found, Result):
        result = replace(found, refit=fit)
        return [row | {"result": result} for row in result.to_rows()]
    if isinstance(found, pd.DataFrame):
        return list(found.to_dict("records"))
    return [] if found is None else [Interval.of(*found)._asdict()]


def joined(*tables: pd.DataFrame) -> pd.DataFrame:
    """Several tables of `fit_each` as one, in the order of their groups and with all notes."""
    table = pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)
    labels = [name for part in tables for name in part.loc[:, :"estimate"].columns[:-1]]
    table = table.reindex(columns=list(dict.fromkeys([*labels, *ANSWER, *table])))
    order = list(dict.fromkeys(table[GROUP]))
    table[GROUP] = pd.Categorical(list(table[GROUP]), order, ordered=True)
    table.attrs = {"notes": [note for part in tables for note in part.attrs.get("notes", ())]}
    return table
