"""Checks of what shared the cores with a run: the rest of the machine, or another build."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from analysis import wording
from analysis.checks.check import Check, where
from analysis.checks.flags import crowded, name_runs
from analysis.design.cells import cell_numbers
from analysis.design.columns import numbers
from analysis.stats.residuals import Tested, trend

FOOTPRINT = ("memory_delta_kib", "fds", "lsof_lines")

_OTHERS = "other_cpu_cores"
_UNSHARED = (*FOOTPRINT, "memory_rss_kib", "memory_pss_kib", _OTHERS)
_UNLIKELY, _LEAST_DF = 0.01, 4
_LEAST_RANGE_CORES = 0.05  # a slope over less says nothing of a busy machine


def sharing_checks(runs: pd.DataFrame, cell: Sequence[str], y: str) -> list[Check]:
    """Check what else used the cores, where that can move `y`.

    Memory and descriptors are a process's own, and CPU per request is spared the other build.
    """
    if y in _UNSHARED:
        return []
    checks = []
    if numbers(runs, _OTHERS).count():
        checks.append(_busy_machine(runs, cell, y))
    if is_moved_by_other_build(y) and "pairing" in runs:
        together = runs[runs["pairing"].isin(["together"])]
        if len(together):
            checks.append(_loaded_together(together, runs, cell, y))
    return checks


def is_moved_by_other_build(y: str) -> bool:
    """Return whether `y` changes when another build is loaded on the same cores."""
    return y not in (*_UNSHARED, "cpu_s_per_request")


def _loaded_together(rows: pd.DataFrame, runs: pd.DataFrame, cell: Sequence[str], y: str) -> Check:
    observed = (
        f"Two builds were loaded at once on the same cores in {where(rows, runs, cell)}, "
        f"so the {wording.name(y)} includes the other build's work."
    )
    step = "Use CPU per request, memory or descriptors, or measure the builds in turns."
    return Check("loaded together", "warning", observed, step, tuple(rows.index))


def _busy_machine(runs: pd.DataFrame, cell: Sequence[str], y: str) -> Check:
    name = "busy machine"
    others = numbers(runs, _OTHERS)
    took = f"The rest of the machine took up to {others.max():.2f} cores"
    rows = runs[crowded(runs)]
    if rows.empty:
        return Check(name, "passed", f"{took} in {wording.count(others.count(), 'run')}.")

    busiest_first = rows.iloc[np.argsort(-numbers(rows, _OTHERS).to_numpy(), kind="stable")]
    observed = (
        f"{took}, and over a quarter of one in {where(rows, runs, cell)}: "
        f"{name_runs(busiest_first)}."
    )
    slope = _slope_on_others(runs, cell, y)
    if slope is not None:
        observed += f" The {wording.name(y)} {_follows(slope)} ({wording.p_value(slope.p_value)})."
    step = "Stop what else runs there, or add repetitions."
    return Check(name, "warning", observed, step, tuple(rows.index))


def _follows(slope: Tested) -> str:
    if slope.p_value >= _UNLIKELY:
        return "is not shown to follow it"
    return f"follows it, by {math.expm1(slope.statistic / 10):+.1%} for each tenth of a core"


def _slope_on_others(runs: pd.DataFrame, cell: Sequence[str], y: str) -> Tested | None:
    """Return the slope of log `y` on the others' CPU within cells, if the runs can give one."""
    values = numbers(runs, y)
    logs = np.log(values.where(values > 0))
    table = pd.DataFrame({"cores": numbers(runs, _OTHERS), "log": logs})
    known = np.isfinite(table).all(axis=1).to_numpy()
    cells = table[known].groupby(cell_numbers(runs, cell)[known])
    centred = table[known] - cells.transform("mean")
    df = len(centred) - cells.ngroups - 1
    if df < _LEAST_DF or np.ptp(centred["cores"]) < _LEAST_RANGE_CORES:
        return None
    return trend(centred["cores"].to_numpy(), centred["log"].to_numpy(), df)
