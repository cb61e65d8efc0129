"""The runs of a history: in their order, and parted into series by all that is not time."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import scipy

from analysis import wording
from analysis.checks.notes import notes_of, refusal, with_notes
from analysis.checks.sample import left_out
from analysis.checks.sides import CIRCUMSTANCES
from analysis.design.cells import cell_numbers, differs_within
from analysis.design.columns import GROUP, has, numbers, require_columns
from analysis.design.roles import Role, design_of, with_roles
from analysis.design.timeline import (
    COMMIT,
    POINT,
    WHEN,
    as_labels,
    commit_column,
    describes_the_code,
)
from analysis.doubts import Doubt
from analysis.errors import DataError
from analysis.estimators.history.setups import changes_rarely
from analysis.notebook.groups import choose_metric, grouped
from analysis.notebook.parameters import as_list, as_path
from analysis.stats.steps.changes import FEWEST_POINTS
from analysis.topics.history import order
from analysis.topics.history.dates import holds_dates
from analysis.vocabulary import METRICS

# With no `y`, the first of each kind that the runs have is a series.
_USUAL = (
    ("latency_p50_s", "latency_mean_s"),
    ("latency_p99_s", "latency_p95_s", "latency_p90_s"),
    ("page_load_s",),
    ("cpu_s_per_request",),
    ("memory_delta_kib", "memory_rss_kib"),
    ("fds",),
    ("failed_percent", "requests_failed"),
)
_UNLIKELY = 0.001


def history_runs(
    runs: pd.DataFrame, x: str = "", y: Any = "", *, commits: Any = "", folder: Path | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """Put the runs of a history in order, and part them into series.

    The runs of one night are one point, or those of one commit if a night has several. A factor
    parts series if one point has several of its values, or if its values take turns and differ in
    their results. One that changes now and then is part of the set-up, and parts none.

    Parameters
    ----------
    runs : pandas.DataFrame
        The run table.
    x : str, optional
        The column that orders the runs: dates, numbers or versions. By default it is a date, or
        else a build's number, or else the rows' order.
    y : str or list of str, optional
        The metrics. By default, the usual ones that vary, and all of your own.
    commits : path, optional
        A file whose lines begin with the commits, the oldest first. It overrules `x`.
    folder : pathlib.Path, optional
        The study's folder. If nothing else orders the commits, the times of its files do.

    Returns
    -------
    pandas.DataFrame
        The runs with their series as `Group`, their `Point` from 0 on, and its `When` and `Commit`.
    list of str
        The metrics.
    """
    require_columns(runs, [x] if x else [])
    require_columns(runs, as_list(y))
    commit = commit_column(runs)
    x = x or order.ordering_column(runs)
    metrics = list(dict.fromkeys(as_list(y))) or usual_metrics(runs, x)
    added = [GROUP, POINT, WHEN, *metrics]
    if x in metrics:
        raise DataError(f"{x} cannot be both x and y")
    recorded = [metric for metric in metrics if has(runs, metric)]
    if not recorded:
        return refusal(runs, f"No run has {wording.listing(metrics)}.", added), metrics
    try:
        placed = _placed(runs, x, commit, as_path("commits", commits), folder)
    except order.UnknownOrderError as error:
        return refusal(runs, f"The order is unknown, since {error}.", added), metrics
    points = placed[POINT].nunique()
    if points < FEWEST_POINTS:
        why = f"A history takes {FEWEST_POINTS} or more nights or commits, and this has {points}."
        return refusal(runs, why, added), metrics
    return _in_series(placed, [x, commit], recorded), recorded


def usual_metrics(runs: pd.DataFrame, x: str) -> list[str]:
    """Return the main metric, one of each usual kind, and the user's own, as far as they vary."""
    main = choose_metric(runs)
    usual = [main, *(choose_metric(runs, among=kind) for kind in _USUAL)]
    measured = design_of(runs).having(Role.METRIC)
    own = [name for name in measured if name not in METRICS and not _tells_when(runs, name, x)]
    recorded = [name for name in dict.fromkeys([*usual, *own]) if has(runs, name)]
    varying = [name for name in recorded if runs[name].nunique() > 1]
    return varying or recorded[:1] or [main]


def _tells_when(runs: pd.DataFrame, name: str, x: str) -> bool:
    """Return whether a column of numbers is a date or a counter, such as a run's id."""
    if name == x or describes_the_code(name) or holds_dates(runs[name]):
        return True
    values = numbers(runs, name).dropna()
    is_sorted = values.is_monotonic_increasing or values.is_monotonic_decreasing
    return bool(is_sorted and values.is_unique and (values % 1 == 0).all())


def _placed(runs: pd.DataFrame, x: str, commit: str, log: str, folder: Path | None) -> pd.DataFrame:
    """Return the runs in their order, with `Point`, `When` and any `Commit`."""
    notes = notes_of(runs)
    runs = runs.reset_index(drop=True)
    if log:
        x = commit or x
        if not x:
            raise DataError("commits is given, but no column names the runs' commits; give it as x")
    if x and runs[x].hasnans:
        notes.append(left_out(runs[runs[x].isna()], f"with no {x}"))
        runs = runs[runs[x].notna()]
    if log:
        points, assumed = order.points_in_log(as_labels(runs[x]), Path(log).expanduser()), ""
    else:
        points, assumed = order.points_along(runs, x, commit, folder)
    if assumed:
        notes.append(Doubt(assumed, "order"))
    when = as_labels(runs[x]) if x else "run " + (points + 1).astype(str)
    placed = runs.assign(**{POINT: points.astype(int), WHEN: when})
    if commit:
        placed[COMMIT] = as_labels(runs[commit])
    return with_notes(placed.sort_values(POINT, kind="stable"), notes)


def _in_series(runs: pd.DataFrame, timely: Sequence[str], metrics: Sequence[str]) -> pd.DataFrame:
    """Return the runs with their `Group`, and with every factor that parts no series as a fact."""
    ours = [name for name in (POINT, WHEN, COMMIT) if name in runs]
    factors = design_of(runs.drop(columns=ours), metrics=metrics).factors
    circumstances = [name for name in CIRCUMSTANCES if has(runs, name)]
    candidates = [name for name in dict.fromkeys([*factors, *circumstances]) if name not in timely]
    candidates = [name for name in candidates if not holds_dates(runs[name])]
    parting: list[str] = []
    for name in sorted(candidates, key=lambda name: (name not in factors, -runs[name].nunique())):
        if _parts_series(runs, name, parting, metrics, is_factor=name in factors):
            parting.append(name)
    roles = dict.fromkeys([*factors, *ours, *filter(None, timely)], Role.FACT)
    roles |= dict.fromkeys(parting, Role.FACTOR) | dict.fromkeys(metrics, Role.METRIC)
    in_series = grouped(with_roles(runs, roles), metrics[0], within=[])
    return with_notes(in_series, notes_of(runs))


def _parts_series(
    runs: pd.DataFrame, name: str, others: Sequence[str], metrics: Sequence[str], *, is_factor: bool
) -> bool:
    """Return whether a column parts series, beside the `others` that do."""
    lengths = runs.groupby(name, observed=True)[POINT].nunique()
    has_long_series = lengths.median() >= FEWEST_POINTS
    if differs_within(runs, name, [POINT, *others]):
        return bool(is_factor or has_long_series)
    if not has_long_series or not differs_within(runs, name, others):
        return False
    series = cell_numbers(runs, others)
    if all(changes_rarely(own.groupby(POINT)[name].first()) for _, own in runs.groupby(series)):
        return False
    return any(_differ_in(runs, name, metric, series) for metric in metrics)


def _differ_in(runs: pd.DataFrame, name: str, metric: str, series: Any) -> bool:
    """Return whether a column's values, such as a pool of machines, explain a metric's jumps."""
    points = runs.assign(**{metric: numbers(runs, metric)}).groupby([series, POINT])
    values, levels = points[metric].median(), points[name].first()
    jumps = values.groupby(level=0).diff().dropna()
    samples = [own for _, own in jumps.groupby(levels, observed=True)]
    if len(samples) < 2 or jumps.nunique() < 2:
        return False
    return bool(scipy.stats.kruskal(*samples).pvalue < _UNLIKELY)
