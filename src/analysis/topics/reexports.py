"""The names of `analysis.topics` that other folders define. Its stub can import only from here."""

from analysis.claims.published import read_conflicts
from analysis.estimators.contrasts import pairwise_ratios
from analysis.estimators.cost import fit_cost, interpolations
from analysis.estimators.history.verdict import find_steps
from analysis.plot.published import mark_published
from analysis.stats.intervals import median_interval

__all__ = [
    "find_steps",
    "fit_cost",
    "interpolations",
    "mark_published",
    "median_interval",
    "pairwise_ratios",
    "read_conflicts",
]
