"""Fitted lines over their runs, with the residuals beneath."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis import wording
from analysis.plots import style
from analysis.plots.sweep import draw_runs, draw_sweep, run_keys, series_looks
from analysis.stats.slope import Slope

Lines = Mapping[str, tuple[pd.DataFrame, Mapping[Any, Slope]]]


def draw_lines(
    ax: Axes, runs: pd.DataFrame, fits: Mapping[Any, Slope], looks: Mapping[Any, style.Look]
) -> None:
    """Each protocol's runs and line, with the slope written in the corner."""
    first = next(iter(fits.values()))
    draw_sweep(
        ax, runs, first.x, first.y, "protocol", looks, log_x=False, log_y=False, joined=False
    )
    scale = style.shown_unit(first.y)[0]
    for row, (protocol, fit) in enumerate(reversed(list(fits.items()))):
        tried = runs.loc[runs["protocol"] == protocol, fit.x]
        ends = np.array([tried.min() if tried.nunique() > 1 else 0, tried.max()])
        color = looks[protocol].color
        ax.plot(ends, (fit.intercept + fit.estimate * ends) * scale, color=color, linewidth=1.1)
        slope = f"{wording.number(round(fit.estimate, 6))} {wording.unit(fit.y)}".strip()
        note = f"{wording.level(protocol)}: {slope} per connection"
        ax.text(0.04, 0.97 - 0.085 * row, note, color=color, va="top", transform=ax.transAxes)
    ax.set_xlim(left=0)


@style.theme()
def lines(groups: Lines) -> Figure:
    """A panel of lines per group."""
    figure, axes = style.wrapped_panels(len(groups))
    tables = [runs for runs, _ in groups.values()]
    looks = series_looks(tables, "protocol")
    for ax, (name, (runs, fits)) in zip(axes, groups.items(), strict=True):
        draw_lines(ax, runs, fits, looks)
        style.title(ax, name)
    style.same_heights(axes, headroom=1.1)
    style.legend(figure, looks, *run_keys(tables))
    return figure


@style.theme()
def residuals(groups: Lines) -> Figure:
    """Each run's distance from its line."""
    figure, axes = style.wrapped_panels(len(groups), height=2.1)
    looks = series_looks([runs for runs, _ in groups.values()], "protocol")
    for ax, (name, (runs, fits)) in zip(axes, groups.items(), strict=True):
        for protocol, fit in fits.items():
            rows, look = runs[runs["protocol"] == protocol], looks[protocol]
            off = rows[fit.y] - fit.intercept - fit.estimate * rows[fit.x]
            draw_runs(ax, rows[fit.x], off, rows, look.color)
            means = off.groupby(rows[fit.x]).mean()
            ax.plot(means, color=look.color, marker=look.marker, linewidth=0.8, **style.MEAN)
            ax.set(xlabel=style.label(fit.x), ylabel=f"run less line ({wording.unit(fit.y)})")
        ax.axhline(0, color=style.INK, linewidth=0.7)
        style.plain_numbers(ax.xaxis)
        style.plain_numbers(ax.yaxis)
        style.title(ax, name)
    style.legend(figure, looks, *run_keys(runs for runs, _ in groups.values()))
    return figure
