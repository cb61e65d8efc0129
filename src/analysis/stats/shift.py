"""How a change of set-up moves the ratio of two protocols, and their crossover."""

import math

import pandas as pd

from analysis.stats.crossover import Crossover
from analysis.stats.ratios import log_ratio, ratio_columns

Estimate = tuple[float, float | None, float | None]


def repetition_ratios(runs: pd.DataFrame, found: Crossover, by: str) -> pd.DataFrame:
    """The second curve over the first: a row per size and repetition, with its `ratio`."""
    blocks = runs if "repetition" in runs else runs.assign(repetition=1)
    wide = blocks[blocks[found.y] > 0].pivot_table(found.y, [found.x, "repetition"], by)
    first, second = found.between
    return (wide[second] / wide[first]).dropna().rename("ratio").reset_index()


def ratio_change(after: pd.DataFrame, before: pd.DataFrame) -> Estimate:
    """The factor by which `repetition_ratios` at one size changed, paired by repetition."""
    change = log_ratio(after, before, "ratio")
    found = ratio_columns(change.mean, math.sqrt(change.variance / change.n), change.df)
    low, high = (float(found[end]) if change.df else None for end in ("low", "high"))
    return float(found["ratio"]), low, high


def crossover_change(after: Crossover, before: Crossover) -> Estimate | None:
    """The factor by which a crossover moved, if both have one with the same winner below it.

    The bounds add the two intervals' arms in quadrature on the log scale (Zou and Donner's MOVER).
    """
    if not (after.estimate and before.estimate) or after.below != before.below:
        return None
    factor = after.estimate / before.estimate
    if not (after.low and after.high and before.low and before.high):
        return factor, None, None
    down = math.hypot(math.log(after.estimate / after.low), math.log(before.high / before.estimate))
    up = math.hypot(math.log(after.high / after.estimate), math.log(before.estimate / before.low))
    return factor, factor * math.exp(-down), factor * math.exp(up)
