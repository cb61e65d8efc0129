"""The runs that an estimator may use, and an account of those that it may not."""

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from analysis import wording
from analysis.errors import Caveat, DataError
from analysis.stats.factors import LOADED, design_factors, pooled_factors, varying_factors
from analysis.stats.flags import failed, in_blocks, name_runs
from analysis.stats.health import checks_for
from analysis.vocabulary import FACTS, protocol_name

_FAILED = "that failed or could not be read"


@dataclass
class Sample:
    """Usable runs in the order taken. An estimator adds its own doubts to `warnings`."""

    rows: pd.DataFrame
    origin: str
    warnings: list[Caveat]

    def warn(self, kind: str, text: str, runs: Iterable[Any] = ()) -> None:
        """Add a doubt, perhaps with the runs that cause it."""
        self.warnings.append(Caveat(text, kind, runs))

    def shared_fields(self) -> dict[str, Any]:
        """The fields that every result has."""
        counted = {"n_runs": len(self.rows), "origin": self.origin, "runs": self.rows}
        return counted | {"warnings": tuple(dict.fromkeys(self.warnings))}


def nearest(typed: Any, names: Iterable[Any]) -> str:
    """` Did you mean 'server'?`, or nothing where no name is near."""
    spelt = {str(name).lower(): str(name) for name in names}
    close = difflib.get_close_matches(str(typed).lower(), spelt, n=1, cutoff=0.5)
    return f" Did you mean {spelt[close[0]]!r}?" if close else ""


def require_columns(runs: pd.DataFrame, columns: Sequence[str]) -> None:
    """Raise unless the table has each of `columns`, naming those that hold something."""
    for column in columns:
        if column not in runs:
            filled = [name for name in runs if runs[name].count()]
            present = [name for name in filled if name not in FACTS or name == "repetition"]
            raise DataError(
                f"the runs have no column {column!r}.{nearest(column, filled)} "
                f"They have {wording.listing(present, most=20) or 'none'}."
            )


def origin_of(runs: pd.DataFrame) -> str:
    """`measured` or `published`. One answer never rests on both."""
    origins = sorted(runs["origin"].fillna("measured").unique()) if "origin" in runs else []
    if len(origins) > 1:
        raise DataError(f"the runs mix {wording.listing(origins)} numbers; select one origin")
    return str(origins[0]) if origins else "measured"


def take_sample(
    runs: pd.DataFrame,
    y: str,
    cell: Sequence[str] | None = None,
    *,
    numeric: Sequence[str] = (),
    positive: Sequence[str] = (),
    unset_is_level: bool = False,
) -> Sample:
    """Check a table for an estimate of `y` whose conditions differ only in the `cell` columns.

    With no `cell`, they may differ in anything.
    """
    if cell is None:
        cell, unset_is_level = design_factors(runs, y), True
    require_columns(runs, [*cell, y])
    if len({*cell, y}) <= len(cell):
        raise DataError(f"one column is given two roles among {wording.listing([*cell, y])}")
    warnings = list(map(Caveat.of, runs.attrs.get("notes", ())))
    # Warnings point to runs by the caller's labels. A name on those could clash with a column.
    labels = runs.index.to_flat_index().rename(None)
    rows = runs.set_axis(labels if labels.is_unique else range(len(runs)))
    rows.attrs = {LOADED: runs.attrs[LOADED]} if LOADED in runs.attrs else {}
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
    for check in checks_for(rows, cell, y):
        if check.verdict == "warning":  # comparing within repetitions allows for a moody machine
            blocked = check.name in ("drift", "dependence") and in_blocks(rows, cell)
            remark = check.name == "raw files" and not check.flagged
            kind = "blocked" if blocked else "tools" if remark else check.name
            warnings.append(Caveat(check.warning, kind, check.flagged))
    return Sample(rows, origin, warnings)


def _numbers(column: pd.Series) -> pd.Series:
    values = pd.to_numeric(column, errors="coerce").astype(float)
    wrong = column[values.isna() & column.notna()]
    if len(wrong):
        raise DataError(f"{column.name} must hold numbers, but has {wrong.iloc[0]!r}")
    return values.replace([np.inf, -np.inf], np.nan)


def _leave_out(
    rows: pd.DataFrame, needed: Sequence[str], positive: Sequence[str], warnings: list[Caveat]
) -> pd.DataFrame:
    reasons = {_FAILED: failed(rows)}
    reasons |= {f"with no {column}": rows[column].isna() for column in needed}
    reasons |= {f"whose {c} is not above 0, as a log scale needs": rows[c] <= 0 for c in positive}
    keep = pd.Series(True, index=rows.index)
    for reason, applies in reasons.items():
        if (lost := keep & applies).any():
            runs = wording.count(int(lost.sum()), "run")
            text = f"Left out: {runs} {reason} ({name_runs(rows[lost])})."
            warnings.append(Caveat(text, "left out" if reason != _FAILED else "failed runs"))
            keep &= ~lost
    return rows[keep]


def _check_factors(rows: pd.DataFrame, cell: Sequence[str], y: str) -> list[Caveat]:
    def described(factors: Sequence[str]) -> str:
        values = {f: map(wording.level, rows[f].unique()) for f in factors}
        return wording.listing(f"{f} ({wording.listing(v, most=4)})" for f, v in values.items())

    if pooled := pooled_factors(rows, cell, y):
        raise DataError(
            f"runs with the same {wording.listing(cell)} differ in {described(pooled)}, and would "
            "be pooled; select one value at a time, or drop the column if it is not a factor"
        )
    if tied := varying_factors(rows, besides=[*cell, y]):
        text = (
            f"The runs also differ in {described(tied)}, whose effect cannot be told apart from "
            "this answer; hold it fixed to be sure."
        )
        return [Caveat(text, "confounded")]
    return []
