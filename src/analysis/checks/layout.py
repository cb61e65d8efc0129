"""Checks of the study as it was laid out: complete, repeated, and on one machine."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from analysis import wording
from analysis.checks.check import Check
from analysis.checks.flags import failed, name_runs
from analysis.design.cells import cell_numbers, differs_within, distinct, levels, split
from analysis.design.columns import has, only

_ENOUGH_RUNS = 3
_MOST_EXAMPLES = 3


def failed_runs(runs: pd.DataFrame) -> Check:
    """Check that every run left something to read."""
    name = "failed runs"
    lost = runs[failed(runs)]
    if lost.empty:
        return Check(name, "passed", f"None of {wording.count(len(runs), 'run')}.")
    causes = [cause.rstrip(".") for cause in lost["failure"].unique()]
    observed = (
        f"{wording.count(len(lost), 'run')} failed ({name_runs(lost)}): "
        f"{wording.listing(causes, most=_MOST_EXAMPLES)}."
    )
    return Check(name, "warning", observed, "Measure them again.", tuple(lost.index))


def missing_cells(runs: pd.DataFrame, cell: Sequence[str]) -> Check:
    """Check that, within each scenario, every combination of factors was run equally often."""
    name = "missing cells"
    faults = [] if _is_balanced(runs, cell) else _gaps_in_words(runs, cell)
    if not faults:
        return Check(name, "passed", "No combination of factors lacks runs.")
    step = "Measure what is missing, so that like is compared with like."
    return Check(name, "warning", f"The design has {wording.listing(faults)}.", step)


def _runs_per_cell(runs: pd.DataFrame, cell: Sequence[str]) -> np.ndarray:
    return np.unique(cell_numbers(runs, cell), return_counts=True)[1]


def _is_balanced(runs: pd.DataFrame, cell: Sequence[str]) -> bool:
    """Return whether all factors are crossed, with as many runs in each cell. Most studies are."""
    counts = _runs_per_cell(runs, cell)
    possible = math.prod(len(runs[factor].unique()) for factor in cell)
    return len(counts) == possible and len(set(counts)) == 1


def _gaps_in_words(runs: pd.DataFrame, cell: Sequence[str]) -> list[str]:
    """Return a phrase for the cells that have no run, and one for those that have too few."""
    n_empty, n_short, examples = 0, 0, []
    for scenario, rows in split(only(runs, cell), ["scenario"] if "scenario" in cell else []):
        crossed = _crossed_factors(rows, cell)
        possible = math.prod(rows[factor].nunique() for factor in crossed)
        n_empty += possible - len(_runs_per_cell(rows, crossed))
        for condition in itertools.islice(_empty_cells(rows, crossed), _MOST_EXAMPLES):
            examples.append(wording.condition(scenario | condition))
        if "pairing" not in runs:  # a gate repeats each cell as often as it needs
            counts = pd.Series(_runs_per_cell(rows, cell))
            n_short += int((counts < counts.mode().max()).sum())

    gaps = []
    if n_empty:
        named = "; ".join(examples[:_MOST_EXAMPLES])
        gaps.append(f"{wording.count(n_empty, 'cell')} with no run ({named})")
    if n_short:
        gaps.append(f"{wording.count(n_short, 'cell')} with fewer runs than is usual here")
    return gaps


def _empty_cells(rows: pd.DataFrame, factors: list[str]) -> Iterator[dict[str, Any]]:
    """Yield each combination of the factors' levels that has no run."""
    if not factors:
        return
    present = set(zip(*(rows[factor].tolist() for factor in factors), strict=True))
    for values in itertools.product(*(levels(rows[factor]) for factor in factors)):
        if values not in present:
            yield dict(zip(factors, values, strict=True))


def _crossed_factors(rows: pd.DataFrame, cell: Sequence[str]) -> list[str]:
    """Return the factors that were set throughout and vary, less any that only follows another."""
    n_levels = {factor: rows[factor].nunique() for factor in cell if not rows[factor].hasnans}
    crossed: list[str] = []
    for factor in sorted(n_levels, key=lambda name: -n_levels[name]):
        is_free = all(differs_within(rows, factor, [other]) for other in crossed)
        if is_free and n_levels[factor] > 1:
            crossed.append(factor)
    return [factor for factor in cell if factor in crossed]


def repetitions(runs: pd.DataFrame, cell: Sequence[str]) -> Check:
    """Check that conditions were repeated often enough to know their noise."""
    name = "repetitions"
    counts = _runs_per_cell(runs, cell)
    if counts.min() >= _ENOUGH_RUNS:
        return Check(name, "passed", f"Every condition has {counts.min():,} or more runs.")
    observed = (
        f"Fewer than {_ENOUGH_RUNS} runs in {(counts < _ENOUGH_RUNS).sum():,} of "
        f"{wording.count(len(counts), 'condition')}."
    )
    return Check(name, "warning", observed, "Repeat the whole pass, in shuffled order.")


def one_machine(runs: pd.DataFrame) -> Check:
    """Check that all runs share a machine and a load generator, and each server one version."""
    name = "mixed machines or versions"
    columns = [column for column in ("machine", "server_version", "tool") if has(runs, column)]
    mixtures = [mixture for column in columns for mixture in _mixtures(runs, column)]
    if mixtures:
        step = "Analyse each on its own with select, or measure again on one."
        return Check(name, "warning", f"The runs mix {'; '.join(mixtures)}.", step)
    if "machine" not in columns and "server_version" not in columns:
        return Check(name, "not checked", "No run records machine or server_version.")
    return Check(name, "passed", f"The runs agree in {wording.listing(columns)}.")


def _mixtures(runs: pd.DataFrame, column: str) -> Iterator[str]:
    """Yield `machine a and b`, or for each server `nginx server_version 1.26 and 1.27`."""
    per_server = column == "server_version" and "server" in runs
    within = ["server"] if per_server else []
    if not differs_within(runs, column, within):
        return
    for condition, rows in split(only(runs, [*within, column]), within):
        values = distinct(rows[column])
        if len(values) > 1:
            mixture = f"{column} {wording.listing(values, most=4)}"
            yield f"{condition['server']} {mixture}" if per_server else mixture
