"""From a series of measurements to its changes: the scale, bad nights, search and sizes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from analysis.stats.intervals import Confidence
from analysis.stats.steps import sizes
from analysis.stats.steps.model import SHORTEST_LEVEL, Series
from analysis.stats.steps.search import best_shape
from analysis.stats.steps.sizes import Size

FEWEST_POINTS, MOST_POINTS = 8, 2000
_STRAY = 3.5  # standard deviations from its neighbours' median
_NEIGHBOURS = 2 * SHORTEST_LEVEL - 1  # their median follows every level that is long enough
_NOISE_WINDOW = 15
_SD_PER_MEDIAN_JUMP = 1 / (np.sqrt(2) * 0.6745)  # for normal noise
_OTHER_NOISE = 2.8  # standard errors by which the jumps' ranks must differ between two parts
_LEAST_NOISE = 1e-7  # as a share of the values
_RARE_ALARM = 5  # the last points are remarked on by chance this many times less often than 5%


class Shift(NamedTuple):
    """A change of `size` from the level `before`, both on the scale of the search.

    For a step, `points` are those that may be the first after it, from the likeliest on. For a
    drift they are its first and last, and for the latest points they are those.
    """

    points: list[int]
    before: float
    size: Size


@dataclass(frozen=True)
class Changes:
    """What a series shows. With `in_logs`, sizes and levels are those of its logarithm."""

    in_logs: bool
    levels: np.ndarray
    is_stray: np.ndarray
    steps: list[Shift]
    drift: Shift | None
    latest: Shift | None  # the last one or two points, if they have left the level
    unseen: float
    least_base: float  # a ratio to a level that is no higher than this means nothing

    def plain(self, level: float | np.ndarray) -> np.ndarray:
        """Return a level in the unit of the measurements."""
        return np.asarray(np.exp(level) if self.in_logs else level)


def find_changes(values: np.ndarray, tests: int = 1, resolution: float = 0) -> Changes:
    """Return the changes in a series, which is one of `tests` and is rounded to `resolution`."""
    in_logs = bool((_running_median(values) > 0).all())
    typical = float(np.median(values) if in_logs else np.abs(values).mean()) or 1.0
    least_noise = max(resolution / np.sqrt(12), _LEAST_NOISE * typical)
    if in_logs:  # a lone zero becomes a very bad night
        values = np.log(np.maximum(values, _LEAST_NOISE * values[values > 0].min()))
        least_noise /= typical

    is_stray = _strays(values, least_noise)
    kept = np.flatnonzero(~is_stray)
    series = Series(values[kept], _spreads(values[kept], least_noise), least_noise)
    shape = best_shape(series, tests)
    levels = sizes.fitted_levels(series, shape)
    steps = []
    for step in shape.steps:
        points = _with_strays_before(sizes.step_places(series, shape, step), kept)
        steps.append(Shift(points, levels[step - 1], sizes.step_size(series, shape, step, tests)))
    drift = None
    if shape.drift:
        size = sizes.drift_size(series, shape, tests)
        drift = Shift(kept[list(shape.drift)].tolist(), levels[shape.drift[0]], size)

    last_kept = np.maximum(np.cumsum(~is_stray) - 1, 0)
    noise = max(series.spreads[-1] * np.std((series.values - levels) / series.spreads), least_noise)
    margin = float(noise * Confidence(_RARE_ALARM * tests).errors(len(kept) // 2))
    latest = _latest(values, levels[last_kept], margin)
    unseen = sizes.unseen_step(series, shape, tests)
    least_base = 0 if in_logs else margin
    return Changes(in_logs, levels[last_kept], is_stray, steps, drift, latest, unseen, least_base)


def resolution_of(values: np.ndarray) -> float:
    """Return the largest power of ten, up to 1, of which all values are multiples, or else 0."""
    for decimals in range(7):
        if np.allclose(values, values.round(decimals), rtol=1e-12, atol=0):
            return 10.0**-decimals
    return 0.0


def _running_median(values: np.ndarray) -> np.ndarray:
    """Return the median of each point's neighbours. Those at an end share the nearest window."""
    windows = np.lib.stride_tricks.sliding_window_view(values, _NEIGHBOURS)
    return np.pad(np.median(windows, axis=1), _NEIGHBOURS // 2, mode="edge")


def _strays(values: np.ndarray, least_noise: float) -> np.ndarray:
    """Return which points are far from their neighbours, for the noise there and overall."""
    jumps = np.abs(np.diff(values))
    nearby = scipy.ndimage.median_filter(jumps, _NOISE_WINDOW, mode="mirror")
    spreads = _spreads(values, least_noise)
    overall = spreads * np.median(jumps[spreads[1:] == 1])
    noise = _SD_PER_MEDIAN_JUMP * np.maximum(np.append(nearby[0], nearby), overall)
    is_stray = np.abs(values - _running_median(values)) > _STRAY * np.maximum(noise, least_noise)
    if (~is_stray).sum() < 2 * SHORTEST_LEVEL:
        return np.zeros(len(values), bool)
    return np.asarray(is_stray)


def _spreads(values: np.ndarray, least_noise: float) -> np.ndarray:
    """Return each point's relative noise, which may change once, as it does on a new machine."""
    jumps = np.abs(np.diff(values))
    count = len(jumps)
    splits = np.arange(FEWEST_POINTS, count - FEWEST_POINTS + 1)
    surplus = (scipy.stats.rankdata(jumps) - (count + 1) / 2).cumsum()[splits - 1]
    scores = np.abs(surplus) / np.sqrt(splits * (count - splits) * (count + 1) / 12)
    if scores.max(initial=0) < _OTHER_NOISE:
        return np.ones(len(values))
    split = splits[scores.argmax()]
    parts = jumps[:split], jumps[split:]
    before, after = (max(scipy.stats.trim_mean(part, 0.125), least_noise) for part in parts)
    spreads = np.where(np.arange(len(values)) <= split, before, after) / max(before, after)
    return np.asarray(scipy.ndimage.maximum_filter(spreads, _NEIGHBOURS))  # the split is not exact


def _with_strays_before(places: list[int], kept: np.ndarray) -> list[int]:
    """Return places among the kept points as points. A step may hide in strays just before one."""
    return [point for place in places for point in range(kept[place], kept[place - 1], -1)]


def _latest(values: np.ndarray, levels: np.ndarray, margin: float) -> Shift | None:
    """Return the last points if they are beyond the margin on one side, and too few for a level."""
    deviations = values - levels
    beyond = np.sign(deviations[-1]) * deviations > margin
    if not beyond[-1]:
        return None
    points = [len(values) - 2, len(values) - 1] if beyond[-2] else [len(values) - 1]
    return Shift(points, levels[-1], Size(deviations[points].mean(), np.nan, np.nan))
