"""Can these runs be trusted? Every result carries the doubts that these checks raise."""

from collections.abc import Iterable, Sequence

import pandas as pd

from analysis.checks import layout, recorded
from analysis.checks.check import Check
from analysis.checks.flags import in_blocks
from analysis.checks.noise import spread_checks
from analysis.checks.sharing import FOOTPRINT, sharing_checks
from analysis.design.columns import has
from analysis.doubts import Doubt
from analysis.vocabulary import METRICS

# How the names of a page load's times end.
_PAGE_LOAD_TIMES = ("load_s", "byte_s", "paint_s", "change_s", "85_s", "index_s")


def study_checks(runs: pd.DataFrame, usable: pd.DataFrame, cell: Sequence[str]) -> list[Check]:
    """Return every check that needs no metric. `usable` is `runs` less those that failed."""
    if usable.empty:
        return [layout.failed_runs(runs)]
    return [
        layout.failed_runs(runs),
        recorded.client_limit(usable, cell),
        recorded.warm_up(usable, cell),
        recorded.memory_growth(usable, cell),
        *_checks_of_any_metric(usable, cell),
        recorded.file_doubts(usable),
        layout.repetitions(usable, cell),
    ]


def recorded_doubts(
    rows: pd.DataFrame, cell: Sequence[str], y: str, metrics: Sequence[str]
) -> list[Doubt]:
    """Return the doubts about `y` that the rows' own records and their layout raise.

    A doubt that touches only some of the table's `metrics` names those.
    """
    doubts = _doubts_of(_checks_of_any_metric(rows, cell))
    doubts += _doubts_about_files(rows, y, metrics)
    if y not in FOOTPRINT:
        speeds = [metric for metric in metrics if metric not in FOOTPRINT]
        checks = [recorded.client_limit(rows, cell), recorded.warm_up(rows, cell)]
        doubts += _doubts_of(checks, speeds)
    if _may_be_peak_memory(y):
        peaks = [metric for metric in metrics if _may_be_peak_memory(metric)]
        doubts += _doubts_of([recorded.memory_growth(rows, cell)], peaks)
    return doubts


def noise_doubts(runs: pd.DataFrame, cell: Sequence[str], y: str) -> list[Doubt]:
    """Return the doubts about what disturbed `y`, for runs that all have it."""
    doubts = []
    for doubt in _doubts_of(spread_checks(runs, cell, y), [y]):
        if doubt.kind in ("drift", "dependence") and in_blocks(runs, cell):
            # Comparing within repetitions allows for a moody machine.
            doubts.append(Doubt(doubt, "blocked", metrics=[y]))
        else:
            doubts.append(doubt)
    return doubts + _doubts_of(sharing_checks(runs, cell, y), [y])


def _checks_of_any_metric(runs: pd.DataFrame, cell: Sequence[str]) -> list[Check]:
    checks = [recorded.failed_requests(runs, cell)]
    if has(runs, "sent_share"):
        checks.append(recorded.shortfall(runs, cell))
    return [
        *checks,
        recorded.fallback(runs, cell),
        recorded.drops(runs, cell),
        recorded.link(runs, cell),
        layout.missing_cells(runs, cell),
        layout.one_machine(runs),
    ]


def _doubts_about_files(rows: pd.DataFrame, y: str, metrics: Sequence[str]) -> list[Doubt]:
    check = recorded.file_doubts(rows, rates=_may_rest_on_a_rate(y))
    if check.verdict != "warning":
        return []
    kind = check.name if check.flagged else "tools"  # a tool's habit is no fault of a run
    touched = []
    if recorded.file_doubts(rows, rates=False).verdict != "warning":
        touched = [metric for metric in metrics if _may_rest_on_a_rate(metric)]
    return [Doubt(check.warning, kind, check.flagged, metrics=touched)]


def _doubts_of(checks: Iterable[Check], metrics: Sequence[str] = ()) -> list[Doubt]:
    warnings = [check for check in checks if check.verdict == "warning"]
    return [Doubt(check.warning, check.name, check.flagged, metrics=metrics) for check in warnings]


def _may_rest_on_a_rate(metric: str) -> bool:
    return metric not in METRICS or not metric.endswith(_PAGE_LOAD_TIMES)


def _may_be_peak_memory(metric: str) -> bool:
    return metric not in METRICS or metric == "memory_delta_kib"
