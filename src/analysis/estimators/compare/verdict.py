"""Is a candidate worse than its baseline by more than a tolerance?"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from analysis.checks.flags import failed, name_runs, spoke_another
from analysis.checks.sample import plain_copy
from analysis.checks.sides import had_other_loads
from analysis.design.columns import (
    REPETITION,
    numbers,
    origin_of,
    require_columns,
    with_columns,
)
from analysis.design.direction import Direction
from analysis.errors import DataError
from analysis.estimators.compare import failures, matching
from analysis.estimators.compare.comparison import Comparison
from analysis.estimators.compare.fairness import left_out_runs
from analysis.estimators.compare.goals import Guards, goals_of, guards_of
from analysis.estimators.compare.guarding import HELD
from analysis.estimators.compare.judging import guard_rows, judge_cells, settling_repetitions
from analysis.estimators.compare.likeness import binding_doubts, without_bounded_passes
from analysis.estimators.compare.rule import INCONCLUSIVE, WORST_FIRST


def compare(
    baseline: pd.DataFrame,
    candidate: pd.DataFrame,
    y: str | Sequence[str],
    tolerance: float | Sequence[float] = 0.05,
    *,
    better: Direction | Sequence[Direction] | None = None,
    guard: bool | Sequence[str] = False,
    sequential: bool = False,
) -> Comparison:
    """Judge whether a candidate is worse than its baseline by more than a tolerance.

    The cells of the two tables are matched on every factor that varies. In each cell and metric,
    the ratio of the geometric means gets a t interval, paired by `repetition` where the runs allow
    it. The intervals hold for all cells and metrics together (Bonferroni), and five or more cells
    share their variances by Smyth's empirical Bayes. Failed requests and runs are always judged.

    Parameters
    ----------
    baseline, candidate : pandas.DataFrame
        The two run tables.
    y : str or list of str
        The metric, or several.
    tolerance : float or list of float, default 0.05
        The loss that does not matter, as a share of the baseline: one for all metrics, or one for
        each.
    better : {"higher", "lower"} or list of them, optional
        Which way is good. It is needed only for metrics of your own: one for all, or one for each.
    guard : bool or list of str, default False
        Whether a clear loss in any other metric of known direction is a regression too, or the
        metrics in which it is. One that is merely noisy does not hold up a pass. A listed metric
        with no direction must stay as it is.
    sequential : bool, default False
        Whether the verdict may be looked at after every pair of runs. The bounds are then the
        confidence sequence of Wang and Ramdas (arXiv:2310.03722), and are wider.

    Returns
    -------
    Comparison
        `.verdict` is `regression` if some loss is shown to exceed the tolerance, `no regression`
        if every loss is shown to be within it, and otherwise `inconclusive`. Sides that were
        not measured alike never pass, and `.warnings` says how they differ. `.table` has a row for
        each cell and metric, and `.repetitions` is how many would settle an open verdict.

    Examples
    --------
    >>> old = pd.DataFrame({"repetition": [1, 2, 3], "requests_per_s": [1000, 1300, 800]})
    >>> new = old.assign(requests_per_s=[850, 1120, 670])
    >>> found = compare(old, new, "requests_per_s")
    >>> found.verdict
    'regression'
    >>> found.table[["ratio", "low", "high"]].round(2)
       ratio   low  high
    0   0.85  0.82  0.88
    """
    goals = goals_of([y] if isinstance(y, str) else y, tolerance, better)
    names = list(goals)
    old = _checked_side("baseline", baseline, names, sequential)
    new = _checked_side("candidate", candidate, names, sequential)
    origin = origin_of(old)
    if origin != origin_of(new):
        raise DataError(f"the baseline is {origin} and the candidate {origin_of(new)}")

    old_design, new_design = matching.side_design(old, names), matching.side_design(new, names)
    factors = matching.matching_factors(old_design, new_design)
    guards = guards_of(old_design, new_design, goals, [guard] if isinstance(guard, str) else guard)
    both = _stacked(old, new)
    judged = [*goals, *guards.goals]
    cells = matching.matched_cells(both, len(old), factors, judged)
    doubts = binding_doubts(both, len(old), cells, factors, goals, guards.goals)
    if had_other_loads(doubts):
        guards = Guards({}, {})
    guarded = guard_rows(cells, guards.goals, sequential, doubts)
    rows = judge_cells(cells, goals, guarded, sequential, doubts)
    rows, bounding = without_bounded_passes(rows, both, len(old))
    doubts += bounding

    verdict = min((row.verdict for row in rows), key=WORST_FIRST.index)
    used = sorted({run.place for row in rows if row.metric in goals for run in row.used.runs})
    binding = [doubt for doubt in doubts if any(doubt.touches(row.metric) for row in rows)]
    return Comparison(
        y=names[0],
        better=goals[names[0]].better,
        tolerance=goals[names[0]].tolerance,
        goals=goals,
        guards=guards,
        sequential=sequential,
        verdict=verdict,
        repetitions=settling_repetitions(rows, sequential) if verdict == INCONCLUSIVE else None,
        rows=rows,
        held_guards=[row for row in guarded if row.verdict == HELD],
        cell_factors=tuple(factors),
        changed=matching.changed_factors(old_design, new_design, factors),
        labels=(*Comparison.columns_of(factors), "metric"),
        given=both,
        runs=both.iloc[used],
        n_runs=len(used),
        origin=origin,
        doubts=(*left_out_runs(both, cells, rows, goals), *binding),
    )


def _checked_side(
    side: str, runs: pd.DataFrame, metrics: Sequence[str], sequential: bool
) -> pd.DataFrame:
    """Return a copy of a side's runs with the metrics as numbers, or say what is wrong there."""
    try:
        if runs.empty:
            raise DataError("there are no runs")
        runs = _with_fallbacks_failed(plain_copy(runs))
        if not failed(runs).all():
            require_columns(runs, metrics)
        if sequential:
            _require_repetitions(runs)
        return _with_numbers(runs, metrics)
    except DataError as error:
        raise DataError(f"in the {side}, {error}") from None


def _with_fallbacks_failed(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the runs with a failure for each that spoke another protocol than its label's."""
    fell_back = spoke_another(runs) & ~failed(runs)
    if not fell_back.any():
        return runs
    causes = with_columns(runs, ["failure"])["failure"].astype(object)
    return runs.assign(failure=causes.mask(fell_back, "it spoke another protocol"))


def _require_repetitions(runs: pd.DataFrame) -> None:
    require_columns(runs, [REPETITION])
    unnamed = runs[REPETITION].isna()
    if unnamed.any():
        raise DataError(f"no repetition is given ({name_runs(runs[unnamed])})")


def _with_numbers(runs: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    """Return the runs with numeric metrics. Each needs a value, or failures that explain why."""
    broken = (
        failed(runs) | (numbers(runs, failures.COUNT) > 0) | (numbers(runs, "requests_ok") == 0)
    )
    for name in dict.fromkeys([*metrics, failures.COUNT]):
        values = numbers(runs, name)
        if name in runs:
            wrong = values.isna() & runs[name].notna()
            if wrong.any():
                first = runs[wrong].head(1)
                cause = f"{name} must hold numbers, not {first[name].iloc[0]!r}"
                raise DataError(f"{cause} ({name_runs(first)})")
        runs[name] = values.where(np.isfinite(values))
        if name in metrics and not broken.any() and not runs[name].count():
            raise DataError(f"no run has usable values of {name}")
    return runs


def _stacked(old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """Return the baseline's runs and then the candidate's. pandas 2 would warn of empty columns."""
    both = pd.concat([old.dropna(axis=1, how="all"), new.dropna(axis=1, how="all")])
    return with_columns(both, [*old, *new])
