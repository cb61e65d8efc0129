"""The ratio of two protocols under several set-ups."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from analysis.plots import style
from analysis.plots.crossover import ratio_axes
from analysis.stats.crossover import Crossover
from analysis.stats.shift import repetition_ratios


@style.theme()
def ratios(panels: Mapping[str, Mapping[Any, tuple[pd.DataFrame, Crossover]]]) -> Figure:
    """In each panel a curve per series, and beneath the curves each crossover's interval."""
    figure, axes = style.wrapped_panels(len(panels), height=3.2)
    names = dict.fromkeys(name for panel in panels.values() for name in panel)
    looks = style.looks(sorted(names, key=lambda name: name != "thesis"))  # which gets black
    for ax, (name, panel) in zip(axes, panels.items(), strict=True):
        for i, (series, (runs, found)) in enumerate(panel.items()):
            look, table = looks[series], found.table
            nudge = 1.06 ** (i - (len(panel) - 1) / 2)  # so that the bars do not hide each other
            single = repetition_ratios(runs, found, "protocol")
            ax.plot(single[found.x] * nudge, single["ratio"], ".", color=look.color, ms=4, mew=0)
            ax.vlines(table.index * nudge, table["low"], table["high"], color=look.color, lw=0.6)
            ax.plot(table["ratio"], color=look.color, linewidth=1.1)
            ax.plot(
                table.index * nudge, table["ratio"], look.marker, color=look.color, **style.MEAN
            )
            if found.estimate is not None:
                height = 0.04 + 0.035 * i
                span = [found.low or found.estimate, found.estimate, found.high or found.estimate]
                ax.plot(
                    span, [height] * 3, color=look.color, marker=look.marker, markevery=[1],
                    markersize=4, linewidth=2, transform=ax.get_xaxis_transform(),
                )  # fmt: skip
        ratio_axes(ax, found)
        ax.set_ylim(bottom=ax.get_ylim()[0] / 1.4)
        style.title(ax, name)
    style.same_heights(axes)
    style.legend(figure, looks, style.key("crossover", linestyle="-", linewidth=2))
    return figure
