"""Runs in the order taken."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure

from analysis.plots import style
from analysis.plots.sweep import series_looks


@style.theme()
def over_time(parts: Mapping[str, pd.DataFrame], by_condition: bool = False) -> Figure:
    """A row per metric of `noise.deviations`, with a running mean to show slow spells."""
    figure, grid = style.panels(len(parts), 1, height=2.2)
    labelled = [table for table in parts.values() if "protocol" in table]
    looks = series_looks(labelled, "protocol") if labelled else {}
    for ax, (name, table) in zip(grid.flat, parts.items(), strict=True):
        percent = 100 * table["off"]
        series = table["protocol"].fillna("") if "protocol" in table else [""] * len(table)
        for protocol, rows in table.groupby(series):
            look = looks.get(protocol, style.Look(style.INK, "o"))
            marks = {"color": look.color, "markersize": 2.5, "alpha": 0.6, "mew": 0}
            ax.plot(rows["order"], percent[rows.index], look.marker, **marks)
        smooth = percent.rolling(max(5, len(table) // 20), center=True).mean()
        ax.plot(table["order"], smooth, color=style.INK, linewidth=1.1)
        far = table["outlying"]
        ax.plot(table["order"][far], percent[far], "o", color=style.INK, ms=7, mfc="none", mew=0.8)
        ax.set(
            xlabel=style.order_label(by_condition),
            ylabel="distance from the\ncondition's median (%)",
        )
        style.row_title(ax, name)
    keys = [
        style.key("running mean", linestyle="-"),
        style.key("outlying", marker="o", mfc="none"),
    ]
    style.legend(figure, looks, *keys)
    return figure
