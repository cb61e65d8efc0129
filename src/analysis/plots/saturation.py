"""A server under growing load."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from analysis.plots import style
from analysis.plots.sweep import draw_sweep, run_keys, series_looks
from analysis.stats.saturation import Saturation

_X = "connections"


@style.theme()
def curves(groups: Mapping[str, tuple[pd.DataFrame, Mapping[str, Saturation]]]) -> Figure:
    """Per group: the rate under its fitted curve, the server's CPU, and the response time."""
    figure, grid = style.panels(len(groups), 3, height=2.1)
    tables = [runs for runs, _ in groups.values()]
    looks = series_looks(tables, "protocol")
    for (rate, cpu, latency), (name, (runs, fits)) in zip(grid, groups.items(), strict=True):
        for protocol, fit in fits.items():
            tried = runs.loc[(runs["protocol"] == protocol) & (runs[_X] > 0), _X]
            load = np.geomspace(tried.min(), tried.max())
            rate.plot(load, fit.predict(load), color=looks[protocol].color, linewidth=1.1)
        draw_sweep(rate, runs, _X, fit.y, "protocol", looks, log_y=False, joined=False)
        draw_sweep(cpu, runs, _X, "cpu_cores", "protocol", looks, log_y=False)
        draw_sweep(latency, runs, _X, "latency_mean_s", "protocol", looks)
        style.row_title(rate, name)
    style.legend(figure, looks, *run_keys(tables))
    return figure


@style.theme()
def one_metric(groups: Mapping[str, pd.DataFrame], y: str) -> Figure:
    """A panel per group of `y` against connections."""
    figure, axes = style.wrapped_panels(len(groups), height=2.2)
    looks = series_looks(groups.values(), "protocol")
    for ax, (name, runs) in zip(axes, groups.items(), strict=True):
        draw_sweep(ax, runs, _X, y, "protocol", looks, log_y=False)
        style.title(ax, name)
    style.legend(figure, looks, *run_keys(groups.values()))
    return figure
