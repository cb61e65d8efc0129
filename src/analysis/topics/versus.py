"""Builds, servers or protocols side by side, in rate, median, tail and failures."""

import math
from collections.abc import Sequence
from typing import Any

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
    own = [f for f in varied if f not in FACTORS and not numbers(runs, f).count()]
    own.sort(key=lambda factor: runs[factor].nunique())
    rivals = [f for f in (*_RIVALS, "setup", "protocol", *own) if f in varied]
    by = by or next(iter(rivals), "")
    return (runs.dropna(subset=[by]), by, metrics) if by else (runs[:0], "protocol", metrics)


def reference_of(runs: pd.DataFrame, by: str, reference: Any = "") -> Any:
    """The one that is named, or one called old, baseline or the like, or else the first."""
    if reference != "":
        return level_in(runs, by, reference)
    return min(levels(runs[by]), key=lambda level: str(level).lower() not in _USUAL, default=None)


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
    many = runs[by].nunique() > 2
    text = _ends(sample.rows, by, metrics[0]) if many else _duel(table, by)
    return Finding(text=text, table=table, **sample.shared_fields())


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
    found = sorted(set(rows["verdict"]) - {"not shown"})
    words = " and ".join(f"partly {word}" for word in found) if found[1:] else "".join(found)
    return f"{words} than" if found else "not shown to differ from"


def _duel(rows: pd.DataFrame, by: str) -> str:
    def change(row: Any) -> str:
        if row.quantity == "ratio":
            shares = (ratio and ratio - 1 for ratio in (row.estimate, row.low, row.high))
            return f"{wording.name(row.y)} {wording.change(*shares)}"
        unit = wording.unit(row.y).replace("requests/s", " requests/s")
        new, old = (wording.number(mean, 2) + unit for mean in (row.mean, row.reference_mean))
        return f"{wording.name(row.y)} {new} against {old}"

    new, old = (wording.condition({by: rows[side].iloc[0]}) for side in (by, "against"))
    return f"{new} is {_verdict(rows)} {old}: {wording.listing(map(change, rows.itertuples()))}."


def _ends(runs: pd.DataFrame, by: str, y: str) -> str:
    means = cell_means(runs, [by], y).sort_values("estimate", ascending=False)
    top, bottom = (
        f"{wording.level(row[by])}, at {Interval.of(*row['estimate':'high']):{wording.unit(y)}}"
        for _, row in means.iloc[[0, -1]].iterrows()
    )
    return f"Of {len(means)}, {wording.name(y)} is highest for {top}, and lowest for {bottom}."


def over_conditions(found: pd.DataFrame, by: str) -> pd.DataFrame:
    """One `sentence` on all groups together, where there are several."""
    if (groups := found[GROUP].nunique()) < 2:
        return pd.DataFrame()
    if found[by].nunique() > 1:
        rows = found[found["y"] == found["y"].iloc[0]]
        base = rows.assign(**{by: rows["against"], "mean": rows["reference_mean"]})
        means = pd.concat([rows, base]).pivot_table("mean", GROUP, by)
        top, bottom = (ends.value_counts() for ends in (means.idxmax(axis=1), means.idxmin(axis=1)))
        text = (
            f"{wording.level(top.index[0])} has the highest {wording.name(rows['y'].iloc[0])} in "
            f"{top.iloc[0]} of {groups} conditions, and {wording.level(bottom.index[0])} the "
            f"lowest in {bottom.iloc[0]}"
        )
        apart = (means[top.index[0]] / means[bottom.index[0]]).median()
        text += f"; typically they are {apart:,.2f} times apart." if 1 < apart < math.inf else "."
        return pd.DataFrame({"sentence": [text]})
    counts = found.groupby(GROUP)[["verdict"]].apply(_verdict).value_counts()
    new, old = (wording.condition({by: found[side].iloc[0]}) for side in (by, "against"))
    verdicts = wording.listing(f"{verdict} {old} in {n}" for verdict, n in counts.items())
    rows = found[(found["y"] != FAILED) & (found["reference_mean"] > 0)]
    ratios = rows["estimate"].where(rows["quantity"] == "ratio", rows.eval("mean / reference_mean"))
    changes = (ratios - 1).round(2).add(0).groupby(rows["y"], sort=False)
    spans = [f"{wording.name(y)} {c.min():+,.0%} to {c.max():+,.0%}" for y, c in changes]
    if len(failed := found[found["y"] == FAILED]):
        most = (f"{wording.number(failed[side].max(), 2)}%" for side in ("mean", "reference_mean"))
        spans.append(f"failures up to {' against '.join(most)}")
    text = f"Of {groups} conditions, {new} is {verdicts}: {wording.listing(spans)}."
    return pd.DataFrame({"sentence": [text]})
