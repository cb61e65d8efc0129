"""What more repetitions buy."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from analysis.plots import style
from analysis.stats.planning import Noise, assured_width, repetitions_for_width


@style.theme()
def widths(noises: Mapping[str, Noise], wanted: float) -> Figure:
    """An interval's half-width against repetitions, a curve per level of noise."""
    figure, grid = style.panels(1, 1, height=2.5)
    ax, looks = grid[0, 0], style.looks(list(noises))
    needed = {name: repetitions_for_width(noise, wanted) for name, noise in noises.items()}
    counts = np.unique(np.geomspace(3, 2 * max(15, *(n or 500 for n in needed.values()))).round())
    for name, noise in noises.items():
        look = looks[name]
        ax.plot(counts, [100 * assured_width(noise, int(n)) for n in counts], color=look.color)
        if n := needed[name]:
            ax.plot(n, 100 * assured_width(noise, n), look.marker, color=look.color, **style.MEAN)
    ax.axhline(100 * wanted, color=style.INK, linewidth=0.7, linestyle="--")
    ax.set(xscale="log", xlabel="repetitions", ylabel="95% interval (± %)")
    ax.set_yscale("log" if all(noise.sd for noise in noises.values()) else "linear")
    style.plain_numbers(ax.xaxis)
    style.plain_numbers(ax.yaxis)
    style.legend(figure, looks, columns=1)
    return figure
