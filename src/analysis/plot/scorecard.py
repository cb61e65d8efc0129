"""The figure of the claims: each measured effect against the published one."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis import wording
from analysis.plot.palette import INK, Look
from analysis.plot.theme import WIDTH

_EDGE = 30  # an effect beyond this is drawn at the edge
_END = 1.4 * _EDGE  # of the axis
_INNER_TICKS = (-5, -1, 0, 1, 5)
_LETTERS_PER_LINE = 88
_LINES_PER_INCH, _MARGIN_INCHES = 4.5, 1.4


class ClaimLine(NamedTuple):
    """One claim in the figure, on the scale on which the published effect is 1."""

    name: str
    interval: Sequence[float]  # the estimate, then its bounds
    band: tuple[float, float]  # what would agree with the paper
    verdict: str
    look: Look


def plot_scorecard(papers: Mapping[str, Sequence[ClaimLine]]) -> Figure:
    """Return a figure with each paper's claims, in words, under its name."""
    lines: list[str | ClaimLine] = []
    for paper, claims in papers.items():
        lines += [paper, *claims]
    figure, ax = pyplot.subplots(figsize=(WIDTH, _MARGIN_INCHES + len(lines) / _LINES_PER_INCH))
    _draw_lines(ax, lines)
    return figure


def _draw_lines(ax: Axes, lines: Sequence[str | ClaimLine]) -> None:
    """Draw claims from the top down. A line that is only text is a heading."""
    ax.set_xscale("symlog", linthresh=1, linscale=0.8)
    names = [line.name if isinstance(line, ClaimLine) else line for line in lines]
    wrapped = [wording.as_text(textwrap.fill(name, _LETTERS_PER_LINE)) for name in names]
    ticks = ax.set_yticks(range(len(lines)), wrapped, fontsize=6.5, linespacing=0.95)
    for place, line in enumerate(lines):
        if isinstance(line, ClaimLine):
            _draw_claim(ax, place, line)
        else:
            ticks[place].label1.set_fontweight("bold")

    labels = [f"≤-{_EDGE}", *map(str, _INNER_TICKS), f"≥{_EDGE}"]
    ax.set_xticks([-_EDGE, *_INNER_TICKS, _EDGE], labels)
    ax.set(xlim=(-_END, _END), ylim=(len(lines) - 0.4, -0.6), xlabel="measured ÷ published effect")
    ax.minorticks_off()
    ax.axvline(0, color=INK, linewidth=0.6)


def _draw_claim(ax: Axes, place: int, claim: ClaimLine) -> None:
    start, end = np.clip(claim.band, -_END, _END)
    strip = [place - 0.4, place + 0.4]
    ax.fill_betweenx(strip, start, end, color="#dcdcdc", lw=0, label="published band")
    estimate, low, high = np.clip(claim.interval, -_EDGE, _EDGE)
    ax.plot([low, high], [place, place], color=claim.look["color"])
    ax.plot(estimate, place, linestyle="", ms=4, mfc="none", label=claim.verdict, **claim.look)
