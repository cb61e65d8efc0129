"""The runs that an estimator may use, and an account of those that it may not."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from analysis import wording
from analysis.errors import DataError
from analysis.stats.factors import pooled_factors, varying_factors
from analysis.stats.flags import failed, name_runs
from analysis.stats.health import checks_for
from analysis.vocabulary import protocol_name


@dataclass
class Sample:
    """Usable runs in the order taken. An estimator adds its own doubts to `warnings`."""

    rows: pd.DataFrame
    origin: str
    warnings: list[str]
    failed_checks: list[str]

    def shared_fields(self) -> dict[str, Any]:
        """The fields that every result has."""
        warnings = tuple(dict.fromkeys(self.warnings))
        return {"n_runs": len(self.rows), "origin": self.origin, "warnings": warnings}


def require_columns(runs: pd.DataFrame, columns: Sequence[str]) -> None:
    """Raise unless the table has each of `columns`."""
    for column in columns:
        if column not in runs:
            present = wording.listing(runs.columns, most=40) or "none"
            raise DataError(f"the runs have no column {column!r}; their columns are {present}")


def origin_of(runs: pd.DataFrame) -> str:
    """`measured` or `published`. One answer never rests on both."""
    origins = sorted(runs["origin"].fillna("measured").unique()) if "origin" in runs else []
    if len(origins) > 1:
        raise DataError(f"the runs mix {wording.listing(origins)} numbers; select one origin")
    return str(origins[0]) if origins else "measured"


def take_sample(
    runs: pd.DataFrame,
    y: str,
    cell: Sequence[str],
    *,
    numeric: Sequence[str] = (),
    positive: Sequence[str] = (),
    unset_is_level: bool = False,
) -> Sample:
    """Check a table for an estimate of `y` whose conditions differ only in the `cell` columns."""
    require_columns(runs, [*cell, y])
    if len({*cell, y}) <= len(cell):
        raise DataError(f"one column is given two roles among {wording.listing([*cell, y])}")
    warnings = list(runs.attrs.get("notes", ()))
    rows = runs.reset_index(drop=True)
    rows.attrs = {}
    if "protocol" in rows:
        rows["protocol"] = rows["protocol"].map(lambda p: protocol_name(str(p)), "ignore")
    for column in [*numeric, y]:
        rows[column] = _numbers(rows[column])
    rows = _leave_out(rows, [y] if unset_is_level else [*cell, y], positive, warnings)
    if rows.empty:
        needed = wording.listing([*cell, y])
        raise DataError(" ".join([f"no run has usable values of {needed}.", *warnings]))
    origin = origin_of(rows)
    warnings += _check_factors(rows, cell, y)
    doubts = [check for check in checks_for(rows, cell, y) if check.verdict == "warning"]
    warnings += [check.warning for check in doubts]
    return Sample(rows, origin, warnings, [check.name for check in doubts])


def _numbers(column: pd.Series) -> pd.Series:
    values = pd.to_numeric(column, errors="coerce").astype(float)
    wrong = column[values.isna() & column.notna()]
    if len(wrong):
        raise DataError(f"{column.name} must hold numbers, but has {wrong.iloc[0]!r}")
    return values.replace([np.inf, -np.inf], np.nan)


def _leave_out(
    rows: pd.DataFrame, needed: Sequence[str], positive: Sequence[str], warnings: list[str]
) -> pd.DataFrame:
    reasons = {"that failed or could not be read": failed(rows)}
    reasons |= {f"with no {column}": rows[column].isna() for column in needed}
    reasons |= {f"whose {c} is not above 0, as a log scale needs": rows[c] <= 0 for c in positive}
    keep = pd.Series(True, index=rows.index)
    for reason, applies in reasons.items():
        if (lost := keep & applies).any():
            runs = wording.count(int(lost.sum()), "run")
            warnings.append(f"Left out: {runs} {reason} ({name_runs(rows[lost])}).")
            keep &= ~lost
    return rows[keep]


def _check_factors(rows: pd.DataFrame, cell: Sequence[str], y: str) -> list[str]:
    def described(factors: Sequence[str]) -> str:
        values = {f: map(wording.level, rows[f].unique()) for f in factors}
        return wording.listing(f"{f} ({wording.listing(v, most=4)})" for f, v in values.items())

    if pooled := pooled_factors(rows, cell, y):
        raise DataError(
            f"runs with the same {wording.listing(cell)} differ in {described(pooled)}, and would "
            "be pooled; select one value at a time, or drop the column if it is not a factor"
        )
    if tied := varying_factors(rows, besides=[*cell, y]):
        return [
            f"The runs also differ in {described(tied)}, whose effect cannot be told apart from "
            "this answer; hold it fixed to be sure."
        ]
    return []
