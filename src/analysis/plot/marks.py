"""The marks that results draw, on axes that someone else has made."""

import colorsys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from analysis import wording
from analysis.checks.flags import flags

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Look = dict[str, Any]  # keywords for matplotlib, at least a `color` and a `marker`

INK, HIGHLIGHT = "#333333", "#F8F3AA"
PLAIN_LOOK: Look = {"color": INK, "marker": "o"}
ANY_COLOR = "any color"  # the `gid` of a mark that means the same in each series' colour

# Okabe and Ito's palette. A series has a marker too, so that it survives printing in grey.
_PROTOCOL_LOOKS: dict[str, Look] = {
    "h1.0": {"color": "#CC79A7", "marker": "v"},
    "h1.1": {"color": "#009E73", "marker": "^"},
    "h2": {"color": "#0072B2", "marker": "o"},
    "h3": {"color": "#D55E00", "marker": "s"},
}
_OTHER_LOOKS: list[Look] = [
    {"color": "#000000", "marker": "D"},
    {"color": "#E69F00", "marker": "P"},
    {"color": "#56B4E9", "marker": "p"},
    {"color": "#808080", "marker": "<"},
]
_MARKERS = "os^DvPX"

_DOT: Look = {"marker": ".", "ms": 5, "mew": 0, "alpha": 0.55, "label": "single run"}
_CROSS: Look = {"marker": "x", "ms": 3.5, "mew": 0.6, "label": "flagged run"}


def looks(series: Sequence[Any]) -> dict[Any, Look]:
    """Return a `color` and `marker` for each series. A protocol always has the same ones."""
    others = [name for name in series if name not in _PROTOCOL_LOOKS]
    unused = [look for protocol, look in _PROTOCOL_LOOKS.items() if protocol not in series]
    spare = _OTHER_LOOKS + unused
    if len(others) > len(spare):
        spare = _color_wheel(len(others))
    known = _PROTOCOL_LOOKS | dict(zip(others, spare, strict=False))
    return {name: dict(known[name]) for name in series}


def _color_wheel(count: int) -> list[Look]:
    """Return looks of evenly spaced hues. Neighbours also differ in lightness and marker."""
    wheel = []
    for place in range(count):
        lightness = 0.35 if place % 2 == 0 else 0.5
        color = colorsys.hls_to_rgb(place / count, lightness, 0.75)
        wheel.append({"color": color, "marker": _MARKERS[place % len(_MARKERS)]})
    return wheel


def look_of(runs: pd.DataFrame) -> Look:
    """Return the look and label of the runs' protocol, or a plain look unless they have one."""
    spoken = set(runs.get("protocol", ()))
    for protocol, look in _PROTOCOL_LOOKS.items():
        if spoken == {protocol}:
            return look | {"label": wording.level(protocol)}
    return dict(PLAIN_LOOK)


def plot_runs(
    data: pd.DataFrame, x: str, y: str, color: Any = INK, ax: "Axes | None" = None, **_: Any
) -> None:
    """Draw a dot for each run, or a cross if it is flagged.

    A run is flagged if its client was the limit, requests failed, datagrams were dropped, its load
    fell short, it spoke another protocol than its label says, or its link was off target.

    Parameters
    ----------
    data : pandas.DataFrame
        The runs.
    x, y : str
        The columns to draw.
    color : matplotlib color, optional
        By default, dark grey.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, the current axes.
    **_
        Ignored, so that a grid's `map_dataframe` can call it as it calls seaborn's plots.
    """
    if ax is None:
        from matplotlib import pyplot  # a command need not wait for matplotlib

        ax = pyplot.gca()
    flagged = flags(data).any(axis=1)
    for runs, mark in [(data[~flagged], _DOT), (data[flagged], _CROSS)]:
        if len(runs):
            ax.plot(runs[x], runs[y], linestyle="", color=color, gid=ANY_COLOR, **mark)


def plot_fit(ax: "Axes", runs: pd.DataFrame, x: str, y: str, curve: pd.Series, **look: Any) -> None:
    """Draw the runs, and a fitted curve whose index is `x`."""
    scale, _ = wording.shown(y)
    plot_runs(runs.assign(**{y: runs[y] * scale}), x, y, ax=ax, **look)
    ax.plot(curve * scale, markevery=[0, -1], **look)
    ax.set(xlabel=wording.label(x), ylabel=wording.label(y, shown=True))


def plot_intervals(ax: "Axes", table: pd.DataFrame, labels: Sequence[str], **look: Any) -> None:
    """Draw each row's estimate and interval on a line, which its columns in `labels` name."""
    bounds = table.reindex(columns=["estimate", "low", "high"]).astype(float)
    places = range(len(table))
    ax.hlines(places, bounds["low"], bounds["high"], color=look["color"])
    ax.plot(bounds["estimate"], places, linestyle="", **look)

    names = [", ".join(map(wording.level, row)) for row in table[list(labels)].to_numpy(object)]
    ax.set_yticks(places, [wording.as_text(name) for name in names])
    ax.set(ylim=(len(table) - 0.5, -0.5), xlabel="estimate and 95% interval")
