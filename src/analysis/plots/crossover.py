"""The ratio of two curves, the cost model, and the ways to interpolate."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis import wording
from analysis.plots import style
from analysis.plots.sweep import draw_runs, draw_sweep, run_keys, series_looks
from analysis.stats.cost import Cost
from analysis.stats.crossover import Crossover
from analysis.stats.shift import repetition_ratios


def ratio_axes(ax: Axes, found: Crossover) -> None:
    """Log axes for the ratio of two curves, with a line at 1."""
    first, second = map(wording.level, found.between)
    ax.axhline(1, color=style.INK, linewidth=0.7, linestyle="--")
    ax.set(xscale="log", yscale="log", xlabel=style.label(found.x))
    ax.set_ylabel(f"{wording.name(found.y)},\n{second} ÷ {first}")
    style.plain_numbers(ax.xaxis)


def _draw_ratio(ax: Axes, runs: pd.DataFrame, found: Crossover, by: str) -> None:
    table, looks = found.table, style.looks(found.between)
    ax.fill_between(table.index, table["low"], table["high"], color=style.INK, alpha=0.15, lw=0)
    single = repetition_ratios(runs, found, by)
    ax.plot(single[found.x], single["ratio"], ".", color=style.INK, alpha=0.4, markersize=3)
    ax.plot(table["ratio"], "o-", color=style.INK, linewidth=1, markerfacecolor="white", ms=4)
    for leader, rows in table.groupby("lead"):
        look = looks[leader]
        ax.plot(rows["ratio"], look.marker, color=look.color, markersize=5)
    for crossing in found.crossings:
        ax.axvline(crossing.estimate, color=style.INK, linewidth=0.8)
        if crossing.low is not None and crossing.high is not None:
            ax.axvspan(crossing.low, crossing.high, color="#F0E442", alpha=0.45, lw=0, zorder=0)
    ratio_axes(ax, found)


def _in_short(found: Crossover) -> str:
    if not found.crossings:
        return "no crossover" if found.verdict == "none" else "inconclusive"
    sizes = wording.listing(wording.number(crossing.estimate) for crossing in found.crossings)
    tested = "" if found.verdict == "crossover" else ", untested"
    return f"crossing at {sizes} {wording.unit(found.x)}".strip() + tested


@style.theme()
def ratios(groups: Mapping[str, tuple[pd.DataFrame, Crossover]], by: str) -> Figure:
    """Per group, the ratio with its band, and the crossover's interval where there is one."""
    figure, axes = style.wrapped_panels(len(groups), 2.7 if len(groups) < 5 else 2.1)
    for ax, (name, (runs, found)) in zip(axes, groups.items(), strict=True):
        _draw_ratio(ax, runs, found, by)
        style.title(ax, name, _in_short(found))
    style.same_heights(axes)
    results = [found for _, found in groups.values()]
    keys = [
        style.key(f"{wording.level(name)} leads", color=look.color, marker=look.marker)
        for name, look in style.looks(results[0].between).items()
    ]
    keys.append(style.key("no lead shown", marker="o", markerfacecolor="white"))
    if any(found.table["low"].notna().any() for found in results):
        keys.append(style.key("95% band", linestyle="-", linewidth=6, alpha=0.15))
    if any(found.low is not None for found in results):
        keys.append(style.key("crossover's interval", linestyle="-", lw=6, color="#F8F3AA"))
    style.legend(figure, {}, *keys)
    return figure


@style.theme()
def costs(groups: Mapping[str, tuple[pd.DataFrame, Mapping[Any, Cost]]], x: str, by: str) -> Figure:
    """Each run's `seconds` per request, and the model's curve through them."""
    figure, axes = style.wrapped_panels(len(groups))
    tables = [runs for runs, _ in groups.values()]
    looks = series_looks(tables, by)
    for ax, (name, (runs, models)) in zip(axes, groups.items(), strict=True):
        for series, cost in models.items():
            rows, color = runs[runs[by] == series], looks[series].color
            draw_runs(ax, rows[x], 1e3 * rows["seconds"], rows, color)
            means = 1e3 * rows.groupby(x)["seconds"].mean()
            ax.plot(means, looks[series].marker, color=color, **style.MEAN)
            sizes = np.geomspace(rows[x].min(), rows[x].max())
            ax.plot(sizes, 1e3 * cost.predict(sizes), color=color, linewidth=1.1)
        ax.set(xscale="log", yscale="log", xlabel=style.label(x), ylabel="time per request (ms)")
        style.plain_numbers(ax.xaxis)
        style.plain_numbers(ax.yaxis)
        style.title(ax, name)
    style.legend(figure, looks, *run_keys(tables))
    return figure


@style.theme()
def interpolations(
    runs: pd.DataFrame, x: str, y: str, log_axes: float, linear_axes: float
) -> Figure:
    """The same published points joined on log axes and on linear ones."""
    figure, axes = style.wrapped_panels(2, height=2.4)
    looks = series_looks([runs], "protocol")
    for ax, log, size in zip(axes, (True, False), (log_axes, linear_axes), strict=True):
        draw_sweep(ax, runs, x, y, "protocol", looks, log_x=log, log_y=log)
        ax.axvline(size, color=style.INK, linewidth=0.8)
        style.title(ax, f"published, on {'log' if log else 'linear'} axes: {size:.0f} kB")
    style.legend(figure, looks)
    return figure
