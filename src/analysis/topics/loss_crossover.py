"""The rate of packet loss at which HTTP/2 and HTTP/3 change places."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from analysis import wording
from analysis.checks.sides import side_doubts
from analysis.design.cells import split
from analysis.design.columns import LOSS, RATE, REPETITION, RTT
from analysis.errors import DataError
from analysis.estimators.crossover import Crossing, Crossover, find_crossover
from analysis.estimators.result import Finding
from analysis.stats.intervals import Interval

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DIGITS = 9  # to which a shifted rate is rounded, so that it is again the rate that was set


def overtaking(runs: pd.DataFrame, y: str) -> Finding:
    """Find the rate of packet loss at which HTTP/2 and HTTP/3 change places.

    It takes the most networks that differ in nothing known but their loss. The method is that of
    `find_crossover`, on an axis that has room for 0: the log of the rate plus half the least rate
    above 0. It is inconclusive if the protocols were measured on different machines or with
    different tools.

    Parameters
    ----------
    runs : pandas.DataFrame
        One group of the `pages` of `loss_parts`.
    y : str
        The metric.

    Returns
    -------
    Finding
        Its `.table` has one row, with the loss in per cent as `estimate`, `low` and `high`. The
        `verdict` is `crossover`, `none` or `inconclusive`. `.detail` has HTTP/3 over HTTP/2 at each
        rate, and `.plot()` draws that.

    Examples
    --------
    >>> cells = [["h2", "h3"], [0, 1, 4], [1, 2, 3]]
    >>> names = ["protocol", "link_loss_percent", "repetition"]
    >>> runs = pd.MultiIndex.from_product(cells, names=names).to_frame(index=False)
    >>> runs = runs.assign(network=runs.link_loss_percent, link_rtt_ms=20, link_down_mbit_per_s=10)
    >>> h2 = [1.00, 1.02, 0.99, 1.50, 1.53, 1.48, 3.0, 3.1, 2.9]
    >>> h3 = [1.30, 1.29, 1.32, 1.60, 1.58, 1.61, 2.2, 2.2, 2.1]
    >>> overtaking(runs.assign(last_byte_s=h2 + h3), "last_byte_s").table.round(2)
       estimate   low  high    verdict            y    origin
    0      1.28  1.12  1.44  crossover  last_byte_s  measured
    """
    sweep = _loss_sweep(runs)
    shift = float(sweep.loc[sweep[LOSS] > 0, LOSS].min()) / 2
    # The networks' names would part the runs, and `network_ratios` reports on their health.
    narrow = sweep.filter(["origin", "protocol", REPETITION, "machine", "tool", y])
    shifted = find_crossover(narrow.assign(**{LOSS: sweep[LOSS] + shift}), LOSS, y)
    found = _shifted_back(shifted, shift)

    row = {"estimate": found.estimate, "low": found.low, "high": found.high}
    return Finding(
        text=_in_words(found),
        table=pd.DataFrame([row]).assign(verdict=found.verdict, y=y, origin=found.origin),
        detail=found.table,
        draw=partial(_draw, found=found, shift=shift),
        n_runs=found.n_runs,
        origin=found.origin,
        runs=found.runs,
        doubts=tuple(side_doubts(found.runs, "protocol", [y])),
    )


def _loss_sweep(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the loads on the most networks that their loss alone tells apart."""
    sweeps = []
    for _, alike in split(runs, [RTT, RATE]):
        known = alike.dropna(subset=[LOSS])
        rates = known[LOSS].nunique()
        if rates > 1 and rates == known["network"].nunique():
            sweeps.append(known)
    if sweeps:
        widest = max(sweeps, key=lambda sweep: sweep[LOSS].nunique())
        if {"h2", "h3"} <= set(widest["protocol"]):
            return widest
    raise DataError("an overtaking needs h2 and h3 at two or more values of loss_percent")


def _shifted_back(found: Crossover, shift: float) -> Crossover:
    """Return a crossover with `shift` taken from each of its loss rates."""

    def back(rate: Any) -> Any:
        return None if rate is None else round(rate - shift, _DIGITS)

    def interval_back(each: Crossover | Crossing) -> dict[str, Any]:
        return {end: back(getattr(each, end)) for end in Interval._fields}

    return replace(
        found,
        crossings=tuple(each._replace(**interval_back(each)) for each in found.crossings),
        table=found.table.rename(index=back),
        pairs=found.pairs.rename(index=back, level=LOSS),
        runs=found.runs.assign(**{LOSS: found.runs[LOSS].map(back)}),
        **interval_back(found),
    )


def _in_words(found: Crossover) -> str:
    if found.verdict != "crossover":
        return found.sentence
    rates = found.table.index
    above = max(int(rates.searchsorted(found.estimate)), 1)
    text = (
        f"{wording.level(found.above)} overtakes {wording.level(found.below)} somewhere from "
        f"{wording.number(found.low, 2)} to {wording.number(found.high, 2)}% loss (95% interval), "
        f"and at {wording.number(found.estimate, 2)}% if the curve runs straight between the "
        f"measured {wording.level(rates[above - 1])} and {wording.level(rates[above])}%"
    )
    if len(found.crossings) > 1:
        text += "; they change places again further on"
    return f"{text}."


def _draw(ax: "Axes", found: Crossover, shift: float, **look: Any) -> None:
    """Draw the crossover on an axis that is linear from 0 to the least rate above it."""
    rates = found.table.index
    found.plot(ax, **look).set_xscale("symlog", linthresh=2 * shift, linscale=0.5)
    ax.set_xticks(rates, [wording.level(rate) for rate in rates])
    ax.set_xlim(rates[0] - shift / 2, 1.2 * rates[-1])
