"""The course of one series: its points, its levels, and its changes under their commits' names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from analysis import wording
from analysis.design.direction import better_direction
from analysis.design.timeline import COMMIT, WHEN
from analysis.estimators.history import change as kinds
from analysis.estimators.history.change import Change
from analysis.stats.intervals import Interval
from analysis.stats.steps.changes import Changes, Shift

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TICKS, _LONGEST_NAME, _MOST_NAMED_STEPS = 5, 12, 5
_SHORT_HASH = 10
_LATE = 0.85  # of the history, after which a name has no room to the right of its step
_BACK = 0.25  # a level is back if less than this share of the step is left


@dataclass(frozen=True, eq=False)
class Course:
    """One series over its history.

    Attributes
    ----------
    points : pandas.DataFrame
        A row for each `Point`, with its `When`, any `Commit`, the median of its runs as `value`,
        the fitted `level`, and whether it `is_stray`, as a bad night is.
    changes : tuple of Change
    relative_to : str
        The series by which the values were divided, if any.
    """

    y: str
    points: pd.DataFrame
    changes: tuple[Change, ...]
    series: str = ""
    relative_to: str = ""

    @property
    def title(self) -> str:
        """The series' name."""
        return f"{self.series} ÷ {self.relative_to}" if self.relative_to else self.series

    def plot(self, ax: "Axes", color: str = "C0") -> None:
        """Draw the points and their levels, and shade the range in which each step may lie."""
        scale = 1 if self.relative_to else wording.shown(self.y).factor
        values, is_stray = scale * self.points["value"], self.points["is_stray"]
        ax.plot(values[~is_stray], "o", color="grey", markersize=2.5, label="median of the runs")
        if is_stray.any():
            ax.plot(values[is_stray], "x", color="grey", markersize=4, label="set aside")
        ax.plot(scale * self.points["level"], color=color, label="level")
        steps = [change for change in self.changes if change.verdict == kinds.STEP]
        for number, step in enumerate(steps):
            start, end = step.span[0] - 1, step.span[1]
            ax.axvspan(start, end, color="C1", alpha=0.25, linewidth=0, label="range of a step")
            if len(steps) <= _MOST_NAMED_STEPS:
                _name_step(ax, step, is_low=number % 2 == 1, is_late=end > values.index[-1] * _LATE)
        ticks = np.unique(np.linspace(0, len(values) - 1, _TICKS).round().astype(int))
        ax.set_xticks(values.index[ticks], map(_cut, self.points[WHEN].iloc[ticks]))
        label = wording.label(self.y, shown=True, bare=bool(self.relative_to))
        ax.set_ylabel(f"{label}, ratio" if self.relative_to else label)
        ax.margins(y=0.2)


def course_of(
    points: pd.DataFrame, found: Changes, y: str, setups: Mapping[int, list[str]]
) -> Course:
    """Return the course of a series, given what the search found and where the set-up changed."""
    points = points.assign(level=found.plain(found.levels), is_stray=found.is_stray)
    steps = [_step(points, found, shift, y, setups) for shift in found.steps]
    changes = _with_reverts(steps)
    if found.drift:
        changes.append(_change(points, found, found.drift, y, kinds.DRIFT))
    if found.latest:
        latest = _change(points, found, found.latest, y, kinds.TOO_EARLY)
        changes.append(replace(latest, setup=_setup_within(points, found.latest, setups)))
    return Course(y, points, tuple(changes))


def _step(
    points: pd.DataFrame, found: Changes, shift: Shift, y: str, setups: Mapping[int, list[str]]
) -> Change:
    """Return a step with its cause. Only a point with a new commit can be the code's doing."""
    setup = _setup_within(points, shift, setups)
    cause = kinds.THE_SETUP if setup else kinds.THE_CODE
    if COMMIT in points and not setup:
        commits = points[COMMIT].tolist()
        new = [place for place in shift.points if commits[place] != commits[place - 1]]
        if new:
            shift = shift._replace(points=new)
        else:
            cause = kinds.SAME_COMMIT
    return replace(_change(points, found, shift, y, kinds.STEP), cause=cause, setup=setup)


def _setup_within(points: pd.DataFrame, shift: Shift, setups: Mapping[int, list[str]]) -> str:
    after, until = points.index[[min(shift.points) - 1, max(shift.points)]]
    within = [setups[point] for point in sorted(setups) if after < point <= until]
    return wording.listing((phrase for phrases in within for phrase in phrases), most=3)


def _change(points: pd.DataFrame, found: Changes, shift: Shift, y: str, verdict: str) -> Change:
    names = _names(points)
    first, last = min(shift.points), max(shift.points)
    before = float(found.plain(shift.before))
    afters = found.plain(shift.before + np.array(shift.size))
    if not found.in_logs and points["value"].min() >= 0:
        before, afters = max(before, 0), np.maximum(afters, 0)
    ratio = Interval.of(*afters / before) if before > found.least_base else Interval(None)
    better = better_direction(y)
    is_better = (shift.size.estimate > 0) == (better == "higher")
    return Change(
        y=y,
        verdict=verdict,
        at=names[shift.points[0]],
        **ratio._asdict(),
        before=before,
        after=float(afters[0]),
        direction="" if better is None else "better" if is_better else "worse",
        when=points[WHEN].iloc[shift.points[0]],
        previous=names[first - 1] if first else "",
        earliest=names[first],
        latest=names[last],
        span=(int(points.index[first]), int(points.index[last])),
    )


def _with_reverts(steps: Sequence[Change]) -> list[Change]:
    """Return the steps, each with the first later one that brings its level back."""
    marked = []
    for place, step in enumerate(steps):
        left = size = step.after - step.before
        undone_at = ""
        for later in steps[place + 1 :]:
            left += later.after - later.before
            if abs(left) < _BACK * abs(size):
                undone_at = later.at
                break
        marked.append(replace(step, undone_at=undone_at))
    return marked


def _names(points: pd.DataFrame) -> list[str]:
    """Return each point's commit, or else its `x`."""
    commits = points.get(COMMIT, points[WHEN])
    return list(commits.where(commits.notna(), points[WHEN]))


def _name_step(ax: "Axes", step: Change, *, is_low: bool, is_late: bool) -> None:
    name = _cut(step.at if step.cause == kinds.THE_CODE else step.cause)
    x, side = (step.span[0] - 1, "right") if is_late else (step.span[1], "left")
    y, edge = (0.02, "bottom") if is_low else (0.98, "top")
    ax.text(x, y, f" {name} ", transform=ax.get_xaxis_transform(), ha=side, va=edge, size="small")


def _cut(name: str) -> str:
    """Return a name short enough for a figure, as a hash's or a time's first ten characters."""
    return wording.as_text(name[:_SHORT_HASH] if len(name) > _LONGEST_NAME else name)
