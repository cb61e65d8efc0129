"""The baseline and the candidate of a comparison, as one table."""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from analysis import bundled
from analysis.checks.flags import failed
from analysis.checks.notes import MOOT_ONCE_ANSWERED, noted, notes_of, refusal, with_notes
from analysis.design.columns import GROUP, has
from analysis.design.direction import Direction
from analysis.errors import DataError
from analysis.estimators.compare.comparison import Comparison
from analysis.estimators.compare.verdict import compare
from analysis.notebook.groups import choose_metric
from analysis.notebook.opening import open_study
from analysis.notebook.parameters import as_list, as_number, as_selection, is_given, selected
from analysis.notebook.study import Study
from analysis.topics.named_requests import with_named_requests
from analysis.vocabulary import METRICS

SIDE = "Side"
_DECIMAL_COMMA = re.compile(r"\d+,\d+ ?%?")
_EXAMPLE, _EXAMPLE_SIDES = "handshake", ("gso=off", "gso=on")


def is_selection(side: Any) -> bool:
    """Return whether a side of a comparison chooses runs, as `gso=on` does, or is a study."""
    if side is None or isinstance(side, Mapping):
        return True
    if not isinstance(side, str):
        return False
    names_values = "=" in side or side.startswith("{")
    return side == "" or (names_values and not Path(side).exists())


def home_study(data: Any, baseline: Any) -> Any:
    """Return the study that the notebook `compare` opens.

    Parameters
    ----------
    data : path or pandas.DataFrame
        The notebook's study, which may be empty.
    baseline : path, pandas.DataFrame or selection
        The comparison's baseline.

    Returns
    -------
    path or pandas.DataFrame
        `data`, or else the baseline if that is a study of its own, or else nothing.
    """
    if is_given(data):
        return data
    return "" if is_selection(baseline) else baseline


def both_sides(study: Study, baseline: Any = "", candidate: Any = "") -> pd.DataFrame:
    """Return the runs of a baseline and a candidate as one table.

    Parameters
    ----------
    study : Study
        The notebook's study.
    baseline, candidate : path, pandas.DataFrame or selection
        Each is another study, or a selection from this one such as `gso=on`. An empty baseline is
        the whole study. With neither, the bundled study `handshake` gives an example.

    Returns
    -------
    pandas.DataFrame
        The runs, with `baseline` or `candidate` in the column `Side`.
    """
    if not (is_given(baseline) or is_given(candidate)) and study.path == bundled.study(_EXAMPLE):
        baseline, candidate = _EXAMPLE_SIDES
    if not is_given(candidate):
        return refusal(study.runs, "The parameter candidate is empty.", [SIDE, GROUP])
    old = _runs_of(baseline, study).assign(**{SIDE: "baseline"})
    new = _runs_of(candidate, study).assign(**{SIDE: "candidate"})
    return pd.concat([old, new])


def _runs_of(side: Any, study: Study) -> pd.DataFrame:
    if is_selection(side):
        return with_named_requests(study, selected(study.runs, as_selection(side)))
    other = open_study(side, **study.options, out=study.out)
    for suffix in ("csv", "md", "tex"):
        other.output(f"compare.{suffix}")  # refuses to replace this input too
    return with_named_requests(other, runs_with_notes(other))


def runs_with_notes(study: Study) -> pd.DataFrame:
    """Return a study's runs with the notes from loading it, so that a comparison repeats them."""
    runs, carried = study.runs, notes_of(study.runs)
    for note in study.notes:
        if note not in carried and note.kind not in MOOT_ONCE_ANSWERED:
            runs = noted(runs, note, note.kind)
    return runs


def shared_metric(baseline: pd.DataFrame, candidate: pd.DataFrame) -> str:
    """Return the usual metric among those that both have, with CPU before memory."""
    other = baseline if failed(candidate).all() else candidate
    lacking = [name for name in baseline if name in METRICS and not has(other, name)]
    common = baseline.drop(columns=lacking)
    usual = choose_metric(common)
    if usual == "memory_delta_kib" and has(common, "cpu_s_per_request"):
        return "cpu_s_per_request"
    return usual


def as_tolerances(typed: Any) -> list[float]:
    """Return the shares in `5%`, in `5%, 10%` or in a list of such."""
    if isinstance(typed, str) and _DECIMAL_COMMA.fullmatch(typed.strip()):
        raise DataError(f"write the tolerance {typed} with a decimal point")
    return [as_tolerance(each) for each in as_list(typed) or [typed]]


def as_tolerance(value: Any) -> float:
    """Return a share from `0.05` or `5%`. From 100% on it needs its sign, as `5` may be either."""
    share = as_number("tolerance", value, least=0)
    if share >= 1 and "%" not in str(value):
        raise DataError(
            f"tolerance is a share, as 0.05, not {value}; write {share:g}% or {100 * share:g}%"
        )
    return share


def compare_sides(
    runs: pd.DataFrame, y: Any = "", tolerance: Any = 0.05, better: Any = ""
) -> pd.DataFrame:
    """Call `compare` on a table of both sides, with a notebook's parameters.

    Parameters
    ----------
    runs : pandas.DataFrame
        What `both_sides` returns.
    y : str or list of str, optional
        The metrics, also with commas. By default the usual one that both sides have is decided,
        and all others are guarded against a clear loss.
    tolerance : float or str, default 0.05
        The loss that does not matter, as `0.05` or `5%`, or one for each metric.
    better : {"higher", "lower"}, optional
        Which way a metric of your own is good, or one for each.

    Returns
    -------
    pandas.DataFrame
        A row for each cell and metric, whose `estimate` is the candidate over the baseline.
        `overall` is the verdict on all rows, and `result` is the comparison itself.
    """
    if runs.empty:
        return with_notes(pd.DataFrame(columns=[GROUP, "result"]), notes_of(runs))
    metrics = [y] if isinstance(y, str) and y in runs else as_list(y)
    old, new = _side(runs, "baseline"), _side(runs, "candidate")
    result = compare_as_asked(old, new, metrics, as_tolerances(tolerance), as_list(better))
    return pd.DataFrame(result.to_rows()).assign(result=result, **{GROUP: "all runs"})


def compare_as_asked(
    old: pd.DataFrame,
    new: pd.DataFrame,
    metrics: Sequence[str],
    tolerances: Sequence[float],
    better: Sequence[Direction] | None,
) -> Comparison:
    """Return the comparison that a user asked for. With no `metrics`, it guards all of them."""
    decided = metrics or [shared_metric(old, new)]

    def compare_without(dropped: Sequence[Hashable]) -> Comparison:
        before = old.drop(index=list(dropped), errors="ignore")
        after = new.drop(index=list(dropped), errors="ignore")
        return compare(before, after, decided, tolerances, better=better, guard=not metrics)

    return replace(compare_without(()), refit=compare_without)


def _side(runs: pd.DataFrame, side: str) -> pd.DataFrame:
    """Return one side's runs, without the columns that only the other side brought."""
    own = runs[runs[SIDE] == side].drop(columns=SIDE)
    return own[[name for name in own if name in METRICS or own[name].count()]]
