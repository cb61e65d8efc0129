"""Page loads under packet loss: ratios by network, the overtaking, push, and a new address."""

from dataclasses import replace
from typing import Any

import pandas as pd

from analysis import wording
from analysis.errors import DataError
from analysis.groups import grouped
from analysis.parameters import as_switch
from analysis.stats.crossover import find_crossover
from analysis.stats.factors import GROUP, LOSS, RATE, RTT, has, ordered, split
from analysis.stats.flags import numbers
from analysis.stats.gains import welch
from analysis.stats.interval import ALPHA, Interval
from analysis.stats.ratios import pairwise_ratios
from analysis.stats.result import Finding
from analysis.stats.sample import take_sample
from analysis.topics.thesis import noted

_CELL = ["network", "protocol"]


def loss_parts(runs: pd.DataFrame, y: str) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Grouped loads: of pages over networks, with and without push, and with a new address.

    The pages' column `outlier` is Tukey's rule: over 1.5 interquartile ranges beyond a quartile.
    """
    pushed, moved = _switched(runs, y, ["push", "network"]), _switched(runs, y, ["address_change"])
    pages = _varied(grouped(runs.drop(index=[*pushed.index, *moved.index]), y, _CELL), _CELL)
    cells = pages.groupby([GROUP, *_CELL], observed=True)[y]
    first, third = (cells.transform("quantile", share) for share in (0.25, 0.75))
    inside = pages[y].between(first - 1.5 * (third - first), third + 1.5 * (third - first))
    return pages.assign(outlier=~inside), pushed, moved


def _varied(runs: pd.DataFrame, factors: list[str]) -> pd.DataFrame:
    return runs[(runs.groupby(GROUP, observed=True)[factors].transform("nunique") > 1).all(axis=1)]


def _switched(runs: pd.DataFrame, y: str, cell: list[str]) -> pd.DataFrame:
    """The groups in which the cell's first factor was both off and on."""
    factor = cell[0]
    runs = runs.dropna(subset=[factor]) if factor in runs else runs[:0].assign(**{factor: ""})
    try:
        on = {value: as_switch(factor, wording.level(value)) for value in runs[factor].unique()}
        runs = runs.assign(**{factor: [("off", "on")[on[value]] for value in runs[factor]]})
    except DataError as error:
        runs = noted(runs[:0], f"No answer for {factor}: {error}.")
    return _varied(grouped(runs, y, cell, factor), [factor])


def _ratios(runs: pd.DataFrame, y: str, factor: str) -> pd.DataFrame:
    table = pairwise_ratios(runs, y, factor, ["network"]).rename(columns={"ratio": "estimate"})
    side = table["estimate"].map(lambda ratio: "lower" if ratio < 1 else "higher")
    table = table.assign(verdict=side.where(table["p_holm"] < ALPHA, "not shown"), y=y)
    order = ordered(runs, "network")
    table = table.sort_values("network", key=lambda names: names.map(order.index), kind="stable")
    return table.drop(columns=["p_value", "p_fdr"])


def _span(ratios: pd.DataFrame) -> str:
    """Both ends, so that no network is hidden."""
    ends = ratios.sort_values("estimate").iloc[[0, -1]].itertuples()
    words = dict.fromkeys(f"{Interval.of(r.estimate, r.low, r.high)} on {r.network}" for r in ends)
    return f"{'from ' * (len(words) > 1)}{' to '.join(words)}"


def network_ratios(runs: pd.DataFrame, y: str) -> Finding:
    """Each protocol over each older one, on each network."""
    sample = take_sample(runs, y)
    if (table := _ratios(sample.rows, y, "protocol")).empty:
        raise DataError("no network has loads over two protocols")
    newest = max(zip(table["protocol"], table["against"], strict=True))
    rows = table[(table["protocol"] == newest[0]) & (table["against"] == newest[1])]
    text = f"In {wording.name(y)}, {' ÷ '.join(map(wording.level, newest))} is {_span(rows)}."
    return Finding(text=text, table=table.assign(origin=sample.origin), **sample.shared_fields())


def push_effect(runs: pd.DataFrame, y: str) -> Finding:
    """With push over without, in `y` and in the server's CPU time."""
    sample = take_sample(runs, y)
    metrics = [metric for metric in dict.fromkeys([y, "server_cpu_s"]) if has(runs, metric)]
    tables = [_ratios(sample.rows, metric, "push") for metric in metrics]
    if tables[0].empty:
        raise DataError("no network has loads both with and without push")
    text = f"Push multiplies the {wording.name(y)} by a factor {_span(tables[0])}."
    table = pd.concat(tables).assign(origin=sample.origin)
    return Finding(text=text, table=table, **sample.shared_fields())


def address_change(runs: pd.DataFrame, y: str) -> Finding:
    """What a new address in mid-transfer adds, and how often the connection survives it."""
    sample = take_sample(runs, y)
    before, after = (runs[runs["address_change"] == on] for on in ("off", "on"))
    broken = numbers(after, "requests_failed").dropna() > 0
    verdict = f"the connection survived in {(~broken).sum()} of {len(broken)} loads"
    added, p_value = welch(after[y], before[y])
    row = added._asdict() | {"verdict": verdict, "y": y, "origin": sample.origin}
    text = f"After a change of address, {verdict}; it added {added:{wording.unit(y)}}."
    table = pd.DataFrame([row]).assign(p_value=p_value)
    return Finding(text=text, table=table, **sample.shared_fields())


def overtaking(runs: pd.DataFrame, y: str) -> Finding:
    """The loss rate at which HTTP/2 and HTTP/3 change places. `detail` has their ratios.

    It takes the most networks that differ in nothing known but their loss, and finds a crossover
    on an axis that has room for 0: the log of the rate plus half its least step.
    """
    alike = [rows.dropna(subset=[LOSS]) for _, rows in split(runs, [RTT, RATE])]
    apart = [rows for rows in alike if rows[LOSS].nunique() == rows["network"].nunique()]
    runs = max(apart, key=lambda rows: rows[LOSS].nunique(), default=runs.iloc[:0])
    if runs[LOSS].nunique() < 2 or not {"h2", "h3"} <= set(runs["protocol"]):
        raise DataError("an overtaking needs h2 and h3 at two or more values of loss_percent")
    shift = float(runs.loc[runs[LOSS] > 0, LOSS].min()) / 2
    needed = runs.filter(["origin", "protocol", "repetition", y])
    found = find_crossover(needed.assign(**{LOSS: runs[LOSS] + shift}), LOSS, y)

    def back(value: Any) -> Any:
        return value and round(value - shift, 9)

    crossings = tuple(
        c._replace(**{end: back(getattr(c, end)) for end in Interval._fields})
        for c in found.crossings
    )
    first = Interval(*crossings[0][:3]) if crossings else Interval(None)
    table, pairs = found.table.rename(index=back), found.pairs.rename(index=back, level=0)
    found = replace(found, crossings=crossings, table=table, pairs=pairs, **first._asdict())
    text = found.sentence
    if found.verdict == "crossover":
        after = max(int(table.index.searchsorted(first.estimate)), 1)
        span = " and ".join(map(wording.level, table.index[after - 1 : after + 1]))
        text = (
            f"{wording.level(found.above)} overtakes {wording.level(found.below)} at "
            f"{first:% loss}, if the curve runs straight between the measured {span}%"
            f"{'; they change places again further on' * (len(crossings) > 1)}."
        )

    def draw(ax: Any, **look: Any) -> None:
        found.plot(ax, **look).set_xscale("symlog", linthresh=2 * shift, linscale=0.5)
        ax.set_xticks(table.index, map(wording.level, table.index))
        ax.set_xlim(table.index[0] - shift / 2, 1.2 * table.index[-1])

    row = first._asdict() | {"verdict": found.verdict, "y": y, "origin": found.origin}
    return Finding(
        text=text, table=pd.DataFrame([row]), detail=table, draw=draw,
        n_runs=found.n_runs, origin=found.origin, runs=found.runs, warnings=(),
    )  # fmt: skip
