"""The runs that the thesis's questions take from a study, and each question's usual answer."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from analysis import wording
from analysis.errors import Caveat, DataError
from analysis.groups import RATES, TIMES, choose_metric, fit_each, grouped, of_scenario, sweeping
from analysis.parameters import as_list, as_switch, level_in
from analysis.stats.anova import anova
from analysis.stats.crossover import find_crossover
from analysis.stats.factors import GROUP, has, levels, pooled_factors, split, varying_factors
from analysis.stats.flags import numbers
from analysis.stats.sample import require_columns
from analysis.stats.saturation import fit_saturation
from analysis.stats.slope import fit_slope, slope_ratio
from analysis.vocabulary import FACTORS

LOAD, MEMORY, SIZE = "connections", "memory_delta_kib", "file_size_kb"
_BUSY = ("descriptors", "concurrency", "requests", "udp_buffer", "file_size", "handshake", "mix")


def quiet_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """The `keep_alive` scenario, or else the runs that show no sign of traffic."""
    if len(named := of_scenario(runs, "keep_alive")):
        return named
    quiet = ~(runs.reindex(columns=[*RATES, *TIMES, "requests_ok"]) > 0).any(axis=1)
    return runs[quiet & ~runs.index.isin(of_scenario(runs, *_BUSY).index)]


def idle_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """The runs that hold connections idle. A study with no scenarios may give busy ones instead."""
    if has(quiet := quiet_runs(runs), LOAD, MEMORY):
        return quiet
    return sweeping(runs[:0] if "scenario" in runs else runs, MEMORY, [LOAD])


def slope_ratios(slopes: pd.DataFrame) -> pd.DataFrame:
    """Each protocol's slope over that of HTTP/2, or of the first, as rows of the same shape."""
    rows = []
    for _, part in slopes.groupby(GROUP, observed=True):
        base = part[part["protocol"] == "h2"] if "h2" in set(part["protocol"]) else part
        old = base.iloc[0]
        for _, new in part.drop(index=old.name).iterrows() if old["estimate"] > 0 else ():
            ratio = slope_ratio(new["result"], old["result"])
            pair = {"protocol": f"{new['protocol']}/{old['protocol']}", "result": ratio}
            rows.append(new[:"estimate"].to_dict() | pair | ratio.to_row() | {"quantity": "ratio"})
    return pd.DataFrame(rows) if rows else slopes[:0]


def crossover_runs(
    runs: pd.DataFrame, y: str, x: str = SIZE, by: str = "protocol", between: Any = ""
) -> tuple[pd.DataFrame, list[Any]]:
    """The sweeps of `x` and the two to compare: those named, or h2 and h3, or the last two."""
    runs, typed = sweeping(runs, y, [x, by]), as_list(between)
    if runs.empty:
        return runs, ["h2", "h3"]
    if len(typed) not in (0, 2):
        raise DataError(f"between must name two values of {by}, not {len(typed)}")
    present = levels(runs[by])
    pair = ["h2", "h3"] if {"h2", "h3"} <= set(present) else present[-2:]
    pair = [level_in(runs, by, level) for level in typed] or pair
    runs = runs[runs[by].isin(pair)]
    if not typed and (others := [wording.level(level) for level in present if level not in pair]):
        runs = noted(runs, f"Not compared: {wording.listing(others)}. Choose with between.")
    return runs, pair


def anova_runs(
    runs: pd.DataFrame, y: str, factors: Any = "", log: Any = ""
) -> tuple[pd.DataFrame, list[str], bool]:
    """The runs, the factors, and whether to take logs. By default one scenario and its sweep."""
    named = [name for name in as_list(factors) if name != "repetition"] or as_list(factors)
    require_columns(runs, named)
    if named:
        runs = sweeping(runs, y, named)
    elif has(runs, y):
        if has(runs, "scenario", y):
            parts = {at["scenario"]: r for at, r in split(runs, ["scenario"]) if has(r, y)}
            chosen = max(parts, key=lambda name: (name == "file_size", len(parts[name])))
            runs = parts.pop(chosen)
            if parts:
                others = wording.listing(parts)
                runs = noted(runs, f"This is scenario {chosen}. Use select for {others}.")
        named = _usual_factors(runs.dropna(subset=[y]), y)
    positive = bool((numbers(runs, y).dropna() > 0).all())
    logs = positive if log in ("", None) else as_switch("log", log)
    return (runs, named, logs) if named else (runs[:0], ["protocol"], logs)


def _usual_factors(runs: pd.DataFrame, y: str) -> list[str]:
    """The protocol and what is swept, or else the first two, and a third where it must be."""
    varied = varying_factors(runs, besides=[y])
    if len(usual := [factor for factor in ("protocol", SIZE, LOAD) if factor in varied]) > 1:
        return usual
    values = numbers(runs, y)
    own = [factor for factor in varied if factor not in FACTORS]
    own.sort(key=lambda factor: -values.groupby(runs[factor]).transform("mean").var())
    ranked = list(dict.fromkeys([*usual, *(f for f in varied if f in FACTORS), *own]))
    pooled = pooled_factors(runs, ranked[:2], y) if ranked[2:] else []
    return ranked[:2] + [factor for factor in ranked[2:3] if factor in own and factor in pooled]


def noted(runs: pd.DataFrame, text: str, kind: str = "left out") -> pd.DataFrame:
    """The runs with a note, which goes into every answer from them."""
    runs = runs.copy(deep=False)
    runs.attrs["notes"] = [*runs.attrs.get("notes", ()), Caveat(text, kind)]
    return runs


Fitted = tuple[pd.DataFrame, pd.DataFrame]  # the grouped runs, and what `fit_each` made of them


def _per_protocol(runs: pd.DataFrame, y: str, fit: Callable[..., Any]) -> Fitted:
    runs = grouped(runs, y, ["protocol", LOAD])
    return runs, fit_each(runs, [GROUP, "protocol"], fit, x=LOAD, y=y)


def memory(runs: pd.DataFrame) -> Fitted:
    return _per_protocol(idle_runs(runs), MEMORY, fit_slope)


def descriptors(runs: pd.DataFrame) -> Fitted:
    y = choose_metric(runs, among=["fds", "lsof_lines"])
    return _per_protocol(sweeping(runs, y, [LOAD], prefer="descriptors"), y, fit_slope)


def saturation(runs: pd.DataFrame, y: str = "") -> Fitted:
    y = choose_metric(runs, y, RATES)
    runs = sweeping(runs, y, [LOAD], least=3)
    calm = runs.drop(of_scenario(runs, "descriptors").index)
    return _per_protocol(calm if len(calm) else runs, y, fit_saturation)


def crossover(
    runs: pd.DataFrame,
    y: str = "",
    x: str = SIZE,
    by: str = "protocol",
    between: Any = "",
    better: Any = "",
) -> Fitted:
    y = choose_metric(runs, y, RATES + TIMES)
    runs, pair = crossover_runs(runs, y, x, by, between)
    runs, given = grouped(runs, y, [by, x], by), {"between": pair, "better": better or None}
    return runs, fit_each(runs, GROUP, find_crossover, x=x, y=y, by=by, **given)


def variance(runs: pd.DataFrame, y: str = "", factors: Any = "", log: Any = "") -> Fitted:
    y = choose_metric(runs, y)
    runs, named, logs = anova_runs(runs, y, factors, log)

    def fit(rows: pd.DataFrame) -> Any:
        varied = [name for name in named[1:] if rows.dropna(subset=[y])[name].nunique() > 1]
        return anova(rows, y, [named[0], *varied], log=logs)

    runs = grouped(runs, y, named, named[0])
    return runs, fit_each(runs, GROUP, fit)
