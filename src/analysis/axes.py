"""The look that figures share: print size, plain numbers, one legend, and labels kept as text."""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib import font_manager, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.pyplot import gca
from matplotlib.rcsetup import cycler

from analysis import wording
from analysis.stats.marks import INK

__all__ = ["THEME", "WIDTH", "finish", "gca", "plain", "render", "set_theme"]

WIDTH = 7.0  # inches: the text width of a two-column paper
_LETTERS = 16  # to an inch
_CJK = sorted({font.name for font in font_manager.fontManager.ttflist if "CJK" in font.name})
THEME = {
    **sns.axes_style("ticks"),
    **sns.plotting_context("paper", font_scale=0.92),
    "font.family": ["DejaVu Sans", *_CJK[:1]],  # matplotlib's own, so figures match across machines
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.titlelocation": "left",
    "axes.prop_cycle": cycler(color=sns.color_palette("colorblind")),
    "grid.color": "#ececec",
    "lines.linewidth": 1.1,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "figure.figsize": (WIDTH, 2.8),
    "figure.constrained_layout.use": True,
    "figure.constrained_layout.wspace": 0.05,
    "pdf.fonttype": 42,
}


def set_theme() -> None:
    """Give all further figures the project's look, and keep `$` in tables as text."""
    mpl.rcParams.update(THEME)
    pd.set_option("display.html.use_mathjax", False)


class _Ticks(ticker.Locator):
    """As many round numbers as the axis has room for, however long they are."""

    def __call__(self) -> Sequence[float]:
        axis: Any = self.axis
        low, high = sorted(axis.get_view_interval())
        candidates = [
            ticker.MaxNLocator(n, steps=[1, 2, 5, 10], min_n_ticks=1).tick_values(low, high)
            for n in (6, 4, 3, 2, 1)
        ]
        if axis.get_scale() == "log" and high > 3 * low:
            steps = (1, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)
            locators = (ticker.LogLocator(subs=step, numticks=99) for step in steps)
            candidates = [locator.tick_values(low, high) for locator in locators]
            candidates += [candidates[-1][::skip] for skip in (2, 3, 5, 10)]
        size = axis.axes.bbox.size["xy".index(axis.axis_name)] * 72 / axis.figure.dpi
        for every in candidates:
            ticks = [tick for tick in every if low <= tick <= high]
            letters = max((len(_number(tick)) for tick in ticks), default=1)
            points = 5.2 * letters + 6 if axis.axis_name == "x" else 13
            places = axis.get_transform().transform([low, *ticks, high]).ravel()
            gaps = np.diff(places[1:-1]) * size / np.ptp(places)
            if len(ticks) <= 8 and (gaps >= points).all():
                break
        return ticks


def _number(value: float, _: Any = None) -> str:
    return wording.level(round(value, 9))


def plain(ax: Axes) -> None:
    """Ticks as 1,000 rather than as powers. Those that were chosen on purpose stay."""
    with warnings.catch_warnings(action="ignore"):  # that a log axis of equal values is widened
        ax.get_xlim(), ax.get_ylim()  # settles the limits while the scale's own locator is there
    axis: Axis
    for axis in (ax.xaxis, ax.yaxis):
        if isinstance(axis.get_major_locator(), ticker.AutoLocator | ticker.LogLocator):
            axis.set_major_locator(_Ticks())
            axis.set_minor_locator(ticker.NullLocator())
            if not isinstance(axis.get_major_formatter(), ticker.PercentFormatter):
                axis.set_major_formatter(_number)


@contextmanager
def _without_glyph_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the box in its place says enough
        yield


@_without_glyph_warnings()
def finish(figure: Figure) -> None:
    """Plain ticks, columns' names in words, wrapped titles, and one legend for all panels."""
    width, entries = figure.get_figwidth(), dict(getattr(figure, "series", {}))
    for ax in figure.axes:
        plain(ax)
    names = [text.get_text() for ax in figure.axes[:1] for text in ax.get_yticklabels()]
    margin = 0.6 + max(map(len, names), default=0) / _LETTERS
    for ax in figure.axes:
        rows, columns = spec.get_geometry()[:2] if (spec := ax.get_subplotspec()) else (1, 1)
        room = {ax.xaxis: (width - margin) / columns, ax.yaxis: figure.get_figheight() / rows - 0.4}
        for axis, inches in room.items():
            name = axis.get_label_text()
            name = wording.label(name) if name != wording.name(name) else name
            axis.set_label_text(_wrapped(name, inches))
            for text in axis.get_ticklabels() if not isinstance(axis.major.locator, _Ticks) else ():
                text.set_parse_math("\\$" in text.get_text())  # names stay text, escaped or not
        if title := ax.get_title("left"):  # that of a row runs on over its neighbours
            inches = width - margin if ax.get_gid() == "row" else room[ax.xaxis]
            ax.set_title(_wrapped(title, inches), loc="left")
        for legend in filter(None, [ax.get_legend()]):
            for text in legend.get_texts():
                text.set(text=wording.level(text.get_text()), parse_math=False)
        for handle, name in zip(*ax.get_legend_handles_labels(), strict=True):
            if isinstance(handle, Line2D) and handle.get_gid() == "key":  # stands for any colour
                handle = Line2D([], [], color=INK, marker=handle.get_marker(), linestyle="")
            entries.setdefault(name, handle)
    if entries and not any(ax.get_legend() for ax in figure.axes):
        names = [textwrap.shorten(name, 60, placeholder="…") or name[:60] for name in entries]
        place: Any = "outside lower center" if figure.get_constrained_layout() else "lower center"
        first = not figure.legends
        for columns in sorted({math.ceil(len(names) / n) for n in range(1, len(names) + 1)})[::-1]:
            figure.legends.clear()
            legend = figure.legend(list(entries.values()), names, loc=place, ncols=columns)
            if legend.get_window_extent().width <= figure.bbox.width:
                break
        figure.set_figheight(
            figure.get_figheight() + 0.18 * math.ceil(len(names) / columns) * first
        )


def _wrapped(text: str, inches: float) -> str:
    letters = max(int(inches * _LETTERS), 12)
    lines = re.sub(r"(?<=\d) (?=\w)", "\xa0", text).split("\n")  # a number stays with its unit
    return "\n".join(textwrap.fill(n, letters, max_lines=3) for n in lines).replace("\xa0", " ")


def render(figure: Figure, kind: str, dpi: int = 200) -> bytes:
    """The figure as `png` or `pdf`, with no date in it."""
    stream = io.BytesIO()
    undated = {"CreationDate": None} if kind == "pdf" else {"Software": None}
    with mpl.rc_context({"pdf.fonttype": 42}), _without_glyph_warnings():
        figure.savefig(stream, format=kind, dpi=dpi, metadata=undated, facecolor="white")
    return stream.getvalue()
