"""The one rule by which an interval decides whether a published claim carries over.

Each verdict names a region and needs the whole interval to lie in it. The smallest such region
decides, so a wider interval can only say less.
"""

import math
from typing import Literal, NamedTuple

WITHIN_TWO = "within a factor of two"
ABOUT_EQUAL = "about equal"
SAME_DIRECTION = "same direction only"
OTHER_SIZE = "same direction but other size"
SMALLER_OR_NONE = "smaller or none"
CONTRADICTED = "contradicted"
INCONCLUSIVE = "inconclusive"
NOT_TESTED = "not tested"
ALL = (
    WITHIN_TWO,
    ABOUT_EQUAL,
    SAME_DIRECTION,
    OTHER_SIZE,
    SMALLER_OR_NONE,
    CONTRADICTED,
    INCONCLUSIVE,
    NOT_TESTED,
)

ABOVE, BELOW, EQUAL = 1, -1, 0  # the sign of the effect that a paper finds
EQUAL_WITHIN = 0.1
HALF_TO_TWICE = (0.5, 2.0)  # as multiples of the published effect

Scale = Literal["ratio", "gain", "amount"]


class Expectation(NamedTuple):
    """What a paper says of a quantity.

    `side` is `ABOVE` or `BELOW` no effect, or `EQUAL` to it, which holds within an effect of
    `margin`. `value` is None where the paper prints no size. A quantity that compares nothing,
    such as a connection's memory, is not `directed`: only its size can be wrong.
    """

    scale: Scale
    side: int
    value: float | None = None
    margin: float = EQUAL_WITHIN
    directed: bool = True


class Judgement(NamedTuple):
    """A verdict, and the clause of the rule that gave it."""

    verdict: str
    clause: str


def effect(value: float, scale: Scale) -> float:
    """Return the signed distance from no effect. For a ratio it is larger ÷ smaller - 1."""
    if scale == "amount":
        return value
    ratio = value + 1 if scale == "gain" else value
    if ratio <= 0:
        return -math.inf
    return ratio - 1 if ratio >= 1 else 1 - 1 / ratio


def judge(expected: Expectation, low: float | None, high: float | None) -> Judgement:
    """Return the verdict on a claim from the bounds of a 95% interval."""
    if low is None or high is None or math.isnan(low) or math.isnan(high):
        return Judgement(INCONCLUSIVE, "there is no interval")
    effects = effect(low, expected.scale), effect(high, expected.scale)
    if expected.side == EQUAL:
        return _judge_equal(expected, *effects)

    # From here on, an effect is positive if it is on the published side.
    least, most = sorted(expected.side * each for each in effects)
    outside = ""
    if expected.value is not None:
        published = abs(effect(expected.value, expected.scale))
        half, twice = (multiple * published for multiple in HALF_TO_TWICE)
        if half <= least and most <= twice:
            clause = "the whole interval is within half to twice the published effect"
            return Judgement(WITHIN_TWO, clause)
        if most < half:
            outside = "under half"
        elif least > twice:
            outside = "over twice"
    if expected.directed:
        return _judge_direction(expected, least, most, outside)
    return _judge_amount(outside)


def _judge_amount(outside: str) -> Judgement:
    """Judge an amount that is not shown to be within the band. `outside` says how it misses."""
    if outside:
        return Judgement(CONTRADICTED, f"the whole interval is at {outside} the published amount")
    clause = "the interval is only partly within half to twice the published amount"
    return Judgement(INCONCLUSIVE, clause)


def _judge_direction(expected: Expectation, least: float, most: float, outside: str) -> Judgement:
    """Judge an effect that is not shown to be within the band. `outside` says how it misses."""
    if most <= 0:
        return Judgement(CONTRADICTED, "no part of the interval is on the published side")
    if least <= 0 and outside:
        clause = "the interval covers zero effect, but not half the published one"
        return Judgement(SMALLER_OR_NONE, clause)
    if least <= 0:
        clause = "the interval neither shows the published effect nor rules it out"
        return Judgement(INCONCLUSIVE, clause)

    on_its_side = "the whole interval is on the published side"
    if outside:
        return Judgement(OTHER_SIZE, f"{on_its_side}, at {outside} the published effect")
    if expected.value is None:
        return Judgement(SAME_DIRECTION, f"{on_its_side}, and the paper gives no size")
    clause = f"{on_its_side}, but only partly within half to twice the published effect"
    return Judgement(SAME_DIRECTION, clause)


def _judge_equal(expected: Expectation, low: float, high: float) -> Judgement:
    margin = expected.margin
    band = f"±{margin:g}" if expected.scale == "amount" else f"±{margin:.0%}"
    if -margin <= low and high <= margin:
        return Judgement(ABOUT_EQUAL, f"the whole interval is within {band} of no effect")
    if low > margin or high < -margin:
        return Judgement(CONTRADICTED, f"the whole interval is outside {band} of no effect")
    clause = f"the interval is partly within {band} of no effect and partly outside"
    return Judgement(INCONCLUSIVE, clause)
