"""What the other series of a history say about one: the noise that they share, and their moves."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from analysis.estimators.history.change import STEP, Change
from analysis.stats.steps.changes import FEWEST_POINTS

_LEAST_CORRELATION = 0.5  # beyond it, a ratio of two like series is steadier than either
_WINDOW = 21  # points, over which a level is taken
_LEAST_OVERLAP = 0.8  # the share of a series' points that its partner must have
_ALIKE = 0.5  # a series moved with a step if it went this share of the way


def partner_of(values: pd.Series, others: pd.DataFrame) -> str:
    """Return the other series that shares most of this one's noise, or "" if none shares much."""
    others = others.reindex(values.index)
    enough = max(_LEAST_OVERLAP * len(values), FEWEST_POINTS)
    others = others.loc[:, others.count() >= enough]
    if others.empty:
        return ""
    noise = _noise(pd.concat([values, others], axis=1, ignore_index=True))
    with np.errstate(invalid="ignore", divide="ignore"):  # a constant has no correlation
        correlations = noise.iloc[:, 1:].corrwith(noise[0]).fillna(0).to_numpy()
    best = correlations.argmax()
    return str(others.columns[best]) if correlations[best] > _LEAST_CORRELATION else ""


def _noise(table: pd.DataFrame) -> pd.DataFrame:
    """Return the ranks of each column's deviations from its level."""
    return (table / table.rolling(_WINDOW, center=True, min_periods=1).median()).rank()


def log_moves(table: pd.DataFrame, step: Change, changes: Sequence[Change]) -> pd.Series:
    """Return how far each column moved across a step or a drift, between the steps beside it."""
    if step.verdict != STEP:
        along = np.log(table.loc[step.span[0] : step.span[1]])
        half = len(along) // 2
        return (along.tail(half).mean() - along.head(half).mean()).dropna()
    steps = [other for other in changes if other.verdict == STEP]
    start = max((other.span[1] for other in steps if other.span[1] < step.span[0]), default=0)
    end = min((other.span[0] for other in steps if other.span[0] > step.span[1]), default=np.inf)
    logs = np.log(table)
    before = logs[(logs.index >= start) & (logs.index < step.span[0])].tail(_WINDOW)
    after = logs[(logs.index >= step.span[1]) & (logs.index < end)].head(_WINDOW)
    return (after.mean() - before.mean()).dropna()


def moved_with(others: pd.DataFrame, step: Change, changes: Sequence[Change]) -> bool:
    """Return whether most other series made much of the same step."""
    if not step.estimate or step.estimate == 1 or others.empty:
        return False
    shares = log_moves(others, step, changes) / np.log(step.estimate)
    return bool(2 * (shares > _ALIKE).sum() > len(shares))
