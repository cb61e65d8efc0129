"""A free choice of axes, and the inside of one run."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from analysis import wording
from analysis.plots import style
from analysis.plots.sweep import draw_sweep, run_keys, series_looks
from analysis.stats.factors import levels


@style.theme()
def view(
    groups: Mapping[str, pd.DataFrame], x: str, y: str, by: str, log_x: bool, log_y: bool
) -> Figure:
    """A panel per group. A factor that is no number gets evenly spaced places."""
    figure, axes = style.wrapped_panels(len(groups), height=2.4)
    looks = series_looks(groups.values(), by)
    for ax, (name, runs) in zip(axes, groups.items(), strict=True):
        if is_numeric_dtype(runs[x]) and not is_bool_dtype(runs[x]):
            draw_sweep(ax, runs, x, y, by, looks, log_x=log_x, log_y=log_y)
        else:
            names = levels(runs[x])
            aside = 0.0 if x == by else 0.4 / len(looks)
            shifts = runs[by].map(list(looks).index).astype(float) - (len(looks) - 1) / 2
            placed = runs.assign(_place=runs[x].map(names.index).astype(float) + aside * shifts)
            draw_sweep(ax, placed, "_place", y, by, looks, log_x=False, log_y=log_y, joined=False)
            ax.set_xticks(range(len(names)), map(wording.level, names))
            ax.set(xlabel=style.label(x), xlim=(-0.5, len(names) - 0.5))
        ax.minorticks_off()  # they take a third of the time to draw
        style.title(ax, name)
    style.legend(figure, looks, *run_keys(groups.values()))
    # Fixed margins, since working them out would double the time of a redraw.
    figure.set_layout_engine(None)
    inches = figure.get_figheight()
    figure.subplots_adjust(0.125, 0.48 / inches, 0.975, 1 - 0.68 / inches, wspace=0.36, hspace=0.6)
    return figure


@style.theme()
def one_run(
    name: str,
    protocol: Any,
    rss_kib: Sequence[float] | None,
    latencies: tuple[np.ndarray, np.ndarray] | None,
) -> Figure:
    """Memory sample by sample, and the share of requests answered within each time."""
    figure, (memory, latency) = style.wrapped_panels(2, height=2.1)
    color = style.looks([protocol])[protocol].color
    if rss_kib:
        memory.plot(np.array(rss_kib, dtype=float) / 1024, "o-", color=color, markersize=3.5)
        memory.xaxis.set_major_locator(MaxNLocator(integer=True))
        memory.set_ylim(0, 1.1 * memory.get_ylim()[1])
    if latencies:
        seconds, requests = latencies
        shares = 100 * np.cumsum(requests) / requests.sum()
        latency.step(1e3 * seconds, shares, where="post", color=color)
        latency.set(xscale="log" if seconds[0] > 0 else "linear", ylim=(0, 102))
        style.plain_numbers(latency.xaxis)
    for ax, recorded in ((memory, rss_kib), (latency, latencies)):
        if not recorded:
            style.not_recorded(ax)
    memory.set(xlabel="sample (0 is the baseline)", ylabel="resident memory (MiB)")
    latency.set(xlabel="response time (ms)", ylabel="requests within it (%)")
    style.row_title(memory, f"{name} (measured)")
    return figure
