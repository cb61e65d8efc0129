"""Protocols over networks, and their ratio against the loss rate."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from analysis import wording
from analysis.plots import style
from analysis.plots.sweep import draw_runs, run_keys, series_looks
from analysis.stats.means import cell_means
from analysis.stats.overtaking import Overtaking


@style.theme()
def over_networks(
    groups: Mapping[str, tuple[pd.DataFrame, Sequence[str]]], metrics: Sequence[str]
) -> Figure:
    """A row of panels per group, a column per metric, and in each a line per network."""
    tables = [runs for runs, _ in groups.values()]
    looks, most = series_looks(tables, "protocol"), max(len(n) for _, n in groups.values())
    figure, grid = style.panels(len(groups), len(metrics), 0.9 + 0.42 * most, sharey="row")
    nudges = dict(zip(looks, np.linspace(-0.25, 0.25, len(looks)), strict=True))
    for row, (title, (runs, networks)) in zip(grid, groups.items(), strict=True):
        for ax, y in zip(row, metrics, strict=True):
            scale = style.shown_unit(y)[0]
            for protocol, rows in runs[runs[y] > 0].groupby("protocol"):
                look, means = looks[protocol], cell_means(rows, ["network"], y, log=True)
                lines = rows["network"].map(networks.index) + nudges[protocol]
                draw_runs(ax, rows[y] * scale, lines, rows, look.color)
                at = means["network"].map(networks.index) + nudges[protocol]
                ax.hlines(at, means["low"] * scale, means["high"] * scale, color=look.color, lw=0.6)
                ax.plot(means["mean"] * scale, at, look.marker, color=look.color, **style.MEAN)
            ax.set(xscale="log", xlabel=style.label(y), ylim=(len(networks) - 0.5, -0.5))
            ax.set_yticks(range(len(networks)), networks)
            ax.hlines(np.arange(1, len(networks)) - 0.5, 0, 1, color="#ececec", lw=0.8,
                      transform=ax.get_yaxis_transform())  # fmt: skip
            ax.grid(axis="y", visible=False)
            style.plain_numbers(ax.xaxis)
            ax.tick_params(axis="x", labelrotation=45)
        style.row_title(row[0], title)
    style.legend(figure, looks, *run_keys(tables))
    return figure


@style.theme()
def overtakings(panels: Mapping[str, Overtaking], y: str) -> Figure:
    """A mark is filled where a lead is shown. The axis is logarithmic but for its start."""
    figure, axes = style.wrapped_panels(len(panels))
    looks = style.looks(["h2", "h3"])
    for ax, (title, found) in zip(axes, panels.items(), strict=True):
        table, rates = found.table, found.table.index
        ax.axhline(1, color=style.INK, linewidth=0.8)
        if found.low is not None and found.high is not None:
            ax.axvspan(found.low, found.high, color="#F8F3AA", linewidth=0)
        ax.fill_between(rates, table["low"], table["high"], color=style.INK, alpha=0.15, lw=0)
        ax.plot(table["ratio"], "o-", color=style.INK, linewidth=1, markerfacecolor="white", ms=4)
        for who, rows in table.groupby("lead"):
            ax.plot(rows["ratio"], looks[who].marker, color=looks[who].color, markersize=6)
        ax.set_xscale("symlog", linthresh=rates[rates > 0].min(), linscale=0.5)
        ax.set_xticks(rates, map(wording.level, rates))
        ax.set_xlim(rates[0] - rates[rates > 0].min() / 4, rates[-1] * 1.2)
        ax.set(
            yscale="log", xlabel="packet loss (%)", ylabel=f"HTTP/3 ÷ HTTP/2 in\n{wording.name(y)}"
        )
        style.title(ax, title)
    style.same_heights(axes)
    keys = [
        style.key(f"{wording.level(name)} leads", color=look.color, marker=look.marker)
        for name, look in looks.items()
    ]
    keys.append(style.key("no lead shown", marker="o", markerfacecolor="white"))
    if any(found.low is not None for found in panels.values()):
        keys.append(style.key("overtaking's interval", linestyle="-", lw=6, color="#F8F3AA"))
    style.legend(figure, {}, *keys)
    return figure
