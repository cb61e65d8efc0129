"""The floor of a series in time: what is left without its spikes and a collector's sawtooth."""

from typing import NamedTuple

import numpy as np
import scipy

from analysis.vocabulary import LEAST_SAMPLES

LEAST_FALLS = 5  # with fewer, the lows of a sawtooth give no line
_MOST_POINTS = 32
_START = 0.1  # in this share of a series, a fall belongs to the process's start
_SHARP = 5  # a fall is so many standard deviations of the steps between samples
_UNEVEN = 1.5  # one tooth may be so many times as high, or as long, as the largest before it


class Floor(NamedTuple):
    """A few points that follow a series.

    Attributes
    ----------
    falls : numpy.ndarray
        Where the series fell sharply, on `x`.
    follows_lows : bool
        Whether the points are the lows after those falls.
    slack : float
        How far a sawtooth alone could move the last point from the first.
    """

    x: np.ndarray
    y: np.ndarray
    falls: np.ndarray
    follows_lows: bool
    slack: float


def floor_of(x: np.ndarray, y: np.ndarray) -> Floor:
    """Return the lows of a sawtooth, or else the means of equal stretches without their spikes.

    The lows may be a sawtooth again, as where minor collections come between major ones.
    """
    lows, height = _sharp_falls(y)
    if not _cover_the_series(x, lows):
        inner = slice(1, -1)  # a spike at either end has no two neighbours to show it up
        points = min(len(y[inner]) // 2, _MOST_POINTS)
        means = _means(x[inner], points), _means(_without_spikes(y)[inner], points)
        return Floor(*means, x[lows], follows_lows=False, slack=_UNEVEN * height)

    # A low is seen up to one sample late, by when the next tooth has begun to rise.
    one_rise = height / float(np.median(np.diff(lows)))
    major_lows, _ = _sharp_falls(y[lows], least_height=2 * one_rise)
    if len(major_lows):
        floor = floor_of(x[lows], y[lows])
        return floor._replace(slack=floor.slack + one_rise)
    points = min(len(lows), _MOST_POINTS)
    return Floor(_means(x[lows], points), _means(y[lows], points), x[lows], True, one_rise)


def _without_spikes(y: np.ndarray) -> np.ndarray:
    return np.asarray(scipy.ndimage.median_filter(y, size=3, mode="nearest"))


def _means(values: np.ndarray, points: int) -> np.ndarray:
    return np.array([stretch.mean() for stretch in np.array_split(values, points)])


def _sharp_falls(y: np.ndarray, least_height: float = 0) -> tuple[np.ndarray, float]:
    """Return the position of the low after each large, sharp fall, and the height of the largest.

    There are none in a series that also jumps up by as much, as bursts and noise do.
    """
    none = np.array([], int), 0.0
    if len(y) < LEAST_SAMPLES:
        return none
    noise = scipy.stats.median_abs_deviation(np.diff(y), scale="normal")
    calm = _without_spikes(y)
    steps = np.diff(calm)
    least_fall = _SHARP * noise - min(np.median(steps), 0)
    is_falling = np.concatenate([[False], steps < -least_fall, [False]])
    tops, lows = np.flatnonzero(np.diff(is_falling)).reshape(-1, 2).T
    heights = calm[tops] - calm[lows]
    start = round(_START * len(y))
    height = float(heights[lows > start].max(initial=0))
    if height <= least_height:
        return none
    lows = lows[heights >= height / 2]
    jumps = np.count_nonzero(steps[start:] >= height / 2)
    return none if jumps > len(lows) / 2 else (lows, height)


def _cover_the_series(x: np.ndarray, lows: np.ndarray) -> bool:
    """Return whether there are enough lows, and they go on to the end."""
    if len(lows) < LEAST_FALLS:
        return False
    return bool(x[-1] - x[lows[-1]] <= _UNEVEN * np.diff(x[lows]).max())
