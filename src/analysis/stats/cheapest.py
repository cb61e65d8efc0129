"""The level of a factor at which a cost is least, and which others are shown to cost more."""

import pandas as pd

from analysis.stats.means import cell_means
from analysis.stats.ratios import ratio_of

BEST, WORSE, UNDECIDED = "best", "worse", "not shown worse"


def against_cheapest(runs: pd.DataFrame, x: str, cost: str) -> pd.DataFrame:
    """A row per level of `x`, with its cost as a multiple of the least geometric mean."""
    means = cell_means(runs, [x], cost, log=True).set_index(x)["mean"]
    best = means.idxmin()
    rows = []
    for level in means.index:
        if level == best:
            rows.append({x: level, "estimate": 1.0, "verdict": BEST})
            continue
        ratio, low, high = ratio_of(runs[runs[x] == level], runs[runs[x] == best], cost)
        verdict = WORSE if low > 1 else UNDECIDED
        rows.append({x: level, "estimate": ratio, "low": low, "high": high, "verdict": verdict})
    return pd.DataFrame(rows, columns=[x, "estimate", "low", "high", "verdict"])
