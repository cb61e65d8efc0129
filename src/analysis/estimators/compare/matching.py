"""Matching the cells of two run tables, and naming what else differs between them."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from analysis import wording
from analysis.checks.flags import failed
from analysis.design.cells import cell_numbers
from analysis.design.columns import numbers
from analysis.design.pairs import repetitions_of
from analysis.design.roles import Design, Role, design_of
from analysis.errors import DataError
from analysis.estimators.compare.cell import SERVED, Cell, Run
from analysis.estimators.compare.failures import COUNT, request_failures
from analysis.vocabulary import FACTORS, LOAD_FACTORS, SETTINGS

# The facts of a run that are named as part of the change, if the sides differ in them.
_SET_UP = ("server_version", *SETTINGS, "duration_s", "site_kind")


def side_design(runs: pd.DataFrame, metrics: Sequence[str]) -> Design:
    """Return the design of those of a side's runs that failed or record one of the `metrics`."""
    relevant = runs[list(metrics)].notna().any(axis=1) | failed(runs)
    return design_of(runs[relevant] if relevant.any() else runs, metrics=metrics)


def matching_factors(baseline: Design, candidate: Design) -> list[str]:
    """Return the factors whose values name a cell on both sides.

    Those are the ones that vary within a side, and a load that differs between the sides.
    """
    old, new = baseline.runs, candidate.runs
    varying = [*baseline.cell, *candidate.cell]
    factors = []
    for name in dict.fromkeys([*FACTORS, *varying]):
        if name not in old or name not in new:
            continue
        is_load = name in LOAD_FACTORS and baseline.roles[name] is Role.FACTOR
        if name in varying or (is_load and differ(old[name], new[name])):
            factors.append(name)
    for side, design in (("baseline", baseline), ("candidate", candidate)):
        pooled = [] if set(design.cell) <= set(factors) else design.pooled(factors)
        if pooled:
            raise DataError(
                f"in the {side}, runs differ in {wording.listing(pooled)}, which the other side "
                "lacks, and would be pooled; select one value at a time, or drop the column if it "
                "is not a factor"
            )
    return factors


def differ(before: pd.Series, after: pd.Series) -> bool:
    """Return whether both columns have values, and not the same ones."""
    old, new = set(before.dropna().unique()), set(after.dropna().unique())
    return bool(old and new) and old != new


def changed_factors(baseline: Design, candidate: Design, cell: Sequence[str]) -> str:
    """Return `server nginx to caddy`: all else that is set, and in which the two sides differ."""
    factors = [
        name
        for name, role in baseline.roles.items()
        if role is Role.FACTOR and candidate.roles.get(name) is Role.FACTOR
    ]
    changes = []
    for name in dict.fromkeys([*factors, *_SET_UP]):
        if name in cell or name not in baseline.runs or name not in candidate.runs:
            continue
        old, new = _setting(baseline.runs, name), _setting(candidate.runs, name)
        if differ(old, new):
            changes.append(f"{name} {_values(old)} to {_values(new)}")
    return wording.listing(changes, most=50)


def _setting(runs: pd.DataFrame, name: str) -> pd.Series:
    if name == "duration_s":  # a tool reports what the run took, to the hundredth
        return numbers(runs, name).round()
    return runs[name]


def _values(column: pd.Series) -> str:
    return wording.listing(map(wording.level, column.dropna().unique()), most=3, plain=True)


def matched_cells(
    both: pd.DataFrame, n_baseline: int, factors: Sequence[str], metrics: Sequence[str]
) -> list[Cell]:
    """Return the cells of a table whose first `n_baseline` rows are the baseline's runs."""
    columns = {y: numbers(both, y).to_numpy() for y in (*metrics, SERVED, COUNT)}
    values = request_failures(both).assign(**columns)
    facts = repetitions_of(both), failed(both).tolist(), values.to_dict("records")
    runs = map(Run, range(len(both)), *facts)
    levels = both[list(factors)].to_numpy(object)
    cells: dict[int, Cell] = {}
    for number, run in zip(cell_numbers(both, factors).tolist(), runs, strict=True):
        if number not in cells:
            own = tuple(None if pd.isna(level) else level for level in levels[run.place])
            cells[number] = Cell(own, [], [])
        side = cells[number].baseline if run.place < n_baseline else cells[number].candidate
        side.append(run)
    found = [cells[number] for number in sorted(cells)]
    if not any(cell.baseline and cell.candidate for cell in found):
        old = _listed([cell for cell in found if cell.baseline], factors)
        new = _listed([cell for cell in found if cell.candidate], factors)
        raise DataError(
            f"the two have no cell in common: the baseline has {old}, and the candidate {new}"
        )
    return found


def cell_name(levels: Sequence[Any], factors: Sequence[str]) -> str:
    """Return a cell in words."""
    pairs = zip(factors, levels, strict=True)
    named = {factor: level for factor, level in pairs if not pd.isna(level)}
    return wording.condition(named) or "all runs"


def _listed(cells: Sequence[Cell], factors: Sequence[str], most: int = 3) -> str:
    names = [cell_name(cell.levels, factors) for cell in cells[:most]]
    if len(cells) > most:
        names.append(f"{len(cells) - most:,} more")
    return "; ".join(names)
