"""Browsing users: memory against connections, packets by type, and the effect of a limit."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from analysis import wording
from analysis.plots import style
from analysis.plots.sweep import draw_runs, draw_sweep, run_keys, series_looks
from analysis.stats.factors import levels
from analysis.stats.slope import Slope

Fitted = tuple[pd.DataFrame, Mapping[tuple[str, str], Slope]]
_WIDE = 100
_FILLS = ("#bbbbbb", "#56B4E9", "#000000", "#E69F00", "#D55E00")


@style.theme()
def memory(groups: Mapping[str, Fitted], by: str, x: str, metrics: Sequence[str]) -> Figure:
    """A row of panels per group, and a line for each series and metric."""
    figure, grid = style.panels(len(groups), len(metrics))
    tables = [runs for runs, _ in groups.values()]
    looks = series_looks(tables, by)
    for row, (name, (runs, fits)) in zip(grid, groups.items(), strict=True):
        # Connections that close at once are too few to be seen beside kept ones on a plain axis.
        log = 0 < _WIDE * runs[x].min() < runs[x].max()
        for ax, y in zip(row, metrics, strict=True):
            scale = style.shown_unit(y)[0]
            for series, rows in runs.groupby(by):
                color, marker = looks[series]
                draw_runs(ax, rows[x], rows[y] * scale, rows, color)
                if fit := fits.get((str(series), y)):
                    at = (np.geomspace if log else np.linspace)(rows[x].min(), rows[x].max())
                    ax.plot(
                        at, (fit.intercept + fit.estimate * at) * scale, color=color,
                        marker=marker, markevery=[0, -1], linewidth=1.1, **style.MEAN,
                    )  # fmt: skip
            ax.set(xlabel=style.label(x), ylabel=style.label(y))
            if log:
                ax.set(xscale="log", yscale="log")
            else:
                ax.set_ylim(bottom=-0.03 * ax.get_ylim()[1])
            style.plain_numbers(ax.xaxis)
            style.plain_numbers(ax.yaxis)
        style.row_title(row[0], name)
    style.legend(figure, looks, *run_keys(tables))
    return figure


@style.theme()
def packets(groups: Mapping[str, pd.DataFrame], by: str, kinds: Sequence[str]) -> Figure:
    """A stacked bar for each series, on one scale."""
    bars = [runs[by].nunique() for runs in groups.values()]
    height = 0.25 * sum(bars) / len(bars) + 0.55
    figure, grid = style.panels(len(groups), 1, height, sharex=True, height_ratios=bars)
    for ax, (name, runs) in zip(grid[:, 0], groups.items(), strict=True):
        means = runs.groupby(by)[list(kinds)].mean().fillna(0).loc[levels(runs[by])]
        places, starts = range(len(means)), means.cumsum(axis=1) - means
        for kind, fill in zip(kinds, _FILLS, strict=True):
            ax.barh(places, means[kind], 0.7, left=starts[kind], color=fill, linewidth=0)
        ax.set_yticks(places, map(wording.level, means.index))
        ax.use_sticky_edges = False
        ax.invert_yaxis()
        ax.grid(False, axis="y")
        style.row_title(ax, name)
    grid[-1, 0].set(xlabel="packets per request", xlim=(0, None))
    keys = [Patch(color=fill, label=kind) for kind, fill in zip(kinds, _FILLS, strict=True)]
    figure.legend(handles=keys, loc="outside upper center", ncols=len(keys))
    return figure


@style.theme()
def limits(
    groups: Mapping[str, tuple[pd.DataFrame, pd.DataFrame]], by: str, metrics: Sequence[str]
) -> Figure:
    """Each series from its runs without a limit to those with one."""
    figure, grid = style.panels(len(groups), len(metrics))
    tables = [
        pd.concat([free.assign(place=0.0), limited.assign(place=1.0)], ignore_index=True)
        for free, limited in groups.values()
    ]
    looks = series_looks(tables, by)
    aside = dict(zip(looks, 0.07 * (np.arange(len(looks)) - (len(looks) - 1) / 2), strict=True))
    for row, name, runs in zip(grid, groups, tables, strict=True):
        apart = runs.assign(place=runs["place"] + runs[by].map(aside))
        for ax, y in zip(row, metrics, strict=True):
            draw_sweep(ax, apart, "place", y, by, looks, log_x=False, log_y=y == "page_mean_s")
            ax.set_xticks([0, 1], ["no limit", "limited"])
            ax.set(xlabel="", xlim=(-0.35, 1.35))
        style.row_title(row[0], name)
    style.legend(figure, looks, *run_keys(tables))
    return figure
