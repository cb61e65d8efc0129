"""Which network each load was on, and what is known of that network."""

import math
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import pandas as pd

from analysis import wording
from analysis.checks.flags import name_runs
from analysis.design.cells import differs_within, ordered
from analysis.design.columns import LOSS, RATE, RTT, has, numbers
from analysis.doubts import Doubt
from analysis.notebook.parameters import as_numbers_by_name, level_in
from analysis.readers.delimited import parse_number
from analysis.runs.tables.values import split_unit

_UNNAMED = "unnamed network"


class _LinkSetting(NamedTuple):
    """A user's column or parameter of this `name`, which gives a `fact` about the link."""

    name: str
    fact: str
    template: str  # for a network that is named after it
    units: Mapping[str, float]  # each unit that it may be typed with, in the fact's unit


_SETTINGS = (
    _LinkSetting("rtt_ms", RTT, "{} ms", {"": 1, "ms": 1, "s": 1e3}),
    _LinkSetting("loss_percent", LOSS, "{}% loss", {"": 1, "%": 1, "pct": 1, "percent": 1}),
)


def with_networks(runs: pd.DataFrame, cell: Collection[str]) -> tuple[pd.DataFrame, list[Doubt]]:
    """Return the runs with a `network` and its facts, and doubts about what could not be read.

    A user's column `rtt_ms` or `loss_percent` describes the networks that are named. It names them
    itself if none is, or if it is among the factors in `cell` and parts the runs of one network.
    """
    runs = runs.assign(**{fact: numbers(runs, fact) for fact in (RTT, RATE, LOSS)})
    doubts = []
    for setting in _SETTINGS:
        if not has(runs, setting.name):
            continue
        if _names_networks(runs, setting.name, cell):
            runs, unreadable = _named_after(runs, setting)
        else:
            runs, unreadable = _described_by(runs, setting)
        runs = runs.drop(columns=setting.name)
        doubts += unreadable
    networks = runs["network"].fillna(_UNNAMED) if has(runs, "network") else _UNNAMED
    return runs.assign(network=networks), doubts


def with_given_links(runs: pd.DataFrame, parameters: Mapping[str, Any]) -> pd.DataFrame:
    """Return the runs with the facts that parameters give, for all networks or for named ones."""
    runs = runs.copy()
    for setting in _SETTINGS:
        given = as_numbers_by_name(setting.name, parameters.get(setting.name))
        for network, value in given.items():
            if network:
                on_it = runs["network"] == level_in(runs, "network", network)
                runs.loc[on_it, setting.fact] = value
            else:
                runs[setting.fact] = float(value)
    return runs


def best_network_first(table: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """Return a table's rows by their `network`, from the best of the runs' to the worst."""
    places = {network: place for place, network in enumerate(ordered(runs, "network"))}
    return table.sort_values("network", key=lambda networks: networks.map(places), kind="stable")


def _names_networks(runs: pd.DataFrame, column: str, cell: Collection[str]) -> bool:
    if not has(runs, "network"):
        return True
    return column in cell and differs_within(runs, column, ["network"])


def _described_by(runs: pd.DataFrame, setting: _LinkSetting) -> tuple[pd.DataFrame, list[Doubt]]:
    """Give each network the median of a column, which may have been pinged for every run."""
    medians = _amounts(runs, setting).groupby(runs["network"]).transform("median")
    described = runs.assign(**{setting.fact: runs[setting.fact].fillna(medians)})
    unreadable = runs.loc[medians.isna(), setting.name].dropna()
    if unreadable.empty:
        return described, []
    text = f"{setting.name} should be a number, not {unreadable.iloc[0]}."
    return described, [Doubt(text, "not a number")]


def _named_after(runs: pd.DataFrame, setting: _LinkSetting) -> tuple[pd.DataFrame, list[Doubt]]:
    """Name each run's network after a column, and leave out the runs where that is no number."""
    amounts = _amounts(runs, setting)
    names = amounts.map(wording.level).map(setting.template.format)
    if has(runs, "network"):
        names = runs["network"].map(wording.level) + ", " + names
    named = runs.assign(network=names, **{setting.fact: runs[setting.fact].fillna(amounts)})
    unreadable = runs[amounts.isna()]
    if unreadable.empty:
        return named, []
    typed = wording.listing(unreadable[setting.name].fillna("empty").unique(), most=3)
    text = (
        f"Left out: {wording.count(len(unreadable), 'run')} whose {setting.name} is {typed} "
        f"rather than a number ({name_runs(unreadable)})."
    )
    return named[amounts.notna()], [Doubt(text, "left out")]


def _amounts(runs: pd.DataFrame, setting: _LinkSetting) -> pd.Series:
    """Return a column as numbers, with NaN for what is negative or cannot be read."""
    amounts = runs[setting.name].map(lambda typed: _amount(typed, setting.units)).astype(float)
    return amounts.where(amounts >= 0)


def _amount(typed: Any, units: Mapping[str, float]) -> float:
    """Return a number that may have a unit and a decimal comma, or NaN."""
    if not isinstance(typed, str):
        return float(typed) if pd.notna(typed) else math.nan
    digits, unit = split_unit(typed)
    is_percentage = "%" in units  # which never reaches a thousand, so its comma is a decimal one
    value = parse_number(digits, "," if is_percentage and "," in digits else ".")
    if value is None:
        value = parse_number(digits, ",")
    if value is None:
        return math.nan
    return value * units.get(unit.lower(), math.nan)
