"""How an interval narrows as repetitions are added."""

from typing import TYPE_CHECKING, Any

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_widths(
    ax: "Axes", widths: pd.Series, goal: float, enough: int | None, **look: Any
) -> None:
    """Draw relative half-widths, indexed by repetitions, with the `goal` and the count for it."""
    ax.plot(widths.index, 100 * widths, markevery=list(widths.index == enough), **look)
    ax.axhline(100 * goal, color="grey", linewidth=0.7, linestyle="--")
    ax.set(xscale="log", yscale="log" if widths.any() else "linear")
    ax.set(xlabel="repetitions", ylabel="95% interval (± %)")
