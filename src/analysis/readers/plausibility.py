"""Whether the rate, count, duration and response times of a tool's summary can all be right.

Tools print impossible figures when a clock steps, a counter wraps or a histogram overflows. The
margins here are wide, so that no rounding and no coarse histogram is taken for such a fault.
"""

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

_LONGEST_RUN_S = 1e7  # a negative time wraps round to far more
_MARGIN = 1.1
_HISTOGRAM_MARGIN = 2  # a percentile may be interpolated in a bin that is this wide
_RUN_TIME_STEP_S = 0.01  # the coarsest steps in which tools print these figures
_RESPONSE_TIME_STEP_S = 0.001
_RATE_STEP = 0.1
_RATE_TOLERANCE = 0.05


class Rate(NamedTuple):
    """A rate as a tool printed it, and the requests that the tool counts in it."""

    per_s: float
    requests: float


class Times(NamedTuple):
    """A summary's response times. What it does not give is None, and 0 is a printed 0.

    `percentiles_s` goes by percentages, such as `99.9`. `within_sd_percent` is the share of the
    times that lie within one standard deviation of their mean.
    """

    mean_s: float | None
    percentiles_s: Mapping[str, float | None]
    longest_s: float | None = None
    within_sd_percent: float | None = None

    def by_share(self) -> list[tuple[float, float]]:
        """Return each percentile after its share, such as 0.99, in the order of the shares."""
        given = self.percentiles_s.items()
        known = [(float(rank) / 100, time_s) for rank, time_s in given if time_s is not None]
        return sorted((share, time_s) for share, time_s in known if 0 < share < 1)


def fault_in_duration(
    duration_s: float, rate: Rate | None, times: Times, warm_up_s: float = 0
) -> str | None:
    """Return why a run cannot have lasted `duration_s`, or None if it can have."""
    if duration_s >= _LONGEST_RUN_S:
        return "no run is so long"
    given_s = [times.longest_s, times.mean_s, *times.percentiles_s.values()]
    longest_s = max(time_s or 0 for time_s in given_s)
    if longest_s > _MARGIN * (warm_up_s + duration_s) + _RUN_TIME_STEP_S:
        return f"one request took longer, {longest_s:.3g} s"
    if rate:
        rounding = rate.per_s * _RUN_TIME_STEP_S + _RATE_STEP * duration_s + 1
        difference = abs(rate.per_s * duration_s - rate.requests)
        if difference > _RATE_TOLERANCE * rate.requests + rounding:
            return f"it also gives {rate.requests:.0f} requests at {rate.per_s:g} a second"
    return None


def fault_in_times(times: Times, mean_has_failures: bool) -> str | None:
    """Return why these cannot be the response times of one run, or None if they can.

    Quick failures may pull a mean below what the percentiles of the successes allow.
    """
    if times.mean_s and times.within_sd_percent == 0:
        return "none is within one standard deviation of their mean"
    points = times.by_share()
    if times.longest_s:
        points.append((1, times.longest_s))
    for (_, earlier_s), (_, later_s) in pairwise(points):
        if _exceeds(earlier_s, later_s, _MARGIN):
            return "a percentile is above a later one, or above the longest time"
    if not times.mean_s:
        return None
    if times.longest_s and _exceeds(times.mean_s, times.longest_s, _MARGIN):
        return "their mean is above the longest time"
    if times.longest_s and _exceeds(times.mean_s, _highest_mean_s(points), _HISTOGRAM_MARGIN):
        return "their mean is too high for their percentiles"
    if not mean_has_failures and _exceeds(_lowest_mean_s(points), times.mean_s, _HISTOGRAM_MARGIN):
        return "their mean is too low for their percentiles"
    return None


def _exceeds(time_s: float, limit_s: float, margin: float) -> bool:
    return time_s > margin * (limit_s + _RESPONSE_TIME_STEP_S)


def _highest_mean_s(points: list[tuple[float, float]]) -> float:
    """Return the mean if every time were as long as the next percentile above it."""
    steps = pairwise([(0, 0), *points])
    return sum((share - earlier) * time_s for (earlier, _), (share, time_s) in steps)


def _lowest_mean_s(points: list[tuple[float, float]]) -> float:
    """Return the mean if every time were as short as the next percentile below it."""
    steps = pairwise([*points, (1, 0)])
    return sum((later - share) * time_s for (share, time_s), (later, _) in steps)
