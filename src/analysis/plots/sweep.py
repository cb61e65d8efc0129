"""A metric against a swept factor: single runs, means and their intervals."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from analysis.plots import style
from analysis.stats.factors import levels
from analysis.stats.flags import flags
from analysis.stats.means import cell_means


def series_looks(groups: Iterable[pd.DataFrame], by: str) -> dict[Any, style.Look]:
    """A look for each value that `by` takes in any of the groups."""
    return style.looks(levels(pd.concat([runs[by] for runs in groups])))


def run_keys(groups: Iterable[pd.DataFrame]) -> list[Line2D]:
    """Legend entries for the marks of single runs."""
    keys = [style.key("single run", marker=".", alpha=0.5)]
    if any(flags(runs).any(axis=None) for runs in groups):
        keys.append(style.key("flagged run", marker="x", markeredgewidth=0.8, markersize=4))
    return keys


def draw_runs(ax: Axes, x: Any, y: Any, runs: pd.DataFrame, color: str) -> None:
    """A dot for each run, or a cross if it was flagged."""
    flagged = flags(runs).any(axis=1).to_numpy()
    ax.plot(x[~flagged], y[~flagged], ".", color=color, alpha=0.55, markersize=5.5, mew=0)
    ax.plot(x[flagged], y[flagged], "x", color=color, markersize=3.5, markeredgewidth=0.6)


def draw_sweep(
    ax: Axes,
    runs: pd.DataFrame,
    x: str,
    y: str,
    by: str,
    looks: Mapping[Any, style.Look],
    *,
    log_x: bool = True,
    log_y: bool = True,
    joined: bool = True,
) -> None:
    """One series per value of `by`. An axis stays linear if a value is not above zero."""
    runs = runs.dropna(subset=[x, y]) if y in runs else runs.iloc[:0].assign(**{y: 0.0})
    log_x, log_y = log_x and (runs[x] > 0).all(), log_y and (runs[y] > 0).all()
    across, up = style.shown_unit(x)[0], style.shown_unit(y)[0]
    for name, rows in runs.groupby(by):
        look, means = looks[name], cell_means(rows, [x], y, log=log_y)
        draw_runs(ax, rows[x] * across, rows[y] * up, rows, look.color)
        at = means[x] * across
        ax.vlines(at, means["low"] * up, means["high"] * up, color=look.color, linewidth=0.6)
        ax.plot(
            at, means["mean"] * up, color=look.color, marker=look.marker, **style.MEAN,
            linewidth=1.1, linestyle="-" if joined else "",
        )  # fmt: skip
    ax.set(xlabel=style.label(x), ylabel=style.label(y))
    if runs.empty:
        style.not_recorded(ax)
        return
    ax.set(xscale="log" if log_x else "linear", yscale="log" if log_y else "linear")
    if not log_y and (runs[y] >= 0).all():
        ax.set_ylim(bottom=-0.02 * ax.get_ylim()[1])
    style.plain_numbers(ax.xaxis)
    if log_x and runs[x].nunique() == 2:
        ax.set_xticks(runs[x].unique() * across)
    style.plain_numbers(ax.yaxis)


@style.theme()
def sweeps(groups: Mapping[str, pd.DataFrame], x: str, metrics: Sequence[str], by: str) -> Figure:
    """A row of panels per group, a column per metric."""
    figure, grid = style.panels(len(groups), len(metrics))
    looks = series_looks(groups.values(), by)
    for row, (name, runs) in zip(grid, groups.items(), strict=True):
        for ax, metric in zip(row, metrics, strict=True):
            linear = metric in ("cpu_cores", "memory_delta_kib", "udp_drops")
            draw_sweep(ax, runs, x, metric, by, looks, log_y=not linear)
        style.row_title(row[0], name)
    style.legend(figure, looks, *run_keys(groups.values()))
    return figure
