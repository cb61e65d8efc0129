"""Costs that add up, fitted so that every condition's relative error weighs the same.

Throughout, `terms` has a row for each run and a column for each cost, and each of the `blocks` has
the positions of one repetition's runs.
"""

from collections.abc import Iterable

import numpy as np

from analysis.stats.intervals import Interval, Mean, t_bounds


def fit_costs(terms: np.ndarray, values: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """Return the least-squares costs, with each run's error as a share of its `typical` value."""
    costs, *_ = np.linalg.lstsq(terms / typical[:, None], values / typical)
    return np.asarray(costs)


def costs_per_block(
    terms: np.ndarray, values: np.ndarray, typical: np.ndarray, blocks: Iterable[np.ndarray]
) -> np.ndarray:
    """Return a row of costs for each block."""
    return np.array([fit_costs(terms[block], values[block], typical[block]) for block in blocks])


def cost_intervals(
    terms: np.ndarray, values: np.ndarray, typical: np.ndarray, blocks: list[np.ndarray]
) -> list[Interval]:
    """Return each cost over all runs, with its t interval.

    The errors come from how the blocks' own costs differ, and with fewer than two blocks from the
    scatter about the one fit.
    """
    from statsmodels.regression.linear_model import WLS

    costs = fit_costs(terms, values, typical)
    if len(blocks) > 1:
        of_blocks = costs_per_block(terms, values, typical, blocks)
        errors = [Mean.of(cost).se for cost in of_blocks.T]
        df = len(blocks) - 1
    elif len(values) > len(costs):
        fit = WLS(values, terms, weights=typical**-2.0).fit()
        errors, df = fit.bse, fit.df_resid
    else:
        return [Interval.of(cost) for cost in costs]
    pairs = zip(costs, errors, strict=True)
    return [Interval.of(cost, *t_bounds(cost, se, df)) for cost, se in pairs]
