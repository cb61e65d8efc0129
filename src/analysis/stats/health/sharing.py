"""Checks of what shared the cores with a run: the rest of the machine, or another build."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy

from analysis import wording
from analysis.stats.factors import cell_numbers
from analysis.stats.flags import crowded, name_runs, numbers
from analysis.stats.health.check import Check, where

FOOTPRINT = ("memory_delta_kib", "fds", "lsof_lines")

_OTHERS = "other_cpu_cores"
_UNSHARED = (*FOOTPRINT, "memory_rss_kib", "memory_pss_kib", _OTHERS)
_UNLIKELY, _LEAST_DF = 0.01, 4
_LEAST_RANGE_CORES = 0.05  # a slope over less says nothing of a busy machine


def sharing_checks(runs: pd.DataFrame, cell: Sequence[str], y: str) -> list[Check]:
    """Memory and descriptors are a process's own. CPU per request is spared the other build."""
    if y in _UNSHARED:
        return []
    checks = [_busy_machine(runs, cell, y)] if numbers(runs, _OTHERS).count() else []
    if y != "cpu_s_per_request" and "pairing" in runs:
        rows = runs[runs["pairing"].isin(["together"])]
        if len(rows):
            observed = (
                f"Two builds were loaded at once on the same cores in {where(rows, runs, cell)}, "
                f"so the {wording.name(y)} includes the other build's work."
            )
            step = "Use CPU per request, memory or descriptors, or measure the builds in turns."
            checks.append(Check("loaded together", "warning", observed, step, tuple(rows.index)))
    return checks


def _busy_machine(runs: pd.DataFrame, cell: Sequence[str], y: str) -> Check:
    name, others = "busy machine", numbers(runs, _OTHERS)
    took = f"The rest of the machine took up to {others.max():.2f} cores"
    rows = runs[crowded(runs)]
    if rows.empty:
        return Check(name, "passed", f"{took} in {wording.count(others.count(), 'run')}.")
    busiest = runs.iloc[np.argsort(-others.to_numpy(), kind="stable")[: len(rows)]]
    observed = (
        f"{took}, and over a quarter of one in {where(rows, runs, cell)}: {name_runs(busiest)}."
        + _following(runs, cell, y)
    )
    step = "Stop what else runs there, or add repetitions."
    return Check(name, "warning", observed, step, tuple(rows.index))


def _following(runs: pd.DataFrame, cell: Sequence[str], y: str) -> str:
    """The slope of log `y` on the others' CPU within conditions, where the runs can give one."""
    values = numbers(runs, y)
    table = pd.DataFrame({"x": numbers(runs, _OTHERS), "y": np.log(values.where(values > 0))})
    known = np.isfinite(table).all(axis=1).to_numpy()
    cells = table[known].groupby(cell_numbers(runs, cell)[known])
    x, logs = (table[known] - cells.transform("mean")).to_numpy().T
    df = len(x) - cells.ngroups - 1
    if df < _LEAST_DF or np.ptp(x) < _LEAST_RANGE_CORES:
        return ""
    slope = x @ logs / (x @ x)
    error = math.sqrt(((logs - slope * x) ** 2).sum() / df / (x @ x))
    p = 2 * scipy.stats.t.sf(abs(slope) / max(error, 1e-12), df)
    if p >= _UNLIKELY:
        return f" The {wording.name(y)} is not shown to follow it ({wording.p_value(p)})."
    return (
        f" The {wording.name(y)} follows it, by {math.expm1(slope / 10):+.1%} for each tenth of a "
        f"core ({wording.p_value(p)})."
    )
