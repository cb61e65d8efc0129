"""The map of who wins, over file size and network."""

import math
from collections.abc import Mapping, Sequence

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from analysis import wording
from analysis.plots import style

_FULL_COLOUR = math.log(2)  # a lead of this much, or more


@style.theme()
def maps(panels: Mapping[str, pd.DataFrame], between: Sequence[str], y: str) -> Figure:
    """A cell has its winner's colour and mark, stronger with the lead, or else is hatched."""
    most = max(table["network"].nunique() for table in panels.values())
    figure, axes = style.wrapped_panels(len(panels), height=1.1 + 0.36 * most)
    looks = style.looks(between)
    for ax, (title, table) in zip(axes, panels.items(), strict=True):
        rtts = table.groupby("network", sort=False)["rtt_ms"].first()
        networks, sizes = list(rtts.index), sorted(table["file_size_kb"].unique())
        for cell in table.itertuples():
            x, row = sizes.index(cell.file_size_kb), networks.index(cell.network)
            box = Rectangle((x - 0.47, row - 0.46), 0.94, 0.92, linewidth=0)
            if look := looks.get(cell.verdict):
                lead = min(abs(math.log(cell.estimate)) / _FULL_COLOUR, 1)
                box.set(facecolor=look.color, alpha=0.18 + 0.52 * lead)
                ax.plot(x, row + 0.22, look.marker, color=look.color, markersize=3.5)
            else:
                box.set(facecolor="white", edgecolor="#cccccc", hatch="////")
            ax.add_patch(box)
            ax.text(x, row - 0.12, f"{cell.estimate:.2f}", ha="center", va="center", size=7)
        by_time = rtts.notna().all() and rtts.is_unique
        ax.set_yticks(range(len(networks)), map(wording.level, rtts if by_time else networks))
        ax.set_xticks(range(len(sizes)), [wording.level(round(size, 1)) for size in sizes])
        ax.set(xlim=(-0.5, len(sizes) - 0.5), ylim=(-0.5, len(networks) - 0.5))
        ax.set(xlabel=style.label("file_size_kb"), ylabel="round trip (ms)" if by_time else "")
        ax.grid(False)
        style.title(ax, title)
    keys = [
        style.key(f"{wording.level(name)} wins", color=look.color, marker=look.marker)
        for name, look in looks.items()
    ]
    ratio = f"{' ÷ '.join(map(wording.level, reversed(between)))} in {wording.name(y)}"
    keys += [style.key("hatched: undecided"), style.key(f"number: {ratio}")]
    style.legend(figure, {}, *keys, columns=2)
    return figure
