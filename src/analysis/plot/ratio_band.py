"""The picture of a crossover: the ratio of two curves, its band, and where it passes 1."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from analysis import wording
from analysis.plot.palette import HIGHLIGHT, INK, looks
from analysis.stats.intervals import Interval

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_ratio_band(
    ax: "Axes", table: pd.DataFrame, pairs: pd.Series, sides: Sequence[Any], **look: Any
) -> None:
    """Draw a crossover's `table` on log axes, with a dot for each of its `pairs`.

    Where one of the two `sides` leads, the ratio has that one's mark.
    """
    color = look["color"]
    ax.axhline(1, color=INK, linewidth=0.7, linestyle="--")
    if table["low"].count():
        low, high = table["low"], table["high"]
        ax.fill_between(table.index, low, high, color=color, alpha=0.15, lw=0, label="95% band")
    ax.plot(pairs.droplevel(1), ".", color=color, alpha=0.4, ms=5, mew=0)
    look.setdefault("label", "no lead shown")
    ax.plot(table["ratio"], mfc="white", ms=4, **look)
    for leader, rows in table.groupby("lead"):
        label = wording.as_text(f" {wording.level(leader)} leads")
        ax.plot(rows["ratio"], linestyle="", label=label, **looks(sides)[leader])
    ax.set(xscale="log" if table.index[0] > 0 else "linear", yscale="log")


def mark_crossings(ax: "Axes", crossings: Iterable[Interval], color: Any) -> None:
    """Draw a line at each crossing, and shade its interval."""
    for estimate, low, high in crossings:
        if estimate is not None:
            ax.axvline(estimate, color=color, linewidth=0.8)
        if low is not None and high is not None:
            ax.axvspan(low, high, color=HIGHLIGHT, zorder=0, label="crossover's interval")
