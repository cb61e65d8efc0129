"""Whether runs are a history, which a report asks of every study."""

import pandas as pd

from analysis.design.cells import cell_numbers
from analysis.design.columns import has
from analysis.design.timeline import commit_column
from analysis.errors import DataError
from analysis.stats.steps.changes import FEWEST_POINTS
from analysis.topics.history import order
from analysis.topics.history.dates import holds_dates, read_dates
from analysis.topics.history.series import usual_metrics
from analysis.vocabulary import FACTORS

_FEWEST_UNDATED = 15  # fewer commits or builds may well be a designed comparison


def successive_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the runs if they may be a history, and else none."""
    return runs if _is_history(runs, FEWEST_POINTS) else runs.head(0)


def nightly_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the runs if they plainly are a history, and else none."""
    return runs if _is_history(runs, _FEWEST_UNDATED) else runs.head(0)


def _is_history(runs: pd.DataFrame, fewest_builds: int) -> bool:
    """Return whether one condition was measured on many days, or on many builds in their order."""
    x, commit = order.ordering_column(runs), commit_column(runs)
    if not x or not has(runs, usual_metrics(runs, x)[0]):
        return False
    if not holds_dates(runs[x]):
        return _most_in_a_condition(runs, runs[x]) >= fewest_builds
    try:
        days = read_dates(runs[x]).dt.floor("D")
    except DataError:  # the notebook will name the date that is wrong
        return _most_in_a_condition(runs, runs[x]) >= FEWEST_POINTS
    if _most_in_a_condition(runs, days) >= FEWEST_POINTS:
        return True
    if not commit or _most_in_a_condition(runs, runs[commit]) < fewest_builds:
        return False
    try:
        order.points_along(runs[runs[x].notna()], x, commit, None)
    except order.UnknownOrderError:  # commits that were shuffled are a designed comparison
        return False
    return True


def _most_in_a_condition(runs: pd.DataFrame, column: pd.Series) -> int:
    conditions = cell_numbers(runs, [name for name in FACTORS if name in runs])
    return int(column.groupby(conditions).nunique().max())
