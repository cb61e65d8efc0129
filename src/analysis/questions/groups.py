"""Choosing a question's runs, and dividing them so that no estimate pools over a factor."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from analysis import wording
from analysis.stats.factors import differs_within, pooled_factors, split, varying_factors
from analysis.stats.sample import origin_of
from analysis.vocabulary import FACTORS


@dataclass(frozen=True, eq=False)
class Group:
    """Runs that differ only in what a question is about."""

    levels: dict[str, Any]  # what sets them apart from the other groups
    runs: pd.DataFrame

    @property
    def factors(self) -> dict[str, Any]:
        """Every factor that has one value here."""
        fixed = [f for f in FACTORS if f in self.runs and self.runs[f].nunique(dropna=False) == 1]
        values = {factor: self.runs[factor].iloc[0] for factor in fixed}
        return {factor: v for factor, v in values.items() if pd.notna(v)} | self.levels

    @property
    def name(self) -> str:
        """`nginx, setup equal`: the server, and what sets the group apart."""
        server = {f: value for f, value in self.factors.items() if f == "server"}
        return wording.condition(server | self.levels) or "all runs"

    @property
    def title(self) -> str:
        """The name with the kind of number, for a figure."""
        return f"{self.name} ({origin_of(self.runs)})"


def groups(runs: pd.DataFrame, cell: Sequence[str], y: str, by: str = "protocol") -> list[Group]:
    """Split by every factor outside `cell`, unless it only follows `by`.

    A certificate that goes with its protocol must not part the protocols that are to be compared.
    The estimators warn of such a factor instead.
    """
    if runs.empty:
        return []
    return [
        Group(levels, rows) for levels, rows in _divide(runs, cell, y, [by] if by in cell else [])
    ]


def _divide(
    runs: pd.DataFrame, cell: Sequence[str], y: str, compared: list[str]
) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """One factor at a time, so that a factor which merely follows another is not named too."""
    known = [f for f in varying_factors(runs, besides=[*cell, y]) if f in FACTORS]
    factors = [f for f in known if differs_within(runs, f, compared)] or pooled_factors(
        runs, cell, y
    )
    if not factors:
        yield {}, runs
        return
    for first, part in split(runs, factors[:1]):
        for rest, rows in _divide(part, cell, y, compared):
            yield first | rest, rows


def has(runs: pd.DataFrame, *columns: str) -> bool:
    """Whether some run has a value in all of `columns`."""
    return all(c in runs for c in columns) and bool(runs[list(columns)].notna().all(axis=1).any())


def sweeping(runs: pd.DataFrame, factors: Sequence[str], y: str, least: int = 2) -> pd.DataFrame:
    """The runs of those scenarios in which `y` was recorded at `least` values of each factor."""
    if not has(runs, *factors, y):
        return runs.iloc[:0]
    parts = split(runs, ["scenario"] if "scenario" in runs else [])
    kept = [
        rows for _, rows in parts if rows.dropna(subset=[y])[list(factors)].nunique().min() >= least
    ]
    return pd.concat(kept).sort_index() if kept else runs.iloc[:0]


def of_scenario(runs: pd.DataFrame, *names: str) -> pd.DataFrame:
    """The runs whose scenario is one of `names`."""
    return runs[runs["scenario"].isin(names)] if "scenario" in runs else runs.iloc[:0]


def first_recorded(runs: pd.DataFrame, metrics: Sequence[str]) -> str:
    """The first of `metrics` that the runs have, or else simply the first."""
    return next((metric for metric in metrics if has(runs, metric)), metrics[0])


def with_protocol(runs: pd.DataFrame) -> pd.DataFrame:
    """The runs, with a stand-in label where they name no protocol."""
    labels = runs["protocol"].fillna("unlabelled") if "protocol" in runs else "unlabelled"
    return runs.assign(protocol=labels)


def runs_of(found: Sequence[Group]) -> pd.DataFrame:
    """The runs of several groups, in the study's order."""
    return pd.concat(group.runs for group in found).sort_index()
