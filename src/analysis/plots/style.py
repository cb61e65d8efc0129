"""The look that all figures share: print size, colour-blind-safe colours, plain-text labels."""

import io
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
import seaborn as sns
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D

from analysis import wording
from analysis.plots.ticks import Spaced
from analysis.vocabulary import METRICS

WIDTH = 7.0  # inches: the text width of a two-column paper
INK = "#333333"

# A mean is hollow, so that its runs show through.
MEAN: dict[str, Any] = {"markersize": 5, "markerfacecolor": "none", "markeredgewidth": 0.9}
_LOG_STEPS = {1.0: (1, 2, 3, 5, 7), 2.1: (1, 2, 5), 2.5: (1, 3)}  # ticks by decades spanned

_RC = {
    **sns.axes_style("ticks"),
    **sns.plotting_context("paper", font_scale=0.92),
    "font.sans-serif": ["DejaVu Sans"],  # ships with matplotlib, so figures match across machines
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#ececec",
    "legend.frameon": False,
    "text.parse_math": False,  # a factor value such as $x$ stays text
    "pdf.fonttype": 42,
}


class Look(NamedTuple):
    """A series has a marker as well as a colour, so that it survives printing in grey."""

    color: str
    marker: str


# Okabe and Ito's palette.
_PROTOCOLS = {
    "h1.0": Look("#CC79A7", "v"),
    "h1.1": Look("#009E73", "^"),
    "h2": Look("#0072B2", "o"),
    "h3": Look("#D55E00", "s"),
}
_OTHERS = [Look("#000000", "D"), Look("#E69F00", "P"), Look("#56B4E9", "p"), Look("#808080", "*")]


def looks(series: Sequence[Any]) -> dict[Any, Look]:
    """A look for each series. A protocol always has the same one."""
    spare = _OTHERS + [look for name, look in _PROTOCOLS.items() if name not in series]
    others = [name for name in series if name not in _PROTOCOLS]
    return {name: _PROTOCOLS.get(name) or spare[others.index(name) % len(spare)] for name in series}


@contextmanager
def theme() -> Iterator[None]:
    """The project's settings, leaving the user's own untouched. Works as a decorator too."""
    with mpl.rc_context(_RC):
        yield


def panels(rows: int, columns: int, height: float = 2.3, **sharing: Any) -> tuple[Figure, Any]:
    """A figure of full width with a grid of axes, each `height` inches high."""
    layout = ConstrainedLayoutEngine(wspace=0.05, hspace=0.05)
    figure = Figure(figsize=(WIDTH, rows * height + 0.35), layout=layout)
    return figure, figure.subplots(rows, columns, squeeze=False, **sharing)


def wrapped_panels(n: int, height: float = 2.7, **sharing: Any) -> tuple[Figure, list[Axes]]:
    """`n` axes, two to a row."""
    figure, grid = panels(-(-n // 2), min(n, 2), height, **sharing)
    for spare in grid.flat[n:]:
        spare.remove()
    return figure, list(grid.flat[:n])


def title(ax: Axes, *lines: str, width: int = 48) -> None:
    """Name a panel."""
    ax.set_title("\n".join(textwrap.fill(line, width) for line in lines), loc="left")


def row_title(first: Axes, text: str) -> None:
    """Name a row of panels, running on over the first one's neighbours."""
    first.set_title(textwrap.shorten(text, 100, placeholder="…"), loc="left")


def same_heights(axes: Sequence[Axes], headroom: float = 1.0) -> None:
    """Give panels one vertical range, so that they can be compared by eye."""
    limits = [limit for ax in axes for limit in ax.get_ylim()]
    for ax in axes:
        ax.set_ylim(min(limits), headroom * max(limits))
        plain_numbers(ax.yaxis)


def not_recorded(ax: Axes) -> None:
    """Fill a panel for which the runs have nothing."""
    ax.text(0.5, 0.5, "not recorded", ha="center", transform=ax.transAxes)
    ax.set(xticks=[], yticks=[])


def shown_unit(column: str) -> tuple[float, str]:
    """The factor by which a column is scaled for display, and the unit that it then has."""
    unit = wording.unit(column)
    scales = (
        {"s": (1e3, "ms"), "KiB": (1 / 1024, "MiB"), "B": (1e-3, "kB")} if column in METRICS else {}
    )
    return scales.get(unit, (1.0, unit))


def label(column: str) -> str:
    """An axis label with its unit."""
    name, unit = wording.name(column), shown_unit(column)[1]
    return textwrap.fill(f"{name} ({unit})" if unit and unit != name else name, 28)


def order_label(by_condition: bool) -> str:
    """The label of an axis that counts the runs."""
    return "runs, listed by condition" if by_condition else "order taken"


def plain_numbers(axis: Axis) -> None:
    """Label ticks as 1,000 rather than as powers. Call it once the data are drawn."""
    axis.set_major_formatter(ticker.FuncFormatter(lambda value, _: wording.level(round(value, 9))))
    if axis.get_scale() == "log":
        decades = np.ptp(np.log10(axis.get_view_interval()))
        steps = next((steps for most, steps in _LOG_STEPS.items() if decades < most), (1,))
        narrow = decades < 0.5
        ticks = ticker.MaxNLocator(5) if narrow else ticker.LogLocator(subs=steps)
        axis.set_major_locator(Spaced(ticks) if isinstance(axis, XAxis) else ticks)
        axis.set_minor_formatter(ticker.NullFormatter())


def legend(figure: Figure, series: dict[Any, Look], *more: Line2D, columns: int = 5) -> None:
    """One legend above all panels."""
    handles = [
        Line2D([], [], color=look.color, marker=look.marker, label=wording.level(name), **MEAN)
        for name, look in series.items()
    ] + list(more)
    labels = [str(handle.get_label()) for handle in handles]
    figure.legend(handles, labels, loc="outside upper center", ncols=min(len(handles), columns))


def key(text: str, **style: Any) -> Line2D:
    """A legend entry that explains a mark rather than a series."""
    style = {"color": INK, "linestyle": "", **style}
    return Line2D([], [], label=text, **style)


@theme()
def render(figure: Figure, kind: str, dpi: int = 200) -> bytes:
    """The figure as `png` or `pdf`, with no date in it."""
    stream = io.BytesIO()
    undated = {"CreationDate": None} if kind == "pdf" else {"Software": None}
    figure.savefig(stream, format=kind, dpi=dpi, metadata=undated, facecolor="white")
    return stream.getvalue()
