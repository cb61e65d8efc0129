"""The forest plot: several studies' estimates, their mean, and the prediction for one more."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from analysis.plot.marks import plot_intervals
from analysis.plot.palette import HIGHLIGHT, INK
from analysis.stats.intervals import Interval

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_forest(
    ax: "Axes", studies: pd.DataFrame, mean: Interval, prediction: Interval, **look: Any
) -> None:
    """Draw a line for each `study`, and below them the mean if there is a prediction."""
    look["label"] = "one study, with its own 95% interval"
    plot_intervals(ax, studies, ["study"], ms=4, **look)
    names = [label.get_text() for label in ax.get_yticklabels()]
    across = ax.get_yaxis_transform()
    for line in np.flatnonzero(studies["estimate"].isna()):
        ax.text(0.5, int(line), "none shown", transform=across, ha="center", va="center", size=7)

    if prediction.low is not None and prediction.high is not None:
        label = "95% prediction for a new study"
        ax.axvspan(prediction.low, prediction.high, color=HIGHLIGHT, zorder=0, label=label)
        estimate, low, high = mean.floats()
        last_line = np.full(3, len(names))
        label = "mean, with its 95% interval"
        ax.plot([low, estimate, high], last_line, "D-", color=INK, markevery=[1], label=label)
        names.append("mean")
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(len(names) - 0.5, -0.5)
