"""The distribution of gains over sites."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from analysis.plots import style


@style.theme()
def distributions(panels: Mapping[str, Mapping[Any, pd.Series]], label: str) -> Figure:
    """A step curve per stack, with a mark for each site."""
    figure, axes = style.wrapped_panels(len(panels), height=2.4, sharex=True)
    looks = style.looks(list(dict.fromkeys(name for curves in panels.values() for name in curves)))
    for ax, (title, curves) in zip(axes, panels.items(), strict=True):
        ax.axvline(0, color=style.INK, linewidth=0.8)
        for name, gains in curves.items():
            look, ordered = looks[name], np.sort(gains)
            shares = np.arange(len(ordered) + 1) / len(ordered)
            ax.step([ordered[0], *ordered], shares, where="post", color=look.color, linewidth=1.1)
            ax.plot(ordered, shares[1:], look.marker, color=look.color, **style.MEAN)
        ax.set(xlabel=textwrap.fill(label, 48), ylabel="share of sites", ylim=(0, 1.05))
        ax.tick_params(labelbottom=True)
        style.title(ax, title)
    style.legend(figure, looks, columns=4)
    return figure
