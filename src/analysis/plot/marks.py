"""The marks that results draw, on axes that someone else has made."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from analysis import wording
from analysis.checks.flags import flags
from analysis.plot.palette import INK, Look

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ANY_COLOR = "any color"  # the `gid` of a mark that means the same in each series' colour
_DOT: Look = {"marker": ".", "ms": 5, "mew": 0, "alpha": 0.55, "label": "single run"}
_CROSS: Look = {"marker": "x", "ms": 3.5, "mew": 0.6, "label": "flagged run"}


def plot_runs(
    data: pd.DataFrame, x: str, y: str, color: Any = INK, ax: "Axes | None" = None, **_: Any
) -> None:
    """Draw a dot for each run, or a cross if it is flagged.

    A run is flagged if its client was the limit, requests failed, datagrams were dropped, its load
    fell short, it spoke another protocol than its label says, or its link was off target.

    Parameters
    ----------
    data : pandas.DataFrame
        The runs.
    x, y : str
        The columns to draw.
    color : matplotlib color, optional
        By default, dark grey.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, the current axes.
    **_
        Ignored, so that a grid's `map_dataframe` can call it as it calls seaborn's plots.
    """
    if ax is None:
        from matplotlib import pyplot  # a command need not wait for matplotlib

        ax = pyplot.gca()
    flagged = flags(data).any(axis=1).to_numpy()
    xs, ys = data[x].to_numpy(), data[y].to_numpy()
    for chosen, mark in [(~flagged, _DOT), (flagged, _CROSS)]:
        if chosen.any():
            ax.plot(xs[chosen], ys[chosen], linestyle="", color=color, gid=ANY_COLOR, **mark)


def plot_fit(ax: "Axes", runs: pd.DataFrame, x: str, y: str, curve: pd.Series, **look: Any) -> None:
    """Draw the runs, and a fitted curve whose index is `x`."""
    scale, _ = wording.shown(y)
    plot_runs(runs.assign(**{y: runs[y] * scale}), x, y, ax=ax, **look)
    ax.plot(curve * scale, markevery=[0, -1], **look)
    ax.set(xlabel=wording.label(x), ylabel=wording.label(y, shown=True))


def plot_intervals(ax: "Axes", table: pd.DataFrame, labels: Sequence[str], **look: Any) -> None:
    """Draw each row's estimate and interval on a line, which its columns in `labels` name."""
    bounds = table.reindex(columns=["estimate", "low", "high"]).astype(float)
    places = range(len(table))
    ax.hlines(places, bounds["low"], bounds["high"], color=look["color"])
    ax.plot(bounds["estimate"], places, linestyle="", **look)

    names = [", ".join(map(wording.level, row)) for row in table[list(labels)].to_numpy(object)]
    ax.set_yticks(places, [wording.as_text(name) for name in names])
    ax.set(ylim=(len(table) - 0.5, -0.5), xlabel="estimate and 95% interval")
