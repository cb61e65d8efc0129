"""A paper's printed values, on panels of measured runs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd
from pandas.api.types import is_numeric_dtype

from analysis import wording
from analysis.design.cells import ordered
from analysis.design.columns import has
from analysis.plot.marks import ANY_COLOR
from analysis.plot.palette import Look, plain_look

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STAR: Look = {"marker": "*", "ms": 9, "mec": "white", "mew": 0.4, "linestyle": "", "zorder": 4}


def mark_published(
    grid: Any, printed: pd.DataFrame, x: str, metrics: Sequence[str], hue: str | None = None
) -> None:
    """Add a star for each value that a paper prints, or a dotted line if it gives no `x` for it.

    Parameters
    ----------
    grid : Facets
        One group's panels, with the runs already drawn.
    printed : pandas.DataFrame
        The published values, under the columns and in the units of a run table.
    x : str
        The column along the x axis.
    metrics : list of str
        The `metrics` that the grid was given.
    hue : str, optional
        The grid's `hue`. A series that was not measured is left out.
    """
    drawn = [metric for metric in metrics if has(grid.data, metric)]
    for metric, ax in zip(drawn, grid.axes.flat, strict=False):
        if not has(printed, metric):
            continue
        scale, _ = wording.shown(metric)
        for row in printed.dropna(subset=[metric]).to_dict("records"):
            look = grid.looks.get(row.get(hue)) if hue else plain_look()
            if look:
                _mark(ax, _place(grid.data, x, row.get(x)), scale * row[metric], look["color"])


def _place(runs: pd.DataFrame, x: str, level: Any) -> float | None:
    """Return where a level lies on the x axis, which may have names."""
    if pd.isna(level):
        return None
    if is_numeric_dtype(runs[x]):
        return float(level)
    return ordered(runs, x).index(level)


def _mark(ax: "Axes", place: float | None, value: float, color: Any) -> None:
    if place is None:
        ax.axhline(value, color=color, linestyle=":", label="published, at the limit")
        ax.update_datalim([(1, value)], updatex=False)
        ax.autoscale_view(scalex=False)
    else:
        ax.plot([place], [value], color=color, gid=ANY_COLOR, label="published", **_STAR)
