"""Builds, servers or protocols side by side, in rate, median, tail and failures."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from analysis import wording
from analysis.groups import choose_metric
from analysis.parameters import as_list, level_in
from analysis.stats.direction import better_direction
from analysis.stats.factors import GROUP, design_factors, has, levels
from analysis.stats.flags import numbers
from analysis.stats.gains import welch
from analysis.stats.interval import ALPHA, Interval
from analysis.stats.means import cell_means
from analysis.stats.ratios import adjusted, pairwise_ratios
from analysis.stats.result import Finding
from analysis.stats.sample import require_columns, take_sample
from analysis.vocabulary import FACTORS

FAILED = "failed_percent"
_RIVALS = ("build", "version", "release", "commit", "branch", "variant", "server", "framework")
_USUAL = ("old", "base", "baseline", "before", "control", "main", "master", "stock", "off")


def contenders(
    runs: pd.DataFrame, by: str = "", y: Any = ""
) -> tuple[pd.DataFrame, str, list[str]]:
    """The runs with their `failed_percent`, the factor to compare, and the metrics to go by."""
    require_columns(runs, [*filter(None, [by]), *as_list(y)])
    failed = numbers(runs, "requests_failed")
    runs = runs.assign(**{FAILED: 100 * failed / (failed + numbers(runs, "requests_ok"))})
    median = choose_metric(runs, among=["latency_p50_s", "latency_mean_s"])
    usual = dict.fromkeys([choose_metric(runs), median, "latency_p99_s", FAILED])
    metrics = as_list(y) or [metric for metric in usual if has(runs, metric)]
    if not metrics or metrics == [FAILED]:
        return runs[:0], "protocol", ["requests_per_s"]
    runs = runs.dropna(subset=metrics[:1])
    varied = design_factors(runs, metrics[0])
    own = [f for f in varied if f not in (*FACTORS, "warm_up") and not numbers(runs, f).count()]
    own.sort(key=lambda factor: runs[factor].nunique())
    rivals = [f for f in (*_RIVALS, "setup", "protocol", *own) if f in varied]
    by = by or next(iter(rivals), "")
    return (runs.dropna(subset=[by]), by, metrics) if by else (runs[:0], "protocol", metrics)


def reference_of(runs: pd.DataFrame, by: str, reference: Any = "") -> Any:
    """The one that is named, or one called old, baseline or the like, or else the most compared."""
    if reference != "":
        return level_in(runs, by, reference)
    cells = runs.drop_duplicates([GROUP, by])
    met = cells.loc[cells.duplicated(GROUP, keep=False), by].value_counts()
    compared = sorted(levels(runs[by]), key=lambda level: -met.get(level, 0))
    return min(compared, key=lambda level: str(level).lower() not in _USUAL, default=None)


def against_reference(
    runs: pd.DataFrame, by: str, metrics: Sequence[str], reference: Any
) -> Finding | None:
    """Each value of `by` over the reference. For failures the estimate is a difference instead."""
    if runs[by].nunique() < 2 or reference not in set(runs[by]):
        return None
    sample = take_sample(runs, metrics[0])
    tables = [_against(sample.rows, by, y, reference) for y in metrics if has(sample.rows, y)]
    if not (tables := [table for table in tables if len(table)]):
        return None
    table = pd.concat(tables, ignore_index=True).assign(origin=sample.origin)
    if table["low"].isna().all():
        sample.warn("no interval", "One run of each gives no interval; measure three or more.")
    if FAILED in metrics:  # there they are a result
        sample.warnings = [text for text in sample.warnings if text.kind != "failed requests"]
    return Finding(text=_words(sample.rows, table, by), table=table, **sample.shared_fields())


def _against(runs: pd.DataFrame, by: str, y: str, reference: Any) -> pd.DataFrame:
    """Ratios, or else differences where a value is 0. A verdict allows for the number of rivals."""
    sides, rows = dict(list(runs.dropna(subset=[y]).groupby(by))), []
    for level in (level for level in sides if level != reference and reference in sides):
        new, old = sides[level], sides[reference]
        both = pd.concat([old.assign(Side=0), new.assign(Side=1)])
        if ratio := y != FAILED and both[y].min() > 0:
            *found, p = pairwise_ratios(both, y, "Side", []).loc[0, "ratio":"p_value"]
        else:
            found, p = welch(new[y], old[y])
        rows.append(
            {by: level, "against": reference, "y": y}
            | Interval.of(*found)._asdict()
            | {"quantity": "ratio" if ratio else "difference", "p_value": p}
            | {"mean": new[y].mean(), "reference_mean": old[y].mean()}
        )
    if (table := pd.DataFrame(rows)).empty:
        return table
    higher = table["estimate"] > (table["quantity"] == "ratio")
    words = {"higher": ("worse", "better"), "lower": ("better", "worse")}
    down, up = words.get(better_direction(y) or "lower" * (y == FAILED), ("lower", "higher"))
    shown = adjusted(table["p_value"], "holm") < ALPHA
    return table.assign(verdict=higher.map({False: down, True: up}).where(shown, "not shown"))


def _verdict(rows: pd.DataFrame) -> str:
    """`better`, `worse`, both with their metrics, or `not shown to differ`."""
    found = rows[rows["verdict"] != "not shown"].groupby("verdict")["y"]
    parts = [f"{word} in {wording.listing(map(wording.name, names))}" for word, names in found]
    return ", but ".join(parts) if parts[1:] else "".join(found.groups) or "not shown to differ"


def _against_whom(rows: pd.DataFrame, by: str) -> str:
    new, old = (wording.condition({by: rows[side].iloc[0]}) for side in (by, "against"))
    return f"Against {old}, {new} is"


def _changes(rows: pd.DataFrame) -> str:
    def change(row: Any) -> str:
        if row.quantity == "ratio":
            shares = (ratio and ratio - 1 for ratio in (row.estimate, row.low, row.high))
            return f"{wording.name(row.y)} {wording.change(*shares)}"
        if row.y == FAILED and not row.mean + row.reference_mean:
            return "no failures"
        unit = wording.unit(row.y)
        new, old = (wording.number(mean, 2) for mean in (row.mean, row.reference_mean))
        return f"{wording.name(row.y)} {old} → {new}{' ' * (unit != '%')}{unit}".strip()

    return wording.listing(map(change, rows.itertuples()))


def _words(runs: pd.DataFrame, table: pd.DataFrame, by: str) -> str:
    """Two are set against each other. Of more, the first two and the last are named."""
    if (n := runs[by].nunique()) == 2:
        return f"{_against_whom(table, by)} {_verdict(table)}: {_changes(table)}."
    lower = better_direction(y := table["y"].iloc[0]) == "lower"
    means = cell_means(runs, [by], y).sort_values("estimate", ascending=lower).set_index(by)
    first, second, last = (
        f"{wording.level(name)} at {Interval.of(*row[:3]):{wording.unit(y)}}"
        for name, row in means.iloc[[0, 1, -1]].iterrows()
    )
    p = _against(runs[runs[by].isin(means.index[:2])], by, y, means.index[1])["p_value"][0]
    lead = "ahead of" if pd.notna(p) and p * n < ALPHA else "though not shown to differ from"
    end = "lowest" if lower else "highest"
    return (
        f"Of {n}, the {end} {wording.name(y)} is that of {first}, {lead} {second}. Last is {last}."
    )


def over_conditions(runs: pd.DataFrame, found: pd.DataFrame, by: str) -> pd.DataFrame:
    """The comparison on each repetition's mean over the groups, with a `sentence`."""
    runs = runs[runs[by].isin([*found.get(by, ()), *found.get("against", ())])]
    runs = runs[runs.groupby(GROUP, observed=True)[by].transform("nunique") == runs[by].nunique()]
    if min(groups := found[GROUP].nunique(), runs[GROUP].nunique()) < 2:
        return pd.DataFrame()
    blocks = (
        runs["repetition"]
        if has(runs, "repetition")
        else runs.groupby([GROUP, by], observed=True).cumcount()
    )
    means = {}
    for y in found["y"].unique():
        wide = (
            runs.groupby([by, blocks.rename("repetition"), GROUP], observed=True)[y]
            .mean()
            .unstack()
        )
        wide = wide.dropna(axis=1, how="all").dropna()
        means[y] = (
            np.exp(np.log(wide).mean(axis=1)) if (wide > 0).all(axis=None) else wide.mean(axis=1)
        )
    mean = pd.DataFrame(means).reset_index()
    mean = mean if has(runs, "repetition") else mean.drop(columns="repetition")
    whole = (
        against_reference(mean, by, list(means), found["against"].iloc[0]) if len(mean) else None
    )
    if whole is None:
        return pd.DataFrame()
    text = whole.text.replace(",", f" averaged over {runs[GROUP].nunique()} conditions,", 1)
    if runs[by].nunique() == 2:  # an average can hide a change of places, so the count comes first
        shown = (
            found["verdict"]
            .where(found["verdict"] != "not shown")
            .groupby(found[GROUP], observed=True)
        )
        verdicts = shown.first().fillna("not shown to differ").where(shown.nunique() < 2, "mixed")
        tally = wording.listing(f"{word} in {n}" for word, n in verdicts.value_counts().items())
        first = found[found["y"] == found["y"].iloc[0]]
        shares = (first["mean"] / first["reference_mean"].replace(0, np.nan) - 1).round(2).add(0)
        text = (
            f"{_against_whom(found, by)} {tally} of {groups} conditions; on average, "
            f"{_changes(whole.table)}. By condition, the {wording.name(first['y'].iloc[0])} "
            f"changes by {shares.min():+,.0%} to {shares.max():+,.0%}."
        )
    return whole.table.assign(sentence=text)
