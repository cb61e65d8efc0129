"""The one rule by which an interval decides whether a published claim carries over."""

import math
from typing import Literal, NamedTuple

SAME_SIZE, SAME_DIRECTION = "same size", "same direction only"
CONTRADICTED, INCONCLUSIVE, NOT_TESTED = "contradicted", "inconclusive", "not tested"
VERDICTS = (SAME_SIZE, SAME_DIRECTION, CONTRADICTED, INCONCLUSIVE, NOT_TESTED)

EQUAL_WITHIN = 0.1

Scale = Literal["ratio", "gain", "amount"]


class Expectation(NamedTuple):
    """What a paper says of a quantity.

    `side` is 1 or -1 for above or below no effect, and 0 for about equal, which holds within an
    effect of `margin`. `value` is None where the paper prints no size.
    """

    scale: Scale
    side: int
    value: float | None = None
    margin: float = EQUAL_WITHIN


def effect(value: float, scale: Scale) -> float:
    """The signed distance from no effect. For a ratio it is larger ÷ smaller - 1."""
    if scale == "amount":
        return value
    ratio = value + 1 if scale == "gain" else value
    if ratio <= 0:
        return -math.inf
    return ratio - 1 if ratio >= 1 else 1 - 1 / ratio


def judge(expected: Expectation, low: float | None, high: float | None) -> tuple[str, str]:
    """The verdict from a 95% interval, and the clause of the rule that gave it."""
    if low is None or high is None or math.isnan(low) or math.isnan(high):
        return INCONCLUSIVE, "there is no interval"
    ends = [effect(bound, expected.scale) for bound in (low, high)]
    if not expected.side:
        return _judge_equal(expected, *ends)
    least, most = sorted(expected.side * end for end in ends)
    size = None if expected.value is None else abs(effect(expected.value, expected.scale))
    if least > 0:
        return _judge_size(size, least, most)
    if most < 0:
        return CONTRADICTED, "the whole interval is on the other side of no effect"
    if size is None:
        return INCONCLUSIVE, "the interval reaches both sides of no effect"
    if most < size / 2:
        return CONTRADICTED, "the interval covers zero effect, but not half the published one"
    return INCONCLUSIVE, "the interval covers both zero effect and half the published one"


def _judge_size(size: float | None, least: float, most: float) -> tuple[str, str]:
    side = "the whole interval is on the published side"
    if size is None:
        return SAME_DIRECTION, f"{side}, and the paper gives no size"
    if size / 2 <= least and most <= 2 * size:
        return SAME_SIZE, "the whole interval is within half to twice the published effect"
    if most < size / 2:
        return SAME_DIRECTION, f"{side}, at under half the published effect"
    if least > 2 * size:
        return SAME_DIRECTION, f"{side}, at over twice the published effect"
    return SAME_DIRECTION, f"{side}, but reaches beyond half to twice the published effect"


def _judge_equal(expected: Expectation, low: float, high: float) -> tuple[str, str]:
    margin = expected.margin
    band = f"±{margin:g}" if expected.scale == "amount" else f"±{margin:.0%}"
    if -margin <= low and high <= margin:
        return SAME_SIZE, f"the whole interval is within {band} of no effect"
    if low > margin or high < -margin:
        return CONTRADICTED, f"the whole interval is outside {band} of no effect"
    return INCONCLUSIVE, f"the interval is partly within {band} of no effect and partly outside"
