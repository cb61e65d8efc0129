"""The steps and the drift of one series, from its runs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from analysis import wording
from analysis.checks import recorded
from analysis.checks.flags import failed, spoke_another
from analysis.design.columns import GROUP, numbers, origin_of, require_columns
from analysis.design.direction import better_direction
from analysis.design.timeline import COMMIT, POINT, WHEN
from analysis.doubts import Doubt, Effect
from analysis.errors import DataError
from analysis.estimators.history import sentences
from analysis.estimators.history.change import NO_CHANGE, STEP, TOO_EARLY, Change
from analysis.estimators.history.course import Course, course_of
from analysis.estimators.history.others import log_moves, moved_with, partner_of
from analysis.estimators.history.setups import setup_changes
from analysis.estimators.result import Result
from analysis.stats.steps.changes import FEWEST_POINTS, MOST_POINTS, find_changes, resolution_of
from analysis.stats.steps.search import MOST_STEPS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RATIO_TESTS = 3  # a ratio is a second look at a series, so it needs this many times the evidence


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class History(Result):
    """What one series did over its history.

    Attributes
    ----------
    courses : tuple of Course
        The series itself, and its ratio to another if a change shows best in that.
    unseen : float
        How large a step for the worse could have gone unseen amid the longest level: a share of
        it, or with `unseen_is_share` false an amount in the metric's unit.
    """

    y: str
    courses: tuple[Course, ...]
    n_points: int
    unseen: float
    unseen_is_share: bool

    @property
    def changes(self) -> list[Change]:
        """The steps, any drift and any move in the last points, in their order."""
        changes = [change for course in self.courses for change in course.changes]
        return sorted(changes, key=lambda change: change.span)

    @property
    def unseen_in_words(self) -> str:
        """The step that could have gone unseen, with its unit."""
        if self.unseen_is_share:
            return f"{wording.number(100 * self.unseen, 2)}%"
        return wording.with_unit(wording.number(self.unseen, 2), wording.unit(self.y))

    @property
    def sentence(self) -> str:
        if self.changes:
            return sentences.of_changes(self.changes)
        return sentences.of_no_change([self.y], [self.unseen_in_words], self.n_points)

    def to_rows(self) -> list[dict[str, Any]]:
        rows = [change.to_row() for change in self.changes]
        rows = rows or [{"y": self.y, "verdict": NO_CHANGE, "at": "", "estimate": None}]
        return [row | self.to_row() for row in rows]

    def _draw(self, ax: "Axes", **look: Any) -> None:
        self.courses[0].plot(ax, look["color"])


def find_steps(
    runs: pd.DataFrame, y: str, *, tests: int = 1, beside: pd.DataFrame | None = None
) -> History:
    """Find the steps and the drift in one series of a history.

    Each point is the median of its runs, on a log scale unless the series rests at 0. One or two
    points far from their neighbours are set aside. Dynamic programming proposes places for the
    steps, and the marginal likelihood under AR(1) noise chooses among steps, a drift, both and
    neither. The intervals mix over the correlation and the step's place, and the bound towards no
    change is conditional on the step having been found.

    Parameters
    ----------
    runs : pandas.DataFrame
        One `Group` of the runs that `history_runs` returns.
    y : str
        The metric.
    tests : int, default 1
        How many series are searched. The chance of a false step holds for all of them together.
    beside : pandas.DataFrame, optional
        The runs of all series. If another shares this one's noise, their ratio is searched too,
        and a change in it counts for the series that moved more.

    Returns
    -------
    History
        It has the `.changes`, each with its `verdict`, its commit `at`, and the ratio of after to
        before as `estimate`, `low` and `high`.

    Examples
    --------
    >>> from analysis.topics import history_runs
    >>> runs = pd.DataFrame({"build": range(101, 113)})
    >>> runs["requests_per_s"] = [500, 504, 498, 501, 497, 503, 502, 452, 448, 451, 449, 450]
    >>> runs, _ = history_runs(runs)
    >>> (step,) = find_steps(runs, "requests_per_s").changes
    >>> print(step.verdict, step.at, round(step.estimate, 2))
    step 108 0.9
    """
    require_columns(runs, [y, POINT, WHEN])
    values = _usable(runs, y)
    rows = runs.loc[values.index]
    points = rows.filter([WHEN, COMMIT]).groupby(rows[POINT]).first()
    points["value"] = values.groupby(rows[POINT]).median()
    if len(points) < FEWEST_POINTS:
        raise DataError(f"{y} has fewer than the {FEWEST_POINTS} points that a history takes")
    too_old = max(len(points) - MOST_POINTS, 0)
    points = points.iloc[too_old:]

    found = find_changes(points["value"].to_numpy(), tests, resolution_of(values.to_numpy()))
    setups = setup_changes(rows)
    series = str(rows[GROUP].iloc[0]) if GROUP in rows else ""
    own = replace(course_of(points, found, y, setups), series=series)
    courses = [own]
    if beside is not None and found.in_logs:
        courses = _among_others(own, _other_series(beside, y, series), tests, setups)
    return History(
        y=y,
        courses=tuple(courses),
        n_points=len(points),
        unseen=_loss(found.unseen, y) if found.in_logs else found.unseen,
        unseen_is_share=found.in_logs,
        n_runs=len(rows),
        origin=origin_of(rows),
        runs=rows,
        doubts=tuple(_doubts(rows, own, too_old)),
    )


def _loss(log_step: float, y: str) -> float:
    """Return the share by which a step for the worse changes a metric."""
    return float(abs(np.expm1(-log_step if better_direction(y) == "higher" else log_step)))


def _usable(runs: pd.DataFrame, y: str) -> pd.Series:
    """Return `y` of the runs that have it, less those that failed or spoke another protocol."""
    values = numbers(runs, y)
    words = runs[y][values.isna() & runs[y].notna()]
    if len(words):
        raise DataError(f"{y} must hold numbers, but has {words.iloc[0]!r}")
    return values[np.isfinite(values) & ~failed(runs) & ~spoke_another(runs)]


def _other_series(runs: pd.DataFrame, y: str, series: str) -> pd.DataFrame:
    """Return a row for each point and a column for each other series, with its values above 0."""
    values = numbers(runs, y)
    counts = (values > 0) & np.isfinite(values) & (runs[GROUP] != series)
    keys = [runs.loc[counts, POINT], runs.loc[counts, GROUP].astype(str)]
    return values[counts].groupby(keys).median().unstack()


def _among_others(
    own: Course, others: pd.DataFrame, tests: int, setups: Mapping[int, list[str]]
) -> list[Course]:
    """Return the course with its shared steps marked, and that of a ratio which shows more."""
    changes = [
        replace(change, is_shared=moved_with(others, change, own.changes))
        if change.verdict == STEP
        else change
        for change in own.changes
    ]
    ratio = _relative_course(own, others, tests, setups)
    better = [new for new in ratio.changes if _adds_to(new, changes)] if ratio else []
    changes = [change for change in changes if not any(map(change.overlaps, better))]
    courses = [replace(own, changes=tuple(changes))]
    if ratio and better:
        courses.append(replace(ratio, changes=tuple(better)))
    return courses


def _relative_course(
    own: Course, others: pd.DataFrame, tests: int, setups: Mapping[int, list[str]]
) -> Course | None:
    """Return the course of the ratio to a series with the same noise, with this one's changes."""
    values = own.points["value"][own.points["value"] > 0]
    partner = partner_of(values, others)
    if not partner:
        return None
    pair = pd.DataFrame({"own": values, "other": others[partner]}).dropna()
    points = own.points.loc[pair.index].assign(value=pair["own"] / pair["other"])
    found = find_changes(points["value"].to_numpy(), _RATIO_TESTS * tests)
    course = course_of(points, found, own.y, setups)
    changes = []
    for change in course.changes:
        moves = log_moves(pair, change, course.changes).abs()
        if change.verdict != TOO_EARLY and moves.get("own", 0) > moves.get("other", 0):
            changes.append(replace(change, relative_to=partner))
    return replace(course, changes=tuple(changes), series=own.series, relative_to=partner)


def _adds_to(new: Change, changes: list[Change]) -> bool:
    """Return whether a change is a step that these lack or place less well, or the only one."""
    if new.verdict != STEP:
        return all(change.verdict == TOO_EARLY for change in changes)
    same = [change for change in changes if change.overlaps(new)]
    return all(np.ptp(new.span) < np.ptp(old.span) for old in same)


def _doubts(rows: pd.DataFrame, course: Course, too_old: int) -> list[Doubt]:
    name = wording.name(course.y)
    checks = [recorded.failed_requests(rows, []), recorded.client_limit(rows, [])]
    doubts = [Doubt(check.warning, check.name) for check in checks if check.verdict == "warning"]
    strays = course.points.loc[course.points["is_stray"], WHEN]
    if len(strays):
        text = (
            f"Set aside, as far from the neighbours in {name} ({wording.listing(strays, most=3)})."
        )
        doubts.append(Doubt(text, "bad nights", effect=Effect.NONE))
    if too_old:
        text = f"Only the latest {MOST_POINTS:,} points are searched; select the earlier ones."
        doubts.append(Doubt(text, "left out"))
    if sum(change.verdict == STEP for change in course.changes) >= MOST_STEPS:
        text = f"The search stops at {MOST_STEPS} steps, and there may be more; select a part."
        doubts.append(Doubt(text, "left out"))
    return doubts
