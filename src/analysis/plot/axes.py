"""Axes whose ticks are plain round numbers, as many as there is room for."""

import warnings
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from analysis import wording

_MOST_TICKS = 8
_POINTS_PER_INCH = 72
_LETTER_POINTS, _GAP_POINTS, _LINE_POINTS = 5.2, 6, 13  # the room that a tick's label takes
_LEAST_LOG_SPAN = 3  # a log axis whose ends are closer than this factor is ticked as a linear one


class RoundTicks(ticker.Locator):
    """As many round numbers as the axis has room for, however long they are."""

    axis: Any

    def __call__(self) -> Sequence[float]:
        low, high = sorted(self.axis.get_view_interval())
        box, is_across = self.axis.axes.bbox, self.axis.axis_name == "x"
        pixels = box.width if is_across else box.height
        points = round(pixels * _POINTS_PER_INCH / self.axis.figure.dpi)
        return _round_ticks(low, high, self.axis.get_scale() == "log", points, is_across)


@lru_cache(maxsize=1024)  # matplotlib asks dozens of times while it draws an axis
def _round_ticks(
    low: float, high: float, is_log: bool, points: int, is_across: bool
) -> tuple[float, ...]:
    """Return the densest ticks whose labels stay clear of each other on an axis of this length."""
    spans_decades = is_log and high > _LEAST_LOG_SPAN * low
    for choice in _log_ticks(low, high) if spans_decades else _linear_ticks(low, high):
        ticks = tuple(tick for tick in choice if low <= tick <= high)
        places = np.log([low, *ticks, high]) if is_log else np.array([low, *ticks, high])
        gaps = np.diff(places[1:-1]) * points / np.ptp(places)
        if len(ticks) <= _MOST_TICKS and (gaps >= _room_of_label(ticks, is_across)).all():
            break
    return ticks


def _room_of_label(ticks: Sequence[float], is_across: bool) -> float:
    if not is_across:
        return _LINE_POINTS
    letters = max((len(_tick_label(tick)) for tick in ticks), default=1)
    return _LETTER_POINTS * letters + _GAP_POINTS


def _linear_ticks(low: float, high: float) -> list[Sequence[float]]:
    """Return sets of evenly spaced ticks, from the densest to the sparsest."""
    return [
        ticker.MaxNLocator(intervals, steps=[1, 2, 5, 10], min_n_ticks=1).tick_values(low, high)
        for intervals in (6, 4, 3, 2, 1)
    ]


def _log_ticks(low: float, high: float) -> list[Sequence[float]]:
    """Return sets of ticks for a log axis, from five in a decade to one in ten decades."""
    in_each_decade = [
        ticker.LogLocator(subs=multiples, numticks=99).tick_values(low, high)
        for multiples in [(1, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)]
    ]
    decades = in_each_decade[-1]
    return in_each_decade + [decades[::step] for step in (2, 3, 5, 10)]


def _tick_label(value: float, _position: float | None = None) -> str:
    return wording.level(round(value, 9))


def plain(ax: Axes) -> None:
    """Write the ticks as 1,000 rather than as powers. Those that were chosen on purpose stay."""
    # Asking for the limits settles them while the scale's own locator is still there. That warns
    # if a log axis of equal values has to be widened.
    with warnings.catch_warnings(action="ignore"):
        ax.get_xlim()
        ax.get_ylim()
    for axis in (ax.xaxis, ax.yaxis):
        if not isinstance(axis.get_major_locator(), ticker.AutoLocator | ticker.LogLocator):
            continue
        axis.set_major_locator(RoundTicks())
        axis.set_minor_locator(ticker.NullLocator())
        if not isinstance(axis.get_major_formatter(), ticker.PercentFormatter):
            axis.set_major_formatter(_tick_label)
