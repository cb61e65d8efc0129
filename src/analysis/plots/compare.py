"""A candidate against its baseline, cell by cell."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

from analysis import wording
from analysis.plots import style
from analysis.stats import matching
from analysis.stats.compare import Comparison
from analysis.stats.factors import levels

_MOST_CELLS = 60
_LOSS = "#F0E442"


@style.theme()
def ratios(found: Comparison) -> Figure:
    """A row per cell: its ratio and interval, and the candidate's single runs on the same scale."""
    table, keys = found.table, list(found.pairs)
    worst_first = table["ratio"].sort_values(ascending=found.better == "higher").index
    table = table.loc[sorted(worst_first[:_MOST_CELLS])]
    figure, grid = style.panels(1, 1, height=0.9 + 0.16 * len(table))
    ax = grid[0, 0]
    protocols = table["protocol"] if "protocol" in table else pd.Series(None, table.index)
    looks = style.looks(levels(protocols))
    for at, (row, cell) in enumerate(table.iterrows()):
        look = looks.get(protocols[row], style.Look(style.INK, "o"))
        old, new = (runs.loc[runs[found.y] > 0, found.y] for runs in found.pairs[keys[row]])
        if len(old):
            ax.plot(new / stats.gmean(old), [at] * len(new), "|", color=look.color, ms=5, mew=0.7)
        ax.hlines(at, cell["low"], cell["high"], color=look.color, linewidth=1.2)
        if 0 < cell["ratio"] < np.inf:
            fill = look.color if cell["verdict"] == "regression" else "white"
            ax.plot(cell["ratio"], at, look.marker, color=look.color, mfc=fill, ms=4.5)
        else:
            ax.text(1, at, f" ratio {cell['ratio']:g}, off the scale", va="center", fontsize=7)
    limit = 1 - found.tolerance if found.better == "higher" else 1 + found.tolerance
    ax.axvline(1, color=style.INK, linewidth=0.7, linestyle="--")
    ax.set_xscale("log")
    left, right = min(ax.get_xlim()[0], limit / 1.05), max(ax.get_xlim()[1], limit * 1.05)
    ax.axvspan(limit, left if found.better == "higher" else right, color=_LOSS, alpha=0.35, lw=0)
    names = [matching.named([keys[row]], found.factors)[:70] for row in table.index]
    ax.set_yticks(range(len(table)), names, fontsize=7)
    ax.set(xlim=(left, right), ylim=(len(table) - 0.4, -0.6))
    ax.set_xlabel(f"{wording.name(found.y)}, candidate ÷ baseline")
    style.plain_numbers(ax.xaxis)
    part = f", the worst {len(table)} of {len(keys)} cells" if len(keys) > len(table) else ""
    style.row_title(ax, f"{found.verdict} ({found.origin}{part})")
    style.legend(
        figure,
        looks,
        style.key("single run", marker="|"),
        style.key("regression", marker="o"),
        style.key(f"loss over {100 * found.tolerance:g}%", linestyle="-", lw=6, color="#FAF5BD"),
    )
    return figure
