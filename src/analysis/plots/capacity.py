"""Needs against a budget."""

from collections.abc import Mapping

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from analysis.plots import style
from analysis.stats.capacity import Need


@style.theme()
def shares(
    panels: Mapping[str, Mapping[str, Mapping[str, Need]]], budget: Mapping[str, float]
) -> Figure:
    """Per set-up, a bar for each protocol and resource. It is hatched if it is extrapolated."""
    figure, axes = style.wrapped_panels(len(panels), height=2.3, sharex=True)
    looks = style.looks(list(dict.fromkeys(name for panel in panels.values() for name in panel)))
    resources = list(budget)
    for ax, (name, panel) in zip(axes, panels.items(), strict=True):
        thickness = 0.7 / len(panel)
        for i, (protocol, needs) in enumerate(panel.items()):
            look = looks[protocol]
            for resource, need in needs.items():
                at = resources.index(resource) + (i - (len(panel) - 1) / 2) * thickness
                share = need.estimate / budget[resource]
                fill = {"facecolor": "white", "hatch": "/////"} if need.outside else {"alpha": 0.55}
                ax.barh(at, share, 0.85 * thickness, color=look.color, edgecolor=look.color, **fill)
                ax.plot(share, at, look.marker, color=look.color, markersize=4)
                if need.low is not None and need.high is not None:
                    ends = need.low / budget[resource], need.high / budget[resource]
                    ax.hlines(at, *ends, color=style.INK, linewidth=1, zorder=3)
        ax.axvline(1, color=style.INK, linewidth=0.8, linestyle="--")
        ax.set_yticks(range(len(resources)), resources)
        ax.set(xlabel="share of the budget", ylim=(len(resources) - 0.5, -0.5))
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        ax.grid(axis="y", visible=False)
        style.title(ax, name)
    style.legend(figure, looks, style.key("hatched: outside the measured range"))
    return figure
