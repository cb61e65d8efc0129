"""A comparison's figure: each cell's ratio to the baseline, beside the losses that matter."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from analysis import wording
from analysis.plot.palette import HIGHLIGHT, INK, looks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROOM = 1.05  # the axis reaches this factor beyond the tolerance


class Loss(NamedTuple):
    """One line of the figure. `runs` are the candidate's single runs over the baseline's mean."""

    name: str
    protocol: str | None
    ratio: float
    low: float
    high: float
    runs: Sequence[float]
    higher_is_better: bool
    tolerance: float
    is_regression: bool
    note: str


def plot_losses(ax: "Axes", losses: Sequence[Loss], **look: Any) -> None:
    """Draw a line for each loss, in its protocol's look if it has one."""
    protocols = looks(list(dict.fromkeys(loss.protocol for loss in losses if loss.protocol)))
    for line, loss in enumerate(losses):
        _plot_loss(ax, line, loss, protocols.get(loss.protocol, look))
    ax.axvline(1, color=INK, linewidth=0.7, linestyle="--")
    ax.set_xscale("log")
    _shade_beyond(ax, losses)
    ax.set_yticks(range(len(losses)), [wording.as_text(loss.name) for loss in losses], size=7)
    ax.set_ylim(len(losses) - 0.5, -0.5)


def _plot_loss(ax: "Axes", line: int, loss: Loss, look: dict[str, Any]) -> None:
    color = look["color"]
    if loss.runs:
        ax.plot(loss.runs, [line] * len(loss.runs), "|", color=color, label="single run", gid="key")
    ax.hlines(line, loss.low, loss.high, color=color, linewidth=1.2)
    if 0 < loss.ratio < math.inf:
        fill = color if loss.is_regression else "white"
        ax.plot(loss.ratio, line, look["marker"], color=color, mfc=fill)
    else:
        text = loss.note or f"ratio {loss.ratio:g}, off the scale"
        ax.text(1, line, f" {text}", va="center", size=7)


def _shade_beyond(ax: "Axes", losses: Sequence[Loss]) -> None:
    """Shade each line from its tolerance to the bad end of the axis."""
    limits = [1 + (-loss.tolerance if loss.higher_is_better else loss.tolerance) for loss in losses]
    percents = dict.fromkeys(f"{100 * loss.tolerance:g}%" for loss in losses)
    left, right = ax.get_xlim()
    left, right = min(left, min(limits) / _ROOM), max(right, max(limits) * _ROOM)
    ends = [left if loss.higher_is_better else right for loss in losses]
    ax.barh(
        range(len(losses)),
        width=[end - limit for end, limit in zip(ends, limits, strict=True)],
        height=1,
        left=limits,
        color=HIGHLIGHT,
        linewidth=0,
        zorder=0,
        label=f"loss over {' or '.join(percents)}",
    )
    ax.set_xlim(left, right)
