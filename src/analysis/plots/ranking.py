"""Servers and protocols side by side: a small panel for each network and content."""

import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis import wording
from analysis.plots import style
from analysis.plots.sweep import draw_runs, run_keys, series_looks

_PHASE_COLOURS = ("#000000", "#E69F00", "#CC79A7", "#56B4E9", "#BBBBBB")


def _grid(titles: Sequence[str], names: Sequence[str], label: str) -> tuple[Figure, list[Axes]]:
    """Three panels to a row. Each has a line for every name, and a time axis of its own."""
    columns = min(len(titles), 3)
    rows = -(-len(titles) // columns)
    figure, grid = style.panels(rows, columns, 0.75 + 0.17 * len(names) + 0.3 / rows, sharey=True)
    for spare in grid.flat[len(titles) :]:
        spare.remove()
    axes = list(grid.flat[: len(titles)])
    for ax, title in zip(axes, titles, strict=True):
        style.title(ax, title.replace("\n", ", "), width=96 // columns)
        ax.set_yticks(range(len(names)), [textwrap.fill(name, 26) for name in names])
        ax.set_ylim(len(names) - 0.4, -0.6)
        ax.grid(axis="y", visible=False)
        ax.xaxis.set_major_locator(ticker.MaxNLocator(3))
        style.plain_numbers(ax.xaxis)
    figure.supxlabel(label, fontsize=9)
    return figure, axes


@style.theme()
def medians(
    panels: Mapping[str, tuple[Mapping[str, pd.DataFrame], pd.DataFrame]], y: str, origin: str
) -> Figure:
    """Each panel has every contender's loads, and its row of the ranking."""
    tables = [runs for contenders, _ in panels.values() for runs in contenders.values()]
    names = list(dict.fromkeys(name for contenders, _ in panels.values() for name in contenders))
    looks, scale = series_looks(tables, "protocol"), style.shown_unit(y)[0]
    label = (
        f"{' '.join(style.label(y).split())}, {origin}; on the right, the places that it may have"
    )
    figure, axes = _grid(list(panels), names, label)
    for ax, (contenders, places) in zip(axes, panels.values(), strict=True):
        for name, runs in contenders.items():
            line, look, row = names.index(name), looks[runs["protocol"].iloc[0]], places.loc[name]
            draw_runs(ax, runs[y] * scale, np.full(len(runs), line), runs, look.color)
            ax.hlines(line, row["low"] * scale, row["high"] * scale, color=look.color, lw=0.6)
            ax.plot(row["estimate"] * scale, line, look.marker, color=look.color, **style.MEAN)
            place = "–".join(dict.fromkeys(f"{row[end]:.0f}" for end in ("best", "worst")))
            ax.text(1.02, line, place, va="center", size=7, transform=ax.get_yaxis_transform())
        ax.set_xlim(0, 1.03 * ax.get_xlim()[1])
    style.legend(figure, looks, *run_keys(tables))
    return figure


@style.theme()
def phases(panels: Mapping[str, pd.DataFrame], origin: str) -> Figure:
    """Each panel has a row of seconds for each contender, and a column for each phase."""
    names = list(dict.fromkeys(name for table in panels.values() for name in table.index))
    figure, axes = _grid(list(panels), names, f"median of each phase (ms), {origin}")
    for ax, table in zip(axes, panels.values(), strict=True):
        lines, widths = [names.index(name) for name in table.index], 1e3 * table.fillna(0)
        starts = widths.cumsum(axis=1) - widths
        for phase, colour in zip(table, _PHASE_COLOURS, strict=True):
            ax.barh(lines, widths[phase], 0.7, left=starts[phase], color=colour, linewidth=0)
        ax.set_xlim(left=0)
    keys = [
        style.key(wording.name(phase), color=colour, marker="s")
        for phase, colour in zip(table, _PHASE_COLOURS, strict=True)
    ]
    style.legend(figure, {}, *keys)
    return figure
