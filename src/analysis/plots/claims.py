"""Measured effects beside published ones, a row per claim."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.plots import style
from analysis.plots.style import Look
from analysis.stats.estimates import Estimate
from analysis.stats.verdicts import VERDICTS, Expectation, effect

_MARKS = [Look("#009E73", "o"), Look("#0072B2", "^"), Look("#D55E00", "X"), Look("#666666", "s")]
_LOOKS = dict(zip(VERDICTS, _MARKS, strict=False))
_BAND, _EDGE, _ROW_INCHES, _ONE_COLUMN = "#dcdcdc", 30, 0.125, 24


class Mark(NamedTuple):
    """One claim as it is drawn."""

    name: str
    expected: Expectation
    found: Estimate
    verdict: str


@style.theme()
def effects(papers: Mapping[str, Sequence[Mark]]) -> Figure:
    """Effects are scaled so that the published one is 1, which puts all claims on one axis."""
    rows: list[str | Mark] = []
    for paper, marks in papers.items():
        rows += [paper, *marks]
    height = len(rows) if len(rows) <= _ONE_COLUMN else math.ceil(len(rows) / 2)
    columns = [part for part in (rows[:height], rows[height:]) if part]
    if len(columns) > 1 and not isinstance(rows[height], str):
        paper = [row for row in rows[:height] if isinstance(row, str)][-1]
        columns[1].insert(0, f"{paper}, continued")
    height = max(map(len, columns))
    figure, (axes,) = style.panels(1, len(columns), _ROW_INCHES * height + 1)
    for ax, part in zip(axes, columns, strict=True):
        _column(ax, part, height)
    band = style.key("published band", color=_BAND, linestyle="-", linewidth=6)
    style.legend(figure, _LOOKS, band)
    figure.supxlabel(
        "measured effect ÷ published effect\n"
        "with no published size: * ÷ 10% or the claim's margin, † ÷ the measured amount",
        fontsize=8,
    )
    return figure


def _column(ax: Axes, rows: Sequence[str | Mark], height: int) -> None:
    ax.set_xscale("symlog", linthresh=1, linscale=0.8)
    names = [row if isinstance(row, str) else _draw(ax, at, row) for at, row in enumerate(rows)]
    ax.set_yticks(range(len(rows)), names, fontsize=6.5)
    for text, row in zip(ax.get_yticklabels(), rows, strict=True):
        text.set_fontweight("bold" if isinstance(row, str) else "normal")
    ticks = [-_EDGE, -5, -1, 0, 1, 5, _EDGE]
    ax.set_xticks(ticks, [f"≤-{_EDGE}", *map(str, ticks[1:-1]), f"≥{_EDGE}"], fontsize=7)
    ax.set(xlim=(-1.4 * _EDGE, 1.4 * _EDGE), ylim=(height - 0.4, -0.6))
    ax.tick_params(axis="y", length=0)
    ax.minorticks_off()
    ax.axvline(0, color=style.INK, linewidth=0.6)


def _draw(ax: Axes, at: int, mark: Mark) -> str:
    """Draws one claim and gives its label."""
    scale, side, value, margin = mark.expected
    if side and value is not None:
        unit, band, name = effect(value, scale), (0.5, 2.0), mark.name
    else:
        unit, name = margin * (side or 1), f"{mark.name} *"
        if side and scale == "amount":  # a tenth of its unit would mean nothing
            unit, name = side * abs(mark.found.estimate or 1), f"{mark.name} †"
        band = (0, 1.4 * _EDGE) if side else (-1, 1)
    ax.fill_betweenx([at - 0.4, at + 0.4], *band, color=_BAND, linewidth=0)
    values = [np.nan if v is None else effect(v, scale) / unit for v in mark.found[:3]]
    middle, *ends = np.clip(values, -_EDGE, _EDGE)
    look = _LOOKS[mark.verdict]
    ax.plot(ends, [at, at], color=look.color, linewidth=1.1)
    ax.plot(middle, at, color=look.color, marker=look.marker, markersize=4, markerfacecolor="none")
    return name
