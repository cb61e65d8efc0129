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
    claims = {place: line for place, line in enumerate(lines) if isinstance(line, ClaimLine)}
    for place in set(range(len(lines))) - set(claims):
        ticks[place].label1.set_fontweight("bold")
    _draw_claims(ax, claims)

    labels = [f"≤-{_EDGE}", *map(str, _INNER_TICKS), f"≥{_EDGE}"]
    ax.set_xticks([-_EDGE, *_INNER_TICKS, _EDGE], labels)
    ax.set(xlim=(-_END, _END), ylim=(len(lines) - 0.4, -0.6), xlabel="measured ÷ published effect")
    ax.minorticks_off()
    ax.axvline(0, color=INK, linewidth=0.6)


def _draw_claims(ax: Axes, claims: Mapping[int, ClaimLine]) -> None:
    """Draw each claim's band and interval at its place, with a mark for its verdict."""
    if not claims:
        return
    starts, ends = np.clip([claim.band for claim in claims.values()], -_END, _END).T
    ax.hlines(list(claims), starts, ends, color="#dcdcdc", lw=9, label="published band")
    for verdict in dict.fromkeys(claim.verdict for claim in claims.values()):
        places = [place for place, claim in claims.items() if claim.verdict == verdict]
        look = claims[places[0]].look
        estimates, lows, highs = np.clip([claims[at].interval for at in places], -_EDGE, _EDGE).T
        ax.hlines(places, lows, highs, color=look["color"])
        ax.plot(estimates, places, linestyle="", ms=4, mfc="none", label=verdict, **look)
