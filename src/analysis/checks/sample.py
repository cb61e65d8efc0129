"""The runs that an estimator may use, and an account of those that it may not."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from analysis import wording
from analysis.checks.flags import failed, name_runs, spoke_another
from analysis.checks.health import noise_doubts, recorded_doubts
from analysis.checks.notes import notes_of
from analysis.checks.sides import side_doubts
from analysis.design.cells import cell_numbers, distinct
from analysis.design.columns import REPETITION, origin_of, require_columns
from analysis.design.roles import Design, Role, design_of
from analysis.doubts import Doubt
from analysis.errors import DataError
from analysis.vocabulary import protocol_name


@dataclass
class Sample:
    """Usable runs in the order taken. An estimator adds its own doubts to `warnings`.

    Where a run's samples were merged, `run_numbers` has the run of each row that was given.
    """

    rows: pd.DataFrame
    design: Design
    origin: str
    warnings: list[Doubt]
    run_numbers: pd.Series | None = None

    def warn(self, kind: str, text: str, runs: Iterable[Hashable] = ()) -> None:
        """Add a doubt, perhaps with the runs that cause it."""
        self.warnings.append(Doubt(text, kind, runs))

    def check_sides(self, by: str, *metrics: str) -> None:
        """Add the doubts that a verdict between the values of `by` must obey."""
        self.warnings += side_doubts(self.rows, by, metrics, self.others_than(by))

    def others_than(self, by: str) -> list[str]:
        """Return the factors within whose cells the values of `by` are compared."""
        return [factor for factor in self.design.cell if factor != by]

    def shared_fields(self) -> dict[str, Any]:
        """Return the fields that every result has."""
        return {
            "n_runs": len(self.rows),
            "origin": self.origin,
            "runs": self.rows,
            "doubts": tuple(dict.fromkeys(map(self._about_whole_runs, self.warnings))),
        }

    def _about_whole_runs(self, doubt: Doubt) -> Doubt:
        """Return the doubt with every sample of its runs, so that a refit can drop them whole."""
        numbers = self.run_numbers
        if numbers is None or not doubt.runs:
            return doubt
        touched = numbers[numbers.index.isin(doubt.runs)]
        labels = numbers.index[numbers.isin(touched)]
        return Doubt(
            doubt, doubt.kind, labels, metrics=doubt.metrics, effect=doubt.effect, error=doubt.error
        )


def take_sample(
    runs: pd.DataFrame,
    y: str,
    cell: Sequence[str] | None = None,
    *,
    numeric: Sequence[str] = (),
    positive: Sequence[str] = (),
    unset_is_level: bool = False,
    merge_samples: bool = False,
) -> Sample:
    """Return the runs for an estimate of `y`, with their design and all doubts about them.

    Their conditions may differ only in the `cell` columns, or with no `cell` in anything. The
    columns in `numeric` must hold numbers. A run is left out if it failed or fell back to another
    protocol, if it is not above 0 in a column of `positive`, or if it lacks `y` or, without
    `unset_is_level`, a factor of `cell`.

    With `merge_samples`, rows that share a cell and a repetition become one run, with their mean.
    """
    given = list(cell or ())
    require_columns(runs, [*given, y])
    if len({*given, y}) <= len(given):
        raise DataError(f"one column is given two roles among {wording.listing([*given, y])}")
    rows = plain_copy(runs)
    if not rows.index.is_unique:
        rows = rows.reset_index(drop=True)
    for column in [*numeric, y]:
        if not _holds_plain_floats(rows[column]):
            rows[column] = _checked_numbers(rows[column])

    rows, left_out = _usable(rows, [y] if unset_is_level else [*given, y], positive)
    warnings = [*notes_of(runs), *left_out]
    if rows.empty:
        needed = wording.listing([*given, y])
        raise DataError(" ".join([f"no run has usable values of {needed}.", *warnings]))
    origin = origin_of(rows)

    design = design_of(rows, factors=given, metrics=[y])
    cell = list(design.factors) if cell is None else given
    _refuse_pooling(design, cell)
    warnings += _confounding(design, cell)
    checked = cell if given else design.cell
    metrics = [name for name, role in design.roles.items() if role is Role.METRIC]
    warnings += recorded_doubts(rows, checked, y, metrics)
    sample = Sample(rows, design, origin, warnings)
    if merge_samples:
        _merge_samples(sample, checked, y)
    sample.warnings += noise_doubts(sample.rows, checked, y)
    return sample


def _merge_samples(sample: Sample, cell: Sequence[str], y: str) -> None:
    """Keep the first row of each cell and repetition, with the mean `y` of all its rows.

    A row that names no repetition is a run of its own, and so is each row of a cell that is itself
    a repetition.
    """
    rows = sample.rows
    if REPETITION not in rows or REPETITION in cell:
        return
    own_numbers = -1 - np.arange(len(rows))
    shared_numbers = cell_numbers(rows, [*cell, REPETITION])
    numbers = pd.Series(np.where(rows[REPETITION].isna(), own_numbers, shared_numbers), rows.index)
    is_first = ~numbers.duplicated()
    if is_first.all():
        return
    sample.rows = rows[is_first].copy()
    sample.rows[y] = rows[y].groupby(numbers, sort=False).mean().to_numpy()
    sample.run_numbers = numbers
    sample.warn(
        "samples",
        f"Rows that share a condition and a repetition are samples of one run, so the "
        f"{len(rows):,} rows count as {wording.count(len(sample.rows), 'run')}. If they are runs "
        "of their own, give each its own repetition.",
    )


def plain_copy(runs: pd.DataFrame) -> pd.DataFrame:
    """Return a copy of the runs with one spelling of each protocol.

    Doubts point to runs by the caller's labels, so those stay, less a name that could clash with a
    column's.
    """
    copy = pd.DataFrame(runs).set_axis(runs.index.to_flat_index().rename(None))
    if "protocol" in copy:
        names = {name: protocol_name(str(name)) for name in distinct(copy["protocol"])}
        copy["protocol"] = copy["protocol"].map(names)
    return copy


def _holds_plain_floats(column: pd.Series) -> bool:
    return bool(column.dtype == np.float64) and not np.isinf(column.to_numpy()).any()


def _checked_numbers(column: pd.Series) -> pd.Series:
    values = pd.to_numeric(column, errors="coerce").astype(float)
    wrong = column[values.isna() & column.notna()]
    if len(wrong):
        raise DataError(f"{column.name} must hold numbers, but has {wrong.iloc[0]!r}")
    return values.where(np.isfinite(values))


def _usable(
    rows: pd.DataFrame, needed: Sequence[str], positive: Sequence[str]
) -> tuple[pd.DataFrame, list[Doubt]]:
    """Return the runs that count, and a doubt for each reason for which others do not."""
    faults = [
        ("failed runs", "that failed or could not be read", failed(rows)),
        ("fell back", "whose client fell back to another protocol", spoke_another(rows)),
    ]
    for column in needed:
        faults.append(("left out", f"with no {column}", rows[column].isna()))
    for column in positive:
        reason = f"whose {column} is not above 0, as a log scale needs"
        faults.append(("left out", reason, rows[column] <= 0))

    kept, doubts = np.ones(len(rows), bool), []
    for kind, reason, applies in faults:
        lost = kept & applies.to_numpy(bool, na_value=False)
        if lost.any():
            doubts.append(left_out(rows[lost], reason, kind))
            kept &= ~lost
    return rows[kept], doubts


def left_out(rows: pd.DataFrame, reason: str, kind: str = "left out") -> Doubt:
    """Return the doubt that says that these runs do not count, and why."""
    return Doubt(f"Left out: {wording.count(len(rows), 'run')} {reason} ({name_runs(rows)}).", kind)


def _refuse_pooling(design: Design, cell: Sequence[str]) -> None:
    pooled = design.pooled(cell)
    if pooled:
        raise DataError(
            f"runs with the same {wording.listing(cell)} differ in {_described(design, pooled)}, "
            "and would be pooled; select one value at a time, or drop the column if it is not a "
            "factor"
        )


def _confounding(design: Design, cell: Sequence[str]) -> list[Doubt]:
    followers = [factor for factor in design.factors if factor not in cell]
    if not followers:
        return []
    text = (
        f"The runs also differ in {_described(design, followers)}, whose effect cannot be told "
        "apart from this answer; hold it fixed to be sure."
    )
    return [Doubt(text, "confounded")]


def _described(design: Design, factors: Sequence[str]) -> str:
    """Return `server (caddy and nginx) and gso (on and off)`."""
    parts = []
    for factor in factors:
        values = map(wording.level, design.runs[factor].unique())
        parts.append(f"{factor} ({wording.listing(values, most=4)})")
    return wording.listing(parts)
