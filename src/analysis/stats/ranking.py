"""Which places in an order of medians or means are really distinct."""

import itertools
import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy
from numpy.typing import ArrayLike

from analysis.design.pairs import Side
from analysis.stats.contrast import contrast
from analysis.stats.intervals import ALPHA, Mean, median_interval
from analysis.stats.multiplicity import holm
from analysis.stats.shared_variance import warily_moderated

LEAST_FOR_INTERVAL = 6  # even the whole range of five values holds the median only 94% of times


class Ranking(NamedTuple):
    """`places` has a row for each contender, and `pairs` one for each two, the better one first.

    A contender's place lies from `best` to `worst`. `can_tell` is false if some pair has too few
    values to be told apart, however far apart they lie.
    """

    places: pd.DataFrame
    pairs: pd.DataFrame
    can_tell: bool


def rank_medians(samples: Mapping[str, ArrayLike], lower_is_better: bool = True) -> Ranking:
    """Order by median. Two places are distinct if Mann and Whitney's test says so, after Holm."""
    values = {name: np.asarray(sample, dtype=float) for name, sample in samples.items()}
    places = pd.DataFrame(map(median_interval, values.values()), index=list(values), dtype=float)
    places["n"] = [len(sample) for sample in values.values()]
    places = places.sort_values("estimate", ascending=lower_is_better, kind="stable")

    rows, least_p = [], 0.0
    for ahead, behind in itertools.combinations(places.index, 2):
        first, second = values[ahead], values[behind]
        test = scipy.stats.mannwhitneyu(first, second)
        ranks_lower = test.statistic < len(first) * len(second) / 2
        ratio = places.loc[behind, "estimate"] / places.loc[ahead, "estimate"]
        p_value = np.nan_to_num(test.pvalue, nan=1)
        rows.append((ahead, behind, ratio, p_value, ranks_lower == lower_is_better))
        least_p = max(least_p, 2 / math.comb(len(first) + len(second), len(first)))
    pairs = pd.DataFrame(rows, columns=["ahead", "behind", "ratio", "p_value", "distinct"])
    pairs["p_holm"] = holm(pairs["p_value"])
    pairs["distinct"] &= pairs["p_holm"] < ALPHA

    leads = pairs.loc[pairs["distinct"], ["ahead", "behind"]].itertuples(index=False)
    places = places.join(possible_places(list(places.index), leads))
    return Ranking(places, pairs, can_tell=least_p * len(pairs) < ALPHA)


def possible_places(
    contenders: Sequence[Hashable], leads: Iterable[tuple[Hashable, Hashable]]
) -> pd.DataFrame:
    """Return each contender's `best` and `worst` place, given who is shown ahead of whom."""
    wins, losses = Counter[Hashable](), Counter[Hashable]()
    for ahead, behind in leads:
        wins[ahead] += 1
        losses[behind] += 1
    best = [1 + losses[name] for name in contenders]
    worst = [len(contenders) - wins[name] for name in contenders]
    return pd.DataFrame({"best": best, "worst": worst}, index=contenders)


def higher_means(
    sides: Mapping[Hashable, Side], error: float = 0
) -> list[tuple[Hashable, Hashable]]:
    """Return each two sides whose contrast shows a difference after Holm, the higher one first.

    The contrasts share their variances as far as those look alike, since three runs each could
    otherwise part no two of many. A side with a single run is not tested.
    """
    repeated = {name: side for name, side in sides.items() if len(side) > 1}
    pairs = list(itertools.combinations(repeated, 2))
    if not pairs:
        return []
    on_logs = min(min(side.values()) for side in repeated.values()) > error
    contrasts = (contrast(repeated[first], repeated[second], error) for first, second in pairs)
    gaps = [each.tested if on_logs else each.gap for each in contrasts]
    spare_runs = sorted(len(side) - 1 for side in repeated.values())
    gaps = _sharing_noise(gaps, most_df=sum(spare_runs[:-1]))
    shown = holm(pd.Series([gap.p_value for gap in gaps])) < ALPHA
    return [
        (second, first) if gap.mean > 0 else (first, second)
        for (first, second), gap in itertools.compress(zip(pairs, gaps, strict=True), shown)
    ]


def _sharing_noise(gaps: Sequence[Mean], most_df: float) -> list[Mean]:
    """Return the gaps with shared variances, and no more df than the runs that they all draw on.

    No variance is lowered, or a noisy contender would pass for a distinct one.
    """
    own_variance = np.array([gap.variance for gap in gaps])
    own_df = np.array([gap.df for gap in gaps], dtype=float)
    variance, df = warily_moderated(own_variance, own_df)
    variance = np.fmax(variance, own_variance)
    df = np.minimum(df, np.maximum(most_df, own_df))
    shared = zip(gaps, variance, df, strict=True)
    return [gap._replace(variance=lent, df=lent_df) for gap, lent, lent_df in shared]
