"""The baseline and the candidate of a comparison, as one table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from analysis import bundled
from analysis.errors import DataError
from analysis.groups import choose_metric, fit_each
from analysis.parameters import as_list, as_number, as_selection, selected
from analysis.stats.compare import compare
from analysis.stats.comparison import Comparison
from analysis.stats.factors import GROUP, mark_loaded
from analysis.stats.flags import failed, numbers
from analysis.study import Study, open_study
from analysis.vocabulary import METRICS

SIDE = "Side"
_EXAMPLE = "handshake", "gso=off", "gso=on"


def is_selection(side: Any) -> bool:
    """Whether a side of a comparison chooses runs, as `gso=on` does, or is a path."""
    if isinstance(side, str):
        return not side or (("=" in side or side[0] == "{") and not Path(side).exists())
    return side is None or isinstance(side, Mapping)


def home_study(data: Any, baseline: Any) -> Any:
    """The study to open: `data`, or else the baseline if that is a study of its own."""
    return data or ("" if is_selection(baseline) else baseline)


def both_sides(study: Study, baseline: Any = "", candidate: Any = "") -> pd.DataFrame:
    """The runs with their `Side`. Each side is another study's path, or a selection from this."""
    if not (baseline or candidate) and study.path == bundled.study(_EXAMPLE[0]):
        baseline, candidate = _EXAMPLE[1:]
    if not candidate:
        return study.runs[:0].assign(**{SIDE: "", GROUP: ""})
    sides = []
    for name, side in (("baseline", baseline), ("candidate", candidate)):
        if is_selection(side):
            runs = selected(study.runs, as_selection(side))
        else:
            other = open_study(side, **study.options, out=study.out)
            for suffix in ("csv", "md", "tex"):
                other.output(f"compare.{suffix}")  # refuses to replace this input too
            runs = other.runs
        sides.append(runs.assign(**{SIDE: name}))
    both = pd.concat(sides)
    both.attrs = {"notes": [note for side in sides for note in side.attrs.get("notes", ())]}
    mark_loaded(both)
    return both


def shared_metric(baseline: pd.DataFrame, candidate: pd.DataFrame) -> str:
    """The request rate, or else the first metric that both have."""
    other = baseline if failed(candidate).all() else candidate
    both = [m for m in ("site_kind", *METRICS) if m in other and other[m].count()]
    usual = choose_metric(baseline.filter(both))
    cpu = "cpu_s_per_request" in both and numbers(baseline, "cpu_s_per_request").count()
    return "cpu_s_per_request" if cpu and usual == "memory_delta_kib" else usual


def as_tolerance(value: Any) -> float:
    """A share from `0.05` or `5%`. From 100% on it needs its sign, since `5` may mean either."""
    share = as_number("tolerance", value, least=0)
    if share >= 1 and "%" not in str(value):
        raise DataError(
            f"tolerance is a share, as 0.05, not {value}; write {share:g}% or {100 * share:g}%"
        )
    return share


def compare_sides(
    runs: pd.DataFrame, y: Any = "", tolerance: Any = 0.05, better: Any = ""
) -> pd.DataFrame:
    """The rows of `compare` for a table of both sides, with a notebook's parameters."""
    if runs.empty:
        return fit_each(runs, GROUP, compare)
    parts = (runs[runs[SIDE] == side].drop(columns=SIDE) for side in ("baseline", "candidate"))
    old, new = (
        part[[name for name in part if name in METRICS or part[name].count()]] for part in parts
    )
    y = y if isinstance(y, str) and y in runs else as_list(y) or shared_metric(old, new)
    share = as_tolerance(tolerance)

    def without(dropped: Sequence[Any]) -> Comparison:
        before, after = (side.drop(index=list(dropped), errors="ignore") for side in (old, new))
        return compare(before, after, y, share, better=better or None)

    result = replace(without(()), refit=without)
    return pd.DataFrame(result.to_rows()).assign(result=result, **{GROUP: "all runs"})
