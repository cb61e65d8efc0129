"""The marks that results draw, on axes that someone else has made."""

import colorsys
import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from analysis import wording
from analysis.stats.flags import flags

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INK, HIGHLIGHT = "#333333", "#F8F3AA"
# Okabe and Ito's palette. A series has a marker too, so that it survives printing in grey.
_PROTOCOLS = {"h1.0": "#CC79A7 v", "h1.1": "#009E73 ^", "h2": "#0072B2 o", "h3": "#D55E00 s"}
_OTHERS = ["#000000 D", "#E69F00 P", "#56B4E9 p", "#808080 *"]


def looks(series: Sequence[Any]) -> dict[Any, dict[str, Any]]:
    """A `color` and `marker` for each series. A protocol always has the same ones."""
    others = [name for name in series if name not in _PROTOCOLS]
    spare = _OTHERS + [look for name, look in _PROTOCOLS.items() if name not in series]
    pairs: list[Any] = [look.split() for look in spare]
    if (n := len(others)) > len(spare):
        colors = (colorsys.hls_to_rgb(i / n, 0.35 + 0.15 * (i % 2), 0.75) for i in range(n))
        pairs = list(zip(colors, itertools.cycle("os^DvPX")))
    known = {name: look.split() for name, look in _PROTOCOLS.items()}
    known |= dict(zip(others, pairs, strict=False))
    return {name: {"color": known[name][0], "marker": known[name][1]} for name in series}


def look_of(runs: pd.DataFrame) -> dict[str, Any]:
    """The look of the runs' protocol, if they have just one."""
    spoken = set(runs["protocol"]) if "protocol" in runs else set()
    if len(spoken) == 1 and spoken <= set(_PROTOCOLS):
        return looks(name := list(spoken))[name[0]] | {"label": wording.level(name[0])}
    return {"color": INK, "marker": "o"}


def plot_runs(
    data: pd.DataFrame, x: str, y: str, color: Any = INK, ax: "Axes | None" = None, **_: Any
) -> None:
    """A dot for each run, or a cross if it was flagged. It is called as seaborn's plots are."""
    if ax is None:
        from matplotlib.pyplot import gca

        ax = gca()
    flagged = flags(data).any(axis=1)
    dot: Any = {"marker": ".", "ms": 5, "mew": 0, "alpha": 0.55, "label": "single run"}
    cross: Any = {"marker": "x", "ms": 3.5, "mew": 0.6, "label": "flagged run"}
    for rows, mark in ((data[~flagged], dot), (data[flagged], cross)):
        if len(rows):
            ax.plot(rows[x], rows[y], linestyle="", color=color, gid="key", **mark)


def plot_fit(ax: "Axes", runs: pd.DataFrame, x: str, y: str, curve: pd.Series, **look: Any) -> None:
    """The runs, and a fitted curve whose index is `x`."""
    scale = wording.shown(y)[0]
    plot_runs(runs.assign(**{y: runs[y] * scale}), x, y, ax=ax, **look)
    ax.plot(curve * scale, markevery=[0, -1], **look)
    ax.set(xlabel=wording.label(x), ylabel=wording.label(y, shown=True))


def plot_intervals(ax: "Axes", table: pd.DataFrame, **look: Any) -> None:
    """A line for each row, named by the columns before `estimate`."""
    names = table.iloc[:, : table.columns.get_loc("estimate")].itertuples(index=False)
    bounds = table.reindex(columns=["estimate", "low", "high"]).astype(float)
    places = range(len(table))
    ax.hlines(places, bounds["low"], bounds["high"], color=look["color"])
    ax.plot(bounds["estimate"], places, linestyle="", **look)
    ax.set_yticks(places, [wording.as_text(", ".join(map(wording.level, n))) for n in names])
    ax.set(ylim=(len(table) - 0.5, -0.5), xlabel="estimate and 95% interval")
