"""Making a figure ready for print: labels in words, wrapped titles, one legend, and its file."""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from analysis import wording
from analysis.plot.axes import RoundTicks, plain
from analysis.plot.marks import ANY_COLOR
from analysis.plot.palette import INK
from analysis.plot.theme import TRUETYPE

ROW_TITLE = "row"  # the `gid` of a panel whose title names its whole row

_LETTERS_PER_INCH = 16
_SHORTEST_LINE, _MOST_LINES, _LONGEST_ENTRY = 12, 3, 60
_Y_LABEL_INCHES, _X_LABEL_INCHES, _LEGEND_MARK_INCHES = 0.6, 0.4, 0.6
_NARROW_INCHES, _SMALL_POINTS = 4, 7  # a figure for one column, and its legend's type
_LEGEND_INCHES = 0.4
_MOST_OF_WIDTH = 0.97
_UNDATED = {"pdf": {"CreationDate": None}, "png": {"Software": None}}
_FOR_FILES: dict[Any, Any] = {
    "pdf.fonttype": TRUETYPE,
    "savefig.bbox": "standard",
    "figure.constrained_layout.use": False,
    "figure.autolayout": False,
}
_NO_BREAK_SPACE = "\xa0"


@contextmanager
def _without_glyph_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the box in its place says enough
        yield


@_without_glyph_warnings()
def finish(figure: Figure) -> None:
    """Give a figure plain ticks, columns' names in words, wrapped titles, and one legend.

    Its size stays as it is. A figure in which a panel has a legend of its own gets no other.
    """
    for ax in figure.axes:
        plain(ax)
    width = figure.get_figwidth() - _left_margin(figure)
    for ax in figure.axes:
        _finish_panel(ax, width, figure.get_figheight() - _LEGEND_INCHES)
    entries = _legend_entries(figure)
    if entries and not any(ax.get_legend() for ax in figure.axes):
        _add_legend(figure, entries)


def _left_margin(figure: Figure) -> float:
    """Return the inches that the first panel's label and tick labels take."""
    ticks = figure.axes[0].get_yticklabels() if figure.axes else []
    letters = max((len(tick.get_text()) for tick in ticks), default=0)
    return _Y_LABEL_INCHES + letters / _LETTERS_PER_INCH


def _finish_panel(ax: Axes, all_width: float, all_height: float) -> None:
    """Word and wrap a panel's texts, given the inches that all panels have together."""
    place = ax.get_subplotspec()
    rows, columns = place.get_gridspec().get_geometry() if place else (1, 1)
    width = all_width / columns
    _finish_axis(ax.xaxis, width)
    _finish_axis(ax.yaxis, all_height / rows - _X_LABEL_INCHES)

    title = ax.get_title("left")
    if title:
        room = all_width if ax.get_gid() == ROW_TITLE else width
        ax.set_title(_wrapped(title, room), loc="left")

    legend = ax.get_legend()
    if legend:
        for text in legend.get_texts():
            text.set(text=wording.level(text.get_text()), parse_math=False)


def _finish_axis(axis: Axis, inches: float) -> None:
    text = axis.get_label_text()
    is_known_column = wording.name(text) != text
    if is_known_column:
        text = wording.label(text)
    axis.set_label_text(_wrapped(text, inches))
    if not isinstance(axis.get_major_locator(), RoundTicks):
        for tick in axis.get_ticklabels():
            # A name stays text. Only the parser of formulas takes the backslash off an escaped $.
            tick.set_parse_math("\\$" in tick.get_text())


def _wrapped(text: str, inches: float) -> str:
    """Return text broken into lines of that width. A number stays with its unit."""
    letters = max(int(inches * _LETTERS_PER_INCH), _SHORTEST_LINE)
    bound = re.sub(r"(?<=\d) (?=\w)", _NO_BREAK_SPACE, text)
    lines = [textwrap.fill(line, letters, max_lines=_MOST_LINES) for line in bound.split("\n")]
    return "\n".join(lines).replace(_NO_BREAK_SPACE, " ")


def _legend_entries(figure: Figure) -> dict[str, Artist]:
    """Return each label's mark: first the `series` that `Facets` lists, then the panels' own."""
    entries = dict(getattr(figure, "series", {}))
    for ax in figure.axes:
        for mark, name in zip(*ax.get_legend_handles_labels(), strict=True):
            entries.setdefault(name, _in_legend(mark))
    return entries


def _in_legend(mark: Artist) -> Artist:
    """Return a mark as the legend shows it, which is in ink if it comes in any colour."""
    if isinstance(mark, Line2D) and mark.get_gid() == ANY_COLOR:
        return Line2D([], [], color=INK, marker=mark.get_marker(), linestyle="")
    return mark


def _add_legend(figure: Figure, entries: Mapping[str, Artist]) -> None:
    """Put a legend below the panels, in as few rows as fit, or inside one if they cannot move."""
    inches = figure.get_figwidth()
    marks = list(entries.values())
    names = [_wrapped(_shortened(name), inches - _LEGEND_MARK_INCHES) for name in entries]
    style: dict[str, Any] = {}
    if inches < _NARROW_INCHES:
        style = {"fontsize": _SMALL_POINTS, "handlelength": 1.4, "handletextpad": 0.4}
    if not figure.get_constrained_layout():
        figure.axes[0].legend(marks, names, **style)
        return
    style["loc"] = "outside lower center"
    even_columns = {math.ceil(len(names) / rows) for rows in range(1, len(names) + 1)}
    for columns in sorted(even_columns, reverse=True):
        figure.legends.clear()
        legend = figure.legend(marks, names, ncols=columns, **style)
        if legend.get_window_extent().width <= _MOST_OF_WIDTH * figure.bbox.width:
            break


def _shortened(name: str) -> str:
    return textwrap.shorten(name, _LONGEST_ENTRY, placeholder="…") or name[:_LONGEST_ENTRY]


def render(figure: Figure, kinds: Sequence[str], dpi: int) -> dict[str, bytes]:
    """Return the figure as `png` or `pdf` files of exactly its size, with no date or version."""
    files = {}
    with mpl.rc_context(_FOR_FILES), _without_glyph_warnings(), _laid_out(figure, dpi):
        for kind in kinds:
            stream = io.BytesIO()
            figure.savefig(stream, format=kind, dpi=dpi, metadata=_UNDATED[kind], facecolor="white")
            files[kind] = stream.getvalue()
    return files


@contextmanager
def _laid_out(figure: Figure, dpi: int) -> Iterator[None]:
    """Lay a figure out once for the block. Each `savefig` would do it anew, and draw twice."""
    engine, own_dpi = figure.get_layout_engine(), figure.dpi
    figure.dpi = dpi  # so that the texts' sizes, once measured, serve the drawing too
    try:
        if engine:
            engine.execute(figure)
        figure.set_layout_engine(None)
        yield
    finally:
        figure.dpi = own_dpi
        if engine:
            figure.set_layout_engine(engine)
