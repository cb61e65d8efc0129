"""A short digest of what a figure draws, by which a regression test sees that it has changed.

Pixels depend on the fonts and the layout, and so on the machine. The digest takes the words, the
colours and the place of each mark within its panel, to about a pixel.
"""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib import colors
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import Collection, QuadMesh
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FixedLocator

_LETTERS = 8
_STEPS = 500  # across a panel
_OFF_ROUND = 1 / np.pi  # keeps round values from lying on the border between two steps


def digest(figure: Figure) -> str:
    """Return eight letters that change if a mark moves, or a word, colour or size changes."""
    parts = [figure.get_size_inches().round(2).tolist(), *map(_words, figure.texts)]
    for ax in figure.axes:
        parts += _panel(ax)
    for legend in [*figure.legends, *(ax.get_legend() for ax in figure.axes)]:
        if legend:
            parts += map(_words, legend.get_texts())
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:_LETTERS]


def _panel(ax: Axes) -> Iterator[Any]:
    for side in ("left", "center", "right"):
        yield ax.get_title(side).split()
    for each in (ax, *ax.child_axes):
        yield from _axis(each.xaxis)
        yield from _axis(each.yaxis)
    yield [f"{limit * (1 + _OFF_ROUND):.3g}" for limit in (*ax.get_xlim(), *ax.get_ylim())]
    yield from map(_words, ax.texts)
    for mark in (*ax.lines, *ax.collections, *ax.patches, *ax.images):
        if mark.get_visible():
            yield mark.get_alpha()
            yield from _mark(ax, mark)


def _axis(axis: Axis) -> Iterator[Any]:
    yield axis.get_scale()
    yield _words(axis.label)
    if isinstance(axis.get_major_locator(), FixedLocator):  # other ticks depend on the room
        yield from map(_words, axis.get_ticklabels())


def _words(text: Any) -> list[str]:
    return list(text.get_text().split())


def _mark(ax: Axes, mark: Any) -> Iterator[Any]:
    if isinstance(mark, Line2D):
        yield _places(ax, mark, np.asarray(mark.get_xydata()))
        yield _colors(mark.get_color()), _colors(mark.get_markerfacecolor())
        yield str(mark.get_marker()), mark.get_linestyle()
    elif isinstance(mark, Patch):
        yield _places(ax, mark, np.asarray(mark.get_path().vertices))
        yield _colors(mark.get_facecolor())
    elif isinstance(mark, Collection) and not isinstance(mark, QuadMesh):
        yield _collected_places(ax, mark)
        mark.update_scalarmappable()
        yield _colors(mark.get_facecolor()), _colors(mark.get_edgecolor())
    else:  # a heat map or a picture
        yield mark.to_rgba(mark.get_array(), bytes=True).tobytes()


def _collected_places(ax: Axes, marks: Any) -> Any:
    """Return the places of a scatter's points, or else the outlines of bands and bars."""
    if marks.get_offset_transform() == ax.transData:
        return _in_steps(ax, ax.transData, np.ma.filled(marks.get_offsets(), np.nan))
    return [_places(ax, marks, path.vertices) for path in marks.get_paths()]


def _places(ax: Axes, mark: Artist, points: np.ndarray) -> bytes:
    return _in_steps(ax, mark.get_transform(), points)


def _in_steps(ax: Axes, transform: Any, points: np.ndarray) -> bytes:
    """Return the step of the panel in which each point lies. All far outside it are alike."""
    if len(points) == 0:
        return b""
    with np.errstate(all="ignore"):
        shares = ax.transAxes.inverted().transform(transform.transform(points))
    shares = np.nan_to_num(shares, nan=-2).clip(-2, 2)
    return bytes(np.floor(_STEPS * shares + _OFF_ROUND).astype("<i2").tobytes())


def _colors(given: Any) -> list[str]:
    return [colors.to_hex(color) for color in colors.to_rgba_array(given)]
