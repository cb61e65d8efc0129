"""Which network each load was on, and what is known of that network."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from analysis import wording
from analysis.parameters import as_numbers_by_name, level_in
from analysis.readers.delimited import parse_number
from analysis.runs.cells import split_unit
from analysis.stats.factors import LOSS, RATE, RTT, design_factors, differs_within, has
from analysis.stats.flags import name_runs, numbers

UNNAMED = "unnamed network"
# A user's column or parameter: the fact that it gives, its wording, and the units that it may have.
_OWN: dict[str, tuple[str, str, dict[str, float]]] = {
    "rtt_ms": (RTT, "{} ms", {"": 1, "ms": 1, "s": 1e3}),
    "loss_percent": (LOSS, "{}% loss", {"": 1, "%": 1, "pct": 1, "percent": 1}),
}


def with_networks(
    runs: pd.DataFrame, y: str, given: Mapping[str, Any], notes: list[str]
) -> pd.DataFrame:
    """The runs with a `network` and its facts, from their columns and the parameters `given`."""
    runs = runs.assign(**{fact: numbers(runs, fact) for fact in (RTT, RATE, LOSS)})
    for own in _OWN:
        runs = _from_column(runs, own, y, notes) if has(runs, own) else runs
    runs["network"] = runs["network"].fillna(UNNAMED) if has(runs, "network") else UNNAMED
    for own, (fact, _, _) in _OWN.items():
        for name, value in as_numbers_by_name(own, given.get(own)).items():
            chosen = runs["network"] == level_in(runs, "network", name) if name else runs.index
            runs.loc[chosen, fact] = value
    return runs.assign(network=runs["network"].map(wording.level))


def _from_column(runs: pd.DataFrame, own: str, y: str, notes: list[str]) -> pd.DataFrame:
    fact, spelt, units = _OWN[own]
    values = runs[own].map(lambda cell: _amount(cell, units)).astype(float)
    named = has(runs, "network")
    if named and not (own in design_factors(runs, y) and differs_within(runs, own, ["network"])):
        values = values.groupby(runs["network"]).transform("median")  # perhaps pinged each time
        unknown = values.isna() & runs[own].notna()
        if unknown.any():
            notes.append(f"{own} should be a number, not {runs.loc[unknown, own].iloc[0]}.")
    else:
        if (unknown := values.isna()).any():
            typed = wording.listing(runs.loc[unknown, own].fillna("empty").unique(), most=3)
            notes.append(
                f"Left out: {wording.count(int(unknown.sum()), 'run')} whose {own} is {typed} "
                f"rather than a number ({name_runs(runs[unknown])})."
            )
        names = values.map(wording.level).map(spelt.format)
        network = runs["network"].map(wording.level) + ", " + names if named else names
        runs = runs.assign(network=network)[~unknown]
    return runs.assign(**{fact: runs[fact].fillna(values)}).drop(columns=own)


def _amount(cell: Any, units: Mapping[str, float]) -> float:
    """A number that is not negative, perhaps with its unit; otherwise NaN."""
    if not isinstance(cell, str):
        return cell if pd.notna(cell) and cell >= 0 else math.nan
    digits, unit = split_unit(cell)
    value = parse_number(digits, "," if "%" in units and "," in digits else ".")
    value = parse_number(digits, ",") if value is None else value
    return math.nan if value is None or value < 0 else value * units.get(unit.lower(), math.nan)
