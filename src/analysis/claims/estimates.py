"""The kinds of estimate by which a claim can be tested, behind one signature."""

import math
from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from analysis import wording
from analysis.claims.verdicts import Scale
from analysis.design.columns import REPETITION, RTT, numbers, only
from analysis.errors import DataError
from analysis.estimators.contrasts import contrast_of, over_sites, site_gains
from analysis.estimators.crossover import find_crossover
from analysis.estimators.slope import fit_slope, slope_ratio
from analysis.stats.intervals import Interval, Mean

# The column that tells a claim's two sides apart, and its values. A ratio is top ÷ bottom.
SIDE = "side_of_claim"
TOP, BOTTOM = "top", "bottom"


class Estimate(NamedTuple):
    """An interval, with a note on how it came about or on why a part of it is None."""

    interval: Interval
    note: str = ""


class Kind(NamedTuple):
    """A way to test a claim. `estimate(runs, x, y)` takes runs that have the column `SIDE`."""

    estimate: Callable[[pd.DataFrame, str, str], Estimate]
    scale: Scale
    two_sides: bool = True
    along_x: bool = False
    by_site: bool = False
    on_logs: bool = False


def _sides(runs: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    on_top = runs[SIDE] == TOP
    return runs[on_top], runs[~on_top]


def _for_contrasts(runs: pd.DataFrame, y: str) -> pd.DataFrame:
    """Return the runs with only the columns that a contrast reads."""
    return only(runs, [SIDE, "site", REPETITION, y])


def _mean(runs: pd.DataFrame, x: str, y: str) -> Estimate:
    return Estimate(Mean.of(runs[y]).interval())


def _ratio(runs: pd.DataFrame, x: str, y: str) -> Estimate:
    top, bottom = _sides(_for_contrasts(runs, y))
    return Estimate(contrast_of(bottom, top, y).ratio())


def _slope(runs: pd.DataFrame, x: str, y: str) -> Estimate:
    fit = fit_slope(runs, x, y)
    return Estimate(Interval(fit.estimate, fit.low, fit.high), _note_on_line(runs, x))


def _slope_ratio(runs: pd.DataFrame, x: str, y: str) -> Estimate:
    top, bottom = (fit_slope(side, x, y) for side in _sides(runs))
    if bottom.estimate <= 0:
        return Estimate(Interval(None), "The second slope is not above zero.")
    ratio = slope_ratio(top, bottom)
    note = " ".join([*ratio.warnings, _note_on_line(runs, x)]).strip()
    return Estimate(Interval(ratio.estimate, ratio.low, ratio.high), note)


def _note_on_line(runs: pd.DataFrame, x: str) -> str:
    if runs[x].nunique() == 1:
        return "With one count of connections, the line runs through zero."
    return ""


def _crossover(runs: pd.DataFrame, x: str, y: str) -> Estimate:
    """Return where `TOP` stops being the higher one.

    If that is outside the sizes tried, there are bounds but no estimate.
    """
    found = find_crossover(runs, x, y, (BOTTOM, TOP), SIDE, better="higher")
    for crossing in found.crossings:
        if crossing.below == TOP:
            return Estimate(Interval(crossing.estimate, crossing.low, crossing.high))

    least, most = found.table.index.min(), found.table.index.max()
    span = f"between {wording.level(least)} and {wording.level(most)} {wording.unit(x)}".strip()
    below_all, above_all = Interval(None, 0, least), Interval(None, most, math.inf)
    if found.verdict == "inconclusive":
        return Estimate(Interval(None), f"No crossover is shown or ruled out {span}.")
    if found.crossings:
        return Estimate(below_all, f"The curves cross the other way round {span}.")
    top_leads = TOP in set(found.table["lead"])
    return Estimate(above_all if top_leads else below_all, f"There is no crossover {span}.")


def _gain(runs: pd.DataFrame, x: str, y: str) -> Estimate:
    return _mean_over_sites(site_gains(runs, y, SIDE, TOP, BOTTOM))


def _difference(runs: pd.DataFrame, x: str, y: str) -> Estimate:
    differences = []
    for _, loads in _for_contrasts(runs, y).groupby("site"):
        top, bottom = _sides(loads)
        if len(top) and len(bottom):
            differences.append(contrast_of(bottom, top, y).difference())
    return _mean_over_sites(pd.DataFrame(differences))


def _round_trips(runs: pd.DataFrame, x: str, y: str) -> Estimate:
    """Return the difference in round trips, once `TOP` is charged one more."""
    rtt_s = numbers(runs, RTT) / 1e3
    if not (rtt_s > 0).all():
        raise DataError("the round trip is not known; add a column rtt_ms")
    trips = runs[y] / rtt_s
    charged = trips.mask(runs[SIDE] == TOP, trips + 1)
    return _difference(runs.assign(**{y: charged}), x, y)


def _mean_over_sites(sites: pd.DataFrame) -> Estimate:
    if sites.empty:
        raise DataError("no site was loaded on both sides")
    note = "The interval is that of a single site's loads." if len(sites) == 1 else ""
    return Estimate(over_sites(sites), note)


KINDS = {
    "mean": Kind(_mean, "amount", two_sides=False),
    "ratio": Kind(_ratio, "ratio", on_logs=True),
    "slope": Kind(_slope, "amount", two_sides=False, along_x=True),
    "slope_ratio": Kind(_slope_ratio, "ratio", along_x=True),
    "crossover": Kind(_crossover, "amount", along_x=True, on_logs=True),
    "gain": Kind(_gain, "gain", by_site=True),
    "difference": Kind(_difference, "amount", by_site=True),
    "round_trips": Kind(_round_trips, "amount", by_site=True),
}
