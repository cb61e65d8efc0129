"""The changes of all series together: which matter most, and the few sentences that say so."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from analysis import wording
from analysis.design.columns import GROUP
from analysis.estimators.history import sentences
from analysis.estimators.history.change import Change, by_weight
from analysis.estimators.history.course import Course
from analysis.estimators.history.verdict import History
from analysis.notebook.fitting import results_in

_MOST_SERIES = 5


def history_findings(found: pd.DataFrame) -> pd.DataFrame:
    """Put the changes of all series in words, with those that matter most first.

    A step for the worse that still stands comes before any other, and a larger before a smaller.

    Parameters
    ----------
    found : pandas.DataFrame
        The answers of `find_steps`, from `fit_each`.

    Returns
    -------
    pandas.DataFrame
        A `sentence` for each `Group` that changed, up to five, and one for all the others.
    """
    groups: dict[str, list[History]] = {}
    for history in _histories(found):
        groups.setdefault(history.condition[GROUP], []).append(history)
    changed = [name for name in groups if any(each.changes for each in groups[name])]
    in_full = len(changed) == 1
    said = {name: _of_group(groups[name], in_full) for name in changed[:_MOST_SERIES]}
    quiet = [name for name in groups if name not in changed]
    remarks = []
    if changed[_MOST_SERIES:]:
        remarks.append(f"The table has the changes in {len(changed) - _MOST_SERIES:,} more series.")
    if quiet:
        remarks.append(_of_unchanged([history for name in quiet for history in groups[name]]))
    others = [*changed[_MOST_SERIES:], *quiet]
    if len(others) == 1:
        said[others[0]] = " ".join(remarks)
    elif others:
        said[f"{len(others):,} other series" if said else "overall"] = " ".join(remarks)
    return pd.DataFrame({GROUP: list(said), "sentence": list(said.values())})


def history_courses(found: pd.DataFrame) -> list[Course]:
    """Return the course of each series, with those that matter most first.

    Parameters
    ----------
    found : pandas.DataFrame
        The answers of `find_steps`, from `fit_each`.

    Returns
    -------
    list of Course
        Each has its `points` as a DataFrame, its `changes`, a `title` and `plot(ax)`. A series
        whose step only shows relative to another has a second course, of their ratio.
    """
    courses = [course for history in _histories(found) for course in history.courses]
    return sorted(courses, key=lambda course: _weight(course.changes))


def _histories(found: pd.DataFrame) -> list[History]:
    histories = [result for result in results_in(found) if isinstance(result, History)]
    return sorted(histories, key=lambda history: _weight(history.changes))


def _weight(changes: Sequence[Change]) -> Any:
    return not changes, min(map(by_weight, changes), default=())


def _of_group(histories: Sequence[History], in_full: bool) -> str:
    """Return a series' changes, and `in_full` also its metrics that have none."""
    text = sentences.of_changes([change for each in histories for change in each.changes])
    quiet = [history for history in histories if not history.changes]
    return f"{text} {_of_unchanged(quiet)}" if quiet and in_full else text


def _of_unchanged(histories: Sequence[History]) -> str:
    """Return that nothing was found, and for each metric the largest step that could be hidden."""
    of_metrics: dict[str, History] = {}
    for history in sorted(histories, key=lambda history: history.unseen):
        of_metrics[history.y] = history
    limits = [
        f"{history.unseen_in_words} in the {wording.name(y)}" for y, history in of_metrics.items()
    ]
    return sentences.of_no_change(
        list(of_metrics), limits, max(each.n_points for each in histories)
    )
