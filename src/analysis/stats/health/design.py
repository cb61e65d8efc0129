"""Checks of the study as it was laid out: complete, repeated, and on one machine."""

import itertools
import math
from collections.abc import Sequence

import pandas as pd

from analysis import wording
from analysis.stats.factors import cell_numbers, differs_within, levels, split
from analysis.stats.flags import failed, name_runs
from analysis.stats.health.check import Check

_ENOUGH = 3


def failed_runs(runs: pd.DataFrame) -> Check:
    """Whether every run left something to read."""
    lost = runs[failed(runs)]
    if lost.empty:
        return Check("failed runs", "passed", f"None of {wording.count(len(runs), 'run')}.")
    causes = wording.listing((cause.rstrip(".") for cause in lost["failure"].unique()), most=3)
    observed = f"{wording.count(len(lost), 'run')} failed ({name_runs(lost)}): {causes}."
    return Check("failed runs", "warning", observed, "Measure them again.", tuple(lost.index))


def missing_cells(runs: pd.DataFrame, cell: Sequence[str]) -> Check:
    """Whether, within each scenario, every combination of factors was run equally often."""
    absent, examples, short = 0, [], 0
    for scenario, rows in split(runs, ["scenario"] if "scenario" in cell else []):
        crossed = _crossed_factors(rows, cell)
        axes = [levels(rows[factor]) for factor in crossed]
        present = set(rows[crossed].itertuples(index=False, name=None)) if crossed else {()}
        absent += math.prod(map(len, axes)) - len(present)
        gaps = (values for values in itertools.product(*axes) if values not in present)
        examples += [
            wording.condition(scenario | dict(zip(crossed, values, strict=True)))
            for values in itertools.islice(gaps, 3)
        ]
        counts = pd.Series(cell_numbers(rows, cell)).value_counts()
        if "pairing" not in runs:  # a gate repeats each cell as often as it needs
            short += int((counts < counts.mode().max()).sum())
    faults = []
    if absent:
        faults.append(f"{wording.count(absent, 'cell')} with no run ({'; '.join(examples[:3])})")
    if short:
        faults.append(f"{wording.count(short, 'cell')} with fewer runs than is usual here")
    if not faults:
        return Check("missing cells", "passed", "No combination of factors lacks runs.")
    step = "Measure what is missing, so that like is compared with like."
    return Check("missing cells", "warning", f"The design has {wording.listing(faults)}.", step)


def _crossed_factors(rows: pd.DataFrame, cell: Sequence[str]) -> list[str]:
    """The factors that were set throughout, less any that only follows another."""
    crossed: list[str] = []
    for factor in sorted(cell, key=lambda name: -rows[name].nunique()):
        if rows[factor].nunique() > 1 and not rows[factor].hasnans:
            follows = any(not differs_within(rows, factor, [other]) for other in crossed)
            crossed += [] if follows else [factor]
    return [factor for factor in cell if factor in crossed]


def repetitions(runs: pd.DataFrame, cell: Sequence[str]) -> Check:
    """Whether conditions were repeated often enough to know their noise."""
    counts = pd.Series(cell_numbers(runs, cell)).value_counts()
    if counts.min() >= _ENOUGH:
        return Check("repetitions", "passed", f"Every condition has {counts.min():,} or more runs.")
    observed = (
        f"Fewer than {_ENOUGH} runs in {(counts < _ENOUGH).sum():,} of "
        f"{wording.count(len(counts), 'condition')}."
    )
    return Check("repetitions", "warning", observed, "Repeat the whole pass, in shuffled order.")


def one_machine(runs: pd.DataFrame) -> Check:
    """Whether all runs share a machine and a load generator, and each server one version."""
    name = "mixed machines or versions"
    columns = [c for c in ("machine", "server_version", "tool") if c in runs and runs[c].count()]
    mixed = []
    for column in columns:
        per_server = ["server"] if column == "server_version" and "server" in runs else []
        for server, rows in split(runs, per_server):
            if rows[column].nunique() > 1:
                values = wording.listing(rows[column].dropna().unique(), most=4)
                mixed.append(" ".join([*map(str, server.values()), column, values]))
    if mixed:
        step = "Analyse each on its own with select, or measure again on one."
        return Check(name, "warning", f"The runs mix {'; '.join(mixed)}.", step)
    if not {"machine", "server_version"} & set(columns):
        return Check(name, "not checked", "No run records machine or server_version.")
    return Check(name, "passed", f"The runs agree in {wording.listing(columns)}.")
