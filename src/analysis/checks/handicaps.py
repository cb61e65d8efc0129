"""Faults of runs that leave a metric only bounded, or that make one side's task another."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import pandas as pd

from analysis import wording
from analysis.checks import flags
from analysis.checks.sharing import is_moved_by_other_build
from analysis.design.cells import distinct, split, varies
from analysis.design.columns import LOSS, RATE, RTT, has, has_text, numbers, only
from analysis.design.direction import better_direction
from analysis.design.scenarios import LOAD
from analysis.doubts import Doubt, Effect
from analysis.vocabulary import METRICS

_RATES = ("requests_per_s", "connections_per_s", "goodput_mb_per_s")
_TIMES = tuple(name for name in METRICS if name.startswith("latency"))
_CLEAR_LEAD = 1.1
_MOST = 0.5
# What is asked of a server, as against how it is built or set up.
_TASK = (LOAD, "new_connections_per_s", "file_size_kb", RTT, LOSS, RATE)
_NAMES_OF_TASKS = ("network", "scenario", "limited", "client", *_TASK)


class _Fault(NamedTuple):
    """A fault, the metrics that it bends, and whether it makes them look `worse` or `better`."""

    kind: str  # that of the health check which finds it
    flagged: Callable[[pd.DataFrame], pd.Series]
    metrics: Sequence[str]
    looks: Literal["worse", "better", "either"]
    observed: str
    next_step: str


def _off_target(runs: pd.DataFrame) -> pd.Series:
    return has_text(runs, "link_fault")


_FAULTS = (
    _Fault(
        "client as the limit",
        flags.client_limited,
        _RATES + _TIMES,
        "worse",
        "The client was the limit",
        "Give it more cores, or compare cpu_s_per_request.",
    ),
    _Fault(
        "load fell short",
        flags.fell_short,
        _RATES,
        "worse",
        "The load fell short",
        "Lower the rate.",
    ),
    _Fault(
        "load fell short",
        flags.fell_short,
        (*_TIMES, "cpu_cores"),
        "better",
        "The load fell short",
        "Lower the rate.",
    ),
    _Fault(
        "memory growth",
        flags.still_growing,
        ("memory_delta_kib",),
        "better",
        "Memory was still growing",
        "Run for longer.",
    ),
    _Fault(
        "emulated link",
        _off_target,
        (*_RATES, *_TIMES, "page_load_s"),
        "either",
        "The link was off its target",
        "Measure again on a quieter machine.",
    ),
)


def handicap_doubts(
    runs: pd.DataFrame, by: str, metrics: Sequence[str], cell: Sequence[str] = ()
) -> list[Doubt]:
    """Return the doubts that forbid a favourable verdict between the values of `by`."""
    return [
        *_other_protocol(runs),
        *_other_task(runs, by),
        *_loaded_together(runs, metrics),
        *bound_doubts(runs, by, metrics, cell),
    ]


def bound_doubts(
    runs: pd.DataFrame,
    by: str,
    metrics: Sequence[str],
    cell: Sequence[str] = (),
) -> list[Doubt]:
    """Return a doubt for each fault that may explain the sides' order in most cells.

    A lead that was won against the fault stands: a server whose client was the limit is at least
    as fast as it was measured to be.
    """
    doubts = []
    for fault in _FAULTS:
        bent = [y for y in metrics if y in fault.metrics and has(runs, y)]
        if not bent or not fault.flagged(runs).any():
            continue
        cells = [rows for _, rows in split(runs, cell) if len(distinct(rows[by])) > 1]
        undecided = [
            y
            for y in bent
            if sum(_may_explain(fault, rows, by, y) for rows in cells) > _MOST * len(cells)
        ]
        if undecided:
            text = (
                f"{fault.observed} in {fault.flagged(runs).sum():,} of "
                f"{wording.count(len(runs), 'run')}, so the "
                f"{wording.listing(map(wording.name, undecided), most=2)} cannot show which side "
                f"is better. {fault.next_step}"
            )
            doubts.append(Doubt(text, fault.kind, metrics=undecided, effect=Effect.UNLIKE))
    return list(dict.fromkeys(doubts))


def may_be_bounded(runs: pd.DataFrame, metrics: Sequence[str]) -> bool:
    """Return whether any run has a fault that bends one of the `metrics`."""
    bending = (fault for fault in _FAULTS if set(metrics) & set(fault.metrics))
    return any(fault.flagged(runs).any() for fault in bending)


def is_only_bounded(rows: pd.DataFrame, by: str, y: str) -> bool:
    """Return whether some fault may explain the order of the sides in the runs of one cell."""
    return any(y in fault.metrics and _may_explain(fault, rows, by, y) for fault in _FAULTS)


def _may_explain(fault: _Fault, rows: pd.DataFrame, by: str, y: str) -> bool:
    """Return whether the fault may explain the order of the sides in one cell."""
    flagged = fault.flagged(rows)
    if not flagged.any():
        return False
    sides = rows[by].to_numpy()
    means = numbers(rows, y).groupby(sides).mean().dropna()
    is_bent = flagged.groupby(sides).mean()[means.index] > _MOST
    if len(means) < 2 or not is_bent.any():
        return False
    best_first = means.sort_values(ascending=better_direction(y) == "lower")
    front = best_first.head(2)
    if fault.looks == "either" or front.max() < _CLEAR_LEAD * front.min():
        return True
    leader = best_first.index[0]
    if fault.looks == "better":
        return bool(is_bent[leader])
    return bool(is_bent.drop(leader).any())


def _other_protocol(runs: pd.DataFrame) -> list[Doubt]:
    flagged = flags.spoke_another(runs)
    if not flagged.any():
        return []
    rows = runs[flagged]
    text = (
        f"The client fell back to another protocol in {wording.count(len(rows), 'run')} "
        f"({flags.name_runs(rows)}); forbid that, and measure those again."
    )
    return [Doubt(text, "fallback protocol", effect=Effect.UNLIKE)]


def _other_task(runs: pd.DataFrame, by: str) -> list[Doubt]:
    """Return a doubt for each part of the task in which no two sides have a value in common."""
    if by in _NAMES_OF_TASKS:
        return []
    doubts = []
    for column in _TASK:
        if column not in runs or not varies(runs[column]):
            continue
        pairs = only(runs, [by, column]).dropna().drop_duplicates()
        if pairs[by].nunique() > 1 and pairs[column].is_unique:
            values = wording.listing(map(wording.level, pairs[column]), most=4)
            text = (
                f"No two sides share a value of {column} ({values}), which can explain any "
                "difference; measure all alike."
            )
            doubts.append(Doubt(text, "confounded", effect=Effect.UNLIKE))
    return doubts


def _loaded_together(runs: pd.DataFrame, metrics: Sequence[str]) -> list[Doubt]:
    """Return a doubt about the metrics that are known only from builds that shared their cores."""
    if not has(runs, "pairing"):
        return []
    apart = runs[~runs["pairing"].isin(["together"])]
    spoiled = [
        y for y in metrics if is_moved_by_other_build(y) and has(runs, y) and not has(apart, y)
    ]
    if not spoiled:
        return []
    text = (
        f"The builds were loaded at once on the same cores, so the "
        f"{wording.listing(map(wording.name, spoiled), most=2)} cannot show which is better. "
        "Compare cpu_s_per_request, or measure them in turns."
    )
    return [Doubt(text, "loaded together", metrics=spoiled, effect=Effect.UNLIKE)]
