"""A comparison in words. Each function takes all its rows, with the worst one first."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from analysis import wording
from analysis.estimators.compare import failures
from analysis.estimators.compare.goals import Goal, Guards
from analysis.estimators.compare.rule import INCONCLUSIVE, PASSED, REGRESSION, UNLIKE_NOTE, Row
from analysis.estimators.planning import MOST_REPETITIONS
from analysis.vocabulary import whole_metric

SHARES = {failures.REQUESTS: "share of failed requests", failures.RUNS: "share of failed runs"}
_WHOLE_FALL, _HUGE_RISE = 1, 1000  # from here on, a bound rules out nothing of use


def metric_name(metric: str) -> str:
    """Return a row's metric as a sentence calls it."""
    whole = whole_metric(metric)
    return SHARES.get(metric) or wording.name(whole) + metric.removeprefix(whole)


def _cells_among(rows: Sequence[Row]) -> int:
    return len({row.cell.levels for row in rows})


def headline(rows: Sequence[Row]) -> str:
    """Return what the verdict means, with the metrics and the number of cells it concerns."""
    verdict = rows[0].verdict
    deciding = [row for row in rows if row.verdict == verdict]
    limits = _metrics_by_limit(deciding)
    others = dict.fromkeys(row.metric for row in deciding if not row.goal)
    failing = [SHARES.get(name, "number of failed requests") for name in others]
    cells = wording.count(_cells_among(rows), "cell")
    if verdict == PASSED:
        kept = [f"any loss in {names} is within {limit}" for limit, names in limits.items()]
        return f"over {cells}, {wording.listing(kept)}"
    if verdict == REGRESSION:
        faults = [f"has a higher {name}" for name in failing]
        faults += [f"is worse by more than {limit} in {names}" for limit, names in limits.items()]
        where = f"in {_cells_among(deciding):,} of {cells}"
        return f"{where}, the candidate {wording.listing(faults)}"
    possible = [f"a loss of more than {limit} in {names}" for limit, names in limits.items()]
    possible += [f"a rise in the {name}" for name in failing]
    return f"over {cells}, {' or '.join(possible)} is neither shown nor ruled out"


def _metrics_by_limit(rows: Sequence[Row]) -> dict[str, str]:
    """Return each tolerance among the rows, with the metrics that have it, both in words."""
    metrics = defaultdict(list)
    for row in rows:
        if row.goal:
            metrics[f"{100 * row.goal.tolerance:g}%"].append(metric_name(row.metric))
    return {limit: wording.listing(dict.fromkeys(names), 5) for limit, names in metrics.items()}


def scope(guards: Guards, rows: Sequence[Row]) -> str:
    """Return which guards showed no clear loss, and which metrics were not judged and why."""
    lost = {row.metric for row in rows}
    held = [name for name in guards.goals if name not in lost]
    names = [metric_name(name) for name in held if whole_metric(name) == name]
    if len(names) < len(held):
        names.append(
            "the other requests by name" if guards.goals.keys() & lost else "the requests by name"
        )
    parts = [f"No clear loss is shown in {wording.listing(names)}."] if names else []
    for reason in dict.fromkeys(guards.not_judged.values()):
        skipped = [metric_name(name) for name, why in guards.not_judged.items() if why == reason]
        parts.append(f"Not judged, as {reason}: {wording.listing(skipped, 8)}.")
    return " ".join(parts)


def worst(rows: Sequence[Row], cell: str) -> str:
    """Return what the worst row found. `cell` names its cell, unless there is only one."""
    row = rows[0]
    place = f"In {cell}," if cell else "Here"
    if row.metric == failures.RUNS:
        return f"{place} {row.note}"
    if row.note and math.isnan(row.baseline):
        return f"{place} the {metric_name(row.metric)} has {row.note}"

    subject = f"The worst, {cell}," if cell else "The candidate"
    if row.metric == failures.REQUESTS:
        old, new = wording.number(100 * row.baseline), wording.number(100 * row.candidate)
        return f"{subject} fails {new}% of its requests, and the baseline {old}%"
    baseline = "the baseline"
    if len({each.metric for each in rows}) > 1:
        baseline += f"'s {metric_name(row.metric)}"
    if math.isnan(row.low) and not math.isnan(row.difference):
        unit = wording.unit(whole_metric(row.metric))
        change = wording.interval(row.difference, row.difference_low, row.difference_high, unit)
        return f"{subject} differs from {baseline} by {change} a run"
    return f"{subject} has {wording.interval(row.ratio, row.low, row.high)} times {baseline}"


def what_is_open(rows: Sequence[Row], goals: Mapping[str, Goal], outlook: str) -> str:
    """Return what an inconclusive comparison rules out, and its `outlook` or why it has none."""
    undecided = [row for row in rows if row.verdict == INCONCLUSIVE]
    if any(row.note == UNLIKE_NOTE for row in undecided):
        return "These runs cannot rule out a loss, for the reason that the warning gives"
    ruled_out = _ruled_out(undecided, goals)
    stuck = _cells_among([row for row in undecided if math.isnan(row.more)])
    if any(
        row.log_ratio and row.log_ratio.slack and row.more == MOST_REPETITIONS for row in undecided
    ):
        outlook = "more repetitions cannot settle it while the times are rounded"
    if stuck:
        outlook = f"{wording.count(stuck, 'cell')} cannot pass with failed or missing runs"
    return f"{ruled_out}; {outlook}" if outlook else ruled_out


def _ruled_out(rows: Sequence[Row], goals: Mapping[str, Goal]) -> str:
    bounds = []
    for metric, (better, tolerance) in goals.items():
        own = [row for row in rows if row.metric == metric]
        losses = [1 - row.low if better == "higher" else row.high - 1 for row in own]
        largest = np.ceil(1000 * np.max(losses)) / 1000 if losses else tolerance
        if largest < (_WHOLE_FALL if better == "higher" else _HUGE_RISE):
            size = f"{100 * largest:,g}%"
            bounds.append(f"{size} in {metric_name(metric)}" if len(goals) > 1 else size)
    if not bounds:
        return "No size of loss is ruled out yet"
    return f"A loss of more than {' or '.join(bounds)} is ruled out"


def outlook(repetitions: int | None) -> str:
    """Return how many repetitions would settle the verdict."""
    if repetitions and repetitions <= MOST_REPETITIONS:
        return f"about {repetitions:,} repetitions in all would settle it"
    return (
        f"not even {MOST_REPETITIONS:,} repetitions are likely to settle it, as the loss is too "
        "near the tolerance for this noise"
    )
