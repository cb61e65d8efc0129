"""From the trend of a soak test's samples to its verdict."""

from typing import NamedTuple

import numpy as np

from analysis.doubts import Doubt
from analysis.estimators import growth_sentences as sentences
from analysis.stats.floor import LEAST_FALLS, Floor
from analysis.stats.trend import Trend

GROWS, LEVELS_OFF, FLAT, INCONCLUSIVE = "grows", "levels off", "flat", "inconclusive"

_FEW_DESCRIPTORS = 3  # so many more in a whole run are no growth
_LATEST_WARM_UP = 0.8  # of the run, so that some of it shows what follows
_STILL_RISING = 0.25  # of the lasting slope, what a warm-up may add to it at the run's end


class Judgement(NamedTuple):
    """A verdict. An open one has its reason, and how many times as long the run must be."""

    verdict: str
    reason: str = ""
    longer: float | None = None


def allowed_growth(y: str, per: str, floor: Floor, length: float, tolerance: float) -> float:
    """Return the fastest growth that still counts as none."""
    horizon = max(length, 1) if per == "hour" else length
    allowed = tolerance * abs(float(np.median(floor.y))) / horizon
    return max(allowed, _FEW_DESCRIPTORS / length) if y == "fds" else allowed


def judged(trend: Trend, floor: Floor, allowed: float, tolerance: float) -> Judgement:
    """Return the verdict. Margins are taken to shrink in proportion to the run's length."""
    length = float(np.ptp(floor.x))
    warm_up = float(trend.rise_end - floor.x[0]) / length
    is_slowing = trend.estimate > (1 + _STILL_RISING) * trend.lasting
    if trend.low > 0 and not is_slowing:
        return Judgement(GROWS)

    has_risen = trend.rise > tolerance * abs(np.median(floor.y)) / 2
    if has_risen and warm_up > _LATEST_WARM_UP:
        return Judgement(INCONCLUSIVE, "late rise", longer=max(2 * warm_up, 2))
    if has_risen and trend.high <= max(allowed, tolerance * trend.rise / length):
        return Judgement(LEVELS_OFF)
    if trend.high <= allowed:
        return Judgement(FLAT)
    if len(floor.falls) and not floor.follows_lows:
        return Judgement(INCONCLUSIVE, "few falls", max(2 * LEAST_FALLS / len(floor.falls), 2))
    if trend.has_slowed or trend.low > 0:
        return Judgement(INCONCLUSIVE, "late rise", longer=2)
    margin = (trend.high - trend.low) / 2
    longer = 2 * margin / max(allowed, trend.estimate, margin / 100)
    return Judgement(INCONCLUSIVE, "noise", longer=max(longer, 2))


def doubts_about(
    y: str, per: str, judgement: Judgement, trend: Trend, floor: Floor
) -> tuple[Doubt, ...]:
    """Return what a reader must know of the samples, and why a verdict is open."""
    doubts = []
    if per == "sample":
        doubts.append(sentences.NO_TIMES)
    if floor.follows_lows:
        doubts.append(sentences.sawtooth(y, len(floor.falls)))
    if judgement.reason == "late rise":
        doubts.append(sentences.late_rise(y))
    elif judgement.reason == "few falls":
        doubts.append(sentences.few_falls(y, per, floor.falls))
    elif judgement.reason == "noise":
        doubts.append(sentences.noise(y, per, trend.estimate, trend.low, trend.high))
    return tuple(doubts)
