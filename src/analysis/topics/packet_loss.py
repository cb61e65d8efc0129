"""Page loads under packet loss: ratios by network, server push, and a change of address."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis import wording
from analysis.checks.notes import noted
from analysis.checks.sample import Sample, take_sample
from analysis.design.columns import GROUP, has, numbers, with_columns
from analysis.design.roles import Role, with_roles
from analysis.doubts import are_unlike
from analysis.errors import DataError
from analysis.estimators.contrasts import contrast_of, pairwise_ratios
from analysis.estimators.result import Finding
from analysis.notebook.groups import grouped
from analysis.notebook.parameters import as_switch
from analysis.stats.intervals import ALPHA
from analysis.topics.networks import best_network_first

_CELL = ("network", "protocol")
_FENCE = 1.5  # interquartile ranges beyond a quartile
_SERVER_CPU = "server_cpu_s"


class LossParts(NamedTuple):
    """Grouped loads of plain `pages`, with and without push, and with and without a new address."""

    pages: pd.DataFrame
    pushed: pd.DataFrame
    moved: pd.DataFrame


def loss_parts(runs: pd.DataFrame, y: str) -> LossParts:
    """Divide page loads among the three questions of the notebook `loss`.

    Parameters
    ----------
    runs : pandas.DataFrame
        The loads, as `page_loads` gives them.
    y : str
        The metric.

    Returns
    -------
    pages : pandas.DataFrame
        The other loads, in the groups that vary both network and protocol. Their column `outlier`
        is Tukey's rule within a cell: over 1.5 interquartile ranges beyond a quartile.
    pushed : pandas.DataFrame
        The groups in which `push` was both `off` and `on`.
    moved : pandas.DataFrame
        The groups in which `address_change` was both.
    """
    pushed = _switched(runs, y, "push", within=["network"])
    moved = _switched(runs, y, "address_change", within=[])
    others = runs.drop(index=[*pushed.index, *moved.index])
    pages = _groups_that_vary(grouped(others, y, _CELL), _CELL)
    pages = pages.assign(outlier=_outliers(pages, y))
    return LossParts(with_roles(pages, {"outlier": Role.FACT}), pushed, moved)


def _outliers(runs: pd.DataFrame, y: str) -> pd.Series:
    cells = runs.groupby([GROUP, *_CELL], observed=True)[y]
    lower, upper = cells.transform("quantile", 0.25), cells.transform("quantile", 0.75)
    reach = _FENCE * (upper - lower)
    return ~runs[y].between(lower - reach, upper + reach)


def _groups_that_vary(runs: pd.DataFrame, factors: Sequence[str]) -> pd.DataFrame:
    counts = runs.groupby(GROUP, observed=True)[list(factors)].transform("nunique")
    return runs[(counts > 1).all(axis=1)]


def _switched(runs: pd.DataFrame, y: str, switch: str, within: Sequence[str]) -> pd.DataFrame:
    """Return the groups in which a switch was both `off` and `on`, however those were typed."""

    def spelt(value: object) -> str:
        return "on" if as_switch(switch, wording.level(value)) else "off"

    stated = with_columns(runs, [switch]).dropna(subset=[switch])
    try:
        stated = stated.assign(**{switch: [spelt(value) for value in stated[switch]]})
    except DataError as error:  # which is said even if the other questions have answers
        stated = noted(stated.head(0), f"No answer for {switch}: {error}.", "refused")
    return _groups_that_vary(grouped(stated, y, [switch, *within], by=switch), [switch])


def network_ratios(runs: pd.DataFrame, y: str) -> Finding:
    """Estimate each protocol over each older one, on each network.

    A ratio is that of geometric means, paired by repetition where the loads allow it, with the t
    interval of its log. Its test has Holm's correction for all rows. Nothing is shown if the
    protocols were measured on different machines or with different tools.

    Parameters
    ----------
    runs : pandas.DataFrame
        One group of the `pages` of `loss_parts`.
    y : str
        The metric.

    Returns
    -------
    Finding
        Its `.table` has a row for each `network`, `protocol` and the one that it is set `against`,
        with `estimate`, `low`, `high` and `p_holm`. The `verdict` is `lower`, `higher` or
        `not shown`.

    Examples
    --------
    >>> runs = pd.DataFrame({"protocol": ["h2", "h3"] * 3, "repetition": [1, 1, 2, 2, 3, 3]})
    >>> runs = runs.assign(network="lte", last_byte_s=[1.0, 0.79, 1.1, 0.88, 0.9, 0.73])
    >>> table = network_ratios(runs, "last_byte_s").table
    >>> table[["protocol", "against", "estimate", "low", "high", "verdict"]].round(2)
      protocol against  estimate   low  high verdict
    0       h3      h2       0.8  0.77  0.83   lower
    """
    sample = take_sample(runs, y)
    sample.check_sides("protocol", y)
    table = _ratios_by_network(sample, y, "protocol")
    if table.empty:
        raise DataError("no network has loads over two protocols")
    pairs = dict(list(table.groupby(["protocol", "against"])))
    new, old = max(pairs)
    ratio = f"{wording.level(new)} ÷ {wording.level(old)}"
    return Finding(
        text=f"In {wording.name(y)}, {ratio} is {_span_in_words(pairs[new, old])}.",
        table=table,
        labels=("network", "protocol", "against"),
        **sample.shared_fields(),
    )


def push_effect(runs: pd.DataFrame, y: str) -> Finding:
    """Estimate loads with server push over those without, on each network.

    The method is that of `network_ratios`. The server's CPU time gets rows too, if it was recorded.

    Parameters
    ----------
    runs : pandas.DataFrame
        One group of the loads that `loss_parts` gives as `pushed`.
    y : str
        The metric.

    Returns
    -------
    Finding
        Its `.table` has a row for each `network` and metric `y`, with `estimate`, `low`, `high` and
        `p_holm`. The `verdict` is `lower`, `higher` or `not shown`.

    Examples
    --------
    >>> runs = pd.DataFrame({"push": ["off", "on"] * 3, "repetition": [1, 1, 2, 2, 3, 3]})
    >>> runs = runs.assign(network="lte", last_byte_s=[1.0, 0.9, 1.1, 1.05, 0.9, 0.92])
    >>> push_effect(runs, "last_byte_s").table[["estimate", "low", "high", "verdict"]].round(2)
       estimate   low  high    verdict
    0      0.96  0.82  1.12  not shown
    """
    sample = take_sample(runs, y)
    sample.check_sides("push", y, _SERVER_CPU)
    table = _ratios_by_network(sample, y, "push")
    if table.empty:
        raise DataError("no network has loads both with and without push")
    text = f"Push multiplies the {wording.name(y)} by a factor {_span_in_words(table)}."
    if y != _SERVER_CPU and has(runs, _SERVER_CPU):
        table = pd.concat([table, _ratios_by_network(sample, _SERVER_CPU, "push")])
    labels = ("network", "push", "against", "y")
    return Finding(text=text, table=table, labels=labels, **sample.shared_fields())


def _ratios_by_network(sample: Sample, y: str, factor: str) -> pd.DataFrame:
    """Return each level of a factor over each earlier one, on each network, with a verdict."""
    ratios = pairwise_ratios(sample.rows, y, factor, ["network"], sample.warnings)
    table = ratios.rename(columns={"ratio": "estimate"}).drop(columns=["p_value", "p_fdr"])
    side = np.where(table["estimate"] < 1, "lower", "higher")
    verdict = np.where(table["p_holm"] < ALPHA, side, "not shown")
    table["verdict"] = "not shown" if are_unlike(sample.warnings, y) else verdict
    return best_network_first(table.assign(y=y, origin=sample.origin), sample.rows)


def _span_in_words(ratios: pd.DataFrame) -> str:
    """Return the least and the greatest of the ratios, so that no network is hidden."""
    words = [
        f"{wording.interval(row.estimate, row.low, row.high)} on {row.network}"
        for row in ratios.sort_values("estimate").itertuples()
    ]
    return words[0] if len(words) == 1 else f"from {words[0]} to {words[-1]}"


def address_change(runs: pd.DataFrame, y: str) -> Finding:
    """Estimate what a new address in mid-transfer adds, and count the connections that survive it.

    What it adds is the difference of the means, with the paired t interval where the loads pair up
    by repetition, and else Welch's. A connection survived if none of its load's requests failed.

    Parameters
    ----------
    runs : pandas.DataFrame
        One group of the loads that `loss_parts` gives as `moved`.
    y : str
        The metric.

    Returns
    -------
    Finding
        Its `.table` has one row, with `estimate`, `low` and `high` in the unit of `y`, and the
        `p_value`. The `verdict` counts the survivors.

    Examples
    --------
    >>> runs = pd.DataFrame({"address_change": ["off", "on"] * 3, "requests_failed": 0})
    >>> runs["repetition"] = [1, 1, 2, 2, 3, 3]
    >>> runs["last_byte_s"] = [1.0, 1.21, 1.1, 1.3, 0.9, 1.09]
    >>> address_change(runs, "last_byte_s").table[["estimate", "low", "high", "verdict"]].round(2)
       estimate   low  high                                  verdict
    0       0.2  0.18  0.22  the connection survived in 3 of 3 loads
    """
    sample = take_sample(runs, y)
    sample.check_sides("address_change", y)
    steady = runs[runs["address_change"] == "off"]
    changed = runs[runs["address_change"] == "on"]
    failures = numbers(changed, "requests_failed").dropna()
    verdict = f"the connection survived in {(failures == 0).sum()} of {len(failures)} loads"

    contrast = contrast_of(steady, changed, y, sample.warnings)
    added = contrast.difference()
    table = pd.DataFrame([added._asdict()])
    table = table.assign(verdict=verdict, y=y, origin=sample.origin, p_value=contrast.gap.p_value)
    amount = wording.interval(*added, wording.unit(y))
    text = f"After a change of address, {verdict}; it added {amount}."
    return Finding(text=text, table=table, **sample.shared_fields())
