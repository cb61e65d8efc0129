"""The variances between groups and within them, by the moments of a one-way model."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from analysis.stats.intervals import ALPHA, Interval


class MeanSquares(NamedTuple):
    """The mean squares between groups and within them, and the groups' effective size."""

    between: float
    within: float
    df_between: int
    df_within: int
    group_size: float

    @classmethod
    def of(cls, values: np.ndarray, groups: np.ndarray) -> "MeanSquares":
        """Return those of two or more groups, numbered from 0, of which one has repeats."""
        shifted = values - values[0]  # the mean of near-equal large values loses digits
        means = pd.Series(shifted).groupby(groups).transform("mean").to_numpy()
        sizes = np.bincount(groups)
        df_between, df_within = len(sizes) - 1, len(values) - len(sizes)
        return cls(
            between=float(((means - shifted.mean()) ** 2).sum() / df_between),
            within=float(((shifted - means) ** 2).sum() / df_within),
            df_between=df_between,
            df_within=df_within,
            group_size=float((len(values) - (sizes**2).sum() / len(values)) / df_between),
        )

    @property
    def variance_between(self) -> float:
        """The variance of the groups' true means, which is never given as below 0."""
        return max((self.between - self.within) / self.group_size, 0.0)

    def share_between(self) -> Interval:
        """Return the intraclass correlation, with the bounds that the F distribution gives it."""
        total = self.variance_between + self.within
        if not total:
            return Interval(None)
        share = self.variance_between / total
        if not self.within:
            return Interval(share)
        by_chance = scipy.stats.f.isf([ALPHA / 2, 1 - ALPHA / 2], self.df_between, self.df_within)
        f = self.between / self.within / by_chance
        low, high = np.maximum((f - 1) / (f - 1 + self.group_size), 0)
        return Interval.of(share, low, high)
