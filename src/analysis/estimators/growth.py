"""Whether a process's memory or descriptors keep growing, from one run's samples."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from analysis import wording
from analysis.design.columns import has, numbers, origin_of, require_columns
from analysis.errors import DataError
from analysis.estimators import growth_sentences as sentences
from analysis.estimators.growth_verdict import (
    FLAT,
    INCONCLUSIVE,
    LEVELS_OFF,
    allowed_growth,
    doubts_about,
    judged,
)
from analysis.estimators.result import Result
from analysis.stats.floor import Floor, floor_of
from analysis.stats.trend import Trend, lasting_trend
from analysis.vocabulary import LEAST_SAMPLES

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_HOUR_S = 3600
_LEAST_S = 45
_LEAST_STEPS = {"rss_kib": 4.0, "fds": 1.0}  # a page, and one descriptor
_TEETH_OF_ONE_FALL = 2
_TAIL = 0.02  # the share of a warm-up that may pass for a lasting slope


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Growth(Result):
    """How fast `y` keeps growing after any warm-up.

    Attributes
    ----------
    estimate, low, high : float or None
        The growth in the unit of `y` for each `per`, with its 95% bounds.
    per : str
        `hour`, `request`, or `sample` where the samples have no times.
    verdict : str
        `grows`, `levels off`, `flat` or `inconclusive`.
    length, warm_up, needed : float or None
        In `per`: the run, the rise at its start, and the run that would settle an open verdict.
    level : float
        The highest value in the last tenth of the run.
    line : pandas.Series
        The likeliest course of `y`, by `x`.
    """

    y: str
    per: str
    verdict: str
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    length: float
    warm_up: float | None = None
    needed: float | None = None
    level: float
    n_samples: int
    x: str
    line: pd.Series | None = None

    @property
    def finding(self) -> str:
        """The verdict and the growth, as a part of a sentence."""
        subject = sentences.subject(self.y)
        if self.verdict == INCONCLUSIVE:
            needed = sentences.length(self.needed or 0, self.per)
            return f"{subject} is inconclusive until a run lasts about {needed}"
        rate = sentences.rate(self.y, self.per, self.estimate, self.low, self.high)
        warm_up = sentences.length(self.warm_up or 0, self.per)
        if self.verdict == LEVELS_OFF:
            return f"{subject} levels off after {warm_up}, to a growth of {rate}"
        if self.verdict == FLAT:
            return f"{subject} is flat, with a change of {rate}"
        return f"{subject} grows by {rate}"

    @property
    def sentence(self) -> str:
        return f"Over {sentences.length(self.length, self.per)}, {self.finding}."

    def to_row(self) -> dict[str, Any]:
        row = {name: value for name, value in super().to_row().items() if name not in ("x", "line")}
        return row | {"duration": sentences.length(self.length, self.per), "finding": self.finding}

    def _draw(self, ax: "Axes", **look: Any) -> None:
        """Draw the samples and their likeliest course."""
        x_unit, x_size = sentences.length_unit(self.length, self.per)
        y_unit, y_size = sentences.amount_unit(self.y, self.runs[self.y].max())
        x, y = self.runs[self.x] / x_size, self.runs[self.y] / y_size
        ax.plot(x, y, color="0.7", marker="." if len(x) < 500 else "", label="samples")
        if self.line is not None:
            ax.plot(self.line.index / x_size, self.line / y_size, color=look["color"], label="fit")
        if self.warm_up:
            start = self.runs[self.x].iloc[0]
            end = start + min(self.warm_up, self.length)
            ax.axvspan(start / x_size, end / x_size, color="C1", alpha=0.12, label="warm-up")
        ax.set_xlabel(f"time ({x_unit})" if self.per == "hour" else x_unit)
        ax.set_ylabel(f"memory ({y_unit})" if y_unit else wording.label(self.y))


def fit_growth(
    samples: pd.DataFrame, y: str = "rss_kib", *, x: str = "time_s", tolerance: float = 0.05
) -> Growth:
    """Estimate how fast memory or descriptors keep growing in one run, after any warm-up.

    The samples are reduced to at most 32 points: the lows of a collector's sawtooth, or else means
    without spikes. A line, with or without a rise that ends, is fitted to those under several kinds
    of correlated noise, and the fits are averaged by their likelihood. The estimate is their slope
    at the run's end. It holds for this run, and leaves out what differs between runs.

    Parameters
    ----------
    samples : pandas.DataFrame
        One process's samples in the order taken, as `read_samples` gives them. A column
        `rounding_kib` says how coarsely memory was printed, and widens the interval.
    y : str, default "rss_kib"
        The quantity, such as `rss_kib` or `fds`.
    x : {"time_s", "requests"}, default "time_s"
        The seconds or the requests up to each sample. Without times, growth is for each sample.
    tolerance : float, default 0.05
        The growth that does not matter, as a share of the level in an hour, or in a longer run.

    Returns
    -------
    Growth
        `.estimate`, `.low` and `.high` are the growth for each `.per`, which is an hour, a request
        or a sample. `.verdict` is `grows` if the interval is above 0, and `flat` or `levels off` if
        it is below the tolerance. Else it is `inconclusive`, and `.needed` is how long to run.

    Examples
    --------
    A cache that fills for ten minutes, above a leak of 1 KiB a second:

    >>> samples = pd.DataFrame({"time_s": range(0, 3600, 10)})
    >>> samples["rss_kib"] = 50_000 + 20 * samples.time_s.clip(upper=600) + samples.time_s
    >>> growth = fit_growth(samples)
    >>> print(growth.verdict, round(growth.estimate, -2), "KiB per", growth.per)
    grows 3600.0 KiB per hour
    """
    series, per = _series(samples, y, x)
    along, values = series[per].to_numpy(), series[y].to_numpy()
    length = float(len(along) if per == "sample" else along[-1] - along[0])
    known: dict[str, Any] = {
        "y": y,
        "x": per,
        "per": per,
        "length": length,
        "level": float(values[-math.ceil(len(values) / 10) :].max()),
        "n_samples": len(series),
        "n_runs": 1,
        "origin": origin_of(samples),
        "runs": series,
    }
    least_length = _least_length(along, per)
    if len(series) < LEAST_SAMPLES or length < least_length:
        doubt = sentences.too_short(y, len(series), _LEAST_S if per == "hour" else None)
        return Growth(verdict=INCONCLUSIVE, needed=2 * least_length, doubts=(doubt,), **known)

    floor = floor_of(along, values)
    trend = _trend(along, values, floor, _rounding(samples, y, per))
    allowed = allowed_growth(y, per, floor, length, tolerance)
    judgement = judged(trend, floor, allowed, tolerance)
    return Growth(
        verdict=judgement.verdict,
        estimate=trend.estimate,
        low=trend.low,
        high=trend.high,
        warm_up=float(trend.rise_end - along[0]) if trend.rise > 0 else None,
        needed=judgement.longer * length if judgement.longer else None,
        line=pd.Series(trend.fitted, floor.x),
        doubts=doubts_about(y, per, judgement, trend, floor),
        **known,
    )


def _series(samples: pd.DataFrame, y: str, x: str) -> tuple[pd.DataFrame, str]:
    """Return `y` beside a rising column of hours, requests or samples, and that column's name."""
    if x not in ("time_s", "requests"):
        raise DataError(f"x must be time_s or requests, not {x!r}")
    require_columns(samples, [y, x] if x == "requests" else [y])
    if "process" in samples and samples["process"].nunique() > 1:
        names = wording.listing(samples["process"].dropna().unique(), 5)
        raise DataError(f"the samples are of several processes ({names}); keep those of one")
    if x == "requests":
        per, along = "request", numbers(samples, x)
    elif has(samples, x, y):
        per, along = "hour", _evened(numbers(samples, x)) / _HOUR_S
    else:
        per, along = "sample", np.arange(len(samples))
    values = numbers(samples, y)
    is_known = np.isfinite(along) & np.isfinite(values)
    series = pd.DataFrame({per: along, y: values})[is_known]
    if series.empty:
        raise DataError(f"no sample has {y}")
    if not series[per].is_monotonic_increasing:
        raise DataError(f"{x} steps back; give one run's samples, in the order taken")
    if not series[per].is_unique:  # as with several samples in one second
        series = series.groupby(per, as_index=False).mean()
    return series, per


def _evened(times_s: pd.Series) -> pd.Series:
    """Return evenly spaced times where these are just that, rounded to whole seconds."""
    even_s = np.linspace(times_s.iloc[0], times_s.iloc[-1], len(times_s))
    is_rounded = (times_s % 1 == 0).all() and (abs(times_s - even_s) <= 1).all()
    return pd.Series(even_s, times_s.index) if is_rounded else times_s


def _least_length(along: np.ndarray, per: str) -> float:
    """Return the length of the shortest run that can be judged, at this pace of sampling."""
    step = float(np.median(np.diff(along))) if len(along) > 1 else 0
    if per != "hour":
        return (LEAST_SAMPLES - 1) * (step or 1) if len(along) < LEAST_SAMPLES else 0
    for_samples = (LEAST_SAMPLES - 1) * step if len(along) < LEAST_SAMPLES else 0
    return max(for_samples, _LEAST_S / _HOUR_S)


def _rounding(samples: pd.DataFrame, y: str, per: str) -> float:
    """Return the least change of `y` that can show, and what a clock in whole seconds may hide."""
    least = _LEAST_STEPS.get(y, 0.0)
    if y == "rss_kib" and has(samples, "rounding_kib"):
        least = max(least, float(samples["rounding_kib"].max()))
    times_s = numbers(samples, "time_s").dropna()
    if per == "sample" or times_s.nunique() < 2 or (times_s % 1).any():
        return least
    return least + float(np.ptp(samples[y].dropna()) / np.ptp(times_s))


def _trend(along: np.ndarray, values: np.ndarray, floor: Floor, rounding: float) -> Trend:
    """Return the trend of the floor, with bounds that allow for the tail of a warm-up.

    A real warm-up has none of the candidates' shapes exactly. Where that misfit and not the noise
    makes the interval wide, the samples after the warm-up give the slope by themselves.
    """
    if len(floor.falls) == 1:  # the fit may take it for a jump, and two teeth for one line
        floor = floor._replace(slack=_TEETH_OF_ONE_FALL * floor.slack)
    trend = _widened(lasting_trend(floor.x, floor.y), floor, rounding)
    length = np.ptp(floor.x)
    is_later = along > trend.rise_end + length / 10
    if trend.rise and is_later.sum() >= max(LEAST_SAMPLES, len(along) / 4):
        later_floor = floor_of(along[is_later], values[is_later])
        later_floor = later_floor._replace(slack=max(later_floor.slack, floor.slack))
        later = _widened(lasting_trend(later_floor.x, later_floor.y), later_floor, rounding)
        has_same_teeth = later_floor.follows_lows or not floor.follows_lows
        if has_same_teeth and later.high - later.low < (trend.high - trend.low) / 3:
            trend = later._replace(rise=trend.rise, rise_end=trend.rise_end, fitted=trend.fitted)
    return trend._replace(low=trend.low - _TAIL * max(trend.rise, 0) / length)


def _widened(trend: Trend, floor: Floor, rounding: float) -> Trend:
    """Return the trend with bounds that hold what rounding or a sawtooth could add or hide."""
    slack = float((floor.slack + rounding) / np.ptp(floor.x))
    return trend._replace(low=trend.low - slack, high=trend.high + slack)
