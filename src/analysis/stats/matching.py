"""Matching the cells of two run tables, and what makes their comparison unfair."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from analysis import wording
from analysis.stats.factors import design_factors, split
from analysis.stats.flags import failed, start_times
from analysis.vocabulary import FACTORS, protocol_name

Key = tuple[Any, ...]

# A different load is another cell. Any other factor that has one value on each side, such as the
# server, is the change under test.
_LOAD = ("scenario", "network", "connections", "file_size_kb")


def matching_factors(baseline: pd.DataFrame, candidate: pd.DataFrame, y: str) -> list[str]:
    """The factors whose values name a cell in both tables."""
    sides = [runs[runs[y].notna() | failed(runs)] for runs in (baseline, candidate)]
    varying = [factor for runs in sides for factor in design_factors(runs, y)]
    shared = [f for f in dict.fromkeys([*FACTORS, *varying]) if all(f in runs for runs in sides)]
    return [
        factor
        for factor in shared
        if factor in varying or (factor in _LOAD and _differ(*(runs[factor] for runs in sides)))
    ]


def _differ(before: pd.Series, after: pd.Series) -> bool:
    return bool(before.count() and after.count()) and set(before.dropna()) != set(after.dropna())


def changed_factors(baseline: pd.DataFrame, candidate: pd.DataFrame, cell: Sequence[str]) -> str:
    """`server nginx to caddy`: the other factors in which the two sides differ."""
    return wording.listing(
        f"{factor} {wording.level(baseline[factor].iloc[0])} to "
        f"{wording.level(candidate[factor].iloc[0])}"
        for factor in (*FACTORS, "server_version")
        if factor not in cell
        and all(factor in runs and runs[factor].nunique() == 1 for runs in (baseline, candidate))
        and _differ(baseline[factor], candidate[factor])
    )


def cells(runs: pd.DataFrame, cell: Sequence[str]) -> dict[Key, pd.DataFrame]:
    """Each cell's runs, by its factors' values. A factor that is not set has the value None."""
    if "protocol" in cell:
        runs = runs.assign(protocol=runs["protocol"].map(lambda p: protocol_name(str(p)), "ignore"))
    return {
        tuple(None if pd.isna(value) else value for value in levels.values()): rows
        for levels, rows in split(runs, cell)
    }


def named(keys: Sequence[Key], cell: Sequence[str], most: int = 10) -> str:
    """Cells in words."""
    names = [
        wording.condition({f: v for f, v in zip(cell, key, strict=True) if v is not None})
        for key in keys[:most]
    ]
    more = [f"{len(keys) - most:,} more"] if len(keys) > most else []
    return "; ".join(names + more) or "all runs"


def fairness_warnings(baseline: pd.DataFrame, candidate: pd.DataFrame) -> list[str]:
    """Whether something other than the change could have made the difference."""
    warnings = []
    for column, things in (("machine", "machines"), ("tool", "load generators")):
        if (
            column in baseline
            and column in candidate
            and _differ(baseline[column], candidate[column])
        ):
            before, after = (
                wording.listing(r[column].dropna().unique()) for r in (baseline, candidate)
            )
            warnings.append(
                f"The two were measured with different {things} ({before} against {after}), which "
                "can explain any difference; measure both with one."
            )
    if apart := _not_interleaved(baseline, candidate):
        warnings.append(
            f"{apart}, so drift of the machine can pass for a change; alternate their runs."
        )
    return warnings


def _not_interleaved(baseline: pd.DataFrame, candidate: pd.DataFrame) -> str:
    before, after = start_times(baseline), start_times(candidate)
    if before is not None and after is not None:
        if _overlap(before, after):
            return ""
        spans = (f"{t.min():%Y-%m-%d %H:%M} to {t.max():%Y-%m-%d %H:%M}" for t in (before, after))
        return f"The two were not interleaved ({' against '.join(spans)} UTC)"
    rows = baseline.index, candidate.index
    one_table = all(i.dtype.kind == "i" for i in rows) and rows[0].intersection(rows[1]).empty
    if one_table and _overlap(*rows):
        return ""
    return "Nothing shows that the two were interleaved (no started_at)"


def _overlap(a: Any, b: Any) -> bool:
    """Whether two stretches share at least half of what they span together."""
    shared = min(a.max(), b.max()) - max(a.min(), b.min())
    return bool(2 * shared >= max(a.max(), b.max()) - min(a.min(), b.min()))
