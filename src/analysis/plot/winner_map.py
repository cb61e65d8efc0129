"""The map of which protocol wins, with a row for each network and a column for each size."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from analysis import wording
from analysis.design.scenarios import SIZE
from analysis.plot.palette import looks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WIDTH, _HEIGHT = 0.94, 0.92  # of a tile, in columns and rows
_MARKER_ABOVE, _NUMBER_BELOW = 0.22, 0.12  # a tile's centre, in rows
_FAINTEST, _STRONGEST = 0.18, 0.70  # the opacity of a bare lead, and of a twofold one
_UNDECIDED = {"color": "white", "ec": "#cccccc", "hatch": "////", "label": "undecided"}


def plot_winner_map(ax: "Axes", cells: pd.DataFrame, y: str, old: str, new: str, **_: Any) -> None:
    """Draw a tile for each cell, with its ratio in `y` of the `new` protocol to the `old`."""
    round_trips = cells.groupby("network", sort=False)["rtt_ms"].first()
    sizes = sorted(set(cells[SIZE]))
    protocols = looks([old, new])
    for _label, cell in cells.iterrows():
        column, row = sizes.index(cell[SIZE]), round_trips.index.get_loc(cell["network"])
        _draw_tile(ax, column, row, cell, protocols.get(cell["verdict"]))
    ratio = f"{wording.level(new)} ÷ {wording.level(old)} in {wording.name(y)}"
    ax.plot([], [], " ", label=wording.as_text(f"number: {ratio}"))  # for the legend alone

    if round_trips.notna().all() and round_trips.is_unique:
        rows, ylabel = round_trips, "round trip (ms)"
    else:
        rows, ylabel = round_trips.index, ""
    ax.set_yticks(range(len(rows)), [wording.level(name) for name in rows])
    ax.set_xticks(range(len(sizes)), [wording.level(round(size, 1)) for size in sizes])
    ax.set(xlim=(-0.5, len(sizes) - 0.5), ylim=(-0.5, len(rows) - 0.5))
    ax.set(xlabel=wording.label(SIZE), ylabel=ylabel)
    ax.grid(False)


def _draw_tile(
    ax: "Axes", column: int, row: int, cell: pd.Series, winner: Mapping[str, Any] | None
) -> None:
    """Draw a cell in its winner's look, stronger with the lead, or hatched if it has no winner."""
    fill: Mapping[str, Any] = _UNDECIDED
    if winner:
        doublings = min(abs(math.log2(cell["estimate"])), 1)
        fill = {"color": (winner["color"], _FAINTEST + (_STRONGEST - _FAINTEST) * doublings)}
        name = wording.as_text(f"{wording.level(cell['verdict'])} wins")
        ax.plot(column, row + _MARKER_ABOVE, linestyle="", markersize=3.5, label=name, **winner)
    ax.bar(column, _HEIGHT, _WIDTH, bottom=row - _HEIGHT / 2, linewidth=0, **fill)
    ratio = wording.number(cell["estimate"])
    ax.text(column, row - _NUMBER_BELOW, ratio, ha="center", va="center", size=7)
