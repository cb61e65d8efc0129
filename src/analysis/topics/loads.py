"""Page loads, each with its network, and what to make of many: a ranking and a map."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd

from analysis import wording
from analysis.errors import Caveat, DataError
from analysis.parameters import as_hosts, as_list, level_in
from analysis.readers.loads import PER_LOAD
from analysis.stats.direction import better_direction
from analysis.stats.factors import RTT, cell_numbers, design_factors, levels, ordered
from analysis.stats.flags import failed, name_runs, numbers
from analysis.stats.interval import ALPHA, Interval
from analysis.stats.marks import looks
from analysis.stats.ranking import LEAST_FOR_INTERVAL, rank
from analysis.stats.ratios import pairwise_ratios
from analysis.stats.result import Finding
from analysis.stats.sample import require_columns, take_sample
from analysis.study import Study
from analysis.topics.networks import with_networks
from analysis.topics.thesis import SIZE
from analysis.vocabulary import METRICS

_ENOUGH_RUNS = 3


def page_loads(
    study: Study,
    y: str = "",
    among: Sequence[str] = ("last_byte_s", "page_load_s"),
    hosts: Any = "",
    **link: Any,
) -> tuple[pd.DataFrame, str]:
    """The loads that have a metric, and that metric: `y`, or the one of `among` that most have.

    Each has a `network`. `link` gives its `rtt_ms` or `loss_percent` where no column does.
    """
    require_columns(study.runs, [y] if y else [])
    runs, notes = study.runs[~failed(study.runs)], list[str]()
    y = y or max(among, key=lambda metric: numbers(runs, metric).count())
    usable = numbers(runs, y) > 0
    if usable.any() and not usable.all():
        notes.append(
            f"Left out: {wording.count(int((~usable).sum()), 'run')} with no {wording.name(y)} "
            f"({name_runs(runs[~usable])}). A file of curl's gives one only if all its transfers "
            "fetch the same thing."
        )
    runs = runs.assign(protocol=runs.get("protocol"), **{y: numbers(runs, y)})[usable]
    runs = runs.fillna({"protocol": "unlabelled"})
    if len(runs):
        runs = _each_load(study, runs, y, as_hosts(hosts), notes)
    runs = with_networks(runs, y, link if len(runs) else {}, notes)
    own = [Caveat(note, "left out") for note in notes]
    runs.attrs = study.runs.attrs | {"notes": [*study.runs.attrs.get("notes", ()), *own]}
    return runs, y


def _each_load(
    study: Study, runs: pd.DataFrame, y: str, hosts: Sequence[str], notes: list[str]
) -> pd.DataFrame:
    """A run stays one value, its loads' median, unless there are too few runs to go by."""
    repeats = pd.Series(cell_numbers(runs, design_factors(runs, y))).value_counts()
    several = (numbers(runs, "loads_in_run") > 1).any() and y in PER_LOAD
    raw = study.raw if (hosts or several) and "run" in runs and "reduced_by" not in runs else None
    apart = several and repeats.median() < _ENOUGH_RUNS
    if hosts and not raw:
        raise DataError("hosts needs the HAR files themselves, and this study is only a table")
    if not (raw and (hosts or apart)):
        return runs
    rows = []
    for run in runs.to_dict("records"):
        loads = pd.DataFrame(raw.loads(run, hosts), columns=[*PER_LOAD, "protocol"])
        rows += _apart(run, loads) if apart and len(loads) > 1 else [_as_one(run, loads)]
    runs = pd.DataFrame(rows)
    if not (kept := numbers(runs, y) > 0).all():
        lacking = f"no {wording.name(y)}" + " from those hosts" * bool(hosts)
        if not kept.any():
            raise DataError(f"the loads have {lacking}")
        notes.append(f"Left out: {wording.count(int((~kept).sum()), 'load')} with {lacking}.")
    if apart:
        notes.append(
            "Each load in a file counts as a repetition. They were taken one after another, so "
            "a change of the network or machine between files would pass for an effect."
        )
    return runs[kept].drop(columns=["repetition"] * bool(apart), errors="ignore")


def _as_one(run: dict[str, Any], loads: pd.DataFrame) -> dict[str, Any]:
    values = loads[list(PER_LOAD)].astype(float)
    known = {name: column.median() for name, column in values.items() if column.count()}
    return run | {"last_byte_s": None} | known if len(loads) else run


def _apart(run: dict[str, Any], loads: pd.DataFrame) -> list[dict[str, Any]]:
    """What was recorded of the whole run cannot be shared out, and is left blank."""
    blank = run | dict.fromkeys(METRICS.keys() - {"requests_failed"}, float("nan"))
    rows = []
    for load in loads.to_dict("records"):
        seen = load.pop("protocol") or run["protocol_seen"]
        label = seen if run["protocol"] == "mixed" else run["protocol"]
        rows.append(blank | load | {"protocol": label, "protocol_seen": seen})
    return rows


def with_contenders(runs: pd.DataFrame) -> pd.DataFrame:
    """The loads with `who` served them, as in `nginx HTTP/3`."""
    runs = runs.assign(server=runs.get("server")).fillna({"server": "unlabelled"})
    pairs = runs[["server", "protocol"]].to_numpy()
    names = [" ".join(wording.level(p) for p in pair if p != "unlabelled") for pair in pairs]
    return runs.assign(who=pd.Series(names, runs.index, dtype=str))


def rank_loads(runs: pd.DataFrame, y: str) -> Finding | None:
    """The values of `who` by their median, with the places that a rank test leaves to each."""
    if runs["who"].nunique() < 2:
        return None
    sample = take_sample(runs, y)
    samples = dict(list(sample.rows.groupby("who")[y]))
    places, pairs, can_tell = rank(samples, better_direction(y) != "higher")
    if places["n"].min() < LEAST_FOR_INTERVAL:
        text = f"A median of fewer than {LEAST_FOR_INTERVAL} loads has no 95% interval."
        sample.warn("no interval", text)
    if not can_tell:
        sample.warn("design", "Some have too few loads to be told apart at all; take 10 of each.")
    leaders, gap = places.index[places["best"] == 1], 100 * abs(pairs["ratio"].iloc[0] - 1)
    text = f"First place is open among {wording.listing(leaders, 5)}."
    if len(leaders) == 1:
        median = format(Interval.of(*places.iloc[0, :3]), wording.unit(y))
        text = f"{leaders[0]} is first at {median}, with the next {wording.number(gap, 2)}% behind."
    spans = (dict.fromkeys(map(str, ends)) for ends in places[["best", "worst"]].to_numpy())
    table = runs.groupby("who")[["server", "protocol"]].first().loc[places.index].join(places)
    table = table.assign(verdict=[f"place {' to '.join(span)}" for span in spans], y=y)
    table = table.assign(origin=sample.origin, who=table.index).drop(columns=["best", "worst"])
    return Finding(text=text, table=table, detail=pairs, **sample.shared_fields())


def two_protocols(runs: pd.DataFrame, between: Any = "") -> pd.DataFrame:
    """The loads of files over the two protocols that are named, or else over the two newest."""
    runs = runs[numbers(runs, SIZE).notna()]
    asked = [level_in(runs, "protocol", name) for name in as_list(between) if len(runs)]
    if asked and len(set(asked)) != 2:
        raise DataError(f"between must name two different protocols, not {between!r}")
    return runs[runs["protocol"].isin(asked or levels(runs["protocol"])[-2:])]


def winner_map(runs: pd.DataFrame, y: str) -> Finding | None:
    """The newer of two protocols over the older, and the winner, for each network and size."""
    sample = take_sample(runs, y)
    table = pairwise_ratios(sample.rows, y, "protocol", ["network", SIZE])
    if table.empty or table[["network", SIZE]].nunique().min() < 2:
        return None
    old, new = table.loc[0, ["against", "protocol"]]
    newer = (table["ratio"] < 1) == (better_direction(y) != "higher")
    table = table.assign(
        rtt_ms=table["network"].map(runs.groupby("network")[RTT].first()),
        estimate=table["ratio"],
        verdict=newer.map({True: new, False: old}).where(table["p_fdr"] < ALPHA, "undecided"),
        place=table["network"].map(ordered(runs, "network").index),
    ).sort_values(["place", SIZE])
    counts = table["verdict"].value_counts()
    wins = ", ".join(f"{wording.level(who)} wins {counts.get(who, 0)}" for who in (new, old))
    ends = wording.listing(
        f"{wording.interval(cell['estimate'], cell['low'], cell['high'])} at "
        f"{wording.condition(cell[['network', SIZE]].to_dict())}"
        for _, cell in table.sort_values("estimate").iloc[[0, -1]].iterrows()
    )
    text = (
        f"Of {len(table)} cells, {wins}, and {counts.get('undecided', 0)} are undecided. In "
        f"{wording.name(y)}, {wording.level(new)} ÷ {wording.level(old)} lies between {ends}."
    )
    table = table[["network", "rtt_ms", SIZE, "estimate", "low", "high", "verdict", "p_fdr"]]
    table = table.assign(y=y, origin=sample.origin)
    draw = partial(_draw_map, table, [old, new])
    return Finding(text=text, table=table, draw=draw, **sample.shared_fields())


def _draw_map(table: pd.DataFrame, pair: list[str], ax: Any, **_: Any) -> None:
    """A cell has its winner's colour, stronger with the lead, or else is hatched."""
    rtts, sizes = table.groupby("network", sort=False)["rtt_ms"].first(), sorted(set(table[SIZE]))
    for cell in table.itertuples():
        x, row = sizes.index(getattr(cell, SIZE)), rtts.index.get_loc(cell.network)
        box: Any = {"color": "white", "ec": "#cccccc", "hatch": "////", "label": "undecided"}
        if look := looks(pair).get(cell.verdict):
            lead = 0.18 + 0.52 * min(abs(math.log2(cell.estimate)), 1)
            box = {"color": (look["color"], lead)}
            name = wording.as_text(f"{wording.level(cell.verdict)} wins")
            ax.plot(x, row + 0.22, linestyle="", markersize=3.5, label=name, **look)
        ax.bar(x, 0.92, 0.94, row - 0.46, linewidth=0, **box)
        ax.text(x, row - 0.12, f"{cell.estimate:.2f}", ha="center", va="center", size=7)
    ratio = f"{wording.level(pair[1])} ÷ {wording.level(pair[0])} in {wording.name(cell.y)}"
    ax.plot([], [], " ", label=wording.as_text(f"number: {ratio}"))
    by_time = rtts.notna().all() and rtts.is_unique
    ax.set_yticks(range(len(rtts)), map(wording.level, rtts if by_time else rtts.index))
    ax.set_xticks(range(len(sizes)), [wording.level(round(size, 1)) for size in sizes])
    ax.set(xlim=(-0.5, len(sizes) - 0.5), ylim=(-0.5, len(rtts) - 0.5))
    ax.set(xlabel=wording.label(SIZE), ylabel="round trip (ms)" * bool(by_time))
    ax.grid(False)
