"""Ticks whose labels do not run into one another."""

from collections.abc import Sequence

import matplotlib as mpl
import numpy as np
from matplotlib import ticker
from matplotlib.axis import XAxis
from matplotlib.font_manager import FontProperties

_DIGIT = 0.64  # the width of a digit in DejaVu Sans, as a share of the font's size


class Spaced(ticker.Locator):
    """Another locator's ticks on a horizontal axis, less those that the panel has no room for."""

    def __init__(self, ticks: ticker.Locator) -> None:
        self._ticks = ticks
        self._digit_pt = _DIGIT * FontProperties(size=mpl.rcParams["xtick.labelsize"]).get_size()

    def __call__(self) -> Sequence[float]:
        axis = self.axis
        assert isinstance(axis, XAxis)
        self._ticks.set_axis(axis)
        low, high = sorted(axis.get_view_interval())
        values = [value for value in self._ticks() if low <= value <= high]
        pixels = axis.axes.get_xaxis_transform().transform([(v, 0) for v in values or [low]])[:, 0]
        points = pixels * 72 / axis.axes.figure.dpi
        labels = [axis.get_major_formatter()(value) for value in values]
        reach = [len(label) * self._digit_pt / 2 for label in labels]
        kept: list[int] = []
        for at in np.argsort([label.strip("0,.") != "1" for label in labels], kind="stable"):
            if all(abs(points[at] - points[other]) > reach[at] + reach[other] for other in kept):
                kept.append(at)  # powers of ten first
        return [values[at] for at in sorted(kept)]
